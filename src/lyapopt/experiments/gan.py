"""The GAN experiment of Shi et al.: a DCGAN on CIFAR-10, across beta2."""

import functools
import itertools
from dataclasses import asdict, dataclass
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from matplotlib.figure import Figure
from numpy.typing import NDArray
from torch import Tensor, nn
from torch.nn.functional import softplus

from lyapopt.experiments.frechet import feature_network, features, frechet_distance
from lyapopt.experiments.image_data import Images
from lyapopt.experiments.training import EVALUATION_BATCH, ONE_BATCH_SIZE, as_tensors, on_device, run_grid
from lyapopt.torch import ReshuffledBatches, ShuffledRMSprop


@dataclass(frozen=True)
class Protocol:
    images: int
    epochs: int
    seeds: int
    width: int
    beta2_values: tuple[float, ...]
    samples: int
    feature_pixels: int


PRESETS = {
    "paper": Protocol(50_000, 100, 3, 64, (0.0, 0.5, 0.8, 0.9, 0.95, 0.99, 0.999), 10_000, 224),
    "quick": Protocol(3_660, 25, 3, 16, (0.0, 0.8, 0.99), 860, 64),
}
BATCH, RATE, NOISE, GRID_SIDE = 64, 2e-4, 100, 6


def networks(width: int) -> tuple[nn.Module, nn.Module]:
    """The generator and the discriminator of Radford, Metz and Chintala (2016), for 32 pixels."""
    widths = [width, 2 * width, 4 * width]
    up: list[nn.Module] = [nn.Linear(NOISE, 16 * widths[-1], bias=False), nn.Unflatten(1, (widths[-1], 4, 4))]
    for inputs, outputs in itertools.pairwise([*widths[::-1], 3]):
        up += [nn.BatchNorm2d(inputs), nn.ReLU(), nn.ConvTranspose2d(inputs, outputs, 4, 2, 1, bias=False)]
    down: list[nn.Module] = [nn.Conv2d(3, width, 4, 2, 1, bias=False), nn.LeakyReLU(0.2)]
    for inputs, outputs in itertools.pairwise(widths):
        down += [nn.Conv2d(inputs, outputs, 4, 2, 1, bias=False), nn.BatchNorm2d(outputs), nn.LeakyReLU(0.2)]
    pair = nn.Sequential(*up, nn.Tanh()), nn.Sequential(*down, nn.Flatten(), nn.Linear(16 * widths[-1], 1))
    for weight in itertools.chain(*(model.parameters() for model in pair)):
        if weight.ndim > 1:
            nn.init.normal_(weight, std=0.02)
    return on_device(pair[0]), on_device(pair[1])


def _descend(optimizer: torch.optim.Optimizer, loss: Tensor) -> None:
    optimizer.zero_grad()
    loss.backward(inputs=optimizer.param_groups[0]["params"])
    optimizer.step()


def _trained_generator(real: Tensor, beta2: float, seed: int, epochs: int, width: int) -> nn.Module:
    torch.manual_seed(seed)
    generator, discriminator = networks(width)
    for_generator, for_discriminator = (ShuffledRMSprop(model, RATE, beta2) for model in (generator, discriminator))
    batches = ReshuffledBatches(len(real), BATCH, seed)
    for _ in range(epochs):
        for rows in map(torch.tensor, batches):
            fake = generator(torch.randn(len(rows), NOISE, device=real.device))
            mistakes = softplus(-discriminator(real[rows])).mean() + softplus(discriminator(fake.detach())).mean()
            _descend(for_discriminator, mistakes)
            _descend(for_generator, softplus(-discriminator(fake)).mean())
    return generator.eval()


def train(
    data: Images, weights: dict[str, NDArray[Any]], beta2: float | None, seed: int, **protocol: int
) -> dict[str, Any]:
    """With no `beta2`, real test images stand in for the samples: the distance of a perfect generator."""
    sample = data.at_most(protocol["images"], min(protocol["samples"], protocol["images"]))
    real, shown = as_tensors(*sample[:2])[0], as_tensors(*sample[2:])[0]
    if beta2 is not None:
        generator = _trained_generator(real, beta2, seed, protocol["epochs"], protocol["width"])
        with torch.no_grad():
            noise = torch.randn(len(shown), NOISE, device=real.device)
            shown = torch.cat([generator(part) for part in noise.split(EVALUATION_BATCH)])
    network, side = feature_network(weights), protocol["feature_pixels"]
    distance = frechet_distance(features(network, real[: len(shown)], side), features(network, shown, side))
    pixels = (127.5 * (shown[: GRID_SIDE**2].nan_to_num() + 1)).round().byte()
    return {"distance": distance, "pixels": pixels.cpu().numpy()}


def run(data: Images, weights: dict[str, NDArray[Any]], protocol: Protocol, **options: Any) -> pd.DataFrame:
    shared = {name: value for name, value in asdict(protocol).items() if name not in ("seeds", "beta2_values")}
    grid = [*itertools.product(protocol.beta2_values, range(protocol.seeds)), (None, 0)]
    points = [{"beta2": beta2, "seed": seed} | shared for beta2, seed in grid]
    return run_grid(functools.partial(train, data=data, weights=weights), points, progress="GAN runs", **options)


def _by_label(runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
    groups = runs.groupby("beta2", dropna=False)
    return {"real images" if np.isnan(beta2) else f"beta2 {beta2:g}": group for beta2, group in groups}


def distance_table(runs: pd.DataFrame) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "samples from": label,
            "mean distance": f"{group['distance'].mean():.1f}",
            "by seed": ", ".join(f"{distance:.1f}" for distance in group["distance"]),
        }
        for label, group in _by_label(runs).items()
    )


def verdicts(runs: pd.DataFrame) -> list[str]:
    smallest, *_, largest = (group for _, group in runs.groupby("beta2")["distance"])
    apart = len(smallest) > 1 and smallest.min() > largest.max()
    return [
        "Small beta2 does worse, every seed of the smallest against every seed of the largest: "
        f"{'shown' if apart else 'not shown'}.",
        ONE_BATCH_SIZE,
    ]


def plot_samples(runs: pd.DataFrame) -> Figure:
    groups = _by_label(runs)
    rows = -(-len(groups) // 4)
    figure, axes = plt.subplots(rows, 4, figsize=(12, 3.3 * rows), layout="constrained")
    for axis in axes.flat:
        axis.set_axis_off()
    for axis, (label, group) in zip(axes.flat, groups.items(), strict=False):
        first = group.iloc[0]
        tiles = np.resize(first["pixels"], (GRID_SIDE, GRID_SIDE, 3, 32, 32)).transpose(0, 3, 1, 4, 2)
        axis.imshow(tiles.reshape(32 * GRID_SIDE, 32 * GRID_SIDE, 3))
        axis.set_title(f"{label}: distance {first['distance']:.0f}")
    return figure
