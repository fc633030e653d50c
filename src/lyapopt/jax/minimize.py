"""One start, or under vmap a batch of them."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from lyapopt.core import DEFAULT_METHOD, Rule, Status
from lyapopt.core.records import Limits
from lyapopt.core.rule import as_rule
from lyapopt.core.status import CONVERGED, TARGET_REACHED
from lyapopt.core.stopping import DEFAULT_MAX_STEPS
from lyapopt.jax.loop import (
    State,
    TracedObjective,
    evaluate_and_begin,
    run_to_stop,
    saved_state,
    start_run,
    traced_limits,
)
from lyapopt.jax.trees import Flattener, Split, split_params


class Result(NamedTuple):
    """The last accepted point, as a pytree. `nit` and `nfev` cover this call alone."""

    x: Any
    fun: Any
    aux: Any
    grad_norm: Any
    status: Any  # a `Status`; under jit or vmap, an array of their values
    nit: Any
    nfev: Any
    state: State

    @property
    def success(self) -> Any:
        return (self.status == CONVERGED) | (self.status == TARGET_REACHED)

    @property
    def message(self) -> Any:
        """A text, or after vmap a list of them. Not inside jit."""
        return np.vectorize(lambda code: Status(code).message)(self.status).tolist()

    def __repr__(self) -> str:
        return f"Result(status={self.status!r}, fun={self.fun}, nit={self.nit}, nfev={self.nfev})"


def minimize(
    fun: Callable[..., Any],
    params: Any,
    args: tuple[Any, ...] = (),
    *,
    has_aux: bool = False,
    method: Rule | str = DEFAULT_METHOD,
    gtol: Any = None,
    max_steps: Any = DEFAULT_MAX_STEPS,
    max_evals: Any = None,
    target_loss: Any = None,
    state: Mapping[str, Any] | None = None,
) -> Result:
    """Minimize `fun(params, *args)` in one compiled loop. It works under `jax.jit` and `jax.vmap`.

    Args:
        params: any pytree. Its floating-point arrays are trained, and so are Python floats outside Equinox modules.
        args: data. New values of the same shapes need no new compilation.
        has_aux: `fun` returns (loss, extras). The extras of the last accepted point are `result.aux`.

    The other arguments are those of `lyapopt.minimize`. As with `jax.jit`, `fun` must be pure.
    """
    limits = traced_limits(gtol, target_loss, max_steps, max_evals)
    if state is not None and not isinstance(state, State):
        if not isinstance(state, Mapping):
            raise ValueError(f"state must be the `state` of an earlier result, got {type(state).__name__}")
        state = State(state, version=int(state.get("version", 0)), method=str(state.get("method")))
    problem = Split.of((fun, args if isinstance(args, tuple) else (args,)))
    split = split_params(params)
    result = _solve(as_rule(method), has_aux, problem, split, limits, state)
    traced = isinstance(result.status, jax.core.Tracer)
    return result._replace(x=split.join(result.x), status=result.status if traced else Status(int(result.status)))


def bind(problem: Split, params: Split, has_aux: bool) -> TracedObjective:
    fun, args = problem.join()
    return TracedObjective(lambda tree: fun(tree, *args), Flattener(params), has_aux)


@functools.partial(jax.jit, static_argnums=(0, 1))
def _solve(rule: Rule, has_aux: bool, problem: Split, params: Split, limits: Limits, state: State | None) -> Result:
    objective = bind(problem, params, has_aux)
    run = start_run(rule, objective.flattener.resumed(state), state)
    before = run.point.steps
    limits = limits._replace(max_steps=before + limits.max_steps)
    run, aux = run_to_stop(rule, objective, limits, evaluate_and_begin(rule, objective, limits, run))
    point, search = run.point, run.search
    leaves = objective.flattener.leaves(run.params)
    return Result(
        leaves,
        point.loss,
        aux,
        point.grad_norm,
        search.status,
        point.steps - before,
        search.evals,
        saved_state(rule, run, objective.flattener),
    )
