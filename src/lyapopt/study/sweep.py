"""Any function over a grid."""

import functools
import itertools
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import pandas as pd

from lyapopt.study import sweep_parts
from lyapopt.study.fingerprint import digest, function_settings
from lyapopt.study.folder import Folder, Out, claimed
from lyapopt.study.progress import progress_bar
from lyapopt.study.runner import Runner, worker_count
from lyapopt.study.store import recording
from lyapopt.study.sweep_parts import Call

MOST_POINTS = 1_000_000
_OWN_COLUMNS = ("failed", "error", "seconds")

Point = Mapping[str, Any]
RunPoints = Callable[[Sequence[Point]], Iterator[Call]]


def sweep(
    fn: Callable[..., Any],
    grid: Mapping[str, Iterable[Any]] | Iterable[Point],
    *,
    n_jobs: int | None = 1,
    prefer: str = "processes",
    out: Out = None,
    progress: bool | str = False,
) -> pd.DataFrame:
    """Call `fn(**point)` at each point of `grid`, on joblib's current backend.

    Args:
        grid: a list of values for each argument, for all their combinations; or a list of points.
        prefer: "processes", or "threads" for a function that releases the GIL.
        out: a folder that keeps each finished call. A later sweep makes only those that are missing or that failed.

    Returns a row for each point, in order: its arguments; what `fn` returned, as the column `result` or as a column
    for each key of a dictionary; and `failed`, `error` and `seconds`. A call that raises is recorded there, and the
    others go on. If the sweep itself is cut short, the exception carries the finished rows as `lyapopt_result`.

    >>> sweep(lambda a, b: a // b, {"a": [6], "b": [2, 0]})["error"].tolist()
    ['', 'ZeroDivisionError: integer division or modulo by zero']
    """
    if prefer not in ("processes", "threads"):
        raise ValueError(f"prefer must be 'processes' or 'threads', got {prefer!r}")
    points = list(itertools.islice(_points(grid), MOST_POINTS + 1))
    if not 0 < len(points) <= MOST_POINTS:
        raise ValueError(f"grid must have from 1 to {MOST_POINTS:,} points")
    if not all(isinstance(point, Mapping) and point.keys().isdisjoint(_OWN_COLUMNS) for point in points):
        raise ValueError(f"each point of grid must be a dictionary of arguments, none named {', '.join(_OWN_COLUMNS)}")
    calls: list[Call] = []
    try:
        with sweeping(fn, n_jobs, prefer, out) as run, progress_bar(progress, len(points)) as advance:
            for call in run(points):
                calls.append(call)
                advance()
    except BaseException as error:
        vars(error)["lyapopt_result"] = as_table(calls)
        raise
    return as_table(calls)


def as_table(calls: Iterable[Call]) -> pd.DataFrame:
    calls = sorted(calls, key=lambda call: call.position)
    frame = pd.DataFrame([dict(call.point) | call.row for call in calls], index=[call.position for call in calls])
    return frame[sorted(frame.columns, key=lambda name: name in _OWN_COLUMNS)]


@contextmanager
def sweeping(
    fn: Callable[..., Any], n_jobs: int | None, prefer: str, out: Out, kind: str = "sweep", **details: Any
) -> Iterator[RunPoints]:
    """Yields `run(points)`, which gives calls as they finish. Any number of grids share the workers and the folder."""
    runner = Runner(functools.partial(_run, fn), worker_count(n_jobs), prefer)
    with ExitStack() as stack:

        def finishing(points: Sequence[Point]) -> Iterator[tuple[int, dict[str, Any]]]:
            # A call may be far longer than those before it, and must not hold back finished ones from the disk.
            return stack.enter_context(closing(runner.run(points, batched=out is None)))

        if out is None:
            yield lambda points: (Call(position, points[position], row) for position, row in finishing(points))
            return
        settings = function_settings(fn)
        folder = stack.enter_context(claimed(out, kind, settings, details, _has_results))
        done = folder.runs(sweep_parts.unpack)
        add = stack.enter_context(recording(folder, done, sweep_parts.pack))
        stack.callback(_accept_own_changes, folder, fn, settings)

        def run(points: Sequence[Point]) -> Iterator[Call]:
            keys, missing = _keys(points), []
            for position, key in enumerate(keys):
                if key in done and not done[key].row["failed"]:
                    yield Call(position, points[position], done[key].row)
                else:
                    missing.append(position)
            for index, row in finishing([points[position] for position in missing]):
                position = missing[index]
                try:
                    row = sweep_parts.as_stored(row)
                    add(keys[position], Call(position, points[position], row))
                finally:  # a result that cannot be written still reaches the caller
                    yield Call(position, points[position], row)

        yield run


def _has_results(folder: Folder) -> bool:
    return any(not call.row["failed"] for call in folder.runs(sweep_parts.unpack).values())


def _accept_own_changes(folder: Folder, fn: Callable[..., Any], before: dict[str, str]) -> None:
    """Calls may change a variable, such as a log. A new process will find it as it was, and this one as it is."""
    saved = folder.manifest["settings"]
    for name, now in function_settings(fn).items():
        if saved.get(name) and now != before.get(name):
            saved[name] = [saved[name][0] if isinstance(saved[name], list) else saved[name], now]
    folder.save_manifest()


def _keys(points: Sequence[Point]) -> list[str]:
    """By content, so that a grid can grow. A point that is repeated is run as often."""
    seen: Counter[str] = Counter()
    keys = []
    for point in points:
        content = digest(dict(point))
        keys.append(f"{content}-{seen[content]}")
        seen[content] += 1
    return keys


def _points(grid: Any) -> Iterable[Point]:
    if not isinstance(grid, Mapping):
        return grid
    for name, values in grid.items():
        if isinstance(values, str) or not isinstance(values, Iterable):
            raise ValueError(f"grid[{name!r}] must be a list of values, got {values!r}")
    return (dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values()))


def _run(fn: Callable[..., Any], point: Point) -> dict[str, Any]:
    began, results, message = time.perf_counter(), {}, ""
    try:
        value = fn(**point)
        for name, cell in (value if isinstance(value, Mapping) else {"result": value}).items():
            results[f"result_{name}" if name in point or name in _OWN_COLUMNS else name] = cell
    except Exception as error:
        message = f"{type(error).__name__}: {error}"
    return results | {"failed": bool(message), "error": message, "seconds": time.perf_counter() - began}
