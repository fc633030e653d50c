"""QuasiNewton's inverse Hessian before any pair: RMSProp's diagonal, trusted as far as it fits the pairs."""

import math
from typing import NamedTuple

from lyapopt.core.ops import Array, Ops, Scalar, is_finite, ratio

DECAY = 0.9
LEAST_FLOOR, FIRST_FLOOR, MOST_FLOOR = 0.03, 0.15, 3.0
FLOOR_RATE = 0.3
SMOOTHING = 0.75
UNBENT_GROWTH = 4.0


class Metric(NamedTuple):
    """The inverse Hessian before any pair is gain * level / diagonal."""

    squares: Array
    gain: Scalar  # zero until a curvature has been measured
    floor: Scalar  # the diagonal is sqrt(squares) + floor * level
    next_floor: Scalar
    diagonal: Array
    level: Scalar  # the diagonal's typical entry


def new_metric(ops: Ops, params: Array) -> Metric:
    return Metric(ops.zeros(params, params.shape), 0.0, FIRST_FLOOR, FIRST_FLOOR, ops.zeros(params, params.shape), 0.0)


def with_diagonal(ops: Ops, metric: Metric) -> Metric:
    squares, gain, floor, next_floor, diagonal, _ = metric
    diagonal = ops.root(squares, diagonal)
    level = ops.sqrt(ops.dot(diagonal, diagonal) / len(diagonal))
    level = ops.select(level > 0, level, 1.0)
    return Metric(squares, gain, floor, next_floor, ops.shift(diagonal, floor * level, diagonal), level)


def adapted(
    ops: Ops,
    metric: Metric,
    restart: Scalar,
    grad: Array,
    move: Array,
    change: Array,
    plain_move_sq: Scalar,
    bend: Scalar,
    slots: int,
    work: Array,
) -> Metric:
    """After a step. `bend` is |<move, change>|, or zero if that is too small to trust."""
    squares = ops.scale(metric.squares, DECAY, metric.squares)
    squares = ops.add(squares, ops.multiply(grad, grad, work), squares)
    _, gain, floor, _, diagonal, level = with_diagonal(
        ops, Metric(squares, metric.gain, metric.next_floor, 0.0, metric.diagonal, 0.0)
    )
    change_sq = ops.dot(change, ops.divide(change, diagonal, work)) * level
    move_sq = ops.dot(move, ops.multiply(move, diagonal, work)) / level
    gain = next_gain(ops, ops.select(restart, 0.0, gain), bend, change_sq, move_sq, slots)

    # In a perfect metric the move and the change are parallel. If they are less so than without one, flatten it.
    misfit = ratio(ops, change_sq, ops.dot(change, change)) * ratio(ops, move_sq, plain_move_sq)
    misfit = ops.select(misfit > 0, ops.minimum(ops.maximum(misfit, 1 / math.e), math.e), 1.0)
    next_floor = ops.minimum(ops.maximum(floor * misfit**FLOOR_RATE, LEAST_FLOOR), MOST_FLOOR)
    return Metric(squares, gain, floor, next_floor, diagonal, level)


def next_gain(ops: Ops, gain: Scalar, bend: Scalar, change_sq: Scalar, move_sq: Scalar, slots: int) -> Scalar:
    """A running geometric mean of a step between the two of Barzilai and Borwein.

    The short one, L-BFGS's, suits the stiffest directions. A long ring already holds those, so it leans to the
    long one.
    """
    lean = ops.minimum(slots / 150, 0.5)
    measured = ratio(ops, bend, change_sq) ** (1.0 - lean) * ratio(ops, move_sq, bend) ** lean
    smoothed = ops.select(gain > 0, gain**SMOOTHING * measured ** (1.0 - SMOOTHING), measured)
    return ops.select((smoothed > 0) & is_finite(smoothed), smoothed, UNBENT_GROWTH * gain)
