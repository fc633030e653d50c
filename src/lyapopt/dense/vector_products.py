"""Products of a matrix and a vector, four rows at a time so that each load of the vector serves them all."""

from typing import Any

from lyapopt.dense.compilation import helper
from lyapopt.dense.pointers import advanced, zero_of
from lyapopt.dense.simd import add_scaled, copy, elementwise

_add_rows = elementwise(lambda total, a, w, b, x, c, y, d, z: (total + a * w + b * x + c * y + d * z,))


@helper(fastmath={"reassoc", "contract"})
def dot(size: int, x: Any, y: Any) -> Any:
    total = zero_of(x)
    for index in range(size):
        total += x[index] * y[index]
    return total


@helper(fastmath={"reassoc", "contract"})
def matvec(rows: int, columns: int, matrix: Any, x: Any, out: Any) -> None:
    grouped = rows // 4 * 4
    for row in range(0, grouped, 4):
        first = advanced(matrix, row * columns)
        second, third, fourth = advanced(first, columns), advanced(first, 2 * columns), advanced(first, 3 * columns)
        a = b = c = d = zero_of(x)
        for column in range(columns):
            a += first[column] * x[column]
            b += second[column] * x[column]
            c += third[column] * x[column]
            d += fourth[column] * x[column]
        out[row], out[row + 1], out[row + 2], out[row + 3] = a, b, c, d
    for row in range(grouped, rows):
        out[row] = dot(columns, advanced(matrix, row * columns), x)


@helper
def vecmat(rows: int, columns: int, x: Any, matrix: Any, out: Any) -> None:
    copy(columns, (0.0, out))
    grouped = rows // 4 * 4
    for row in range(grouped, rows):
        add_scaled(columns, (advanced(matrix, row * columns), x[row], out, out))
    # Last rows first: the product before this one left them in the cache.
    for row in range(grouped - 4, -1, -4):
        first = advanced(matrix, row * columns)
        second, third, fourth = advanced(first, columns), advanced(first, 2 * columns), advanced(first, 3 * columns)
        _add_rows(columns, (out, x[row], first, x[row + 1], second, x[row + 2], third, x[row + 3], fourth, out))
