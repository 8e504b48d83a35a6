"""Eight float64 numbers as one SIMD value in compiled code.

A value from `load`, `gather` or `splat` takes + − * / with another or with a plain number. A
lane array is C-contiguous with shape (rows, LANES), and an index names one row. Nothing is bounds
checked. The loops here are too short for the compiler to vectorise them by itself.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from diffalign.compute import simd_reference
from diffalign.compute.jit import JIT_DISABLED, inline_kernel

LANES = 8


def _intrinsic(definition: Callable[..., Any], name: str = "") -> Any:
    """Define an intrinsic. With NUMBA_DISABLE_JIT, return its namesake in `simd_reference`."""
    if JIT_DISABLED:
        return getattr(simd_reference, (name or definition.__name__).lstrip("_"))
    return intrinsic(definition)


_VECTOR = ir.VectorType(ir.DoubleType(), LANES)
_BITS = ir.VectorType(ir.IntType(64), LANES)
_LANE = [ir.Constant(ir.IntType(32), lane) for lane in range(LANES)]


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, _VECTOR)


def _get_row_pointer(context: Any, builder: Any, signature: Any, args: Any, at: int = 0) -> Any:
    """The address of a row, where arguments `at` and `at + 1` are a lane array and its index."""
    array_type = signature.args[at]
    data = context.make_array(array_type)(context, builder, args[at]).data
    row = context.cast(builder, args[at + 1], signature.args[at + 1], types.intp)
    return builder.gep(data, [builder.mul(row, ir.Constant(row.type, LANES))])


def _get_vector_type(context: Any, array_type: Any) -> Any:
    return ir.VectorType(context.get_data_type(array_type.dtype), LANES)


def _cast_to_lanes(context: Any, builder: Any, value: Any, value_type: Any) -> Any:
    if value_type == _lanes:
        return value
    number = context.cast(builder, value, value_type, types.float64)
    vector = ir.Constant(_VECTOR, ir.Undefined)
    for lane in _LANE:
        vector = builder.insert_element(vector, number, lane)
    return vector


def _widen_vector(builder: Any, vector: Any) -> Any:
    if isinstance(vector.type.element, ir.IntType):
        return builder.sitofp(vector, _VECTOR)
    return vector if vector.type == _VECTOR else builder.fpext(vector, _VECTOR)


def _is_lane_array(array: Any) -> bool:
    return isinstance(array, types.Array) and array.ndim == 2 and array.layout == "C"


@_intrinsic
def splat(_: Any, number: Any) -> Any:
    """The same number in every lane."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _cast_to_lanes(context, builder, args[0], signature.args[0])

    return _lanes(number), build


@_intrinsic
def load(_: Any, array: Any, row: Any) -> Any:
    """`array[row]`, from a lane array of floats or signed integers."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _get_row_pointer(context, builder, signature, args)
        pointer = builder.bitcast(pointer, _get_vector_type(context, array).as_pointer())
        return _widen_vector(builder, builder.load(pointer, align=4))

    return (_lanes(array, row), build) if _is_lane_array(array) else None


@_intrinsic
def store(_: Any, array: Any, row: Any, value: Any) -> Any:
    """`array[row] = value`, for lanes or a plain number."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored_type = _get_vector_type(context, array)
        vector = _cast_to_lanes(context, builder, args[2], signature.args[2])
        if stored_type != _VECTOR:
            vector = builder.fptrunc(vector, stored_type)
        pointer = _get_row_pointer(context, builder, signature, args)
        builder.store(vector, builder.bitcast(pointer, stored_type.as_pointer()), align=4)

    return (types.none(array, row, value), build) if _is_lane_array(array) else None


@_intrinsic
def prefetch(_: Any, array: Any, row: Any) -> Any:
    """Prefetch `array[row]` into the CPU cache."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pointer = _get_row_pointer(context, builder, signature, args)
        pointer, word = builder.bitcast(pointer, ir.IntType(8).as_pointer()), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [pointer.type, word, word, word])
        hint = builder.module.declare_intrinsic("llvm.prefetch", [pointer.type], kind)
        builder.call(hint, [pointer, word(0), word(3), word(1)])  # Read, high locality, data.

    return types.none(array, row), build


def _get_lane_pointers(context: Any, builder: Any, signature: Any, args: Any) -> list[Any]:
    """Return the eight addresses that the first five arguments of a gather or scatter select."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    first, stride = (context.cast(builder, args[i], signature.args[i], types.intp) for i in (1, 2))
    indices = _get_row_pointer(context, builder, signature, args, at=3)
    lane_indices = (builder.load(builder.gep(indices, [lane])) for lane in _LANE)
    offsets = (builder.mul(builder.sext(index, stride.type), stride) for index in lane_indices)
    return [builder.gep(builder.gep(data, [first]), [offset]) for offset in offsets]


