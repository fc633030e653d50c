"""The two conditions of Shi et al.'s theorems: a new order each epoch, and a step that decays."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch.utils.data import Sampler

from lyapopt.core import checks

STATE_VERSION = 1


class InverseSqrtLR(torch.optim.lr_scheduler.LRScheduler):
    """In epoch k = 1, 2, ... the rate is lr / sqrt(n k), for n = `batches_per_epoch`.

    Args:
        interval: "epoch" or "step": after which you call `step()`.
    """

    def __init__(
        self, optimizer: torch.optim.Optimizer, batches_per_epoch: int, interval: str = "epoch", last_epoch: int = -1
    ) -> None:
        self.batches_per_epoch = checks.count("batches_per_epoch", batches_per_epoch, 1)
        self.calls_per_epoch = self.batches_per_epoch if is_per_step(interval) else 1
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[Any]:
        epoch = self.last_epoch // self.calls_per_epoch + 1
        return [lr / math.sqrt(self.batches_per_epoch * epoch) for lr in self.base_lrs]


def is_per_step(interval: str) -> bool:
    if interval not in ("epoch", "step"):
        raise ValueError(f"interval must be 'epoch' or 'step', got {interval!r}")
    return interval == "step"


class ReshuffledBatches(Sampler[list[int]]):
    """A `batch_sampler` with a new order each epoch. The stream depends on `seed` alone, and resumes mid-epoch.

    After a `break` or a peek at one batch, the next pass is the rest of that epoch.

    Attributes:
        batches_done: over all epochs. A DataLoader with workers draws ahead of the training: then resume by
            setting this to your own count of steps.
    """

    def __init__(self, size: int, batch_size: int, seed: int = 0) -> None:
        self.size, self.batch_size = checks.count("size", size, 1), checks.count("batch_size", batch_size, 1)
        self.seed, self.batches_done = checks.count("seed", seed, 0), 0

    def __len__(self) -> int:
        return -(-self.size // self.batch_size)

    def __iter__(self) -> Iterator[list[int]]:
        epoch, done = divmod(self.batches_done, len(self))
        order = np.random.default_rng([self.seed, epoch]).permutation(self.size)
        for first in range(done * self.batch_size, self.size, self.batch_size):
            self.batches_done += 1
            yield order[first : first + self.batch_size].tolist()

    def state_dict(self) -> dict[str, int]:
        return {
            "version": STATE_VERSION,
            "size": self.size,
            "batch_size": self.batch_size,
            "seed": self.seed,
            "batches_done": self.batches_done,
        }

    def load_state_dict(self, state: dict[str, int]) -> None:
        checks.version("the saved sampler", state["version"], STATE_VERSION)
        for name in ("size", "batch_size"):
            if state[name] != self.state_dict()[name]:
                raise ValueError(f"the saved sampler has {name} {state[name]}, and this one {self.state_dict()[name]}")
        self.seed, self.batches_done = state["seed"], state["batches_done"]
