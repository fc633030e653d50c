"""The finder's answer."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from lyapopt.beta2.curves import FAILED
from lyapopt.beta2.evidence import Evidence

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_VERDICTS = {
    "threshold": "training diverges below a threshold, and works above it",
    "window": "only a window works; larger values diverge",
    "all": "all the values tried work",
    "none": "none of the values tried works; lower the rate or enlarge the batch",
    "inconclusive": "the runs show no consistent pattern; train longer, or raise max_runs",
}


class Beta2Report:
    """
    Attributes:
        verdict: which values train: "threshold", "window", "all", "none" or "inconclusive".
        threshold: (low, high), between which divergence ends, or None.
        recommended: the value that trains best, by validation loss if there is one; None if all diverge.
        good_range: (low, high), the values around it that are as good within seed noise.
        keep_current: whether nothing beat `current`; None if that was not given, or its runs raised.
        table: a row for each value tried. `runs` has one for each run.
    """

    def __init__(self, evidence: Evidence, current: float | None, conditions: dict[str, Any]) -> None:
        self._runs, self.current, self.conditions = evidence.runs, current, conditions
        self.verdict, self.threshold = evidence.verdict, evidence.bracket
        best = evidence.best
        self.keep_current: bool | None = None
        if current is not None and evidence.outcomes.get(current, FAILED) != FAILED:
            self.keep_current = best is not None and evidence.as_good(current, best)
        self.recommended = current if self.keep_current else best
        self.good_range = None if self.recommended is None else evidence.good_range(self.recommended)
        self.metric = "validation loss" if any(run.validation is not None for run in self._runs) else "training loss"
        self.runs = pd.DataFrame(
            [(r.beta2, r.seed, r.outcome, r.score, len(r.losses), r.stopped_early, r.error) for r in self._runs],
            columns=["beta2", "seed", "outcome", "loss", "points", "stopped_early", "error"],
        )
        with np.errstate(all="ignore"):
            self.table = self.runs.groupby("beta2")["loss"].agg(runs="size", loss="mean", spread="std").reset_index()
        self.table.insert(1, "outcome", list(evidence.outcomes.values()))

    def __repr__(self) -> str:
        bracket = "between {:.6g} and {:.6g}".format(*self.threshold) if self.threshold else "none"
        lines = [f"Verdict: {self.verdict} ({_VERDICTS[self.verdict]}).", f"Threshold: {bracket}."]
        if self.good_range is not None:
            advice = f"{self.recommended:.6g}, by {self.metric}"
            if self.current is not None:
                advice = {
                    True: f"keep {self.current:.6g}; nothing beats it",
                    False: f"{advice}; it beats your {self.current:.6g}",
                    None: f"{advice}; your {self.current:.6g} could not be measured",
                }[self.keep_current]
            low, high = self.good_range
            lines.append(
                f"Recommended: {advice}." + f" As good within seed noise: {low:.6g} to {high:.6g}." * (low < high)
            )
        stated = ", ".join(f"{name} {value}" for name, value in self.conditions.items())
        horizon = f"the rate, batch size and horizon ({self.runs['points'].max()} logged losses) of your train function"
        lines.append(f"It holds for {stated or horizon} only.")
        if failed := [run for run in self._runs if run.outcome == FAILED]:
            lines.append(f"{len(failed)} of the runs failed, the first with {failed[0].error!r}.")
        table = self.table.rename(columns={"loss": self.metric})
        formats = {"beta2": "{:.6g}".format}
        return "\n".join(
            [*lines, "", table.to_string(index=False, na_rep="", formatters=formats, float_format="{:.4g}".format)]
        )

    def plot(self) -> "Figure":
        """Every run's loss curve, and the final losses against beta2."""
        from lyapopt.beta2.plots import plot_report

        return plot_report(self, self._runs)