@_intrinsic
def gather_strided(_: Any, array: Any, first: Any, stride: Any, index: Any, row: Any) -> Any:
    """`array.ravel()[first + stride * index[row]]`, for a lane array of signed integers."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.Constant(_get_vector_type(context, array), ir.Undefined)
        pointers = _get_lane_pointers(context, builder, signature, args)
        for lane, pointer in zip(_LANE, pointers, strict=True):
            vector = builder.insert_element(vector, builder.load(pointer), lane)
        return _widen_vector(builder, vector)

    return (_lanes(array, first, stride, index, row), build) if _is_lane_array(index) else None


@_intrinsic
def _scatter_strided(
    _: Any, array: Any, first: Any, stride: Any, index: Any, row: Any, value: Any
) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        stored_type = _get_vector_type(context, array)
        vector = args[5] if stored_type == _VECTOR else builder.fptrunc(args[5], stored_type)
        pointers = _get_lane_pointers(context, builder, signature, args)
        for lane, pointer in zip(_LANE, pointers, strict=True):
            builder.store(builder.extract_element(vector, lane), pointer)

    signature = types.none(array, first, stride, index, row, value)
    return (signature, build) if _is_lane_array(index) else None


@inline_kernel
def gather(array: Any, first_row: int, index: Any, row: int) -> Any:
    """`array[first_row:].ravel()[index[row]]`, from a lane array."""
    return gather_strided(array, first_row * LANES, 1, index, row)


@inline_kernel
def scatter(array: Any, first_row: int, index: Any, row: int, value: Any) -> None:
    """The inverse of `gather`."""
    _scatter_strided(array, first_row * LANES, 1, index, row, value)


def _define_reduction(name: str, instruction: Callable[[Any, Any, Any], Any]) -> Any:
    def apply(_: Any, value: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            vector = args[0]
            for half in (4, 2, 1):
                order = [_LANE[lane ^ half] for lane in range(LANES)]
                mask = ir.Constant(ir.VectorType(ir.IntType(32), LANES), order)
                vector = instruction(builder, vector, builder.shuffle_vector(vector, vector, mask))
            return builder.extract_element(vector, _LANE[0])

        return types.float64(value), build

    return _intrinsic(apply, name)


def _define_binary(name: str, instruction: Callable[[Any, Any, Any], Any]) -> Any:
    def apply(_: Any, left: Any, right: Any) -> Any:
        def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            a, b = (_cast_to_lanes(context, builder, args[i], signature.args[i]) for i in range(2))
            return instruction(builder, a, b)

        return _lanes(left, right), build

    return _intrinsic(apply, name)


def _overload_operators(instruction: str, *operators: Any) -> None:
    """Emit `instruction` in place. An `overload` would compile a function for each signature."""

    def infer_type(left: Any, right: Any) -> Any:
        return _lanes if _lanes in (left, right) else None

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        a, b = (_cast_to_lanes(context, builder, args[i], signature.args[i]) for i in range(2))
        return getattr(builder, instruction)(a, b, flags=["contract"])

    for function in operators:
        type_callable(function)(lambda _: infer_type)
        lower_builtin(function, _LanesType, _LanesType)(build)
        for scalar in (types.Number, types.Boolean):
            lower_builtin(function, _LanesType, scalar)(build)
            lower_builtin(function, scalar, _LanesType)(build)


_overload_operators("fadd", operator.add, operator.iadd)
_overload_operators("fsub", operator.sub, operator.isub)
_overload_operators("fmul", operator.mul, operator.imul)
_overload_operators("fdiv", operator.truediv, operator.itruediv)


def _select_max(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _apply_bitwise(builder: Any, instruction: str, a: Any, bits: int) -> Any:
    integers = getattr(builder, instruction)(builder.bitcast(a, _BITS), _BITS([bits] * LANES))
    return builder.bitcast(integers, _VECTOR)


lane_min = _define_binary(
    "lane_min", lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
)
lane_max = _define_binary("lane_max", _select_max)
# 1 where the first is below the second, and else 0.
lane_less_than = _define_binary(
    "lane_less_than", lambda builder, a, b: builder.uitofp(builder.fcmp_ordered("<", a, b), _VECTOR)
)
# The sum of the eight lanes, and the largest of them.
reduce_sum = _define_reduction("reduce_sum", lambda builder, a, b: builder.fadd(a, b))
reduce_max = _define_reduction("reduce_max", _select_max)

# Adding this rounds a number to an integer, and leaves it in the low bits as a biased exponent.
_ROUNDING_OFFSET, _LN2 = 2.0**52 + 1023, math.log(2)
_build_power_of_two = _define_binary(
    "_build_power_of_two",
    lambda builder, a, b: _apply_bitwise(builder, "shl", builder.fadd(a, b), 52),
)
_extract_exponent = _define_binary(
    "_extract_exponent",
    lambda builder, a, b: builder.fsub(
        _apply_bitwise(builder, "or_", _apply_bitwise(builder, "lshr", a, 52), 0x433 << 52), b
    ),
)


@inline_kernel
def lane_exp(x: Any) -> Any:
    """e^x to eight digits, with x held within ±700. The C library would take a lane at a time."""
    x = lane_min(lane_max(x, -700.0), 700.0)
    exponent = (x * (1 / _LN2) + _ROUNDING_OFFSET) - _ROUNDING_OFFSET
    remainder, series = x - exponent * _LN2, splat(1.0)
    for term in range(7, 0, -1):
        series = 1.0 + series * (remainder * (1 / term))
    return series * _build_power_of_two(exponent, _ROUNDING_OFFSET)


@inline_kernel
def lane_log(x: Any) -> Any:
    """log x to eight decimals, with x held within 10^±300."""
    x = lane_min(lane_max(x, 1e-300), 1e300)
    exponent = _extract_exponent(x * math.sqrt(2), _ROUNDING_OFFSET)
    remainder = x * _build_power_of_two(0.0 - exponent, _ROUNDING_OFFSET)
    z = (remainder - 1.0) / (remainder + 1.0)
    square, series = z * z, splat(2 / 9)
    for term in range(7, 0, -2):
        series = 2 / term + series * square
    return exponent * _LN2 + z * series
