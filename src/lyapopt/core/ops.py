"""The few operations that differ by array library. Each driver hands the core its own set."""

import math
from typing import Any, Protocol

Array = Any
Scalar = Any
"""A Python number, or a zero-dimensional array that may be traced or live on a device."""


class Ops(Protocol):
    """Vector operations return their result and may use `out` to hold it. `out` may be an operand."""

    def zeros(self, like: Array, shape: tuple[int, ...], /) -> Array: ...
    def add(self, x: Array, y: Array, out: Array, /) -> Array: ...
    def subtract(self, x: Array, y: Array, out: Array, /) -> Array: ...
    def multiply(self, x: Array, y: Array, out: Array, /) -> Array: ...
    def divide(self, x: Array, y: Array, out: Array, /) -> Array: ...
    def root(self, x: Array, out: Array, /) -> Array: ...
    def scale(self, x: Array, factor: Scalar, out: Array, /) -> Array: ...
    def shift(self, x: Array, offset: Scalar, out: Array, /) -> Array: ...
    def dot(self, x: Array, y: Array, /) -> Scalar: ...

    def matvec(self, matrix: Array, x: Array, rows: Scalar, out: Array, /) -> Array:
        """matrix[:rows] @ x, in the first entries of the result. The others are as in `out`, or zero.

        With no rows all are zero, so that a restart clears whatever overflowed.
        """

    def vecmat(self, x: Array, matrix: Array, rows: Scalar, out: Array, /) -> Array:
        """x[:rows] @ matrix[:rows]."""

    # These three change their first argument in place where the library allows it.
    def set_row(self, matrix: Array, index: Scalar, x: Array, factor: Scalar, /) -> Array: ...
    def set_column(self, matrix: Array, index: Scalar, x: Array, /) -> Array: ...
    def set_entry(self, x: Array, index: Scalar, value: Scalar, /) -> Array: ...

    def sqrt(self, value: Scalar, /) -> Scalar: ...
    def minimum(self, a: Scalar, b: Scalar, /) -> Scalar: ...
    def maximum(self, a: Scalar, b: Scalar, /) -> Scalar: ...

    def select(self, condition: Scalar, if_true: Scalar, if_false: Scalar, /) -> Scalar:
        """Both arms are evaluated, so neither may divide by zero."""

    def may_hold(self, condition: Scalar, /) -> bool:
        """The condition, or True if it is traced. It only skips work, which must be harmless where it is false."""

    def fetch(self, values: tuple[Scalar, ...], /) -> tuple[Scalar, ...]:
        """Bring scalars to where the search runs, in one transfer."""


class PlainScalars:
    """For drivers whose scalars are plain numbers. These are faster than the builtins, which parse their arguments."""

    def minimum(self, a: Scalar, b: Scalar) -> Scalar:
        return b if b < a else a

    def maximum(self, a: Scalar, b: Scalar) -> Scalar:
        return b if b > a else a

    def select(self, condition: Scalar, if_true: Scalar, if_false: Scalar) -> Scalar:
        return if_true if condition else if_false

    def may_hold(self, condition: Scalar) -> bool:
        return bool(condition)


def is_finite(value: Scalar) -> Scalar:
    return abs(value) < math.inf


def negate(condition: Scalar) -> Scalar:
    """`not` cannot be traced, and `~` is no negation on Python's booleans."""
    return condition ^ True


def ratio(ops: Ops, top: Scalar, bottom: Scalar) -> Scalar:
    """Zero where the bottom is not positive."""
    return top / ops.select(bottom > 0, bottom, math.inf)
