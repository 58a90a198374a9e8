"""One look's probabilities, decision and shares, against SciPy and hand calculation.

Probabilities are held to the quadrature's 10⁻⁶, and hand calculations to their last digit.
"""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import integrate, special, stats
from support import real_data
from support.definitions import chance_best
from support.trials import analysed, design, figures, patients

import manchot
from manchot.inference.posteriors import Posteriors
from manchot.trials.probabilities import MIN_FOR_A_SCORE, safe_score

STOP = {"superiority": 0.99, "inferiority": 0.01}


def beats(x, y, margin=0.0):
    return integrate.quad(lambda u: y.cdf(x.ppf(u) - margin), 0, 1, epsabs=1e-8)[0]


def test_probabilities_intervals_and_shares():
    stopping = {
        "futility": {"margin": 0.05, "probability": 0.99},
        "equivalence": {"margin": 0.1, "probability": 0.99},
    }
    extras = {
        "prior": {"alpha": [2, 1, 1], "beta": 3},
        "allocation": {"rule": "thompson", "power": 0.5},
    }
    found = analysed(
        design("abc", control="a", stopping=stopping, **extras), a=(40, 12), b=(30, 14), c=(30, 8)
    )
    a, b, c = stats.beta(14, 31), stats.beta(15, 19), stats.beta(9, 25)
    arm, best = found["arms"]["b"], chance_best([a, b, c])
    # The reference sums over a grid, and the root in the shares below magnifies its error.
    assert [each["probability_best"] for each in found["arms"].values()] == pytest.approx(
        best, abs=2e-4
    )
    assert [arm["estimate"], arm["low"], arm["high"]] == pytest.approx(
        [b.mean(), *b.interval(0.95)]
    )
    expected = [beats(b, a), 1 - beats(b, a, 0.05), beats(b, a, -0.1) - beats(b, a, 0.1)]
    assert [
        arm[f"probability_{name}"] for name in ("better", "futile", "equivalent")
    ] == pytest.approx(expected, abs=1e-6)
    going_on = analysed(design("abc", [100, 200], **extras), a=(40, 12), b=(30, 14), c=(30, 8))
    assert list(going_on["allocation"].values()) == pytest.approx(
        best**0.5 / sum(best**0.5), abs=1e-3
    )


def test_normal_outcomes_use_the_spread_that_is_seen():
    rng = np.random.default_rng(0)
    x, y = rng.normal(1e6, 30, 12), rng.normal(1e6 + 20, 30, 8)
    found = analysed(
        design(looks=[20], outcome="normal", sd=10, control="a", better="lower"),
        a=list(x),
        b=list(y),
    )
    variance = (2 * 10**2 + 12 * x.var() + 8 * y.var()) / 20
    a, b = (stats.t(20, v.mean(), (variance / len(v)) ** 0.5) for v in (x, y))
    arm = found["arms"]["b"]
    assert arm["probability_better"] == pytest.approx(beats(a, b), abs=1e-6)
    assert [arm["low"], arm["high"]] == pytest.approx(b.interval(0.95), abs=1e-6)


def test_lower_is_better_mirrors_higher():
    fields = {"looks": [60, 90], "allocation": {"rule": "thompson"}}
    lower = analysed(
        design(better="lower", prior={"alpha": 1, "beta": 4}, **fields), a=(30, 5), b=(30, 9)
    )
    higher = analysed(design(prior={"alpha": 4, "beta": 1}, **fields), a=(30, 25), b=(30, 21))
    assert lower["allocation"] == higher["allocation"]
    assert lower["allocation"]["a"] > 0.8
    assert lower["arms"]["a"]["estimate"] == pytest.approx(6 / 35)


