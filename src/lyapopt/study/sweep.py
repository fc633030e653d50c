"""Any function over a grid."""

import functools
import itertools
import time
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd

from lyapopt.study.progress import progress_bar
from lyapopt.study.runner import run_jobs

MOST_POINTS = 1_000_000
_OWN_COLUMNS = ("failed", "error", "seconds")


def sweep(
    fn: Callable[..., Any],
    grid: Mapping[str, Iterable[Any]] | Iterable[Mapping[str, Any]],
    *,
    n_jobs: int | None = 1,
    prefer: str = "processes",
    progress: bool | str = False,
) -> pd.DataFrame:
    """Call `fn(**point)` at each point of `grid`, on joblib's current backend.

    Args:
        grid: a list of values for each argument, for all their combinations; or a list of points.
        prefer: "processes", or "threads" for a function that releases the GIL.

    Returns a row for each point, in order: its arguments; what `fn` returned, as the column `result` or as a column
    for each key of a dictionary; and `failed`, `error` and `seconds`. A call that raises is recorded there, and the
    others go on. If the sweep itself is cut short, the exception carries the finished rows as `lyapopt_result`.

    >>> sweep(lambda a, b: a // b, {"a": [6], "b": [2, 0]})["error"].tolist()
    ['', 'ZeroDivisionError: integer division or modulo by zero']
    """
    points = list(itertools.islice(_points(grid), MOST_POINTS + 1))
    if not 0 < len(points) <= MOST_POINTS:
        raise ValueError(f"grid must have from 1 to {MOST_POINTS:,} points")
    if not all(isinstance(point, Mapping) and point.keys().isdisjoint(_OWN_COLUMNS) for point in points):
        raise ValueError(f"each point of grid must be a dictionary of arguments, none named {', '.join(_OWN_COLUMNS)}")
    rows: dict[int, dict[str, Any]] = {}

    def table() -> pd.DataFrame:
        frame = pd.DataFrame([dict(points[index]) | rows[index] for index in sorted(rows)], index=sorted(rows))
        return frame[sorted(frame.columns, key=lambda name: name in _OWN_COLUMNS)]

    with progress_bar(progress, len(points)) as advance:
        try:
            for index, row in run_jobs(functools.partial(_run, fn), points, n_jobs, prefer):
                rows[index] = row
                advance()
        except BaseException as error:
            vars(error)["lyapopt_result"] = table()
            raise
    return table()


def _points(grid: Any) -> Iterable[Mapping[str, Any]]:
    if not isinstance(grid, Mapping):
        return grid
    for name, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise ValueError(f"grid[{name!r}] must be a list of values, got {values!r}")
    return (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))


def _run(fn: Callable[..., Any], point: Mapping[str, Any]) -> dict[str, Any]:
    began, results, message = time.perf_counter(), {}, ""
    try:
        value = fn(**point)
        for name, cell in (value if isinstance(value, Mapping) else {"result": value}).items():
            results[f"result_{name}" if name in point or name in _OWN_COLUMNS else name] = cell
    except Exception as error:
        message = f"{type(error).__name__}: {error}"
    return results | {"failed": bool(message), "error": message, "seconds": time.perf_counter() - began}
