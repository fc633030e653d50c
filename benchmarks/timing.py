"""Shared by the benchmarks: one core, a fair clock, plain tables."""

import math
import os
import time
from collections.abc import Callable, Iterable, Sequence


def use_one_core() -> None:
    """Call before importing NumPy, JAX or torch: they size their thread pools on import."""
    for name in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
        os.environ[name] = "1"
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def seconds(call: Callable[[], object]) -> float:
    began = time.perf_counter()
    call()
    return time.perf_counter() - began


def best_seconds(calls: Sequence[Callable[[], object]], rounds: int = 5) -> list[float]:
    """Each call's best time. They take turns, so that a slow spell of the machine hits all alike."""
    times = [[seconds(call) for call in calls] for _ in range(rounds)]
    return [min(column) for column in zip(*times, strict=True)]


def geometric_mean(values: Iterable[float]) -> float:
    logs = [math.log(value) for value in values]
    return math.exp(sum(logs) / len(logs))


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(_format, cells)) + " |", flush=True)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def _format(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    return f"{cell:,.0f}" if cell >= 100 else f"{cell:.3g}"
