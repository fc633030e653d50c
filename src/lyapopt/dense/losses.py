"""Each loss sums over a tile of rows, in float64, and leaves its derivatives in the last layer's slopes."""

import math
from typing import Any

from lyapopt.dense.compilation import helper
from lyapopt.dense.elementary import exp, log1p_of_fraction
from lyapopt.dense.layout import BINARY, SQUARED
from lyapopt.dense.pointers import advanced
from lyapopt.dense.simd import Lanes, elementwise

_exp = elementwise(lambda z: (exp(z),))


def _binary(logit: Lanes, target: Lanes) -> tuple[Lanes, Lanes]:
    """The cross-entropy and its slope. Seen from the likelier class, nothing cancels when the fit is close."""
    size = logit.call("fabs")
    small, miss = exp(0 - size), (1 - target).where(logit < 0, target)
    slope = miss - small / (1 + small)
    return miss * size + log1p_of_fraction(small), slope.where(logit < 0, 0 - slope)


_binary_terms = elementwise(_binary, outputs=2)


@helper(fastmath={"reassoc", "contract"})
def _weighted_sum(rows: int, stride: int, terms: Any, slopes: Any, weights: Any) -> float:
    """It weights the slopes too."""
    total = 0.0
    for row in range(rows):
        total += 1.0 * weights[row] * terms[row * stride]
        slopes[row * stride] *= weights[row]
    return total


@helper(fastmath={"reassoc", "contract"})
def _single_squared_error(rows: int, values: Any, slopes: Any, targets: Any, weights: Any) -> float:
    """The usual case, contiguous so that it vectorises."""
    total = 0.0
    for row in range(rows):
        residual = values[row] - targets[row]
        weighted = weights[row] * residual
        total += 0.5 * weighted * residual
        slopes[row] *= weighted
    return total


@helper
def tile_loss(
    loss: int, rows: int, units: int, stride: int, values: Any, slopes: Any, targets: Any, weights: Any
) -> float:
    total = 0.0
    if loss == SQUARED and stride == 1:
        total = _single_squared_error(rows, values, slopes, targets, weights)
    elif loss == SQUARED:
        for unit in range(units):
            for row in range(rows):
                cell = row * stride + unit
                residual = values[cell] - targets[row * units + unit]
                weighted = weights[row] * residual
                total += 0.5 * weighted * residual
                slopes[cell] *= weighted
    elif loss == BINARY:
        for unit in range(units):
            for row in range(rows):
                slopes[row * stride + unit] = targets[row * units + unit]  # laid out as the logits
        _binary_terms(rows * stride, (values, slopes, values, slopes))
        for unit in range(units):
            total += _weighted_sum(rows, stride, advanced(values, unit), advanced(slopes, unit), weights)
    else:
        for row in range(rows):
            first = row * stride
            peak = values[first]
            for cell in range(first, first + units):
                peak = values[cell] if values[cell] > peak else peak
            for cell in range(first, first + units):
                values[cell] -= peak
        _exp(rows * stride, (values, slopes))
        for row in range(rows):
            first, mass, peaks, picked = row * stride, 0.0, 0.0, 0.0
            for unit in range(units):
                # The peak's term is 1; summing the rest apart keeps a tiny loss accurate.
                at_peak = values[first + unit] == 0
                peaks += 1.0 if at_peak else 0.0
                mass += 0.0 if at_peak else slopes[first + unit]
                picked += targets[row * units + unit] * values[first + unit]
            total += weights[row] * (math.log1p(mass + (peaks - 1.0)) - picked)
            normaliser = 1.0 / (mass + peaks)
            for unit in range(units):
                probability = slopes[first + unit] * normaliser
                slopes[first + unit] = weights[row] * (probability - targets[row * units + unit])
    return total
