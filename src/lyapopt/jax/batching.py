"""Loops under vmap."""

from typing import Any

from jax.custom_batching import custom_vmap

from lyapopt.core.ops import Array, Scalar


@custom_vmap
def largest_of_batch(value: Scalar) -> Scalar:
    """Under vmap, one value for the whole batch. A loop that depends on it needs no select over its carry."""
    return value


@largest_of_batch.def_vmap
def _reduce_batch(size: int, batched: Any, value: Array) -> tuple[Scalar, bool]:
    return largest_of_batch(value.max(0) if batched[0] else value), False
