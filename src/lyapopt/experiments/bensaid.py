"""The Sonar and Boston tables of Bensaid, Poette and Turpault."""

from typing import Any

import pandas as pd

from lyapopt import AdaptiveMomentum, AdaptiveRMSProp, DenseNet, Momentum, RMSProp, Rule, Study, train_many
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
}
# In the order of SETTINGS: percent not converged, training figure, test figure, seconds.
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


def run_setting(name: str, split: Split, label: str, rule: Rule, **options: Any) -> Study:
    """`options` are `train_many`'s: starts, max_steps, n_jobs."""
    test = (split.X_test, split.y_test)
    return train_many(NETS[name], split.X, split.y, test=test, method=rule, gtol=1e-4, progress=label, **options)


def comparison_table(name: str, split: Split, **options: Any) -> pd.DataFrame:
    """Each cell is ours, then the paper's in brackets."""
    rows = []
    for (label, rule), published in zip(SETTINGS.items(), PUBLISHED[name], strict=True):
        study = run_setting(name, split, label, rule, **options)
        failed, train, test, seconds = published
        everyone, converged = (part.median(numeric_only=True) for part in (study.table, study.table[study.success]))
        row = {"method": label, "not converged %": f"{100 - 100 * study.success.mean():.1f} [{failed:g}]"}
        if name == "sonar":
            row["train %"] = f"{100 * everyone['train_accuracy']:.0f} [{train}]"
            row["test %"] = f"{100 * everyone['test_accuracy']:.0f} [{test}]"
        else:
            for title, column, figure in (("train loss", "loss", train), ("test loss", "test_loss", test)):
                ours = f"{converged[column]:.1e}" if study.success.any() else "none"
                row[f"{title}, converged"] = f"{ours} [{figure:.1e}]"
                row[f"{title}, all"] = f"{everyone[column]:.1e}"
        rows.append(row | {"steps": f"{everyone['steps']:,.0f}", "seconds": f"{everyone['seconds']:.2g} [{seconds}]"})
    return pd.DataFrame(rows)


def eps_table(name: str, split: Split, **options: Any) -> pd.DataFrame:
    rows = []
    for eps in EPS_VALUES:
        study = run_setting(name, split, f"eps {eps:g}", AdaptiveRMSProp(eps=eps, grow=GROW), **options)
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
