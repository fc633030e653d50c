"""256 starts to a target loss: lyapopt.jax against vmap over optax.lbfgs. One core, float64, compiling left out."""

from benchmarks.timing import geometric_mean, print_header, print_row, seconds, use_one_core

use_one_core()

import argparse
from pathlib import Path

import jax
import numpy as np
import optax

import lyapopt
from benchmarks.suite import jax_solvers
from benchmarks.suite.tasks import CAP, all_tasks

STARTS = 256
TASKS = ("rosenbrock-2", "rosenbrock-20", "sonar", "cancer-net")
MOST_EVALS = 400


def steady_seconds(call):
    """The best of as many calls as fit in two seconds."""
    times = [seconds(call)]
    while sum(times) < 2:
        times.append(seconds(call))
    return min(times)


def compare(task):
    fun, starts = jax_solvers.flat_loss(task), np.stack([task.flat_start(seed) for seed in range(STARTS)])
    peer_loop = jax_solvers.optax_with_search(optax.lbfgs())
    # One slow start would keep a whole vmap running. Leaving those out favours the peer.
    alone = [jax.jit(lambda x, loop=loop: loop(fun, task.target, x)) for loop in (jax_solvers.ours(), peer_loop)]
    evals, losses = np.array([[solve(start) for start in starts] for solve in alone]).transpose(2, 0, 1)
    reached = (losses <= task.target) & (evals <= MOST_EVALS)
    starts = starts[reached.all(0)]
    options = {"gtol": 0, "target_loss": task.target, "max_evals": CAP}

    def batched(loop):
        call = jax.jit(jax.vmap(lambda x: loop(fun, task.target, x))).lower(starts).compile()
        return steady_seconds(lambda: jax.block_until_ready(call(starts)))

    lyapopt.jax.minimize_many(fun, starts, **options)
    many = steady_seconds(lambda: lyapopt.jax.minimize_many(fun, starts, **options))
    ours, peer = batched(jax_solvers.ours()), batched(peer_loop)
    print_row(task.name, ", ".join(map(str, reached.sum(1))), many, ours, peer, peer / many, peer / ours)
    return peer / many


parser = argparse.ArgumentParser()
parser.add_argument("--data", type=Path)
tasks = {task.name: task for task in all_tasks(parser.parse_args().data)}
print_header(
    "task",
    "reached: ours, optax",
    "minimize_many, s",
    "vmap(minimize), s",
    "vmap(optax), s",
    "optax / many",
    "optax / vmap",
)
print(f"\nGeometric mean for minimize_many: {geometric_mean([compare(tasks[name]) for name in TASKS]):.2f}")
