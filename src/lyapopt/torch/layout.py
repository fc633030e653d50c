"""A model's tensors as one flat real vector."""

import functools
from typing import Any

import torch
from torch import Tensor


class Layout:
    def __init__(self, params: list[Tensor], indices: list[int]) -> None:
        """`indices` are the positions in `params` of the tensors that are trained."""
        self.indices, self.params = indices, [params[index] for index in indices]
        self.signature = signature(self.params)
        _refuse_unsupported(self.params)
        self.device = self.params[0].device
        real_dtypes = {param.dtype.to_real() for param in self.params}
        self.dtype = functools.reduce(torch.promote_types, real_dtypes, torch.float32)
        self.precision = max(torch.finfo(dtype).eps for dtype in real_dtypes)
        self.rounds = real_dtypes != {self.dtype}  # the vector holds more digits than the model does
        self._complex = any(param.is_complex() for param in self.params)
        self._shapes = [param.shape for param in self._real(self.params)]
        self._views: dict[Tensor, list[Tensor]] = {}

    def read(self) -> Tensor:
        vector = torch.zeros(sum(shape.numel() for shape in self._shapes), dtype=self.dtype, device=self.device)
        self.refresh(vector)
        return vector

    def refresh(self, vector: Tensor) -> None:
        """Take the model's values, keeping the extra digits of those that still round to them."""
        if not self.rounds:
            torch._foreach_copy_(self._split(vector), self._real(self.params))
            return
        for view, param in zip(self._split(vector), self._real(self.params), strict=True):
            torch.where(view.to(param.dtype) == param, view, param.to(self.dtype), out=view)

    def write(self, vector: Tensor) -> None:
        torch._foreach_copy_(self._real(self.params), self._split(vector))
        torch.clear_autocast_cache()  # it holds casts of the old weights

    def read_gradient(self, out: Tensor) -> None:
        views: list[Tensor] = []
        grads: list[Tensor] = []
        for view, param in zip(self._split(out), self.params, strict=True):
            if (grad := param.grad) is None:
                view.zero_()
            else:
                views.append(view)
                grads.append(as_dense(grad))
        if grads:
            torch._foreach_copy_(views, self._real(grads))

    def clear_gradient(self) -> None:
        for param in self.params:
            param.grad = None

    def _real(self, tensors: list[Tensor]) -> list[Tensor]:
        return list(map(as_real, tensors)) if self._complex else tensors

    def _split(self, vector: Tensor) -> list[Tensor]:
        if vector not in self._views:
            parts = vector.split([shape.numel() for shape in self._shapes])
            self._views[vector] = [part.view(shape) for part, shape in zip(parts, self._shapes, strict=True)]
        return self._views[vector]


def as_real(tensor: Tensor) -> Tensor:
    return torch.view_as_real(tensor.resolve_conj()) if tensor.is_complex() else tensor


def as_dense(tensor: Tensor) -> Tensor:
    return tensor if tensor.layout is torch.strided else tensor.to_dense()


def signature(params: list[Tensor]) -> list[Any]:
    return [(id(param), param.shape, param.dtype, param.device) for param in params]


def _refuse_unsupported(params: list[Tensor]) -> None:
    if not any(param.numel() for param in params):
        raise ValueError("params has nothing to train: every tensor is empty or has requires_grad=False")
    for param in params:
        if type(param).__name__ in ("DTensor", "FlatParameter") or hasattr(param, "_fsdp_flattened"):
            raise ValueError("sharded params are not supported: use DistributedDataParallel, or ShuffledAdam")
        if param.layout is not torch.strided:
            raise ValueError("params must be dense tensors; their gradients may be sparse")
        if param.device != params[0].device:
            raise ValueError(
                f"params are on {params[0].device} and {param.device}: move them to one device, or use ShuffledAdam"
            )
    if len(set(params)) < len(params):
        raise ValueError("params lists a tensor twice: list each once")
