"""The vectorisable functions against SciPy, tails included."""

import numba
import numpy as np
import pytest
from scipy import special, stats
from support.definitions import kl, kl_bound

from manchot.numerics import elementary
from manchot.numerics.divergence import LIMIT, divergence, upper_mean
from manchot.numerics.families import Family
from manchot.numerics.quantiles import beta_tilt, log_peak, normal_quantile

NEAR_ZERO = np.outer([-1, 1], np.logspace(-200, -0.01, 3_000)).ravel()


def compiled(function):
    return np.vectorize(numba.njit(lambda *arguments: function(*arguments), error_model="numpy"))


@pytest.mark.parametrize(
    ("function", "oracle", "x"),
    [
        (elementary.log, np.log, np.r_[np.logspace(-307, 308, 9_000), 1 + NEAR_ZERO]),
        (elementary.exp, np.exp, np.r_[np.linspace(-708, 709, 9_000), NEAR_ZERO]),
    ],
)
def test_log_and_exp_are_within_1e_15(function, oracle, x):
    np.testing.assert_allclose(compiled(function)(x), oracle(x), rtol=1e-15)


@pytest.mark.parametrize(("rough", "tolerance"), [(False, 1e-15), (True, 1e-5)])
def test_log1p_and_expm1_keep_their_digits_near_zero(rough, tolerance):
    x = np.r_[NEAR_ZERO, np.linspace(-0.999, 700, 9_000)]
    np.testing.assert_allclose(compiled(elementary.log1p)(x, rough), np.log1p(x), rtol=tolerance)
    np.testing.assert_allclose(compiled(elementary.expm1)(-x, rough), np.expm1(-x), rtol=tolerance)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_log_and_exp_at_the_edges():
    x = np.array([0, -1, np.inf, -np.inf, np.nan, 800, -800])
    np.testing.assert_allclose(compiled(elementary.log)(x), np.log(x), rtol=1e-15)
    np.testing.assert_allclose(compiled(elementary.exp)(x), np.exp(x), rtol=1e-15)


@pytest.mark.parametrize(
    "family", [Family.BERNOULLI, Family.NORMAL, Family.POISSON, Family.EXPONENTIAL]
)
def test_the_kl_bound_matches_a_root_finder(family):
    solve = numba.njit(lambda m, r: upper_mean(family, m, r), error_model="numpy")
    name = family.name.lower()
    means = [1e-6, 1e-3, 0.01, 0.05, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.9999]
    means += {"bernoulli": [0, 1], "poisson": [0, 7, 3e4]}.get(name, [7, 3e4])
    for mean in means:
        for radius in np.logspace(-5, 1.25, 40):
            expected = kl_bound(name, mean, radius)
            # The bound in its docstring.
            assert abs(solve(float(mean), radius) - expected) <= 1e-7 * (expected - mean) + 1e-14
        assert solve(float(mean), 0.0) == mean
    assert divergence(family, 0.2, 0.7) == pytest.approx(kl(name, 0.2, 0.7))


def test_the_normal_quantile():
    tails = np.logspace(-15, np.log10(0.5), 200)
    np.testing.assert_allclose(
        compiled(normal_quantile)(np.log(tails)), -special.ndtri(tails), atol=1e-12
    )


@numba.njit(error_model="numpy")
def tilt(a, b, tail, exact):
    return beta_tilt(a, b, log_peak(a, b), np.log(tail), normal_quantile(np.log(tail)), exact)


@pytest.mark.parametrize("exact", [False, True])
def test_beta_quantiles_leave_the_right_tail(exact):
    shapes, settled = [0.01, 0.5, 1, 2, 3.7, 10, 50, 1e3, 1e6], []
    for a in shapes:
        for b in shapes:
            for tail in [0.5, 0.2, 1e-2, 1e-4, 1e-6, 1e-9]:
                v = tilt(a, b, tail, exact)
                settled.append(not np.isnan(v))
                left, expected = b / (a + b) * np.exp(-v), special.betaincinv(b, a, tail)
                if settled[-1] and 1e-290 < expected < 1 - 1e-9:
                    assert special.betainc(b, a, left) == pytest.approx(tail, rel=1e-6), (
                        a,
                        b,
                        tail,
                    )
                elif settled[-1]:
                    assert left == pytest.approx(expected, abs=1e-12), (a, b, tail)
    # The quick form gives up on shapes below 1 and on tails near a half.
    assert np.mean(settled) == 1 if exact else np.mean(settled) > 0.5


@pytest.mark.parametrize("shape", [1.0, 4.0, 300.0, 1e8])
@pytest.mark.parametrize("tail", [0.5, 1e-2, 1e-7])
def test_gamma_quantiles_are_limits_of_beta_ones(shape, tail):
    upper = shape - LIMIT * shape * np.expm1(-tilt(shape, LIMIT * shape, tail, True))
    assert upper == pytest.approx(stats.gamma.isf(tail, shape), rel=1e-9)
    if shape < 1e6:  # beyond, SciPy's lower tail is the less accurate one
        lower = shape * np.exp(-tilt(LIMIT * shape, shape, tail, True))
        assert lower == pytest.approx(stats.gamma.ppf(tail, shape), rel=1e-9)


def test_a_mean_without_a_second_division_has_every_bit_of_the_quotient():
    rng = np.random.default_rng(1)
    counts = np.floor(10 ** rng.uniform(0, 12, 40_000))
    totals = np.r_[np.floor(counts[:20_000] * rng.random(20_000)), rng.normal(0, 1e6, 20_000)]
    np.testing.assert_array_equal(compiled(elementary.per_count)(totals, counts), totals / counts)
