"""Short vectors as values inside kernels, which the compiler keeps in registers.

Arithmetic and comparisons work lane by lane, and a plain number stands for itself in every lane.
The vectors are LLVM's portable ones, so the same kernels serve AVX-512, AVX2 and NEON. Nothing
here checks bounds: arrays are C-contiguous, and indexes count from their first element.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils, codegen, config
from numba.extending import lower_builtin, models, register_jitable, register_model, type_callable

_CHOSEN = config.CPU_FEATURES  # type: ignore[attr-defined]
_FEATURES = (codegen.get_host_cpu_features() if _CHOSEN is None else _CHOSEN).split(",")
REGISTER_BYTES = 64 if "+avx512bw" in _FEATURES else 32 if "+avx2" in _FEATURES else 16
LANES = 64 if REGISTER_BYTES == 64 else 16
"""Pixels to work on at once, so that four float32 sums take half of the registers."""

inlined: Any = register_jitable(
    forceinline=True, error_model="numpy", _nrt=False, no_cfunc_wrapper=True
)
"""Decorates a helper that is inlined into kernels. It has no reference counts: never allocate."""


class Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"Vector({dtype}, {lanes})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.lanes))


class _Code:
    """Emits the instructions of one operation."""

    def __init__(self, context: Any, builder: Any, signature: Any) -> None:
        self.context, self.builder = context, builder
        self.types, self.result = signature.args, signature.return_type

    def spread(self, values: Any, vector: Vector, first: int = 0) -> list[Any]:
        """The arguments from ``first`` on, with numbers repeated to fill ``vector``."""
        shape, spread = self.context.get_value_type(vector), []
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), vector.lanes), None)
        for value, given in zip(values[first:], self.types[first:], strict=True):
            if not isinstance(given, Vector):
                lane = self.context.cast(self.builder, value, given, vector.dtype)
                value = self.builder.insert_element(shape(None), lane, cgutils.int32_t(0))
                value = self.builder.shuffle_vector(value, value, zeros)
            spread.append(value)
        return spread

    def address(self, array: Any, index: Any, shape: Any) -> Any:
        data = self.context.make_array(self.types[0])(self.context, self.builder, array).data
        index = self.context.cast(self.builder, index, self.types[1], types.intp)
        return self.builder.bitcast(self.builder.gep(data, [index]), shape.as_pointer())

    def call(self, name: str, *values: Any) -> Any:
        shape = values[0].type
        function = cgutils.get_or_insert_function(
            self.builder.module,
            ir.FunctionType(shape, [shape] * len(values)),
            f"llvm.{name}.v{shape.count}{shape.element.intrinsic_name}",
        )
        return self.builder.call(function, values)


def _operation(typer: Callable[..., Any], *patterns: Any, key: Any = None) -> Callable[..., Any]:
    """Make a function that emits instructions callable in kernels, with ``typer``'s result."""

    def register(emit: Callable[..., Any]) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(_Code(context, builder, signature), *values)

        type_callable(key or emit)(lambda context: typer)
        for pattern in patterns or [(types.VarArg(types.Any),)]:
            lower_builtin(key or emit, *pattern)(lower)
        return emit

    return register


def _vector(*given: Any) -> Any:
    return next((each for each in given if isinstance(each, Vector)), None)


def _sized(array: Any, lanes: Any) -> Vector | None:
    is_constant = isinstance(lanes, types.IntegerLiteral)
    return Vector(array.dtype, lanes.literal_value) if is_constant else None


@_operation(lambda array, index, lanes: _sized(array, lanes))
def load(code: _Code, array: Any, index: Any, lanes: Any) -> Any:
    shape = code.context.get_value_type(code.result)
    return code.builder.load(code.address(array, index, shape), align=1)


@_operation(lambda array, index, vector: types.none if vector.dtype == array.dtype else None)
def store(code: _Code, array: Any, index: Any, vector: Any) -> Any:
    code.builder.store(vector, code.address(array, index, vector.type), align=1)
    return code.context.get_dummy_value()


@_operation(lambda like, lanes, number: _sized(like, lanes))
def full(code: _Code, *values: Any) -> Any:
    """``number`` in every lane, with the dtype of the array ``like``."""
    return code.spread(values, code.result, first=2)[0]


