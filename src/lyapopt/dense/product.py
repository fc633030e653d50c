"""The one matrix product behind the forward pass, the backward pass and the weight gradients.

It keeps a block of 6 or 4 rows by 2 or 1 registers of the result in registers. The right factor and the
result are read in panels two registers wide. The result needs SPARE_ROWS rows after its last, which get junk.
"""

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
    def block(typing_context: Any, position: Any, left: Any, right: Any, start: Any, out: Any) -> Any:
        lanes = REGISTER_BYTES * 8 // left[0].dtype.bitwidth

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            position, left, right, start, out = (cgutils.unpack_tuple(builder, value) for value in arguments)
            first_row, panel, rows, depth, multiply = position
            integer = cgutils.intp_t
            row_numbers = [builder.add(first_row, integer(row)) for row in range(height)]
            cells = [(row, register) for row in range(height) for register in range(registers)]

            def offset(matrix: list[Any], row: Any, register: int) -> Any:
                corner = builder.add(builder.mul(row, matrix[1]), builder.mul(panel, matrix[2]))
                return builder.add(corner, integer(register * lanes))

            def load(matrix: list[Any], row: Any, register: int) -> Lanes:
                return Lanes.load(builder, matrix[0], offset(matrix, row, register), lanes)

            def left_row(row: Any) -> Any:
                inside = builder.icmp_signed("<", row, builder.sub(rows, integer(1)))
                return builder.select(inside, builder.gep(left[0], [builder.mul(row, left[1])]), left[3])

            left_rows = [left_row(row) for row in row_numbers]
            sums = {
                (row, register): cgutils.alloca_once_value(builder, load(start, row_numbers[row], register).value)
                for row, register in cells
            }
            with cgutils.for_range(builder, depth) as loop:
                columns = [load(right, loop.index, register) for register in range(registers)]
                for row, pointer in enumerate(left_rows):
                    element = builder.load(builder.gep(pointer, [builder.mul(loop.index, left[2])]))
                    factor = Lanes.splat(builder, element, lanes)
                    for register, column in enumerate(columns):
                        total = sums[row, register]
                        builder.store((Lanes(builder, builder.load(total)) + factor * column).value, total)
            with builder.if_then(multiply):
                for (row, register), total in sums.items():
                    scaled = Lanes(builder, builder.load(total)) * load(out, row_numbers[row], register)
                    builder.store(scaled.value, total)
            for (row, register), total in sums.items():
                Lanes(builder, builder.load(total)).store(out[0], offset(out, row_numbers[row], register))

        return types.none(position, left, right, start, out), generate

    return intrinsic(block)


_six_by_two, _four_by_two, _six_by_one, _four_by_one = _block(6, 2), _block(4, 2), _block(6, 1), _block(4, 1)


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
            position = (row, panel, rows, depth, multiply)
            remaining = rows - row
            if remaining > 8 or 4 < remaining < 7:
                if wide:
                    _six_by_two(position, left, right, start, out)
                else:
                    _six_by_one(position, left, right, start, out)
                row += 6
            else:
                if wide:
                    _four_by_two(position, left, right, start, out)
                else:
                    _four_by_one(position, left, right, start, out)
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
