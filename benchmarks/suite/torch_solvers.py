"""torch.optim and lyapopt.torch, on the same closure."""

import contextlib

import torch

import lyapopt
from benchmarks.libraries import torch_library
from benchmarks.suite.numpy_solvers import Finished
from benchmarks.suite.tasks import CAP, SEEDS


def stepping(task, dtype, make_optimizer, cap=CAP):
    """Call `step` until the target, the cap, or a call that gains nothing."""
    library = torch_library(dtype)
    loss, starts = task.loss(library), [task.start(seed) for seed in SEEDS]

    def solve(seed):
        params = [library.array(array).requires_grad_() for array in starts[seed]]
        optimizer, evals, value = make_optimizer(params), 0, None

        def closure():
            nonlocal evals, value
            optimizer.zero_grad()
            result = loss(params)
            result.backward()
            evals, value = evals + 1, result.item()
            if value <= task.target or evals >= cap:
                raise Finished
            return result

        with contextlib.suppress(Finished):
            before = None
            while (first := optimizer.step(closure).item()) != before and first == first:
                before = first
        return evals, value <= task.target

    return solve


def lbfgs(history):
    settings = {"tolerance_grad": 0, "tolerance_change": 0, "line_search_fn": "strong_wolfe"}
    return lambda params: torch.optim.LBFGS(params, max_iter=1000, history_size=history, **settings)


def ours(params):
    return lyapopt.torch.QuasiNewton(params, max_iter=1000, gtol=0)


def adam(rate):
    return lambda params: torch.optim.Adam(params, rate, fused=True)
