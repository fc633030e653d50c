"""What the network experiments of Shi et al. share."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import pandas as pd
import torch
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from lyapopt.experiments.grids import whole_sweep
from lyapopt.torch import InverseSqrtLR, ReshuffledBatches, ShuffledRMSprop

RATE = 1e-3
EVALUATION_BATCH = 250
ONE_BATCH_SIZE = "The threshold rises as the batch shrinks: not tested, since this experiment has one batch size."


def device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def on_device(model: Any) -> Any:
    return model.to(device(), memory_format=torch.channels_last)  # convolutions and pooling are faster so


def as_tensors(pixels: NDArray[Any], labels: NDArray[Any]) -> tuple[Tensor, Tensor]:
    """With the pixels scaled to [-1, 1]."""
    return torch.tensor(pixels, device=device()) / 127.5 - 1, torch.tensor(labels, device=device())


def run_grid(fn: Callable[..., Any], points: Sequence[dict[str, Any]], n_jobs: int, **options: Any) -> pd.DataFrame:
    workers = 1 if n_jobs == -1 and device().type == "cuda" else n_jobs
    return whole_sweep(fn, points, n_jobs=workers, **options)


def differences(used: Any, paper: Any) -> str:
    """Between two protocols."""
    theirs = dataclasses.asdict(paper)
    changed = [
        f"{name.replace('_', ' ')} {value} (paper preset: {theirs[name]})"
        for name, value in dataclasses.asdict(used).items()
        if value != theirs[name]
    ]
    return f"Scaled down: {'; '.join(changed)}." if changed else "Nothing is scaled down."


def classifier_epochs(
    model: nn.Module, data: tuple[Tensor, Tensor], beta2: float | None, batch: int, epochs: int, seed: int
) -> Iterator[float]:
    """Train with RMSprop, or SGD if `beta2` is None, at RATE / sqrt(epoch). Yields each epoch's mean loss."""
    x, y = data
    optimizer = torch.optim.SGD(model.parameters(), RATE) if beta2 is None else ShuffledRMSprop(model, RATE, beta2)
    schedule, batches = InverseSqrtLR(optimizer, 1), ReshuffledBatches(len(y), batch, seed)
    for _ in range(epochs):
        total = torch.zeros((), dtype=torch.float64, device=x.device)
        for rows in map(torch.tensor, batches):
            optimizer.zero_grad()
            loss = cross_entropy(model(x[rows]), y[rows])
            loss.backward()
            optimizer.step()
            total += loss.detach() * len(rows)
        schedule.step()
        yield total.item() / len(y)


@torch.no_grad()
def evaluate(model: nn.Module, data: tuple[Tensor, Tensor]) -> tuple[float, float]:
    """The loss, and the accuracy in percent."""
    (x, y), was_training = data, model.training
    logits = torch.cat([model.eval()(part) for part in x.split(EVALUATION_BATCH)])
    model.train(was_training)
    return cross_entropy(logits, y).item(), 100 * (logits.argmax(1) == y).double().mean().item()
