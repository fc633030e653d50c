from dataclasses import dataclass
from typing import Any

from lyapopt.core.average import Average, AveragingRule, propose_average
from lyapopt.core.ops import Array, Ops, Scalar
from lyapopt.core.rule import FrictionRule, Proposal


@dataclass(frozen=True)
class AdaptiveMomentum(FrictionRule, AveragingRule):
    """Momentum whose step h keeps the energy V = loss + |v|^2 / 2 falling (Bensaid, Poette, Turpault).

        v' = (1 - friction h) v + h g        x' = x - h v'
        accept if V' - V <= -dissipation friction h |v'|^2

    The loss may rise on a step; the energy may not.

    Args:
        friction: at least 1. No step is longer than 1 / friction.
        dissipation: in (0, 1 / (2 friction)); by default the middle of that range.
        shrink: a rejected step is divided by it.
        grow: the next search opens at the accepted step times it. The default is the paper's.
    """

    name = "adaptive-momentum"

    dissipation: Any = None
    shrink: float = 2.0
    grow: float = 1e4

    def __post_init__(self) -> None:
        self._check("friction", 1, closed=True)
        if self.dissipation is None:
            object.__setattr__(self, "dissipation", 0.25 / self.friction)
        self._check("dissipation", 0, 0.5 / self.friction)
        self._check("shrink", 1)
        self._check("grow", 1)

    def propose(self, ops: Ops, memory: Average, grad: Array, step: Scalar, out: Array) -> Proposal:
        out = ops.scale(grad, step, out)
        memory = propose_average(ops, memory, 1.0 - self.friction * step, out)
        speed_sq = ops.dot(memory.proposed, memory.proposed)
        demand = self.dissipation * self.friction * step * speed_sq
        return memory, ops.scale(memory.proposed, -step, out), 0.5 * speed_sq, demand
