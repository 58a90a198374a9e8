import numba
import numpy as np
import pytest
from scipy import stats

from manchot.numerics import sampling
from manchot.numerics.beta_bounds import bar_under, beta_shape, is_below
from manchot.numerics.streams import Effort, derive, noise_at, uniform, word

KEYS = np.random.default_rng(0).integers(2**64, size=500, dtype=np.uint64)
ROUNDS = 1_000


def sampler(draw):
    """Draws as [key, round]."""
    draw = numba.njit(draw, error_model="numpy")

    @numba.njit(error_model="numpy")
    def fill(a, b, effort):
        values = np.empty((KEYS.size, ROUNDS))
        for row, key in enumerate(KEYS):
            for t in range(ROUNDS):
                values[row, t] = draw(a, b, noise_at(key, t, effort))
        return values

    return lambda a=0.0, b=0.0, effort=Effort.EXACT: fill(float(a), float(b), effort)


normals = sampler(lambda a, b, noise: sampling.normal(noise))
odds = sampler(lambda a, b, noise: sampling.beta_odds(a, b, noise))
gammas = sampler(lambda a, b, noise: sampling.gamma(a, noise))
poissons = sampler(lambda a, b, noise: sampling.poisson(a, noise))
uniforms = sampler(lambda a, b, noise: uniform(noise, int(a)))
words = sampler(lambda a, b, noise: word(noise, int(a)) / 2**32 + 0.5)


def assert_uniform(orders):
    """In the bulk (p > 1e-3 is 3.3 standard errors), and in each tail (3.9: four comparisons)."""
    orders = orders.ravel()
    assert stats.kstest(orders, "uniform").pvalue > 1e-3
    for tail in 1e-2, 1e-4:
        for beyond in orders < tail, orders > 1 - tail:
            assert stats.binomtest(int(beyond.sum()), orders.size, tail).pvalue > 1e-4


def test_keys_are_splitmix64():
    # The first outputs of the published generator, seeded with 1234567.
    first = [numba.njit(lambda k: derive(np.uint64(1234567), k))(k) for k in range(3)]
    assert first == [6457827717110365317, 3203168211198807973, 9817491932198370423]


@pytest.mark.parametrize("stream", [uniforms, words])
def test_draws_are_independent_across_keys_rounds_and_counters(stream):
    first = stream(0)
    assert_uniform(first)
    pairs = [(first[1:], first[:-1]), (first[:, 1:], first[:, :-1])]
    for left, right in pairs + [(first, stream(counter)) for counter in (1, 2, 3)]:
        grid = np.histogram2d(left.ravel(), right.ravel(), 32, [[0, 1], [0, 1]])[0]
        assert stats.chisquare(grid.ravel()).pvalue > 1e-3


def test_normal():
    assert_uniform(stats.norm.cdf(normals()))


@pytest.mark.parametrize(
    ("a", "b"), [(1, 1), (1, 300), (2, 1), (7.5, 3), (0.5, 0.5), (0.05, 4), (4e3, 9e5), (1e9, 3e2)]
)
def test_beta(a, b):
    assert_uniform(stats.betaprime.cdf(odds(a, b), a, b))


@pytest.mark.parametrize("shape", [0.3, 1, 2.5, 1e3])
def test_gamma(shape):
    assert_uniform(stats.gamma.cdf(gammas(shape), shape))


@pytest.mark.parametrize(("effort", "least_settled"), [(Effort.QUICK, 0.9), (Effort.RETRY, 0.99)])
def test_less_effort_gives_the_same_draw_or_none(effort, least_settled):
    attempt, exact = odds(1, 5, effort), odds(1, 5)
    settled = ~np.isnan(attempt)
    assert least_settled < settled.mean() < 1
    np.testing.assert_array_equal(attempt[settled], exact[settled])


@pytest.mark.parametrize(("a", "b"), [(1, 1), (2, 1), (1, 3e4), (6, 5), (90, 2), (1e9, 1.5)])
def test_a_retry_judges_a_proposal_as_double_precision_does(a, b):
    for draw in odds, gammas:
        attempt, exact = draw(a, b, Effort.RETRY), draw(a, b)
        settled = ~np.isnan(attempt)
        assert settled.mean() > 0.97
        np.testing.assert_array_equal(attempt[settled], exact[settled])


bars = sampler(lambda a, b, noise: bar_under(beta_shape(a, b), noise))


def below(factor):
    """Whether each draw is said to be below that many times itself."""
    return sampler(
        lambda a, b, noise: is_below(
            beta_shape(a, b),
            np.float32((factor * sampling.beta_odds(a, b, noise)) ** (-1 / 3)),
            noise,
        )
    )


below_itself, below_far_more = below(1 - 1e-5), below(1e3)


@pytest.mark.parametrize(
    ("a", "b"),
    [(1, 1), (1, 300), (40, 2), (7.5, 3), (900, 100), (4e3, 9e5), (1e12, 1e12), (1e9, 2)],
)
def test_bounds_enclose_the_draw(a, b):
    ratio = bars(a, b) ** -3 / odds(a, b)
    assert ratio.max() < 1 - 2e-5  # room for the rounding that `below_itself` is spared
    assert not below_itself(a, b).any()
    assert (ratio > 0).mean() > 0.5
    assert below_far_more(a, b).mean() > 0.5


def test_a_shape_below_one_has_no_bounds():
    for shapes in (0.99, 50), (50, 0.5), (0.2, 0.2):
        assert np.isinf(bars(*shapes)).all()
        assert not below_far_more(*shapes).any()


@pytest.mark.parametrize("mean", [0, 0.02, 3, 9.99, 10, 47.5, 1e6])
def test_poisson(mean):
    counts = poissons(mean)
    jitter = np.random.default_rng(1).random(counts.shape)
    assert_uniform(stats.poisson.cdf(counts - 1, mean) + jitter * stats.poisson.pmf(counts, mean))
