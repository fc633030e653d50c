"""What the line-search optimizers do when each call of step gets a new mini-batch. The guarantee does not cover it."""

from benchmarks.timing import print_header, print_row, use_one_core

use_one_core()

import numpy as np
import torch
from sklearn.datasets import load_digits

import lyapopt.torch

OPTIMIZERS = {
    "QuasiNewton": lyapopt.torch.QuasiNewton,
    "QuasiNewton, max_iter=1": lambda model: lyapopt.torch.QuasiNewton(model, max_iter=1),
    "AdaptiveRMSProp": lyapopt.torch.AdaptiveRMSProp,
    "AdaptiveMomentum": lyapopt.torch.AdaptiveMomentum,
    "ShuffledAdam, lr 0.01": lambda model: lyapopt.torch.ShuffledAdam(model, lr=0.01),
}
X, y = map(torch.tensor, load_digits(return_X_y=True))
X = X.float() / 16


def final_loss(make_optimizer, batch_size, seed, evaluations=1000):
    torch.manual_seed(seed)
    model = torch.nn.Sequential(torch.nn.Linear(64, 32), torch.nn.Tanh(), torch.nn.Linear(32, 10))
    optimizer, spent = make_optimizer(model), []

    def closure():
        optimizer.zero_grad()
        loss = torch.nn.functional.cross_entropy(model(X[rows]), y[rows])
        loss.backward()
        spent.append(1)
        return loss

    while len(spent) < evaluations:
        rows = torch.randperm(len(X))[:batch_size]
        optimizer.step(closure)
    return torch.nn.functional.cross_entropy(model(X), y).item()


sizes = (16, 128, 1024)
print("Loss on all 1,797 digits after 1,000 evaluations, from 2.3 at the start; median of 3 seeds.")
print_header("optimizer", *(f"batch {size}" for size in sizes))
for name, make in OPTIMIZERS.items():
    print_row(name, *(float(np.median([final_loss(make, size, seed) for seed in range(3)])) for size in sizes))
