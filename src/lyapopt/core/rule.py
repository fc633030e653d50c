"""What a rule is, and how one is found by name."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

from lyapopt.core import checks
from lyapopt.core.ops import Array, Ops, Scalar
from lyapopt.core.records import Trial

Memory = Any
"""A rule's NamedTuple of vectors and scalars."""

Proposal = tuple[Memory, Array, Scalar, Scalar]
"""The memory, the move, the kinetic energy after the move, and the decrease in energy demanded."""

RULES: dict[str, type["Rule"]] = {}


@dataclass(frozen=True)
class Rule(ABC):
    """Hyperparameters, and pure methods over flat vectors.

    Every method but `init` must compile under Numba and trace under JAX: operators and `ops` only, and no
    branch on a value. Only `commit` may change the fields of the memory named in `stored`; the rest is
    scratch. So a search that fails leaves the run as it was.
    """

    name: ClassVar[str]
    stored: ClassVar[tuple[str, ...]]

    def __init_subclass__(cls) -> None:
        if "name" in vars(cls):
            RULES[cls.name] = cls

    def _check(self, field: str, *interval: float, closed: bool = False) -> None:
        object.__setattr__(self, field, checks.real(field, getattr(self, field), *interval, closed=closed))

    @abstractmethod
    def init(self, ops: Ops, params: Array) -> Memory:
        """The memory of a new run."""

    def rebase(self, ops: Ops, memory: Memory, params: Array, grad: Array) -> Memory:
        """Once a call: refresh scratch that depends on the gradient, for the objective may have changed."""
        return memory

    @abstractmethod
    def first_step(self, ops: Ops, last_step: Scalar) -> Scalar:
        """Where a search opens. `last_step` is the last accepted one, or infinity."""

    def prepare(self, ops: Ops, memory: Memory, grad: Array, restart: Scalar) -> Memory:
        """Once a search: the work that all its trials share. On `restart` the last search found no step."""
        return memory

    @abstractmethod
    def propose(self, ops: Ops, memory: Memory, grad: Array, step: Scalar, out: Array) -> Proposal:
        """Once a trial."""

    def retry_step(self, ops: Ops, step: Scalar, change: Scalar, slope: Scalar) -> Scalar:
        """The step after a rejected trial that changed the loss by `change`. Zero gives up."""
        return 0.0 * step

    @abstractmethod
    def commit(
        self, ops: Ops, memory: Memory, grad: Array, new_grad: Array, move: Array, step: Scalar, trial: Trial
    ) -> Memory:
        """On acceptance: the next memory."""


@dataclass(frozen=True)
class FrictionRule(Rule):
    """The step policy of Bensaid et al.: shrink on rejection, grow on acceptance, never pass 1/friction."""

    friction: float = 1.0

    def first_step(self: Any, ops: Ops, last_step: Scalar) -> Scalar:
        return ops.minimum(self.grow * last_step, 1.0 / self.friction)

    def retry_step(self: Any, ops: Ops, step: Scalar, change: Scalar, slope: Scalar) -> Scalar:
        return step / self.shrink


def as_rule(method: Rule | str) -> Rule:
    if isinstance(method, Rule):
        return method
    if isinstance(method, str) and method.lower() in RULES:
        return RULES[method.lower()]()
    raise ValueError(f"method must be a rule, such as QuasiNewton(), or one of {', '.join(RULES)}; got {method!r}")
