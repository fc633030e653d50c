"""The core's operations inside compiled code. Scalars are float64 whatever the vectors are."""

import math
from dataclasses import dataclass
from typing import Any

from lyapopt.core.ops import Array
from lyapopt.dense.bridge import Compiled
from lyapopt.dense.compilation import helper
from lyapopt.dense.simd import elementwise

_add = elementwise(lambda x, y: (x + y,))
_subtract = elementwise(lambda x, y: (x - y,))
_multiply = elementwise(lambda x, y: (x * y,))
_divide = elementwise(lambda x, y: (x / y,))
_root = elementwise(lambda x: (x.call("sqrt"),))


@helper(fastmath={"reassoc", "contract"})
def _dot(x: Array, y: Array) -> float:
    total = x.dtype.type(0)
    for index in range(len(x)):
        total += x[index] * y[index]
    return 1.0 * total


@dataclass(frozen=True)
class CompiledOps(Compiled):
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
        return _dot(x, y)

    def sqrt(self, value: float) -> float:
        return math.sqrt(value)

    def minimum(self, a: Any, b: Any) -> Any:
        return b if b < a else a

    def maximum(self, a: Any, b: Any) -> Any:
        return b if b > a else a

    def select(self, condition: bool, if_true: Any, if_false: Any) -> Any:
        return if_true if condition else if_false

    def fetch(self, values: tuple[float, ...]) -> tuple[float, ...]:
        return values
