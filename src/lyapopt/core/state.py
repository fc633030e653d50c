"""A run's saved state: a flat dictionary of numbers, one name and arrays. docs/minimize.md has the format."""

from collections.abc import Callable, Mapping
from typing import Any

from lyapopt.core.ops import Array
from lyapopt.core.rule import Rule
from lyapopt.core.run import Run

STATE_VERSION = 1


def export_state(rule: Rule, run: Run) -> dict[str, Any]:
    """The arrays are the run's own, not copies."""
    return {
        "version": STATE_VERSION,
        "method": rule.name,
        **{f"point.{name}": value for name, value in run.point._asdict().items()},
        **{f"search.{name}": value for name, value in run.search._asdict().items()},
        **{f"memory.{name}": getattr(run.memory, name) for name in rule.stored},
    }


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

    def restored(part: str, names: tuple[str, ...]) -> Any:
        record = getattr(run, part)
        return record._replace(**{name: saved(f"{part}.{name}", getattr(record, name)) for name in names})

    if (version := saved("version", 0)) > STATE_VERSION:
        raise ValueError(f"state has format version {version}, from a newer lyapopt: upgrade to resume it")
    if (method := saved("method", "")) != rule.name:
        raise ValueError(f"state belongs to the method {method!r}, not {rule.name!r}: pass the same method")
    return run._replace(
        point=restored("point", run.point._fields),
        search=restored("search", run.search._fields),
        memory=restored("memory", rule.stored),
    )
