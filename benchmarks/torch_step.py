"""The optimizers' own time and peak memory for a step, with the closure's taken out. One core, float32."""

from benchmarks.timing import print_header, print_row, use_one_core

use_one_core()

import time

import numpy as np
import torch

import lyapopt.torch


def lbfgs(history):
    settings = {"tolerance_grad": 0, "tolerance_change": 0, "line_search_fn": "strong_wolfe", "max_eval": 10**6}
    return lambda params, steps: torch.optim.LBFGS(params, max_iter=steps, history_size=history, **settings)


def ours(kind):
    return lambda params, steps: kind(params, max_iter=steps, gtol=0)


OPTIMIZERS = {
    "QuasiNewton": ours(lyapopt.torch.QuasiNewton),
    "AdaptiveRMSProp": ours(lyapopt.torch.AdaptiveRMSProp),
    "AdaptiveMomentum": ours(lyapopt.torch.AdaptiveMomentum),
    "LBFGS, history 10": lbfgs(10),
    "LBFGS, history 100": lbfgs(100),
}


class Quadratic:
    """Too ill-conditioned to be solved in the steps taken. Its closure allocates no vector, and times itself."""

    def __init__(self, size, tensors):
        torch.manual_seed(0)
        self.curvature, self.point, self.grad = torch.logspace(-6, 0, size), torch.randn(size), torch.empty(size)
        self.params = [part.detach().requires_grad_() for part in self.point.chunk(tensors)]
        self.grads, self.seconds = self.grad.chunk(tensors), 0.0

    def __call__(self):
        began = time.perf_counter()
        torch.mul(self.curvature, self.point, out=self.grad)
        for param, grad in zip(self.params, self.grads, strict=True):
            param.grad = grad
        loss = 0.5 * self.grad.dot(self.point)
        self.seconds += time.perf_counter() - began
        return loss


def own_seconds(make, size, tensors):
    """Over the first 200 steps, or at the largest size the first 30."""
    closure, steps = Quadratic(size, tensors), 200 if size < 10**7 else 30
    optimizer = make(closure.params, steps)
    began = time.perf_counter()
    optimizer.step(closure)
    return (time.perf_counter() - began - closure.seconds) / optimizer.state[closure.params[0]]["n_iter"]


def peak_vectors(make, size, tensors):
    closure = Quadratic(size, tensors)
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU], profile_memory=True) as profile:
        make(closure.params, 30).step(closure)
    events = sorted((e for e in profile.profiler.kineto_results.events() if e.nbytes()), key=lambda e: e.start_ns())
    return float(np.cumsum([event.nbytes() for event in events]).max() / (4 * size))


if __name__ == "__main__":
    print("Milliseconds a step, and in brackets the peak over 30 steps in parameter-sized vectors.")
    print_header("parameters", "tensors", *OPTIMIZERS)
    for size in 10**3, 10**5, 10**7:
        for tensors in 4, 200:
            times = [
                min(own_seconds(make, size, tensors) for _ in range(1 + 2 * (size < 10**7)))
                for make in OPTIMIZERS.values()
            ]
            peaks = [peak_vectors(make, size, tensors) for make in OPTIMIZERS.values()]
            print_row(
                f"{size:,}", tensors, *(f"{1e3 * t:.3g} ({peak:.1f})" for t, peak in zip(times, peaks, strict=True))
            )
