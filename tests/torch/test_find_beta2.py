import random

import numpy as np
import pytest
import torch

from lyapopt.torch import find_beta2
from tests.torch.models import X, Y, make_model


def make_random_model():
    return torch.nn.Sequential(
        torch.nn.ReLU(inplace=True), torch.nn.Linear(3, 8), torch.nn.Tanh(), torch.nn.Linear(8, 1)
    ).double()


def test_it_tunes_the_users_own_optimizer_and_leaves_data_and_generators_alone():
    optimizers, inputs = [], X.clone()

    def make_optimizer(params):
        optimizers.append(torch.optim.AdamW(params, lr=0.02, betas=(0.8, 0.98)))
        return optimizers[-1]

    def generators():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = generators()
    report = find_beta2(
        make_random_model,
        torch.nn.functional.mse_loss,
        (inputs, Y),
        batch_size=4,
        epochs=6,
        make_optimizer=make_optimizer,
        make_scheduler=lambda optimizer: torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5),
        validation=list(zip(X.clone(), Y, strict=True)),
        max_runs=7,
    )
    assert generators() == before and torch.equal(inputs, X)
    assert [optimizer.param_groups[0]["betas"] for optimizer in optimizers[1:]] == [
        (0.8, b) for b in report.runs["beta2"]
    ]
    assert optimizers[1].param_groups[0]["lr"] == pytest.approx(0.02 / 32)
    assert (report.current, report.metric, len(report.runs)) == (0.98, "validation loss", 7)
    assert "AdamW, lr 0.02, batch size 4, epochs 6" in str(report)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"make_model": lambda model=make_model(): model}, "new model each time"),  # noqa: B008
        ({"dataset": torch.utils.data.DataLoader(X)}, "not a DataLoader"),
        ({"make_optimizer": torch.optim.SGD}, "no betas"),
        ({"batch_size": 32}, "too short"),
    ],
)
def test_a_bad_set_up_is_named(change, cause):
    arguments = {
        "make_model": make_model,
        "loss_fn": torch.nn.MSELoss(),
        "dataset": (X, Y),
        "batch_size": 4,
        "epochs": 2,
    }
    with pytest.raises(ValueError, match=cause):
        find_beta2(**arguments | change)
