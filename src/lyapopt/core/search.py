"""The Lyapunov line search: a state machine that takes one trial a turn and never branches on a value.

A driver asks `accepts`, then goes on with `after_acceptance` or `after_rejection`; under `vmap` it computes
both and selects. docs/methods.md gives the reasons for the constants.
"""

import math

from lyapopt.core.ops import Ops, Scalar, is_finite, negate, ratio
from lyapopt.core.records import Limits, Point, Search, Trial
from lyapopt.core.status import MAX_EVALS, NON_FINITE, PRECISION_FLOOR, RUNNING, SEARCH_FAILED
from lyapopt.core.stopping import status_at

ROUNDING_UNITS = 8.0
NOISE_UNITS = 1e3
LEAST_CURVATURE = 1e-3
SHORTEST_STEP = 1e-30

NO_POINT = Point(0, math.nan, 0.0, math.nan, math.inf, 0, 0.0, math.nan, math.nan, math.inf, math.inf, 0)
NO_SEARCH = Search(0.0, 0.0, 0, 0.0, False, False, 0, RUNNING)


def begin(
    ops: Ops,
    limits: Limits,
    point: Point,
    search: Search,
    loss: Scalar,
    grad_norm: Scalar,
    evals: Scalar,
    first_step: Scalar,
) -> tuple[Point, Search]:
    """Open a call with a new evaluation. If it repeats the last, the run goes on as if never paused."""
    new = point.steps == 0
    same = (loss == point.loss) & (grad_norm == point.grad_norm)
    # The old first gradient says nothing about the scale of a new objective.
    changed = abs(loss - point.loss) > NOISE_UNITS * limits.precision * abs(loss)
    point = Point(
        point.steps,
        loss,
        point.kinetic,
        grad_norm,
        point.step,
        point.trials,
        point.move_norm,
        ops.select(new, loss, point.first_loss),
        ops.select(new | (changed & (grad_norm < point.first_grad_norm)), grad_norm, point.first_grad_norm),
        ops.select(same, point.best_energy, loss + point.kinetic),
        ops.select(same, point.best_grad_norm, grad_norm),
        ops.select(same & (search.status != PRECISION_FLOOR), point.stalled, 0),
    )
    paused = same & (search.status <= MAX_EVALS)
    return point, Search(
        ops.select(paused, search.step, first_step),
        ops.select(paused, search.first_step, first_step),
        ops.select(paused, search.trials, 0),
        ops.select(paused, search.promise, 0.0),
        paused & search.blocked,
        paused & search.restart,
        evals,
        status_at(ops, limits, point, evals),
    )


def allowance(limits: Limits, point: Point) -> Scalar:
    """How much of a change in energy rounding can explain."""
    return ROUNDING_UNITS * limits.precision * (abs(point.loss) + point.kinetic)


def shortfall(point: Point, change: Scalar, kinetic: Scalar, demand: Scalar) -> Scalar:
    """By how much a change in loss misses the demanded decrease in energy."""
    return change + (kinetic - point.kinetic) + demand


def needs_gradient(limits: Limits, point: Point, loss: Scalar, kinetic: Scalar, demand: Scalar) -> Scalar:
    """False where the loss alone rejects the trial."""
    return is_finite(loss) & (shortfall(point, loss - point.loss, kinetic, demand) <= allowance(limits, point))


def values_undecided(limits: Limits, point: Point, trial: Trial) -> Scalar:
    missed_by = shortfall(point, trial.loss - point.loss, trial.kinetic, trial.demand)
    return abs(missed_by) <= allowance(limits, point)


def slopes_refuted(search: Search, trial: Trial) -> Scalar:
    """A longer step failed, yet the slopes show no curvature to explain it: they cannot be believed."""
    return (search.trials > 0) & (trial.new_slope - trial.slope <= LEAST_CURVATURE * abs(trial.slope))


