"""The NumPy driver."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lyapopt.core import DEFAULT_METHOD, Rule, Status
from lyapopt.core.records import Limits
from lyapopt.core.rule import as_rule
from lyapopt.core.run import Run, history_row, new_run, open_call, take_step
from lyapopt.core.state import export_state, restore_state
from lyapopt.core.status import CONVERGED, MAX_EVALS, PRECISION_FLOOR, RUNNING
from lyapopt.core.stopping import DEFAULT_MAX_STEPS, gradient_tolerance, make_limits
from lyapopt.numpy_ops import NUMPY_OPS
from lyapopt.objective import NumpyObjective
from lyapopt.outcome import History, Iterate, Outcome, asks_to_stop, require_callable


@dataclass(frozen=True)
class Result(Outcome):
    x: NDArray[Any]
    jac: NDArray[Any] = field(repr=False)
    njev: int
    state: dict[str, Any] = field(repr=False)


def minimize(
    fun: Callable[..., Any],
    x0: ArrayLike,
    args: tuple[Any, ...] = (),
    *,
    jac: bool | Callable[..., ArrayLike] | None = None,
    method: Rule | str = DEFAULT_METHOD,
    gtol: float | None = None,
    max_steps: int | None = DEFAULT_MAX_STEPS,
    max_evals: int | None = None,
    target_loss: float | None = None,
    callback: Callable[[Iterate], Any] | None = None,
    state: Mapping[str, Any] | None = None,
) -> Result:
    """Minimize `fun(x, *args)` from `x0`.

    Args:
        x0: an array of any shape, real or complex. float32 stays float32.
        jac: True if `fun` returns (value, gradient); a function for the gradient, so that rejected trials
            cost none; or None for central differences.
        method: a rule or its name.
        gtol: stop when the Euclidean norm of the gradient is at most this. By default it must be small both
            absolutely and next to the first gradient.
        max_steps: accepted steps in this call.
        max_evals: calls of `fun` in this call, the first included.
        target_loss: stop when the loss is at most this.
        callback: gets an `Iterate` after each accepted step. Return True or raise StopIteration to stop.
        state: `earlier.state`, to go on from `x0=earlier.x` as if the run had not paused.

    An exception that leaves a running search, Ctrl-C included, carries the result so far as `lyapopt_result`.

    >>> result = minimize(lambda x: ((x - 3) @ (x - 3), 2 * (x - 3)), [0.0, 0.0], jac=True)
    >>> result.status.name, result.x.round(4).tolist()
    ('CONVERGED', [3.0, 3.0])
    """
    ops, rule = NUMPY_OPS, as_rule(method)
    objective = NumpyObjective(fun, jac, args if isinstance(args, tuple) else (args,), x0)
    limits = make_limits(gtol, target_loss, max_steps, max_evals, objective.precision)
    require_callable(callback)
    differences = objective.evals_per_gradient
    if limits.max_evals <= differences:
        raise ValueError(f"max_evals must exceed {differences}, the cost of one gradient without jac")
    run = new_run(ops, rule, objective.start)
    if state is not None:
        if not isinstance(state, Mapping):
            raise ValueError(f"state must be the `state` of an earlier result, got {type(state).__name__}")
        run = restore_state(rule, run, state, lambda saved, like: np.array(saved, like.dtype, order="C"))
        objective.fineness = float(state.get("fineness", 1))

    # Trials may overflow or leave the domain. The search deals with that, so warnings would only be noise.
    with np.errstate(all="ignore"):
        loss = objective.value(run.params, run.grad)
        objective.gradient(run.params, run.grad)
        limits = limits._replace(
            max_steps=run.point.steps + limits.max_steps,
            max_evals=limits.max_evals - differences,  # the last trial that the search allows may need a gradient
            precision=objective.precision,
        )
        run = _checked(rule, objective, limits, open_call(ops, rule, limits, run, loss, objective.nfev))
        rows = [history_row(ops, run)]
        try:
            while run.search.status == RUNNING:
                run = take_step(ops, rule, objective, limits, run)
                if run.point.steps > rows[-1][0]:
                    rows.append(history_row(ops, run))
                    stop = callback is not None and asks_to_stop(
                        callback, objective.unflatten(run.params), rows, objective.nfev
                    )
                    run = _checked(rule, objective, limits, run)
                    if stop:
                        break
        except BaseException as error:
            vars(error)["lyapopt_result"] = _result(Status.STOPPED, rule, objective, run, rows)
            raise
    status = Status.STOPPED if run.search.status == RUNNING else Status(run.search.status)
    return _result(status, rule, objective, run, rows)


def _checked(rule: Rule, objective: NumpyObjective, limits: Limits, run: Run) -> Run:
    """A gradient from differences may be small through its own error. If finer ones disagree, go on with those."""
    while objective.evals_per_gradient and run.search.status == CONVERGED:
        tolerance = gradient_tolerance(NUMPY_OPS, limits, run.point)
        if objective.gradient_resolution(run.params, run.point.loss) > tolerance:
            return _ended(run, PRECISION_FLOOR)
        if objective.nfev > limits.max_evals:
            return _ended(run, MAX_EVALS)
        # A loss that cancels to zero is still rounded at the scale of its terms.
        size = max(abs(run.point.loss), min(abs(run.point.first_loss), 1.0))
        if not objective.refine_if_above(tolerance, run.params, size, run.grad):
            break
        if objective.is_too_fine:
            return _ended(run, PRECISION_FLOOR)
        run = open_call(NUMPY_OPS, rule, limits, run, run.point.loss, objective.nfev)
    return run


def _ended(run: Run, status: int) -> Run:
    return run._replace(search=run.search._replace(status=status))


def _result(status: Status, rule: Rule, objective: NumpyObjective, run: Run, rows: list[tuple[float, ...]]) -> Result:
    return Result(
        status=status,
        fun=run.point.loss,
        grad_norm=run.point.grad_norm,
        x=objective.unflatten(run.params),
        jac=objective.unflatten(run.grad),
        nit=len(rows) - 1,
        nfev=objective.nfev,
        njev=objective.njev,
        history=History.from_rows(rows),
        state=export_state(rule, run) | ({"fineness": objective.fineness} if objective.evals_per_gradient else {}),
    )
