"""Training paths amplify rounding. So data that mean the same are made the same, bit for bit."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.preprocessing import StandardScaler

_GRID = 2.0**26  # steps in one standard deviation
_FEW_INPUTS = 50


def distinct_rows(X: NDArray[Any], y: NDArray[Any], weights: NDArray[Any]) -> tuple[NDArray[Any], ...]:
    """Sorted, with repeats merged into weights and rows of no weight left out."""
    used = weights > 0
    rows = np.hstack([X, y])[used] + 0.0  # no negative zero
    _, firsts, positions = np.unique(_sort_keys(rows), return_index=True, return_inverse=True)
    return rows[firsts, : X.shape[1]], rows[firsts, X.shape[1] :], np.bincount(positions, weights[used])


def _sort_keys(rows: NDArray[Any]) -> NDArray[Any]:
    """Bytes that sort as the rows of float64 do. They compare several times as fast as `np.unique(axis=0)`."""
    bits = rows.view(np.int64)
    keys = (bits ^ (bits >> 63 | np.iinfo(np.int64).min)).astype(">i8", order="C")
    return keys.view(f"V{8 * rows.shape[1]}").ravel()


class Scaling(NamedTuple):
    mean: NDArray[Any]
    scale: NDArray[Any]
    active: bool

    @classmethod
    def fit(cls, columns: NDArray[Any], weights: NDArray[Any], active: bool) -> "Scaling":
        if not active:
            return cls(np.zeros(columns.shape[1]), np.ones(columns.shape[1]), False)
        scaler = StandardScaler().fit(columns, sample_weight=weights)
        return cls(scaler.mean_, scaler.scale_, True)

    def apply(self, columns: NDArray[Any]) -> NDArray[Any]:
        return (columns - self.mean) / self.scale

    def for_training(self, columns: NDArray[Any]) -> NDArray[Any]:
        """Without the last digits, which depend on the units."""
        return np.round(self.apply(columns) * _GRID) / _GRID if self.active else columns


def split_repeats(X: NDArray[Any], y: NDArray[Any], weights: NDArray[Any], share: float, seed: int) -> list[Any] | None:
    """Rows to fit and rows to hold out, where a few inputs recur many times; otherwise None.

    Holding out whole distinct rows would there hide every copy of a case, or of one of its labels.
    """
    inputs = 1 + np.diff(X, axis=0).any(axis=1).sum()  # the rows are sorted
    if (weights % 1).any() or weights.sum() < 4 * inputs or (inputs > 0.9 * len(X) and inputs > _FEW_INPUTS):
        return None
    held = np.random.default_rng(seed).binomial(weights.astype(np.int64), share)
    parts = [(X[part > 0], y[part > 0], part[part > 0].astype(float)) for part in (weights - held, held)]
    return parts if all(len(part[0]) for part in parts) else None
