"""The sentences that open reports, and the marks in their tables, in the awkward cases."""

import numpy as np
import polars as pl
import pytest
from support.trials import design, patients

import manchot
from manchot.offpolicy.estimators import TargetEstimate, no_estimate
from manchot.offpolicy.views.answers import answer as evaluation_answer
from manchot.problems import Bernoulli
from manchot.reports.charts import specification
from manchot.reports.vega import units_of
from manchot.simulation.views.answers import ranking_answer
from manchot.simulation.views.marks import best_and_ties

LUCK = np.random.default_rng(0).normal(100, 30, (1, 50))
NOISE = np.random.default_rng(1).normal(0, 1, (1, 50))
NOISE -= NOISE.mean()


@pytest.mark.parametrize(
    ("regrets", "said"),
    [
        ({"a": LUCK + 2 + NOISE, "b": LUCK}, 'confidence): the next best, "a", was 2.00 ±'),
        (
            {"a": LUCK + 0.1 + NOISE, "b": LUCK, "c": LUCK + 9},
            'cannot tell "b" and "a" apart; 1 other did clearly worse',
        ),
        ({"a": LUCK, "b": LUCK}, '"a" and "b" shared the lowest'),
        ({"a": LUCK}, "Nothing was compared"),
        ({"a": np.array([[1.0]]), "b": np.array([[90.0]])}, "in 1 run. One run cannot tell"),
    ],
)
def test_a_rankings_answer(regrets, said):
    assert said in ranking_answer(regrets)


def test_equal_policies_are_seldom_called_worse_than_the_luckiest():
    random, trials = np.random.default_rng(2), 400
    found = (best_and_ties(dict(enumerate(random.normal(size=(15, 1, 20))))) for _ in range(trials))
    missed = sum(0 not in (best, *tied) for best, tied in found) / trials
    assert missed < 0.025 + 3 * (0.025 / trials) ** 0.5


def ringed(result, *columns):
    (ring,) = (unit for unit in units_of(specification(result.plot())) if unit.kind == "point")
    return [tuple(row[name] for name in columns) for row in ring.rows]


def test_a_sweep_of_an_option_names_and_marks_its_best_value():
    policies = ["uniform", "epsilon-greedy"]
    swept = manchot.sweep(Bernoulli([1, 0]), policies, "epsilon", [0.9, 0.1], horizon=99, runs=30)
    page = swept._page()
    assert page.answer.startswith('"epsilon-greedy" at epsilon = 0.1 had the lowest')
    assert list(page.sections[0].marks.best) == [(1, 2)]
    assert ringed(swept, "policy", "value") == [("epsilon-greedy", 0.1)]


def test_a_sweep_of_the_horizon_compares_policies_at_each_value():
    swept = manchot.sweep(Bernoulli([1, 0]), ["uniform", "ucb1"], "horizon", [50, 99])
    page = swept._page()
    assert ringed(swept, "policy", "value") == [("ucb1", 50), ("ucb1", 99)]
    assert '"ucb1" had the lowest regret (reward lost) at every value' in page.answer
    assert list(page.sections[0].marks.best) == [(0, 2), (1, 2)]


def test_runs_that_never_stopped_give_no_winner():
    page = manchot.identify(Bernoulli([0.5, 0.5]), ["racing"], horizon=20, runs=5)._page()
    assert "do not show how many pulls" in page.answer
    assert not page.sections[0].marks.best


def test_advice_marks_the_leader_and_its_equals():
    counts = pl.DataFrame({"arm": list("abc"), "trials": 100, "successes": [10, 30, 30]})
    page = manchot.allocate(counts)._page()
    assert page.answer.startswith("Not enough evidence")
    marks = page.sections[0].marks
    assert sorted([*marks.best, *marks.tied]) == [(1, 0), (2, 0)]


def test_the_chart_of_advice_rings_the_leader_at_its_peak():
    counts = pl.DataFrame({"arm": list("abc"), "trials": 100, "successes": [10, 30, 20]})
    assert ringed(manchot.allocate(counts), "arm", "x") == [("b", pytest.approx(0.3, abs=0.002))]


def gain(size, margin, warnings=()):
    interval = {"difference_low": size - margin, "difference_high": size + margin}
    return TargetEstimate(
        snips=0.5 + size, logged=0.5, difference=size, **interval, warnings=warnings
    )


@pytest.mark.parametrize(
    ("estimates", "said"),
    [
        ({"a": gain(0.1, 0.09)}, "is clearly more"),
        ({"a": gain(-0.1, 0.09)}, "is clearly less"),
        ({"a": gain(0.1, 0.2)}, "cannot tell"),
        ({"a": gain(0.1, 0.09), "b": gain(0, 0.1), "c": gain(0, 0.1)}, "best of 3 is allowed for"),
        ({"a": gain(0.1, 0.01, ("few rows",))}, "appears to be more"),
        ({"a": no_estimate("never played")}, 'cannot say what "a" would have earned'),
        ({"a": no_estimate("never played"), "b": gain(0.1, 0.01)}, '"b" would have earned'),
    ],
)
def test_an_evaluations_answer(estimates, said):
    assert said in evaluation_answer(estimates, 0.95, is_assumed=False)


def test_a_trial_without_a_best_arm_claims_no_power():
    result = manchot.simulate_trial(design(scenarios={"flat": [0.3, 0.3]}), runs=1)
    assert "unknown, as no scenario has one best arm" in result._page().answer


def test_an_analysis_without_outcomes_claims_no_effect():
    result = manchot.analyse_trial(design(), patients(a=[None], b=[None]))
    assert "do not yet give an interval" in result._page().answer
