"""Loss and gradient of dense networks: the engine against jitted JAX and eager PyTorch. One core, float64."""

from benchmarks.timing import best_seconds, geometric_mean, print_header, print_row, use_one_core

use_one_core()

import sys

import jax
import numba
import numpy as np
import torch

from benchmarks.libraries import dense_loss, jax_library, split_params, torch_library
from lyapopt import DenseNet
from lyapopt.dense.data import as_data
from lyapopt.dense.layout import BACKWARD, FORWARD
from lyapopt.dense.network import Network
from lyapopt.dense.pointers import call_network

jax.config.update("jax_enable_x64", True)

PAPER_NETS = {
    "Boston": (404, 13, DenseNet((15, 15))),
    "Sonar": (104, 60, DenseNet((30,), "gelu", "sigmoid")),
}
GRID = {
    f"{rows} x 20-{width}-{width}-1": (rows, 20, DenseNet((width, width)))
    for width in (8, 24, 64, 128, 512)
    for rows in (50, 1000, 20_000, 200_000)
}


@numba.njit
def engine_loop(kernel, job, params, gradient, repeats):
    """Like JAX's: a compiled loop, as in training, with an update between evaluations."""
    moving = params.copy()
    for _ in range(repeats):
        call_network(kernel, job, moving.ctypes.data, gradient.ctypes.data, FORWARD | BACKWARD)
        for index in range(len(moving)):
            moving[index] -= 1e-9 * gradient[index]


def jax_call(net, layers, x, y, repeats):
    @jax.jit
    def loop(layers, x, y):
        # A compiled loop pays no dispatch. Each turn depends on the last, so none can be dropped.
        def turn(_, carry):
            value, grads = jax.value_and_grad(dense_loss(net, x, y, jax_library()))(carry[0])
            return jax.tree.map(lambda p, g: p - 1e-9 * g, carry[0], grads), value

        return jax.lax.fori_loop(0, repeats, turn, (layers, 0.0))

    arguments = jax.device_put((layers, x, y))
    compiled = loop.lower(*arguments).compile()
    return lambda: jax.block_until_ready(compiled(*arguments))


def torch_call(net, layers, x, y, repeats):
    loss = dense_loss(net, torch.tensor(x), torch.tensor(y), torch_library())
    leaves = [torch.tensor(array, requires_grad=True) for array in layers]

    def loop():
        for _ in range(repeats):
            torch.autograd.grad(loss(leaves), leaves)

    return loop


def compare(name, rows, inputs, net):
    generator = np.random.default_rng(0)
    x, y = generator.standard_normal((rows, inputs)), generator.random((rows, 1))
    params = net.initial_params(inputs, 1, seed=0)
    layers, network = split_params(net, params, inputs, 1), Network(net, as_data(net, x, y))
    gradient = np.empty_like(params)
    engine_loop(network.kernel.address, network.job_address, params, gradient, 0)
    work = rows * len(params)
    repeats = max(int(1e8 / (work + 1e5)), 1)

    def engine():
        engine_loop(network.kernel.address, network.job_address, params, gradient, repeats)

    calls = [engine, jax_call(net, layers, x, y, repeats), torch_call(net, layers, x, y, repeats)]
    ours, with_jax, with_torch = (1e6 * best / repeats for best in best_seconds(calls, 7 if work < 2e9 else 2))
    print_row(name, ours, with_jax, with_torch, with_jax / ours, min(with_jax, with_torch) / ours)
    return with_jax / ours, min(with_jax, with_torch) / ours


def main():
    print_header("net", "lyapopt, µs", "JAX, µs", "PyTorch, µs", "JAX / lyapopt", "best peer / lyapopt")
    cases = PAPER_NETS | {name: case for name, case in GRID.items() if "--quick" not in sys.argv or case[0] <= 1000}
    ratios = {name: compare(name, *case) for name, case in cases.items()}
    narrow = [ratios[name][0] for name, (_, _, net) in cases.items() if max(net.hidden) <= 64]
    print(f"\nUp to 64 units, geometric mean against JAX: {geometric_mean(narrow):.2f}")
    print(f"Worst ratio against the best peer: {min(best for _, best in ratios.values()):.2f}")


if __name__ == "__main__":
    main()
