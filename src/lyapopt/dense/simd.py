"""Vector registers for Numba.

LLVM will not keep a block of accumulators in registers, nor vectorise a loop that works in place, from scalar
source. So kernels are plain Python functions over `Lanes`. They run once, at compile time, and each operator
emits one vector instruction.
"""

from collections.abc import Callable
from typing import Any

import llvmlite.binding
import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import intrinsic

from lyapopt.dense.borrowed import Borrowed


def _register_bytes() -> int:
    features = config.CPU_FEATURES
    if features is None:
        features = llvmlite.binding.get_host_cpu_features().flatten()
    enabled = features.split(",")
    return 64 if "+avx512f" in enabled else 32 if "+avx" in enabled else 16


REGISTER_BYTES = _register_bytes()
_FUSE = ("contract",)  # and nothing that would reorder sums or assume finite values
_I32 = ir.IntType(32)


def float_dtype(element: Any) -> np.dtype[Any]:
    return np.dtype(np.float64 if isinstance(element, ir.DoubleType) else np.float32)


def _arithmetic(instruction: str, reflected: bool = False) -> Callable[["Lanes", "Lanes | float"], "Lanes"]:
    def method(self: "Lanes", other: "Lanes | float") -> "Lanes":
        operands = (self.value, self.like(other).value)
        emit = getattr(self.builder, instruction)
        return Lanes(self.builder, emit(*(operands[::-1] if reflected else operands), flags=_FUSE))

    return method


class Lanes:
    """Several floats that are computed on together."""

    def __init__(self, builder: Any, value: Any) -> None:
        self.builder, self.value = builder, value

    @classmethod
    def load(cls, builder: Any, pointer: Any, index: Any, width: int) -> "Lanes":
        vector = ir.VectorType(pointer.type.pointee, width)
        address = builder.bitcast(builder.gep(pointer, [index]), vector.as_pointer())
        return cls(builder, builder.load(address, align=4))

    @classmethod
    def splat(cls, builder: Any, scalar: Any, width: int) -> "Lanes":
        empty = ir.Constant(ir.VectorType(scalar.type, width), ir.Undefined)
        first = builder.insert_element(empty, scalar, _I32(0))
        return cls(builder, builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(_I32, width), None)))

    def store(self, pointer: Any, index: Any) -> None:
        address = self.builder.bitcast(self.builder.gep(pointer, [index]), self.value.type.as_pointer())
        self.builder.store(self.value, address, align=4)

    @property
    def dtype(self) -> np.dtype[Any]:
        return float_dtype(self.value.type.element)

    def like(self, other: "Lanes | float") -> "Lanes":
        if isinstance(other, Lanes):
            return other
        return Lanes(self.builder, ir.Constant(self.value.type, [float(other)] * self.value.type.count))

    __add__ = __radd__ = _arithmetic("fadd")
    __mul__ = __rmul__ = _arithmetic("fmul")
    __sub__ = _arithmetic("fsub")
    __rsub__ = _arithmetic("fsub", reflected=True)
    __truediv__ = _arithmetic("fdiv")
    __rtruediv__ = _arithmetic("fdiv", reflected=True)

    def __gt__(self, other: "Lanes | float") -> Any:
        return self.builder.fcmp_ordered(">", self.value, self.like(other).value)

    def __lt__(self, other: "Lanes | float") -> Any:
        return self.builder.fcmp_ordered("<", self.value, self.like(other).value)

    def where(self, mask: Any, replacement: "Lanes | float") -> "Lanes":
        """`replacement` in the lanes where `mask` holds."""
        return Lanes(self.builder, self.builder.select(mask, self.like(replacement).value, self.value))

    def clip(self, low: float, high: float) -> "Lanes":
        """NaN stays NaN."""
        raised = self.where(self < low, low)
        return raised.where(raised > high, high)

    def call(self, name: str) -> "Lanes":
        """One of LLVM's functions of one argument: sqrt, fabs, sin or cos."""
        vector = self.value.type
        symbol = f"llvm.{name}.v{vector.count}f{8 * self.dtype.itemsize}"
        function = cgutils.get_or_insert_function(self.builder.module, ir.FunctionType(vector, [vector]), symbol)
        return Lanes(self.builder, self.builder.call(function, [self.value]))

    def shift_bits(self, places: int) -> "Lanes":
        bits = self._bits()
        shifted = self.builder.shl(bits, ir.Constant(bits.type, [places] * bits.type.count))
        return Lanes(self.builder, self.builder.bitcast(shifted, self.value.type))

    def xor_bits(self, other: "Lanes") -> "Lanes":
        return Lanes(self.builder, self.builder.bitcast(self.builder.xor(self._bits(), other._bits()), self.value.type))

    def patched(self, mask: Any, slow_path: Callable[[], "Lanes"]) -> "Lanes":
        """As `where`, but the replacement is computed only if some lane needs it."""
        builder, flags = self.builder, ir.IntType(self.value.type.count)
        result = cgutils.alloca_once_value(builder, self.value)
        with builder.if_then(builder.icmp_unsigned("!=", builder.bitcast(mask, flags), flags(0)), likely=False):
            builder.store(self.where(mask, slow_path()).value, result)
        return Lanes(builder, builder.load(result))

    def total(self) -> Any:
        """The sum of the lanes, as a scalar."""
        builder, value = self.builder, self.value
        while (half := value.type.count // 2) > 0:
            masks = (ir.Constant(ir.VectorType(_I32, half), list(range(first, first + half))) for first in (0, half))
            value = builder.fadd(*(builder.shuffle_vector(value, value, mask) for mask in masks))
        return builder.extract_element(value, _I32(0))

    def _bits(self) -> Any:
        integers = ir.VectorType(ir.IntType(8 * self.dtype.itemsize), self.value.type.count)
        return self.builder.bitcast(self.value, integers)


def elementwise(formula: Callable[..., tuple[Lanes, ...]], outputs: int = 1) -> Any:
    """A compiled `kernel(size, (*inputs, *outputs))` that applies `formula` to each element.

    Operands are pointers or contiguous arrays; an input may be a scalar, or one of the outputs.
    """

    def kernel(typing_context: Any, size: Any, operands: Any) -> Any:
        dtype = operands[-1].dtype

        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
            def lower(kind: Any, value: Any) -> Any:
                if isinstance(kind, types.Array | Borrowed):
                    return cgutils.create_struct_proxy(kind)(context, builder, value=value).data
                return value if isinstance(kind, types.CPointer) else context.cast(builder, value, kind, dtype)

            values = list(map(lower, operands, cgutils.unpack_tuple(builder, arguments[1])))
            size, done = arguments[0], cgutils.intp_t(0)
            # Several registers at a time hide the latency of long formulas; single elements finish the tail.
            lanes = REGISTER_BYTES * 8 // dtype.bitwidth
            for width in (4 * lanes, lanes, 1):
                stop = builder.and_(size, cgutils.intp_t(-width))
                with cgutils.for_range_slice(builder, done, stop, cgutils.intp_t(width)) as (index, _):
                    inputs = [
                        Lanes.load(builder, value, index, width)
                        if value.type.is_pointer
                        else Lanes.splat(builder, value, width)
                        for value in values[:-outputs]
                    ]
                    for result, pointer in zip(formula(*inputs), values[-outputs:], strict=True):
                        result.store(pointer, index)
                done = stop

        return types.none(types.intp, operands), generate

    return intrinsic(kernel)


copy = elementwise(lambda x: (x,))
add_scaled = elementwise(lambda x, factor, y: (y + factor * x,))
