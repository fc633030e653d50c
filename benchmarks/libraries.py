"""JAX and PyTorch behind the same names, so that a loss is written once for both."""

from types import SimpleNamespace


def jax_library(dtype="float64"):
    import jax
    import jax.numpy as jnp

    return SimpleNamespace(
        xp=jnp,
        array=lambda values: jnp.asarray(values, dtype),
        affine=lambda x, weights, bias: x @ weights + bias,
        sigmoid=jax.nn.sigmoid,
        relu=jax.nn.relu,
        softplus=jax.nn.softplus,
        log_softmax=jax.nn.log_softmax,
    )


def torch_library(dtype="float64"):
    import torch

    return SimpleNamespace(
        xp=torch,
        array=lambda values: torch.tensor(values, dtype=getattr(torch, dtype)),
        affine=lambda x, weights, bias: torch.addmm(bias, x, weights),
        sigmoid=torch.sigmoid,
        relu=torch.relu,
        softplus=lambda z: torch.nn.functional.softplus(z, threshold=40),
        log_softmax=lambda z: torch.log_softmax(z, 1),
    )


def split_params(net, params, inputs, outputs):
    """A flat vector as the list of weights and biases that `dense_loss` takes."""
    return [array for layer in net.unpack(params, inputs, outputs) for array in layer]


def dense_loss(net, X, y, lib, row_weights=None):
    """The loss of a `DenseNet`, as a function of the list [W1, b1, W2, b2, ...]."""
    functions = {
        "tanh": lib.xp.tanh,
        "gelu": lambda z: z * lib.sigmoid(1.702 * z),
        "relu": lib.relu,
        "sigmoid": lib.sigmoid,
        "sine": lib.xp.sin,
    }
    activation, output = (functions.get(name, lambda z: z) for name in (net.activation, net.output))

    def loss(params):
        z = lib.affine(X, *params[:2])
        for index in range(2, len(params), 2):
            z = lib.affine(activation(z), *params[index : index + 2])
        if net.loss == "squared":
            errors, factor = (output(z) - y) ** 2, 0.5
        elif net.loss == "binary":
            errors, factor = lib.softplus(z) - y * z, 1.0
        else:
            errors, factor = y * lib.log_softmax(z), -1.0
        total = errors.sum() * (factor / len(X)) if row_weights is None else factor * errors.sum(1) @ row_weights
        return total + 0.5 * net.l2 * sum((W**2).sum() for W in params[::2]) if net.l2 else total

    return loss
