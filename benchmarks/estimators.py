"""The estimators against scikit-learn's, which get standardised inputs and targets. One core."""

from benchmarks.timing import best_seconds, geometric_mean, print_header, print_row, use_one_core

use_one_core()

import argparse
import warnings
from pathlib import Path

import numpy as np
from sklearn import datasets, neural_network
from sklearn.model_selection import RepeatedKFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, scale

import lyapopt.sklearn
from lyapopt.experiments.tabular_data import load_split


def data_sets(folder):
    sets = {
        name: getattr(datasets, f"load_{name}")(return_X_y=True)
        for name in ("diabetes", "iris", "wine", "breast_cancer", "digits")
    }
    for name in "boston", "sonar":
        X, y, X_test, y_test = load_split(name, folder)
        sets[name] = np.r_[X, X_test], np.r_[y, y_test].ravel()
    for name, (X, y) in sets.items():
        yield (name, "MLPRegressor", X, scale(y)) if name in ("diabetes", "boston") else (name, "MLPClassifier", X, y)


def to_the_same_loss(name, kind, X, y):
    """scikit-learn's L-BFGS sets the loss, at its default limit. We are timed for the steps that reach it."""
    X, rows = scale(X), []
    for seed in range(3):
        settings = {"alpha": 0.1, "random_state": seed}
        theirs = getattr(neural_network, kind)(solver="lbfgs", **settings).fit(X, y)
        ours = getattr(lyapopt.sklearn, kind)(tol=0, max_iter=1000, **settings).fit(X, y)
        reached = np.array(ours.loss_curve_) <= theirs.loss_
        ours.set_params(max_iter=int(reached.argmax()) + 1 if reached.any() else 1000)
        times = best_seconds([lambda model=model: model.fit(X, y) for model in (ours, theirs)], 2)
        rows.append((ours.n_iter_, theirs.n_iter_, *times, times[1] / times[0] if reached.any() else 0))
    print_row(name, *np.median(rows, 0).tolist())
    return np.median(rows, 0)[-1]


def with_defaults(name, kind, X, y):
    models = (
        getattr(lyapopt.sklearn, kind)(random_state=0),
        make_pipeline(StandardScaler(), getattr(neural_network, kind)(random_state=0)),
    )
    runs = [cross_validate(model, X, y, cv=RepeatedKFold(n_splits=5, n_repeats=3, random_state=0)) for model in models]
    print_row(
        name, *(f"{run['test_score'].mean():.4f}" for run in runs), *(float(run["fit_time"].mean()) for run in runs)
    )


warnings.simplefilter("ignore")
parser = argparse.ArgumentParser()
parser.add_argument("--data", type=Path)
sets = list(data_sets(parser.parse_args().data))
print_header("data", "our steps", "their steps", "ours, s", 'solver="lbfgs", s', "ratio")
print(f"\nGeometric mean: {geometric_mean([max(to_the_same_loss(*each), 1e-9) for each in sets]):.2f}")
print_header("data", "our score", "their score", "our fit, s", "their fit, s")
for each in sets:
    with_defaults(*each)
