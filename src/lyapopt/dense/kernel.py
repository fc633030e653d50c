"""Loss, gradient and predictions of any dense network, as one compiled function for each dtype."""

import functools
import math
from typing import Any

import numba
import numpy as np
from numba import types

from lyapopt.dense import single_unit
from lyapopt.dense.activations import activate
from lyapopt.dense.compilation import announced, cached, helper
from lyapopt.dense.layout import BACKWARD, FORWARD, JOB, LAYER, PREDICT, SPARE_ROWS
from lyapopt.dense.losses import tile_loss
from lyapopt.dense.pointers import advanced, at, is_set
from lyapopt.dense.product import Left, Panels, copy_panels, lanes_of, product, transpose_to_panels
from lyapopt.dense.simd import add_scaled, copy


@helper
def _packed(params: Any, address: int, rows: int) -> Panels:
    width = 2 * lanes_of(params)
    return Panels(at(params, address), width, (rows + SPARE_ROWS) * width)


@helper
def _row_major(data: Any, stride: int) -> Panels:
    return Panels(data, stride, 2 * lanes_of(data))


@helper
def _left(data: Any, rows: int, stride: int) -> Left:
    return Left(data, stride, 1, advanced(data, (rows - 1) * stride))


@helper(fastmath={"reassoc", "contract"})
def _sum_of_squares(size: int, data: Any) -> float:
    total = 0.0
    for index in range(size):
        value = 1.0 * data[index]
        total += value * value
    return total


@helper
def _forward(job: Any, layers: Any, params: Any, first: int, rows: int) -> None:
    stride = layers[0].inputs
    source = advanced(at(params, job.inputs), first * stride)
    for index in range(job.depth):
        layer = layers[index]
        offset = first * job.keeps_rows * layer.stride
        values = advanced(at(params, layer.values), offset)
        weights = _packed(params, layer.weights, layer.inputs + 1)
        if layer.stride == 1:
            bias = params[layer.first_param + layer.inputs]
            single_unit.forward(rows, layer.inputs, stride, source, weights.data, bias, values)
        else:
            biases = Panels(advanced(weights.data, layer.inputs * weights.row_stride), 0, weights.panel_stride)
            out = _row_major(values, layer.stride)
            product(rows, layer.units, layer.inputs, _left(source, rows, stride), weights, biases, out, rows < 0)
        slopes = advanced(at(params, layer.slopes), offset)
        if layer.stride - layer.units < lanes_of(params):
            activate(layer.activation, rows * layer.stride, values, slopes)
        else:
            for cell in range(0, rows * layer.stride, layer.stride):
                activate(layer.activation, layer.units, advanced(values, cell), advanced(slopes, cell))
        source, stride = values, layer.stride


@helper
def _backward(job: Any, layers: Any, params: Any, first: int, rows: int) -> None:
    zeros = Panels(at(params, job.zeros), 0, 0)
    kept = first * job.keeps_rows
    for index in range(job.depth - 1, -1, -1):
        layer = layers[index]
        deltas = _row_major(advanced(at(params, layer.slopes), kept * layer.stride), layer.stride)
        stride = layer.inputs
        source = advanced(at(params, job.inputs), first * stride)
        if index > 0:
            below = layers[index - 1]
            stride = below.stride
            source = advanced(at(params, below.values), kept * stride)
            slopes = _row_major(advanced(at(params, below.slopes), kept * stride), stride)
            if layer.stride == 1:
                weights, sums = at(params, layer.weights), at(params, layer.gradient)
                bias = single_unit.backward(rows, layer.inputs, stride, source, slopes.data, weights, deltas.data, sums)
                sums[stride] += bias
                continue
            transposed = _packed(params, layer.transposed, layer.units)
            left = _left(deltas.data, rows, layer.stride)
            product(rows, layer.inputs, layer.units, left, transposed, zeros, slopes, rows > 0)
        gradient = _packed(params, layer.gradient, layer.inputs + 1)
        left = Left(source, 1, stride, at(params, job.ones))
        so_far = gradient if first > 0 else zeros
        product(layer.inputs + 1, layer.units, rows, left, deltas, so_far, gradient, rows < 0)


