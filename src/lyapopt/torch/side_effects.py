"""What a closure changes besides gradients. Every trial of a step must find it the same."""

import random
from typing import Any

import numpy as np
import torch
from torch import Tensor


class Snapshot:
    """Torch's generators, for dropout, and a module's buffers, for batch norm."""

    def __init__(self, device: torch.device, module: torch.nn.Module | None) -> None:
        self._device = device
        self._generators = self._generator_states()
        self._buffers = [
            (owner, name, buffer, buffer.detach().clone())
            for owner in (module.modules() if module is not None else ())
            for name, buffer in owner._buffers.items()
            if buffer is not None and buffer.layout is torch.strided and buffer.is_contiguous()
        ]

    @property
    def has_buffers(self) -> bool:
        return bool(self._buffers)

    def drew_random_numbers(self) -> bool:
        return any(
            a.numpy().tobytes() != b.numpy().tobytes()
            for a, b in zip(self._generators, self._generator_states(), strict=True)
        )

    def restore_generators(self) -> None:
        torch.set_rng_state(self._generators[0])
        if self._device.type != "cpu":
            torch.get_device_module(self._device.type).set_rng_state(self._generators[1], self._device)

    def restore_buffers(self) -> None:
        for owner, name, buffer, saved in self._buffers:
            buffer.data.copy_(saved)  # through `data`, so that graphs which saved a constant buffer stay valid
            owner._buffers[name] = buffer

    def _generator_states(self) -> list[Tensor]:
        states = [torch.get_rng_state()]
        if self._device.type != "cpu":
            states.append(torch.get_device_module(self._device.type).get_rng_state(self._device))
        return states


def other_generator_states() -> Any:
    """The global generators that a snapshot does not cover."""
    state: Any = np.random.get_state(legacy=False)
    return [np.asarray(part).tobytes() for part in state["state"].values()], random.getstate()
