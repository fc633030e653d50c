import math

import numpy as np
import pytest

from lyapopt import find_beta2, rescale_beta2
from lyapopt.experiments.cyclic import Cycle, mean_positions
from lyapopt.experiments.phase import exact_threshold

TIME = np.linspace(0, 1, 40)


def quadratic_family(n, start=0.01, random_start=False):
    """n - 1 gradients -x and one n x. Its threshold is that of Reddi's example with C = n."""

    def train(beta2, seed):
        x = start * (1 + random_start * np.random.default_rng(seed).random())
        cycle = Cycle(n, 0, (float(n), 0.0), (-1.0, 0.0), 0.1, math.inf)
        return 0.5 * mean_positions(cycle, "RMSprop", [beta2], x, 0.0, 500 * n * np.arange(1, 41))[:, 0] ** 2

    return train


def synthetic(diverges=lambda beta2: False, final=lambda beta2: 0.3, noise=0.02, shift=0.0, salt=0):
    def train(beta2, seed):
        generator = np.random.default_rng([salt, seed, int(1e7 * beta2)])
        curve = final(beta2) + 2 * np.exp(-10 * TIME) + 3 * TIME * diverges(beta2)
        return (curve + noise * (generator.standard_normal(len(TIME)) + generator.standard_normal()) + shift).tolist()

    return train


def best_at(beta2):
    return lambda other: 0.3 + 0.1 * math.log10((1 - other) / (1 - beta2)) ** 2


@pytest.mark.parametrize("n", [3, 5, 10, 20, 30])
@pytest.mark.parametrize("start", [{}, {"start": 1.0, "random_start": True}], ids=["fixed", "random"])
def test_the_bracket_holds_the_exact_threshold_within_ten_percent(n, start):
    report = find_beta2(quadratic_family(n, **start))
    low, high = report.threshold
    assert report.verdict == "threshold"
    assert low < exact_threshold(n) < high
    assert report.recommended > exact_threshold(n)
    assert (1 - low) / (1 - high) <= 1.1


@pytest.mark.parametrize("shift", [0, -50])
@pytest.mark.parametrize(
    ("diverges", "verdict"),
    [
        (lambda beta2: False, "all"),
        (lambda beta2: True, "none"),
        (lambda beta2: beta2 < 0.95, "threshold"),
        (lambda beta2: not 0.95 < beta2 < 0.9995, "window"),
        (lambda beta2: 0.95 < beta2 < 0.995, "inconclusive"),
    ],
)
def test_verdicts(diverges, verdict, shift):
    report = find_beta2(synthetic(diverges, shift=shift))
    assert report.verdict == verdict
    assert (report.threshold is not None) == (verdict in ("threshold", "window"))
    assert report.recommended is None if verdict == "none" else not diverges(report.recommended)
    assert len(report.runs) <= (24 if report.threshold else 12)
    assert verdict in str(report) and len(report.plot().axes) == 2


@pytest.mark.parametrize("noise", [0.05, 0.5, 5])
def test_noise_makes_no_threshold(noise):
    assert [find_beta2(synthetic(noise=noise, salt=salt)).threshold for salt in range(25)] == [None] * 25


def test_it_recommends_the_best_and_keeps_a_current_value_that_is_as_good():
    train = synthetic(final=best_at(0.997), noise=0.005)
    assert 0.99 < find_beta2(train).recommended <= 0.999
    kept, beaten = (find_beta2(train, current=current) for current in (0.9969, 0.9))
    assert (kept.keep_current, kept.recommended, "keep 0.9969" in str(kept)) == (True, 0.9969, True)
    assert beaten.keep_current is False and beaten.recommended >= 0.99


def test_validation_decides_the_recommendation():
    train = synthetic(final=best_at(0.9))
    report = find_beta2(lambda beta2, seed: (train(beta2, seed), best_at(0.999)(beta2) + 0.01 * seed))
    assert (report.recommended, report.metric) == (0.999, "validation loss")


def test_hopeless_runs_are_stopped_and_nan_is_divergence():
    def train(beta2, seed):
        yield from [1.0, math.nan, 1.0] if beta2 == 0 else synthetic(lambda b: 3 * (b < 0.95), noise=0.2)(beta2, seed)

    runs = find_beta2(train).runs.set_index(["beta2", "seed"])
    assert runs.loc[[(0.0, 0), (0.9, 0), (0.99, 0)], "points"].tolist() == [2, 20, 40]
    assert runs.loc[(0.0, 0), "outcome"] == "diverges"


@pytest.mark.parametrize(("max_runs", "n_jobs"), [(1, 1), (7, 2), (30, 1)])
def test_the_budget_is_kept_and_seeds_are_paired(max_runs, n_jobs):
    runs = find_beta2(synthetic(lambda beta2: beta2 < 0.95), max_runs=max_runs, n_jobs=n_jobs).runs
    assert max_runs // 2 < len(runs) <= max_runs
    assert all(seeds.tolist() == list(range(len(seeds))) for _, seeds in runs.groupby("beta2")["seed"])


def test_failures_are_reported_and_a_short_curve_is_refused():
    report = find_beta2(lambda beta2, seed: synthetic()(beta2 * beta2 / beta2, seed))
    assert "ZeroDivisionError" in str(report) and report.recommended is not None
    with pytest.raises(RuntimeError, match=r"every run failed.*KeyError"):
        find_beta2(lambda beta2, seed: {}["typo"])
    with pytest.raises(ValueError, match="too short"):
        find_beta2(lambda beta2, seed: [3, 2, 1])


def test_rescaling_keeps_the_half_life_in_samples():
    assert rescale_beta2(0.99, from_batch=32, to_batch=8) ** 4 == pytest.approx(0.99)
    with pytest.raises(ValueError, match="to_batch"):
        rescale_beta2(0.99, 32, 0)


@pytest.mark.parametrize(
    "curve",
    [
        10.0 ** np.arange(32),
        2.0 ** np.arange(32),
        np.r_[np.linspace(1, 0.1, 24), np.full(8, 1e6)],
        np.r_[1, np.geomspace(1e6, 1e5, 31) * np.random.default_rng(0).uniform(0.7, 1.3, 31)],
        np.array([1, 40, 1e7]),
    ],
    ids=["tenfold", "twofold", "jump", "subsiding", "cut short"],
)
def test_an_explosion_is_divergence(curve):
    assert find_beta2(lambda beta2, seed: curve if beta2 == 0 else synthetic()(beta2, seed)).verdict == "threshold"


def test_a_current_value_whose_runs_raise_is_not_called_beaten():
    def train(beta2, seed):
        if beta2 == 0.95:
            raise MemoryError("a passing fault")
        return synthetic()(beta2, seed)

    report = find_beta2(train, current=0.95)
    assert report.keep_current is None
    assert "0.95 could not be measured" in str(report)
