"""Reductions over the arms of each lane, for values stored as [arm, lane]."""

import math

from manchot._jit.compilation import Floats, inline
from manchot.numerics.bits import select


@inline
def higher(kept: float, value: float) -> float:
    """`max`, for a running value in memory. It stays as it is if `value` is NaN."""
    return float(select(value > kept, value, kept))


@inline
def lower(kept: float, value: float) -> float:
    return float(select(value < kept, value, kept))


@inline
def highest_per_lane(values: Floats, arms: int, lanes: int, highest: Floats) -> None:
    for lane in range(lanes):
        highest[lane] = -math.inf
    for arm in range(arms):
        for lane in range(lanes):
            highest[lane] = higher(highest[lane], values[arm * lanes + lane])
