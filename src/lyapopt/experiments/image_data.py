"""MNIST and CIFAR-10."""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from lyapopt.experiments.tabular_data import download


class Images(NamedTuple):
    """Pixels are uint8, of shape (images, channels, height, width)."""

    x_train: NDArray[Any]
    y_train: NDArray[Any]
    x_test: NDArray[Any]
    y_test: NDArray[Any]

    def at_most(self, train: int, test: int) -> "Images":
        """A fixed random sample of each part: files may be sorted by class."""
        rows = [np.random.default_rng(0).permutation(len(y))[:most] for y, most in ((self[1], train), (self[3], test))]
        return Images(self.x_train[rows[0]], self.y_train[rows[0]], self.x_test[rows[1]], self.y_test[rows[1]])


class _Source(NamedTuple):
    openml_id: int
    training_images: int
    shape: tuple[int, int, int]
    files: tuple[str, ...]


_SOURCES = {
    "mnist": _Source(554, 60_000, (1, 28, 28), ("mnist.npz",)),
    "cifar10": _Source(40927, 50_000, (3, 32, 32), ("cifar10.npz", "cifar10-subset.npz")),
}


def load_images(name: str, folder: Path | None) -> Images:
    """From an .npz file in `folder`, with channels last as Keras saves them, or else from OpenML, cached."""
    source = _SOURCES[name]
    if folder is None:
        pixels, labels = download(name, source.openml_id, as_frame=False)
        x, y, cut = pixels.astype(np.uint8).reshape(-1, *source.shape), labels.astype(np.int64), source.training_images
        return Images(x[:cut], y[:cut], x[cut:], y[cut:])
    path = next((folder / file for file in source.files if (folder / file).is_file()), None)
    if path is None:
        raise FileNotFoundError(f"--data: {folder} has no {' or '.join(source.files)}")
    try:
        with np.load(path, allow_pickle=False) as arrays:
            parts = [_checked(arrays[f"x_{part}"], arrays[f"y_{part}"], source.shape) for part in ("train", "test")]
    except Exception as error:  # a damaged archive can raise almost anything
        raise ValueError(f"{path} must hold the arrays {', '.join(Images._fields)}: {error}") from error
    return Images(*parts[0], *parts[1])


def _checked(x: NDArray[Any], y: NDArray[Any], shape: tuple[int, int, int]) -> tuple[NDArray[Any], NDArray[Any]]:
    channels, *sides = shape
    x = x[..., None] if x.ndim == 3 else x
    if x.dtype != np.uint8 or x.shape[1:] != (*sides, channels) or len(x) < 2:
        raise ValueError(
            f"images must be uint8 of shape (n, {sides[0]}, {sides[1]}, {channels}), got {x.dtype} {x.shape}"
        )
    if y.size != len(x) or not np.isin(y, range(10)).all():
        raise ValueError("each image needs one label from 0 to 9")
    return np.ascontiguousarray(x.transpose(0, 3, 1, 2)), y.ravel().astype(np.int64)
