"""Objectives that return (value, gradient) in any array library `xp`."""

import numpy as np

from lyapopt.core.rule import RULES

ADAPTIVE = [name for name in RULES if name not in ("momentum", "rmsprop")]


def quadratic(x, xp=np):
    """Curvatures 1, 2, ..., n, and the minimum at 1."""
    curvature = xp.cumsum(xp.ones_like(x), 0)
    return 0.5 * (curvature * (x - 1) ** 2).sum(), curvature * (x - 1)


def rosenbrock(x, xp=np):
    valley, zero = x[1:] - x[:-1] ** 2, xp.zeros_like(x[:1])
    pull = xp.concatenate([-400 * x[:-1] * valley - 2 * (1 - x[:-1]), zero])
    return (100 * valley**2 + (1 - x[:-1]) ** 2).sum(), pull + xp.concatenate([zero, 200 * valley])


def barrier(x, xp=np):
    return (10 * x - xp.log(x)).sum(), 10 - 1 / x


def valley_without_bottom(x, xp=np):
    return x[0] ** 2 - xp.log(x[1]), xp.stack([2 * x[0], -1 / x[1]])


def well(x, xp=np):
    depth = xp.exp(-(x * x).sum())
    return -depth, 2 * x * depth


def transformed(fun, scale=1.0, shift=0.0, sign=1.0):
    def changed(x, xp=np):
        value, grad = fun(x, xp)
        return scale * value + shift, sign * scale * grad

    return changed