def accepts(limits: Limits, point: Point, search: Search, trial: Trial) -> Scalar:
    by_slopes = (
        (shortfall(point, 0.5 * (trial.slope + trial.new_slope), trial.kinetic, trial.demand) < 0)
        & negate(slopes_refuted(search, trial))
        # Measured from the best energy, so that allowances cannot add up to a climb.
        & (trial.loss + trial.kinetic <= point.best_energy + allowance(limits, point))
    )
    return (
        needs_gradient(limits, point, trial.loss, trial.kinetic, trial.demand)
        & is_finite(trial.grad_sq)
        & is_finite(trial.move_sq)
        & (by_slopes | negate(values_undecided(limits, point, trial)))
    )


def after_acceptance(
    ops: Ops,
    limits: Limits,
    point: Point,
    search: Search,
    trial: Trial,
    evals: Scalar,
    first_step: Scalar,
    size: Scalar,
) -> tuple[Point, Search]:
    """`size` is the norm of the new parameters where their gradient is within tolerance, and otherwise infinite."""
    energy = trial.loss + trial.kinetic
    move_norm = ops.sqrt(trial.move_sq)
    # A gradient whose square underflows is not zero: the slope still bounds it from below.
    least_norm = ratio(ops, abs(trial.new_slope), move_norm)
    grad_norm = ops.select(trial.grad_sq > 0, ops.sqrt(trial.grad_sq), least_norm)
    no_record = (energy >= point.best_energy) & (grad_norm >= point.best_grad_norm)
    point = Point(
        point.steps + 1,
        trial.loss,
        trial.kinetic,
        grad_norm,
        search.step,
        search.trials + 1,
        ops.minimum(ops.maximum(move_norm, point.move_norm), size),
        point.first_loss,
        point.first_grad_norm,
        ops.minimum(point.best_energy, energy),
        ops.minimum(point.best_grad_norm, grad_norm),
        ops.select(no_record & values_undecided(limits, point, trial), point.stalled + 1, 0),
    )
    return point, Search(first_step, first_step, 0, 0.0, False, False, evals, status_at(ops, limits, point, evals))


def after_rejection(
    ops: Ops,
    limits: Limits,
    point: Point,
    search: Search,
    trial: Trial,
    evals: Scalar,
    retry_step: Scalar,
    initial_step: Scalar,
) -> Search:
    """Shrink the step; when that is exhausted, restart once; then stop, and say why."""
    wanted = needs_gradient(limits, point, trial.loss, trial.kinetic, trial.demand)
    finite = is_finite(trial.loss) & is_finite(trial.move_sq) & (is_finite(trial.grad_sq) | negate(wanted))
    undecided = finite & values_undecided(limits, point, trial)
    unmoved = trial.move_sq == 0
    blocked = ops.select(undecided | unmoved, search.blocked, negate(finite))
    promise = ops.maximum(search.promise, ops.select(finite, parabola_depth(ops, point, trial), 0.0))

    too_short = retry_step <= SHORTEST_STEP * search.first_step
    exhausted = unmoved | too_short | (undecided & slopes_refuted(search, trial))
    restart = exhausted & negate(search.restart) & (point.steps > 0)

    # A sum of squares is rounded at the scale of its terms, which the first loss stands in for.
    size = abs(point.loss) + ops.sqrt(abs(point.loss)) * ops.sqrt(abs(point.first_loss))
    within_ulps = unmoved & (search.step * NOISE_UNITS >= search.first_step)
    noise_only = (promise <= NOISE_UNITS * limits.precision * size) | within_ulps
    cause = ops.select(blocked, NON_FINITE, ops.select(noise_only, PRECISION_FLOOR, SEARCH_FAILED))
    going_on = ops.select(evals >= limits.max_evals, MAX_EVALS, RUNNING)
    return Search(
        ops.select(restart, initial_step, retry_step),
        ops.select(restart, initial_step, search.first_step),
        ops.select(restart, 0, search.trials + 1),
        promise,
        blocked,
        search.restart | restart,
        evals,
        ops.select(exhausted & negate(restart), cause, going_on),
    )


def parabola_depth(ops: Ops, point: Point, trial: Trial) -> Scalar:
    """The decrease at the bottom of the parabola through the slope and the trial's loss."""
    predicted = ops.maximum(-trial.slope, 0.0)
    excess = ops.maximum(trial.loss - point.loss + predicted, 0.5 * predicted)
    return 0.25 * predicted * (predicted / ops.select(excess > 0, excess, 1.0))
