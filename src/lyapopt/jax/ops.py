"""The core's operations on traced arrays. Vectors keep their dtype; scalars take JAX's widest."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.custom_batching import custom_vmap

from lyapopt.core.ops import Array, Scalar

BLOCK_ROWS = 25
_EXACT = lax.Precision.HIGHEST  # accelerators otherwise multiply float32 with fewer digits


@custom_vmap
def largest_of_batch(value: Scalar) -> Scalar:
    """Under vmap, one value for the whole batch. A loop that depends on it needs no select over its carry."""
    return value


@largest_of_batch.def_vmap
def _reduce_batch(size: int, batched: Any, value: Array) -> tuple[Scalar, bool]:
    return largest_of_batch(value.max(0) if batched[0] else value), False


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
        return jnp.dot(x, y, precision=_EXACT).astype(float)

    def matvec(self, matrix: Array, x: Array, rows: Scalar, out: Array) -> Array:
        return jnp.where(jnp.arange(len(matrix)) < rows, jnp.dot(matrix, x, precision=_EXACT), 0)

    def vecmat(self, x: Array, matrix: Array, rows: Scalar, out: Array) -> Array:
        return jnp.dot(jnp.where(jnp.arange(len(matrix)) < rows, x, 0), matrix, precision=_EXACT)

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

    def fetch(self, values: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
        return values

    def _set(self, matrix: Array, index: Scalar, x: Array, axis: int) -> Array:
        old = lax.dynamic_index_in_dim(matrix, index, axis, keepdims=False)
        return lax.dynamic_update_index_in_dim(matrix, jnp.where(self.writing, x, old), index, axis)


def like(template: Any, tree: Any) -> Any:
    """`tree` with the dtypes of `template`, so that a loop's carry keeps its type."""
    return jax.tree.map(lambda old, new: jnp.asarray(new, jnp.result_type(old)), template, tree)
