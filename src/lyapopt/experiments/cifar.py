"""Tables 2 and 3 of Shi et al.: ResNet-18 on CIFAR-10, by batch size and beta2."""

import functools
import itertools
from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import torch
from matplotlib.figure import Figure

from lyapopt.experiments.image_data import Images
from lyapopt.experiments.resnet import ResNet18
from lyapopt.experiments.training import as_tensors, classifier_epochs, evaluate, on_device, run_grid


@dataclass(frozen=True)
class Protocol:
    images: int
    epochs: int
    seeds: int
    width: int
    batch_sizes: tuple[int, ...]
    beta2_values: tuple[float, ...]


PRESETS = {
    "paper": Protocol(50_000, 100, 3, 64, (8, 16, 32), (0.8, 0.9, 0.95, 0.99)),
    "quick": Protocol(3_660, 18, 2, 16, (8, 32), (0.5, 0.8, 0.99)),
}
EARLY_EPOCH = 10
NEAR_BEST = 5.0  # points of training accuracy. On the published table this gives the paper's own transitions.


def _published(optimizers: list[str], rows: dict[tuple[int, str], list[tuple[float, float]]]) -> pd.DataFrame:
    cells = [
        (batch, measure, optimizer, *figures)
        for (batch, measure), row in rows.items()
        for optimizer, figures in zip(optimizers, row, strict=True)
    ]
    return pd.DataFrame(cells, columns=["batch", "measure", "optimizer", "mean", "spread"])


TABLE_2 = _published(
    ["0.8", "0.9", "0.95", "0.99", "SGD"],
    {
        (8, "train"): [(10.00, 0.00), (10.00, 0.00), (44.53, 32.09), (99.74, 0.06), (100.00, 0.00)],
        (8, "test"): [(10.00, 0.00), (10.00, 0.00), (42.02, 29.59), (70.23, 0.26), (70.37, 0.45)],
        (16, "train"): [(28.70, 32.39), (67.27, 8.98), (96.38, 1.35), (99.75, 0.05), (99.98, 0.02)],
        (16, "test"): [(27.64, 30.55), (62.71, 7.71), (70.11, 0.90), (70.43, 0.15), (69.45, 0.38)],
        (32, "train"): [(66.93, 3.07), (96.72, 1.36), (99.17, 0.42), (99.80, 0.14), (81.50, 1.57)],
        (32, "test"): [(62.99, 2.13), (70.05, 1.40), (71.92, 0.50), (71.34, 0.60), (68.92, 1.12)],
    },
)
TABLE_3 = _published(
    ["0.99", "SGD"],
    {
        (16, "train"): [(95.41, 0.81), (65.89, 1.28)],
        (16, "test"): [(70.02, 0.17), (62.62, 1.26)],
        (32, "train"): [(97.92, 0.23), (57.87, 0.70)],
        (32, "test"): [(70.44, 0.19), (56.18, 0.86)],
    },
)


def train(
    data: Images, batch: int, optimizer: str, seed: int, images: int, epochs: int, width: int, batch_norm: bool
) -> dict[str, Any]:
    sample = data.at_most(images, len(data.y_test))
    parts = {"train": as_tensors(*sample[:2]), "test": as_tensors(*sample[2:])}
    torch.manual_seed(seed)
    # The authors' script leaves the network in evaluation mode, where batch norm normalises nothing.
    model = on_device(ResNet18(width)).train(batch_norm)
    beta2 = None if optimizer == "SGD" else float(optimizer)
    usable = images - (batch_norm and images % batch == 1)  # batch norm cannot normalise one image
    fitted = parts["train"][0][:usable], parts["train"][1][:usable]
    result: dict[str, Any] = {"losses": []}
    for epoch, loss in enumerate(classifier_epochs(model, fitted, beta2, batch, epochs, seed), 1):
        result["losses"].append(loss)
        if due := [when for when, at in (("early", min(EARLY_EPOCH, epochs)), ("final", epochs)) if at == epoch]:
            scores = {name: evaluate(model, part)[1] for name, part in parts.items()}
            result |= {f"{when}_{name}": score for when in due for name, score in scores.items()}
    return result


