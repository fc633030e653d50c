"""Argument checks whose errors name the argument."""

import math
import numbers
from typing import Any


def real(name: str, value: Any, low: float, high: float = math.inf, *, closed: bool = False) -> float:
    """`value` as a float in (low, high), or in [low, high) if `closed`."""
    try:
        number = math.nan if isinstance(value, str | bool) else float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not (low < number < high or (closed and number == low)):
        interval = f"{'[' if closed else '('}{low:g}, {high:g})"
        raise ValueError(f"{name} must be a number in {interval}, got {value!r}")
    return number


def count(name: str, value: Any, least: int) -> int:
    """`value` as an integer. Whole floats pass, since people write 1e5."""
    whole = isinstance(value, numbers.Real) and math.isfinite(value) and value % 1 == 0
    if isinstance(value, bool) or not whole or value < least:
        raise ValueError(f"{name} must be a whole number, at least {least}, got {value!r}")
    return int(value)


def pair(name: str, value: Any) -> tuple[Any, Any]:
    try:
        first, second = value
    except (TypeError, ValueError):
        raise ValueError(f"{name} must be a pair of numbers, got {value!r}") from None
    return first, second


def version(name: str, saved: Any, newest: int) -> None:
    """The format of something that was saved."""
    if count(f"the version of {name}", saved, 1) > newest:
        raise ValueError(f"{name} has format version {saved}, from a newer lyapopt: upgrade to resume it")
