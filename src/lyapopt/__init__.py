"""Optimizers that need no learning rate, cannot blow up, and say why they stopped."""

import importlib
from typing import TYPE_CHECKING, Any

from lyapopt.beta2.rescale import rescale_beta2
from lyapopt.core import AdaptiveMomentum, AdaptiveRMSProp, Momentum, QuasiNewton, RMSProp, Rule, Status
from lyapopt.minimize import Result, minimize
from lyapopt.scipy_hook import scipy_method

if TYPE_CHECKING:
    from lyapopt.beta2.finder import find_beta2
    from lyapopt.beta2.report import Beta2Report
    from lyapopt.dense.net import DenseNet
    from lyapopt.load import load_study
    from lyapopt.study.preparation import Preparation
    from lyapopt.study.study import Study
    from lyapopt.study.sweep import sweep
    from lyapopt.study.train import train_many

__all__ = [
    "AdaptiveMomentum",
    "AdaptiveRMSProp",
    "Beta2Report",
    "DenseNet",
    "Momentum",
    "Preparation",
    "QuasiNewton",
    "RMSProp",
    "Result",
    "Rule",
    "Status",
    "Study",
    "find_beta2",
    "load_study",
    "minimize",
    "rescale_beta2",
    "scipy_method",
    "sweep",
    "train_many",
]

# Loaded on first use, so that `import lyapopt` costs no more than NumPy.
_LAZY_NAMES = {
    "Beta2Report": "beta2.report",
    "find_beta2": "beta2.finder",
    "sweep": "study.sweep",
    "DenseNet": "dense.net",
    "load_study": "load",
    "Preparation": "study.preparation",
    "Study": "study.study",
    "train_many": "study.train",
}


def __getattr__(name: str) -> Any:
    if name in _LAZY_NAMES:
        return getattr(importlib.import_module(f"lyapopt.{_LAZY_NAMES[name]}"), name)
    if name in ("jax", "sklearn", "torch"):
        return importlib.import_module(f"lyapopt.{name}")
    raise AttributeError(f"module 'lyapopt' has no attribute {name!r}")
