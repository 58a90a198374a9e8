"""A design's words, held to what its trials do.

Each test takes its numbers and names from the sentences, as a reader of the protocol would. It
follows them with SciPy, statsmodels or plain counting, and compares that with simulated patients or
with an analysis.
"""

import re
import typing

import numpy as np
import polars as pl
import pytest
from scipy import stats
from statsmodels.duration.survfunc import survdiff
from statsmodels.stats import proportion
from statsmodels.stats.contingency_tables import StratifiedTable
from support.definitions import chance_best
from support.trials import analysed, design, patients

import manchot
from manchot.engine.registry import registered
from manchot.errors import InputError
from manchot.execution.threads import Threads
from manchot.trials import simulation
from manchot.trials.running import TrialOptions, play
from manchot.trials.sections import RULES, AllocationRule, Correction, Scenario, Stopping
from manchot.trials.views.design_words import design_in_words

NUMBER = r"(-?\d[\d,]*(?:\.\d+)?)"
SITES = {"site": {"levels": ["x", "y", "z"]}}
OUTCOMES = {
    "binary": {},
    "normal": {"outcome": "normal", "sd": 1},
    "ordinal": {"outcome": "ordinal", "levels": [0, 1, 2, 3]},
    "survival": {"outcome": "survival", "patients": 400},
}


def words_of(trial):
    return " ".join(design_in_words(trial))


def read(words, pattern):
    """The numbers that stand at each # of the pattern, or None if the words lack it."""
    found = re.search(pattern.replace("#", NUMBER), words)
    numbers = found and [float(each.replace(",", "")) for each in found.groups()]
    return numbers and (numbers if numbers[1:] else numbers[0])


@pytest.fixture
def enrolled(monkeypatch):
    """Gives the patients of one simulated trial."""
    made, new_trial = [], simulation.new_trial
    monkeypatch.setattr(
        simulation, "new_trial", lambda plan: made.append(new_trial(plan)) or made[-1]
    )

    def simulate(trial, means=(0.5, 0.5, 0.5)):
        list(play([(trial, Scenario(means))], TrialOptions(runs=1), Threads(1)))
        return made[-1].patients

    return simulate


def assert_drawn(arms, chances):
    """Within four standard errors."""
    chances = np.divide(chances, np.sum(chances))
    errors = np.sqrt(chances * (1 - chances) / len(arms))
    assert (abs(np.bincount(arms, minlength=3) / len(arms) - chances) <= 4 * errors + 1e-9).all()


def first_chances(words):
    """What the words promise the first patient."""
    is_open = np.array([f"{arm} opens after" not in words for arm in "abc"])
    if "first patient's chances" in words:
        assert not re.search("equal chances|are equal", words)
        return np.array([read(words, f"#% for {arm}") or 0 for arm in "abc"])
    assert re.search("equal chances|are equal|ratio|blocks of|one ball per arm|same chance", words)
    return is_open * (read(words, "ratio #:#:#") or 1)


SHARES = [
    {},
    {"ratio": [1, 2, 4]},
    {"minimum": 0.1},
    {"minimum": {"b": 0.5}},
    {"maximum": 0.4},
    {"maximum": {"*": 0.3, "c": 0.6}},
    {"fixed": {"b": 0.1}, "minimum": 0.3},
    {"control_share": "sqrt"},
    {"control_share": 0.15, "minimum": 0.3, "start": 3_000},
]


@pytest.mark.parametrize("opens", [{}, {"c": 6_000}], ids=["all open", "late arm"])
@pytest.mark.parametrize("rule", RULES)
def test_the_first_patients_get_the_stated_chances(rule, opens, enrolled):
    strata, tried = SITES if rule == "minimisation" else {}, 0
    for shares in SHARES:
        try:
            allocation = AllocationRule(rule=rule, **shares)
        except InputError:
            continue
        trial = design(
            "abc", [6_000, 6_300], control="a", allocation=allocation, opens=opens, strata=strata
        )
        assert_drawn(enrolled(trial, (0.2, 0.5, 0.8)).arms[:6_000], first_chances(words_of(trial)))
        tried += 1
    assert tried


