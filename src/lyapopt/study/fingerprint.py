"""Digests of data and functions that are the same in every process, to tell one study from another."""

import contextlib
import dataclasses
import enum
import functools
import hashlib
import numbers
import re
import site
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from pathlib import Path, PurePath
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

_LIBRARIES = (sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages())
_ADDRESS = re.compile("0x[0-9a-fA-F]+")
_OWN_FOLDER = str(Path(__file__).parents[1])


def digest(value: Any) -> str:
    walk = _Walk()
    own = walk.digest(value)
    return _hashed(own, sorted(walk.variables.items())) if walk.variables else own


def function_settings(function: Any) -> dict[str, str]:
    """A digest of the code, and one for each variable that it reads, so that a difference can be named."""
    walk = _Walk()
    return {"function": walk.digest(function)} | {f"variable {name}": value for name, value in walk.variables.items()}


def _hashed(*parts: Any) -> str:
    total = hashlib.sha256()
    for part in parts:
        total.update(part.view(np.uint8).data if isinstance(part, np.ndarray) else ascii(part).encode())
    return total.hexdigest()[:16]


def _is_users(file: str | None) -> bool:
    """A library's code counts by its name alone, so that an upgrade does not orphan a study."""
    return file is not None and not file.startswith((*_LIBRARIES, _OWN_FOLDER, "<frozen"))


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _names(constant)


class _Walk:
    def __init__(self) -> None:
        self.variables: dict[str, str] = {}
        self._seen: dict[int, tuple[Any, str]] = {}  # holding each value keeps its id from being reused

    def digest(self, value: Any) -> str:
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, numbers.Number | str | bytes | range | PurePath | enum.Enum | np.dtype):
            return _hashed(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "cycle"
            self._seen[id(value)] = value, _hashed(type(value).__name__, *self._contents(value))
        return self._seen[id(value)][1]

    def _contents(self, value: Any) -> list[Any]:
        match value:
            case list() | tuple():
                return [self.digest(item) for item in value]
            case set() | frozenset():
                return sorted(map(self.digest, value))
            case dict():
                return sorted(self.digest(key) + self.digest(item) for key, item in list(value.items()))
            case pd.DataFrame() | pd.Series():
                frame = pd.DataFrame(value)
                return [self.digest([(name, column.to_numpy()) for name, column in frame.items()])]
            case CodeType():
                return [value.co_code, value.co_names, self.digest(value.co_consts)]
            case FunctionType():
                return self._function(value)
            case MethodType():
                return [self.digest(value.__func__), self.digest(value.__self__)]
            case functools.partial():
                self._note(value.keywords)
                return [self.digest(value.func), self.digest(value.args), sorted(value.keywords)]
            case type():
                members = (getattr(member, "__func__", member) for member in vars(value).values())
                methods = [m for m in members if isinstance(m, FunctionType) and _is_users(m.__code__.co_filename)]
                return [value.__qualname__, self.digest([value.__bases__, methods] if methods else None)]
            case ModuleType():
                return [value.__name__]
        if hasattr(type(value), "__array__"):
            return self._array(value)
        return self._object(value)

    def _array(self, value: Any) -> list[Any]:
        if hasattr(value, "detach"):  # a tensor may be on a device, sparse, or of a type that NumPy lacks
            value = value.detach().cpu().to_dense()
            value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
        try:
            array = np.asarray(value)
        except TypeError:  # a JAX key
            return [repr(value)]
        if array.dtype.hasobject:
            return [self.digest(array.tolist())]
        return [array.dtype.str, array.shape, np.ascontiguousarray(array).reshape(-1)]

    def _function(self, function: FunctionType) -> list[Any]:
        code, read = function.__code__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # not assigned yet
                read[name] = cell.cell_contents
        if not _is_users(code.co_filename):
            return [function.__qualname__, self.digest(read)]
        names = list(dict.fromkeys(_names(code)))
        read |= {name: function.__globals__[name] for name in names if name in function.__globals__}
        for prefix, module in list(read.items()):
            if isinstance(module, ModuleType) and _is_users(vars(module).get("__file__")):
                read |= {f"{prefix}.{name}": vars(module)[name] for name in names if name in vars(module)}
        self._note(read)
        return [self.digest((code, function.__defaults__, function.__kwdefaults__))]

    def _object(self, value: Any) -> list[Any]:
        """Records, data sets and models count by their attributes; loggers, files and the like by their repr."""
        kind, attributes = type(value), getattr(value, "__dict__", {})
        if dataclasses.is_dataclass(value):
            attributes = {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
        elif "__wrapped__" in attributes:  # jitted or cached
            attributes = {"function": attributes["__wrapped__"]}
        elif not (
            any(hasattr(kind, name) for name in ("__len__", "state_dict", "get_params"))
            or kind.__name__.endswith("Namespace")
            or kind.__module__ == "__main__"
            or _is_users(getattr(sys.modules.get(kind.__module__), "__file__", None))
        ):
            return [_ADDRESS.sub("", repr(value))]
        if callable(value) and not hasattr(kind, "state_dict"):
            self._note(attributes)
            return [self.digest(kind)]
        return [self.digest(kind), self.digest(attributes)]

    def _note(self, variables: Mapping[str, Any]) -> None:
        for name, value in variables.items():
            own = self.digest(value)
            self.variables[name] = _hashed(self.variables[name], own) if name in self.variables else own
