"""Tell rows that add up others from rows of data in which "total" is a category."""

from collections import defaultdict

import numpy as np
import pandas as pd

from lyapopt.cli.columns import MARKS, read_numbers

_LABELS = {"total", "totals", "grand total", "subtotal", "sum"}

Row = tuple[int, list[str]]
"""A line number and its cells."""


def lines_of_totals(rows: list[Row]) -> set[int]:
    labelled: dict[str, list[int]] = defaultdict(list)
    for position, (_, cells) in enumerate(rows):
        if (label := next(filter(None, cells)).casefold().rstrip(":")) in _LABELS:
            labelled[label].append(position)
    if not labelled:
        return set()
    table = pd.DataFrame([cells for _, cells in rows], dtype=object).fillna("")
    is_plain = ~table.index.isin([position for group in labelled.values() for position in group])
    groups = [group for group in labelled.values() if _are_totals(table, is_plain, group)]
    return {rows[position][0] for group in groups for position in group}


def _are_totals(table: pd.DataFrame, is_plain: np.ndarray, group: list[int]) -> bool:
    """They stand alone at the end, do not look like the other rows, or each hold the sum of the rows before."""
    if len(group) == 1 and not is_plain[group[0] :].any():
        return True
    for _, column in table.items():
        if (column[group] == "").all() and (column[is_plain] != "").all():
            return True
        for mark in MARKS:
            numbers = read_numbers(column, mark).to_numpy()
            if np.isnan(numbers[is_plain]).any():
                continue
            sums = np.diff(np.cumsum(np.where(is_plain, numbers, 0))[group], prepend=0)
            if np.isnan(numbers[group]).all() or (sums.all() and np.allclose(numbers[group], sums, 1e-3, 0)):
                return True
    return False