@pytest.mark.parametrize("shares", SHARES[2:], ids=str)
@pytest.mark.parametrize("leader", "abc")
def test_every_stated_limit_holds(shares, leader):
    allocation = shares | {"rule": "thompson", "start": 0}
    trial = design("abc", [90, 200], control="a", allocation=allocation)
    counts = {arm: (30, 25 if arm == leader else 5) for arm in "abc"}
    chances, words = analysed(trial, **counts)["allocation"], words_of(trial)
    limits = re.findall(
        r"(each arm|the control|each of . and .|\b.) gets ([a-z ]*)([\d.]+)%", words
    )
    for who, kind, share in limits:
        arms = {"each arm": "abc", "the control": "a"}.get(who) or re.findall(r"\b\w\b", who)
        for excess in (chances[arm] - float(share) / 100 for arm in arms):
            assert excess > -1e-9 or kind == "at most "
            assert excess < 1e-9 or kind == "at least "
    if not limits:
        assert "the control gets √k/(√k + k)" in words
        assert chances["a"] == pytest.approx(2**0.5 / (2**0.5 + 2))


def follow_equal(words, arms, *_):
    assert "independently" in words
    assert_drawn(arms[60:], first_chances(words))
    assert_drawn(arms[1:][arms[:-1] == 0], first_chances(words))


