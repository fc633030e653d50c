from dataclasses import dataclass

from lyapopt.core.average import Average, AveragingRule, rms_direction
from lyapopt.core.ops import Array, Ops, Scalar
from lyapopt.core.rule import FrictionRule, Proposal


@dataclass(frozen=True)
class AdaptiveRMSProp(FrictionRule, AveragingRule):
    """RMSProp whose step h keeps the loss falling (Bensaid, Poette, Turpault).

        s' = (1 - friction h) s + friction h g^2        d = g / (eps + sqrt(s'))        x' = x - h d
        accept if loss' - loss <= -dissipation h <g, d>

    Args:
        friction: positive. No step is longer than 1 / friction.
        eps: positive. Unlike Adam's it should be large: a small one forces short steps.
        dissipation: in (0, 1).
        shrink: a rejected step is divided by it.
        grow: the next search opens at the accepted step times it. The paper uses 1e4.
    """

    name = "adaptive-rmsprop"

    eps: float = 0.1
    dissipation: float = 0.5
    shrink: float = 2.0
    grow: float = 1.1

    def __post_init__(self) -> None:
        self._check("friction", 0)
        self._check("eps", 0)
        self._check("dissipation", 0, 1)
        self._check("shrink", 1)
        self._check("grow", 1)

    def propose(self, ops: Ops, memory: Average, grad: Array, step: Scalar, out: Array) -> Proposal:
        memory, direction = rms_direction(ops, memory, grad, self.friction * step, self.eps, out)
        demand = self.dissipation * step * ops.dot(grad, direction)
        return memory, ops.scale(direction, -step, direction), 0.0, demand
