from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import stats
from support import assert_agrees, real_data

import manchot

COUNTS = "arm,trials,successes\nB,3000,120\nA,3052,150\n"
AMOUNTS = "arm,reward\nA,1.5\nA,2\nB,4\n"


def counts(*arms, **options):
    rows = [("ABCDEF"[place], trials, successes) for place, (successes, trials) in enumerate(arms)]
    frame = pl.DataFrame(rows, ["arm", "trials", "successes"], orient="row")
    return manchot.allocate(frame, **options)


def test_the_plain_command(cli):
    Path("results.csv").write_text(COUNTS)
    printed = cli.json("allocate results.csv --batch 7")
    assert printed == manchot.allocate("results.csv", batch=7).to_dict()
    b, a = printed["arms"]
    draws = np.random.default_rng(0).beta([121, 151], [2881, 2903], (10**6, 2))
    assert (b["arm"], b["trials"], b["successes"], a["next_batch"]) == ("B", 3000, 120, 7)
    losses = draws.max(axis=1) - draws[:, 0]
    for found, sample in (
        (a["probability_best"], draws.argmax(axis=1)),
        (b["expected_loss"], losses),
    ):
        assert_agrees(sample.mean(), stats.sem(sample), found)
    assert (a["low"], a["high"]) == pytest.approx(stats.beta.interval(0.95, 151, 2903))
    assert 'Enough evidence to choose "A"' in cli("allocate results.csv").stdout


def test_visitors_give_what_their_counts_give():
    visitors = pd.DataFrame({"arm": list("ABABA"), "reward": ["yes", "no", "yes", "yes", "no"]})
    assert manchot.allocate(visitors).summary().equals(counts((2, 3), (1, 2)).summary())


@pytest.mark.parametrize(
    ("options", "field", "message"),
    [
        (
            {"minimum_share": 0.4},
            "minimum_share",
            "minimum_share should be at most 1/3 with 3 arms",
        ),
        ({"prior_mean": 0.1}, None, "give prior_mean and prior_weight together"),
    ],
)
def test_errors_name_keywords_in_python(options, field, message):
    with pytest.raises(manchot.InputError) as caught:
        counts((1, 9), (2, 9), (3, 9), **options)
    assert (caught.value.field, str(caught.value)) == (field, message)


def test_lower_is_better_mirrors_higher():
    lower = counts((5, 90), (9, 80), (0, 4), better="lower", prior=(0.5, 2))
    higher = counts((85, 90), (71, 80), (4, 4), prior_mean=0.8, prior_weight=2.5)
    # Quadrature sweeps the two from opposite ends.
    for figure in "probability_best", "expected_loss", "share":
        assert lower.figures()[figure] == pytest.approx(higher.figures()[figure], abs=1e-7)
    assert lower.probability_close == pytest.approx(higher.probability_close, abs=1e-7)


def test_numeric_rewards_agree_with_welch_and_with_their_summary():
    a, b = np.random.default_rng(0).normal([[10], [10.2]], [[1], [3]], (2, 500))
    frame = pl.DataFrame({"arm": ["A"] * 500 + ["B"] * 500, "reward": np.r_[a, b]})
    chances = manchot.allocate(frame).figures()["probability_best"]
    welch = stats.ttest_ind(a, b, equal_var=False, alternative="less")
    # Not quite Welch's: each arm borrows two rewards' worth of the pooled variance.
    assert chances[0] == pytest.approx(welch.pvalue, abs=5e-4)
    reward = pl.col("reward")
    summary = frame.group_by("arm", maintain_order=True).agg(
        trials=pl.len(), mean=reward.mean(), sd=reward.std()
    )
    assert manchot.allocate(summary).figures()["probability_best"] == pytest.approx(chances)
    shrunk = manchot.allocate(frame, prior_mean=0, prior_weight=500).figures()["estimate"]
    assert shrunk == pytest.approx([a.mean() / 2, b.mean() / 2])
    assert manchot.allocate(frame[497:503]).verdict == "too-few"
    untried = manchot.allocate(summary.with_columns(trials=pl.Series([500, 0])))
    assert (untried.verdict, untried.figures()["share"].tolist()) == ("no-data", [0.5, 0.5])


@pytest.mark.parametrize(
    ("arms", "verdict", "words"),
    [
        ([(0, 0), (0, 0)], "no-data", "no arm has any data"),
        ([(900, 1000), (1, 1000), (0, 0)], "no-data", '"C" has no data'),
        ([(0, 20), (5, 100_000)], "too-few", "rests on the flat prior"),
        ([(0, 15), (900, 1000)], "best", 'choose "B"'),
        ([(3 * 10**7, 10**9)] * 3, "close-enough", "more than 0.06 percentage points"),
        ([(30, 1000), (33, 1000)], "undecided", '"B" has the best estimate'),
        ([(30, 1000)] * 2, "undecided", "shares the best estimate"),
        ([(1, 1), (0, 1)], "undecided", "83.3%"),
    ],
)
def test_verdicts(arms, verdict, words):
    advice = counts(*arms)
    assert advice.verdict == verdict
    assert words in advice.sentence
    assert advice.sentence.startswith("Enough" if advice.enough else "Not enough")
    assert advice.to_json()
    assert advice.plot().to_dict()


def test_arms_without_a_success_are_equal_only_by_the_users_own_margin():
    assert counts((0, 5), (0, 5), prior=(0.001, 0.001)).verdict == "undecided"
    assert counts((0, 5000), (0, 5000), margin=0.01).verdict == "close-enough"


