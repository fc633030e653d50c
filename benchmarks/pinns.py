"""Can users delete their Adam phase? QuasiNewton from a random start, against Adam followed by L-BFGS. One core.

The peer takes 1,000 Adam steps, at the best of three rates on a seed of its own, then 1,000 L-BFGS steps. Each side
is timed to when it first has the peer's final error. Errors are checked every 20 steps, off the clock.
"""

from benchmarks.timing import print_header, print_row, seconds, use_one_core

use_one_core()

import math
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch

import lyapopt.torch
from examples import burgers_pinn as burgers

RATES = (1e-2, 3e-3, 1e-3)
ROUND = 20  # steps between checks, and between new samples
ROUNDS = 50
POINTS = 1000
SEEDS, TUNING_SEED = range(3), 99


class Problem(NamedTuple):
    params: list
    loss: Callable
    error: Callable
    resample: Callable = lambda: None


def solution_error(network, exact):
    grid = torch.cartesian_prod(torch.linspace(-1, 1, 101), torch.linspace(0, 1, 21))
    truth = exact(grid)
    return lambda: float((network(grid)[:, 0].detach() - truth).norm() / truth.norm())


def fixed_burgers():
    network, inside, edge = burgers.make_network(), burgers.sample(POINTS), burgers.boundary()
    error = solution_error(network, burgers.exact)
    problem = Problem(list(network.parameters()), lambda: burgers.loss(network, inside, edge), error)
    return problem, inside


def resampled_burgers():
    problem, inside = fixed_burgers()
    return problem._replace(resample=lambda: inside.copy_(burgers.sample(POINTS)))


def convection(speed=4.0):
    """u_t + speed u_x = 0, periodic, from sin(pi x). The wave goes round twice."""
    network, inside, edge = burgers.make_network(), burgers.sample(POINTS).requires_grad_(), burgers.boundary()

    def loss():
        u_x, u_t = burgers.gradient(network(inside), inside)
        initial, left, right = network(edge)[:, 0].chunk(3)
        misfit = initial - torch.sin(math.pi * edge[: len(initial), 0])
        return (u_t + speed * u_x).square().mean() + misfit.square().mean() + (left - right).square().mean()

    error = solution_error(network, lambda grid: torch.sin(math.pi * (grid[:, 0] - speed * grid[:, 1])))
    return Problem(list(network.parameters()), loss, error)


def inverse(viscosity=0.05):
    """Burgers' viscosity from 200 readings. The error is the larger of the solution's and the constant's."""
    network, inside, sensors = burgers.make_network(), burgers.sample(POINTS), burgers.sample(200)
    readings, guess = burgers.exact(sensors, viscosity), torch.tensor(0.5, requires_grad=True)

    def loss():
        misfit = network(sensors)[:, 0] - readings
        return burgers.residual(network, inside, guess).square().mean() + misfit.square().mean()

    field = solution_error(network, lambda grid: burgers.exact(grid, viscosity))
    return Problem([*network.parameters(), guess], loss, lambda: max(field(), abs(guess.item() / viscosity - 1)))


PROBLEMS = {
    "Burgers": lambda: fixed_burgers()[0],
    "Burgers, resampled": resampled_burgers,
    "convection": convection,
    "inverse": inverse,
}


def adam_then_lbfgs(rate):
    def phases(params):
        yield torch.optim.Adam(params, rate, fused=True), ROUND, ROUNDS
        settings = {"tolerance_grad": 0, "tolerance_change": 0, "line_search_fn": "strong_wolfe"}
        yield torch.optim.LBFGS(params, max_iter=ROUND, max_eval=10 * ROUND, **settings), 1, ROUNDS

    return phases


def ours(params):
    yield lyapopt.torch.QuasiNewton(params), 1, 4 * ROUNDS


def trace(make_problem, phases, seed, target=0.0):
    """The seconds so far and the error, after each round."""
    torch.manual_seed(seed)
    problem, clock, rows = make_problem(), 0.0, []
    for optimizer, calls, rounds in phases(problem.params):

        def closure(optimizer=optimizer):
            optimizer.zero_grad()
            loss = problem.loss()
            loss.backward()
            return loss

        for _ in range(rounds):
            problem.resample()
            clock += sum(
                seconds(lambda optimizer=optimizer, closure=closure: optimizer.step(closure)) for _ in range(calls)
            )
            rows.append((clock, problem.error()))
            if rows[-1][1] <= target:
                return rows
    return rows


def time_to(target, rows):
    return next((clock for clock, error in rows if error <= target), math.inf)


def compare(name, dtype, rate):
    results = []
    for seed in SEEDS:
        peer = trace(PROBLEMS[name], adam_then_lbfgs(rate), seed)
        target = peer[-1][1]
        results.append((target, time_to(target, peer), time_to(target, trace(PROBLEMS[name], ours, seed, target))))
    ratios = [peer / own for _, peer, own in results]
    shown = ", ".join(f"{ratio:.1f}" for ratio in ratios)
    print_row(name, dtype, rate, *np.median(results, 0).tolist(), float(np.median(ratios)), shown)


if __name__ == "__main__":
    print_header("problem", "dtype", "Adam's rate", "error", "Adam + L-BFGS, s", "lyapopt, s", "ratio", "by seed")
    for name in sys.argv[1:] or PROBLEMS:
        torch.set_default_dtype(torch.float32)
        rate = min(RATES, key=lambda rate: trace(PROBLEMS[name], adam_then_lbfgs(rate), TUNING_SEED)[-1][1])
        for dtype in ("float32", "float64"):
            torch.set_default_dtype(getattr(torch, dtype))
            compare(name, dtype, rate)
