"""A user's subclass takes the general loop and no shortcut, so it plays by the definition."""

import numpy as np
import pytest
from polars.testing import assert_frame_equal

import manchot
from manchot.policies import UCB1, EpsilonGreedy
from manchot.problems import Bernoulli, Gaussian, RandomBernoulli
from manchot.simulation.api import plan_study
from manchot.simulation.tasks import cut


class OwnEpsilonGreedy(EpsilonGreedy):
    pass


class OwnUCB1(UCB1):
    pass


PAIRS = {
    "epsilon-greedy": OwnEpsilonGreedy(),
    "epsilon-greedy:epsilon=0": OwnEpsilonGreedy(epsilon=0),
    "epsilon-greedy:initial=1,step=0.25": OwnEpsilonGreedy(initial=1, step=0.25),
    "ucb1": OwnUCB1(),
    "ucb1:c=0": OwnUCB1(c=0),
}
PROBLEMS = {
    "three arms": Bernoulli([0.5, 0.45, 0.2]),
    "long ties": Bernoulli([0.004] * 17),
    "many arms": RandomBernoulli(150),
}


def assert_same_pulls(problem, policy, runs):
    fused, general = (
        manchot.simulate(problem, {"p": each}, horizon=700, runs=runs, seed=5, history=True)
        for each in (policy, PAIRS[policy])
    )
    assert_frame_equal(fused.history(), general.history(), check_exact=True)
    assert_frame_equal(fused.curves(), general.curves(), rel_tol=1e-12)
    assert_frame_equal(fused.runs(), general.runs(), rel_tol=1e-12)


@pytest.mark.parametrize("runs", [1, 3, 24, 150])
@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("policy", PAIRS)
def test_both_loops_make_the_same_pulls(policy, problem, runs):
    assert_same_pulls(PROBLEMS[problem], policy, runs)


def test_both_loops_make_the_same_pulls_of_normal_arms():
    assert_same_pulls(Gaussian([-3.0, -3.2, -4.0], sd=2), "epsilon-greedy", 24)


def test_only_the_built_in_policy_is_fused():
    policies = {"ours": "ucb1", "own": OwnUCB1()}
    study = plan_study({"problem": PROBLEMS["three arms"], "policies": policies, "runs": 8})
    assert {task.label: bool(task.plan.fused) for task in cut(study)} == {
        "ours": True,
        "own": False,
    }


@pytest.mark.parametrize("problem", PROBLEMS)
@pytest.mark.parametrize("policy", ["epsilon-greedy", "ucb1"])
def test_a_run_alone_is_the_same_as_beside_others(policy, problem):
    alone, together = (
        manchot.simulate(PROBLEMS[problem], policy, horizon=700, runs=runs, history=True).history()
        for runs in (2, 8)
    )
    np.testing.assert_array_equal(alone["arm"], together["arm"][: 2 * 700])
