"""The one regression behind these timings. No default was tuned on it."""

import numpy as np

ROWS = (100, 2_000, 20_000)
INPUTS, UNITS, PEER_STEPS = 7, 20, 100


def table(size):
    generator = np.random.default_rng(size)
    X = generator.standard_normal((ROWS[size], INPUTS))
    y = (
        np.cos(X[:, 0] + X[:, 1])
        + X[:, 2] * np.tanh(X[:, 3])
        + np.abs(X[:, 4])
        + 0.05 * generator.standard_normal(len(X))
    )
    return X, (y - y.mean()) / y.std()


def start():
    return 0.3 * np.random.default_rng(0).standard_normal((INPUTS + 2) * UNITS + 1)


def layers(params):
    hidden = params[: (INPUTS + 1) * UNITS].reshape(INPUTS + 1, UNITS)
    return hidden[:-1], hidden[-1], params[-UNITS - 1 : -1], params[-1]


def loss(library, params, X, y):
    weights, biases, top, offset = layers(params)
    return 0.5 * ((library.tanh(X @ weights + biases) @ top + offset - y) ** 2).mean()


def loss_and_gradient(params, X, y):
    weights, biases, top, offset = layers(params)
    hidden = np.tanh(X @ weights + biases)
    residual = (hidden @ top + offset - y) / len(y)
    deltas = residual[:, None] * top * (1 - hidden**2)
    gradient = [(X.T @ deltas).ravel(), deltas.sum(0), residual @ hidden, [residual.sum()]]
    return 0.5 * len(y) * residual @ residual, np.concatenate(gradient)


def reached(succeeded):
    if not succeeded:
        raise RuntimeError("we did not reach the peer's loss")
