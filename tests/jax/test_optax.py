import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from flax import serialization

import lyapopt
from lyapopt import Status
from lyapopt.jax import as_optax, shuffled_adam
from tests.problems import ADAPTIVE, rosenbrock


def fun(params, weight=1.0):
    return weight * rosenbrock(params["x"], jnp)[0]


@pytest.mark.parametrize("method", ADAPTIVE)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float64", 1e-9), ("float32", 1e-2)])
def test_in_a_chain_it_follows_the_numpy_path_with_one_trace(method, dtype, tolerance, x64):
    optimizer, traces = optax.chain(as_optax(method), optax.identity()), []

    @jax.jit
    def step(params, state):
        traces.append(1)
        value, grad = optax.value_and_grad_from_state(fun)(params, state=state, weight=1.0)
        updates, state = optimizer.update(
            grad, state, params, value=value, grad=grad, value_fn=fun, weight=1.0, other=0
        )
        return optax.apply_updates(params, updates), state

    params = {"x": jnp.zeros(6, dtype)}
    state = optimizer.init(params)
    for _ in range(20):
        params, state = step(params, state)
    expected = lyapopt.minimize(rosenbrock, np.zeros(6), jac=True, method=method, max_steps=20)
    assert np.asarray(params["x"]) == pytest.approx(expected.x, abs=tolerance)
    assert len(traces) == 1


def test_after_a_refused_step_the_state_describes_the_old_point():
    optimizer, params = as_optax(), {"x": jnp.zeros(3)}
    value, grad = jax.value_and_grad(fun)(params)
    updates, state = optimizer.update(
        grad, optimizer.init(params), params, value=value, grad=grad, value_fn=lambda p: fun(p) * jnp.nan
    )
    assert (state.status, state.value) == (Status.NON_FINITE, value)
    assert not updates["x"].any()
    assert np.array_equal(state.grad["x"], grad["x"])


def test_flax_can_checkpoint_the_state_and_the_loss_may_be_wider(x64):
    def wide(params):
        return fun(params).astype("float64")

    optimizer, params = as_optax(value_dtype="float64"), {"x": jnp.zeros(3, "float32")}
    state = optimizer.init(params)
    for _ in range(3):
        state = serialization.from_bytes(optimizer.init(params), serialization.to_bytes(state))
        value, grad = optax.value_and_grad_from_state(wide)(params, state=state)
        updates, state = optimizer.update(grad, state, params, value=value, grad=grad, value_fn=wide)
        params = optax.apply_updates(params, updates)
    assert state.run["point.steps"] == 3


def test_shuffled_adam_takes_injected_hyperparameters():
    optimizer, x = optax.inject_hyperparams(shuffled_adam)(lr=0.5), jnp.ones(2)
    updates, _ = jax.jit(optimizer.update)(3 * x, optimizer.init(x), x)
    assert np.asarray(updates) == pytest.approx(-0.5, rel=1e-4)


@pytest.mark.parametrize(
    ("optimizer", "mark", "cause"),
    [
        (as_optax("momentum"), "adaptive-momentum 1", "method"),
        (as_optax("momentum"), "momentum 2", "newer"),
        (shuffled_adam(), "shuffled-adam 2", "newer"),
    ],
)
def test_a_foreign_state_is_refused_under_jit(optimizer, mark, cause):
    params = {"x": jnp.zeros(3)}
    state = optax.tree_utils.tree_set(optimizer.init(params), format={mark: jnp.ones((), "int32")})
    with pytest.raises(ValueError, match=cause):
        jax.jit(lambda state: optimizer.update(params, state, params, value=1.0, grad=params, value_fn=fun))(state)


def test_shuffled_adam_gives_updates_of_the_gradients_dtype():
    optimizer, x = optax.apply_if_finite(shuffled_adam(0.5), 2), jnp.ones(2, "bfloat16")
    updates, _ = optimizer.update(x, optimizer.init(x), x)
    assert (updates.dtype, updates.tolist()) == (x.dtype, [-0.5, -0.5])
