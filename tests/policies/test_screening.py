"""Thompson sampling's shortcut makes the pulls that drawing every arm makes."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import manchot
from manchot.engine.registry import registered
from manchot.policies import Policy, SlidingWindowThompson, Thompson
from manchot.policies.base import screening
from manchot.problems import Bernoulli, Bounded, Exponential, Gaussian, Poisson, RandomBernoulli
from manchot.simulation import tasks

CLEAR = Bernoulli([0.35, 0.4, 0.7] + [0.3, 0.4, 0.45] * 4)
PROBLEMS = {
    "one arm ahead": CLEAR,
    "two arms": Bernoulli([0.6, 0.4]),
    "two equal leaders": Bernoulli([0.45] * 23 + [0.8, 0.8]),
    "equal arms": Bernoulli([0.5] * 9),
    "low rates": Bernoulli([0.15] + [0.005] * 8),
    "certain rewards": Bernoulli([1.0] + [0.0] * 6),
    "many arms": RandomBernoulli(70),
}


class OwnThompson(Thompson):
    pass


def assert_same_pulls(problem, plain, runs, horizon=3_000, floor=None, **priors):
    quick, slow = (
        manchot.simulate(
            problem, {"p": each}, horizon=horizon, runs=runs, seed=3, floor=floor, history=True
        ).history()
        for each in (Thompson(**priors), plain)
    )
    assert_frame_equal(quick, slow, check_exact=True)


@pytest.mark.parametrize("runs", [1, 8, 24, 72])
@pytest.mark.parametrize("problem", PROBLEMS)
def test_the_pulls_are_those_of_a_subclass_with_no_shortcut(problem, runs):
    assert_same_pulls(PROBLEMS[problem], OwnThompson(), runs)


@pytest.mark.parametrize(("alpha", "beta"), [(0.5, 0.5), (0.01, 3), (40, 25), (1e9, 1e8)])
def test_any_prior(alpha, beta):
    # A window that holds every reward. Users' code gets other digits for a shape below 1.
    plain = SlidingWindowThompson(window=3_000, alpha=alpha, beta=beta)
    assert_same_pulls(CLEAR, plain, 40, alpha=alpha, beta=beta)


@pytest.mark.parametrize("kind", [Bounded, Gaussian, Poisson, Exponential])
def test_other_families(kind):
    assert_same_pulls(kind(CLEAR.means), OwnThompson(), 24)


def test_a_floor():
    assert_same_pulls(CLEAR, OwnThompson(), 24, floor=0.002)


def test_uncompiled(monkeypatch):
    monkeypatch.setenv("MANCHOT_DEBUG", "1")
    assert_same_pulls(CLEAR, OwnThompson(), 2, horizon=40)


def test_few_cells_are_drawn_once_the_leader_is_clear(monkeypatch):
    blocks, new_block = [], tasks.new_block
    monkeypatch.setattr(
        tasks, "new_block", lambda *given: blocks.append(new_block(*given)) or blocks[-1]
    )
    manchot.simulate(CLEAR, "thompson", horizon=3_000, runs=64, threads=1)
    block = blocks[-1]
    assert block.cache[screening._SHAPES_DUE] == 3_000
    assert np.isin(block.scores[: block.cells], [0, 1]).mean() > 0.75


def test_no_variant_inherits_the_shortcut():
    variants = [kind for kind in registered().values() if Thompson in kind.__mro__[1:]]
    assert variants
    assert all(kind.score_leaders is Policy.score_leaders for kind in variants)
