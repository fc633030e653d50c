"""The one matrix product behind the forward pass, the backward pass and the weight gradients.

It keeps a block of 6 or 4 rows by 2 or 1 registers of the result in registers. The right factor and the
result are read in panels two registers wide. The result needs SPARE_ROWS rows after its last, which get junk.
"""

import itertools
from typing import Any, NamedTuple

from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from lyapopt.dense.compilation import helper
from lyapopt.dense.pointers import advanced
from lyapopt.dense.simd import REGISTER_BYTES, Lanes


class Left(NamedTuple):
    data: Any
    row_stride: int
    depth_stride: int
    last_row: Any  # apart, so that a row of ones can yield the bias gradient


class Panels(NamedTuple):
    data: Any
    row_stride: int
    panel_stride: int


@intrinsic
def lanes_of(typing_context: Any, pointer: Any) -> Any:
    lanes = REGISTER_BYTES * 8 // pointer.dtype.bitwidth
    return types.intp(pointer), lambda *_: cgutils.intp_t(lanes)


def _block(height: int, registers: int) -> Any:
    """The first `height` rows of one panel. `rows` counts those that `left` still has."""

    def block(typing_context: Any, sizes: Any, left: Any, right: Any, start: Any, out: Any) -> Any:
        lanes = REGISTER_BYTES * 8 // left[0].dtype.bitwidth

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            sizes, left, right, start, out = (cgutils.unpack_tuple(builder, value) for value in arguments)
            rows, depth, multiply = sizes
            integer = cgutils.intp_t
            columns = [integer(register * lanes) for register in range(registers)]

            def row_starts(matrix: list[Any]) -> list[Any]:
                return list(itertools.accumulate([[matrix[1]]] * (height - 1), builder.gep, initial=matrix[0]))

            left_rows = [
                builder.select(builder.icmp_signed(">", rows, integer(row + 1)), pointer, left[3])
                for row, pointer in enumerate(row_starts(left))
            ]
            sums = [
                cgutils.alloca_once_value(builder, Lanes.load(builder, *cell, lanes).value)
                for cell in itertools.product(row_starts(start), columns)
            ]
            with cgutils.for_range(builder, depth) as loop:
                right_row = builder.gep(right[0], [builder.mul(loop.index, right[1])])
                factors = [Lanes.load(builder, right_row, column, lanes) for column in columns]
                for row, pointer in enumerate(left_rows):
                    element = builder.load(builder.gep(pointer, [builder.mul(loop.index, left[2])]))
                    spread = Lanes.splat(builder, element, lanes)
                    for total, factor in zip(sums[row * registers :], factors, strict=False):
                        builder.store((Lanes(builder, builder.load(total)) + spread * factor).value, total)
            cells = list(zip(sums, itertools.product(row_starts(out), columns), strict=True))
            with builder.if_then(multiply):
                for total, cell in cells:
                    scaled = Lanes(builder, builder.load(total)) * Lanes.load(builder, *cell, lanes)
                    builder.store(scaled.value, total)
            for total, cell in cells:
                Lanes(builder, builder.load(total)).store(*cell)

        return types.none(sizes, left, right, start, out), generate

    return intrinsic(block)


_six_by_two, _four_by_two, _six_by_one, _four_by_one = _block(6, 2), _block(4, 2), _block(6, 1), _block(4, 1)


@helper
def _from(matrix: Panels, row: int, panel: int) -> Panels:
    corner = advanced(matrix.data, row * matrix.row_stride + panel * matrix.panel_stride)
    return Panels(corner, matrix.row_stride, matrix.panel_stride)


@helper
def product(
    rows: int, columns: int, depth: int, left: Left, right: Panels, start: Panels, out: Panels, multiply: bool
) -> None:
    """out = start + left @ right or, if `multiply`, out *= start + left @ right."""
    lanes = lanes_of(out.data)
    for panel in range((columns + 2 * lanes - 1) // (2 * lanes)):
        wide = columns - 2 * lanes * panel > lanes
        row = 0
        while row < rows:
            remaining = rows - row
            sizes = (remaining, depth, multiply)
            a = Left(advanced(left.data, row * left.row_stride), left.row_stride, left.depth_stride, left.last_row)
            b, c, result = _from(right, 0, panel), _from(start, row, panel), _from(out, row, panel)
            if remaining > 8 or 4 < remaining < 7:
                if wide:
                    _six_by_two(sizes, a, b, c, result)
                else:
                    _six_by_one(sizes, a, b, c, result)
                row += 6
            else:
                if wide:
                    _four_by_two(sizes, a, b, c, result)
                else:
                    _four_by_one(sizes, a, b, c, result)
                row += 4


@intrinsic
def _copy_panel_row(typing_context: Any, source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        width, origin = 2 * REGISTER_BYTES * 8 // source.dtype.bitwidth, cgutils.intp_t(0)
        Lanes.load(builder, arguments[0], origin, width).store(arguments[1], origin)

    return types.none(source, target), generate


@helper
def copy_panels(rows: int, columns: int, source: Panels, target: Panels) -> None:
    width = 2 * lanes_of(source.data)
    # Bands of rows keep both sides' accesses close together, whichever is the row-major one.
    for first in range(0, rows, 8):
        for panel in range((columns + width - 1) // width):
            remaining = columns - panel * width
            for row in range(first, first + 8 if first + 8 < rows else rows):
                origin = advanced(source.data, row * source.row_stride + panel * source.panel_stride)
                destination = advanced(target.data, row * target.row_stride + panel * target.panel_stride)
                if remaining >= width:
                    _copy_panel_row(origin, destination)
                else:
                    for column in range(width - 1):
                        if column < remaining:
                            destination[column] = origin[column]


@helper
def transpose_to_panels(rows: int, columns: int, source: Any, target: Panels) -> None:
    """Pack the transpose of a row-major (rows, columns) matrix."""
    width = 2 * lanes_of(source)
    for panel in range((rows + width - 1) // width):
        remaining = rows - panel * width
        origin = advanced(source, panel * width * columns)
        for column in range(columns):
            destination = advanced(target.data, panel * target.panel_stride + column * width)
            for row in range(width):
                if row < remaining:
                    destination[row] = origin[row * columns + column]
