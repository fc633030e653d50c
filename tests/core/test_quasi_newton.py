import numpy as np
import pytest
import scipy.optimize

from lyapopt import DenseNet, QuasiNewton, Status, minimize, train_many
from lyapopt.core import pairs
from lyapopt.core.quasi_newton import DISSIPATION, LEAST_COSINE, RING_BYTES
from lyapopt.dense.data import as_data
from lyapopt.dense.network import Network
from lyapopt.numpy_ops import NUMPY_OPS
from tests.core.test_papers_rules import path, smooth_problem
from tests.front_ends import FRONT_ENDS
from tests.problems import quadratic, rosenbrock


@pytest.mark.parametrize("slots", [1, 3, 20])
def test_the_ring_gives_the_textbook_bfgs_direction(slots):
    generator, size = np.random.default_rng(slots), 9
    root, diagonal = generator.standard_normal((size, size)), generator.uniform(1, 3, size)
    hessian, grad, history = root @ root.T + np.eye(size), generator.standard_normal(size), []
    ring = pairs.empty_pairs(NUMPY_OPS, grad, slots)
    for _ in range(12):
        move = generator.standard_normal(size)
        change = hessian @ move
        grad, factor = grad + change, (move @ change) ** -0.5
        ring = pairs.add_pair(NUMPY_OPS, ring, ring.written, move, change, (factor, factor), grad)
        history.append((move, change))
        inverse = np.diag(0.7 / diagonal)
        for s, y in history[-slots:]:
            projection = np.eye(size) - np.outer(s, y) / (s @ y)
            inverse = projection @ inverse @ projection.T + np.outer(s, s) / (s @ y)
        ours = pairs.solve(NUMPY_OPS, ring, ring.written, grad, diagonal, 0.7, np.empty(size), np.empty(size))
        assert ours == pytest.approx(inverse @ grad, rel=1e-8)


@pytest.mark.parametrize("seed", range(8))
def test_every_step_decreases_enough_and_keeps_its_angle(seed):
    fun, _, x = smooth_problem(seed, size=12)
    for iterate in path(fun, x, QuasiNewton(memory=1 + seed), 12):
        (value, grad), move = fun(x), iterate.x - x
        demand = max(-DISSIPATION * grad @ move, LEAST_COSINE * np.linalg.norm(grad) * np.linalg.norm(move))
        assert fun(iterate.x)[0] - value <= -demand + 1e-13
        x = iterate.x


@pytest.mark.parametrize(("size", "itemsize"), [(2, 8), (1000, 8), (10**6, 4), (5 * 10**6, 8)])
def test_the_memory_keeps_to_its_budget(size, itemsize):
    assert 2 * QuasiNewton().slots(size, itemsize) * size * itemsize <= RING_BYTES
    assert QuasiNewton(memory=7).slots(size, itemsize) == 7


@pytest.mark.parametrize("solve", FRONT_ENDS.values(), ids=FRONT_ENDS)
def test_a_restart_clears_a_memory_that_overflowed(solve):
    first = solve(rosenbrock, np.zeros(6), max_steps=8)
    inverse = first.state["memory.pairs.inverse"]
    if solve is FRONT_ENDS["jax"]:
        first.state["memory.pairs.inverse"] = 1e300 * inverse
    else:
        inverse *= 1e300
    result = solve(rosenbrock, first.x, state=first.state)
    assert result.status is Status.CONVERGED
    assert result.nfev < 300


def test_a_large_ring_in_jax_follows_the_numpy_path():
    start = np.random.default_rng(0).standard_normal(1500)
    ours, reference = (
        FRONT_ENDS[name](rosenbrock, start, max_steps=30, method=QuasiNewton(150)) for name in ("jax", "numpy")
    )
    assert ours.x == pytest.approx(reference.x, abs=1e-9)
    assert FRONT_ENDS["jax"](quadratic, np.zeros(6000), method=QuasiNewton(35)).x == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("memory", [5, None])
def test_the_engine_follows_the_numpy_path(memory):
    generator, net = np.random.default_rng(0), DenseNet((7, 5))
    X, y, start = generator.standard_normal((50, 3)), generator.standard_normal(50), net.initial_params(3, 1, 0)
    options = {"method": QuasiNewton(memory), "max_steps": 30}
    reference = minimize(Network(net, as_data(net, X, y)).loss_and_gradient, start, jac=True, **options)
    assert train_many(net, X, y, starts=start[None], **options).params[0] == pytest.approx(reference.x, abs=1e-9)


def test_a_kink_at_the_solution():
    def fun(x):
        return np.abs(x - 1).sum() + 0.1 * x @ x, np.sign(x - 1) + 0.2 * x

    result = minimize(fun, np.linspace(-3, 5, 6), jac=True)
    assert result.x == pytest.approx(1, abs=1e-6)
    assert result.nfev < 3000


@pytest.mark.parametrize("dtype", ["float64", "float32"])
def test_badly_scaled_inputs(dtype):
    generator = np.random.default_rng(1)
    X = generator.standard_normal((200, 6)) * np.geomspace(1e-2, 1e3, 6)
    y = X @ (1 / X.std(0)) + generator.standard_normal(200)
    best = scipy.optimize.lsq_linear(np.column_stack([X, np.ones(200)]), y).cost / 200
    table = train_many(DenseNet((), dtype=dtype), X, y, starts=4).table
    assert table["loss"].to_numpy() == pytest.approx(best, rel=1e-4)
    assert table["evals"].max() < 1000
