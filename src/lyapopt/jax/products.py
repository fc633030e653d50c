"""Products with a matrix of which only the first `rows` matter. A CPU gains by skipping the rest of a large one."""

import functools

import jax
import jax.numpy as jnp
from jax import lax

from lyapopt.core.ops import Array, Scalar
from lyapopt.jax.batching import largest_of_batch

BLOCK_ROWS = 8
LARGE = 200_000  # elements

dot = functools.partial(jnp.dot, precision=lax.Precision.HIGHEST)  # accelerators otherwise drop digits of float32


def matvec(matrix: Array, x: Array, rows: Scalar) -> Array:
    if not _skips(matrix):
        return dot(matrix, x)

    def write_block(block: Scalar, out: Array) -> Array:
        first = block * BLOCK_ROWS  # both slices move back alike where the last block would overhang
        return lax.dynamic_update_slice_in_dim(
            out, dot(lax.dynamic_slice_in_dim(matrix, first, BLOCK_ROWS), x), first, 0
        )

    blocks = _blocks(rows)
    return lax.cond(
        2.5 * BLOCK_ROWS * blocks < len(matrix),  # XLA copies each block, at that cost
        lambda: lax.fori_loop(0, blocks, write_block, jnp.zeros_like(matrix[:, 0])),
        lambda: dot(matrix, x),
    )


def vecmat(x: Array, matrix: Array, rows: Scalar) -> Array:
    """`x` is zero after `rows`."""
    if not _skips(matrix):
        return dot(x, matrix)
    padded = jnp.pad(x, (0, BLOCK_ROWS))

    def add_block(block: Scalar, total: Array) -> Array:
        for row in range(BLOCK_ROWS):
            index = (block * BLOCK_ROWS + row).astype(jnp.uint32)
            total += lax.dynamic_index_in_dim(padded, index, 0) * lax.dynamic_index_in_dim(matrix, index, 0, False)
        return total

    return lax.fori_loop(0, _blocks(rows), add_block, jnp.zeros_like(matrix[0]))


def _skips(matrix: Array) -> bool:
    return matrix.size > LARGE and len(matrix) > 4 * BLOCK_ROWS and jax.default_backend() == "cpu"


def _blocks(rows: Scalar) -> Scalar:
    return (largest_of_batch(jnp.asarray(rows)) + BLOCK_ROWS - 1) // BLOCK_ROWS
