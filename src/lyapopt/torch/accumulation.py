"""Refuse gradient accumulation around the closure: a trial would see only the part of the loss inside it."""

import math
import weakref
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from lyapopt.core.ops import Scalar
from lyapopt.torch.closure import ClosureObjective
from lyapopt.torch.layout import Layout

Marks = Sequence[tuple[Any, int]]


def gradient_marks(layout: Layout) -> Marks:
    """Enough to tell later whether the gradients have been touched."""
    return [(weakref.ref(grad), grad._version) for param in layout.params if (grad := param.grad) is not None]


def open_unless_accumulating(objective: ClosureObjective, left: Marks, grad_out: Tensor) -> Scalar:
    """`objective.open`. A gradient that we did not leave, and that the closure does not clear, is accumulated."""
    layout = objective.layout
    found = [(param, grad) for param in layout.params if (grad := param.grad) is not None]
    layout.clear_gradient()
    versions = {id(mark()): version for mark, version in left}
    if all(versions.get(id(grad)) == grad._version for _, grad in found):
        return objective.open(grad_out)

    # Plant a NaN and see if it outlives the closure. Only then does it take a second evaluation to be sure.
    planted = min((param for param, _ in found), key=lambda param: param.numel() or math.inf)
    planted.grad = torch.full_like(planted, math.nan)
    loss = objective.open(grad_out)
    survived = bool(grad_out.isnan().any())
    if loss is None or (not survived and grad_out.any()):  # all zeros may be the planted tensor, cleared in place
        return loss
    objective.rewind()
    layout.clear_gradient()
    loss = objective.open(grad_out)
    if survived and objective.calls_backward and not grad_out.isnan().any():
        raise ValueError(
            "the params hold gradients from outside the closure, and it does not call zero_grad. For gradient "
            "accumulation (Lightning's accumulate_grad_batches), sum the chunks inside the closure, or use "
            "ShuffledAdam. Otherwise start the closure with optimizer.zero_grad()."
        )
    return loss
