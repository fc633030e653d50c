"""The rules of Bensaid et al. against a transcription of the paper, and their theorems as properties."""

import itertools
import math

import numpy as np
import pytest

from lyapopt import AdaptiveMomentum, AdaptiveRMSProp, Momentum, RMSProp, minimize
from tests.problems import quadratic, rosenbrock

seeds = pytest.mark.parametrize("seed", range(6))


def smooth_problem(seed, size=6):
    """A non-convex function, its smoothness constant and a start."""
    generator = np.random.default_rng(seed)
    root = generator.standard_normal((size, size))
    hessian, ripple = root @ root.T + np.eye(size), generator.uniform(0, 3)

    def fun(x):
        return 0.5 * x @ hessian @ x + ripple * np.cos(x).sum(), hessian @ x - ripple * np.sin(x)

    return fun, np.linalg.norm(hessian, 2) + ripple, 3 * generator.standard_normal(size)


def as_in_the_paper(rule, fun, x):
    """Algorithms 1 and 2. Yields each accepted point, its step size and its energy."""
    b, step, memory = rule.friction, 1 / rule.friction, np.zeros_like(x)
    energy = fun(x)[0]
    while True:
        g = fun(x)[1]
        while True:
            if isinstance(rule, AdaptiveMomentum):
                proposed = direction = (1 - b * step) * memory + step * g
                kinetic, dissipated = proposed @ proposed / 2, b * (proposed @ proposed)
            else:
                proposed = (1 - b * step) * memory + b * step * g**2
                direction = g / (rule.eps + np.sqrt(proposed))
                kinetic, dissipated = 0, g @ direction
            new_energy = fun(x - step * direction)[0] + kinetic
            if new_energy - energy <= -rule.dissipation * step * dissipated:
                break
            step /= rule.shrink
        x, memory, energy = x - step * direction, proposed, new_energy
        yield x, step, energy
        step = min(rule.grow * step, 1 / b)


def path(fun, start, rule, steps):
    iterates = []
    minimize(fun, start, jac=True, method=rule, max_steps=steps, gtol=0, callback=iterates.append)
    return iterates


@seeds
@pytest.mark.parametrize("kind", [AdaptiveMomentum, AdaptiveRMSProp])
def test_in_lock_step_with_the_paper(kind, seed):
    generator = np.random.default_rng(seed)
    friction, shrink, grow = generator.uniform(1, 3), generator.uniform(1.5, 4), 10 ** generator.uniform(0.05, 4)
    rule, start = kind(friction, shrink=shrink, grow=grow), generator.standard_normal(5)
    expected = itertools.islice(as_in_the_paper(rule, rosenbrock, start), 60)
    for ours, (x, step, energy) in zip(path(rosenbrock, start, rule, 60), expected, strict=True):
        assert (*ours.x, ours.step, ours.energy) == pytest.approx((*x, step, energy), rel=1e-9)


@seeds
def test_momentums_inequality_holds_on_every_step(seed):
    fun, _, x = smooth_problem(seed)
    rule, energy = AdaptiveMomentum(friction=1 + seed / 2), fun(x)[0]
    for iterate in path(fun, x, rule, 50):
        speed_sq = np.sum(((x - iterate.x) / iterate.step) ** 2)
        new_energy = fun(iterate.x)[0] + speed_sq / 2
        assert new_energy - energy <= -rule.dissipation * rule.friction * iterate.step * speed_sq + 1e-12
        x, energy = iterate.x, new_energy


@seeds
def test_rmsprops_inequality_and_longest_move(seed):
    fun, _, x = smooth_problem(seed)
    rule = AdaptiveRMSProp(friction=0.5 + seed, eps=10.0**-seed)
    for iterate in path(fun, x, rule, 50):
        (value, grad), move = fun(x), iterate.x - x
        assert fun(iterate.x)[0] - value <= rule.dissipation * grad @ move + 1e-12
        assert np.linalg.norm(move) <= math.sqrt(iterate.step * len(x) / rule.friction)  # Lemma C.2
        x = iterate.x


