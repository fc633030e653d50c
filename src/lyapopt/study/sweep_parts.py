"""A sweep's runs as a part: JSON, with each array beside it."""

import json
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from lyapopt.study.folder import Arrays


class Call(NamedTuple):
    position: int  # in the grid of the call that made it
    point: Mapping[str, Any]
    row: dict[str, Any]


def pack(calls: Mapping[str, Call]) -> Arrays:
    arrays: Arrays = {}
    rows = [_encoded(described(call.point) | call.row, arrays) for call in calls.values()]
    index = [[key, call.position, list(call.point)] for key, call in calls.items()]
    return arrays | {"rows": np.array(json.dumps(rows).encode()), "index": np.array(json.dumps(index).encode())}


def unpack(arrays: Arrays) -> dict[str, Call]:
    rows = _decoded(json.loads(arrays["rows"].item()), arrays)
    return {
        key: Call(position, {name: row.pop(name) for name in names}, row)
        for (key, position, names), row in zip(json.loads(arrays["index"].item()), rows, strict=True)
    }


def as_stored(value: Any) -> Any:
    """What will be read back, so that a resumed sweep equals an unbroken one. Raises TypeError if nothing can be."""
    arrays: Arrays = {}
    return _decoded(_encoded(value, arrays), arrays)


def described(arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments are kept only to be read, so one that cannot be stored becomes text."""

    def stored(value: Any) -> Any:
        try:
            return as_stored(value)
        except TypeError:
            return getattr(value, "__name__", None) or repr(value)

    return {name: stored(value) for name, value in arguments.items()}


def _encoded(value: Any, arrays: Arrays) -> Any:
    if isinstance(value, np.bool_ | np.integer | np.floating):
        value = float(value) if isinstance(value, np.floating) else value.item()
    if value is None or isinstance(value, bool):
        return value
    for plain, convert in ((int, int), (float, float), (str, str.__str__)):
        if isinstance(value, plain):
            return convert(value)
    if isinstance(value, list | tuple):
        items = [_encoded(item, arrays) for item in value]
        return items if isinstance(value, list) else {"$tuple": items}
    if isinstance(value, Mapping):
        if all(isinstance(key, str) and not key.startswith("$") for key in value):
            return {key: _encoded(item, arrays) for key, item in value.items()}
        return {"$dict": _encoded([list(pair) for pair in value.items()], arrays)}
    if isinstance(value, complex) or (hasattr(type(value), "__array__") and not _has_labels(value)):
        array = np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)
        if array.ndim == 0 and array.dtype.kind in "biuf":
            return _encoded(array[()], arrays)
        if not array.dtype.hasobject:
            name = f"array{len(arrays)}"
            arrays[name] = array.copy()
            return {"$array": name}
    raise TypeError(
        f"a {type(value).__name__} cannot be stored in a study: with out=, return numbers, text, arrays, "
        "and lists or dictionaries of them"
    )


def _has_labels(value: Any) -> bool:
    """Labels or a mask would be lost without a word."""
    return isinstance(value, pd.Series | np.ma.MaskedArray) or hasattr(value, "columns")


def _decoded(value: Any, arrays: Arrays) -> Any:
    match value:
        case list():
            return [_decoded(item, arrays) for item in value]
        case {"$array": name}:
            return arrays[name] if arrays[name].ndim else arrays[name][()]
        case {"$tuple": items}:
            return tuple(_decoded(items, arrays))
        case {"$dict": pairs}:
            return dict(_decoded(pairs, arrays))
        case dict():
            return {key: _decoded(item, arrays) for key, item in value.items()}
    return value
