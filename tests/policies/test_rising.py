"""The shortcut of KL-UCB and Bayes-UCB, against working out every index in every round."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import manchot
from manchot import problems as p
from manchot.policies import KLUCB, BayesUCB
from manchot.policies.base.index import MeanPolicy

MEANS = [0.45, 0.2, 0.5, 0.35, 0.48]
POLICIES = [KLUCB(), BayesUCB()]
# A user's subclass takes no shortcut.
PLAIN = {kind: type(f"Plain{kind.__name__}", (kind,), {}) for kind in (KLUCB, BayesUCB)}


def history(problem, policies, horizon, runs):
    options = {"horizon": horizon, "runs": runs, "history": True, "threads": 1}
    return manchot.simulate(problem, policies, **options).history()


def check(problem, policies, horizon, runs):
    plain = {str(each): PLAIN[type(each)](**each.model_dump()) for each in policies}
    quick, slow = (history(problem, each, horizon, runs) for each in (policies, plain))
    assert_frame_equal(quick, slow, check_exact=True)


@pytest.mark.parametrize("runs", [1, 2, 20, 70])
@pytest.mark.parametrize(
    "means",
    [MEANS, [0.5, 0.6], [0.01, 0.012, 0.02], [0.5] * 7, [1, 1, 0.99, 0], np.linspace(0, 1, 41)],
)
def test_the_same_arms_are_pulled(means, runs):
    check(p.Bernoulli(means), POLICIES, 600, runs)


@pytest.mark.parametrize(("top", "runs"), [(0.03, 1), (0.03, 8), (0.95, 2)])
def test_among_many_arms_that_tie(top, runs):
    check(p.Bernoulli(np.linspace(0.01, top, 333)), POLICIES, 1200, runs)


@pytest.mark.parametrize(
    "problem",
    [
        p.Bounded([0.3, 0.9, 0.97, 0.98]),
        p.Poisson([0.01, 0.02, 3, 3.1]),
        p.Exponential([1e-3, 1, 1.1, 0.9]),
        p.Abrupt([MEANS, MEANS[::-1], MEANS]),
        p.RandomBernoulli(6),
    ],
    ids=lambda problem: problem.kind,
)
def test_with_other_rewards(problem):
    check(problem, POLICIES, 500, 20)


def test_with_options_that_push_indices_to_the_limits():
    priors = (0.01, 0.01), (0.01, 1e9), (1e9, 1e9), (1, 0.01)
    policies = [KLUCB(c=3), KLUCB(c=100), *(BayesUCB(alpha=a, beta=b) for a, b in priors)]
    check(p.Bernoulli([0.02, 0.9, 0.95, 0.97]), policies, 400, 8)


def test_with_arms_whose_indices_differ_in_the_last_bit():
    check(p.Bounded([1e-3] * 30), POLICIES, 800, 24)  # most rewards are below 1e-16


def test_uncompiled(monkeypatch):
    monkeypatch.setenv("MANCHOT_DEBUG", "1")
    check(p.Bernoulli(MEANS), POLICIES, 60, 2)


@pytest.mark.parametrize("kind", [KLUCB, BayesUCB])
def test_few_indices_are_worked_out(monkeypatch, kind):
    times = []

    def index(self, arm, now):
        times.append(now.t)
        return arm[0] + now.log_t / 1000  # whichever arm gets ahead stays there

    monkeypatch.setenv("MANCHOT_DEBUG", "1")
    counted = type("Counted", (kind,), {"index": index, "__module__": kind.__module__})
    history(p.Bernoulli([1, 0]), counted(), 400, 1)
    assert 400 < len(times) < 1.5 * 400


def test_a_subclass_whose_index_falls_takes_no_shortcut(monkeypatch):
    def index(self, arm, now):
        return arm.mean + 30 * arm.width / now.t

    monkeypatch.setenv("MANCHOT_DEBUG", "1")
    kinds = [type("Fading", (base,), {"index": index}) for base in (KLUCB, MeanPolicy)]
    assert_frame_equal(*(history(p.Bernoulli(MEANS), kind(), 80, 3) for kind in kinds))
