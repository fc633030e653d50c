"""JAX, in float64, without compilation."""

import jax
import jax.numpy as jnp
import optax

import lyapopt.jax
from benchmarks.entry_points.problem import PEER_STEPS, loss, reached, start, table

jax.config.update("jax_enable_x64", True)


def contests(size):
    (X, y), first = map(jnp.asarray, table(size)), jnp.asarray(start())

    def fun(params):
        return loss(jnp, params, X, y)

    def loop(optimizer):
        def step(carry):
            count, params, state = carry
            value, grad = optax.value_and_grad_from_state(fun)(params, state=state)
            updates, state = optimizer.update(grad, state, params, value=value, grad=grad, value_fn=fun)
            return count + 1, optax.apply_updates(params, updates), state

        def run(params, most_steps, target):
            def going(carry):
                return (carry[0] < most_steps) & (optax.tree.get(carry[2], "value") > target)

            return fun(jax.lax.while_loop(going, step, (0, params, optimizer.init(params)))[1])

        return jax.jit(run)

    lbfgs, transformed = loop(optax.lbfgs()), loop(lyapopt.jax.as_optax("quasi-newton"))

    def peer():
        return lbfgs(first, PEER_STEPS, 0.0).item()

    goal = {"target_loss": peer(), "gtol": 0}
    for name, ours in {
        "`jax.minimize`": lambda: lyapopt.jax.minimize(fun, first, **goal).success,
        "`jax.minimize_many`, one start": lambda: lyapopt.jax.minimize_many(fun, first[None], **goal).success[0],
        "`jax.as_optax`": lambda: transformed(first, 10**4, goal["target_loss"]) <= 1.000001 * goal["target_loss"],
    }.items():
        yield name, "`optax.lbfgs`", lambda ours=ours: reached(ours()), peer

    params = jnp.ones((1_000, 100_000, 1_000_000)[size])

    def update(optimizer):
        step, state = jax.jit(optimizer.update), optimizer.init(params)
        return lambda: jax.block_until_ready(step(params, state, params))

    yield "`jax.shuffled_adam`", "`optax.adam`", update(lyapopt.jax.shuffled_adam(1e-3)), update(optax.adam(1e-3))
