"""The rules as Optax transformations."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from lyapopt.core import DEFAULT_METHOD, Rule
from lyapopt.core.rule import as_rule
from lyapopt.core.run import Run
from lyapopt.core.state import STATE_VERSION
from lyapopt.jax.formats import format_mark, require_format
from lyapopt.jax.loop import Carry, TracedObjective, begin, run_to_stop, saved_state, start_run, traced_limits
from lyapopt.jax.trees import Flattener, split_params


class SearchState(NamedTuple):
    """`value` and `grad` belong to the point that the last update leads to, for `optax.value_and_grad_from_state`."""

    value: Any
    grad: Any
    run: dict[str, Any]  # plain, and of arrays only, so that any checkpointer takes it
    format: dict[str, Any]

    @property
    def status(self) -> Any:
        """The value of a `Status`. `MAX_STEPS` means that the update took its step."""
        return self.run["search.status"]


def as_optax(method: Rule | str = DEFAULT_METHOD, *, gtol: float | None = None, value_dtype: Any = None) -> Any:
    """A `GradientTransformationExtraArgs` whose update is one accepted step, or zero if there is none.

    Call it as `update(grad, state, params, value=value, grad=grad, value_fn=fun, **extra)`. Those of `extra` that
    `fun` names are passed on to it. The step comes from `grad` and `fun` alone, and replaces the incoming updates:
    put weight decay in `fun`. Give `value_dtype` if the loss's dtype is not the parameters'.
    """
    rule, one_step = as_rule(method), traced_limits(gtol, None, 1, None)

    def as_state(value: Any, grad: Any, run: Run, flattener: Flattener) -> SearchState:
        arrays = dict(saved_state(rule, run, flattener))
        return SearchState(value, grad, arrays, format_mark(arrays.pop("method"), arrays.pop("version")))

    def init(params: Any) -> SearchState:
        flattener = Flattener(split_params(params))
        value, grad = jnp.asarray(jnp.inf, value_dtype or _real(params)), optax.tree_utils.tree_zeros_like(params)
        return as_state(value, grad, start_run(rule, flattener.flatten(), None), flattener)

    def update(
        updates: Any,
        state: SearchState,
        params: Any,
        *,
        value: Any,
        grad: Any,
        value_fn: Callable[..., Any],
        **extra: Any,
    ) -> tuple[Any, SearchState]:
        require_format(state.format, rule.name, STATE_VERSION)
        flattener = Flattener(split_params(params))
        extra = _accepted_by(value_fn, extra)
        objective = TracedObjective(lambda tree: value_fn(tree, **extra), flattener, has_aux=False)
        run = start_run(rule, flattener.resumed(state.run), state.run | {"version": STATE_VERSION, "method": rule.name})
        precision = max(objective.precision, float(jnp.finfo(jnp.result_type(value)).eps))
        limits = one_step._replace(max_steps=run.point.steps + 1, precision=precision)
        # JAX's gradient of a complex parameter is the conjugate of that of its real pair.
        flat_grad = flattener.flatten([jnp.conj(leaf) for leaf in jax.tree.leaves(grad)])
        run = begin(rule, limits, run, jnp.asarray(value, float), flat_grad)
        run = run_to_stop(rule, objective, limits, Carry(run, None)).run
        moves = jax.tree.map(jnp.subtract, flattener.unflatten(run.params), params)
        new_grad = jax.tree.map(jnp.conj, flattener.unflatten(run.grad))
        return moves, as_state(run.point.loss.astype(state.value.dtype), new_grad, run, flattener)

    return optax.GradientTransformationExtraArgs(init, update)


def _real(params: Any) -> Any:
    return jnp.finfo(jnp.result_type(*jax.tree.leaves(params))).dtype


def _accepted_by(function: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    """In a chain, every transformation gets the extra arguments of all."""
    if not arguments:
        return arguments
    parameters = inspect.signature(function).parameters
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
        return arguments
    return {name: value for name, value in arguments.items() if name in parameters}
