"""Draws from the normal, gamma, beta and Poisson distributions."""

import math
from typing import NamedTuple

import numpy as np

from manchot._jit.compilation import inline
from manchot.numerics.bits import reinterpret
from manchot.numerics.elementary import COSINE_SERIES, SINE_SERIES, exp, log, log1p, polynomial
from manchot.numerics.streams import Effort, Noise, uniform, word

f32, i32 = np.float32, np.int32
_ROOT_HALF_BITS = f32(math.sqrt(0.5)).view(i32)
# ln(1 + x)/x from √½ − 1 to √2 − 1, interpolated at Chebyshev points: within 4e-8.
_LOG_FIT = (
    0.999999974,
    -0.499999964,
    0.333341933,
    -0.250013522,
    0.199559334,
    -0.165779929,
    0.149774013,
    -0.142692582,
    0.0853331305,
)
_SINE_SERIES, _COSINE_SERIES = SINE_SERIES[:6], COSINE_SERIES[:7]  # enough for single precision
_MIN_D, _OPEN = f32(2 / 3), f32(math.nan)
_CLOSE_CALL = f32(3e-4)
_NEVER_REJECTED = 1e12  # a gamma shape
_POISSON_BY_SEARCH = 10.0


@inline
def _fraction(bits: np.int32) -> np.float32:
    """31 of the bits as a number in (0, 1]."""
    return f32(i32(bits & i32(0x7FFFFFFF))) * f32(2.0**-31) + f32(2.0**-32)


@inline
def _single_log(value: np.float32) -> np.float32:
    bits = reinterpret(value)
    exponent = i32(i32(bits - _ROOT_HALF_BITS) >> 23)
    x = reinterpret(i32(bits - i32(exponent << 23))) - f32(1)
    return f32(f32(exponent) * f32(math.log(2)) + x * polynomial(x, _LOG_FIT))


@inline
def normal_pair(noise: Noise, counter: int) -> tuple[np.float32, np.float32]:
    """Box–Muller in single precision, from words `counter` and the next. It reaches ±6.6."""
    first = word(noise, counter)
    radius = np.sqrt(f32(-2) * _single_log(_fraction(first)))
    # The angle covers half of the circle; the bit that the radius left over picks the half.
    angle = f32(word(noise, counter + 1)) * f32(math.pi * 2.0**-32)
    return (
        (radius if first < 0 else -radius) * polynomial(angle * angle, _COSINE_SERIES),
        radius * angle * polynomial(angle * angle, _SINE_SERIES),
    )


@inline
def normal(noise: Noise, counter: int = 0) -> float:
    """A standard normal draw. Each `counter` gives an independent one."""
    return np.float64(normal_pair(noise, 2 * counter)[0])


class _Proposal(NamedTuple):
    """Marsaglia and Tsang's proposals d·(1 + y)³ for two gamma draws, which share one test."""

    y1: np.float32
    y2: np.float32
    u: np.float32
    sure: bool  # to pass the test, by a bound that needs no logarithm


@inline
def _propose(d1: float, d2: float, noise: Noise, attempt: int) -> _Proposal:
    x1, x2 = normal_pair(noise, 3 * attempt)
    y1, y2 = x1 / np.sqrt(f32(9) * f32(d1)), x2 / np.sqrt(f32(9) * f32(d2))
    u = _fraction(word(noise, 3 * attempt + 2))
    # Each passes with a chance of at least 1 − ¾·d·y⁴/min(1, 1 + y).
    lowest = y1 if y1 < y2 else y2
    room = f32(1) + (lowest if lowest < 0 else f32(0))
    return _Proposal(y1, y2, u, (x1 * y1) * (x1 * y1) + (x2 * y2) * (x2 * y2) < f32(12) * u * room)


@inline
def _log_chance(d: float, y: float) -> float:
    return 3 * d * (log1p(y) - y * (1 - y * (1 / 2 - y * (1 / 3))))


@inline
def _passes(proposal: _Proposal, d1: float, d2: float) -> bool:
    y1, y2, u = np.float64(proposal.y1), np.float64(proposal.y2), np.float64(proposal.u)
    below_chance = log1p(-u) < _log_chance(d1, y1) + _log_chance(d2, y2)
    return bool(below_chance & (y1 > -1) & (y2 > -1) & (u < 1))