@_operation(lambda mask, yes, no: _vector(yes, no))
def where(code: _Code, *values: Any) -> Any:
    return code.builder.select(values[0], *code.spread(values, code.result, first=1))


@_operation(lambda mask: types.boolean)
def any_lane(code: _Code, mask: Any) -> Any:
    bits = code.builder.bitcast(mask, ir.IntType(mask.type.count))
    return code.builder.icmp_unsigned("!=", bits, bits.type(0))


@_operation(lambda a, b, c: _vector(a, b, c))
def multiply_add(code: _Code, *values: Any) -> Any:
    return code.call("fmuladd", *code.spread(values, code.result))


@_operation(lambda vector: vector)
def sqrt(code: _Code, vector: Any) -> Any:
    return code.call("sqrt", vector)


@_operation(lambda vector, like: Vector(like.dtype, vector.lanes))
def widen(code: _Code, vector: Any, like: Any) -> Any:
    """Convert to the dtype of the array ``like``, which is of the same kind and no smaller."""
    convert = code.builder.fpext if code.result.dtype in types.real_domain else code.builder.sext
    return convert(vector, code.context.get_value_type(code.result))


@_operation(lambda vector: Vector(types.int8, vector.lanes * vector.dtype.bitwidth // 8))
def as_bytes(code: _Code, vector: Any) -> Any:
    return code.builder.bitcast(vector, code.context.get_value_type(code.result))


@_operation(lambda table, index: table)
def shuffle(code: _Code, table: Any, index: Any) -> Any:
    """``table[index % lanes]``: one instruction on x86, if the vectors are one register wide."""
    builder, picked = code.builder, table
    index = builder.and_(index, index.type(table.type.count - 1))
    for lane in map(cgutils.int32_t, range(table.type.count)):
        value = builder.extract_element(table, builder.extract_element(index, lane))
        picked = builder.insert_element(picked, value, lane)
    return picked


@_operation(lambda vector: vector)
def exp(code: _Code, x: Any) -> Any:
    """e ** x as 2 ** k times a Taylor series, with x held within 60 of 0 to avoid subnormals."""
    builder, number = code.builder, x.type
    real = np.finfo(code.result.dtype.name)
    whole = ir.VectorType(ir.IntType(real.bits), number.count)
    x = builder.select(builder.fcmp_ordered(">", x, number(-60.0)), x, number(-60.0))
    x = builder.select(builder.fcmp_ordered("<", x, number(60.0)), x, number(60.0))
    # Adding this rounds to a whole number, and leaves 2 ** k's exponent in the lowest bits.
    rounder = number(1.5 * 2**real.nmant + real.maxexp - 1)
    rounded = code.call("fmuladd", x, number(1 / math.log(2)), rounder)
    rest = code.call("fmuladd", builder.fsub(rounded, rounder), number(-math.log(2)), x)
    degree = 7 if real.bits == 32 else 12
    series = number(1 / math.factorial(degree))
    for term in reversed(range(degree)):
        series = code.call("fmuladd", series, rest, number(1 / math.factorial(term)))
    power = builder.shl(builder.bitcast(rounded, whole), whole(real.nmant))
    return builder.fmul(series, builder.bitcast(power, number))


def _define(key: Any, instruction: str) -> None:
    compares = instruction in ("<", ">", "==")

    def typer(a: Any, b: Any) -> Any:
        vector = _vector(a, b)
        return Vector(types.boolean, vector.lanes) if vector and compares else vector

    @_operation(typer, (Vector, Vector), (Vector, types.Number), (types.Number, Vector), key=key)
    def emit(code: _Code, *values: Any) -> Any:
        vector = _vector(*code.types)
        a, b = code.spread(values, vector)
        if not compares:
            return getattr(code.builder, instruction)(a, b)
        if vector.dtype in types.real_domain:
            return code.builder.fcmp_ordered(instruction, a, b)
        return code.builder.icmp_signed(instruction, a, b)


# Arithmetic is for floats; comparisons are for signed integers too; & is for integers and masks.
_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
_define(operator.and_, "and_")
_define(operator.lt, "<")
_define(operator.gt, ">")
_define(operator.eq, "==")
