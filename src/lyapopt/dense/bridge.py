"""Teach Numba the core, without a line of Numba in the core.

The core's functions are registered as they stand. A rule, or any frozen dataclass of numbers that derives
from `Compiled`, becomes a struct of its numeric fields whose methods compile from their Python source.
"""

import functools
import inspect
import sys
from dataclasses import dataclass
from typing import Any

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_getattr_generic,
    models,
    overload_method,
    register_jitable,
    register_model,
    typeof_impl,
    unbox,
)

import lyapopt.core.run
from lyapopt.core.ops import Ops
from lyapopt.core.rule import Rule
from lyapopt.dense.compilation import INTERNAL

_NUMBERS = {bool: types.boolean, int: types.int64, float: types.float64}


@dataclass(frozen=True)
class Compiled:
    """Base of the engine's own operations and objective."""


class _StructType(types.Type):
    def __init__(self, source: type, members: tuple[tuple[str, Any], ...]) -> None:
        self.source, self.members = source, members
        super().__init__(f"{source.__module__}.{source.__qualname__}{[name for name, _ in members]}")


@typeof_impl.register(Rule)
@typeof_impl.register(Compiled)
def _type_of(value: Any, context: Any) -> _StructType:
    members = tuple((name, _NUMBERS[type(x)]) for name, x in vars(value).items() if type(x) in _NUMBERS)
    return _StructType(type(value), members)


@register_model(_StructType)
class _StructModel(models.StructModel):
    def __init__(self, manager: Any, kind: _StructType) -> None:
        super().__init__(manager, kind, list(kind.members))


@unbox(_StructType)
def _unbox(kind: _StructType, value: Any, c: Any) -> Any:
    struct = cgutils.create_struct_proxy(kind)(c.context, c.builder)
    for name, member in kind.members:
        attribute = c.pyapi.object_getattr_string(value, name)
        setattr(struct, name, c.unbox(member, attribute).value)
        c.pyapi.decref(attribute)
    return NativeValue(struct._getvalue())


@infer_getattr
class _Fields(AttributeTemplate):
    key = _StructType

    def generic_resolve(self, kind: _StructType, name: str) -> Any:
        return dict(kind.members).get(name)


@lower_getattr_generic(_StructType)
def _read_field(context: Any, builder: Any, kind: _StructType, value: Any, name: str) -> Any:
    return getattr(cgutils.create_struct_proxy(kind)(context, builder, value=value), name)


def _register_method(declaration: Any) -> None:
    @overload_method(_StructType, declaration.__name__, strict=False, jit_options=INTERNAL)
    @functools.wraps(declaration, updated=())
    def method(self: _StructType, *arguments: Any) -> Any:
        return getattr(self.source, declaration.__name__, None)


def _register_core() -> None:
    for interface in (Rule, Ops, lyapopt.core.run.Objective):
        for name, member in vars(interface).items():
            if inspect.isfunction(member) and not name.startswith("_"):
                _register_method(member)
    for name, module in list(sys.modules.items()):
        if name.startswith("lyapopt.core."):
            for function in vars(module).values():
                if inspect.isfunction(function) and function.__module__ == name:
                    register_jitable(**INTERNAL)(function)


_register_core()
