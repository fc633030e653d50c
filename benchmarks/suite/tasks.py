"""The tasks, their targets and the cap. They were fixed before any tuning: do not change them.

Every third task is set aside. Report those, and never tune on them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn import datasets
from sklearn.preprocessing import scale

from benchmarks.libraries import dense_loss, split_params
from lyapopt import DenseNet
from lyapopt.experiments.bensaid import NETS
from lyapopt.experiments.tabular_data import load_split

CAP = 20_000
SEEDS = range(5)


@dataclass
class Task:
    target: float
    start: Callable[[int], list]  # a seed gives a list of arrays
    loss: Callable[[Any], Callable]  # an array library gives a function of such a list
    dense: tuple | None = None  # (net, X, y), where the engine can train it
    name: str = ""
    set_aside: bool = False

    def flat_start(self, seed):
        return np.concatenate([array.ravel() for array in self.start(seed)])


def network_start(net, inputs, outputs):
    return lambda seed: split_params(net, net.initial_params(inputs, outputs, seed), inputs, outputs)


def dense(target, net, X, y):
    y = np.eye(y.max() + 1)[y] if net.loss == "softmax" else np.reshape(y, (len(X), -1)).astype(float)
    start = network_start(net, X.shape[1], y.shape[1])
    return Task(target, start, lambda lib: dense_loss(net, lib.array(X), lib.array(y), lib), (net, X, y))


def bundled(name, scaled=True):
    X, y = getattr(datasets, f"load_{name}")(return_X_y=True)
    return scale(X) if scaled else X, scale(y) if name == "diabetes" else y


def classic(target, centre, formula):
    """A test function from its usual start, moved a little by the seed."""

    def start(seed):
        return [centre + 0.1 * np.random.default_rng(seed).standard_normal(len(centre))]

    def loss(lib):
        position = lib.array(np.arange(1.0, len(centre) + 1))
        return lambda params: formula(params[0], position)

    return Task(target, start, loss)


def rosenbrock(x, i):
    return (100 * (x[1:] - x[:-1] ** 2) ** 2 + (1 - x[:-1]) ** 2).sum()


def powell(x, i):
    a, b, c, d = x[0::4], x[1::4], x[2::4], x[3::4]
    return ((a + 10 * b) ** 2 + 5 * (c - d) ** 2 + (b - 2 * c) ** 4 + 10 * (a - d) ** 4).sum()


def dixon_price(x, i):
    return (x[0] - 1) ** 2 + (i[1:] * (2 * x[1:] ** 2 - x[:-1]) ** 2).sum()


def ellipsoid(x, i):
    return (i * x * x).sum()


def tanh_jet(params, points, lib):
    """A tanh network's value, its derivatives along each input, and its second derivative along the first."""
    z, first, second = lib.affine(points, *params[:2]), list(params[0]), None
    for index in range(2, len(params), 2):
        value, weights = lib.xp.tanh(z), params[index]
        slope = 1 - value**2
        bend = -2 * value * first[0] ** 2
        second = (slope * (bend if second is None else bend + second)) @ weights
        first = [(slope * derivative) @ weights for derivative in first]
        z = lib.affine(value, weights, params[index + 1])
    return z, first, second


def poisson(target):
    """-u'' = f on [-1, 1], with the solution sin(pi x) + sin(3 pi x) / 3."""
    x = np.linspace(-1, 1, 128)[:, None]
    force = np.pi**2 * (np.sin(np.pi * x) + 3 * np.sin(3 * np.pi * x))

    def loss(lib):
        points, f = lib.array(x), lib.array(force)

        def residuals(params):
            u, _, u_xx = tanh_jet(params, points, lib)
            return ((u_xx + f) ** 2).mean() + (u[0, 0] ** 2 + u[-1, 0] ** 2)

        return residuals

    return Task(target, network_start(DenseNet((20, 20)), 1, 1), loss)


def burgers(target):
    """u_t + u u_x = 0.05 u_xx on [-1, 1] x [0, 1], from -sin(pi x), with u = 0 at both ends."""
    inside = np.random.default_rng(0).uniform([-1, 0], [1, 1], (256, 2))
    along, ones = np.linspace(0, 1, 32), np.ones(32)
    edge = np.column_stack([np.r_[2 * along - 1, -ones, ones], np.r_[0 * ones, along, along]])
    net = DenseNet((16, 16, 16))

    def loss(lib):
        points = lib.array(inside)
        misfit = dense_loss(net, lib.array(edge), lib.array(-np.sin(np.pi * edge[:, :1])), lib)

        def residuals(params):
            u, (u_x, u_t), u_xx = tanh_jet(params, points, lib)
            return ((u_t + u * u_x - 0.05 * u_xx) ** 2).mean() + 2 * misfit(params)

        return residuals

    return Task(target, network_start(net, 2, 1), loss)


def all_tasks(data_folder=None):
    line = np.linspace(-1, 1, 256)[:, None]
    square = np.random.default_rng(0).uniform(-1, 1, (400, 2))
    bumps = np.column_stack([np.exp(-4 * (square**2).sum(1)), np.sin(3 * square[:, 0]) * np.cos(2 * square[:, 1])])
    friedman_X, friedman_y = datasets.make_friedman1(500, 8, random_state=0)
    digits_X, digits_y = bundled("digits", scaled=False)
    tasks = {
        "sonar": dense(2.8e-5, NETS["sonar"], *load_split("sonar", data_folder)[:2]),
        "boston": dense(5e-5, NETS["boston"], *load_split("boston", data_folder)[:2]),
        "diabetes": dense(0.04, DenseNet((24,), "gelu"), *bundled("diabetes")),
        "digits-relu": dense(1e-3, DenseNet((32,), "relu", loss="softmax"), digits_X / 16, digits_y),
        "high-frequency": dense(1e-4, DenseNet((24, 24)), line, np.sin(4 * np.pi * line)),
        "iris": dense(0.0055, DenseNet((12, 12), loss="softmax", l2=1e-4), *bundled("iris")),
        "poisson-pinn": poisson(1e-4),
        "cancer-logistic-raw": dense(0.091, DenseNet((), loss="binary", l2=1e-3), *bundled("breast_cancer", False)),
        "burgers-pinn": burgers(5e-5),
        "rosenbrock-2": classic(1e-8, np.array([-1.2, 1.0]), rosenbrock),
        "friedman-relu": dense(5e-4, DenseNet((24, 12), "relu"), scale(friedman_X), scale(friedman_y)),
        "powell-1000": classic(1e-6, np.tile([3.0, -1.0, 0.0, 1.0], 250), powell),
        "rosenbrock-20": classic(1e-8, np.zeros(20), rosenbrock),
        "ellipsoid-10000": classic(1e-4, np.ones(10_000), ellipsoid),
        "wine-logistic-raw": dense(0.03, DenseNet((), loss="softmax", l2=1e-3), *bundled("wine", False)),
        "surrogate": dense(5e-6, DenseNet((20, 20), "sine"), square, bumps),
        "cancer-net": dense(0.0056, DenseNet((16,), loss="binary", l2=1e-4), *bundled("breast_cancer")),
        "dixon-price-100": classic(1e-6, np.ones(100), dixon_price),
    }
    for position, (name, task) in enumerate(tasks.items(), 1):
        task.name, task.set_aside = name, position % 3 == 0
    return list(tasks.values())
