"""Figure 1 of Shi et al. In Reddi's example the gradient is C once in C steps, and otherwise -1; x is in [-1, 1]."""

import functools
import math
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from numpy.typing import NDArray
from scipy.optimize import brentq

from lyapopt.experiments.cyclic import Cycle, mean_positions
from lyapopt.experiments.grids import whole_sweep

PERIODS = range(2, 33)
CELLS = np.arange(1, 41)
BETAS = 1 - 10 ** (-CELLS / 10)


def exact_threshold(period: int) -> float:
    """Where, with v on its cycle, the one long step and the short ones cancel. C = 2 has none."""

    def drift(beta2: float) -> float:
        v = 1 + (period**2 - 1) * (1 - beta2) * beta2 ** np.arange(period) / (1 - beta2**period)
        return period / np.sqrt(v[0]) - np.sum(v[1:] ** -0.5)

    return brentq(drift, 1e-9, 1 - 1e-9) if period > 2 else math.nan


def converges(period: int, betas: NDArray[Any], steps: int) -> NDArray[np.bool_]:
    """The paper's test: over the last quarter, x is within 0.01 of the optimum -1 on average."""
    cycle = Cycle(period, 1, (0.0, float(period)), (0.0, -1.0), 1.0, 1.0)
    return mean_positions(cycle, "RMSprop", betas, 0.0, 100.0 * period, [3 * steps // 4, steps])[-1] + 1 < 0.01


def phase_diagram(steps: int, n_jobs: int, out: Path | None = None) -> NDArray[np.bool_]:
    """Of shape (PERIODS, BETAS)."""
    table = whole_sweep(
        functools.partial(converges, betas=BETAS),
        {"period": PERIODS, "steps": [steps]},
        out=out,
        n_jobs=n_jobs,
        prefer="threads",
        progress="Figure 1",
    )
    return np.stack(table["result"].tolist())


def cell_of(beta2: Any) -> Any:
    return -10 * np.log10(1 - beta2)


def edge_table(converged: NDArray[np.bool_]) -> pd.DataFrame:
    """The edge is midway between the last cell that diverges and the next."""
    rows = []
    for period, row in zip(PERIODS[1:], converged[1:], strict=True):
        edge, exact = CELLS[~row].max(initial=0) + 0.5, exact_threshold(period)
        measured = {"measured edge": f"{1 - 10 ** (-edge / 10):.5f}", "cells apart": f"{edge - cell_of(exact):+.2f}"}
        rows.append({"C": period, "exact threshold": f"{exact:.5f}"} | measured)
    return pd.DataFrame(rows)


def fine_edge(steps: int) -> tuple[float, float]:
    betas = np.arange(900, 1000) / 1000
    last = betas[~converges(10, betas, steps)].max(initial=0.899)
    return last, last + 0.001


def plot_phase(converged: NDArray[np.bool_]) -> Figure:
    figure, axis = plt.subplots(figsize=(7.5, 5), layout="constrained")
    periods, cells = np.meshgrid(PERIODS, CELLS, indexing="ij")
    axis.plot(periods[converged], cells[converged], "o", markersize=3, label="converges")
    axis.plot(periods[~converged], cells[~converged], "x", markersize=4, color="C3", label="does not")
    axis.plot(PERIODS, cell_of(np.array([exact_threshold(period) for period in PERIODS])), "k", label="exact threshold")
    axis.set(xlabel="C", ylabel="beta2", title="RMSprop on Reddi's example")
    axis.set_yticks(range(0, 41, 10), ["0", "0.9", "0.99", "0.999", "0.9999"])
    figure.legend(loc="outside lower center", ncols=3, frameon=False)
    return figure
