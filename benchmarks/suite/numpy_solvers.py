"""SciPy and lyapopt's NumPy driver on a jitted objective, and lyapopt's dense engine."""

import jax
import numpy as np
import scipy.optimize

import lyapopt
from benchmarks.suite.jax_solvers import flat_loss
from benchmarks.suite.tasks import CAP, SEEDS

DENSE_BFGS_LIMIT = 999  # SciPy multiplies three N x N matrices at each step


class Finished(Exception):
    pass


def until_target(minimize, fun, start, target, cap=CAP):
    """Run `minimize(fun, start)` until an evaluation reaches the target."""
    evals, reached = 0, False

    def counted(x):
        nonlocal evals, reached
        value, grad = fun(x)
        evals, reached = evals + 1, value <= target
        if reached or evals >= cap:
            raise Finished
        return value, grad

    try:
        with np.errstate(all="ignore"):
            minimize(counted, start)
    except Finished:
        pass
    return evals, bool(reached)


def lbfgsb(memory=10):
    options = {"maxcor": memory, "ftol": 0, "gtol": 0, "maxiter": CAP, "maxfun": CAP}
    return lambda fun, x: scipy.optimize.minimize(fun, x, jac=True, method="L-BFGS-B", options=options)


def ours(fun, x):
    return lyapopt.minimize(fun, x, jac=True, gtol=0)


def on_jitted_objective(task, minimize):
    starts = [task.flat_start(seed) for seed in SEEDS]
    compiled = jax.jit(jax.value_and_grad(flat_loss(task)))
    compiled(starts[0])

    def fun(x):
        value, grad = compiled(x)
        return float(value), np.asarray(grad)

    return lambda seed: until_target(minimize, fun, starts[seed], task.target)


def scipy_at_our_memory(task):
    return on_jitted_objective(task, lbfgsb(lyapopt.QuasiNewton().slots(task.flat_start(0).size, 8)))


def scipy_bfgs(task):
    def minimize(fun, x):
        return scipy.optimize.minimize(fun, x, jac=True, method="BFGS", options={"gtol": 0, "maxiter": CAP})

    return on_jitted_objective(task, minimize) if task.flat_start(0).size <= DENSE_BFGS_LIMIT else None


def engine(task):
    if task.dense is None:
        return None
    starts = [task.flat_start(seed)[None] for seed in SEEDS]

    def solve(seed):
        options = {"gtol": 0, "target_loss": task.target, "max_evals": CAP, "n_jobs": 1}
        study = lyapopt.train_many(*task.dense, starts=starts[seed], **options)
        return int(study.table["evals"][0]), bool(study.success[0])

    lyapopt.train_many(*task.dense, starts=1, max_steps=0)
    return solve
