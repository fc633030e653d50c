"""Refuse a job that cannot fit in memory before any of it is allocated."""

import functools
import math
from typing import Any

import numpy as np

from lyapopt.core.rule import Rule
from lyapopt.core.run import new_run
from lyapopt.dense.net import DenseNet
from lyapopt.dense.network import working_elements
from lyapopt.memory import require_bytes

_RECORD_BYTES = 8_000  # a start's row of the table, and a typical history


class _Counter:
    """Operations that add up what a run would allocate, and compute nothing."""

    elements = 0

    def zeros(self, like: Any, shape: tuple[int, ...]) -> None:
        self.elements += math.prod(shape)

    def __getattr__(self, name: str) -> Any:
        return lambda *operands: 0.0


@functools.lru_cache
def require_memory(rule: Rule, net: DenseNet, inputs: int, outputs: int, starts: int, workers: int) -> None:
    counter: Any = _Counter()
    size, zero = net.size(inputs, outputs), np.zeros(1, net.dtype)
    new_run(counter, rule, np.broadcast_to(zero, (size,)))
    each_worker = counter.elements + working_elements(net, inputs, outputs)
    needed = zero.itemsize * (2 * starts * size + min(workers, starts) * each_worker) + starts * _RECORD_BYTES
    require_bytes(needed, f"{starts:,} starts of {size:,} parameters", "Use fewer starts, a smaller network or float32")
