"""ShuffledRMSprop.step against torch.optim.RMSprop on one core, and Figure 1's grid against a jitted JAX loop."""

import jax
import jax.numpy as jnp
import numpy as np
import torch

from benchmarks.timing import best_seconds, print_header, print_row
from lyapopt.experiments import phase
from lyapopt.torch import ShuffledRMSprop

jax.config.update("jax_enable_x64", True)


def resnet18_shapes():
    shapes, inputs = [(64, 3, 7, 7), (64,), (64,)], 64
    for width in (64, 128, 256, 512):
        convolutions = [(width, inputs, 3, 3), *[(width, width, 3, 3)] * 3, *[(width, inputs, 1, 1)] * (width > inputs)]
        shapes += [shape for convolution in convolutions for shape in (convolution, (width,), (width,))]
        inputs = width
    return [*shapes, (1000, 512), (1000,)]


def compare_steps(name, shapes, repeats):
    def stepping(kind, **settings):
        params = [torch.randn(shape, requires_grad=True) for shape in shapes]
        for param in params:
            param.grad = torch.randn_like(param)
        optimizer = kind(params, **settings)
        return lambda: [optimizer.step() for _ in range(repeats)]

    calls = [stepping(ShuffledRMSprop), *(stepping(torch.optim.RMSprop, foreach=flag) for flag in (False, True))]
    ours, *theirs = (1e3 * best / repeats for best in best_seconds(calls, 7))
    print_row(name, f"{sum(map(np.prod, shapes)):,}", ours, *theirs, min(theirs) / ours)


def figure_1_in_jax(steps):
    periods = np.array(phase.PERIODS, float)[:, None]

    def step(t, carry):
        x, v, total, position = carry
        grad = jnp.where(position == 1, periods, -1.0)
        v = phase.BETAS * v + (1 - phase.BETAS) * grad**2
        x = jnp.clip(x - grad * jax.lax.rsqrt(t * v), -1, 1)
        return x, v, jnp.where(t > 3 * steps // 4, total + x + 1, 0), jnp.where(position == periods, 1, position + 1)

    zeros = jnp.zeros((len(periods), len(phase.BETAS)))
    total = jax.lax.fori_loop(1, steps + 1, step, (zeros, zeros + 100 * periods, zeros, jnp.ones_like(periods)))[2]
    return total / (steps / 4) < 0.01


def compare_figure_1(steps=1_000_000):
    in_jax = jax.jit(figure_1_in_jax, static_argnums=0)
    differing = int((np.asarray(in_jax(steps)) != phase.phase_diagram(steps, -1)).sum())
    calls = [
        lambda: phase.phase_diagram(steps, 1),
        lambda: phase.phase_diagram(steps, -1),
        lambda: in_jax(steps).block_until_ready(),
    ]
    one, every, peer = best_seconds(calls, 2)
    print_header("one thread, s", "every core, s", "JAX, free to use every core, s", "ratios", "cells that differ")
    print_row(one, every, peer, f"{peer / one:.2f}, {peer / every:.2f}", differing)


compare_figure_1()
torch.set_num_threads(1)
print_header("model", "parameters", "ShuffledRMSprop, ms", "RMSprop", "RMSprop, foreach", "ratio")
compare_steps("ResNet-18", resnet18_shapes(), 5)
compare_steps("small MLP", [(64, 20), (64,), (64, 64), (64,), (1, 64), (1,)], 500)