def test_a_real_trials_policy_learns_at_looks_as_a_simulated_ones_does():
    """EXP3 weighs each loss by its patient's chance, which changes only at a look."""
    rng = np.random.default_rng(0)
    arms, outcomes = np.arange(40) % 2, (rng.random(40) < [0.2, 0.8] * 20).astype(float)

    def exp3(losses, t):
        return special.softmax(-np.sqrt(np.log(2) / (2 * (t + 1))) * losses)

    first = np.bincount(arms[:20], (1 - outcomes[:20]) / 0.5)
    chances = [exp3(first, t)[arms[t]] for t in range(20, 40)]
    second = np.bincount(arms[20:], (1 - outcomes[20:]) / chances)
    table = pl.DataFrame({"patient": range(40), "arm": list("ab" * 20), "outcome": outcomes})
    found = manchot.analyse_trial(design(looks=[20, 40, 60], allocation={"rule": "exp3"}), table)
    assert list(found.allocation.values()) == pytest.approx(exp3(first + second, 40))


def test_the_stratified_comparison_is_mantel_and_haenszels():
    tables = [((30, 9), (10, 4)), ((8, 4), (32, 21))]
    rows = [patients(a=a, b=b) for a, b in tables]
    both = rows[0].vstack(rows[1]).drop("patient").with_row_index("patient")
    stratified = design(looks=[40, 80], control="a", analysis="stratified")
    found = manchot.analyse_trial(stratified, both).to_dict()["arms"][1]["probability_better"]
    strata = [stats.hypergeom(a[0] + b[0], a[1] + b[1], b[0]) for a, b in tables]
    excess = sum(b[1] - stratum.mean() for (_, b), stratum in zip(tables, strata, strict=True))
    assert found == pytest.approx(stats.norm.cdf(excess / sum(s.var() for s in strata) ** 0.5))


@settings(derandomize=True, deadline=None, max_examples=1_000)
@given(st.lists(st.floats(0, 4), min_size=4, max_size=4), st.floats(0, 3))
def test_the_normal_score_never_hides_a_threshold(log_sizes, z):
    a, b = np.reshape(MIN_FOR_A_SCORE * 10 ** np.array(log_sizes), (2, 2))
    mean, variance = stats.beta.stats(a, b)
    margin = mean[0] - mean[1] - safe_score(z, min(*a, *b)) * variance.sum() ** 0.5
    assert Posteriors("beta", a, b).probability_beats(0, 1, margin) < stats.norm.cdf(z)


def statuses(found):
    return [found["decision"], *(arm["status"] for arm in found["arms"].values())]


def test_without_a_control_arms_are_dropped_and_the_rest_judged_again():
    three = design("abc", [90, 300], stopping=STOP)
    assert statuses(analysed(three, a=(30, 3), b=(30, 15), c=(30, 17))) == [
        "continue",
        "inferior",
        "active",
        "active",
    ]
    assert statuses(analysed(three, a=(30, 9), b=(30, 9), c=(30, 22))) == [
        "superiority",
        "inferior",
        "inferior",
        "superior",
    ]
    assert (
        analysed(three, a=(29, 0), b=(29, 0), c=(29, 29))["decision"] == "continue"
    )  # no look yet


def test_a_superior_arm_becomes_the_control_and_futility_then_rests():
    stopping = STOP | {"futility": {"margin": 0.2, "probability": 0.9}}
    fields = {"control": "a", "stopping": stopping, "allocation": {"control_share": 0.6}}
    found = analysed(design("abc", [150, 300], **fields), a=(50, 10), b=(50, 27), c=(50, 24))
    assert (found["control"], found["allocation"]) == (
        "b",
        {"a": 0, "b": 0.6, "c": pytest.approx(0.4)},
    )
    later = analysed(
        design("abc", [150, 300], **fields), control="b", a=(50, 10), b=(50, 27), c=(50, 24)
    )
    assert later["allocation"] == found["allocation"]
    futile = analysed(design("abc", [150, 300], **fields), a=(50, 20), b=(50, 19), c=(50, 21))
    assert statuses(futile) == ["futility", "active", "futile", "futile"]


