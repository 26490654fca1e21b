"""Vectors of numbers for compiled code, where the compiler would not find them by itself.

They are LLVM's portable vectors: one instruction each with AVX-512, and two or four elsewhere.
Arithmetic, comparisons, `min` and `max` work lane by lane, and a plain number stands for a vector
that is full of it. A comparison gives a *mask*.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

Vector: TypeAlias = Any
LANES = 16  # 32-bit numbers: one line of the cache
_INT, _BIT = ir.IntType(32), ir.IntType(1)


class _Vector(types.Type):
    def __init__(self, dtype: Any, lanes: int = LANES) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"{lanes}x{dtype}")

    def of(self, dtype: Any) -> "_Vector":
        return _Vector(dtype, self.lanes)


@register_model(_Vector)
class _Register(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        lane = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(lane, kind.lanes))


def _filled(context: Any, builder: Any, value: Any, given: Any, kind: _Vector) -> Any:
    if isinstance(given, _Vector):
        return value
    blank = context.get_value_type(kind)(None)
    first = builder.insert_element(blank, context.cast(builder, value, given, kind.dtype), _INT(0))
    return builder.shuffle_vector(first, blank, ir.VectorType(_INT, kind.lanes)(None))


def _call(builder: Any, name: str, result: Any, *arguments: Any) -> Any:
    """Call one of LLVM's own functions. LLVM corrects the name's suffix to suit the types."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    suffix = "".join(filter(str.isalnum, str(kind)))
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.{suffix}")
    return builder.call(function, arguments)


def _is_float(vector: Any) -> bool:
    return not isinstance(vector.type.element, ir.IntType)


def _compare(builder: Any, sign: str, a: Any, b: Any) -> Any:
    return (builder.fcmp_ordered if _is_float(a) else builder.icmp_signed)(sign, a, b)


def _define(function: Any, emit: Callable[[Any, Any, Any], Any], gives_mask: bool = False) -> None:
    def common(a: Any, b: Any) -> Any:
        for one, other in ((a, b), (b, a)):
            if isinstance(one, _Vector) and (other == one or isinstance(other, types.Number)):
                return one
        return None

    def result(a: Any, b: Any) -> Any:
        kind = common(a, b)
        return kind.of(types.boolean) if kind and gives_mask else kind

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind, given = common(*signature.args), zip(arguments, signature.args, strict=True)
        return emit(builder, *(_filled(context, builder, *each, kind) for each in given))

    type_callable(function)(lambda _: result)
    for pair in ((_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector)):
        lower_builtin(function, *pair)(generate)


def _define_operators() -> None:
    def arithmetic(name: str) -> Any:
        return lambda builder, a, b: getattr(builder, "f" * _is_float(a) + name)(a, b)

    def comparison(sign: str) -> Any:
        return lambda builder, a, b: _compare(builder, sign, a, b)

    def choice(sign: str) -> Any:
        return lambda builder, a, b: builder.select(_compare(builder, sign, a, b), a, b)

    for name in ("add", "sub", "mul", "and_", "or_"):
        _define(getattr(operator, name), arithmetic(name))
    _define(operator.truediv, lambda builder, a, b: builder.fdiv(a, b))
    for name, sign in {
        "lt": "<",
        "le": "<=",
        "eq": "==",
        "ne": "!=",
        "ge": ">=",
        "gt": ">",
    }.items():
        _define(getattr(operator, name), comparison(sign), gives_mask=True)
    _define(max, choice(">"))
    _define(min, choice("<"))


_define_operators()


def _address(context: Any, builder: Any, signature: Any, arguments: Any, kind: _Vector) -> Any:
    """Of the element that the first two arguments, an array and an index, name."""
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    at = context.cast(builder, arguments[1], signature.args[1], types.intp)
    return builder.bitcast(builder.gep(data, [at]), context.get_value_type(kind).as_pointer())


def _counting(lanes: int) -> Any:
    return ir.VectorType(_INT, lanes)([_INT(n) for n in range(lanes)])


@intrinsic(prefer_literal=True)
def load(_: Any, array: Any, at: Any, lanes: Any) -> Any:
    """`array[at : at + lanes]`, which must all be there. `lanes` is a constant."""
    kind = _Vector(array.dtype, lanes.literal_value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments, kind), align=4)

    return kind(array, at, lanes), generate


