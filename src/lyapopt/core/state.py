"""A run's saved state: a flat dictionary of numbers, one name and arrays. docs/minimize.md has the format."""

from collections.abc import Callable, Mapping
from operator import attrgetter
from typing import Any

from lyapopt.core import checks
from lyapopt.core.ops import Array
from lyapopt.core.rule import Rule
from lyapopt.core.run import Run

STATE_VERSION = 1


def export_state(rule: Rule, run: Run) -> dict[str, Any]:
    """The arrays are the run's own, not copies."""
    return {"version": STATE_VERSION, "method": rule.name} | {key: attrgetter(key)(run) for key in _keys(rule, run)}


def restore_state(rule: Rule, run: Run, state: Mapping[str, Any], copy_like: Callable[[Any, Array], Array]) -> Run:
    """`run`, a new one, with the saved state in it. `copy_like(saved, like)` converts one array."""

    def saved(key: str, like: Any) -> Any:
        if key not in state:
            raise ValueError(f"state has no {key!r}: pass the whole state of an earlier run")
        if isinstance(like, int | float | str):
            return type(like)(state[key])
        array = copy_like(state[key], like)
        if array.shape != like.shape:
            raise ValueError(
                f"state belongs to a run of another size: {key} has shape {tuple(array.shape)}, "
                f"and this run needs {tuple(like.shape)}"
            )
        return array

    checks.version("state", saved("version", 0), STATE_VERSION)
    if (method := saved("method", "")) != rule.name:
        raise ValueError(f"state belongs to the method {method!r}, not {rule.name!r}: pass the same method")
    for key in _keys(rule, run):
        run = _replaced(run, key, saved(key, attrgetter(key)(run)))
    return run


def _keys(rule: Rule, run: Run) -> list[str]:
    parts = {"point": run.point._fields, "search": run.search._fields, "memory": rule.stored}
    return [f"{part}.{name}" for part, names in parts.items() for name in names]


def _replaced(record: Any, path: str, value: Any) -> Any:
    field, _, rest = path.partition(".")
    return record._replace(**{field: _replaced(getattr(record, field), rest, value) if rest else value})
