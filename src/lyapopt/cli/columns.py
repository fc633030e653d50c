"""Turn columns of text into numbers or categories, or say which cell is in the way."""

import re

import numpy as np
import pandas as pd

from lyapopt.study.preparation import text_key

_MISSING = {"", "na", "n/a", "#n/a", "nan", "null", "?", "-", "--", "."}
_DECORATION = re.compile(r"[$€£¥%]|(?<=\d)[ '\u2019](?=\d{3})|^'")
_MARKS = {"point": (".", ","), "comma": (",", ".")}


def _pattern(decimal: str) -> re.Pattern[str]:
    mark, group = map(re.escape, _MARKS[decimal])
    whole = rf"(?:\d+|[1-9]\d{{0,2}}(?:{group}\d{{2,3}})*{group}\d{{3}})"
    return re.compile(rf"[+-]?(?:{whole}(?:{mark}\d*)?|{mark}\d+)(?:e[+-]?\d+)?")


_NUMBER = {decimal: _pattern(decimal) for decimal in _MARKS}


def parse_columns(table: pd.DataFrame, decimal: str | None) -> pd.DataFrame:
    """Float columns, and categorical ones with categories in order of appearance."""
    cells = {name: table[name].map(text_key) for name in table}
    readings = {name: {mark: _read(column, mark) for mark in _MARKS} for name, column in cells.items()}
    numeric = [name for name, both in readings.items() if (both["point"].notna() | both["comma"].notna()).mean() >= 0.5]
    # Cells that only one convention can read tell which the file uses.
    votes = {mark: sum(readings[name][mark].count() for name in numeric) for mark in _MARKS}
    if decimal is None and votes["point"] != votes["comma"]:
        decimal = max(votes, key=votes.__getitem__)

    parsed = {}
    for name, column in cells.items():
        missing = column.isin(_MISSING)
        if missing.any():
            raise ValueError(
                f"column {name!r} has {missing.sum()} missing value(s), the first on line {missing.idxmax()}: "
                "fill them in, delete those rows, or --drop the column"
            )
        if name in numeric:
            parsed[name] = _numbers(table[name], readings[name], decimal)
        else:
            parsed[name] = pd.Categorical(column, categories=column.unique())
    return pd.DataFrame(parsed, index=table.index)


def _read(column: pd.Series, decimal: str) -> pd.Series:
    mark, group = _MARKS[decimal]

    def number(cell: str) -> float:
        bare = _DECORATION.sub("", cell).strip()
        if bare.startswith("(") and bare.endswith(")"):  # accountants' negatives
            bare = f"-{bare[1:-1]}"
        if not _NUMBER[decimal].fullmatch(bare):
            return np.nan
        return float(bare.replace(group, "").replace(mark, ".")) / (100 if "%" in cell else 1)

    return column.map({cell: number(cell) for cell in column.unique()}).astype(float)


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
