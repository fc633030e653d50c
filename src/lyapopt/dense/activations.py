"""Each activation gives its value and its slope."""

from typing import Any

from lyapopt.dense import elementary
from lyapopt.dense.compilation import helper
from lyapopt.dense.layout import GELU, RELU, SIGMOID, SINE, TANH
from lyapopt.dense.simd import Lanes, elementwise


def tanh(z: Lanes) -> tuple[Lanes, Lanes]:
    value = elementary.tanh(z)
    return value, 1 - value * value


def sigmoid(z: Lanes) -> tuple[Lanes, Lanes]:
    numerator, denominator = elementary.exp_fraction(0 - z)
    value = denominator / (denominator + numerator)
    return value, value * (1 - value)


def gelu(z: Lanes) -> tuple[Lanes, Lanes]:
    """z sigmoid(1.702 z), the approximation that Bensaid et al. use."""
    gate, gate_slope = sigmoid(1.702 * z)
    return z * gate, gate + z * (1.702 * gate_slope)


def relu(z: Lanes) -> tuple[Lanes, Lanes]:
    # Adding zero keeps LLVM from writing in place with a masked store, which is slow on AMD processors.
    return z.where(z < 0, 0) + 0, z.like(0).where(z > 0, 1)


def identity(z: Lanes) -> tuple[Lanes, Lanes]:
    return z, z.like(1)


_tanh, _sigmoid, _gelu, _relu, _sine, _identity = (
    elementwise(formula, outputs=2) for formula in (tanh, sigmoid, gelu, relu, elementary.sin_cos, identity)
)


@helper
def activate(activation: int, size: int, values: Any, slopes: Any) -> None:
    """Replace `values` by their activations, and write the slopes."""
    operands = (values, values, slopes)
    if activation == TANH:
        _tanh(size, operands)
    elif activation == GELU:
        _gelu(size, operands)
    elif activation == RELU:
        _relu(size, operands)
    elif activation == SIGMOID:
        _sigmoid(size, operands)
    elif activation == SINE:
        _sine(size, operands)
    else:
        _identity(size, operands)
