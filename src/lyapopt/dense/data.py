"""Training data, checked once and laid out as the kernel reads it."""

import math
import sys
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from lyapopt.dense.net import DenseNet


class Data(NamedTuple):
    inputs: NDArray[Any]
    targets: NDArray[Any]
    row_weights: NDArray[Any]  # they sum to 1


def as_inputs(net: DenseNet, X: ArrayLike, columns: int | None = None, name: str = "X") -> NDArray[Any]:
    inputs = as_numbers(name, X, net.dtype)
    if inputs.ndim != 2 or 0 in inputs.shape:
        raise ValueError(f"{name} must have shape (rows, columns) and not be empty, got {inputs.shape}")
    if columns not in (None, inputs.shape[1]):
        raise ValueError(f"{name} has {inputs.shape[1]} columns, but the network has {columns} inputs")
    return inputs


def as_data(
    net: DenseNet, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None, like: Data | None = None
) -> Data:
    """`like` is the training data, when these are test data that must fit the same network."""
    prefix = "" if like is None else "the test "
    inputs = as_inputs(net, X, None if like is None else like.inputs.shape[1], f"{prefix}X")
    outputs = None if like is None else like.targets.shape[1]
    targets = _as_targets(net, f"{prefix}y", y, len(inputs), outputs)
    weights = as_row_weights(sample_weight, len(inputs))
    return Data(inputs, targets, (weights / weights.sum()).astype(net.dtype))


def gradient_unit(net: DenseNet, data: Data) -> float:
    """At most 1. Data in tiny units give tiny gradients long before they are fitted, however large the first was."""
    sizes = [np.abs(data.inputs).max(axis=0), *[np.ptp(data.targets, axis=0)] * (net.loss == "squared")]
    return max(math.prod(float((10 * size).min(where=size > 0, initial=1)) for size in sizes), sys.float_info.min)


def as_numbers(name: str, values: ArrayLike, dtype: Any, finite: bool = True) -> NDArray[Any]:
    try:
        if (kind := np.asarray(values).dtype.kind) in "cmM":
            raise TypeError("they are complex" if kind == "c" else "they are times, so first choose their unit")
        if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
            raise TypeError("some are masked")
        with np.errstate(over="ignore"):
            array = np.ascontiguousarray(values, dtype)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be a dense array of real numbers: {error}") from None
    if finite and not np.isfinite(array).all():
        row = np.argwhere(~np.isfinite(array))[0, 0]
        raise ValueError(f"{name} has a value that is NaN or infinite in {array.dtype}, first in row {row}")
    return array


def _as_targets(net: DenseNet, name: str, y: ArrayLike, rows: int, outputs: int | None) -> NDArray[Any]:
    targets = as_numbers(name, y, net.dtype)
    if targets.ndim > 2 or len(targets) != rows or targets.size == 0:
        raise ValueError(f"{name} must have shape ({rows},) or ({rows}, outputs), got {targets.shape}")
    targets = targets.reshape(rows, -1)
    if net.loss == "softmax" and targets.shape[1] == 1:
        targets = _one_hot(name, targets[:, 0], outputs)
    if net.loss != "squared" and (targets.min() < 0 or targets.max() > 1):
        raise ValueError(f"{name} must lie between 0 and 1 for the {net.loss} loss")
    if net.loss == "softmax":
        totals = targets.sum(axis=1, keepdims=True)
        if not np.allclose(totals, 1, atol=1e-4):
            raise ValueError(f"each row of {name} must sum to 1 for the softmax loss")
        targets = targets / totals
    if outputs not in (None, targets.shape[1]):
        raise ValueError(f"{name} has {targets.shape[1]} columns, but the network has {outputs} outputs")
    return targets


def _one_hot(name: str, labels: NDArray[Any], classes: int | None) -> NDArray[Any]:
    limit = classes or max(len(labels), 1000)
    if (labels % 1).any() or labels.min() < 0 or labels.max() >= limit:
        raise ValueError(f"{name} must hold class numbers 0, 1, 2, ... below {limit} for the softmax loss")
    if classes is None and labels.min() == labels.max():
        raise ValueError(f"{name} has only one class")
    return (labels[:, None] == np.arange(classes or labels.max() + 1)).astype(labels.dtype)


def as_row_weights(sample_weight: ArrayLike | None, rows: int) -> NDArray[Any]:
    weights = np.ones(rows) if sample_weight is None else as_numbers("sample_weight", sample_weight, np.float64)
    if weights.shape != (rows,):
        raise ValueError(f"sample_weight must have shape ({rows},), got {weights.shape}")
    if weights.min() < 0 or weights.max() == 0:
        raise ValueError("sample_weight must not be negative or all zero")
    return weights
