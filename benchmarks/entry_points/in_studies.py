"""Studies of 10, 300 and 3,000 runs, against the same work without them."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import lyapopt
from benchmarks.entry_points.problem import UNITS, layers, table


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
