"""The constant-step rules that the adaptive ones are compared with. They guarantee nothing."""

import math
from dataclasses import dataclass

from lyapopt.core.average import Average, AveragingRule, propose_average, rms_direction
from lyapopt.core.ops import Array, Ops, Scalar
from lyapopt.core.rule import Proposal

ANY_FINITE_CHANGE = -math.inf


@dataclass(frozen=True)
class Momentum(AveragingRule):
    """v' = beta v + g and x' = x - lr v', as `torch.optim.SGD` with momentum."""

    name = "momentum"

    lr: float = 1e-2
    beta: float = 0.9

    def __post_init__(self) -> None:
        self._check("lr", 0)
        self._check("beta", 0, 1, closed=True)

    def first_step(self, ops: Ops, last_step: Scalar) -> Scalar:
        return self.lr

    def propose(self, ops: Ops, memory: Average, grad: Array, step: Scalar, out: Array) -> Proposal:
        memory = propose_average(ops, memory, self.beta, grad)
        return memory, ops.scale(memory.proposed, -step, out), 0.0, ANY_FINITE_CHANGE


@dataclass(frozen=True)
class RMSProp(AveragingRule):
    """s' = beta s + (1 - beta) g^2 from zero and x' = x - lr g / (eps + sqrt(s')), as `torch.optim.RMSprop`."""

    name = "rmsprop"

    lr: float = 1e-3
    beta: float = 0.999
    eps: float = 1e-7

    def __post_init__(self) -> None:
        self._check("lr", 0)
        self._check("beta", 0, 1, closed=True)
        self._check("eps", 0)

    def first_step(self, ops: Ops, last_step: Scalar) -> Scalar:
        return self.lr

    def propose(self, ops: Ops, memory: Average, grad: Array, step: Scalar, out: Array) -> Proposal:
        memory, direction = rms_direction(ops, memory, grad, 1.0 - self.beta, self.eps, out)
        return memory, ops.scale(direction, -step, direction), 0.0, ANY_FINITE_CHANGE
