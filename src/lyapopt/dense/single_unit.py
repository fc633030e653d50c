"""A layer of one unit, as most networks end. The matrix product would fill one lane of each register with it.

Its weights and gradient are plain vectors, padded with zeros to whole registers like the rows that they meet.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lyapopt.dense.compilation import helper
from lyapopt.dense.pointers import advanced
from lyapopt.dense.simd import REGISTER_BYTES, Lanes

ROWS_AT_ONCE = 4  # the last group may run into the spare rows


def _row_starts(builder: Any, stride: Any) -> list[Any]:
    return [builder.mul(stride, cgutils.intp_t(row)) for row in range(ROWS_AT_ONCE)]


@intrinsic
def _forward_rows(typing_context: Any, sizes: Any, pointers: Any, bias: Any) -> Any:
    lanes = REGISTER_BYTES * 8 // bias.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        columns, stride = cgutils.unpack_tuple(builder, arguments[0])
        source, weights, out = cgutils.unpack_tuple(builder, arguments[1])
        zero = Lanes.splat(builder, arguments[2].type(0), lanes)
        sums = [(start, cgutils.alloca_once_value(builder, zero.value)) for start in _row_starts(builder, stride)]
        with cgutils.for_range_slice(builder, cgutils.intp_t(0), columns, cgutils.intp_t(lanes)) as (column, _):
            weight = Lanes.load(builder, weights, column, lanes)
            for start, total in sums:
                value = Lanes.load(builder, source, builder.add(start, column), lanes)
                builder.store((Lanes(builder, builder.load(total)) + weight * value).value, total)
        for row, (_, total) in enumerate(sums):
            result = builder.fadd(Lanes(builder, builder.load(total)).total(), arguments[2])
            builder.store(result, builder.gep(out, [cgutils.intp_t(row)]))

    return types.none(sizes, pointers, bias), generate


@intrinsic
def _backward_rows(typing_context: Any, sizes: Any, pointers: Any) -> Any:
    lanes = REGISTER_BYTES * 8 // pointers[0].dtype.bitwidth

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        columns, stride = cgutils.unpack_tuple(builder, arguments[0])
        source, slopes, weights, deltas, gradient = cgutils.unpack_tuple(builder, arguments[1])
        factors = [builder.load(builder.gep(deltas, [cgutils.intp_t(row)])) for row in range(ROWS_AT_ONCE)]
        with cgutils.for_range_slice(builder, cgutils.intp_t(0), columns, cgutils.intp_t(lanes)) as (column, _):
            weight, total = (Lanes.load(builder, vector, column, lanes) for vector in (weights, gradient))
            for start, factor in zip(_row_starts(builder, stride), factors, strict=True):
                cell, delta = builder.add(start, column), Lanes.splat(builder, factor, lanes)
                total = total + delta * Lanes.load(builder, source, cell, lanes)
                (delta * weight * Lanes.load(builder, slopes, cell, lanes)).store(slopes, cell)
            total.store(gradient, column)

    return types.none(sizes, pointers), generate


@helper
def forward(rows: int, columns: int, stride: int, source: Any, weights: Any, bias: Any, out: Any) -> None:
    for row in range(0, rows, ROWS_AT_ONCE):
        _forward_rows((columns, stride), (advanced(source, row * stride), weights, advanced(out, row)), bias)


@helper(fastmath={"reassoc"})
def backward(
    rows: int, columns: int, stride: int, source: Any, slopes: Any, weights: Any, deltas: Any, gradient: Any
) -> float:
    """Add to `gradient`, turn the `slopes` below into deltas, and return the bias's gradient."""
    for row in range(rows, (rows + ROWS_AT_ONCE - 1) // ROWS_AT_ONCE * ROWS_AT_ONCE):
        deltas[row] = 0
        for cell in range(row * stride, (row + 1) * stride):
            source[cell] = 0  # junk in a spare row may be NaN, which a zero delta would not silence
    for row in range(0, rows, ROWS_AT_ONCE):
        cell = row * stride
        pointers = (advanced(source, cell), advanced(slopes, cell), weights, advanced(deltas, row), gradient)
        _backward_rows((columns, stride), pointers)
    total = 0.0
    for row in range(rows):
        total += deltas[row]
    return total
