"""A user's closure as the core's objective, for the length of one call."""

import math
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from lyapopt.core.ops import Scalar
from lyapopt.torch.distributed import averaged, on_any_rank
from lyapopt.torch.layout import Layout
from lyapopt.torch.side_effects import Snapshot

Closure = Callable[[], Any]

_REPEATABLE_UNITS = 1e3  # sums on an accelerator may change their order from call to call


class ClosureObjective:
    evals_per_gradient = 0

    def __init__(self, closure: Closure, layout: Layout, module: torch.nn.Module | None, group: Any) -> None:
        self.closure, self.layout, self.module, self.group = closure, layout, module, group
        self.precision = layout.precision
        self.gradient_is_free = True
        self.stochastic = False
        self.nfev = 0
        self.returned: Any = None
        self.snapshot = Snapshot(layout.device, module)
        self.calls_backward = True

    def open(self, grad_out: Tensor) -> Scalar:
        """The loss and gradient at the model's own values. None if the closure skips this batch."""
        self._call()
        if self.returned is None:
            if self._has_gradient():
                raise ValueError("the closure returned None: it must return the loss")
            return None
        self.calls_backward = self._has_gradient()
        # Waiting for the loss alone would cost an accelerator a second synchronisation.
        self.gradient_is_free = self.calls_backward or self.layout.device.type != "cpu" or self.group is not None
        self.stochastic = self.on_any_rank(self.snapshot.drew_random_numbers())
        if isinstance(self.returned, Tensor) and self.returned.is_floating_point():
            self.precision = max(self.precision, torch.finfo(self.returned.dtype).eps)
        loss = self._loss()
        self.gradient(grad_out, grad_out)
        if not self._has_gradient():
            raise ValueError("the closure gave no parameter a gradient: it must compute the loss from the params")
        return loss

    def value(self, params: Tensor, grad_out: Tensor) -> Scalar:
        self.layout.write(params)
        self.rewind()
        self.layout.clear_gradient()
        self._call()
        return math.nan if self.returned is None else self._loss()

    def gradient(self, params: Tensor, grad_out: Tensor) -> Tensor:
        if not self.calls_backward and self.returned is not None:
            if not (isinstance(self.returned, Tensor) and self.returned.requires_grad):
                raise ValueError("the closure must call loss.backward(), or return the loss with its graph")
            self.returned.backward()
        self.layout.read_gradient(grad_out)
        return grad_out

    def rewind(self) -> None:
        """Undo the side effects of this step's evaluations."""
        if self.stochastic:
            self.snapshot.restore_generators()
        self.snapshot.restore_buffers()

    def keep_side_effects(self) -> None:
        """After an accepted trial."""
        if self.stochastic or self.snapshot.has_buffers:
            self.snapshot = Snapshot(self.layout.device, self.module)

    def require_repeatable(self, params: Tensor, loss: float, scratch: Tensor) -> None:
        again = float(self.value(params, scratch))
        if abs(again - loss) > min(_REPEATABLE_UNITS * self.precision, 1e-2) * abs(loss):
            raise ValueError(
                f"the closure gave {loss:.6g} and then {again:.6g} for the same parameters, so trials cannot be "
                "compared. If it resamples with NumPy or another random generator, or draws a batch, do that "
                "outside the closure, between calls of step. Torch's global generator may be used inside."
            )

    def on_any_rank(self, flag: bool) -> bool:
        return on_any_rank(flag, self.layout.device, self.group)

    def _call(self) -> None:
        self.nfev += 1
        self.returned = None  # frees the last graph before the next is built
        with torch.enable_grad():
            self.returned = self.closure()

    def _has_gradient(self) -> bool:
        return any(param.grad is not None for param in self.layout.params)

    def _loss(self) -> Scalar:
        loss, layout = self.returned, self.layout
        if isinstance(loss, Tensor):
            if loss.numel() != 1 or loss.is_complex():
                raise ValueError(f"the closure must return one real number, got {loss.dtype} {tuple(loss.shape)}")
            loss = loss.item() if loss.is_cpu else loss.detach().reshape(()).to(layout.device)
        try:
            loss = loss if isinstance(loss, Tensor) else float(loss)
        except (TypeError, ValueError):
            raise ValueError(f"the closure must return the loss alone, got {type(loss).__name__}") from None
        if self.group is not None:
            loss = averaged(torch.as_tensor(loss, dtype=layout.dtype, device=layout.device), self.group)
            return loss.item() if loss.is_cpu else loss
        return loss
