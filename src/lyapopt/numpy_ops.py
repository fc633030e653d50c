"""The core's operations on NumPy arrays, with Python floats for scalars."""

import math
from typing import Any

import numpy as np

from lyapopt.core.ops import Array, Ops, PlainScalars


class NumpyOps(PlainScalars):
    # The ufuncs themselves: on a cheap objective a wrapper would cost as much as the arithmetic.
    add = shift = np.add
    multiply = scale = np.multiply
    subtract = np.subtract
    divide = np.divide
    root = np.sqrt
    sqrt = math.sqrt
    fetch = tuple

    def zeros(self, like: Array, shape: tuple[int, ...]) -> Array:
        return np.zeros(shape, like.dtype)

    def dot(self, x: Array, y: Array) -> float:
        return float(x.dot(y))

    def matvec(self, matrix: Array, x: Array, rows: int, out: Array) -> Array:
        if not rows:
            out.fill(0)
        matrix[:rows].dot(x, out[:rows])
        return out

    def vecmat(self, x: Array, matrix: Array, rows: int, out: Array) -> Array:
        return x[:rows].dot(matrix[:rows], out)

    def set_row(self, matrix: Array, index: int, x: Array, factor: float) -> Array:
        np.multiply(x, factor, matrix[index])
        return matrix

    def set_column(self, matrix: Array, index: int, x: Array) -> Array:
        matrix[:, index] = x
        return matrix

    def set_entry(self, x: Array, index: int, value: float) -> Array:
        x[index] = value
        return x


_ops: Any = NumpyOps()
NUMPY_OPS: Ops = _ops
