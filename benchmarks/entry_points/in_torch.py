"""PyTorch, in float64 for the line searches."""

import numpy as np
import torch

import lyapopt.torch
from benchmarks.entry_points.problem import INPUTS, PEER_STEPS, UNITS, loss, reached, start, table


def network(width):
    return torch.nn.Sequential(torch.nn.Linear(INPUTS, width), torch.nn.Tanh(), torch.nn.Linear(width, 1))


def contests(size):
    X, y = map(torch.tensor, table(size))

    def peer():
        params = torch.tensor(start(), requires_grad=True)
        off = {"tolerance_grad": 0, "tolerance_change": 0, "max_eval": 10**6}
        optimizer = torch.optim.LBFGS([params], max_iter=PEER_STEPS, line_search_fn="strong_wolfe", **off)

        def closure():
            optimizer.zero_grad()
            (value := loss(torch, params, X, y)).backward()
            return value

        optimizer.step(closure)
        return closure().item()

    target = peer()

    def ours():
        params = torch.tensor(start(), requires_grad=True)
        optimizer = lyapopt.torch.QuasiNewton([params])
        reached(optimizer.minimize(lambda: loss(torch, params, X, y), target_loss=target, gtol=0).success)

    yield "`torch.QuasiNewton`", "`torch.optim.LBFGS`", ours, peer

    model = network((100, 10_000, 100_000)[size])
    for param in model.parameters():
        param.grad = torch.randn_like(param)
    steps = lyapopt.torch.ShuffledAdam(model).step, torch.optim.Adam(model.parameters(), fused=True).step
    yield "`ShuffledAdam.step`", "fused Adam", *steps

    model, data = network(UNITS), (X.float(), y.float()[:, None])
    paths = {name: torch.randn(10, len(start())) for name in "ab"}

    @torch.no_grad()
    def error():
        return torch.nn.functional.mse_loss(model(data[0]), data[1])

    yield (
        "`project_paths`",
        "its 625 losses alone",
        lambda: lyapopt.torch.project_paths(model, error, paths),
        lambda: [error() for _ in range(625)],
    )

    epochs = (10, 1, 1)[size]

    def find():
        options = {"batch_size": 64, "epochs": epochs, "max_runs": 5}
        return lyapopt.torch.find_beta2(lambda: network(UNITS), torch.nn.functional.mse_loss, data, **options)

    def by_hand():
        for beta2 in (0, 0.9, 0.99, 0.999, 0.9999):
            model = network(UNITS)
            optimizer = torch.optim.RMSprop(model.parameters(), 1e-3, beta2)
            for rows in (rows for _ in np.arange(epochs) for rows in torch.randperm(len(X)).split(64)):
                optimizer.zero_grad()
                torch.nn.functional.mse_loss(model(data[0][rows]), data[1][rows]).backward()
                optimizer.step()

    yield "`torch.find_beta2`, 5 runs", "5 plain training loops", find, by_hand
