"""A small regression, and its closure as one writes it for torch.optim.LBFGS."""

import pytest
import torch

import lyapopt.torch

KINDS = [lyapopt.torch.QuasiNewton, lyapopt.torch.AdaptiveRMSProp, lyapopt.torch.AdaptiveMomentum]
every_kind = pytest.mark.parametrize("kind", KINDS)

X = torch.randn(32, 3, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
Y = torch.sin(X.sum(1, keepdim=True))


def make_model(*middle, dtype=torch.float64):
    torch.manual_seed(1)
    return torch.nn.Sequential(torch.nn.Linear(3, 6), *middle, torch.nn.Tanh(), torch.nn.Linear(6, 1)).to(dtype)


def loss_of(model, rows=slice(None)):
    dtype = next(model.parameters()).dtype
    return (model(X[rows].to(dtype)) - Y[rows].to(dtype)).square().mean()


def closure_for(model, loss=loss_of):
    def closure():
        model.zero_grad()
        value = loss(model)
        value.backward()
        return value

    return closure


def flat(model):
    return torch.cat([param.detach().flatten() for param in model.parameters()])


def trained(kind, steps, make_closure=closure_for, **settings):
    model = make_model()
    kind(model.parameters(), max_iter=steps, **settings).step(make_closure(model))
    return flat(model)
