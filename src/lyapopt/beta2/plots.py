"""The finder's figure."""

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

from lyapopt.beta2.curves import DIVERGES
from lyapopt.beta2.report import Beta2Report
from lyapopt.beta2.runs import Run


def nines(beta2: float) -> float:
    return -np.log10(1 - beta2)


def plot_report(report: Beta2Report, runs: list[Run]) -> Figure:
    figure, (curves, finals) = plt.subplots(1, 2, figsize=(11.5, 4.2), layout="constrained")
    values = sorted({run.beta2 for run in runs})
    colours = dict(zip(values, plt.get_cmap("viridis")(np.linspace(0, 0.9, len(values))), strict=True))
    for run in sorted(runs, key=lambda run: run.beta2):
        colour, diverged = colours[run.beta2], run.outcome == DIVERGES
        label = f"{run.beta2:.5g}" if run.seed == 0 else None
        curves.plot(run.losses, color=colour, linestyle="--" if diverged else "-", linewidth=1, label=label)
        if np.isfinite(run.score):
            finals.plot(nines(run.beta2), run.score, "x" if diverged else "o", color=colour)
        elif diverged:
            finals.plot(nines(run.beta2), 0.98, "^", color=colour, transform=finals.get_xaxis_transform())
    for span, colour, label in (
        (report.threshold, "C3", "threshold"),
        (report.good_range, "C2", "as good as the best"),
    ):
        if span and span[0] < span[1]:
            finals.axvspan(*map(nines, span), color=colour, alpha=0.15, label=label)
    if report.recommended is not None:
        finals.axvline(nines(report.recommended), color="C2", label="recommended")
        finals.legend(fontsize="small")
    scale = "linear" if any((run.losses <= 0).any() or run.score <= 0 for run in runs) else "log"
    curves.set(title="Training loss (dashed: diverges)", xlabel="Logged point", yscale=scale)
    curves.legend(title="beta2", fontsize="small", loc="center left", bbox_to_anchor=(1, 0.5))
    finals.set(title=f"Final {report.metric} (cross: diverges)", xlabel="beta2", yscale=scale)
    finals.set_xticks(range(5), ["0", "0.9", "0.99", "0.999", "0.9999"])
    return figure
