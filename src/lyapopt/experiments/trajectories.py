"""Figure 2 of Shi et al.: two paths of RMSprop on MNIST from one start."""

import functools
from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from torch import nn

from lyapopt.experiments.image_data import Images
from lyapopt.experiments.training import ONE_BATCH_SIZE, as_tensors, classifier_epochs, evaluate, on_device, run_grid
from lyapopt.torch import project_paths, snapshot


@dataclass(frozen=True)
class Protocol:
    images: int
    epochs: int
    beta2_values: tuple[float, float]
    surface_images: int


PRESETS = {"paper": Protocol(60_000, 50, (0.8, 0.99), 60_000), "quick": Protocol(20_000, 30, (0.5, 0.99), 1_000)}
BATCH = 16
RISEN = 1.1  # the last epoch's loss over the lowest


def network() -> nn.Module:
    layers = [
        *(nn.Conv2d(1, 10, 5), nn.MaxPool2d(2), nn.ReLU()),
        *(nn.Conv2d(10, 20, 5), nn.Dropout2d(), nn.MaxPool2d(2), nn.ReLU(), nn.Flatten()),
        *(nn.Linear(320, 50), nn.ReLU(), nn.Dropout(), nn.Linear(50, 10)),
    ]
    return on_device(nn.Sequential(*layers))


def train(data: Images, beta2: float, images: int, epochs: int) -> dict[str, Any]:
    sample = data.at_most(images, len(data.y_test))
    torch.manual_seed(0)
    model = network()
    path, losses = [snapshot(model)], []
    for loss in classifier_epochs(model, as_tensors(*sample[:2]), beta2, BATCH, epochs, seed=0):
        path.append(snapshot(model))
        losses.append(loss)
    accuracy = evaluate(model, as_tensors(*sample[2:]))[1]
    return {"path": torch.stack(path).numpy(), "losses": np.array(losses), "test_accuracy": accuracy}


def run(data: Images, protocol: Protocol, **options: Any) -> pd.DataFrame:
    points = [{"beta2": beta2, "images": protocol.images, "epochs": protocol.epochs} for beta2 in protocol.beta2_values]
    return run_grid(functools.partial(train, data=data), points, progress="MNIST runs", **options)


def _has_risen(losses: Any) -> bool:
    return not losses[-1] <= RISEN * np.min(losses)


def outcome_table(runs: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "beta2": row.beta2,
            "lowest loss": f"{np.min(row.losses):.3f}",
            "in epoch": np.argmin(row.losses) + 1,
            "last loss": f"{row.losses[-1]:.3f}",
            "test %": f"{row.test_accuracy:.1f}",
            "outcome": "climbs away" if _has_risen(row.losses) else "stays down",
        }
        for row in runs.itertuples()
    )


def verdicts(runs: pd.DataFrame) -> list[str]:
    small, large = map(_has_risen, runs["losses"])
    return [
        f"Small beta2 fails: {'shown' if small and not large else 'not shown'}.",
        ONE_BATCH_SIZE,
    ]


def plot_paths(data: Images, protocol: Protocol, runs: pd.DataFrame) -> Figure:
    model, surface_data = network(), as_tensors(*data.at_most(min(protocol.surface_images, protocol.images), 0)[:2])
    paths = {f"beta2 {row.beta2:g}": row.path for row in runs.itertuples()}
    figure, (plane, curves) = plt.subplots(1, 2, figsize=(12, 4.8), layout="constrained", width_ratios=(5, 4))
    project_paths(model, lambda: evaluate(model, surface_data)[0], paths).plot(plane)
    plane.set_title("The plane through the start and both ends")
    for index, (name, losses) in enumerate(zip(paths, runs["losses"], strict=True)):
        curves.plot(range(1, len(losses) + 1), losses, color=f"C{index + 1}", label=name)
    curves.set(title="Training loss, with dropout", xlabel="Epoch", ylim=(0, None))
    curves.legend()
    return figure
