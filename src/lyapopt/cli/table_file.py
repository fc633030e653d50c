"""Find the table in a CSV file as people save it. Cells stay text here."""

import csv
import io
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import charset_normalizer
import pandas as pd

from lyapopt.cli.totals import Row, lines_of_totals
from lyapopt.study.preparation import name_key

MOST_BYTES = 200 * 2**20
_SAMPLE_ROWS = 200


def read_table(path: Path, targets: list[str]) -> pd.DataFrame:
    """Indexed by line number. Columns without a header are named 1, 2, ... by position.

    `attrs["totals"]` has the lines that were left out as sums of others.
    """
    text = _text(path)
    delimiter = max("\t;|,", key=lambda candidate: _regularity(text, candidate))
    if _regularity(text, delimiter) == 0:
        delimiter, text = " ", text.replace("\t", " ")
    rows = list(_rows(text, delimiter))
    if not rows:
        raise ValueError(f"{path} is empty")
    first = _first_row(rows, targets)
    header, body = rows[first][1], rows[first + 1 :]
    if _is_data(header, body, targets):
        header, body = [""] * len(header), rows[first:]
    width = len(header)
    body = [(line, cells) for line, cells in body if cells != header and not _is_comment(cells)]
    while body and width > 2 and _filled(body[-1][1]) == 1 and _is_footnote(body[-1][1][0]):
        body.pop()
    totals = lines_of_totals(body)
    body = [row for row in body if row[0] not in totals]
    if not body:
        raise ValueError(f"{path} has no rows of data")
    for line, cells in body:
        if any(cells[width:]):
            raise ValueError(f"line {line} has {len(cells)} cells, but the header has {width}")

    padded = [cells if len(cells) == width else (cells + [""] * width)[:width] for _, cells in body]
    names = [" ".join(name.split()) or str(position) for position, name in enumerate(header, 1)]
    table = pd.DataFrame(padded, index=[line for line, _ in body], columns=names, dtype=object)
    table = table.loc[:, [bool(name) or table.iloc[:, index].ne("").any() for index, name in enumerate(header)]]
    name, count = Counter(map(name_key, table.columns)).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{count} columns are named {name!r}: rename all but one")
    table.attrs["totals"] = sorted(totals)
    return table


def _text(path: Path) -> str:
    if path.stat().st_size > MOST_BYTES:
        raise ValueError(f"{path} is over {MOST_BYTES >> 20} MiB: take a sample, or call lyapopt.train_many")
    match = charset_normalizer.from_path(path, cp_isolation=["utf_8", "utf_16", "utf_32", "cp1252"], threshold=1).best()
    if match is None or "\0" in str(match):
        raise ValueError(f"{path} is not a text file: save it as CSV, in UTF-8")
    return str(match)


def _rows(text: str, delimiter: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := list(map(str.strip, cells))):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise ValueError(f"line {reader.line_num} is not valid CSV, perhaps after an open quote: {error}") from None


def _regularity(text: str, delimiter: str) -> int:
    """How many of the first rows this delimiter cuts into the same number of cells."""
    widths = Counter(len(cells) for _, cells in islice(_rows(text[: 2**20], delimiter), _SAMPLE_ROWS))
    return max((count for width, count in widths.items() if width > 1), default=0)


def _filled(cells: list[str]) -> int:
    return sum(map(bool, cells))


def _first_row(rows: list[Row], targets: list[str]) -> int:
    """The header: the first row that is about as full as the data, and if possible names a target."""
    sample = [cells for _, cells in rows[:_SAMPLE_ROWS]]
    usual = Counter(map(_filled, sample[::-1])).most_common(1)[0][0]
    full = [index for index, cells in enumerate(sample) if _filled(cells) >= max(usual - 1, min(usual, 2))]
    wanted = {name_key(target) for target in targets if not target.isdigit()}
    return next((index for index in full if wanted & set(map(name_key, sample[index]))), full[0])


def _is_data(header: list[str], body: list[Row], targets: list[str]) -> bool:
    """A first row is data if it has numbers just where the next row has, and does not count the columns."""
    numeric = [_starts_as_number(cell) for cell in header]
    counts_columns = header == [str(position) for position in range(len(header))]
    named = any(not _starts_as_number(target) and name_key(target) in map(name_key, header) for target in targets)
    same_pattern = bool(body) and numeric == [_starts_as_number(cell) for cell in body[0][1]]
    return any(numeric) and same_pattern and not counts_columns and not named


def _starts_as_number(cell: str) -> bool:
    return cell.lstrip("+-.")[:1].isdigit()


def _is_comment(cells: list[str]) -> bool:
    return next(filter(None, cells)).startswith("# ") and _filled(cells) == 1


def _is_footnote(cell: str) -> bool:
    return " " in cell
