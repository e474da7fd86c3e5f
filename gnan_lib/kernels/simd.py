"""Vectors for Numba kernels, of sixteen lanes unless :func:`wide` makes them.

LLVM's loop vectoriser cannot keep accumulators in registers across a gather, which is what these
kernels need. Vectors support ``+ - * / > >= == & |``, also with a scalar on the right. LLVM maps
sixteen lanes to whatever the processor has: one AVX-512 register, two of AVX2, four of NEON.

No operation lets LLVM reorder or fuse as it sees fit: a kernel that was just compiled would then
round differently from its cached copy. Ask for :func:`fma` by name.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.cpython.unsafe.numbers import trailing_zeros
from numba.extending import models, overload, register_model

LANES = 16
intrinsic: Any = extending.intrinsic  # Its stubs count the typing context as an argument.
first_lane: Any = trailing_zeros
"""The lowest lane in the result of :func:`bits`."""


class Vector(types.Type):
    """``width`` floats; or integers, which only compare; or truth values."""

    def __init__(self, dtype: Any, width: int = LANES) -> None:
        self.dtype = dtype
        self.width = width
        super().__init__(f"Vector({dtype}, {width})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, vector.width))


_MASK = Vector(types.boolean)


def _all(lane: Any, value: Any, width: int = LANES) -> Any:
    values = value if type(value) is list else [value] * width
    return ir.Constant(ir.VectorType(lane, len(values)), values)


def _broadcast(context: Any, builder: Any, value: Any, given: Any, vector: Vector) -> Any:
    if isinstance(given, Vector):
        return value
    scalar = context.cast(builder, value, given, vector.dtype)
    empty = ir.Constant(ir.VectorType(scalar.type, vector.width), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, _all(ir.IntType(32), 0, vector.width))


def _suffix(vector: Any) -> str:
    return f"v{vector.count}f{32 if isinstance(vector.element, ir.FloatType) else 64}"


def _intrinsic(builder: Any, name: str, result: Any, *operands: Any) -> Any:
    kind = ir.FunctionType(result, [operand.type for operand in operands])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), operands)


def _call(builder: Any, name: str, *operands: Any) -> Any:
    vector = operands[0].type
    return _intrinsic(builder, f"llvm.{name}.{_suffix(vector)}", vector, *operands)


def _lanewise(emit: Callable[..., Any], result: Any, vector: Vector, *given: Any) -> Any:
    """Signature and code for an operation whose scalar operands are broadcast."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(values, signature.args, strict=True)
        return emit(builder, *(_broadcast(context, builder, v, kind, vector) for v, kind in pairs))

    return result(*given), generate


def _address(
    context: Any, builder: Any, array_type: Any, array: Any, offset: Any, width: int = LANES
) -> Any:
    pointer = builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])
    vector = context.get_value_type(Vector(array_type.dtype, width))
    return builder.bitcast(pointer, vector.as_pointer())


def wide(width: int) -> tuple[Any, Any]:
    """``load`` and ``splat`` for vectors of this many lanes, a power of two."""

    @intrinsic
    def load(typing: Any, array: Any, offset: Any) -> Any:
        """The vector at a flat offset of a contiguous array. Bounds are not checked."""

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            address = _address(context, builder, array, values[0], values[1], width)
            return builder.load(address, align=4)

        return Vector(array.dtype, width)(array, types.intp), generate

    @intrinsic
    def splat(typing: Any, array: Any, value: Any) -> Any:
        """``value`` in every lane, at the precision of ``array``."""
        vector = Vector(array.dtype, width)

        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _broadcast(context, builder, values[1], value, vector)

        return vector(array, value), generate

    return load, splat


load, splat = wide(LANES)


