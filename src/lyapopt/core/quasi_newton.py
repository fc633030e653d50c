"""The default rule. docs/methods.md gives the reasons for its constants."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from lyapopt.core import checks
from lyapopt.core.metric import Metric, adapted, new_metric, with_diagonal
from lyapopt.core.ops import Array, Ops, Scalar, ratio
from lyapopt.core.pairs import Pairs, add_pair, empty_pairs, project, solve
from lyapopt.core.records import Trial
from lyapopt.core.rule import Proposal, Rule

RING_BYTES = 256 * 2**20
MOST_PAIRS = 200
LEAST_PAIRS = 3

GROW = 4.0
DISSIPATION = 1e-4
LEAST_COSINE = 1e-10
LEAST_GAIN = 1e-30
LEAST_BEND = 1e-6


class Direction(NamedTuple):
    ascent: Array
    stretch: Scalar  # a full step moves by -stretch * ascent
    demand: Scalar  # of a full step
    restart: Scalar


class Curvature(NamedTuple):
    pairs: Pairs
    metric: Metric
    first_radius: Scalar
    radius: Scalar  # no move is longer
    direction: Direction
    work: Array


@dataclass(frozen=True)
class QuasiNewton(Rule):
    """Limited-memory BFGS that starts from RMSProp's metric. It is our variant, and in neither paper.

        d = H g, cut to a radius r        x' = x - h d, from h = 1        r' = max(4 |x' - x|, r / 2)
        accept if loss' - loss <= -h max(1e-4 <g, d>, 1e-10 |g| |d|)

    The second term keeps d within a fixed angle of g. If no step passes, the search starts again along
    RMSProp's direction, and the pairs are forgotten.

    Args:
        memory: how many pairs of a move and a gradient change to keep. By default as many as fit in 256 MiB,
            from 3 to 200, and at most 4 N + 8 for N parameters.
    """

    name = "quasi-newton"
    stored = (
        *("pairs.moves", "pairs.changes", "pairs.inverse", "pairs.written"),
        *("metric.squares", "metric.gain", "metric.floor", "metric.next_floor"),
        *("first_radius", "radius"),
    )

    memory: int | None = None

    def __post_init__(self) -> None:
        if self.memory is not None:
            object.__setattr__(self, "memory", checks.count("memory", self.memory, 1))

    def slots(self, size: int, itemsize: int) -> int:
        """The number of pairs kept for `size` parameters of `itemsize` bytes."""
        return self.memory or max(min(RING_BYTES // (2 * size * itemsize), MOST_PAIRS, 4 * size + 8), LEAST_PAIRS)

    def init(self, ops: Ops, params: Array) -> Curvature:
        ascent, work = ops.zeros(params, params.shape), ops.zeros(params, params.shape)
        pairs = empty_pairs(ops, params, self.slots(len(params), params.itemsize))
        radius = ops.maximum(1e-3 * ops.sqrt(ops.dot(params, params)), 1.0)
        return Curvature(pairs, new_metric(ops, params), radius, radius, Direction(ascent, 0.0, 0.0, False), work)

    def rebase(self, ops: Ops, memory: Curvature, params: Array, grad: Array) -> Curvature:
        pairs, metric, first_radius, radius, direction, work = memory
        return Curvature(project(ops, pairs, grad), with_diagonal(ops, metric), first_radius, radius, direction, work)

    def first_step(self, ops: Ops, last_step: Scalar) -> Scalar:
        return 1.0

    def prepare(self, ops: Ops, memory: Curvature, grad: Array, restart: Scalar) -> Curvature:
        pairs, metric, first_radius, radius, direction, work = memory
        blind = restart | (metric.gain == 0)
        factor = ops.select(blind, 1.0, metric.gain) * metric.level
        written = ops.select(restart, 0, pairs.written)
        ascent = solve(ops, pairs, written, grad, metric.diagonal, factor, work, direction.ascent)

        norm, grad_norm = ops.sqrt(ops.dot(ascent, ascent)), ops.sqrt(ops.dot(grad, grad))
        length = ops.select(blind, ops.select(restart, first_radius, radius), ops.minimum(norm, radius))
        length = ops.maximum(length, LEAST_GAIN * grad_norm)
        stretch = ratio(ops, length, norm)
        demand = ops.maximum(DISSIPATION * stretch * ops.dot(grad, ascent), LEAST_COSINE * grad_norm * length)
        return Curvature(pairs, metric, first_radius, radius, Direction(ascent, stretch, demand, restart), work)

    def propose(self, ops: Ops, memory: Curvature, grad: Array, step: Scalar, out: Array) -> Proposal:
        ascent, stretch, demand, _ = memory.direction
        return memory, ops.scale(ascent, -step * stretch, out), 0.0, step * demand

    def retry_step(self, ops: Ops, step: Scalar, change: Scalar, slope: Scalar) -> Scalar:
        """To the bottom of the parabola through the trial, within a tenth and a half. Uphill, give up."""
        bottom = ratio(ops, -0.5 * slope, change - slope)
        return ops.select(slope < 0, step * ops.minimum(ops.maximum(bottom, 0.1), 0.5), 0.0)

    def commit(
        self, ops: Ops, memory: Curvature, grad: Array, new_grad: Array, move: Array, step: Scalar, trial: Trial
    ) -> Curvature:
        pairs, metric, first_radius, radius, direction, work = memory
        # A pair of negative curvature is reflected, and one of none is written as zeros.
        bend = trial.new_slope - trial.slope
        bend = ops.select(abs(bend) > LEAST_BEND * abs(trial.slope), bend, 0.0)
        factor = 1.0 / ops.sqrt(ops.select(bend != 0, abs(bend), math.inf))
        factors = (factor, ops.select(bend < 0, -factor, factor))
        change = ops.subtract(new_grad, grad, direction.ascent)
        pairs = add_pair(ops, pairs, ops.select(direction.restart, 0, pairs.written), move, change, factors, new_grad)

        metric = adapted(
            ops, metric, direction.restart, new_grad, move, change, trial.move_sq, abs(bend), len(pairs.moves), work
        )
        radius = ops.maximum(GROW * ops.sqrt(trial.move_sq), 0.5 * radius)
        return Curvature(pairs, metric, first_radius, radius, direction, work)
