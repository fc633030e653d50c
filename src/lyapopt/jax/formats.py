"""The format of an Optax state. Under jit only keys can be checked, and checkpointers keep only arrays."""

from typing import Any

import jax.numpy as jnp

from lyapopt.core import checks


def format_mark(name: str, version: int) -> dict[str, Any]:
    return {f"{name} {version}": jnp.asarray(version, jnp.int32)}


def require_format(mark: dict[str, Any], name: str, newest: int) -> None:
    saved_name, _, version = next(iter(mark)).rpartition(" ")
    checks.version("state", int(version), newest)
    if saved_name != name:
        raise ValueError(f"state belongs to the method {saved_name!r}, not {name!r}: pass the same method")
