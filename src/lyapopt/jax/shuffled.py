"""Algorithm 1 of Shi et al. as an Optax transformation."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax

from lyapopt.core import checks
from lyapopt.core.shuffled import (
    UNCORRECTED,
    Moments,
    Shuffled,
    bias_corrections,
    checked,
    initial_moments,
    shuffled_step,
)
from lyapopt.jax.formats import format_mark, require_format
from lyapopt.jax.loop import OPS

NAME, STATE_VERSION = "shuffled-adam", 1


class ShuffledState(NamedTuple):
    moments: Any  # a `Moments` for each leaf
    steps: Any
    format: dict[str, Any]


def shuffled_adam(
    lr: Any = 1e-3,
    betas: tuple[float, float] = (0.9, 0.999),
    eps: float = 1e-8,
    *,
    weight_decay: float = 0.0,
    amsgrad: bool = False,
    bias_correction: bool = True,
    eps_in_sqrt: bool = False,
) -> Any:
    """`lyapopt.torch.ShuffledAdam` for Optax. `lr` may be a schedule, and `betas=(0, beta2)` is RMSprop.

    `init(params, batch_grads)` makes the paper's start from every batch's gradient, stacked on a leading axis.
    """
    rule = Shuffled(*checks.pair("betas", betas), eps, amsgrad, eps_in_sqrt)
    traced = any(isinstance(value, jax.core.Tracer) for value in (lr, weight_decay, *rule))  # `inject_hyperparams`
    if not traced:
        rule = checked(rule)
        checks.real("lr", 0 if callable(lr) else lr, 0, closed=True)
        checks.real("weight_decay", weight_decay, 0, closed=True)
    decays = isinstance(weight_decay, jax.Array) or weight_decay > 0
    rest = optax.chain(*[optax.add_decayed_weights(weight_decay)] * decays, optax.scale_by_learning_rate(lr))

    def kept(moments: Moments) -> Moments:
        return moments if amsgrad else moments._replace(peak=None)

    def from_batches(grads: Any) -> Moments:
        grads = _wide_real(grads)
        return kept(initial_moments(rule, grads.sum(0), jnp.square(grads).max(0)))

    def init(params: Any, batch_grads: Any = None) -> Any:
        steps = 0.0 if bias_correction and batch_grads is None else UNCORRECTED
        if batch_grads is None:
            batch_grads = jax.tree.map(lambda leaf: jnp.zeros_like(leaf)[None], params)
        moments = jax.tree.map(from_batches, batch_grads)
        return ShuffledState(moments, jnp.zeros((), float) + steps, format_mark(NAME, STATE_VERSION)), rest.init(params)

    def update(updates: Any, state: Any, params: Any = None, **_: Any) -> tuple[Any, Any]:
        require_format(state[0].format, NAME, STATE_VERSION)
        structure: Any
        steps, (grads, structure) = state[0].steps + 1, jax.tree.flatten(updates)
        moments, directions = [], []
        for grad, old in zip(grads, structure.flatten_up_to(state[0].moments), strict=True):
            first, second = (factor.astype(old.second.dtype) for factor in bias_corrections(rule, steps))
            new, direction = shuffled_step(OPS, rule, old, _wide_real(grad), 1.0, (first, second))
            moments.append(kept(new))
            directions.append(
                jax.lax.complex(direction[..., 0], direction[..., 1]) if jnp.iscomplexobj(grad) else direction
            )
        updates, rest_state = rest.update(structure.unflatten(directions), state[1], params)
        updates = jax.tree.map(
            lambda update, grad: update.astype(jnp.result_type(grad)), updates, structure.unflatten(grads)
        )
        return updates, (ShuffledState(structure.unflatten(moments), steps, state[0].format), rest_state)

    return optax.GradientTransformationExtraArgs(init, update)


def _wide_real(array: Any) -> Any:
    """Complex numbers as pairs, and half precision as float32: in bfloat16, 1 x 0.999 is 1."""
    array = jnp.stack([array.real, array.imag], -1) if jnp.iscomplexobj(array) else jnp.asarray(array)
    return array.astype(jnp.promote_types(array.dtype, jnp.float32))
