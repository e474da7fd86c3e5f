"""Whole rows of 128 floats as single Numba values, which LLVM keeps in vector registers.

Nothing here checks bounds. Arrays are C-contiguous float32; ``+``, ``-`` and ``*`` act lane by
lane, and a number on the left of ``*`` is broadcast.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

LANES = 128
HALF = LANES // 2
intrinsic: Any = extending.intrinsic  # Its stubs count the typing context as an argument.


class Lanes(types.Type):
    def __init__(self, count: int) -> None:
        self.vector = ir.VectorType(ir.FloatType(), count)
        super().__init__(name=f"Lanes({count})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes: Lanes) -> None:
        super().__init__(manager, lanes, lanes.vector)


def _lanes(context: Any, builder: Any, value: Any, kind: Any, lanes: Lanes) -> Any:
    if isinstance(kind, Lanes):
        return value
    number = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(lanes.vector(ir.Undefined), number, ir.IntType(32)(0))
    return builder.shuffle_vector(
        first, first, ir.VectorType(ir.IntType(32), lanes.vector.count)(None)
    )


def _address(context: Any, builder: Any, kind: Any, array: Any, at: Any, lanes: Lanes) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [at]), lanes.vector.as_pointer())


def _loader(lanes: Lanes) -> Any:
    @intrinsic
    def load(typing: Any, array: Any, row: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            at = builder.mul(args[1], args[1].type(lanes.vector.count))
            return builder.load(_address(context, builder, array, args[0], at, lanes), align=4)

        return lanes(array, types.intp), emit

    return load


load = _loader(Lanes(LANES))
"""``load(array, i)``: the i-th run of 128 floats."""
load_half = _loader(Lanes(HALF))
"""``load_half(array, i)``: the i-th run of 64 floats."""


@intrinsic
def store(typing: Any, array: Any, row: Any, value: Any) -> Any:
    """The inverse of ``load`` or ``load_half``, by the width of the value."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        at = builder.mul(args[1], args[1].type(value.vector.count))
        builder.store(args[2], _address(context, builder, array, args[0], at, value), align=4)

    return types.none(array, types.intp, value), emit


def _zeros(lanes: Lanes) -> Any:
    @intrinsic
    def zeros(typing: Any) -> Any:
        return lanes(), lambda *_: lanes.vector(None)

    return zeros


zeros = _zeros(Lanes(LANES))
zeros_half = _zeros(Lanes(HALF))


@intrinsic
def where_above(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """``then`` in the lanes where ``left > right``, ``otherwise`` in the rest."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *args[:2]), *args[2:])

    return left(left, right, then, otherwise), emit


@intrinsic
def dot(typing: Any, left: Any, right: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        real = ir.FloatType()
        reduce = cgutils.get_or_insert_function(
            builder.module,
            ir.FunctionType(real, [real, left.vector]),
            f"llvm.vector.reduce.fadd.v{left.vector.count}f32",
        )
        flags = ("reassoc", "contract", "nsz")
        return builder.call(reduce, [real(0), builder.fmul(*args, flags=flags)], fastmath=flags)

    return types.float32(left, right), emit


def _define(operation: Any, instruction: str) -> None:
    @type_callable(operation)
    def result(typing: Any) -> Any:
        return lambda left, right: right if isinstance(right, Lanes) else None

    @lower_builtin(operation, Lanes, Lanes)
    @lower_builtin(operation, types.Number, Lanes)
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left = _lanes(context, builder, args[0], *signature.args)
        return getattr(builder, instruction)(left, args[1], flags=("contract",))


_define(operator.add, "fadd")
_define(operator.iadd, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
