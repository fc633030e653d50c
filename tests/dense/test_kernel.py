import dataclasses

import numba
import numpy as np
import pytest
import torch
from scipy.special import expit

from benchmarks.libraries import dense_loss, split_params, torch_library
from lyapopt import DenseNet
from lyapopt.dense.activations import activate
from lyapopt.dense.data import as_data
from lyapopt.dense.layout import ACTIVATIONS, LOSSES
from lyapopt.dense.network import Network

dtypes = pytest.mark.parametrize("dtype", ["float64", "float32"])


def random_case(seed, dtype):
    generator = np.random.default_rng(seed)
    loss = LOSSES[seed % 3]
    hidden = tuple(generator.choice([1, 2, 7, 8, 15, 16, 17, 33, 64, 70], generator.integers(4)))
    output = generator.choice(["linear", *ACTIVATIONS]) if loss == "squared" else None
    net = DenseNet(hidden, ACTIVATIONS[seed // 3 % 6], output, loss, l2=0.1 * generator.integers(2), dtype=dtype)
    rows, inputs = generator.choice([1, 5, 7, 61, 250, 3001]), generator.choice([1, 3, 16, 21])
    outputs = generator.choice([2, 3, 18] if loss == "softmax" else [1, 1, 2, 18])
    y = generator.dirichlet(np.ones(outputs), rows) if loss == "softmax" else generator.random((rows, outputs))
    params = net.initial_params(inputs, outputs, seed) + 0.1 * generator.standard_normal(net.size(inputs, outputs))
    weights = generator.random(rows) + 0.01 if generator.integers(2) else np.ones(rows)
    return net, generator.standard_normal((rows, inputs)), y, weights, params


@dtypes
@pytest.mark.parametrize("seed", range(108))
def test_loss_and_gradient_against_autodiff(seed, dtype):
    net, X, y, weights, params = random_case(seed, dtype)
    leaf = torch.tensor(params, requires_grad=True)
    loss = dense_loss(net, torch.tensor(X), torch.tensor(y), torch_library(), torch.tensor(weights / weights.sum()))
    expected = loss(split_params(net, leaf, X.shape[1], y.shape[1]))
    expected.backward()

    network, tolerance = Network(net, as_data(net, X, y, weights)), 1e-12 if dtype == "float64" else 1e-4
    network.loss_and_gradient(np.full_like(params, np.nan))  # must leave nothing behind
    loss, gradient = network.loss_and_gradient(params)
    assert loss == network.loss(params) == pytest.approx(expected.item(), rel=tolerance)
    assert gradient == pytest.approx(leaf.grad.numpy(), abs=tolerance * max(1, leaf.grad.norm().item()))


@pytest.mark.parametrize("loss", ["binary", "softmax"])
def test_cross_entropies_do_not_overflow(loss):
    net = DenseNet((), loss=loss)
    network = Network(net, as_data(net, [[1.0], [-1.0]], [0, 1]))
    params = np.array([1e4, 0] if loss == "binary" else [0, 1e4, 0, 0], float)
    assert network.loss(params) == pytest.approx(1e4)
    assert network.loss(-params / 200) == pytest.approx(np.exp(-50), rel=1e-12, abs=0)


def test_every_shape_shares_one_kernel():
    nets = [DenseNet((3,)), dataclasses.replace(DenseNet((40, 9), "relu"), l2=1)]
    first, second = (Network(net, as_data(net, np.eye(4), np.ones(4))) for net in nets)
    assert first.kernel is second.kernel


@numba.njit
def _activate(code, values, slopes):
    activate(code, len(values), values, slopes)


def _gelu(z):
    gate = expit(1.702 * z)
    return z * gate, gate + 1.702 * (z * (gate * (1 - gate)))


LIBM = {
    "identity": lambda z: (z, np.ones_like(z)),
    "tanh": lambda z: (np.tanh(z), 1 - np.tanh(z) ** 2),
    "gelu": _gelu,
    "relu": lambda z: (np.maximum(z, 0), 1.0 * (z > 0)),
    "sigmoid": lambda z: (expit(z), expit(z) * expit(-z)),
    "sine": lambda z: (np.sin(z), np.cos(z)),
}


@dtypes
@pytest.mark.parametrize("name", ACTIVATIONS)
def test_activations_against_libm_over_the_whole_range(name, dtype):
    info = np.finfo(dtype)
    sizes = np.concatenate([np.geomspace(float(info.tiny), float(info.max) / 2, 50_001), np.linspace(0, 800, 200_001)])
    z = np.concatenate([sizes, -sizes]).astype(dtype)
    values, slopes = np.append(z, np.nan).astype(dtype), np.empty(len(z) + 1, dtype)
    _activate(ACTIVATIONS.index(name), values, slopes)
    expected_values, expected_slopes = LIBM[name](z.astype(float))
    # GELU rounds its argument before the exponential; the sine is exact next to 1, not next to its zeros.
    relative = info.eps * (8 + (name == "gelu") * np.minimum(2 * abs(z), 1e3))
    floor = 4 * info.eps * np.minimum(abs(z), 1) if name == "sine" else 1e4 * info.tiny
    assert (abs(values[:-1] - expected_values) <= relative * abs(expected_values) + floor).all()
    assert abs(slopes[:-1] - expected_slopes).max() <= (80 if name == "gelu" else 8) * info.eps
    assert np.isnan(values[-1])


@dtypes
def test_the_binary_loss_is_exact_for_any_logit(dtype):
    net = DenseNet((), loss="binary", dtype=dtype)
    network, info = Network(net, as_data(net, [[0.0]], [1.0])), np.finfo(dtype)
    logits = np.concatenate([np.linspace(-5, 5, 2001), np.linspace(-80, 80, 2001), [-1e30]]).astype(dtype)
    losses = [network.loss(np.array([0, logit])) for logit in logits]
    np.testing.assert_allclose(losses, np.logaddexp(0, -logits.astype(float)), rtol=4 * info.eps)
