"""Turn columns of text into numbers or categories, or say which cell is in the way."""

import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from lyapopt.study.preparation import text_key

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?", "-", "--", "."}
_DECORATION = re.compile(r"[$€£¥%]|(?<=\d)[ '\u2019](?=\d{3})|^'")
MARKS = {"point": (".", ","), "comma": (",", ".")}


def _pattern(decimal: str) -> re.Pattern[str]:
    mark, group = map(re.escape, MARKS[decimal])
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})"
    return re.compile(rf"[+-]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:e[+-]?\d+)?")


_NUMBER = {decimal: _pattern(decimal) for decimal in MARKS}


def parse_columns(table: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """Float columns, and categorical ones with categories in order of appearance."""
    readings = {name: _bare_readings(table[name]) for name in table}
    cells = {name: _each(table[name], text_key) for name in table if not readings[name]}
    readings |= {name: {mark: read_numbers(column, mark) for mark in MARKS} for name, column in cells.items()}
    numeric = [name for name, both in readings.items() if (both["point"].notna() | both["comma"].notna()).mean() >= 0.5]
    # Cells that only one convention can read tell which the file uses.
    votes = {mark: sum(readings[name][mark].count() for name in numeric) for mark in MARKS}
    if decimal is None and votes["point"] != votes["comma"]:
        decimal = max(votes, key=votes.__getitem__)

    parsed = {}
    for name in table:
        if name in cells and (missing := cells[name].isin(_MISSING)).any():
            raise ValueError(
                f"column {name!r} has {missing.sum()} missing value(s), the first on line {missing.idxmax()}: "
                "fill them in, delete those rows, or --drop the column"
            )
        if name in numeric:
            parsed[name] = _numbers(table[name], readings[name], decimal)
        else:
            parsed[name] = pd.Categorical(cells[name], categories=cells[name].unique())
    return pd.DataFrame(parsed, index=table.index)


def _each(column: pd.Series, function: Callable[[str], Any]) -> pd.Series:
    return column.map({cell: function(cell) for cell in column.unique()})


def _bare_readings(column: pd.Series) -> dict[str, pd.Series]:
    """Both readings of a column of bare numbers, as most are, at a tenth of the cost. Empty for any other column."""
    cells = column.tolist()
    text = "\n".join(cells)
    marks = set(text.encode().translate(None, b"0123456789+-e\n"))
    own, other = ("comma", "point") if ord(",") in marks else ("point", "comma")
    mark = MARKS[own][0]
    if not marks <= {ord(mark)}:
        return {}
    try:
        values = pd.Series(np.array(text.replace(mark, ".").split("\n"), float), column.index)
    except ValueError:
        return {}
    marked = np.array([mark in cell for cell in cells])
    may_group = marked & np.array([cell[-4:-3] == mark or "e" in cell for cell in cells])
    grouped = values.mask(marked)
    grouped[may_group] = read_numbers(column[may_group], other).to_numpy()
    return {own: values, other: grouped}


def read_numbers(column: pd.Series, decimal: str) -> pd.Series:
    mark, group = MARKS[decimal]

    def number(cell: str) -> float:
        bare = _DECORATION.sub("", cell).strip()
        if bare.startswith("(") and bare.endswith(")"):  # accountants' negatives
            bare = f"-{bare[1:-1]}"
        if not _NUMBER[decimal].fullmatch(bare):
            return np.nan
        return float(bare.replace(group, "").replace(mark, ".")) / (100 if "%" in cell else 1)

    return _each(column, number).astype(float)


def _numbers(original: pd.Series, readings: dict[str, pd.Series], decimal: str | None) -> pd.Series:
    values = readings[decimal or "point"]
    bad = ~np.isfinite(values)
    if bad.any():
        line = bad.idxmax()
        raise ValueError(
            f"column {original.name!r} holds numbers, but line {line} has {original[line][:40]!r}: "
            "correct it, or --drop the column"
        )
    differs = values != readings["comma"]
    if decimal is None and differs.any():
        line = differs.idxmax()
        raise ValueError(
            f"column {original.name!r}, line {line}: {original[line]!r} could have a decimal mark or a "
            "thousands separator: pass --decimal point or --decimal comma"
        )
    return values
