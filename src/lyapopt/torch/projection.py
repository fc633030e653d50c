"""Training paths on a plane, over the loss there."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from lyapopt.core import checks
from lyapopt.torch.layout import Layout
from lyapopt.torch.side_effects import Snapshot

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MARGIN = 0.15


@dataclass(frozen=True, repr=False)
class Projection:
    """Lengths are Euclidean, in parameter space, from the first path's start.

    Attributes:
        paths: for each name, the coordinates of its snapshots, of shape (snapshots, 2).
        distances: for each name, how far each snapshot is from the plane. The picture holds where they are small.
        x, y, losses: `losses[i, j]` is the loss on the plane at (x[j], y[i]).
    """

    paths: dict[str, NDArray[Any]]
    distances: dict[str, NDArray[Any]]
    x: NDArray[Any]
    y: NDArray[Any]
    losses: NDArray[Any]

    def plot(self, axis: Any = None) -> "Figure":
        import matplotlib.pyplot as plt
        from matplotlib.colors import LogNorm

        axis = axis or plt.subplots(figsize=(6.5, 5), layout="constrained")[1]
        losses = np.ma.masked_invalid(self.losses)
        style: dict[str, Any] = {"levels": 24}
        if 0 < 10 * losses.min() < losses.max():
            style = {"levels": np.geomspace(losses.min(), losses.max(), 25), "norm": LogNorm()}
        surface = axis.contourf(self.x, self.y, losses, cmap="bone", **style)
        axis.figure.colorbar(surface, ax=axis, label="Loss on the plane", format="%.3g")
        lines = []
        for index, path in enumerate(self.paths.values()):
            lines += axis.plot(*path.T, ".-", color=f"C{index + 1}")
            axis.plot(*path[0], "o", color="white", markeredgecolor="black")
            axis.plot(*path[-1], "*", color=f"C{index + 1}", markeredgecolor="black", markersize=14)
        for text in axis.legend(lines, map(str, self.paths), title="Circle: start. Star: end.").get_texts():
            text.set_parse_math(False)
        axis.set(xlabel="Distance in parameter space", ylabel="Distance in parameter space")
        return axis.figure


def snapshot(model: torch.nn.Module) -> Tensor:
    """A flat copy, on the CPU, of the parameters that are being trained."""
    return _layout(model).read().cpu()


def project_paths(
    model: torch.nn.Module, loss: Callable[[], Any], paths: Mapping[str, Any], resolution: int = 25
) -> Projection:
    """Project training paths on a plane, and evaluate the loss over it.

    With two paths, the plane goes through the first one's start and both ends. With any other number, it is the
    plane through that start which is nearest to all the snapshots. The model is left as it was.

    Args:
        loss: returns the loss of `model` as it stands. Every point gets the same random numbers and buffers.
            Gradients stay on, as a PINN needs: use `torch.no_grad` in it if you do not.
        paths: for each name, a list of `snapshot(model)`. A path ends before its first non-finite snapshot.
        resolution: the loss is evaluated this many times, squared.
    """
    layout, resolution = _layout(model), checks.count("resolution", resolution, 2)
    original = layout.read()
    if not isinstance(paths, Mapping) or not paths:
        raise ValueError("paths must be a dictionary from each path's name to its snapshots")
    points = {name: _finite_part(name, path, len(original)) for name, path in paths.items()}
    origin = next(iter(points.values()))[0].clone()
    moves = {name: path.sub_(origin) for name, path in points.items()}
    axes = _axes(list(moves.values()))
    on_plane = {name: move @ axes.T for name, move in moves.items()}
    distances = {name: (move - on_plane[name] @ axes).norm(dim=1).numpy() for name, move in moves.items()}
    low, high = torch.cat(list(on_plane.values())).aminmax(dim=0)
    x, y = np.linspace((low - MARGIN * (high - low)).numpy(), (high + MARGIN * (high - low)).numpy(), resolution).T

    losses, unchanged = np.empty((resolution, resolution)), Snapshot(layout.device, model)
    trial = torch.empty_like(original)
    try:
        for row, column in np.ndindex(losses.shape):
            with torch.no_grad():
                layout.write(trial.copy_(origin + x[column] * axes[0] + y[row] * axes[1]))
            losses[row, column] = torch.as_tensor(loss(), dtype=torch.float64).item()
            unchanged.restore_generators()
            unchanged.restore_buffers()
    finally:
        unchanged.restore_generators()
        unchanged.restore_buffers()
        with torch.no_grad():
            layout.write(original)
    return Projection({name: path.numpy() for name, path in on_plane.items()}, distances, x, y, losses)


def _layout(model: torch.nn.Module) -> Layout:
    params = [param.detach() for param in model.parameters() if param.requires_grad]
    return Layout(params, list(range(len(params))))


def _finite_part(name: str, path: Any, size: int) -> Tensor:
    rows = [torch.as_tensor(row).detach().cpu().double() for row in path]
    if not rows or any(row.shape != (size,) for row in rows):
        raise ValueError(f"paths[{name!r}] must be a list of snapshot(model), each of {size} numbers")
    finite = int(torch.stack([row.isfinite().all() for row in rows]).cumprod(0).sum())
    if not finite:
        raise ValueError(f"paths[{name!r}] starts at a point that is not finite")
    return torch.stack(rows[:finite])


def _axes(moves: list[Tensor]) -> Tensor:
    """Two orthonormal rows."""
    ends = [torch.stack([move[-1] for move in moves])] if len(moves) == 2 else []
    for anchors in (*ends, torch.cat(moves)):
        _, lengths, directions = torch.linalg.svd(anchors, full_matrices=False)
        if len(lengths) > 1 and lengths[1] > 1e-7 * lengths[0]:
            return directions[:2] * torch.where(directions[:2] @ moves[0][-1] < 0, -1.0, 1.0)[:, None]
    raise ValueError(
        "the snapshots lie on one line, which fixes no plane: take more of them, each with snapshot(model)"
    )
