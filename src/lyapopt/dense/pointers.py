"""Raw pointers for compiled code. Unlike array views they cost no reference counting, which threads contend on."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


@intrinsic
def advanced(typing_context: Any, pointer: Any, elements: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return pointer(pointer, types.intp), generate


@intrinsic
def at(typing_context: Any, like: Any, address: Any) -> Any:
    """`address` as a pointer of the same type as `like`."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[1], arguments[0].type)

    return like(like, types.intp), generate


@intrinsic
def zero_of(typing_context: Any, pointer: Any) -> Any:
    return pointer.dtype(pointer), lambda context, *_: context.get_constant(pointer.dtype, 0)


@intrinsic
def is_set(typing_context: Any, address: Any) -> Any:
    """Read a byte that another thread writes."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        byte = ir.IntType(8)
        flag = builder.load_atomic(builder.inttoptr(arguments[0], byte.as_pointer()), "monotonic", 1)
        return builder.icmp_unsigned("!=", flag, byte(0))

    return types.boolean(types.intp), generate


@intrinsic
def call_network(typing_context: Any, function: Any, job: Any, params: Any, out: Any, task: Any) -> Any:
    """Call the network kernel by its address, so that it is compiled once and not into every rule's loop."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address, job_address, *rest = arguments
        operands = [builder.inttoptr(job_address, ir.IntType(8).as_pointer()), *rest]
        kind = ir.FunctionType(ir.DoubleType(), [operand.type for operand in operands])
        return builder.call(builder.inttoptr(address, kind.as_pointer()), operands)

    return types.float64(types.intp, types.intp, params, out, types.intp), generate
