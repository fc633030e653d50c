"""Optimizers that need no learning rate, cannot blow up, and say why they stopped."""

import importlib
from typing import TYPE_CHECKING, Any

from lyapopt.core import AdaptiveMomentum, AdaptiveRMSProp, Momentum, QuasiNewton, RMSProp, Rule, Status
from lyapopt.minimize import Result, minimize
from lyapopt.scipy_hook import scipy_method

if TYPE_CHECKING:
    from lyapopt.dense.net import DenseNet
    from lyapopt.study.study import Study
    from lyapopt.study.train import train_many

__all__ = [
    "AdaptiveMomentum",
    "AdaptiveRMSProp",
    "DenseNet",
    "Momentum",
    "QuasiNewton",
    "RMSProp",
    "Result",
    "Rule",
    "Status",
    "Study",
    "minimize",
    "scipy_method",
    "train_many",
]

# Loaded on first use, so that `import lyapopt` costs no more than NumPy.
_LAZY_NAMES = {"DenseNet": "dense.net", "Study": "study.study", "train_many": "study.train"}


def __getattr__(name: str) -> Any:
    if name in _LAZY_NAMES:
        return getattr(importlib.import_module(f"lyapopt.{_LAZY_NAMES[name]}"), name)
    if name in ("jax", "sklearn", "torch"):
        return importlib.import_module(f"lyapopt.{name}")
    raise AttributeError(f"module 'lyapopt' has no attribute {name!r}")