@intrinsic
def load_some(_: Any, array: Any, at: Any) -> Any:
    """`LANES` elements from `at`, with zeros for those past the end of the array."""
    kind = _Vector(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, kind)
        length = context.make_array(array)(context, builder, arguments[0]).nitems
        left = builder.sub(length, context.cast(builder, arguments[1], at, types.intp))
        is_whole = builder.icmp_signed(">=", left, left.type(LANES))
        result = cgutils.alloca_once(builder, context.get_value_type(kind))
        with builder.if_else(is_whole, likely=True) as (whole, part):
            with whole:
                builder.store(builder.load(address, align=4), result)
            with part:
                limit = _filled(context, builder, left, types.intp, _Vector(types.int32))
                there = builder.icmp_signed("<", _counting(LANES), limit)
                zeros = context.get_value_type(kind)(None)
                some = _call(builder, "masked.load", zeros.type, address, there, zeros)
                builder.store(some, result)
        return builder.load(result)

    return kind(array, at), generate


@intrinsic
def store(_: Any, array: Any, at: Any, vector: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, vector)
        builder.store(arguments[2], address, align=4)

    return (types.void(array, at, vector), generate) if array.dtype == vector.dtype else None


@intrinsic
def gather(_: Any, array: Any, indices: Any) -> Any:
    kind = indices.of(array.dtype)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        addresses = builder.gep(data, [_INT(0)])
        # llvmlite cannot work out the type of a vector of addresses.
        addresses.indices, addresses.type = [arguments[1]], ir.VectorType(data.type, kind.lanes)
        zeros, every = context.get_value_type(kind)(None), ir.VectorType(_BIT, kind.lanes)(1)
        return _call(builder, "masked.gather", zeros.type, addresses, every, zeros)

    return kind(array, indices), generate


@intrinsic
def counting(_: Any, start: Any) -> Any:
    """`LANES` consecutive 32-bit integers."""
    kind = _Vector(types.int32)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.add(_filled(context, builder, arguments[0], start, kind), _counting(LANES))

    return kind(start), generate


@intrinsic
def full(_: Any, value: Any) -> Any:
    """`LANES` of a number, of its own type."""
    kind = _Vector(value)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _filled(context, builder, arguments[0], value, kind)

    return kind(value), generate


@intrinsic
def vector_of(_: Any, numbers: Any) -> Any:
    """From a tuple of numbers of one type."""
    kind = _Vector(numbers.dtype, numbers.count)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = context.get_value_type(kind)(None)
        for n, number in enumerate(cgutils.unpack_tuple(builder, arguments[0])):
            vector = builder.insert_element(vector, number, _INT(n))
        return vector

    return kind(numbers), generate


@intrinsic
def lane(_: Any, vector: Any, at: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.extract_element(*arguments)

    return vector.dtype(vector, at), generate


@intrinsic
def convert(_: Any, vector: Any, dtype: Any) -> Any:
    """To another NumPy type. Floats cannot be narrowed."""
    kind = vector.of(dtype.instance_type)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if isinstance(vector.dtype, types.Float):
            way = builder.fpext if isinstance(kind.dtype, types.Float) else builder.fptosi
        elif isinstance(kind.dtype, types.Float):
            way = builder.sitofp
        else:
            way = builder.sext if kind.dtype.bitwidth > vector.dtype.bitwidth else builder.trunc
        return way(arguments[0], context.get_value_type(kind))

    return kind(vector, dtype), generate


@intrinsic
def reinterpret(_: Any, vector: Any, dtype: Any) -> Any:
    """The same bits as another NumPy type of the same width."""
    kind = vector.of(dtype.instance_type)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(kind))

    return kind(vector, dtype), generate


@intrinsic
def where(_: Any, mask: Any, chosen: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(
            *arguments[:2], _filled(context, builder, arguments[2], otherwise, chosen)
        )

    return chosen(mask, chosen, otherwise), generate


@intrinsic
def packed(_: Any, vector: Any, mask: Any) -> Any:
    """The lanes that the mask picks, moved to the front. The lanes after them hold anything."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        # Filling the rest with zeros would crash LLVM 22 on a processor without AVX-512.
        return _call(builder, "experimental.vector.compress", kind, *arguments, kind(ir.Undefined))

    return vector(vector, mask), generate


@intrinsic
def how_many(_: Any, mask: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(mask.lanes))
        return builder.ctpop(builder.zext(bits, ir.IntType(64)))

    return types.int64(mask), generate


@intrinsic
def first_of(_: Any, mask: Any) -> Any:
    """The first lane that the mask picks. It must pick one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(mask.lanes))
        return builder.cttz(builder.zext(bits, ir.IntType(64)), _BIT(1))

    return types.int64(mask), generate


def _reduction(on_integers: str, on_floats: str) -> Any:
    def reduce(_: Any, vector: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            name = on_floats if _is_float(arguments[0]) else on_integers
            return _call(builder, f"vector.reduce.{name}", arguments[0].type.element, *arguments)

        return vector.dtype(vector), generate

    return intrinsic(reduce)


greatest_of, least_of = _reduction("smax", "fmax"), _reduction("smin", "fmin")
