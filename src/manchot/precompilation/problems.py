"""A small problem of each built-in kind, with each family of rewards that it can have."""

import functools
from typing import Any

from manchot import problems
from manchot.precompilation.variants import HORIZON

# Rewards that a table's reader takes for each family, in turn.
_REWARDS = {
    "bernoulli": (0.0, 1.0),
    "bounded": (0.25, 0.75),
    "normal": (-3.5, 12.5),
    "poisson": (1.0, 4.0),
    "exponential": (0.5, 7.5),
}
_DISTRIBUTIONS = "bernoulli(0.5)", "beta(2, 3)", "norm(0, 1)", "poisson(2)", "expon()"


@functools.cache
def small_problems(arms: int) -> list[problems.Problem]:
    means, names = [0.2, 0.4, 0.6][:arms], list("abc"[:arms])
    stages, chain = [means, means[::-1]], [[[0.5, 0.5], [0.5, 0.5]]] * arms
    fixed: Any = problems.Bernoulli, problems.Bounded, problems.Exponential, problems.Gaussian
    redrawn: Any = (
        problems.RandomBernoulli,
        problems.RandomBounded,
        problems.RandomExponential,
        problems.RandomGaussian,
        problems.RandomPoisson,
        problems.Linear,
        problems.Logistic,
    )
    found: list[problems.Problem] = [
        *(kind(means) for kind in (*fixed, problems.Poisson)),
        *(kind(arms) for kind in redrawn),
        problems.Counts([10] * arms, [1, 4, 6][:arms]),
        problems.Labelled([[float(row)] for row in range(arms * HORIZON)], names * HORIZON),
        problems.Traffic(means, window=5, waits=2),
        problems.Traffic(means, swing=0, waits=0),
        problems.Catalogue(arms, slots=1),
        problems.Catalogue(arms, slots=2),
        *(problems.Sampled([text] * arms) for text in _DISTRIBUTIONS),
    ]
    for sd in None, 1.0:
        found += [
            problems.Abrupt(stages, [HORIZON // 2], sd),
            problems.Drifting(stages, sd),
            problems.RandomWalk(arms, sd=sd),
        ]
    for family, pair in _REWARDS.items():
        found += [
            problems.Observed(names * 2, sorted(pair * arms), family),  # type: ignore[arg-type]
            problems.RewardTable([[reward] * arms for reward in pair * HORIZON]),
            problems.RestedMarkov(chain, [pair] * arms),
            problems.RestlessMarkov(chain, [pair] * arms),
        ]
    return found
