import pytest

import manchot
from manchot.problems import Gaussian

PROBLEM, SIZE = Gaussian([0, 1]), {"horizon": 60, "runs": 20}


def regret(problem, policy, **options):
    return manchot.simulate(problem, policy, **SIZE | options).summary()["regret"][0]


def test_an_option_is_swept_on_the_policies_that_have_it():
    swept = manchot.sweep(PROBLEM, ["ucb1", "thompson"], "c", [0.5, 3], **SIZE).summary()
    assert swept.select("policy", "value", "regret").rows() == [
        ("ucb1", 0.5, regret(PROBLEM, "ucb1:c=0.5")),
        ("thompson", 0.5, regret(PROBLEM, "thompson")),
        ("ucb1", 3.0, regret(PROBLEM, "ucb1:c=3")),
        ("thompson", 3.0, regret(PROBLEM, "thompson")),
    ]


def test_the_study_and_the_problem_can_be_swept():
    by_batch = manchot.sweep(PROBLEM, "ucb1", "batch", [1, 9], **SIZE).summary()
    assert by_batch["regret"][1] == regret(PROBLEM, "ucb1", batch=9)
    by_noise = manchot.sweep(PROBLEM, "ucb1", "problem.sd", [1, 4], **SIZE).summary()
    assert by_noise["regret"][1] == regret(Gaussian([0, 1], 4), "ucb1")


@pytest.mark.parametrize(
    ("parameter", "values", "message"),
    [
        ("epsilom", [0.1], "did you mean 'epsilon'"),
        ("epsilon", [0.1, 2], "sweep of epsilon: epsilon should be at most 1"),
        ("epsilon", [0.1, 0.1], "given twice"),
        ("epsilon", [], "a list of 1 to"),
    ],
)
def test_a_bad_sweep_is_refused(parameter, values, message):
    with pytest.raises(manchot.InputError, match=message):
        manchot.sweep(PROBLEM, "epsilon-greedy", parameter, values)
