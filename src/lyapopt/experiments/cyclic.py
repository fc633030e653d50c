"""RMSprop on one variable whose gradient goes through a cycle: the core's rule, compiled over a vector of beta2."""

import functools
import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numpy.typing import ArrayLike, NDArray

from lyapopt.core.shuffled import Moments, Shuffled, shuffled_step
from lyapopt.dense.compilation import OPTIONS
from lyapopt.dense.simd import Lanes, elementwise


class Cycle(NamedTuple):
    """On step t the gradient is slope x + offset: the `rare` pair if t mod period = phase, else the `usual`."""

    period: int
    phase: int
    rare: tuple[float, float]
    usual: tuple[float, float]
    rate: float  # the step is rate / sqrt(t)
    bound: float  # x is clipped to it


class _LaneOps:
    def sqrt(self, x: Lanes) -> Lanes:
        return x.call("sqrt")

    def maximum(self, a: Lanes, b: Lanes) -> Lanes:
        return a.where(b > a, b)

    def select(self, mask: Any, if_true: Lanes, if_false: float) -> Lanes:
        return if_true.like(if_false).where(mask, if_true)


@functools.cache
def compiled_loop(method: str) -> Any:
    """`method` is "RMSprop", "AMSGrad" or "SGD"."""
    ops: Any = _LaneOps()

    def formula(x: Lanes, v: Lanes, peak: Lanes, total: Lanes, beta2: Lanes, *scalars: Lanes) -> tuple[Lanes, ...]:
        slope, offset, lr, bound = scalars
        grad, rule = slope * x + offset, Shuffled(0.0, beta2, 0.0, amsgrad=method == "AMSGrad")
        (_, v, peak), descent = shuffled_step(ops, rule, Moments(0.0, v, peak), grad, lr)
        x = x - (lr * grad if method == "SGD" else descent)
        x = x.where(x > bound, bound).where(x < 0 - bound, 0 - bound)
        return x, v, peak, total + x

    step = elementwise(formula, outputs=4)

    def loop(cycle: Cycle, first: int, last: int, x: Any, v: Any, peak: Any, total: Any, beta2: Any) -> None:
        position = first % cycle.period
        for t in range(first, last + 1):
            slope, offset = cycle.rare if position == cycle.phase else cycle.usual
            position = 0 if position + 1 == cycle.period else position + 1
            step(
                len(x),
                (x, v, peak, total, beta2, slope, offset, cycle.rate / math.sqrt(t), cycle.bound, x, v, peak, total),
            )

    return numba.njit(nogil=True, **OPTIONS)(loop)


def mean_positions(
    cycle: Cycle, method: str, betas: ArrayLike, start: float, second_moment: ArrayLike, ends: ArrayLike
) -> NDArray[Any]:
    """The mean of x over each stretch of steps, up to each of `ends`: shape (stretches, betas)."""
    beta2 = np.array(betas, float)
    x, v, peak = (np.full(len(beta2), value, float) for value in (start, second_moment, second_moment))
    means, done = [], 0
    for end in np.asarray(ends, int).tolist():
        total = np.zeros(len(beta2))
        compiled_loop(method)(cycle, done + 1, end, x, v, peak, total, beta2)
        means.append(total / (end - done))
        done = end
    return np.array(means)
