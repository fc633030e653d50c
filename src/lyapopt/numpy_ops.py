"""The core's operations on NumPy arrays, with Python floats for scalars."""

import math
from typing import Any

import numpy as np

from lyapopt.core.ops import Array, Ops


class NumpyOps:
    # The ufuncs themselves: on a cheap objective a wrapper would cost as much as the arithmetic.
    add = shift = np.add
    multiply = scale = np.multiply
    subtract = np.subtract
    divide = np.divide
    root = np.sqrt
    sqrt = math.sqrt
    minimum = min
    maximum = max
    may_hold = bool
    fetch = tuple

    @staticmethod
    def zeros(like: Array, shape: tuple[int, ...]) -> Array:
        return np.zeros(shape, like.dtype)

    @staticmethod
    def dot(x: Array, y: Array) -> float:
        return float(x.dot(y))

    @staticmethod
    def matvec(matrix: Array, x: Array, rows: int, out: Array) -> Array:
        if not rows:
            out.fill(0)
        matrix[:rows].dot(x, out[:rows])
        return out

    @staticmethod
    def vecmat(x: Array, matrix: Array, rows: int, out: Array) -> Array:
        return x[:rows].dot(matrix[:rows], out)

    @staticmethod
    def set_row(matrix: Array, index: int, x: Array, factor: float) -> Array:
        np.multiply(x, factor, matrix[index])
        return matrix

    @staticmethod
    def set_column(matrix: Array, index: int, x: Array) -> Array:
        matrix[:, index] = x
        return matrix

    @staticmethod
    def set_entry(x: Array, index: int, value: float) -> Array:
        x[index] = value
        return x

    @staticmethod
    def select(condition: bool, if_true: Any, if_false: Any) -> Any:
        return if_true if condition else if_false


_ops: Any = NumpyOps()
NUMPY_OPS: Ops = _ops
