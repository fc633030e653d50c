"""Optax, Optimistix and lyapopt.jax, each as one compiled loop over a flat vector, which is their fastest form."""

import equinox
import jax
import jax.numpy as jnp
import numpy as np
import optax
import optimistix

import lyapopt
from benchmarks.libraries import jax_library
from benchmarks.suite.tasks import CAP, SEEDS

jax.config.update("jax_enable_x64", True)

ADAM_RATES = (0.01, 0.03, 0.003, 0.1, 0.001, 0.3, 1.0)


def flat_loss(task, dtype="float64"):
    loss, shapes = task.loss(jax_library(dtype)), [array.shape for array in task.start(0)]
    ends = np.cumsum([np.prod(shape) for shape in shapes])[:-1]
    return lambda x: loss([part.reshape(shape) for part, shape in zip(jnp.split(x, ends), shapes, strict=True)])


def compiled(task, loop, *extra, dtype="float64"):
    """`loop(fun, target, start, *extra)` gives the evaluations and the last loss."""
    fun, starts = flat_loss(task, dtype), [jnp.asarray(task.flat_start(seed), dtype) for seed in SEEDS]
    call = jax.jit(lambda *arguments: loop(fun, task.target, *arguments)).lower(starts[0], *extra).compile()

    def solve(seed, *others):
        evals, loss = jax.device_get(call(starts[seed], *(others or extra)))
        return int(evals), bool(loss <= task.target and evals <= CAP)

    return solve


def ours(method="quasi-newton"):
    def loop(fun, target, x):
        result = lyapopt.jax.minimize(fun, x, method=method, gtol=0, target_loss=target, max_evals=CAP)
        return result.nfev, result.fun

    return loop


def optax_with_search(optimizer):
    def loop(fun, target, x):
        def step(carry):
            x, state, evals, _ = carry
            value, grad = optax.value_and_grad_from_state(fun)(x, state=state)
            updates, state = optimizer.update(grad, state, x, value=value, grad=grad, value_fn=fun)
            trials, value = (optax.tree_utils.tree_get(state, name) for name in ("num_linesearch_steps", "value"))
            return x + updates, state, evals + trials, value

        start = (x, optimizer.init(x), jnp.asarray(1), jnp.inf)
        return jax.lax.while_loop(lambda carry: (carry[2] < CAP) & (carry[3] > target), step, start)[2:]

    return loop


def rmsprop_with_backtracking():
    return optax.chain(optax.rmsprop(1.0), optax.scale_by_backtracking_linesearch(30, store_grad=True))


def optax_plain(make_optimizer):
    def loop(fun, target, x, rate, cap):
        optimizer = make_optimizer(rate)

        def step(carry):
            x, state, evals, _ = carry
            value, grad = jax.value_and_grad(fun)(x)
            updates, state = optimizer.update(grad, state, x)
            return optax.apply_updates(x, updates), state, evals + 1, value

        start = (x, optimizer.init(x), 0, jnp.asarray(jnp.inf, x.dtype))
        return jax.lax.while_loop(lambda carry: (carry[2] < cap) & (carry[3] > target), step, start)[2:]

    return loop


def best_adam_rate(task, dtype):
    """The rate with the fewest median evaluations. A rate is dropped once it cannot win."""
    solve = compiled(task, optax_plain(optax.adam), 0.01, CAP, dtype=dtype)
    best_rate, best = ADAM_RATES[0], CAP
    for rate in ADAM_RATES:
        counts = []
        for seed in SEEDS:
            evals, reached = solve(seed, rate, best)
            counts.append(evals if reached else best)
            if counts.count(best) > len(SEEDS) // 2:
                break
        if np.median(counts) < best:
            best_rate, best = rate, int(np.median(counts))
    return best_rate


def optimistix_loop(solver):
    def loop(fun, target, x):
        def with_aux(x, _):
            return fun(x), None

        state = solver.init(with_aux, x, None, {}, jax.ShapeDtypeStruct((), x.dtype), None, frozenset())
        arrays, static = equinox.partition(state, equinox.is_array)

        def step(carry):
            x, arrays, evals, _ = carry
            x, state, _ = solver.step(with_aux, x, None, {}, equinox.combine(arrays, static), frozenset())
            return x, equinox.filter(state, equinox.is_array), evals + 1, state.f_info.f

        return jax.lax.while_loop(lambda carry: (carry[2] < CAP) & (carry[3] > target), step, (x, arrays, 0, jnp.inf))[
            2:
        ]

    return loop


def optimistix_lbfgs(memory):
    return optimistix_loop(optimistix.LBFGS(0.0, 0.0, history_length=memory))


def optimistix_bfgs(task):
    return compiled(task, optimistix_loop(optimistix.BFGS(0.0, 0.0))) if task.flat_start(0).size <= 2500 else None