@helper
def _pack(job: Any, layers: Any, params: Any, task: int) -> float:
    """Lay the weights out for the passes that `task` needs. Returns the penalty."""
    penalty = 0.0
    for index in range(job.depth):
        layer = layers[index]
        weights = advanced(params, layer.first_param)
        packed = _packed(params, layer.weights, layer.inputs + 1)
        if layer.stride == 1:
            copy(layer.inputs, (weights, packed.data))
            sums = at(params, layer.gradient)
            copy(layers[index - 1].stride + 1, (0.0, sums))
        else:
            if task != BACKWARD:
                copy_panels(layer.inputs + 1, layer.units, _row_major(weights, layer.units), packed)
            if task & BACKWARD and index > 0:
                transposed = _packed(params, layer.transposed, layer.units)
                transpose_to_panels(layer.inputs, layer.units, weights, transposed)
        if task & FORWARD and job.l2 > 0:
            penalty += 0.5 * job.l2 * _sum_of_squares(layer.inputs * layer.units, weights)
    return penalty


@helper
def _unpack_gradient(job: Any, layers: Any, params: Any, out: Any) -> None:
    for index in range(job.depth):
        layer = layers[index]
        gradient = advanced(out, layer.first_param)
        packed = _packed(params, layer.gradient, layer.inputs + 1)
        if layer.stride == 1:
            copy(layer.inputs, (packed.data, gradient))
            gradient[layer.inputs] = packed.data[layers[index - 1].stride]
        else:
            copy_panels(layer.inputs + 1, layer.units, packed, _row_major(gradient, layer.units))
        if job.l2 > 0:
            weights = advanced(params, layer.first_param)
            add_scaled(layer.inputs * layer.units, (weights, job.l2, gradient, gradient))


def evaluate(job_pointer: Any, params: Any, out: Any, task: int) -> float:
    """FORWARD returns the loss; BACKWARD writes the gradient to `out`; PREDICT writes the last layer there."""
    job = numba.carray(job_pointer, 1, JOB)[0]
    layers = numba.carray(at(job_pointer, job.layers), job.depth, LAYER)
    loss = _pack(job, layers, params, task)
    last = layers[job.depth - 1]
    lost = 0.0
    for first in range(0, job.rows, job.tile):
        if is_set(job.cancel):
            return math.nan
        rows = job.tile if first + job.tile < job.rows else job.rows - first
        values = advanced(at(params, last.values), first * job.keeps_rows * last.stride)
        if task != BACKWARD:
            _forward(job, layers, params, first, rows)
        if task == PREDICT:
            predictions = _row_major(advanced(out, first * last.units), last.units)
            copy_panels(rows, last.units, _row_major(values, last.stride), predictions)
        if task & FORWARD:
            slopes = advanced(at(params, last.slopes), first * job.keeps_rows * last.stride)
            targets = advanced(at(params, job.targets), first * last.units)
            row_weights = advanced(at(params, job.row_weights), first)
            # Compensated, so that on any number of rows the sum is as exact as the search assumes.
            part = tile_loss(job.loss, rows, last.units, last.stride, values, slopes, targets, row_weights) - lost
            lost = ((loss + part) - loss) - part if part < math.inf else 0.0
            loss += part
        if task & BACKWARD:
            _backward(job, layers, params, first, rows)

    if task & BACKWARD:
        _unpack_gradient(job, layers, params, out)
    return loss


@functools.cache
def network_kernel(dtype: np.dtype[Any]) -> Any:
    vector = types.CPointer(numba.from_dtype(dtype))
    signature = types.float64(types.voidptr, vector, vector, types.intp)
    with announced():
        return cached(functools.partial(numba.cfunc, signature), evaluate)
