"""Users' pytrees: which leaves are traced, and the trained ones as one flat real vector."""

import functools
import itertools
import math
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from lyapopt.core.ops import Array


def is_array(leaf: Any) -> bool:
    return isinstance(leaf, jax.Array | np.ndarray | np.generic)


@functools.partial(jax.tree_util.register_dataclass, data_fields=["leaves"], meta_fields=["rest", "structure"])
@dataclass(frozen=True)
class Split:
    """A pytree that can cross `jit` whatever its leaves: the chosen ones are traced, and the rest are static."""

    leaves: list[Any]
    rest: tuple[Any, ...]
    structure: Any

    @classmethod
    def of(cls, tree: Any) -> "Split":
        leaves, structure = jax.tree.flatten(tree)
        # As for `jax.grad`, a Python float is a number to trace. In an Equinox module it is a setting.
        chosen = [
            is_array(leaf) or (isinstance(leaf, float | complex) and not _is_equinox(node))
            for node in jax.tree.leaves(tree, is_leaf=_is_equinox)
            for leaf in jax.tree.leaves(node)
        ]
        rest = tuple(None if traced else leaf for leaf, traced in zip(leaves, chosen, strict=True))
        return cls(list(itertools.compress(leaves, chosen)), rest, structure)

    def join(self, leaves: list[Any] | None = None) -> Any:
        chosen = iter(self.leaves if leaves is None else leaves)
        return self.structure.unflatten([next(chosen) if static is None else static for static in self.rest])


def split_params(params: Any) -> Split:
    split = Split.of(params)
    for path, leaf in jax.tree_util.tree_leaves_with_path(params, is_leaf=_is_equinox):
        if type(leaf) is int:  # left alone, it would make a run converge without it
            name = f"params{jax.tree_util.keystr(path)}"
            raise ValueError(f"{name} is the integer {leaf}: write {leaf}.0 to train it, or pass it in args")
    if not any(np.size(leaf) for leaf in split.leaves if _is_trained(leaf)):
        raise ValueError("params has nothing to train: it needs a non-empty array of floats")
    return split


class Flattener:
    """Made inside a trace. Arrays of integers, and random keys, are held fixed."""

    def __init__(self, params: Split) -> None:
        self.params = params
        self._trained = [jnp.asarray(leaf) for leaf in params.leaves if _is_trained(leaf)]
        self.trains_every_leaf = len(self._trained) == len(params.leaves)
        reals = [jnp.finfo(leaf.dtype) for leaf in self._trained]
        self.dtype = jnp.result_type(jnp.float32, *(real.dtype for real in reals))
        self.precision = max(float(real.eps) for real in reals)
        self.rounds = any(real.dtype != self.dtype for real in reals)  # the vector holds more digits than the tree

    def flatten(self, leaves: list[Any] | None = None) -> Array:
        parts = []
        for leaf, own in zip(self.params.leaves if leaves is None else leaves, self.params.leaves, strict=True):
            if _is_trained(own):
                parts.append(jnp.ravel(jnp.stack([leaf.real, leaf.imag], -1) if jnp.iscomplexobj(leaf) else leaf))
        return jnp.concatenate(parts, dtype=self.dtype)

    def resumed(self, state: Mapping[str, Any] | None) -> Array:
        """The vector, with the saved extra digits of the entries that still round to the tree's."""
        vector = self.flatten()
        if not self.rounds or state is None or np.shape(state.get("params", ())) != vector.shape:
            return vector
        saved = jnp.asarray(state["params"], self.dtype)
        return jnp.where(self.flatten(self.leaves(saved)) == vector, saved, vector)

    def leaves(self, vector: Array) -> list[Any]:
        sizes = [math.prod(leaf.shape) * (1 + jnp.iscomplexobj(leaf)) for leaf in self._trained]
        parts = (
            _shaped(part, leaf)
            for part, leaf in zip(jnp.split(vector, np.cumsum(sizes)[:-1]), self._trained, strict=True)
        )
        return [next(parts) if _is_trained(leaf) else leaf for leaf in self.params.leaves]

    def unflatten(self, vector: Array) -> Any:
        return self.params.join(self.leaves(vector))


def _is_equinox(node: Any) -> bool:
    return "equinox" in sys.modules and isinstance(node, sys.modules["equinox"].Module)


def _is_trained(leaf: Any) -> bool:
    return jnp.issubdtype(leaf.dtype, jnp.inexact) if is_array(leaf) else True


def _shaped(part: Array, leaf: Array) -> Array:
    if jnp.iscomplexobj(leaf):
        part = jax.lax.complex(part[::2], part[1::2])
    return part.reshape(leaf.shape).astype(leaf.dtype)
