"""A ring of past moves and gradient changes, and the BFGS inverse Hessian that they define.

This is the compact form of Byrd, Nocedal and Schnabel. Each pair is scaled so that <move, change> = 1, and the
inverse of the triangle R = triu(moves changes^T) is kept up to date. So a step is a few matrix-vector products
at any memory, and a slot's place in the ring does not matter.
"""

from typing import NamedTuple

from lyapopt.core.ops import Array, Ops, Scalar


class Pairs(NamedTuple):
    moves: Array
    changes: Array
    inverse: Array
    written: Scalar  # pairs since the ring was last emptied
    # Scratch, an entry for each slot:
    along: Array  # moves @ gradient
    first: Array
    second: Array


def empty_pairs(ops: Ops, params: Array, slots: int) -> Pairs:
    ring, entries = (slots, len(params)), (slots,)
    return Pairs(
        ops.zeros(params, ring),
        ops.zeros(params, ring),
        ops.zeros(params, (slots, slots)),
        0,
        ops.zeros(params, entries),
        ops.zeros(params, entries),
        ops.zeros(params, entries),
    )


def project(ops: Ops, pairs: Pairs, grad: Array) -> Pairs:
    moves, changes, inverse, written, along, first, second = pairs
    along = ops.matvec(moves, grad, ops.minimum(written, len(moves)), along)
    return Pairs(moves, changes, inverse, written, along, first, second)


def add_pair(
    ops: Ops, pairs: Pairs, written: Scalar, move: Array, change: Array, factors: tuple[Scalar, Scalar], grad: Array
) -> Pairs:
    """Keep the last `written` pairs and add one, times its `factors`. `grad` is the gradient after the move."""
    moves, changes, inverse, _, old_along, along, column = pairs
    slot, rows = written % len(moves), ops.minimum(written + 1, len(moves))
    moves = ops.set_row(moves, slot, move, factors[0])
    changes = ops.set_row(changes, slot, change, factors[1])
    along = ops.matvec(moves, grad, rows, along)
    # R's new column is moves @ change: a difference of two projections that are needed anyway.
    old_along = ops.scale(ops.subtract(old_along, along, old_along), factors[1], old_along)
    # The oldest pair is R's first row and column, so dropping it leaves the rest of the inverse as it is.
    inverse = ops.set_row(inverse, slot, along, 0.0)
    column = ops.set_entry(ops.matvec(inverse, old_along, rows, column), slot, 1.0)
    return Pairs(moves, changes, ops.set_column(inverse, slot, column), written + 1, along, old_along, column)


def solve(
    ops: Ops, pairs: Pairs, written: Scalar, grad: Array, diagonal: Array, factor: Scalar, work: Array, out: Array
) -> Array:
    """H grad, where H is factor / diagonal updated by the last `written` pairs."""
    moves, changes, inverse, _, along, first, second = pairs
    rows = ops.minimum(written, len(moves))
    first = ops.matvec(inverse, along, rows, first)
    out = ops.subtract(grad, ops.vecmat(first, changes, rows, out), out)
    out = ops.scale(ops.divide(out, diagonal, out), factor, out)
    first = ops.subtract(first, ops.matvec(changes, out, rows, second), first)
    second = ops.vecmat(first, inverse, rows, second)
    return ops.add(out, ops.vecmat(second, moves, rows, work), out)
