"""A physics-informed network for Burgers' equation, trained from a random start with no Adam phase.

u_t + u u_x = 0.02 u_xx on [-1, 1] x [0, 1],   u(x, 0) = -sin(pi x),   u(-1, t) = u(1, t) = 0
"""

import math

import matplotlib.pyplot as plt
import numpy as np
import torch

import lyapopt.torch

VISCOSITY = 0.02


def make_network(width=20, depth=3):
    layers = []
    for inputs in (2, *[width] * (depth - 1)):
        layers += [torch.nn.Linear(inputs, width), torch.nn.Tanh()]
    return torch.nn.Sequential(*layers, torch.nn.Linear(width, 1))


def gradient(values, points):
    return torch.autograd.grad(values.sum(), points, create_graph=True)[0].T


def sample(count):
    """Rows of (x, t)."""
    return torch.rand(count, 2) * torch.tensor([2, 1]) - torch.tensor([1, 0])


def boundary(count=50):
    along, ones = torch.linspace(0, 1, count), torch.ones(count)
    return torch.stack([torch.cat([2 * along - 1, -ones, ones]), torch.cat([0 * ones, along, along])], 1)


def residual(network, points, viscosity=VISCOSITY):
    points = points.detach().requires_grad_()
    u = network(points)[:, 0]
    u_x, u_t = gradient(u, points)
    return u_t + u * u_x - viscosity * gradient(u_x, points)[0]


def loss(network, inside, edge):
    misfit = network(edge)[:, 0] + torch.sin(math.pi * edge[:, 0])
    return residual(network, inside).square().mean() + misfit.square().mean()


def exact(points, viscosity=VISCOSITY):
    """The Cole-Hopf solution, by Gauss-Hermite quadrature."""
    nodes, weights = np.polynomial.hermite.hermgauss(100)
    x, t = points.double().numpy().T[:, :, None]
    angle = np.pi * (x - np.sqrt(4 * viscosity * t) * nodes)
    density = weights * np.exp(-np.cos(angle) / (2 * np.pi * viscosity))
    return torch.tensor(-(np.sin(angle) * density).sum(1) / density.sum(1), dtype=points.dtype)


def main(max_steps=2000, plot="burgers.png"):
    torch.manual_seed(0)
    network, inside, edge = make_network(), sample(1500), boundary()
    optimizer = lyapopt.torch.QuasiNewton(network)

    def closure():
        optimizer.zero_grad()
        value = loss(network, inside, edge)
        value.backward()
        return value

    result = optimizer.minimize(closure, max_steps=max_steps, progress=True)

    grid = torch.cartesian_prod(torch.linspace(-1, 1, 200), torch.linspace(0, 1, 100))
    solution = network(grid)[:, 0].detach()
    error = solution - exact(grid)
    relative_error = float(error.norm() / exact(grid).norm())
    print(f"{result.status.name} after {result.nit} steps: loss {result.fun:.1e}, relative error {relative_error:.1e}")

    figure, axes = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
    for axis, values, title in zip(axes, (solution, error), ("Solution", "Error"), strict=True):
        limit = float(values.abs().max())
        style = {"cmap": "RdBu_r", "vmin": -limit, "vmax": limit, "origin": "lower", "aspect": "auto"}
        figure.colorbar(axis.imshow(values.reshape(200, 100), extent=(0, 1, -1, 1), **style))
        axis.set(title=title, xlabel="t", ylabel="x")
    figure.savefig(plot, dpi=100)
    return relative_error


if __name__ == "__main__":
    main()
