"""The memory of the papers' rules: one running average, and the arithmetic that they share."""

from dataclasses import dataclass
from typing import NamedTuple

from lyapopt.core.ops import Array, Ops, Scalar
from lyapopt.core.records import Trial
from lyapopt.core.rule import Rule


class Average(NamedTuple):
    average: Array
    proposed: Array


@dataclass(frozen=True)
class AveragingRule(Rule):
    stored = ("average",)

    def init(self, ops: Ops, params: Array) -> Average:
        return Average(ops.zeros(params, params.shape), ops.zeros(params, params.shape))

    def commit(
        self, ops: Ops, memory: Average, grad: Array, new_grad: Array, move: Array, step: Scalar, trial: Trial
    ) -> Average:
        return Average(memory.proposed, memory.average)


def propose_average(ops: Ops, memory: Average, decay: Scalar, addition: Array) -> Average:
    """Propose decay * average + addition, and leave the average itself as it is."""
    proposed = ops.scale(memory.average, decay, memory.proposed)
    return Average(memory.average, ops.add(proposed, addition, proposed))


def rms_direction(
    ops: Ops, memory: Average, grad: Array, weight: Scalar, eps: Scalar, out: Array
) -> tuple[Average, Array]:
    """Propose s = (1 - weight) s + weight g^2, and return it with g / (eps + sqrt(s))."""
    out = ops.scale(ops.multiply(grad, grad, out), weight, out)
    memory = propose_average(ops, memory, ops.maximum(1.0 - weight, 0.0), out)
    out = ops.shift(ops.root(memory.proposed, out), eps, out)
    return memory, ops.divide(grad, out, out)
