"""The core's operations on tensors."""

import math
from typing import Any

import torch
from torch import Tensor

from lyapopt.core.ops import Ops, PlainScalars, Scalar


class HostOps(PlainScalars):
    """For the CPU, where reading a scalar is free: scalars are Python floats."""

    sqrt: Any = math.sqrt

    def zeros(self, like: Tensor, shape: tuple[int, ...]) -> Tensor:
        return like.new_zeros(shape)

    def add(self, x: Tensor, y: Scalar, out: Tensor) -> Tensor:
        return torch.add(x, y, out=out)

    def subtract(self, x: Tensor, y: Tensor, out: Tensor) -> Tensor:
        return torch.sub(x, y, out=out)

    def multiply(self, x: Tensor, y: Scalar, out: Tensor) -> Tensor:
        return torch.mul(x, y, out=out)

    def divide(self, x: Tensor, y: Tensor, out: Tensor) -> Tensor:
        return torch.div(x, y, out=out)

    def root(self, x: Tensor, out: Tensor) -> Tensor:
        return torch.sqrt(x, out=out)

    shift = add
    scale = multiply

    def dot(self, x: Tensor, y: Tensor) -> Scalar:
        return x.dot(y).item()

    def matvec(self, matrix: Tensor, x: Tensor, rows: int, out: Tensor) -> Tensor:
        if rows == matrix.shape[0]:
            return torch.mv(matrix, x, out=out)
        torch.mv(matrix[:rows], x, out=out[:rows])
        return out if rows else out.zero_()

    def vecmat(self, x: Tensor, matrix: Tensor, rows: int, out: Tensor) -> Tensor:
        if rows < matrix.shape[0]:
            x, matrix = x[:rows], matrix[:rows]
        return torch.mv(matrix.t(), x, out=out) if rows else out.zero_()

    def set_row(self, matrix: Tensor, index: int, x: Tensor, factor: Scalar) -> Tensor:
        torch.mul(x, factor, out=matrix[index])
        return matrix

    def set_column(self, matrix: Tensor, index: int, x: Tensor) -> Tensor:
        matrix.select(1, index).copy_(x)
        return matrix

    def set_entry(self, x: Tensor, index: int, value: float) -> Tensor:
        x[index].fill_(value)
        return x

    def fetch(self, values: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
        return values


class DeviceOps(HostOps):
    """For accelerators: a rule's scalars stay there, and only `fetch` waits for the device."""

    def dot(self, x: Tensor, y: Tensor) -> Scalar:
        return x.dot(y)

    def sqrt(self, value: Scalar) -> Scalar:
        return value.sqrt() if isinstance(value, Tensor) else math.sqrt(value)

    def minimum(self, a: Scalar, b: Scalar) -> Scalar:
        return self.select(b < a, b, a)

    def maximum(self, a: Scalar, b: Scalar) -> Scalar:
        return self.select(b > a, b, a)

    def select(self, condition: Scalar, if_true: Scalar, if_false: Scalar) -> Scalar:
        if isinstance(condition, Tensor):
            return torch.where(condition, if_true, if_false)
        return if_true if condition else if_false

    def fetch(self, values: tuple[Scalar, ...]) -> tuple[Scalar, ...]:
        fetched = iter(torch.stack([value for value in values if isinstance(value, Tensor)]).tolist())
        return tuple(next(fetched) if isinstance(value, Tensor) else value for value in values)


def ops_for(device: torch.device) -> Ops:
    ops: Any = HostOps() if device.type == "cpu" else DeviceOps()
    return ops
