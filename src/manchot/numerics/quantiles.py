"""Upper quantiles of the beta and normal distributions, in a form that vectorises.

A beta quantile is found as the tilt v of `divergence`, in which the log of the tail is nearly
linear. The tail is the density over a continued fraction (DiDonato and Morris 1992), which needs
few terms far out, however many pulls an arm has had.
"""

import math
from typing import NamedTuple

from manchot._jit.compilation import inline
from manchot.numerics.divergence import deviance, rough_tilt
from manchot.numerics.elementary import exp, log, polynomial

_STIRLING_SERIES = (1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360)
_STIRLING_FROM = 6.0


class _Fraction(NamedTuple):
    """A continued fraction's last two convergents, after m terms."""

    m: float
    top: float
    bottom: float
    last_top: float
    last_bottom: float


@inline
def normal_quantile(log_tail: float) -> float:
    """The z ≥ 0 with ln P(Z > z) = log_tail, by Newton's method from above."""
    z, step = math.sqrt(-2 * log_tail), 1.0
    while abs(step) > 1e-8:
        tail = math.erfc(z / math.sqrt(2)) / 2
        step = (math.log(tail) - log_tail) * tail * math.sqrt(2 * math.pi) * math.exp(z * z / 2)
        z += step
    return max(z, 0.0)


@inline
def _stirling_error(x: float) -> float:
    """ln Γ(x) less Stirling's formula, within 1e-12."""
    far = x + _STIRLING_FROM if x < _STIRLING_FROM else x
    series: float = polynomial(1 / (far * far), _STIRLING_SERIES) / far
    rising = x * (x + 1) * (x + 2) * (x + 3) * (x + 4) * (x + 5)
    shift = (far - 0.5) * log(far) - (x - 0.5) * log(x) - _STIRLING_FROM - log(rising)
    return series + (shift if x < _STIRLING_FROM else 0.0)


@inline
def log_peak(a: float, b: float) -> float:
    """ln(pᵃ(1 − p)ᵇ/B(a, b)) at p = a/(a + b): the part of the density that v leaves alone."""
    errors = _stirling_error(a + b) - _stirling_error(a) - _stirling_error(b)
    return log(a * b / (2 * math.pi * (a + b))) / 2 + errors


@inline
def _first_term(a: float, moved: float) -> _Fraction:
    return _Fraction(0.0, a * (moved + 1) / (a + 1), 1.0, 1.0, 0.0)


@inline
def _next_term(f: _Fraction, a: float, b: float, x: float, moved: float) -> _Fraction:
    m = f.m + 1
    before, after = 1 / (a + (2 * m - 1)), 1 / (a + (2 * m + 1))
    shared = m * (b - m) * x * before
    top = shared * (a + f.m) * (a + b + f.m) * x * before
    bottom = m + shared + (a + m) * (moved + 1 + m * (2 - x)) * after
    return _Fraction(
        m,
        bottom * f.top + top * f.last_top,
        bottom * f.bottom + top * f.last_bottom,
        f.top,
        f.bottom,
    )


@inline
def _four_terms(f: _Fraction, a: float, b: float, x: float, moved: float) -> _Fraction:
    f = _next_term(_next_term(f, a, b, x, moved), a, b, x, moved)
    return _next_term(_next_term(f, a, b, x, moved), a, b, x, moved)


@inline
def _settled(f: _Fraction, tolerance: float) -> bool:
    return abs(f.top * f.last_bottom - f.last_top * f.bottom) <= tolerance * f.top * f.last_bottom


@inline
def _whole_fraction(a: float, b: float, x: float, moved: float) -> float:
    """xᵃ(1 − x)ᵇ/B(a, b) over the mass of Beta(a, b) below x, for x below about the mean."""
    f = _four_terms(_first_term(a, moved), a, b, x, moved)
    while not _settled(f, 1e-13) and f.m < 1e7:
        f = _Fraction(f.m, f.top / f.bottom, 1.0, f.last_top / f.bottom, f.last_bottom / f.bottom)
        f = _four_terms(f, a, b, x, moved)
    return f.top / f.bottom


@inline
def _quick_step(a: float, b: float, log_ratio: float, v: float, refine: bool) -> tuple[float, bool]:
    """A fourth-order step towards the tilt, and whether it left an error below 1e-8."""
    fall, moved = deviance(a, b, v, not refine)
    y = (b - moved) * (1 / (a + b))
    f = _four_terms(_first_term(b, moved), b, a, y, moved)
    if refine:
        f = _four_terms(_four_terms(f, b, a, y, moved), b, a, y, moved)
    fraction, per_x = f.top / f.bottom, (a + b) / (a + moved)
    hazard = fraction * per_x
    bend = hazard - (moved + y) * per_x  # the slope of ln(hazard)
    twist = bend * (bend + hazard) - (a - 1) * y * per_x * per_x
    # Without the brackets, LLVM flips `fall` in some kernels, which changes its last bit there.
    excess = log_ratio - (fall + log(fraction))
    newton = excess / hazard
    step = newton * (1 + newton * bend / 2) / (1 + newton * (bend + newton * twist * (1 / 6)))
    return v + step, (abs(excess) < 0.02) & (moved > 0) & _settled(f, 1e-7)


@inline
def _exact_tilt(a: float, b: float, peak: float, log_tail: float, v: float) -> float:
    """Newton's method, kept inside a bracket."""
    low, high = -math.log1p(a / b), math.inf
    for _ in range(200):
        fall, moved = deviance(a, b, v, False)
        x, y, density = (a + moved) / (a + b), b * exp(-v) / (a + b), exp(peak - fall)
        if moved > y - x:
            tail = density / _whole_fraction(b, a, y, moved)
        else:
            tail = 1 - density / _whole_fraction(a, b, x, -moved)
        excess = log(tail) - log_tail
        low, high = (v, high) if excess > 0 else (low, v)
        proposal = v + excess * tail * x / density
        if abs(excess) < 1e-6:
            return proposal
        v = proposal if low < proposal < high else (low + high) / 2
    return v


@inline
def beta_tilt(a: float, b: float, peak: float, log_tail: float, z: float, exact: bool) -> float:
    """The v for which Beta(a, b) exceeds 1 − e⁻ᵛ·b/(a + b) with probability exp(log_tail) ≤ ½.

    `peak` is `log_peak(a, b)` and z is `normal_quantile(log_tail)`. Unless `exact`, the answer
    is NaN where two steps do not settle it.
    """
    v = rough_tilt(a, b, z * z / 2)
    if exact:
        return _exact_tilt(a, b, peak, log_tail, v)
    v, _ = _quick_step(a, b, peak - log_tail, v, False)
    v, settled = _quick_step(a, b, peak - log_tail, v, True)
    return v if settled else math.nan
