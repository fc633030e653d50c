"""The core's operations inside compiled code. Arrays are borrowed. Scalars are float64 whatever the vectors are."""

import math
from dataclasses import dataclass
from typing import Any

from lyapopt.core.ops import Array, PlainScalars
from lyapopt.dense import vector_products
from lyapopt.dense.bridge import Compiled
from lyapopt.dense.pointers import advanced
from lyapopt.dense.simd import copy, elementwise

_add = elementwise(lambda x, y: (x + y,))
_subtract = elementwise(lambda x, y: (x - y,))
_multiply = elementwise(lambda x, y: (x * y,))
_divide = elementwise(lambda x, y: (x / y,))
_root = elementwise(lambda x: (x.call("sqrt"),))


@dataclass(frozen=True)
class CompiledOps(Compiled, PlainScalars):
    def add(self, x: Array, y: Any, out: Array) -> Array:
        _add(len(out), (x, y, out))
        return out

    def subtract(self, x: Array, y: Array, out: Array) -> Array:
        _subtract(len(out), (x, y, out))
        return out

    def multiply(self, x: Array, y: Any, out: Array) -> Array:
        _multiply(len(out), (x, y, out))
        return out

    def divide(self, x: Array, y: Array, out: Array) -> Array:
        _divide(len(out), (x, y, out))
        return out

    def root(self, x: Array, out: Array) -> Array:
        _root(len(out), (x, out))
        return out

    shift = add
    scale = multiply

    def dot(self, x: Array, y: Array) -> float:
        return 1.0 * vector_products.dot(len(x), x.data, y.data)

    def matvec(self, matrix: Array, x: Array, rows: int, out: Array) -> Array:
        if rows == 0:
            copy(len(out), (0.0, out))
        vector_products.matvec(rows, len(x), matrix.data, x.data, out.data)
        return out

    def vecmat(self, x: Array, matrix: Array, rows: int, out: Array) -> Array:
        vector_products.vecmat(rows, len(out), x.data, matrix.data, out.data)
        return out

    def set_row(self, matrix: Array, index: int, x: Array, factor: float) -> Array:
        _multiply(len(x), (x, factor, advanced(matrix.data, index * len(x))))
        return matrix

    def set_column(self, matrix: Array, index: int, x: Array) -> Array:
        for row in range(len(x)):
            matrix.data[row * len(x) + index] = x.data[row]  # it is square
        return matrix

    def set_entry(self, x: Array, index: int, value: float) -> Array:
        x.data[index] = value
        return x

    def sqrt(self, value: float) -> float:
        return math.sqrt(value)

    def fetch(self, values: tuple[float, ...]) -> tuple[float, ...]:
        return values
