"""Digests of data and functions that are the same in every process, to tell one study from another."""

import contextlib
import copyreg
import enum
import functools
import hashlib
import os
import random
import re
from collections.abc import Mapping
from pathlib import PurePath
from types import FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from lyapopt.study.user_code import imported_code, instructions, is_users, is_users_class, module_members

_ADDRESS = re.compile("0x[0-9a-fA-F]+")
# These differ in every process, and libraries' objects refer to them.
_AMBIENT = (os.environ, vars(random)["_inst"], np.random.mtrand._rand)
_PLAIN = (type(None), int, float, complex, str, bytes, range, PurePath, enum.Enum, np.dtype)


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


class _Walk:
    def __init__(self) -> None:
        self.variables: dict[str, str] = {}
        self._seen: dict[int, tuple[Any, str]] = {}  # holding each value keeps its id from being reused

    def digest(self, value: Any) -> str:
        kind = type(value)
        if issubclass(kind, np.generic):
            return _hashed(value.item())
        if issubclass(kind, _PLAIN):
            return _hashed(value)
        if id(value) not in self._seen:
            self._seen[id(value)] = value, "cycle"
            contents: list[Any] = []
            try:
                contents = self._contents(value)
            except Exception:  # a lock, a file, a lazy tensor: it has no state to give
                with contextlib.suppress(Exception):
                    contents = [_ADDRESS.sub("", repr(value))]
            self._seen[id(value)] = value, _hashed(*self._class(kind), *contents)
        return self._seen[id(value)][1]

    def _contents(self, value: Any) -> list[Any]:
        if any(value is ambient for ambient in _AMBIENT):
            return []
        match value:
            case list() | tuple():
                return [self.digest(item) for item in value]
            case set() | frozenset():
                return sorted(map(self.digest, value))
            case Mapping():
                return sorted(self.digest(key) + self.digest(item) for key, item in list(value.items()))
            case ModuleType():
                return [value.__name__]
            case pd.DataFrame() | pd.Series():
                columns = [(name, column.to_numpy()) for name, column in pd.DataFrame(value).items()]
                return [self.digest([value.index.to_numpy(), columns])]
            case FunctionType():
                return self._function(value)
            case MethodType():
                return [self.digest((value.__func__, value.__self__))]
            case functools.partial():
                self._note(value.keywords)
                return [self.digest((value.func, value.args)), sorted(value.keywords)]
            case property() | functools.cached_property():
                return [self.digest(value.fget if isinstance(value, property) else value.func)]
            case type():
                return self._class(value)
        if hasattr(type(value), "__array__"):
            return self._array(value)
        if isinstance(value, classmethod) or (callable(value) and hasattr(value, "__wrapped__")):  # jitted or cached
            return [self.digest(value.__wrapped__)]
        return self._state(value)

    def _class(self, kind: type) -> list[Any]:
        if not is_users_class(kind):
            return [kind.__name__]
        if id(kind.__mro__) not in self._seen:
            self._seen[id(kind.__mro__)] = kind, "cycle"
            members = {name: m for name, m in vars(kind).items() if not name.startswith("__") or callable(m)}
            self._seen[id(kind.__mro__)] = kind, self.digest((kind.__bases__, members))
        return [kind.__name__, self._seen[id(kind.__mro__)][1]]

    def _array(self, value: Any) -> list[Any]:
        if hasattr(value, "detach"):  # a tensor may be on a device, sparse, or of a type that NumPy lacks
            value = value.detach().cpu().to_dense()
            value = value.float() if value.is_floating_point() and value.element_size() < 4 else value
        array = np.asarray(value)
        if array.dtype.hasobject:
            return [self.digest(array.tolist())]
        return [array.dtype.str, array.shape, np.ascontiguousarray(array).reshape(-1)]

    def _function(self, function: FunctionType) -> list[Any]:
        code, read = function.__code__, {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # not assigned yet
                read[name] = cell.cell_contents
        if not is_users(code.co_filename):
            return [function.__qualname__, self.digest(read)]
        steps = list(instructions(code))
        scope = function.__globals__
        read |= {name: scope[name] for step, name in steps if step in ("LOAD_GLOBAL", "LOAD_NAME") and name in scope}
        attributes = [name for step, name in steps if step in ("LOAD_ATTR", "LOAD_METHOD")]
        self._note(read | module_members(read, attributes))
        for module, module_steps in imported_code(steps, scope.get("__package__")).items():
            self.variables[f"import {module}"] = self.digest(module_steps)
        return [self.digest((steps, code.co_varnames, function.__defaults__, function.__kwdefaults__))]

    def _state(self, value: Any) -> list[Any]:
        """What a copy of it would be built from."""
        reduce = copyreg.dispatch_table.get(type(value))
        recipe = reduce(value) if reduce else value.__reduce_ex__(4)
        if isinstance(recipe, str):
            return [recipe]
        _, arguments, state, items, pairs = (*recipe, None, None, None)[:5]
        if callable(value) and isinstance(state, dict) and not hasattr(value, "state_dict"):
            self._note(state)
            if is_users_class(type(value)):  # one that it did not have before would go unchecked
                self._note({"attribute names": sorted(state)})
            state = None
        return [self.digest((arguments, state, list(items or ()), list(pairs or ())))]

    def _note(self, variables: Mapping[str, Any]) -> None:
        for name, value in variables.items():
            own = self.digest(value)
            self.variables[name] = _hashed(self.variables[name], own) if name in self.variables else own
