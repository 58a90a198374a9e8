"""Bounds on a draw of `sampling.beta_odds`, for a fifth of its cost.

The cube root of the odds is a centre times (1 + y₁)/(1 + y₂), where each y is a scaled normal draw.
Box–Muller's radius bounds both of those, whatever the angle. It says nothing of a second proposal,
so there are bounds only where the first is sure to pass.
"""

import math
from typing import NamedTuple

import numpy as np

from manchot._jit.compilation import inline
from manchot.numerics.bits import reinterpret
from manchot.numerics.streams import Noise, half_word

f32, i32 = np.float32, np.int32
_TOP_BITS = i32(0x7FFF0000)  # they round a fraction of the sampler's down, in units of 2⁻³¹
_LOG_STEP = f32(2 * math.log(2) * 2.0**-23)
# These two have margins of ten or more times the rounding errors:
_LOG_START, _BELOW_ONE = f32(2 * math.log(2) * (127 + 31) + 1e-3), f32(1 - 2e-5)
_CUBE_ROOT_BITS = f32(0x54A21D2A)  # less a third of the bits of x, this is x^(−1/3) within 4%


class BetaShape(NamedTuple):
    """What the bounds need to know of a distribution."""

    centre: np.float32  # (d₁/d₂)^(1/3)
    variance1: np.float32  # of y₁
    variance2: np.float32  # NaN if a shape is below 1, for which there are no bounds


@inline
def beta_shape(a: float, b: float) -> BetaShape:
    d1, d2 = f32(a - 1 / 3), f32(b - 1 / 3)
    inverse = d2 / d1
    centre = reinterpret(i32(_CUBE_ROOT_BITS - f32(reinterpret(inverse)) * f32(1 / 3)))
    # Two steps of a third-order iteration leave only rounding errors.
    error = f32(1) - (inverse * centre) * (centre * centre)
    centre += (centre * error) * (f32(1 / 3) + f32(2 / 9) * error)
    error = f32(1) - (inverse * centre) * (centre * centre)
    centre += (centre * error) * (f32(1 / 3) + f32(2 / 9) * error)
    has_bounds = (d1 if d1 < d2 else d2) >= f32(2 / 3)
    return BetaShape(centre, f32(1 / 9) / d1, f32(1 / 9) / d2 if has_bounds else f32(math.nan))


@inline
def _squared_radius(shape: BetaShape, noise: Noise) -> tuple[np.float32, bool]:
    """An upper bound on it, and whether the proposal is then sure to pass at any angle."""
    # A float's bits follow its logarithm from below, in straight lines between powers of 2.
    bits = reinterpret(f32(i32(i32(half_word(noise, 0)) & _TOP_BITS)))
    square, u = _LOG_START - f32(bits) * _LOG_STEP, f32(i32(i32(half_word(noise, 2)) & _TOP_BITS))
    # Neither y² exceeds `most`.
    most = square * (shape.variance1 if shape.variance1 > shape.variance2 else shape.variance2)
    # 12·(1 − √most) would do, but a root is slow, and √m ≤ m + ¼.
    room = f32(9 * 2.0**-31) - f32(12 * 2.0**-31) * most
    return square, bool(square * most < u * room)


@inline
def bar_under(shape: BetaShape, noise: Noise) -> np.float32:
    """A number a little below the odds, as its power −1/3. It is infinite if there is no bound."""
    square, sure = _squared_radius(shape, noise)
    # (1 + y₁)/(1 + y₂) ≥ 1 − |y₁| − |y₂|
    lowest = _BELOW_ONE - np.sqrt(square * (shape.variance1 + shape.variance2))
    return f32(1) / (shape.centre * lowest) if sure else f32(math.inf)


@inline
def is_below(shape: BetaShape, bar: np.float32, noise: Noise) -> bool:
    """True only if the odds are below those that gave the bar."""
    square, sure = _squared_radius(shape, noise)
    # To reach the bar takes share·y₁ − y₂ ≥ 1 − share.
    share = shape.centre * bar
    upward = shape.variance1 if i32(half_word(noise, 0)) < 0 else f32(0)  # or y₁ is negative
    gap, variance = f32(1) - share, (share * share) * upward + shape.variance2
    return bool(sure & (square * variance < gap * abs(gap)))
