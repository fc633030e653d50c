"""The Sonar and Boston tables of Bensaid, Poette and Turpault."""

from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import binomtest, quantile_test

from lyapopt import AdaptiveMomentum, AdaptiveRMSProp, DenseNet, Momentum, QuasiNewton, RMSProp, Rule, Study, train_many
from lyapopt.experiments.tabular_data import Split

NETS = {"sonar": DenseNet((30,), "gelu", "sigmoid"), "boston": DenseNet((15, 15), "tanh")}
GROW = 1e4
SETTINGS = {
    "Momentum": Momentum(),
    "RMSProp": RMSProp(),
    "RMSProp, lr 0.1": RMSProp(lr=0.1),
    "Adaptive Momentum, friction 1": AdaptiveMomentum(1, grow=GROW),
    "Adaptive Momentum, friction 2": AdaptiveMomentum(2, grow=GROW),
    "Adaptive RMSProp, friction 1": AdaptiveRMSProp(1, grow=GROW),
    "Adaptive RMSProp, friction 10": AdaptiveRMSProp(10, grow=GROW),
    "QuasiNewton": QuasiNewton(),
}
# In the order of SETTINGS, but for its last: percent not converged, training figure, test figure, seconds.
PUBLISHED: dict[str, list[tuple[float, ...]]] = {
    "sonar": [
        (0, 100, 89, 174),
        (0, 100, 89, 3),
        (0, 52, 54, 0),
        (0, 100, 89, 14),
        (0, 100, 89, 57),
        (0, 100, 89, 1),
        (0, 100, 89, 15),
    ],
    "boston": [
        (29.7, 3e-4, 5e-3, 2216),
        (98, 4.5e-6, 1e-2, 1634),
        (0, 1e-2, 1e-2, 183),
        (0, 2.8e-4, 5e-3, 410),
        (0, 2.8e-4, 5e-3, 876),
        (0, 2.8e-4, 5e-3, 1100),
        (0, 2.8e-4, 5e-3, 769),
    ],
}
EPS_VALUES = (1.0, 1e-1, 1e-2, 1e-4, 1e-7)
CONFIDENCE = 0.95

Train = Callable[[str, Rule], Study]
"""Trains from every start, given a label and a rule."""


def run_setting(name: str, split: Split, label: str, rule: Rule, **options: Any) -> Study:
    """`options` are `train_many`'s: starts, max_steps, n_jobs, out."""
    test = (split.X_test, split.y_test)
    return train_many(NETS[name], split.X, split.y, test=test, method=rule, gtol=1e-4, progress=label, **options)


def median_with_interval(values: pd.Series, spec: str) -> str:
    """The interval assumes no distribution. Fewer than six values give none."""
    if values.empty:
        return "none"
    values = values.fillna(np.inf)
    low, high = quantile_test(values.to_numpy(float)).confidence_interval(CONFIDENCE)
    return f"{values.median():{spec}}" + (f" ({low:{spec}} to {high:{spec}})" if len(values) > 5 else "")


def comparison_table(name: str, train: Train) -> tuple[pd.DataFrame, float]:
    """Each cell is ours, its interval in parentheses and the paper's in brackets. Also the seconds of all starts."""
    rows, total = [], 0.0
    for (label, rule), published in zip_longest(SETTINGS.items(), PUBLISHED[name]):
        study = train(label, rule)
        table, total = study.table, total + study.table["seconds"].sum()
        failed, fitted, test, seconds = (f" [{figure:g}]" for figure in published) if published else ("",) * 4
        share = binomtest(int((~study.success).sum()), len(table))
        low, high = share.proportion_ci(CONFIDENCE, "wilson")
        row = {"method": label, "not converged %": f"{100 * share.statistic:.3g} ({100 * low:.2f} to {100 * high:.2f})"}
        row["not converged %"] += failed
        if name == "sonar":
            row["train %"] = median_with_interval(100 * table["train_accuracy"], ".1f") + fitted
            row["test %"] = median_with_interval(100 * table["test_accuracy"], ".1f") + test
        else:
            for title, column, figure in (("train loss", "loss", fitted), ("test loss", "test_loss", test)):
                row[f"{title}, converged"] = median_with_interval(table[column][study.success], ".2e") + figure
                row[f"{title}, all"] = f"{table[column].median():.2e}"
        row["steps"] = median_with_interval(table["steps"], ",.0f")
        rows.append(row | {"seconds": f"{table['seconds'].median():.2g}{seconds}"})
    return pd.DataFrame(rows), total


def eps_table(train: Train) -> pd.DataFrame:
    rows = []
    for eps in EPS_VALUES:
        study = train(f"eps {eps:g}", AdaptiveRMSProp(eps=eps, grow=GROW))
        median = study.summary()["median"]
        rows.append(
            {
                "eps": f"{eps:g}",
                "not converged %": f"{100 - 100 * study.success.mean():.0f}",
                "steps": f"{median['steps']:,.0f}",
                "evals": f"{median['evals']:,.0f}",
                "train loss": f"{median['loss']:.1e}",
            }
        )
    return pd.DataFrame(rows)