@inline
def _rough_log_chance(d: np.float32, y: np.float32) -> np.float32:
    """`_log_chance` in single precision: within 1e-4, unless it is below −20."""
    # Near 0 the logarithm would cancel against the start of its series, so take the rest of that.
    rest = (y * y) * (y * y) * (f32(-1 / 4) + y * (f32(1 / 5) - y * f32(1 / 6)))
    whole = _single_log(f32(1) + y) - y * (f32(1) - y * (f32(1 / 2) - y * f32(1 / 3)))
    return f32(3) * d * (rest if abs(y) < f32(1 / 8) else whole)


@inline
def _room_to_pass(proposal: _Proposal, d1: float, d2: float) -> np.float32:
    """About how far the proposal is from failing `_passes`. It is negative if it fails."""
    y1, y2, left = proposal.y1, proposal.y2, f32(1) - proposal.u
    room = _rough_log_chance(f32(d1), y1) + _rough_log_chance(f32(d2), y2) - _single_log(left)
    return room if (y1 > f32(-1)) & (y2 > f32(-1)) & (left > f32(0)) else f32(-1)


@inline
def _gamma_roots(
    shape1: float, shape2: float, noise: Noise
) -> tuple[float, np.float32, float, np.float32]:
    """Two independent gamma draws of scale 1, each as d and y in d·(1 + y)³."""
    d1, d2 = shape1 - 1 / 3, shape2 - 1 / 3
    if noise.effort == Effort.EXACT:
        # A shape below 1 is drawn as shape + 1, then shrunk.
        d1, d2, attempt = d1 + (shape1 < 1), d2 + (shape2 < 1), 0
        while True:
            found = _propose(d1, d2, noise, attempt)
            if found.sure or _passes(found, d1, d2):
                break
            attempt += 1
        d1 *= _shrinkage(shape1, uniform(noise, -1))
        return d1, found.y1, d2 * _shrinkage(shape2, uniform(noise, -2)), found.y2
    found = _propose(d1, d2, noise, 0)
    y1, y2, sure = found.y1, found.y2, found.sure
    if noise.effort == Effort.RETRY:
        # A close call is left to double precision.
        room, second = _room_to_pass(found, d1, d2), _propose(d1, d2, noise, 1)
        sure |= bool(room > _CLOSE_CALL)
        y1, y2 = y1 if sure else second.y1, y2 if sure else second.y2
        sure |= bool(second.sure & (room < -_CLOSE_CALL))
    sure &= bool((f32(d1) if f32(d1) < f32(d2) else f32(d2)) >= _MIN_D)
    return d1, y1 if sure else _OPEN, d2, y2


@inline
def _shrinkage(shape: float, u: float) -> float:
    return 1.0 if shape >= 1 else max(math.pow(u, 1 / shape), 1e-150)


@inline
def gamma(shape: float, noise: Noise) -> float:
    d, y, _, _ = _gamma_roots(shape, _NEVER_REJECTED, noise)
    root = 1 + np.float64(y)
    return d * root * root * root


@inline
def beta_odds(a: float, b: float, noise: Noise) -> float:
    """x/(1 − x) for a Beta(a, b) draw x, rounded to about six digits."""
    d1, y1, d2, y2 = _gamma_roots(a, b, noise)
    root = (f32(1) + y1) / (f32(1) + y2)
    if noise.effort == Effort.EXACT and min(a, b) < 1:  # single precision would overflow
        return np.float64(root * root * root) * d1 / d2
    return np.float64(root * root * root * (f32(d1) / f32(d2)))


@inline
def poisson(mean: float, noise: Noise) -> float:
    """By sequential search for a small mean; else by Hörmann's transformed rejection (PTRS)."""
    if mean < _POISSON_BY_SEARCH:
        count, mass = 0.0, exp(-mean)
        left = uniform(noise, 0) - mass
        while left > 0 and mass > 0:
            count += 1
            mass *= mean / count
            left -= mass
        return count
    b = 0.931 + 2.53 * math.sqrt(mean)
    a = -0.059 + 0.02483 * b
    counter = 0
    while True:
        u, v = uniform(noise, counter) - 0.5, uniform(noise, counter + 1)
        counter += 2
        edge = 0.5 - abs(u)
        count = float(np.floor((2 * a / edge + b) * u + mean + 0.43))
        if edge >= 0.07 and v <= 0.9277 - 3.6224 / (b - 2):
            return count
        hat = v * (1.1239 + 1.1328 / (b - 3.4)) / (a / (edge * edge) + b)
        if count >= 0 and log(hat) <= count * log(mean) - mean - math.lgamma(count + 1):
            return count
