"""The core's trials as one flat loop without branches."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from lyapopt.core import Rule
from lyapopt.core.ops import Array, Scalar
from lyapopt.core.records import Limits
from lyapopt.core.run import Run, accept, attempt, new_run, open_call, reject
from lyapopt.core.search import accepts
from lyapopt.core.state import export_state, restore_state
from lyapopt.core.status import RUNNING
from lyapopt.core.stopping import make_limits
from lyapopt.jax.batching import largest_of_batch
from lyapopt.jax.ops import TracedOps, like
from lyapopt.jax.trees import Flattener

OPS: Any = TracedOps()
_MOST_COUNTED = 2**30  # counts are int32 unless x64 is on


class Carry(NamedTuple):
    run: Run
    aux: Any  # the objective's extra outputs at the accepted point


@jax.tree_util.register_pytree_with_keys_class
class State(dict[str, Any]):
    """A saved state as a pytree, whose leaves are its arrays."""

    def tree_flatten_with_keys(self) -> Any:
        keys = tuple(key for key in self if key not in ("version", "method"))
        return [(jax.tree_util.DictKey(key), self[key]) for key in keys], (self["version"], self["method"], keys)

    @classmethod
    def tree_unflatten(cls, static: Any, leaves: Any) -> "State":
        return cls(zip(static[2], leaves, strict=True), version=static[0], method=static[1])


class TracedObjective:
    gradient_is_free = True
    evals_per_gradient = 0

    def __init__(self, fun: Callable[[Any], Any], flattener: Flattener, has_aux: bool) -> None:
        self.fun, self.flattener, self.has_aux = fun, flattener, has_aux
        self.precision = flattener.precision
        self.aux = self._grad = None

    def value(self, params: Array, grad_out: Array) -> Scalar:
        (loss, self.aux), self._grad = jax.value_and_grad(self._flat, has_aux=True)(params)
        self.precision = max(self.precision, float(jnp.finfo(loss.dtype).eps))
        return loss.astype(float)

    def gradient(self, params: Array, grad_out: Array) -> Array:
        # Fused into what reads it, it would round one way at the start of a call and another in the loop.
        return jax.lax.optimization_barrier(self._grad)

    def _flat(self, vector: Array) -> tuple[Array, Any]:
        returned = self.fun(self.flattener.unflatten(vector))
        if isinstance(returned, tuple | list) != self.has_aux:
            raise ValueError("fun must return the loss alone, or (loss, extras) with has_aux=True")
        loss, aux = returned if self.has_aux else (returned, None)
        if jnp.size(loss) != 1 or jnp.iscomplexobj(loss):
            raise ValueError(f"fun must return one real number, got {jnp.result_type(loss)} {jnp.shape(loss)}")
        return jnp.reshape(loss, ()), aux


def traced_limits(gtol: Any, target_loss: Any, max_steps: Any, max_evals: Any) -> Limits:
    """Values that are being traced cannot be checked, and pass."""
    given = {"gtol": gtol, "target_loss": target_loss, "max_steps": max_steps, "max_evals": max_evals}
    traced = {name: value for name, value in given.items() if isinstance(value, jax.core.Tracer)}
    known = {
        name: value.item() if isinstance(value, jax.Array) else value
        for name, value in (given | dict.fromkeys(traced)).items()
    }
    limits = make_limits(**known, precision=0.0)
    counts = {name: min(getattr(limits, name), _MOST_COUNTED) for name in ("max_steps", "max_evals")}
    return limits._replace(**counts | traced)


def start_run(rule: Rule, params: Array, state: Mapping[str, Any] | None) -> Run:
    run = jax.tree.map(lambda leaf: jnp.asarray(leaf, jnp.result_type(leaf)), new_run(OPS, rule, params))
    if state is None:
        return run
    return restore_state(rule, run, state, lambda saved, like: jnp.asarray(saved, like.dtype))


def saved_state(rule: Rule, run: Run, flattener: Flattener) -> State:
    return State(export_state(rule, run) | ({"params": run.params} if flattener.rounds else {}))


def begin(rule: Rule, limits: Limits, run: Run, loss: Scalar, grad: Array) -> Run:
    return like(run, open_call(OPS, rule, limits, run._replace(grad=grad), loss, 1))


def evaluate_and_begin(rule: Rule, objective: TracedObjective, limits: Limits, run: Run) -> Carry:
    loss = objective.value(run.params, run.grad)
    limits = limits._replace(precision=objective.precision)
    return Carry(begin(rule, limits, run, loss, objective.gradient(run.params, run.grad)), objective.aux)


def turn(rule: Rule, objective: TracedObjective, limits: Limits, carry: Carry) -> Carry:
    """One trial. A run that has stopped stays as it is, but for its scratch."""
    run, trial, evals = attempt(OPS, rule, objective, limits, carry.run, False)
    limits = limits._replace(precision=objective.precision)
    running = run.search.status == RUNNING
    accepted = running & accepts(limits, run.point, run.search, trial)
    # XLA copies cheap logic into each kernel that reads it, which slows compiling. A root is not cheap.
    accepted = jnp.sqrt(accepted.astype(jnp.float32)) > 0
    writing: Any = TracedOps(accepted)
    onward = accept(writing, rule, limits, run, trial, evals)
    back = reject(OPS, rule, limits, run, trial, evals)
    back = back._replace(search=_select(running, back.search, run.search))
    # Matrices were written under the mask.
    chosen = jax.tree.map(lambda a, b: a if np.ndim(a) == 2 else jnp.where(accepted, a, b), onward, back)
    scratch = {name: getattr(carry.run, name) for name in ("move", "trial_params", "trial_grad")}
    return like(carry, Carry(chosen._replace(**scratch), _select(accepted, objective.aux, carry.aux)))


def run_to_stop(rule: Rule, objective: TracedObjective, limits: Limits, carry: Carry) -> Carry:
    return jax.lax.while_loop(
        lambda carry: largest_of_batch(carry.run.search.status == RUNNING),
        lambda carry: turn(rule, objective, limits, carry),
        carry,
    )


def _select(condition: Scalar, if_true: Any, if_false: Any) -> Any:
    return jax.tree.map(lambda a, b: jnp.where(condition, a, b), if_true, if_false)
