"""A network bound to data, with the working memory that one thread needs to evaluate it."""

import ctypes
import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from lyapopt.dense.data import Data
from lyapopt.dense.kernel import network_kernel
from lyapopt.dense.layout import (
    ACTIVATIONS,
    BACKWARD,
    FORWARD,
    IDENTITY,
    JOB,
    LAYER,
    LOSSES,
    PREDICT,
    SPARE_ROWS,
)
from lyapopt.dense.net import DenseNet
from lyapopt.dense.simd import REGISTER_BYTES

CACHE_LINE = 64
TILE_BYTES = 32 * 1024
LEAST_TILE = 60  # rows
KEPT_BYTES = 512 * 1024
_KERNEL_TYPE = ctypes.CFUNCTYPE(ctypes.c_double, *[ctypes.c_void_p] * 3, ctypes.c_ssize_t)


def aligned(shape: tuple[int, ...], dtype: Any, allocate: Any = np.zeros) -> NDArray[Any]:
    """Vector loads that straddle two cache lines cost double."""
    size, itemsize = math.prod(shape), np.dtype(dtype).itemsize
    buffer = allocate(size + CACHE_LINE // itemsize, dtype)
    skip = -buffer.ctypes.data % CACHE_LINE // itemsize
    return buffer[skip : skip + size].reshape(shape)


class Network:
    """Not for two threads at once. Setting `cancel[0]`, from any thread, makes evaluations return NaN."""

    def __init__(self, net: DenseNet, data: Data, cancel: NDArray[np.uint8] | None = None) -> None:
        self.net, self.data, self.dtype = net, data, np.dtype(net.dtype)
        self.cancel = np.zeros(1, np.uint8) if cancel is None else cancel
        self.kernel = network_kernel(self.dtype)
        self._call = _KERNEL_TYPE(self.kernel.address)
        rows, inputs = data.inputs.shape
        shapes = net.shapes(inputs, data.targets.shape[1])
        self.size = net.size(inputs, data.targets.shape[1])

        strides = [self._stride(units) for _, units in shapes]
        if net.hidden and shapes[-1][1] == 1:
            strides[-1] = 1  # marks a single unit
        row_bytes = 2 * sum(strides) * self.dtype.itemsize
        tile = max(TILE_BYTES // row_bytes // 12 * 12, LEAST_TILE)  # whole blocks of 6 rows and of 4
        # Keeping every row's activations lets a trial run forward only, and the gradient reuse that pass.
        self.keeps_rows = rows <= tile or rows * row_bytes <= KEPT_BYTES
        held = (rows if self.keeps_rows else tile) + SPARE_ROWS

        self._buffers: list[NDArray[Any]] = []
        self._layers = np.zeros(len(shapes), LAYER)
        output = ACTIVATIONS.index(net.output) if net.loss == "squared" and net.output != "linear" else IDENTITY
        first_param = 0
        for index, ((fan_in, units), stride) in enumerate(zip(shapes, strides, strict=True)):
            activation = ACTIVATIONS.index(net.activation) if index < len(net.hidden) else output
            self._layers[index] = (
                *(fan_in, units, activation, first_param, stride),
                self._allocate(held * stride),
                self._allocate(held * stride),
                self._allocate_panels(fan_in + 1, units),
                self._allocate_panels(units, fan_in) if index > 0 else 0,
                self._allocate_panels(fan_in + 1, units),
            )
            first_param += (fan_in + 1) * units
        ones = self._allocate(min(tile, rows) * max(inputs, *strides))
        self._buffers[-1][:] = 1
        self._job = np.zeros(1, JOB)
        self._job[0] = (
            *(len(shapes), rows, tile, self.keeps_rows, LOSSES.index(net.loss), net.l2),
            *(array.ctypes.data for array in (self._layers, *data)),
            *(self._allocate(2 * REGISTER_BYTES), ones, self.cancel.ctypes.data),
        )
        self.job_address: int = self._job.ctypes.data

    def loss(self, params: NDArray[Any]) -> float:
        return self._run(params, params, FORWARD)

    def loss_and_gradient(self, params: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        gradient = np.empty(self.size, self.dtype)
        return self._run(params, gradient, FORWARD | BACKWARD), gradient

    def last_layer(self, params: NDArray[Any]) -> NDArray[Any]:
        """Predictions under the squared loss, and logits under a cross-entropy."""
        out = np.empty(self.data.targets.shape, self.dtype)
        self._run(params, out, PREDICT)
        return out

    def predict(self, params: NDArray[Any]) -> NDArray[Any]:
        out = self.last_layer(params)
        if self.net.loss == "squared":
            return out
        from scipy.special import expit, softmax

        return expit(out) if self.net.loss == "binary" else softmax(out, axis=1)

    def _run(self, params: NDArray[Any], out: NDArray[Any], task: int) -> float:
        params = np.ascontiguousarray(params, self.dtype)
        if params.shape != (self.size,):
            raise ValueError(f"params must have shape ({self.size},), got {params.shape}")
        return self._call(self.job_address, params.ctypes.data, out.ctypes.data, task)

    def _stride(self, units: int) -> int:
        padded = -(-units * self.dtype.itemsize // REGISTER_BYTES) * REGISTER_BYTES
        # Rows a large power of two apart would all fall in the same few cache sets.
        return (padded + CACHE_LINE * (padded % 512 == 0)) // self.dtype.itemsize

    def _allocate(self, size: int) -> int:
        self._buffers.append(aligned((size,), self.dtype))
        return self._buffers[-1].ctypes.data

    def _allocate_panels(self, rows: int, columns: int) -> int:
        return self._allocate(_panel_elements(rows, columns, self.dtype))


def _panel_elements(rows: int, columns: int, dtype: Any) -> int:
    width = 2 * REGISTER_BYTES // np.dtype(dtype).itemsize
    return -(-columns // width) * width * (rows + SPARE_ROWS) + CACHE_LINE


def working_elements(net: DenseNet, inputs: int, outputs: int) -> int:
    """What a `Network` allocates when it is large enough for that to matter."""
    shapes, widths = net.shapes(inputs, outputs), (*net.hidden, outputs)
    panels = sum(2 * _panel_elements(fan_in + 1, units, net.dtype) for fan_in, units in shapes)
    transposed = sum(_panel_elements(units, fan_in, net.dtype) for fan_in, units in shapes[1:])
    return panels + transposed + 2 * (LEAST_TILE + SPARE_ROWS) * sum(widths) + LEAST_TILE * max(inputs, *widths)


def for_prediction(net: DenseNet, inputs: NDArray[Any], outputs: int) -> Network:
    """Predictions read only the shape of the targets."""
    nothing = np.broadcast_to(np.zeros(1, net.dtype), (len(inputs), outputs))
    return Network(net, Data(inputs, nothing, nothing))