@intrinsic
def store(typing: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Write a vector at a flat offset of a contiguous array."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, values[0], values[1], vector.width)
        builder.store(values[2], address, align=4)

    return types.void(array, types.intp, Vector(array.dtype, vector.width)), generate


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start fetching the vector at a flat offset into the cache."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, array, *values), cgutils.voidptr_t)
        word = ir.IntType(32)
        _intrinsic(builder, "llvm.prefetch.p0", ir.VoidType(), address, word(0), word(3), word(1))

    return types.void(array, types.intp), generate


@intrinsic
def lane(typing: Any, vector: Any, index: Any) -> Any:
    """One lane's value."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.extract_element(*values)

    return vector.dtype(vector, types.intp), generate


def _first(context: Any, builder: Any, count: Any) -> Any:
    counts = _broadcast(context, builder, count, types.intp, Vector(types.int32))
    return builder.icmp_signed("<", _all(ir.IntType(32), list(range(LANES))), counts)


@intrinsic
def load_first(typing: Any, array: Any, offset: Any, count: Any) -> Any:
    """``load`` for the first ``count`` lanes. The others are 0, and their memory is not read."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values[:2])
        vector, mask = (
            context.get_value_type(signature.return_type),
            _first(context, builder, values[2]),
        )
        operands = address, ir.IntType(32)(4), mask, _all(vector.element, 0.0)
        return _intrinsic(builder, f"llvm.masked.load.{_suffix(vector)}.p0", vector, *operands)

    return Vector(array.dtype)(array, types.intp, types.intp), generate


@intrinsic
def store_first(typing: Any, array: Any, offset: Any, vector: Any, count: Any) -> Any:
    """``store`` for the first ``count`` lanes."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, array, *values[:2])
        operands = values[2], address, ir.IntType(32)(4), _first(context, builder, values[3])
        _intrinsic(
            builder, f"llvm.masked.store.{_suffix(values[2].type)}.p0", ir.VoidType(), *operands
        )

    return types.void(array, types.intp, vector, types.intp), generate


@intrinsic
def pick(typing: Any, vector: Any, indices: Any) -> Any:
    """Lane i is the vector's lane ``indices[i] % LANES``."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word, picked = ir.IntType(32), values[0]
        if vector.dtype == types.float32 and "+avx512f" in context.codegen().magic_tuple()[2]:
            return _intrinsic(builder, "llvm.x86.avx512.permvar.sf.512", picked.type, *values)
        wrapped = builder.and_(values[1], _all(word, LANES - 1))
        for index in map(word, range(LANES)):
            value = builder.extract_element(values[0], builder.extract_element(wrapped, index))
            picked = builder.insert_element(picked, value, index)
        return picked

    return vector(vector, indices), generate


def _extreme(builder: Any, symbol: str, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(symbol, a, b), a, b)


@intrinsic
def larger(typing: Any, a: Any, b: Any) -> Any:
    """The larger in each lane."""
    return _lanewise(lambda builder, *v: _extreme(builder, ">", *v), a, a, a, b)


@intrinsic
def smaller(typing: Any, a: Any, b: Any) -> Any:
    """The smaller in each lane."""
    return _lanewise(lambda builder, *v: _extreme(builder, "<", *v), a, a, a, b)


def _network(symbols: str, *stages: int) -> Any:
    """At each stage, lanes i and ``i ^ stage`` are put in order."""

    def emit(builder: Any, vector: Any) -> Any:
        for stage in stages:
            partners = [index ^ stage for index in range(LANES)]
            other = builder.shuffle_vector(vector, vector, _all(ir.IntType(32), partners))
            ends = (_extreme(builder, symbol, vector, other) for symbol in symbols)
            sides = [index + LANES * (index > partner) for index, partner in enumerate(partners)]
            vector = builder.shuffle_vector(*ends, _all(ir.IntType(32), sides))
        return vector

    @intrinsic
    def ordered(typing: Any, a: Any) -> Any:
        return _lanewise(emit, a, a, a)

    return ordered


ascending = _network("<>", 1, 3, 1, 7, 2, 1, 15, 4, 2, 1)
"""The lanes, sorted."""
rising, falling = _network("<>", 8, 4, 2, 1), _network("><", 8, 4, 2, 1)
"""These sort only lanes that are bitonic, as the extremes of a rising and a falling vector are."""


def _conversion(result: Vector, instruction: str) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return getattr(builder, instruction)(values[0], context.get_value_type(result))

    return generate


@intrinsic
def widen(typing: Any, vector: Any) -> Any:
    """In float64."""
    result = Vector(types.float64)
    return result(vector), _conversion(result, "fpext")


@intrinsic
def narrow(typing: Any, vector: Any, array: Any) -> Any:
    """A float64 vector, rounded to the precision of ``array``."""
    result = Vector(array.dtype)
    return result(vector, array), _conversion(result, "fptrunc")


@intrinsic
def fma(typing: Any, a: Any, b: Any, c: Any) -> Any:
    """``a * b + c``; ``b`` and ``c`` may be scalars."""
    return _lanewise(lambda builder, *v: _call(builder, "fmuladd", *v), a, a, a, b, c)


@intrinsic
def absolute(typing: Any, a: Any) -> Any:
    """``|a|``."""
    return _lanewise(lambda builder, v: _call(builder, "fabs", v), a, a, a)


@intrinsic
def where(typing: Any, mask: Any, a: Any, b: Any) -> Any:
    """``a`` where ``mask`` holds, else ``b``, which may be a scalar."""
    return _lanewise(lambda builder, *v: builder.select(*v), a, a, mask, a, b)


@intrinsic
def bits(typing: Any, mask: Any) -> Any:
    """A mask as an integer, lane 0 lowest; zero if no lane holds."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(mask.width)), ir.IntType(64))

    return types.int64(mask), generate


@intrinsic
def how_many(typing: Any, mask: Any) -> Any:
    """The number of lanes that hold."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        packed = builder.bitcast(values[0], ir.IntType(mask.width))
        return builder.ctpop(builder.zext(packed, ir.IntType(64)))

    return types.int64(mask), generate


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes, by adding the upper half to the lower until one is left."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        sums = values[0]
        while half := sums.type.count // 2:
            picks = (_all(ir.IntType(32), list(range(at, at + half))) for at in (0, half))
            sums = builder.fadd(*(builder.shuffle_vector(sums, sums, pick) for pick in picks))
        return builder.extract_element(sums, ir.IntType(32)(0))

    return vector.dtype(vector), generate


@intrinsic
def exp(typing: Any, a: Any) -> Any:
    """``e**a`` for ``a <= 0``, to the last few bits. Results below ``e**-80`` stay at that."""
    mantissa, bias, degree = (23, 127, 7) if a.dtype == types.float32 else (52, 1023, 13)
    integer = ir.IntType(a.dtype.bitwidth)

    def emit(builder: Any, x: Any) -> Any:
        def constant(value: float) -> Any:
            return _all(x.type.element, value, a.width)

        x = builder.select(builder.fcmp_ordered("<", x, constant(-80.0)), constant(-80.0), x)
        twos = _call(builder, "rint", builder.fmul(x, constant(1 / math.log(2))))
        rest = _call(builder, "fmuladd", twos, constant(-math.log(2)), x)
        series = constant(1 / math.factorial(degree))
        for power in reversed(range(degree)):
            series = _call(builder, "fmuladd", series, rest, constant(1 / math.factorial(power)))
        exponent = builder.add(
            builder.fptosi(twos, ir.VectorType(integer, a.width)), _all(integer, bias, a.width)
        )
        scale = builder.bitcast(builder.shl(exponent, _all(integer, mantissa, a.width)), x.type)
        return builder.fmul(series, scale)

    return _lanewise(emit, a, a, a)


@intrinsic
def chance(typing: Any, seed: Any, counter: Any, probability: Any) -> Any:
    """A mask whose lanes hold with this probability, the same for the same seed and counter."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        word = ir.IntType(32)
        key, count = (
            _broadcast(context, builder, v, types.int64, Vector(types.uint32)) for v in values[:2]
        )
        state = builder.add(builder.mul(count, _all(word, LANES)), _all(word, list(range(LANES))))
        # Two rounds of multiply and shift, each mixing in the seed.
        for shift, odd in ((16, 0x7FEB352D), (15, 0x846CA68B)):
            state = builder.xor(builder.xor(state, builder.lshr(state, _all(word, shift))), key)
            state = builder.mul(state, _all(word, odd))
        limit = builder.fmul(values[2], ir.DoubleType()(2.0**31))
        limits = _broadcast(context, builder, limit, types.float64, Vector(types.uint32))
        return builder.icmp_unsigned("<", builder.lshr(state, _all(word, 1)), limits)

    return _MASK(types.int64, types.int64, types.float64), generate


def _define(symbol: Any, emit: Callable[..., Any], *, compares: bool = False) -> None:
    @intrinsic
    def apply(typing: Any, a: Any, b: Any) -> Any:
        return _lanewise(emit, Vector(types.boolean, a.width) if compares else a, a, a, b)

    @overload(symbol)
    def choose(a: Any, b: Any) -> Any:
        def implementation(a: Any, b: Any) -> Any:
            return apply(a, b)

        return implementation if isinstance(a, Vector) else None


_define(operator.add, ir.IRBuilder.fadd)
_define(operator.sub, ir.IRBuilder.fsub)
_define(operator.mul, ir.IRBuilder.fmul)
_define(operator.truediv, ir.IRBuilder.fdiv)
_define(operator.and_, ir.IRBuilder.and_)
_define(operator.or_, ir.IRBuilder.or_)


def _comparison(symbol: str) -> Callable[..., Any]:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        whole = isinstance(a.type.element, ir.IntType)
        return (builder.icmp_signed if whole else builder.fcmp_ordered)(symbol, a, b)

    return emit


_define(operator.gt, _comparison(">"), compares=True)
_define(operator.ge, _comparison(">="), compares=True)
_define(operator.eq, _comparison("=="), compares=True)
