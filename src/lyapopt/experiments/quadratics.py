"""The outcomes in Table 1 of Shi et al. Nine gradients -(x - 10 a / 9), then one 10 (x - a): they sum to x."""

import math
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import ArrayLike, NDArray

from lyapopt.core.shuffled import Shuffled, initial_moments
from lyapopt.experiments.cyclic import Cycle, mean_positions
from lyapopt.experiments.grids import whole_sweep

RUNS = [
    *({"a": 0, "method": "RMSprop", "beta2": beta2} for beta2 in (0.8, 0.95, 0.96, 0.99)),
    *({"a": 100, "method": "RMSprop", "beta2": beta2} for beta2 in (0.99, 0.999, 0.9999)),
    {"a": 100, "method": "AMSGrad", "beta2": 0.99},
    {"a": 100, "method": "SGD", "beta2": 0.0},
]


def path(a: float, method: str, beta2: float, ends: ArrayLike) -> NDArray[Any]:
    """The step is 0.1 / sqrt(t). RMSprop's moves ignore the gradient's size, so its step grows with `a`."""
    start, rate = a or 0.01, 0.1 * (1 if method == "SGD" else max(a, 1))
    cycle = Cycle(10, 0, (10.0, -10.0 * a), (-1.0, 10.0 * a / 9), rate, math.inf)
    largest = max(abs(slope * start + offset) for slope, offset in (cycle.rare, cycle.usual))
    second_moment = initial_moments(Shuffled(0.0, beta2, 0.0), start, largest**2).second
    second_moment *= a > 0  # from zero, the first step throws x clear of the minimum, which would otherwise trap it
    return mean_positions(cycle, method, [beta2], start, second_moment, ends)[:, 0]


def run_all(steps: int, n_jobs: int, out: Path | None = None) -> pd.DataFrame:
    ends = 10 * np.unique(np.geomspace(1, steps // 10, 120).round().astype(int))  # whole cycles
    return whole_sweep(
        lambda **run: {"steps": ends, "x": path(**run, ends=ends)}, RUNS, n_jobs=n_jobs, prefer="threads", out=out
    )


def label(run: Any) -> str:
    return run.method if run.method == "SGD" else f"{run.method}, beta2 {run.beta2:g}"


def outcome_table(runs: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for run in runs.itertuples():
        earlier, last = np.abs(run.x[[np.searchsorted(run.steps, run.steps[-1] / 10), -1]])
        outcome = (
            "diverges"
            if last > 1.5 * earlier
            else "converges"
            if last < earlier / 1.5 or last < 1e-9
            else "settles nearby"
        )
        predicted = f"{-22 * run.a * (1 - run.beta2):.3g}" if run.a and run.method == "RMSprop" else ""
        rows.append(
            {
                "a": run.a,
                "method": label(run),
                "outcome": outcome,
                "final x": f"{run.x[-1]:.3g}",
                "-22 a (1 - beta2)": predicted,
            }
        )
    return pd.DataFrame(rows)


def plot_paths(runs: pd.DataFrame) -> Figure:
    figure, axes = plt.subplots(1, 2, figsize=(11, 4.2), layout="constrained")
    for axis, (a, group) in zip(axes, runs.groupby("a"), strict=True):
        for run in group.itertuples():
            axis.loglog(run.steps, np.maximum(np.abs(run.x), 1e-12), label=label(run))
        axis.set(title=f"a = {a}: {'no' if a else 'a'} shared minimum", xlabel="Steps", ylabel="|x|")
        axis.legend(fontsize="small")
    return figure