def test_shares_respect_untried_arms_the_minimum_and_the_batch():
    figures = counts((900, 1000), (1, 1000), (0, 0), minimum_share=0.1, batch=101).figures()
    assert figures["share"] == pytest.approx([2 / 3 - 0.1, 0.1, 1 / 3])
    assert figures["next_batch"].tolist() == [57, 10, 34]


def test_files_keep_names_as_text(cli):
    Path("results.csv").write_text("arm,trials,successes\n<script>,9,1\n=1+1,9,2\n")
    assert cli("allocate results.csv --report r.html --csv r.csv --plot r.svg").exit_code == 0
    assert Path("r.html").read_text().count("<script>") == 1  # the page's own
    assert "<script>" not in Path("r.svg").read_text()
    assert "'=1+1" in Path("r.csv").read_text()


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (COUNTS + "C,5,6\n", "", "row 4, column 'successes': should not exceed"),
        (COUNTS + "B,5,1\n", "", "row 4, column 'arm': 'B' is repeated"),
        ("arm,reward\nA,1\nA,0\n", "", "it names 1"),
        ("arm,reward\n" + "".join(f"{arm},1\n" for arm in range(1001)), "", "it names 1,001"),
        ("arm,clicks\nA,1\nB,0\n", "", "needs the columns"),
        ("arm,trials,successes,reward\nA,1,1,1\nB,1,0,0\n", "", "both counts and rewards"),
        ("arm,reward\nA,5\nB,7\n", "", "noise cannot be estimated"),
        ("arm,trials,mean,sd\nA,5,1,1\nB,7,1,-1\n", "", "row 3, column 'sd'"),
        (AMOUNTS + "B,1e300\n", "", "row 5, column 'reward'"),
        (AMOUNTS, "--prior 1,1", "for binary rewards"),
        (COUNTS, "--successes sucesses", "did you mean 'successes'"),
        (COUNTS, "--successes trials", "cannot be both"),
        (COUNTS, "--trials trials --reward successes", "one kind of table"),
        (COUNTS, "--prior 1", "is not two numbers"),
        (COUNTS, "--prior 0,1", "from 0.001"),
        (COUNTS, "--prior-mean 0.1", "together"),
        (COUNTS, "--better less", "'higher' or 'lower'"),
        (COUNTS, "--margin 2", "one point is 0.01"),
        (COUNTS, "--csv results.csv", "also being read"),
        (COUNTS + "C,5,1\n", "--minimum-share 0.4", "at most 1/3"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_input(cli, table, options, message):
    Path("results.csv").write_text(table)
    assert message in cli.refusal(f"allocate results.csv {options}")


def test_indomethacin_prevents_pancreatitis():
    advice = manchot.allocate(real_data("indo_rct.csv"), reward="pancreatitis", better="lower")
    assert advice.summary()["successes"].to_list() == [27, 52]
    assert (advice.leader, advice.verdict) == ("indomethacin", "best")


VISITS = "User ID,arm,reward\nu1,A,2\nu2,A,0\nu1,A,5\nu3,B,1\n,B,3\n,B,8\nu4,A,3\n"


@pytest.mark.parametrize(
    ("repeats", "rewards"),
    [("max", [5, 0, 3]), ("sum", [7, 0, 3]), ("first", [2, 0, 3]), ("keep", [2, 0, 5, 3])],
)
def test_a_visitor_on_several_rows(cli, repeats, rewards):
    Path("v.csv").write_text(VISITS)
    for command in "allocate", "simulate --observed":
        assert "row 4, column 'user id': 'u1' has 2 rows" in cli.refusal(f"{command} v.csv")
    a, b = cli.json(f"allocate v.csv --repeats {repeats}")["arms"]
    assert (a["trials"], a["estimate"]) == (len(rewards), pytest.approx(np.mean(rewards)))
    assert (b["trials"], b["estimate"]) == (3, 4)
    observed = manchot.read_observed("v.csv", repeats=repeats)
    assert observed.rewards[np.array(observed.arms) == "A"].tolist() == rewards


def test_a_visitor_in_two_arms(cli):
    Path("v.csv").write_text(VISITS.replace("u3", "u2").replace("User ID", "cookie"))
    assert "'u2' is in two arms" in cli.refusal("allocate v.csv --visitor cookie --repeats sum")
    assert "give --visitor" in cli.refusal("allocate v.csv --repeats sum")


def test_a_blank_is_zero_only_when_asked(cli):
    Path("r.csv").write_text(COUNTS + "C,900,\nTotal,6952,270\n")
    assert (
        "row 4, column 'successes': there is no value; if a blank means 0"
        in cli("allocate r.csv").stderr
    )
    arms = cli.json("allocate r.csv --blank-as-zero")["arms"]
    assert [arm["successes"] for arm in arms] == [120, 150, 0]
    assert manchot.read_counts("r.csv", blank_as_zero=True).successes.tolist() == [120, 150, 0]
    Path("r.csv").write_text(COUNTS + "C,900,#REF!\n")
    assert "spreadsheet's error" in cli.refusal("allocate r.csv --blank-as-zero")


def test_attributed_conversions_may_be_fractions_but_rates_may_not(cli):
    Path("r.csv").write_text("arm,trials,Conversions,rate\nA,900,40.00,4.44\nB,800,61.25,7.66\n")
    arms = cli.json("allocate r.csv --successes conversions")["arms"]
    assert [arm["estimate"] for arm in arms] == pytest.approx([41 / 902, 62.25 / 802])
    assert "61.25" in cli("allocate r.csv --successes conversions").stdout
    assert "give --fractional" in cli.refusal("allocate r.csv --successes rate")
    assert cli.json("allocate r.csv --successes rate --fractional")["arms"][0]["successes"] == 4.44