@pytest.mark.parametrize("outcome", ["binary", "normal"])
def test_equivalence_of_several_arms_rests_on_their_range(outcome):
    counts = {"a": (200, 60), "b": (200, 66), "c": (200, 58), "d": (200, 63)}
    sd = {"sd": 0.46} if outcome == "normal" else {}
    rng = np.random.default_rng(0)
    spread = (sum(s * (1 - s / n) for n, s in counts.values()) / 796) ** 0.5
    draws = [
        rng.beta(1 + s, 1 + n - s, 10**6)
        if not sd
        else s / n + spread / n**0.5 * rng.standard_t(798, 10**6)
        for n, s in counts.values()
    ]
    chance = (np.ptp(draws, axis=0) < 0.12).mean()  # within 0.0004
    for needed, decision in (chance - 0.002, "equivalence"), (chance + 0.002, "continue"):
        stopping = {"equivalence": {"margin": 0.12, "probability": needed}}
        assert (
            analysed(
                design("abcd", [800, 900], outcome=outcome, stopping=stopping, **sd), **counts
            )["decision"]
            == decision
        )


@pytest.mark.parametrize(
    ("limits", "dropped", "shares"),
    [
        ({"minimum": 0.1}, "", [0.1, 0.1, 0.1, 0.7]),
        (
            {"minimum": 0.1, "maximum": {"d": 0.4}, "fixed": {"b": 0.15}},
            "",
            [0.225, 0.15, 0.225, 0.4],
        ),
        ({"minimum": 0.1, "control_share": "sqrt"}, "", [0.366, 0.1, 0.1, 0.434]),
        ({"minimum": 0.1, "control_share": "sqrt"}, "b", [0.4142, 0, 0.1, 0.4858]),
        ({"maximum": 0.3}, "bc", [0.5, 0, 0, 0.5]),
        ({"start": 101}, "", [0.25] * 4),
    ],
)
def test_limits_on_shares(limits, dropped, shares):
    planned = design("abcd", [100, 200], control="a", allocation={"rule": "thompson", **limits})
    found = analysed(planned, dropped=list(dropped), a=(25, 8), b=(25, 8), c=(25, 8), d=(25, 20))
    assert list(found["allocation"].values()) == pytest.approx(shares, abs=1e-4)


def test_a_block_gives_out_the_places_that_are_left():
    found = analysed(
        design("abc", allocation={"rule": "blocked", "block": 6}), a=(4, 0), b=(3, 0), c=(2, 0)
    )
    assert list(found["allocation"].values()) == pytest.approx([0, 1 / 3, 2 / 3])


def test_the_ecmo_trial():
    urn = design(
        ["control", "ECMO"],
        {"every": 1, "last": 20},
        control="control",
        allocation={"rule": "play-the-winner"},
    )
    result = manchot.analyse_trial(urn, real_data("ecmo_1985.csv"), outcome="survived")
    assert result.allocation["ECMO"] == pytest.approx(13 / 14)
    assert result.summary()["probability_better"][1] == pytest.approx(90 / 91)


def test_pending_patients_count_as_enrolled_and_as_nothing_else():
    planned = design(looks=[4, 9], allocation={"rule": "thompson"})
    waiting = analysed(planned, a=[1, None, 1], b=[0, 1, None])
    known = analysed(planned, a=[1, 1], b=[0, 1])
    assert (waiting["patients"], waiting["outcomes"], waiting["on_schedule"]) == (6, 4, True)
    assert waiting["allocation"] == known["allocation"]


def test_a_lost_patient_does_not_keep_the_trial_open():
    table = patients(a=(4, 1), b=(4, 3)).with_columns(outcome=np.array([*"1000111", "Lost"]))
    result = manchot.analyse_trial(design(looks=[4, 8]), table)
    assert result.decision == "inconclusive"
    assert result.summary().select("pending", "lost", "estimate").row(1) == (0, 1, 0.8)


