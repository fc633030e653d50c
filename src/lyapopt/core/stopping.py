"""When a run ends at an accepted point."""

import math

from lyapopt.core import checks
from lyapopt.core.ops import Ops, Scalar, is_finite
from lyapopt.core.records import Limits, Point
from lyapopt.core.status import (
    CONVERGED,
    MAX_EVALS,
    MAX_STEPS,
    NON_FINITE,
    PRECISION_FLOOR,
    RUNNING,
    TARGET_REACHED,
)

DEFAULT_MAX_STEPS = 20_000
NO_LIMIT = 2**62
ABSOLUTE_GTOL = 1e-5
RELATIVE_GTOL = 1e-6
SETTLED, ABSOLUTE_SETTLED = 1e-4, 1e-2
PATIENCE = 50


def make_limits(
    gtol: float | None,
    target_loss: float | None,
    max_steps: int | None,
    max_evals: int | None,
    precision: float,
) -> Limits:
    """Check the stopping arguments that every front end takes."""
    return Limits(
        -1.0 if gtol is None else checks.real("gtol", gtol, 0, closed=True),
        -math.inf if target_loss is None else checks.real("target_loss", target_loss, -math.inf, closed=True),
        NO_LIMIT if max_steps is None else min(checks.count("max_steps", max_steps, 0), NO_LIMIT),
        NO_LIMIT if max_evals is None else min(checks.count("max_evals", max_evals, 1), NO_LIMIT),
        float(precision),
    )


def gradient_tolerance(ops: Ops, limits: Limits, point: Point) -> Scalar:
    relative = ops.maximum(RELATIVE_GTOL, 100.0 * limits.precision) * point.first_grad_norm
    return ops.select(limits.gtol < 0, ops.minimum(-limits.gtol * ABSOLUTE_GTOL, relative), limits.gtol)


def status_at(ops: Ops, limits: Limits, point: Point, evals: Scalar) -> Scalar:
    # On -log x the gradient fades while the moves grow and the loss falls for ever. Their product does not.
    negligible = ops.minimum(SETTLED * abs(point.first_loss - point.loss), ABSOLUTE_SETTLED)
    settled = point.grad_norm * point.move_norm <= negligible
    unresolved = point.first_loss == point.loss
    small = point.grad_norm <= gradient_tolerance(ops, limits, point)

    status = ops.select(evals >= limits.max_evals, MAX_EVALS, RUNNING)
    status = ops.select(point.steps >= limits.max_steps, MAX_STEPS, status)
    status = ops.select(point.stalled > PATIENCE + point.steps // 10, PRECISION_FLOOR, status)
    status = ops.select(small & (settled | unresolved | (limits.gtol >= 0)), CONVERGED, status)
    status = ops.select(point.loss <= limits.target_loss, TARGET_REACHED, status)
    return ops.select(is_finite(point.loss) & is_finite(point.grad_norm), status, NON_FINITE)
