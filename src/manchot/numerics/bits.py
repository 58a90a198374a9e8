"""How numbers lie in memory: a float's bits, masks of NaNs, and records stored field by field.

Each function is defined here in Python. Compiled code uses a few machine instructions instead.
"""

from typing import Any

import numpy as np

from manchot._jit import intrinsics
from manchot._jit.checked import CheckedArray
from manchot._jit.compilation import Floats
from manchot._jit.intrinsics import implemented_by

MASK_WIDTH = intrinsics.MASK_WIDTH


@implemented_by(intrinsics.reinterpret)
def reinterpret(value: Any) -> Any:
    """A float's bits as an integer of the same width, or the reverse."""
    number = np.asarray(value)
    return number.view(f"{'i' if number.dtype.kind == 'f' else 'f'}{number.itemsize}")[()]


@implemented_by(intrinsics.select)
def select(condition: bool, if_true: Any, if_false: Any) -> Any:
    """A choice that never becomes a masked store, which is slow on AVX2. −0 may become 0."""
    return if_true if condition else if_false


@implemented_by(intrinsics.nan_mask)
def nan_mask(values: Floats, start: int) -> int:
    """Bit k says whether values[start + k] is NaN. It reads MASK_WIDTH values, unchecked."""
    return sum(1 << int(k) for k in np.flatnonzero(np.isnan(values[start : start + MASK_WIDTH])))


@implemented_by(intrinsics.lowest_bit)
def lowest_bit(mask: int) -> int:
    """The position of the lowest bit that is set."""
    return int(mask & -mask).bit_length() - 1


@implemented_by(intrinsics.load_record)
def load_record(like: Any, values: Floats, index: int, stride: int) -> Any:
    """A named tuple of the kind of `like`, from values[index], values[index + stride], …"""
    return like._make(values[place] for place in _places(like, values, index, stride))


@implemented_by(intrinsics.store_record)
def store_record(record: Any, values: Floats, index: int, stride: int) -> None:
    """Write a named tuple's fields to values[index], values[index + stride], …

    >>> values = np.zeros(4)
    >>> store_record((3.0, 0.5), values, 1, 2)
    >>> values.tolist()
    [0.0, 3.0, 0.0, 0.5]
    """
    for place, field in zip(_places(record, values, index, stride), record, strict=True):
        values[place] = field


def _places(record: Any, values: Floats, index: int, stride: int) -> list[int]:
    if isinstance(values, CheckedArray):
        values.require_below(index, values.records)
    return [index + k * stride for k in range(len(record))]
