"""log and exp as straight-line arithmetic, since a call to libm stops a loop from vectorising.

Each is within 1e-15 of the true value, relatively. Subnormal numbers count as zero. `log` and
`exp` also work in plain Python, where they are the functions of `math`.
"""

import functools
import math
import sys
from typing import Any

import numpy as np

from manchot._jit.compilation import compiled_as, inline
from manchot._jit.intrinsics import divide_again, estrin
from manchot.numerics.bits import reinterpret

_SMALLEST = sys.float_info.min
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_ATANH_SERIES = tuple(2 / (2 * k + 1) for k in range(10))
_EXPM1_SERIES = tuple(1 / math.factorial(k + 1) for k in range(13))
_ROUGH_ATANH_SERIES, _ROUGH_EXPM1_SERIES = _ATANH_SERIES[:3], _EXPM1_SERIES[:5]
SINE_SERIES = tuple((-1) ** k / math.factorial(2 * k + 1) for k in range(7))
COSINE_SERIES = tuple((-1) ** k / math.factorial(2 * k) for k in range(8))
_LOG_2 = math.log(2)
_LOG_2_HIGH = float(np.float32(_LOG_2))  # short, so that whole multiples of it are exact
_LOG_2_LOW = -1.904654299957768e-09
# Adding this rounds to a whole number and leaves that number in the low bits.
_ROUNDER = 1.5 * 2.0**52
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))


@compiled_as(lambda x, coefficients: estrin(x, coefficients))
def polynomial(x: Any, coefficients: tuple[float, ...]) -> Any:
    """Σ coefficients[k]·xᵏ, in the precision of x."""
    return functools.reduce(lambda total, each: total * x + each, reversed(coefficients))


@compiled_as(lambda top, count: divide_again(top, count, 1 / count))
def per_count(top: float, count: float) -> float:
    """top/count to the last bit, for code that works out 1/count anyway, with no more division.

    Markstein's correction makes the product exact, for a finite top and a whole count below 2⁵².
    """
    return top / count


@inline
def _log_with_remainder(x: float, remainder: float, series: tuple[float, ...]) -> float:
    """ln(x + remainder), for a positive, finite x and a remainder that rounding dropped from it."""
    exponent = (reinterpret(x) - _ROOT_HALF_BITS) >> 52
    mantissa: float = reinterpret(reinterpret(x) - (exponent << 52))  # from √½ to √2
    s = (mantissa - 1 + (remainder if exponent == 0 else 0.0)) / (mantissa + 1)
    whole: float = reinterpret(exponent + _ROUNDER_BITS) - _ROUNDER
    value: float = whole * _LOG_2 + s * polynomial(s * s, series)
    return value


@inline
def _split_exp(x: float, series: tuple[float, ...]) -> tuple[float, float]:
    """2ᵏ and eʳ − 1, where x = k·ln 2 + r and x ≤ 709."""
    x = -708.0 if x < -708 else x
    shifted = x * (1 / _LOG_2) + _ROUNDER
    k = shifted - _ROUNDER
    r = x - k * _LOG_2_HIGH - k * _LOG_2_LOW
    return reinterpret((reinterpret(shifted) + 1023) << 52), r * polynomial(r, series)


def _log(x: float) -> float:
    value = _log_with_remainder(x * 1.0, -0.0, _ATANH_SERIES) if x < math.inf else x
    return value if x >= _SMALLEST else -math.inf if x >= 0 else math.nan


def _exp(x: float) -> float:
    power, rest = _split_exp(x * 1.0, _EXPM1_SERIES)
    return 0.0 if x < -708 else math.inf if x > 709 else power * rest + power


@compiled_as(_log)
def log(x: float) -> float:
    """The natural logarithm, in a form that vectorises."""
    return math.log(x)


@compiled_as(_exp)
def exp(x: float) -> float:
    """eˣ, in a form that vectorises."""
    return math.exp(x)


@inline
def log1p(x: float, rough: bool = False) -> float:
    """For finite x > −1 only. `rough` is faster, and within 1e-5."""
    remainder = x - ((1 + x) - 1)
    if rough:
        return _log_with_remainder(1 + x, remainder, _ROUGH_ATANH_SERIES)
    return _log_with_remainder(1 + x, remainder, _ATANH_SERIES)


@inline
def expm1(x: float, rough: bool = False) -> float:
    """For x ≤ 709 only. `rough` is faster, and within 1e-5."""
    power, rest = _split_exp(x, _ROUGH_EXPM1_SERIES) if rough else _split_exp(x, _EXPM1_SERIES)
    return power * rest + (power - 1)


@inline
def sine_and_cosine(x: float) -> tuple[float, float]:
    """Within 1e-8, for |x| up to 1e6."""
    half = (x - 2 * math.pi * ((x * (0.5 / math.pi) + _ROUNDER) - _ROUNDER)) / 2
    sine = half * polynomial(half * half, SINE_SERIES)
    cosine = polynomial(half * half, COSINE_SERIES)
    return 2 * sine * cosine, 1 - 2 * sine * sine
