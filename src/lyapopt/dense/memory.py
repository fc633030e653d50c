"""Refuse a job that cannot fit in memory before any of it is allocated."""

import contextlib
import functools
import math
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from lyapopt.core.rule import Rule
from lyapopt.core.run import new_run

_KERNEL_COPIES = 3  # packed weights, their transpose, and the gradient
_RECORD_BYTES = 8_000  # a start's row of the table, and a typical history


class _Counter:
    """Operations that add up what a run would allocate, and compute nothing."""

    elements = 0

    def zeros(self, like: Any, shape: tuple[int, ...]) -> None:
        self.elements += math.prod(shape)

    def __getattr__(self, name: str) -> Any:
        return lambda *operands: 0.0


def memory_limit(own_groups: Path = Path("/proc/self/cgroup"), root: Path = Path("/sys/fs/cgroup")) -> int:
    """The machine's memory or, on Linux, the share that a container or a batch job has of it."""
    limits = [psutil.virtual_memory().total]
    files = {"": (root, "memory.max"), "memory": (root / "memory", "memory.limit_in_bytes")}  # cgroup v2 and v1
    for line in own_groups.read_text().splitlines() if own_groups.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller in files:
            top, name = files[controller]
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with contextlib.suppress(OSError, ValueError):  # not visible from here, or "max"
                    limits.append(int((top / folder / name).read_text()))
    return int(min(limits))


@functools.lru_cache
def require_memory(rule: Rule, size: int, dtype: Any, starts: int, workers: int) -> None:
    counter: Any = _Counter()
    zero = np.zeros(1, dtype)
    new_run(counter, rule, np.broadcast_to(zero, (size,)))
    needed = zero.itemsize * (2 * starts * size + min(workers, starts) * (counter.elements + _KERNEL_COPIES * size))
    needed += starts * _RECORD_BYTES
    if needed > (total := memory_limit()):
        raise MemoryError(
            f"{starts:,} starts of {size:,} parameters need {needed / 2**30:,.1f} GiB, and this process may use "
            f"{total / 2**30:.1f} GiB. Use fewer starts, a smaller network or float32."
        )
