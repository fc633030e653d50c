"""The rules and the search, written once for every array library. No framework, no I/O."""

from lyapopt.core.adaptive_momentum import AdaptiveMomentum
from lyapopt.core.adaptive_rmsprop import AdaptiveRMSProp
from lyapopt.core.constant import Momentum, RMSProp
from lyapopt.core.quasi_newton import QuasiNewton
from lyapopt.core.rule import Rule
from lyapopt.core.status import Status

DEFAULT_METHOD = QuasiNewton.name

__all__ = [
    "DEFAULT_METHOD",
    "AdaptiveMomentum",
    "AdaptiveRMSProp",
    "Momentum",
    "QuasiNewton",
    "RMSProp",
    "Rule",
    "Status",
]
