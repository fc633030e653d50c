"""Studies of 10, 300 and 3,000 runs, against the same work without them."""

import io
import tempfile
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import lyapopt
from benchmarks.entry_points.problem import UNITS, layers, table
from lyapopt.study.plots import MOST_CURVES


def contests(size):
    runs, (X, y), net = (10, 300, 3_000)[size], table(0), lyapopt.DenseNet((UNITS,))

    def train(**options):
        return lyapopt.train_many(net, X, y, starts=runs, max_steps=50, **options)

    def work(seed):
        return np.sort(np.random.default_rng(seed).random(100_000))[0]

    def loop():
        return pd.DataFrame({"result": work(seed)} for seed in range(runs))

    with tempfile.TemporaryDirectory() as folder:
        yield "`train_many(out=)`", "without `out`", lambda: train(out=tempfile.mkdtemp(dir=folder)), train
        yield "`sweep`, 1 ms a call", "a loop", lambda: lyapopt.sweep(work, {"seed": range(runs)}), loop
        yield (
            "`sweep(out=)`",
            "a loop",
            lambda: lyapopt.sweep(work, {"seed": range(runs)}, out=tempfile.mkdtemp(dir=folder)),
            loop,
        )
        saved = Path(folder, "saved")
        study = train(out=saved)
        yield (
            "`load_study`",
            "`numpy.load` of its parts",
            lambda: lyapopt.load_study(saved),
            lambda: [dict(np.load(part)) for part in saved.glob("*.npz")],
        )
    yield (
        "`Study.predict`",
        "NumPy",
        lambda: study.predict(X),
        lambda: np.stack([np.tanh(X @ w + b) @ top + offset for w, b, top, offset in map(layers, study.params)]),
    )
    yield "`Study.summary`", "`DataFrame.describe`", study.summary, study.table.describe
    yield "`Study.plot`, saved", "Matplotlib, as many lines", lambda: saved_plot(study.plot()), lambda: by_hand(study)

    def curve(beta2, seed):
        return 1 / np.arange(1, 10 * runs) + work(seed) * (1 - beta2)

    yield (
        "`find_beta2`, 5 runs of 1 ms",
        "the runs alone",
        lambda: lyapopt.find_beta2(curve, max_runs=5),
        lambda: [curve(0.9, seed) for seed in range(5)],
    )
    yield (
        "`rescale_beta2`, once a run",
        "its formula",
        lambda: [lyapopt.rescale_beta2(0.99, from_batch=32, to_batch=1 + run) for run in range(runs)],
        lambda: [0.99 ** ((1 + run) / 32) for run in range(runs)],
    )


def saved_plot(figure):
    figure.savefig(io.BytesIO())
    plt.close(figure)


def by_hand(study):
    figure, axes = plt.subplots(1, 3, figsize=(13, 4), layout="constrained")
    for axis, column in zip(axes, ("loss", "energy", "step"), strict=True):
        for history in study.histories[:MOST_CURVES]:
            axis.plot(history.steps[1:], history[column][1:])
        axis.set(xscale="log", yscale="log")
    saved_plot(figure)
