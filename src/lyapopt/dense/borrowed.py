"""An array that compiled code only borrows from its caller.

Numba's own arrays are seven words or more, and count references atomically at every call that passes them. The core
passes a dozen through each of its functions, which costs time both to compile and to run.
"""

from typing import Any

from numba import types
from numba.core import cgutils
from numba.extending import NativeValue, box, intrinsic, make_attribute_wrapper, models, overload, register_model, unbox


class Borrowed(types.Type):
    """C-contiguous. It has `data`, a pointer, and `len`; and it returns to Python as the object that came in."""

    def __init__(self, array: Any) -> None:
        self.array, self.dtype = array, array.dtype
        super().__init__(f"borrowed {array}")


def borrowing(kind: Any) -> Any:
    """A Numba type, with every array in it borrowed."""
    if isinstance(kind, types.BaseNamedTuple):
        return types.BaseTuple.from_types([borrowing(member) for member in kind], kind.instance_class)
    return Borrowed(kind) if isinstance(kind, types.Array) else kind


@register_model(Borrowed)
class _Model(models.StructModel):
    def __init__(self, manager: Any, kind: Borrowed) -> None:
        members = [("data", types.CPointer(kind.dtype)), ("length", types.intp), ("owner", types.voidptr)]
        super().__init__(manager, kind, members)


make_attribute_wrapper(Borrowed, "data", "data")
make_attribute_wrapper(Borrowed, "length", "length")


@overload(len, inline="always")
def _length(array):  # type: ignore[no-untyped-def]  # Numba compares its signature with the lambda's
    return (lambda array: array.length) if isinstance(array, Borrowed) else None


@unbox(Borrowed)
def _unbox(kind: Borrowed, value: Any, c: Any) -> Any:
    native = c.unbox(kind.array, value)
    array = c.context.make_array(kind.array)(c.context, c.builder, native.value)
    borrowed = cgutils.create_struct_proxy(kind)(c.context, c.builder)
    borrowed.data, borrowed.length = array.data, c.builder.extract_value(array.shape, 0)
    borrowed.owner = c.builder.bitcast(value, c.pyapi.voidptr)
    c.context.nrt.decref(c.builder, kind.array, native.value)
    return NativeValue(borrowed._getvalue(), is_error=native.is_error)


@box(Borrowed)
def _box(kind: Borrowed, value: Any, c: Any) -> Any:
    owner = cgutils.create_struct_proxy(kind)(c.context, c.builder, value=value).owner
    array = c.builder.bitcast(owner, c.pyapi.pyobj)
    c.pyapi.incref(array)
    return array


def _unnamed_type(kind: Any) -> Any:
    if isinstance(kind, types.BaseTuple):
        return types.BaseTuple.from_types([_unnamed_type(member) for member in kind])
    return kind


@intrinsic
def unnamed(typing_context: Any, record: Any) -> Any:
    """As plain tuples. To return a named one Numba runs Python code, and crashes if Ctrl-C raises in it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        def convert(kind: Any, value: Any) -> Any:
            if not isinstance(kind, types.BaseTuple):
                return value
            members = map(convert, kind, cgutils.unpack_tuple(builder, value, len(kind)))
            return context.make_tuple(builder, _unnamed_type(kind), list(members))

        return convert(record, arguments[0])

    return _unnamed_type(record)(record), generate


def named(like: Any, values: Any) -> Any:
    """The reverse of `unnamed`, in Python."""
    if type(values) is not tuple:
        return values
    return tuple.__new__(type(like), map(named, like, values))