def follow_blocks(words, arms, sites, _):
    assert "within strata of site" in words
    size = int(read(words, "permuted blocks of #"))
    for own in (arms[sites == site] for site in range(3)):
        blocks = own[: len(own) // size * size].reshape(-1, size)
        assert (np.sort(blocks) == np.repeat(range(3), size // 3)).all()
        assert (np.sort(blocks[:, :3]) != range(3)).any()  # they are no smaller


def follow_minimisation(words, arms, sites, _):
    chance, counts = read(words, "lowest count share a chance of #%") / 100, np.zeros((3, 3))
    helped = []
    for arm, site in zip(arms, sites, strict=True):
        lowest = counts[site] == counts[site].min()
        helped += [] if lowest.all() else [int(lowest[arm])]
        counts[site, arm] += 1
    assert_drawn(helped, [1 - chance, chance, 0])


def follow_thompson(words, arms, _, outcomes):
    assert "pools all outcomes so far" in words
    seen = [outcomes[:60][arms[:60] == arm] for arm in range(3)]
    alpha, beta = read(words, "α = # and β = #")
    shapes = [(alpha + own.sum(), beta + (1 - own).sum()) for own in seen]
    order = 1 if "a higher rate is better" in words else -1
    best = chance_best([stats.beta(*each[::order]) for each in shapes])
    assert_drawn(arms[60:], best ** read(words, "to the power #"))


def follow_urn(words, arms, _, outcomes):
    assert "one ball per arm. At each look" in words
    balls = np.ones(3)
    for arm, outcome in zip(arms[:60], outcomes[:60], strict=True):
        own = np.arange(3) == arm
        balls += own if outcome == read(words, r"success \(an outcome of #") else ~own / 2
    assert_drawn(arms[60:], balls)


FOLLOWERS = {
    "equal": follow_equal,
    "blocked": follow_blocks,
    "minimisation": follow_minimisation,
    "thompson": follow_thompson,
    "play-the-winner": follow_urn,
}


@pytest.mark.parametrize("better", ["higher", "lower"])
@pytest.mark.parametrize("rule", RULES)
def test_later_patients_are_allocated_as_stated(rule, better, enrolled):
    """A new rule fails here until it has words, and a follower for them."""
    allocation = {"rule": rule} | ({"power": 0.4} if rule == "thompson" else {})
    more = {"strata": SITES, "better": better, "prior": {"alpha": 2, "beta": 5}}
    trial = design("abc", [60, 9_000], allocation=allocation, **more)
    found = enrolled(trial, (0.3, 0.5, 0.7))
    outcomes = found.outcomes if better == "higher" else 1 - found.outcomes
    FOLLOWERS[rule](words_of(trial), found.arms, found.strata, outcomes)


@pytest.mark.parametrize("rule", ["thompson", "play-the-winner", "greedy"])
def test_an_even_start_outlasts_the_first_look(rule, enrolled):
    trial = design("abc", [60, 6_000], allocation={"rule": rule, "start": 3_000})
    start = int(read(words_of(trial), "(?:for at least|The first) # patients"))
    arms = enrolled(trial, (0.1, 0.1, 0.9)).arms
    assert_drawn(arms[:start], [1, 1, 1])
    assert (arms[start : start + 300] == 2).mean() > 0.5


def test_a_growing_power_is_set_at_the_look():
    trial = design("ab", [40, 100], allocation={"rule": "thompson", "power": "growing"})
    assert "t is the first patient who gets these chances" in words_of(trial)
    weights = chance_best([stats.beta(7, 15), stats.beta(12, 10)]) ** (41 / 200)
    found = analysed(trial, a=(20, 6), b=(20, 11))["allocation"]
    assert list(found.values()) == pytest.approx(weights / weights.sum(), abs=1e-3)


def test_a_flat_prior_waits_for_an_outcome_on_every_arm():
    trial = design("abc", [4, 100], allocation={"rule": "thompson"}, **OUTCOMES["normal"])
    assert "equal until the first look at which every arm has an outcome" in words_of(trial)
    found = analysed(trial, a=[0.0, 0.1], b=[5.0, 5.1])["allocation"]
    assert list(found.values()) == pytest.approx([1 / 3] * 3)


@pytest.mark.parametrize("name", registered())
def test_a_policy_allocates_as_stated(name):
    policy = registered()[name]()
    kind = OUTCOMES["normal" if name == "ucb1-normal" else "binary"]
    arms, looks = ("ab", {"every": 1, "last": 30}) if name == "bayes-optimal" else ("abc", [12, 30])
    trial = design(arms, looks, allocation={"rule": policy}, **kind)
    words, counts = words_of(trial), {"a": (12, 11), "b": [None] * 3}
    assert f"by the policy {name}," in words
    chances = analysed(trial, **counts)["allocation"]
    if "no outcome yet gets an equal share" in words:
        assert chances["b"] == pytest.approx(1 / len(trial.arms))
    assert "does not use the design's prior" in words
    prior = {"mean": [0, 9, 0], "sd": 0.1} if kind else {"alpha": 50, "beta": 1}
    assert analysed(trial.changed(prior=prior), **counts)["allocation"] == chances


def sample(kind, size=400):
    """Two strata and a drift. Arm b is better, and has more patients and more spread."""
    rng, is_b, site = np.random.default_rng(1), np.arange(size) % 3 > 0, np.arange(size) % 2
    score = rng.normal(0.4 * is_b + 0.5 * site + np.linspace(0, 0.5, size), 1 + is_b)
    outcome = {
        "binary": 1.0 * (score > 0.8),
        "normal": score,
        "ordinal": np.digitize(score, [-0.5, 0.2, 1]),
        "survival": np.exp(score),
    }[kind]
    columns = {"arm": np.where(is_b, "b", "a"), "site": site, "event": 1, "time": outcome}
    return pl.DataFrame(columns | {"outcome": outcome}).with_row_index("patient")


def p_of_the_named_test(words, table):
    """One-sided, given that b is ahead."""
    name = re.search("by a one-sided (?:test of the )?(.*?), at", words)[1]
    margin = read(words, "non-inferiority, with a margin of #") or 0
    cells = np.zeros(len(table), int)
    if "within strata of site" in words:
        cells += table["site"].to_numpy()
    if periods := read(words, "same period, of which there are #"):
        cells += 2 * (np.arange(len(table)) * int(periods) // len(table))
    is_b, y = (table["arm"] == "b").to_numpy(), table["outcome"].to_numpy()
    b, a = y[is_b], y[~is_b]
    rates = b.sum(), len(b), a.sum(), len(a)
    if name == "Mantel–Haenszel score":
        tables = [
            stats.contingency.crosstab(is_b[cells == k], y[cells == k]).count for k in set(cells)
        ]
        return StratifiedTable(tables).test_null_odds().pvalue / 2
    if name == "log-rank score":
        return survdiff(y, np.ones(len(y)), is_b, strata=cells)[1] / 2
    assert not cells.any()
    return {
        "Welch t test": lambda: stats.ttest_ind(b, a, equal_var=False).pvalue / 2,
        "Wald test with unpooled variances": lambda: (
            proportion.test_proportions_2indep(*rates, method="wald").pvalue / 2
        ),
        "Miettinen–Nurminen score": lambda: miettinen_nurminen(*rates, margin),
        "proportional-odds (Wilcoxon) score": lambda: (
            stats.mannwhitneyu(b, a, use_continuity=False).pvalue / 2
        ),
        "score for the difference in means": lambda: stats.norm.sf(
            stats.pearsonr(is_b, y + margin * is_b).statistic * (len(y) - 1) ** 0.5
        ),
    }[name]()


def miettinen_nurminen(wins, size, rivals, others, margin):
    """By a search for the likeliest rates that differ by the margin."""
    q = np.linspace(margin, 1, 200_001)[1:-1]
    q = q[
        (
            stats.binom.logpmf(wins, size, q - margin) + stats.binom.logpmf(rivals, others, q)
        ).argmax()
    ]
    variance = (q - margin) * (1 - q + margin) / size + q * (1 - q) / others
    variance *= (size + others) / (size + others - 1)
    return stats.norm.sf((wins / size - rivals / others + margin) / variance**0.5)


ANALYSES = {
    "default": {},
    "pooled": {"analysis": "pooled"},
    "stratified": {"analysis": "stratified", "looks": [200, 400]},
    "strata": {"strata": ["site"]},
    "adaptive and pooled": {"analysis": "pooled", "allocation": {"rule": "thompson"}},
    "ratio": {"allocation": {"ratio": [1, 2]}},
    "margin": {"non_inferiority": 0.05},
    "small": {"looks": [100]},
    "spending": {},
}
# Neither library has a stratified test of means or ranks, or a margin that is a ratio.
UNMATCHED = {
    "normal": "stratified strata",
    "ordinal": "stratified strata margin",
    "survival": "margin",
}


@pytest.mark.parametrize(
    ("kind", "analysis"),
    [(k, a) for k in OUTCOMES for a in ANALYSES if a not in UNMATCHED.get(k, "").split()],
)
def test_the_named_test_decides(kind, analysis):
    """An arm passes at a level just above the named test's p-value, and not just below it."""

    def at(alpha):
        test = {"final_test": {"alpha": alpha}}
        if analysis == "spending":
            test = {"stopping": {"spending": "pocock", "alpha": alpha}}
        fields = {"looks": [400], "control": "a"} | OUTCOMES[kind] | ANALYSES[analysis]
        return design(**fields | test)

    def passes(alpha):
        return manchot.analyse_trial(at(alpha), table).decision != "inconclusive"

    table, words = sample(kind, at(0.025).looks[-1]), words_of(at(0.025))
    assert read(words, ", at #%") == 2.5
    p = p_of_the_named_test(words, table)
    assert not passes(0.9999 * p)
    assert passes(1.0001 * p) or "corrected for the skew" in words


@pytest.mark.parametrize("allocation", [{}, {"ratio": [3, 1]}, {"control_share": 0.75}], ids=str)
def test_z_is_corrected_for_skew_if_it_says_so(allocation):
    """The correction brings the p-value nearer to the exact mid-p."""
    trial = design("ab", [80], control="a", final_test={"alpha": 0.025}, allocation=allocation)
    p = stats.norm.sf(analysed(trial, a=(60, 4), b=(20, 5))["arms"]["b"]["z"])
    plain = StratifiedTable([[[5, 15], [4, 56]]]).test_null_odds().pvalue / 2
    exact = stats.hypergeom(80, 9, 20).sf([4, 5]).mean()
    if "corrected for the skew" in words_of(trial):
        assert abs(p - exact) < abs(plain - exact) / 2
    else:
        assert p == pytest.approx(plain)


@pytest.mark.parametrize("correction", typing.get_args(Correction))
def test_each_arm_is_tested_at_the_stated_level(correction):
    test = {"alpha": 0.03, "correction": correction}
    trial = design("abc", [90], control="a", final_test=test)
    words = words_of(trial)
    level = (read(words, r"\(#% each") or read(words, "at #% for each comparison")) / 100
    boundary = analysed(trial, a=(30, 9), b=(30, 9), c=(30, 9))["arms"]["b"]["boundary"]
    assert stats.norm.sf(boundary) == pytest.approx(level, rel=0.005)
    if "Dunnett" in words:
        both = stats.multivariate_normal(cov=[[1, 0.5], [0.5, 1]], seed=0).cdf([boundary] * 2)
        assert 1 - both == pytest.approx(read(words, "at #% over all") / 100, abs=1e-4)


@pytest.mark.parametrize(
    "spending", typing.get_args(typing.get_args(Stopping.model_fields["spending"].annotation)[0])
)
@pytest.mark.parametrize("opens", [{}, {"c": 60}])
def test_the_named_function_spends_the_level(spending, opens):
    stopping = {"spending": spending, "alpha": 0.05}
    trial = design("abc", [120, 240], control="a", stopping=stopping, opens=opens)
    words = words_of(trial)
    level, late = read(words, r"\(#% each") / 100, read(words, "c opens after #") or 0
    assert bool(late) == ("spends its level over the looks that remain" in words)
    part = (120 - late) / (240 - late)
    spent = {
        "Pocock": level * np.log(1 + (np.e - 1) * part),
        "O'Brien–Fleming": 2 * stats.norm.sf(stats.norm.isf(level / 2) / part**0.5),
    }[re.search(r"DeMets's (\S+) function", words)[1]]
    found = analysed(trial, a=(40, 9), b=(40, 9), c=(40, 9))
    assert stats.norm.sf(found["arms"]["c"]["boundary"]) == pytest.approx(spent)


# Each rule's key, its setting at a threshold, its words, and the status that it gives to b.
THRESHOLDS = {
    "superiority": (lambda p: p, "better than the control exceeds #%", "superior"),
    "inferiority": (lambda p: p, "better than the control is below #%", "inferior"),
    "equivalence": (
        lambda p: {"margin": 0.2, "probability": p},
        "differs from the control by less than 0.2 exceeds #%",
        "equivalent",
    ),
    "futility": (
        lambda p: {"margin": 0.2, "probability": p},
        "benefit over the control is less than 0.2 exceeds #%",
        "futile",
    ),
    "futility_z": (lambda z: z, "z of its Mantel–Haenszel score is below #", "futile"),
}


@pytest.mark.parametrize(
    "key", [key for key in Stopping.model_fields if key not in ("spending", "alpha", "correction")]
)
def test_a_stopping_rule_acts_at_the_stated_threshold(key):
    """A new key of [stopping] fails here until it has words."""
    (setting, pattern, status), wins = THRESHOLDS[key], 8 if key == "inferiority" else 14
    rng = np.random.default_rng(0)
    gain = rng.beta(1 + wins, 41 - wins, 400_000) - rng.beta(12, 30, 400_000)
    chi_square = StratifiedTable([[[wins, 40 - wins], [11, 29]]]).test_null_odds().statistic
    figure = {
        "equivalence": (abs(gain) < 0.2).mean(),
        "futility": (gain < 0.2).mean(),
        "futility_z": chi_square**0.5,
    }.get(key, (gain > 0).mean())
    for threshold in round(figure - 0.004, 3), round(figure + 0.004, 3):  # five standard errors
        trial = design("ab", [80, 200], control="a", stopping={key: setting(threshold)})
        stated = read(words_of(trial), pattern) / (100 if "%" in pattern else 1)
        acts = figure < stated if "below" in pattern else figure > stated
        found = analysed(trial, a=(40, 11), b=(40, wins))
        assert (found["arms"]["b"]["status"] == status) == acts
        assert (found["decision"] != "continue") == acts


@pytest.mark.parametrize("against", ["first-control", "any-control"])
def test_a_margin_rule_ends_with_its_control_if_it_says_so(against):
    futility = {"margin": 0.3, "probability": 0.9, "against": against}
    trial = design(
        "abc", [150, 300], control="a", stopping={"superiority": 0.99, "futility": futility}
    )
    found = analysed(trial, a=(50, 5), b=(50, 30), c=(50, 28))
    assert found["control"] == "b"
    ends = "this rule ends if the control is replaced" in words_of(trial)
    assert found["arms"]["c"]["status"] == ("active" if ends else "futile")


def test_the_final_test_takes_in_a_dropped_arm_but_not_a_stopped_trial():
    more = {"control": "a", "final_test": {"alpha": 0.05}}
    stopping = {"futility": {"margin": 0.6, "probability": 0.9}}
    trial = design("abc", [150], stopping=stopping, **more)
    assert "unless a rule has stopped the trial, each arm, even a dropped one," in words_of(trial)
    assert analysed(trial, a=(50, 5), b=(50, 20), c=(50, 45))["final_test"] == ["b", "c"]
    assert analysed(trial, a=(50, 5), b=(50, 20), c=(50, 20))["final_test"] is None


def test_z_is_divided_by_the_stated_inflation():
    more = {"control": "a", "final_test": {"alpha": 0.2}} | OUTCOMES["normal"]
    trial = design("ab", [5, 10, 15], allocation={"rule": "thompson"}, **more)
    table, words = sample("normal", 15), words_of(trial)
    z = manchot.analyse_trial(trial, table).to_dict()["arms"][1]["z"]
    plain = stats.norm.isf(p_of_the_named_test(words, table))
    assert z == pytest.approx(plain / read(words, "z is divided by #"))


def test_periods_count_by_their_size_if_it_says_so():
    more = {"control": "a", "final_test": {"alpha": 0.05}} | OUTCOMES["normal"]
    trial = design("ab", [40, 80], allocation={"rule": "thompson", "minimum": 0.1}, **more)
    assert "each period counts by its size" in words_of(trial)
    rng, parts, scores = np.random.default_rng(0), [], []
    for on_b in 20, 36:
        is_b = np.arange(40) < on_b
        y = stats.zscore(rng.normal(0.8 * is_b))
        parts.append(patients(b=list(y[is_b]), a=list(y[~is_b])).drop("patient"))
        scores.append(stats.pearsonr(is_b, y).statistic * 39**0.5)
    found = manchot.analyse_trial(trial, pl.concat(parts).with_row_index("patient")).to_dict()
    assert found["arms"][1]["z"] == pytest.approx(sum(scores) / 2**0.5)
