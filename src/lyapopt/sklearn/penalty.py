"""Choose alpha by held-out loss. No one value serves: noisy tables want about 10, and exact surrogates 0.01."""

import dataclasses
import functools
import itertools
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.model_selection import KFold

from lyapopt.core import QuasiNewton
from lyapopt.core.stopping import make_limits
from lyapopt.dense.data import as_data
from lyapopt.dense.net import DenseNet
from lyapopt.dense.network import Network
from lyapopt.dense.trainer import start_run, train
from lyapopt.sklearn.preparation import split_repeats

ALPHAS = (300.0, 100.0, 30.0, 10.0, 3.0, 1.0, 0.3, 0.1, 0.03, 0.01, 3e-3, 1e-3)
FIRST_ALPHA = 1.0
FOLDS = 4
ENOUGH_HELD_OUT = 200  # rows; further folds are skipped
LEAST_LABELS = 500  # on fewer, the held-out loss is too noisy to choose by
TRIAL_STEPS = 40
LEAST_GAIN = 0.01


def choose_alpha(net: DenseNet, arrays: tuple[NDArray[Any], ...], seed: int, cancel: NDArray[np.uint8]) -> float:
    """Walk along ALPHAS while short fits to `arrays`, (X, y, weights), predict held-out rows better."""
    X, y, weights = arrays
    # Weights above 1 stand for repeats. Small ones, such as shares that sum to 1, still stand for a row each.
    unit = min(float(weights.mean()), 1.0)
    if len(X) < (2 * FOLDS if net.loss == "squared" else LEAST_LABELS):
        return unit * FIRST_ALPHA
    splits = itertools.islice(
        KFold(FOLDS, shuffle=True, random_state=seed).split(X), -(-ENOUGH_HELD_OUT * FOLDS // len(X))
    )
    parts = split_repeats(X, y, weights, 1 / FOLDS, seed)
    pairs = [parts] if parts else [[(X[rows], y[rows], weights[rows]) for rows in split] for split in splits]
    folds = [[(as_data(net, *part), part[2].sum()) for part in pair] for pair in pairs]
    start, rule = net.initial_params(X.shape[1], y.shape[1], seed), QuasiNewton()
    limits = make_limits(None, None, TRIAL_STEPS, None, np.finfo(net.dtype).eps)

    @functools.cache
    def held_out_loss(position: int) -> float:
        total = 0.0
        for (fitted, fitted_weight), (held_out, held_out_weight) in folds:
            network = Network(dataclasses.replace(net, l2=unit * ALPHAS[position] / fitted_weight), fitted, cancel)
            run, _ = train(network, rule, limits, start_run(rule, start))
            total += held_out_weight * Network(net, held_out, cancel).loss(run.params)
        return total

    best = first = ALPHAS.index(FIRST_ALPHA)
    for way, gain in ((-1, 0.0), (1, LEAST_GAIN)):  # a weaker penalty must earn its place
        while 0 <= best + way < len(ALPHAS) and held_out_loss(best + way) < (1 - gain) * held_out_loss(best):
            best += way
        if best != first:
            break
    return unit * ALPHAS[best]
