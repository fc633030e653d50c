"""Every solver by name."""

import functools

import optax
import optax.contrib

from benchmarks.suite import jax_solvers, numpy_solvers, torch_solvers
from benchmarks.suite.jax_solvers import compiled, optax_plain, optax_with_search
from benchmarks.suite.tasks import CAP

ADAM_STEPS_TIMED = 200
"""Torch's Adam costs the same at every step. So this many are timed, and Optax's Adam gives the count."""


def in_jax(loop, *extra, **options):
    return lambda task: compiled(task, loop, *extra, **options)


def in_torch(dtype, make_optimizer, **options):
    return functools.partial(torch_solvers.stepping, dtype=dtype, make_optimizer=make_optimizer, **options)


def adam(dtype, rate_for):
    return lambda task: compiled(task, optax_plain(optax.adam), rate_for(task, dtype), CAP, dtype=dtype)


def all_solvers(rate_for):
    """`rate_for(task, dtype)` is Adam's best rate."""
    solvers = {
        "lyapopt": functools.partial(numpy_solvers.on_jitted_objective, minimize=numpy_solvers.ours),
        "lyapopt engine": numpy_solvers.engine,
        "lyapopt jax": in_jax(jax_solvers.ours()),
        "adaptive-momentum": in_jax(jax_solvers.ours("adaptive-momentum")),
        "adaptive-rmsprop": in_jax(jax_solvers.ours("adaptive-rmsprop")),
        "scipy L-BFGS-B": functools.partial(numpy_solvers.on_jitted_objective, minimize=numpy_solvers.lbfgsb()),
        "scipy L-BFGS-B, our memory": numpy_solvers.scipy_at_our_memory,
        "scipy BFGS": numpy_solvers.scipy_bfgs,
        "optimistix BFGS": jax_solvers.optimistix_bfgs,
        "optax rmsprop, backtracking": in_jax(optax_with_search(jax_solvers.rmsprop_with_backtracking())),
        "optax prodigy": in_jax(optax_plain(optax.contrib.prodigy), 1.0, CAP),
    }
    for memory in (10, 30, 100):
        solvers[f"optax lbfgs {memory}"] = in_jax(optax_with_search(optax.lbfgs(memory_size=memory)))
        solvers[f"optimistix LBFGS {memory}"] = in_jax(jax_solvers.optimistix_lbfgs(memory))
    for dtype in ("float64", "float32"):
        solvers[f"optax adam {dtype}"] = adam(dtype, rate_for)
        solvers[f"lyapopt torch {dtype}"] = in_torch(dtype, torch_solvers.ours)
        solvers[f"torch Adam step {dtype}"] = in_torch(dtype, torch_solvers.adam(1e-4), cap=ADAM_STEPS_TIMED)
        for history in (10, 100):
            solvers[f"torch LBFGS {history} {dtype}"] = in_torch(dtype, torch_solvers.lbfgs(history))
    return solvers
