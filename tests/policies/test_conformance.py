"""What every registered policy must do. A new policy needs a transcription in `definitions`."""

import numpy as np
import pytest
from scipy import stats
from support import (
    assert_agrees,
    auto_definition,  # noqa: F401 (it registers itself)
    more_definitions,  # noqa: F401 (it registers them)
)
from support.definitions import DEFINITIONS, History, assert_chances
from support.stepping import Stepper

import manchot
from manchot import problems
from manchot.engine.registry import parse_policy, registered
from manchot.policies import Family
from manchot.policies.base.policy import Rule, Setting

VARIANTS = [
    "auto:goal=learn",
    "greedy:initial=2,step=0.1",
    "epsilon-decreasing:c=0.3,d=0.5",
    "thompson:alpha=0.5,beta=3",
    "bayes-ucb:alpha=0.5,beta=3",
    "ucb1:c=0.5",
    "ucb2:alpha=0.4",
    "ucb-v:c=0.2,zeta=1.2",
    "kl-ucb:c=2",
    "lai-robbins:delta=0.01",
    "gradient:baseline=false,step=0.4",
    "narendra-shapiro:variant=crude",
    "narendra-shapiro:variant=penalised,gamma=0.5,rho=1",
    "finite-horizon-gittins:lookahead=1,alpha=2",
    "finite-horizon-gittins:horizon=50",
    "finite-horizon-gittins:horizon=5000",
    "gittins:discount=0.999",
    "moss:horizon=40",
    "explore-then-commit:pulls=4",
    "softmax:temperature=0.5",
    "sliding-window-ucb:window=12",
    "sliding-window-thompson:window=12",
    "discounted-ucb:discount=0.9",
    "discounted-thompson:discount=0.9",
    "page-hinkley-ucb:threshold=1.73,epsilon=0.2",
    "top-two-thompson:leader=0.2",
    "successive-halving:horizon=31",
]
SOLVED = {"bayes-optimal"}  # for two arms, short horizons and immediate rewards only
QUICKER = {"kernel-ucb": "kernel-ucb:waves=2"}  # without a context, the waves are constants
MEANS = [0.3, 0.75, 0.5]
PROBLEMS = {
    Family.BERNOULLI: problems.Bernoulli,
    Family.BOUNDED: problems.Bounded,
    Family.NORMAL: lambda means: problems.Gaussian(means, 0.3),
    Family.POISSON: problems.Poisson,
    Family.EXPONENTIAL: problems.Exponential,
}
DRAWS = {
    Family.BERNOULLI: lambda rng, mean: float(rng.random() < mean),
    Family.BOUNDED: lambda rng, mean: rng.beta(4 * mean, 4 - 4 * mean),
    Family.NORMAL: lambda rng, mean: rng.normal(mean),
    Family.POISSON: lambda rng, mean: float(rng.poisson(3 * mean)),
    Family.EXPONENTIAL: lambda rng, mean: rng.exponential(mean),
}
NAMES = list(registered())
FITTING = [
    (name, family) for name, kind in registered().items() for family in sorted(kind.families)
]
every_policy = pytest.mark.parametrize("name", NAMES)


def label(value):
    return value.name.lower() if isinstance(value, Family) else None


def usual_family(text):
    return min(parse_policy(text).families)


def simulate(name, means=MEANS, family=None, rivals=(), **options):
    options = {"horizon": 300, "runs": 100, **options}
    if name in SOLVED:
        means, options["horizon"] = [means[0], means[-1]], 100
    problem = PROBLEMS[usual_family(name) if family is None else family](means)
    policies = {each: QUICKER.get(each, each) for each in (name, *rivals)}
    return manchot.simulate(problem, policies, **options)


@pytest.mark.parametrize(
    ("text", "family"), FITTING + [(text, usual_family(text)) for text in VARIANTS], ids=label
)
def test_agrees_with_its_definition(text, family):
    policy, rng, horizon = parse_policy(text), np.random.default_rng(1), 160
    arms, horizon = (2, 21) if text in SOLVED else (3, horizon)
    definition, history = DEFINITIONS[policy.name], History(arms, family.name.lower(), horizon)
    # Eleven lanes take both the vector and the scalar path.
    stepper = Stepper(
        policy, Setting(family, arms, horizon), lanes=64 if policy.rule == Rule.SAMPLED else 11
    )
    for t in range(horizon):
        if policy.rule != Rule.SAMPLED:
            expected = definition(policy, history)
            # Some policies find their chances by a fixed number of Newton's steps.
            assert_chances(stepper.probabilities(), expected, 1e-7)
            assert not (expected[stepper.choices()] <= 0).any()
        if t in (0, 1, 4, 20, 150):
            assert_draws_follow(stepper, definition(policy, history))
        arm = stepper.choices()[0]
        history.propensities.append(None if policy.rule == Rule.SAMPLED else expected[arm])
        history.pulls.append((arm, DRAWS[family](rng, MEANS[arm])))
        stepper.update(*history.pulls[-1])


