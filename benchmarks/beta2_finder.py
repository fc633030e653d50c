"""The finder's answer against a full grid of 12 values, both scored on three seeds that the finder never used.

Gaps are to the grid's best value, as ratios of the geometric-mean loss. The noise is two standard errors of such a
ratio, from the seeds' spread at the best three values.
"""

from benchmarks.timing import print_header, print_row, use_one_core

use_one_core()

import functools
import itertools

import numpy as np
import torch
from sklearn import datasets
from sklearn.preprocessing import scale

import lyapopt
from lyapopt.beta2.runs import observe, record
from lyapopt.torch import InverseSqrtLR, ShuffledRMSprop
from lyapopt.torch.beta2 import CURVE_POINTS, Trainer

GRID = (0, 0.5, 0.8, 0.9, 0.95, 0.98, 0.99, 0.995, 0.998, 0.999, 0.9995, 0.9999)
FRESH_SEEDS = (10, 11, 12)


def network(*sizes):
    layers = [layer for pair in itertools.pairwise(sizes) for layer in (torch.nn.Linear(*pair), torch.nn.ReLU())]
    return torch.nn.Sequential(*layers[:-1])


def split(name, training_rows):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    X, y = (
        torch.tensor(scale(X)).float(),
        torch.tensor(scale(y)).float()[:, None] if name == "diabetes" else torch.tensor(y),
    )
    order = torch.tensor(np.random.default_rng(0).permutation(len(X)))
    return [torch.utils.data.TensorDataset(X[rows], y[rows]) for rows in (order[:training_rows], order[training_rows:])]


def tasks(batch):
    entropy, squared = torch.nn.functional.cross_entropy, torch.nn.functional.mse_loss
    decay = functools.partial(InverseSqrtLR, batches_per_epoch=1)
    return {
        "digits, RMSprop, training loss": Trainer(
            lambda: network(64, 32, 10),
            entropy,
            split("digits", 1000)[0],
            None,
            batch,
            12,
            functools.partial(ShuffledRMSprop, lr=5e-3),
            decay,
        ),
        "cancer, AdamW, validation": Trainer(
            lambda: network(30, 32, 2),
            entropy,
            *split("breast_cancer", 350),
            batch,
            15,
            functools.partial(torch.optim.AdamW, lr=3e-3),
        ),
        "diabetes, RMSprop, validation": Trainer(
            lambda: network(10, 32, 1),
            squared,
            *split("diabetes", 280),
            batch,
            15,
            functools.partial(ShuffledRMSprop, lr=1e-2),
            decay,
        ),
    }


def compare(name, train):
    @functools.cache
    def log_losses(beta2):
        scores = [record(beta2, seed, **observe(train, 0, beta2, seed)).score for seed in FRESH_SEEDS]
        return np.log(np.nan_to_num(scores, nan=np.inf))

    report = lyapopt.find_beta2(train)
    ranked = sorted(GRID, key=lambda beta2: log_losses(beta2).mean())
    noise = 2 * np.sqrt(2 / len(FRESH_SEEDS) * np.mean([log_losses(beta2).var(ddof=1) for beta2 in ranked[:3]]))
    gaps = [log_losses(beta2).mean() - log_losses(ranked[0]).mean() for beta2 in (report.recommended, 0.99, 0.999)]
    cost = report.runs["points"].sum() / (CURVE_POINTS * len(GRID) * len(FRESH_SEEDS))
    cells = (f"{np.exp(gap):.2f}" + " (miss)" * bool(gap > noise) for gap in gaps)
    print_row(
        name,
        train.batch_size,
        report.verdict,
        str(ranked[0]),
        f"{report.recommended:g}",
        f"{np.exp(noise):.2f}",
        *cells,
        f"{cost:.0%}",
    )


if __name__ == "__main__":
    print_header(
        "task", "batch", "verdict", "grid's best", "finder", "noise", "finder's gap", "0.99's", "0.999's", "cost"
    )
    for batch in 4, 16, 64:
        for name, train in tasks(batch).items():
            compare(name, train)
