"""How much memory this process may use."""

import contextlib
import functools
from pathlib import Path

import psutil


@functools.cache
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


def require_bytes(needed: int, who: str, advice: str) -> None:
    if needed > (limit := memory_limit()):
        raise MemoryError(
            f"{who} need {needed / 2**30:,.1f} GiB, and this process may use {limit / 2**30:.1f} GiB. {advice}."
        )
