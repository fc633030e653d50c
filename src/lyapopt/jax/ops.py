"""The core's operations on traced arrays. Vectors keep their dtype; scalars take JAX's widest."""

from typing import Any

import jax
import jax.numpy as jnp

from lyapopt.core.ops import Array, Scalar
from lyapopt.jax import products


class TracedOps:
    """Writes in place happen only where `writing` holds. So a ring is never selected as a whole."""

    def __init__(self, writing: Scalar = True) -> None:
        self.writing = writing

    sqrt: Any = staticmethod(jnp.sqrt)

    def zeros(self, like: Array, shape: tuple[int, ...]) -> Array:
        return jnp.zeros(shape, like.dtype)

    def add(self, x: Array, y: Scalar, out: Array) -> Array:
        return x + jnp.asarray(y, x.dtype)

    def subtract(self, x: Array, y: Array, out: Array) -> Array:
        return x - y

    def multiply(self, x: Array, y: Scalar, out: Array) -> Array:
        return x * jnp.asarray(y, x.dtype)

    def divide(self, x: Array, y: Array, out: Array) -> Array:
        return x / y

    def root(self, x: Array, out: Array) -> Array:
        return jnp.sqrt(x)

    shift = add
    scale = multiply

    def dot(self, x: Array, y: Array) -> Scalar:
        return products.dot(x, y).astype(float)

    def matvec(self, matrix: Array, x: Array, rows: Scalar, out: Array) -> Array:
        return jnp.where(jnp.arange(len(matrix)) < rows, products.matvec(matrix, x, rows), 0)

    def vecmat(self, x: Array, matrix: Array, rows: Scalar, out: Array) -> Array:
        return products.vecmat(jnp.where(jnp.arange(len(matrix)) < rows, x, 0), matrix, rows)

    def set_row(self, matrix: Array, index: Scalar, x: Array, factor: Scalar) -> Array:
        return self._set(matrix, index, self.scale(x, factor, x), 0)

    def set_column(self, matrix: Array, index: Scalar, x: Array) -> Array:
        return self._set(matrix, index, x, 1)

    def set_entry(self, x: Array, index: Scalar, value: Scalar) -> Array:
        return jnp.where(jnp.arange(len(x)) == index, value, x)

    def minimum(self, a: Scalar, b: Scalar) -> Scalar:
        return jnp.where(b < a, b, a)

    def maximum(self, a: Scalar, b: Scalar) -> Scalar:
        return jnp.where(b > a, b, a)

    def select(self, condition: Scalar, if_true: Scalar, if_false: Scalar) -> Scalar:
        return jnp.where(condition, if_true, if_false)

    def may_hold(self, condition: Scalar) -> bool:
        return True

    def fetch(self, values: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
        return values

    def _set(self, matrix: Array, index: Scalar, x: Array, axis: int) -> Array:
        index = jnp.where(self.writing, index, matrix.shape[axis])
        x = jnp.where(jnp.isfinite(x), x, 0)  # a forgotten row is still multiplied, by zero
        return matrix.at[(slice(None),) * axis + (index,)].set(x, mode="drop")


def like(template: Any, tree: Any) -> Any:
    """`tree` with the dtypes of `template`, so that a loop's carry keeps its type."""
    return jax.tree.map(lambda old, new: jnp.asarray(new, jnp.result_type(old)), template, tree)