def run(data: Images, protocol: Protocol, batch_norm: bool, **options: Any) -> pd.DataFrame:
    shared = {"images": protocol.images, "epochs": protocol.epochs, "width": protocol.width, "batch_norm": batch_norm}
    grid = itertools.product(protocol.batch_sizes, [*map(str, protocol.beta2_values), "SGD"], range(protocol.seeds))
    points = [{"batch": batch, "optimizer": optimizer, "seed": seed} | shared for batch, optimizer, seed in grid]
    return run_grid(functools.partial(train, data=data), points, progress="CIFAR-10 runs", **options)


def accuracies(runs: pd.DataFrame, when: str) -> pd.DataFrame:
    """In the shape of the published tables. The spread is the standard deviation over seeds."""
    named = runs.rename(columns={f"{when}_train": "train", f"{when}_test": "test"})
    long = named.melt(["batch", "optimizer"], ["train", "test"], "measure")
    return long.groupby(["batch", "measure", "optimizer"])["value"].agg(mean="mean", spread="std").reset_index()


def beside(ours: pd.DataFrame, published: pd.DataFrame) -> pd.DataFrame:
    """Each cell is ours, then the paper's in brackets."""

    def cells(table: pd.DataFrame) -> pd.Series:
        spread = table["spread"].map(lambda value: "" if pd.isna(value) else f" ± {value:.1f}")
        return (table["mean"].map("{:.1f}".format) + spread).set_axis(table.set_index(keys).index)

    keys = ["batch", "measure", "optimizer"]
    text = cells(ours)
    text += (" [" + cells(published) + "]").reindex(text.index, fill_value="")
    table = text.unstack().sort_index(ascending=[True, False])
    return table.rename(columns=lambda name: name if name == "SGD" else f"beta2 {name}").reset_index()


def _training_grid(table: pd.DataFrame) -> pd.DataFrame:
    return table[table["measure"] == "train"].pivot(index="batch", columns="optimizer", values="mean")


def transitions(table: pd.DataFrame) -> dict[int, tuple[float, float] | None]:
    """For each batch size, the last beta2 that fails below the best one, and the next. None if none fails."""
    found: dict[int, tuple[float, float] | None] = {}
    for batch, row in _training_grid(table).drop(columns="SGD").iterrows():
        values, best = [float(name) for name in row.index], row.argmax()
        failing = [index for index in range(best) if row.iloc[index] < row.max() - NEAR_BEST]
        found[batch] = (values[failing[-1]], values[failing[-1] + 1]) if failing else None
    return found


def verdicts(table: pd.DataFrame) -> list[str]:
    found = transitions(table)
    lines = [
        f"Batch {batch}: "
        + (f"the transition is between {span[0]} and {span[1]}." if span else "no beta2 tried fails.")
        for batch, span in found.items()
    ]
    edges = [span[1] if span else 0.0 for span in found.values()]
    rises = edges == sorted(edges, reverse=True) and edges[0] > edges[-1]
    return [
        f"A beta2 fails if its mean training accuracy is over {NEAR_BEST:g} points below that of a larger one.",
        *lines,
        f"Small beta2 fails: {'shown' if any(edges) else 'not shown'}.",
        f"The threshold rises as the batch shrinks: {'shown' if rises else 'not shown'}.",
    ]


def plot_tables(ours: pd.DataFrame, title: str) -> Figure:
    figure, axes = plt.subplots(1, 2, figsize=(10.5, 3.4), layout="constrained")
    for axis, table, heading in zip(axes, (ours, TABLE_2), (title, "Published, 100 epochs"), strict=True):
        grid = _training_grid(table)
        image = axis.imshow(grid, vmin=10, vmax=100, aspect="auto")
        for row, column in itertools.product(*map(range, grid.shape)):
            value = grid.iat[row, column]
            axis.text(column, row, f"{value:.1f}", ha="center", va="center", color="black" if value > 65 else "white")
        axis.set_xticks(range(grid.shape[1]), grid.columns)
        axis.set_yticks(range(len(grid)), grid.index)
        axis.set(title=heading, xlabel="beta2", ylabel="Batch size")
    figure.colorbar(image, ax=axes, label="Training accuracy, %")
    return figure
