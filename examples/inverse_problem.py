"""Recover a damped oscillator's stiffness from noisy readings. The constant has a parameter group of its own.

u'' + 2 u' + k u = 0, with k = 37
"""

import torch

import lyapopt.torch


def main(max_steps=600):
    torch.manual_seed(0)
    times = torch.linspace(0, 1, 40)[:, None]
    readings = torch.exp(-times) * torch.cos(6 * times) + 0.005 * torch.randn_like(times)
    points = torch.linspace(0, 1, 100)[:, None].requires_grad_()

    network = torch.nn.Sequential(torch.nn.Linear(1, 24), torch.nn.Tanh(), torch.nn.Linear(24, 1))
    stiffness = torch.tensor(1.0, requires_grad=True)
    optimizer = lyapopt.torch.QuasiNewton([{"params": network.parameters()}, {"params": [stiffness]}])

    def closure():
        optimizer.zero_grad()
        u = network(points)
        (velocity,) = torch.autograd.grad(u.sum(), points, create_graph=True)
        (acceleration,) = torch.autograd.grad(velocity.sum(), points, create_graph=True)
        residual = acceleration + 2 * velocity + stiffness * u
        loss = (network(times) - readings).square().mean() + 1e-4 * residual.square().mean()
        loss.backward()
        return loss

    result = optimizer.minimize(closure, max_steps=max_steps)
    print(f"{result.status.name} after {result.nit} steps: k = {stiffness.item():.2f}")
    return stiffness.item()


if __name__ == "__main__":
    main()