def assert_draws_follow(stepper, expected):
    counts = np.zeros(len(expected), int)
    while counts.sum() < 4_000:
        stepper.new_luck()
        counts += np.bincount(stepper.choices(), minlength=len(expected))
    known = ~np.isnan(expected)
    for count, chance in zip(counts[known], np.clip(expected, 0, 1)[known], strict=True):
        assert stats.binomtest(count, counts.sum(), chance).pvalue > 1e-5, (counts, expected)


@every_policy
def test_the_same_seed_gives_the_same_result_and_another_does_not(name):
    first, again, other = (simulate(name, seed=seed).runs() for seed in (5, 5, 6))
    assert first.equals(again)
    assert not first.equals(other)


@every_policy
@pytest.mark.parametrize("runs", [1, 9, 200])
def test_a_run_does_not_depend_on_how_many_others_there_are(name, runs):
    common = min(runs, 100)
    assert simulate(name, runs=runs).runs()[:common].equals(simulate(name).runs()[:common])


@every_policy
def test_equal_arms_tie_wherever_they_lie_in_a_vector(name):
    """With 16 lanes, five arms end in a loop's scalar remainder. With 64 they do not."""
    few, many = (simulate(name, [0.4] * 5, runs=runs).runs() for runs in (16, 64))
    assert few.equals(many[:16])


@every_policy
def test_the_order_of_the_arms_does_not_matter(name):
    forwards, backwards = (
        simulate(name, means, runs=3_000, horizon=100, seed=seed).summary().row(0, named=True)
        for seed, means in enumerate([[0.7, 0.5, 0.3], [0.3, 0.5, 0.7]])
    )
    assert_agrees(
        forwards["regret"], forwards["regret_se"], backwards["regret"], backwards["regret_se"]
    )


@every_policy
def test_equal_arms_get_equal_shares(name):
    arms = simulate(name, [0.4] * 5, runs=2_000, horizon=200).arms()
    for arm in arms.to_dicts():  # 4, as this makes over 150 comparisons in all
        assert_agrees(arm["share"], arm["share_se"], 1 / len(arms), within=4)


@every_policy
def test_every_arm_can_be_reached(name):
    means = [0.95] + [0.05] * 36
    assert (simulate(name, means, horizon=400, runs=400).arms()["share"] > 0).all()


@pytest.mark.parametrize(("name", "family"), [f for f in FITTING if f[0] != "uniform"], ids=label)
def test_a_learner_beats_uniform(name, family):
    if name == "greedy" and family in (Family.BOUNDED, Family.EXPONENTIAL):
        name = "greedy:initial=1"  # from 0, rewards that are always positive hold it on one arm
    result = simulate(name, MEANS, family, ["uniform"], horizon=1_500, runs=256)
    saved, error = result.difference("uniform", name).values()
    assert saved > 3 * error


@pytest.mark.parametrize("name", [name for name in NAMES if name not in SOLVED])
def test_pending_pulls_are_spread_from_the_start(name):
    """With no reward seen yet, no arm may get much more than its share in any one run."""
    means = [0.9, 0.1, 0.1, 0.1]
    shares = 1 - simulate(name, means, horizon=400, delay=400).regrets(name) / (0.8 * 400)
    assert abs(shares - 0.25).max() < 0.11  # five binomial standard deviations


@pytest.mark.parametrize("name", [name for name in NAMES if name not in {"uniform", *SOLVED}])
def test_it_still_learns_from_late_batches(name):
    result = simulate(name, horizon=1_500, runs=256, delay=7, batch=10).summary()
    even_split = 1_500 * (max(MEANS) - np.mean(MEANS))
    assert result["regret"][0] + 3 * result["regret_se"][0] < even_split


