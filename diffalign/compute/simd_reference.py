"""The intrinsics of `simd` in NumPy. They run under NUMBA_DISABLE_JIT=1, for debugging."""

from typing import Any

import numpy as np


class Lanes(np.ndarray):
    """Eight numbers with value semantics: `a += b` rebinds `a`, as it does in compiled code."""

    __iadd__ = np.ndarray.__add__  # type: ignore[assignment]
    __isub__ = np.ndarray.__sub__  # type: ignore[assignment]
    __imul__ = np.ndarray.__mul__  # type: ignore[assignment]
    __itruediv__ = np.ndarray.__truediv__  # type: ignore[assignment]


def splat(number: Any) -> Lanes:
    return np.full(8, number, np.float64).view(Lanes)


def load(array: np.ndarray, row: int) -> Lanes:
    return splat(array[row])


def store(array: np.ndarray, row: int, value: Any) -> None:
    array[row] = value


def prefetch(array: np.ndarray, row: int) -> None:
    """Do nothing: a prefetch has no effect on results."""


def gather_strided(array: Any, first: int, stride: int, index: np.ndarray, row: int) -> Lanes:
    return splat(array.ravel()[first + stride * index[row].astype(np.int64)])


def scatter_strided(
    array: np.ndarray, first: int, stride: int, index: np.ndarray, row: int, value: Any
) -> None:
    array.put(first + stride * index[row].astype(np.int64), value)


def lane_min(a: Any, b: Any) -> Lanes:
    return splat(np.where(a < b, a, b))


def lane_max(a: Any, b: Any) -> Lanes:
    return splat(np.where(a > b, a, b))


def lane_less_than(a: Any, b: Any) -> Lanes:
    return splat(a < b)


def reduce_sum(value: Any) -> np.float64:
    return np.float64(value.sum())


def reduce_max(value: Any) -> np.float64:
    return np.float64(value.max())


def build_power_of_two(exponent: Any, _: float) -> Lanes:
    return splat(np.exp2(exponent))


def extract_exponent(value: Any, _: float) -> Lanes:
    return splat(np.frexp(value)[1] - 1)