@pytest.mark.parametrize("slack", [0.99, 1.01])
def test_the_final_test_of_a_normal_outcome_is_welchs(slack):
    a, b = [1.0, 2.5, 3.0], [2.9, 4.0, 6.5, 3.3]
    p = stats.ttest_ind(b, a, equal_var=False, alternative="greater").pvalue
    planned = design(
        looks=[7], outcome="normal", sd=1, control="a", final_test={"alpha": slack * p}
    )
    found = analysed(planned, a=a, b=b)
    assert (found["final_test"], found["decision"], found["winner"]) == (
        (["b"], "superiority", "b") if slack > 1 else ([], "inconclusive", None)
    )


@pytest.mark.parametrize("options", [{"exact": True}, {"runs": 4000}], ids=str)
def test_a_trial_that_passes_its_final_test_ends_in_superiority(options):
    found = figures(
        design(looks=[300], control="a", final_test={"alpha": 0.025}), [0.3, 0.5], **options
    )
    power = stats.norm.cdf(0.2 / np.sqrt((0.21 + 0.25) / 150) - 1.96)
    # The normal approximation is good to about half a point.
    assert found["superiority"] == pytest.approx(power, abs=0.005 + 3.5 * found["superiority_se"])
    assert found["superior_per_arm"]["b"] == found["superiority"] == found["power"]
    assert found["inconclusive"] == pytest.approx(1 - found["power"])


def test_two_good_doses_beat_the_control_and_a_fixed_size_has_no_error():
    doses = design("abc", [300], control="a", stopping=STOP)
    found = figures(doses, [0.1, 0.6, 0.61], runs=333)
    assert found["control_beaten"] == 1
    assert found["power"] < 0.1
    assert (found["patients"], found["patients_se"]) == (300, 0)


@pytest.mark.parametrize(
    ("control", "later", "history"),
    [
        (None, "bc", {"dropped": ["a"]}),
        ("b", "bc", {"dropped": ["a"]}),
        ("a", "bc", {"control": "c"}),
        ("b", "abc", None),
    ],
)
def test_an_arm_that_an_earlier_look_dropped_does_not_come_back(control, later, history):
    """Arm a trails at the first look. Later outcomes are poor, so that it no longer would."""
    first, then = (
        patients(a=(30, 8), b=(30, 19), c=(30, 20)),
        patients(**dict.fromkeys(later, (60, 6))),
    )
    table = pl.concat([first, then]).with_columns(patient=pl.int_range(pl.len()))
    planned = design("abc", [90, 210, 400], control=control, stopping=STOP)
    found = manchot.analyse_trial(planned, table)
    assert (found.allocation["a"] == 0) == bool(history)
    if history:
        assert found.summary().equals(manchot.analyse_trial(planned, table, **history).summary())


@pytest.mark.parametrize("analysis", ["pooled", "stratified"])
def test_the_final_test_waits_for_patients_randomised_beyond_the_last_look(analysis):
    test = {"control": "a", "final_test": {"alpha": 0.025}, "analysis": analysis}
    trial = design(looks=[60], randomised=[120], **test)
    a, b = [0, 0, 1] * 10, [1, 1, 0] * 10
    early = patients(a=a + [None] * 30, b=b + [None] * 30)
    result = manchot.analyse_trial(trial, early)
    assert "the final test waits" in result.overview()[0]
    found = result.to_dict()
    assert (found["decision"], found["final_test"], found["allocation"]) == ("continue", None, None)
    assert analysed(trial, a=a + b, b=b + a)["final_test"] == []
    assert analysed(design(looks=[60], **test), a=a, b=b)["final_test"] == ["b"]


def test_the_policy_thompson_is_not_saved_as_the_rule():
    trial = design(allocation={"rule": manchot.policies.Thompson()})
    assert manchot.Design(**trial.model_dump()) == trial


class NearZero(manchot.policies.IndexPolicy):
    def index(self, arm, now):
        return -abs(arm.mean)


def test_a_policy_cannot_tell_the_first_arms_true_mean():
    trial = design(outcome="normal", sd=1, looks=[2, 40], allocation={"rule": NearZero()})
    share = figures(trial, [100, 120], runs=400)["best_arm_share"]
    assert share == pytest.approx(0.5, abs=3.5 * 0.475 / 400**0.5)