@seeds
def test_no_short_step_is_rejected(seed):
    """Lemma C.1 and Remark 1."""
    fun, smoothness, start = smooth_problem(seed)
    rmsprop, momentum = AdaptiveRMSProp(shrink=1.05), AdaptiveMomentum(shrink=1.05)
    for rule, safe in [
        (rmsprop, 2 * rmsprop.eps * (1 - rmsprop.dissipation) / smoothness),
        (momentum, (1 - 2 * momentum.dissipation) / smoothness),
    ]:
        assert min(iterate.step for iterate in path(fun, start, rule, 40)) > safe / rule.shrink


@seeds
def test_constant_steps_of_that_size_converge(seed):
    """Corollaries 3.8 and 4.2."""
    fun, smoothness, start = smooth_problem(seed, size=3)
    step, rms_step = 0.5 / smoothness, 0.1 / smoothness
    for rule in Momentum(lr=step**2, beta=1 - step), RMSProp(lr=rms_step, beta=1 - rms_step, eps=0.1):
        assert minimize(fun, start, jac=True, method=rule, gtol=1e-6, max_steps=50_000).success


@pytest.mark.parametrize("kind", [AdaptiveMomentum, AdaptiveRMSProp])
@pytest.mark.parametrize("grow", [1.1, 2, 1e4])
def test_trials_per_step_are_bounded(kind, grow):
    """Theorem 5.1."""
    history = minimize(rosenbrock, [-1.2, 1], jac=True, method=kind(grow=grow), max_steps=300, gtol=0).history
    fading = -math.log2(history.step[-1]) / 300
    assert history.trials[1:].mean() <= 1 + math.log2(grow) + fading


@pytest.mark.parametrize("rule", [AdaptiveMomentum(grow=1.1), AdaptiveRMSProp()], ids=repr)
def test_rates_of_convergence(rule):
    """Theorems 3.7 and 4.1: linear on a quadratic, and 1 / sqrt(n) on x^4."""
    errors = np.array([np.linalg.norm(it.x - 1) for it in path(quadratic, np.zeros(20), rule, 1500)])
    first, second, third = (np.flatnonzero(errors < level)[0] for level in (1e-2, 1e-6, 1e-10))
    assert third - second < 2 * (second - first)
    errors = [abs(it.x[0]) for it in path(lambda x: (x[0] ** 4, 4 * x**3), [0.7], rule, 4000)]
    assert errors[3999] / errors[999] == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize(
    ("rule", "peer", "settings"),
    [
        (Momentum(0.02, 0.8), "SGD", {"lr": 0.02, "momentum": 0.8}),
        (RMSProp(0.01, 0.95, 1e-6), "RMSprop", {"lr": 0.01, "alpha": 0.95, "eps": 1e-6}),
    ],
)
def test_constant_rules_equal_torchs(rule, peer, settings):
    import torch

    x = torch.zeros(5, dtype=torch.float64)
    optimizer = getattr(torch.optim, peer)([x], **settings)
    for iterate in path(quadratic, np.zeros(5), rule, 40):
        x.grad = quadratic(x, torch)[1]
        optimizer.step()
        assert iterate.x == pytest.approx(x.numpy(), abs=1e-12)


@pytest.mark.parametrize(
    ("kind", "setting"),
    [
        (AdaptiveMomentum, {"friction": 0.5}),
        (AdaptiveMomentum, {"dissipation": 0.5}),
        (AdaptiveMomentum, {"shrink": 1}),
        (AdaptiveRMSProp, {"eps": 0}),
        (AdaptiveRMSProp, {"grow": math.nan}),
        (AdaptiveRMSProp, {"dissipation": "0.5"}),
        (Momentum, {"beta": 1}),
        (RMSProp, {"lr": -1}),
    ],
)
def test_a_setting_out_of_range_is_named(kind, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        kind(**setting)