STARTS_AT_ZERO = "Sutton and Barto's estimates start at `initial`, wherever the rewards lie"
FEELS_A_SHIFT = dict.fromkeys(["greedy", "epsilon-greedy"], STARTS_AT_ZERO)
# Exponential rewards come with no declared scale.
FEELS_AN_UNKNOWN_SCALE = {
    "softmax": "its temperature is in the rewards' units",
    "gradient": "its step multiplies the reward",
}
SHUTS_OUT_A_NEWCOMER = {
    "greedy": "it never explores, so it tries an arm only if `initial` beats the leader",
    "uniform": "it never prefers an arm",
    "top-two-thompson": "it gives the leader half of the pulls, by design",
    "successive-halving": "the arms that are left take turns, and it drops none after its horizon",
    ("softmax", Family.NORMAL): "at its temperature, one unlucky first reward bars an arm for good",
    "bayes-optimal": "it is solved for two arms",
}
UNITS = {
    "shifted normal": (Family.NORMAL, lambda a, b: problems.Gaussian(np.add(MEANS, a), 0.3)),
    "scaled normal": (Family.NORMAL, lambda a, b: problems.Gaussian(np.dot(MEANS, b), 0.3 * b)),
    "shifted bounded": (Family.BOUNDED, lambda a, b: problems.Bounded(np.add(MEANS, a), a, a + 1)),
    "scaled bounded": (Family.BOUNDED, lambda a, b: problems.Bounded(np.dot(MEANS, b), 0, b)),
    "scaled exponential": (Family.EXPONENTIAL, lambda a, b: problems.Exponential(np.dot(MEANS, b))),
}


@pytest.mark.parametrize(
    ("name", "change"), [(n, c) for n in NAMES for c in UNITS if (n, UNITS[c][0]) in FITTING]
)
def test_shifting_or_scaling_the_rewards_changes_nothing(name, change):
    def best_share(shift, scale):
        result = manchot.simulate(UNITS[change][1](shift, scale), name, horizon=300, runs=200)
        return result.summary().select("best_arm_share", "best_arm_share_se").row(0)

    plain, error = best_share(0, 1)
    moved = [best_share(shift, scale) for shift, scale in [(50, 1e4), (-1e4, 1e-3)]]
    is_listed = (name in FEELS_A_SHIFT and change.startswith("shifted")) or (
        name in FEELS_AN_UNKNOWN_SCALE and change == "scaled exponential"
    )
    # The luck is the same, so only rounding can differ: one standard error is ample.
    assert any(abs(share - plain) > error for share, _ in moved) == is_listed, (plain, moved)


def newcomers_share(name, family, seed):
    """Of the last pulls, after it has joined two arms that had 2,000."""
    rng, needs_horizon = np.random.default_rng(seed), "horizon" in registered()[name].model_fields
    declared = {"rewards": "normal", "sd": 1} if family == Family.NORMAL else {}
    bandit = manchot.Bandit([0, 1], name + ":horizon=8000" * needs_horizon, seed=seed, **declared)
    rewards = rng.random((8_000, 3)) < [0.3, 0.5, 0.8]
    if declared:
        rewards = rng.normal([100, 100.5, 101.5], size=(8_000, 3))
    pulled = []
    for t, paid in enumerate(rewards.tolist()):
        if t == 2_000:
            bandit.add_arm(2)
        pulled.append(arm := bandit.choose())
        bandit.update(arm, paid[arm], {})
    return pulled[-1_000:].count(2) / 1_000


@pytest.mark.parametrize(
    ("name", "family"),
    [f for f in FITTING if f[1] in (Family.BOUNDED, Family.NORMAL) and f[0] not in SOLVED],
    ids=label,
)
def test_a_better_arm_that_joins_late_takes_over(name, family):
    shares = [newcomers_share(name, family, seed) for seed in range(5)]
    is_listed = name in SHUTS_OUT_A_NEWCOMER or (name, family) in SHUTS_OUT_A_NEWCOMER
    assert (min(shares) < 0.6) == is_listed, shares


@every_policy
def test_scoring_leaves_the_state_alone(name):
    stepper = Stepper(
        parse_policy(name), Setting(usual_family(name), 2 if name in SOLVED else 3, 100)
    )
    for _ in range(12):
        arm = stepper.choices()[0]
        stepper.update(arm, float(arm == 1))
    before = stepper.block.state.copy(), stepper.block.memory.copy()
    assert stepper.probabilities().sum() == pytest.approx(1)
    np.testing.assert_equal((stepper.block.state, stepper.block.memory), before)


@pytest.mark.parametrize(
    ("name", "family"), [(n, f) for n in NAMES for f in Family if (n, f) not in FITTING], ids=label
)
def test_rewards_that_do_not_fit_are_refused_with_the_reason(name, family):
    reason = registered()[name].needs
    assert reason
    with pytest.raises(manchot.InputError, match=f"does not fit {family.label} rewards") as refusal:
        manchot.simulate(PROBLEMS[family](MEANS), [name])
    assert reason in str(refusal.value)


@pytest.mark.parametrize("text", NAMES + VARIANTS)
def test_its_text_names_it(text):
    assert parse_policy(str(parse_policy(text))) == parse_policy(text)
