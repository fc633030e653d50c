"""Time to a target loss on plain NumPy objectives: lyapopt.minimize against SciPy's L-BFGS-B. One core."""

from benchmarks.timing import best_seconds, geometric_mean, print_header, print_row, use_one_core

use_one_core()

import numpy as np
from scipy.optimize import rosen, rosen_der
from scipy.special import expit
from sklearn import datasets
from sklearn.preprocessing import scale

from benchmarks.suite.numpy_solvers import lbfgsb, ours, until_target
from lyapopt import DenseNet


def quadratic(size, condition):
    curvature = np.geomspace(1, condition, size)
    basis = np.linalg.qr(np.random.default_rng(0).standard_normal((size, size)))[0]
    hessian = basis * curvature @ basis.T
    return lambda x: (0.5 * x @ (grad := hessian @ x), grad), np.ones(size), 1e-8


def chain(size):
    """Springs in a row, each also tied to the origin."""

    def fun(x):
        stretch = np.diff(x)
        grad = 1e-2 * x + x**3 - np.diff(stretch, prepend=0, append=0)
        return 0.5 * stretch @ stretch + 5e-3 * x @ x + 0.25 * (x * x) @ (x * x), grad

    return fun, np.random.default_rng(0).standard_normal(size), 1e-10 * size


def logistic():
    X, y = datasets.load_breast_cancer(return_X_y=True)
    X = scale(X)

    def fun(w):
        z = X @ w
        return np.mean(np.logaddexp(0, z) - y * z) + 5e-5 * w @ w, (expit(z) - y) @ X / len(X) + 1e-4 * w

    return fun, np.zeros(30), 0.04345


def network(rows, width, target):
    X, y = map(scale, datasets.make_friedman1(rows, 8, random_state=0))
    net = DenseNet((width,))

    def fun(params):
        (first, bias), (second, last_bias) = net.unpack(params, 8, 1)
        hidden = np.tanh(X @ first + bias)
        error = (hidden @ second[:, 0] + last_bias - y) / rows
        back = np.outer(error, second) * (1 - hidden**2)
        return 0.5 * rows * error @ error, np.concatenate(
            [(X.T @ back).ravel(), back.sum(0), error @ hidden, [error.sum()]]
        )

    return fun, net.initial_params(8, 1, 0), target


CHEAP = {
    "Rosenbrock, 2": (lambda x: (rosen(x), rosen_der(x)), np.array([-1.2, 1.0]), 1e-8),
    "Rosenbrock, 30": (lambda x: (rosen(x), rosen_der(x)), np.zeros(30), 1e-8),
    "quadratic, 10": quadratic(10, 1e3),
    "quadratic, 100": quadratic(100, 1e4),
    "springs, 1,000": chain(1000),
    "logistic, 30": logistic(),
}
DEAR = {
    "quadratic, 2,000": quadratic(2000, 1e3),
    "springs, 100,000": chain(100_000),
    "network, 500 rows": network(500, 20, 1e-4),
    "network, 5,000 rows": network(5000, 50, 1e-4),
}


def compare(name, problem):
    calls = [lambda minimize=minimize: until_target(minimize, *problem) for minimize in (ours, lbfgsb(), lbfgsb(30))]
    outcomes, times = [call() for call in calls], best_seconds(calls, 3)
    cells = (
        f"{1e3 * t:.3g} ({evals}{'' if reached else ', failed'})"
        for t, (evals, reached) in zip(times, outcomes, strict=True)
    )
    print_row(name, *cells, times[1] / times[0])
    return times[1] / times[0]


if __name__ == "__main__":
    print_header("objective, size", "lyapopt, ms (evals)", "L-BFGS-B", "L-BFGS-B, memory 30", "default / lyapopt")
    cheap, dear = ([compare(*item) for item in group.items()] for group in (CHEAP, DEAR))
    for label, ratios in {"cheap": cheap, "dear": dear, "all": cheap + dear}.items():
        print(f"Geometric mean, {label}: {geometric_mean(ratios):.2f}")
