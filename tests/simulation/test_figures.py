import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy import stats

import manchot
from manchot.errors import InputError
from manchot.problems import Bernoulli
from manchot.reports.latex import escape
from manchot.simulation.views.marks import best_and_ties

PROBLEM = Bernoulli([0.7, 0.5, 0.3])
SVG = "{http://www.w3.org/2000/svg}"


def drawn(result, tmp_path, chart=None, **looks):
    result.save(tmp_path / "chart.svg", chart, **looks)
    return ElementTree.parse(tmp_path / "chart.svg").getroot()


def paths(root, mark):
    groups = (g for g in root.iter(SVG + "g") if f"mark-{mark} role-mark" in g.get("class", ""))
    return [path for group in groups for path in group.iter(SVG + "path")]


def corners(path):
    return np.array(re.findall(r"[ML]([^,]+),([^MLZ]+)", path.get("d")), float)


def body(latex):
    rows = latex.partition("\\midrule\n")[2].partition("\\bottomrule")[0].splitlines()
    return [row.removesuffix(r" \\").split(" & ") for row in rows]


def test_log_axes_place_points_by_their_logarithms(tmp_path):
    result = manchot.simulate(PROBLEM, "uniform", horizon=1000, runs=50, record=[1, 10, 30])
    (line,) = paths(drawn(result, tmp_path, log="xy"), "line")
    logs = np.log(result.curves().select("round", "regret").to_numpy())
    places = corners(line)
    shares = (places - places[0]) / (places[-1] - places[0])
    assert shares == pytest.approx((logs - logs[0]) / (logs[-1] - logs[0]), abs=1e-4)


def test_a_log_axis_leaves_out_zeros_and_cuts_bands_off(tmp_path):
    result = manchot.simulate(Bernoulli([0.5, 0.4]), "uniform", horizon=60, runs=2)
    shares = result.curves()["best_arm_share"]
    assert (shares == 0).any()
    root = drawn(result, tmp_path, "best-arm", log="y")
    (line,), (band,) = paths(root, "line"), paths(root, "area")
    assert len(corners(line)) == (shares > 0).sum()
    assert line.get("d").count("M") > 1
    assert (corners(band)[:, 1].min(), corners(band)[:, 1].max()) == (0, 300)
    assert "leaves out values of 0" in "".join(root.itertext())


def test_what_cannot_be_drawn_is_refused(tmp_path):
    result = manchot.simulate(Bernoulli([0.5, 0.5]), "uniform", horizon=9, runs=2)
    for chart, looks, cause in (
        ("regret", {"log": "y"}, "is above 0"),
        ("arms", {"log": "x"}, "no numbers on its x axis"),
        ("regret", {"log": True}, "'x' or 'y' or 'xy'"),
        ("regret", {"style": "grey"}, "'screen' or 'print'"),
    ):
        with pytest.raises(InputError, match=cause):
            result.plot(chart, **looks)
    with pytest.raises(InputError, match="no image"):
        result.save(tmp_path / "a.csv", log="x")


def test_ten_lines_differ_without_colour_and_keep_their_names(tmp_path):
    names = [f"a long name, in which only the 'very' last word differs: {k}" for k in range(10)]
    result = manchot.simulate(PROBLEM, dict.fromkeys(names, "uniform"), horizon=100, runs=2)
    root = drawn(result, tmp_path, style="print")
    assert set(names) <= set(root.itertext())
    markers = paths(root, "symbol")
    assert len({(each.get("d"), each.get("fill") == "white") for each in markers}) == 10
    assert len({each.get("transform") for each in markers}) == len(markers)  # though lines coincide
    assert len({each.get("stroke-dasharray") for each in paths(root, "line")}) == 7


def test_every_chart_has_a_valid_print_style():
    result = manchot.simulate(PROBLEM, "ucb1", horizon=20, runs=2)
    for name in result.charts:
        result.plot(name, style="print").to_dict(validate=True)


@pytest.mark.parametrize("runs", [3, 40])
def test_ties_are_those_of_scipys_paired_test(runs):
    random = np.random.default_rng(runs)
    luck = 100 * random.normal(size=(1, runs))
    losses = {str(k): luck + random.normal(k / 5 / runs**0.5, size=(1, runs)) for k in range(60)}
    best, tied = best_and_ties(losses)
    others = [label for label in losses if label != best]
    assert all(losses[label].mean() > losses[best].mean() for label in others)
    p_values = {k: stats.ttest_rel(losses[k][0], losses[best][0]).pvalue for k in others}
    assert tied == [k for k in others if p_values[k] * len(others) > 0.05]
    assert 0 < len(tied) < len(others)


def marks(cells):
    return "".join({"\\te": "b", "\\un": "u"}.get(cell[:3], "-") for cell in cells)


@pytest.mark.parametrize("runs", [1, 30])
def test_a_ranking_marks_the_best_and_its_ties(runs):
    policies = {"even": "uniform", "a_1": "ucb1", "50%": "ucb1"}
    rows = body(manchot.simulate(PROBLEM, policies, horizon=900, runs=runs).to_latex())
    assert [row[1] for row in rows] == [r"a\_1", r"50\%", "even"]
    assert marks(row[2] for row in rows) == "bu-"


@pytest.mark.parametrize("values", [[0.1, 1], [0.1, 0.2, 0.3, 1]])
def test_a_sweep_is_marked_at_each_value(values):
    policies = {"a": "ucb1", "b": "epsilon-greedy", "twin": "ucb1"}
    swept = manchot.sweep(Bernoulli([1, 0]), policies, "epsilon", values, horizon=50, runs=200)
    cells = np.array(body(swept.to_latex()))[:, 1:]
    by_value = cells.T if len(values) < 3 else cells
    assert (marks(by_value[0]), marks(by_value[-1])) == ("-b-", "b-u")


def test_identification_marks_only_policies_that_finished():
    def marked(**limit):
        result = manchot.identify(PROBLEM, ["track-and-stop", "kl-lucb"], runs=100, **limit)
        return marks(row[2] for row in body(result.to_latex()))

    assert (marked(), marked(horizon=20)) == ("b-", "--")


def test_radio_gets_marks_recorded_rounds_and_log_axes(cli):
    study = (
        "radio --channels 0.9,0.5,0.1 --users 2 -p selfish -p centralised --horizon 99 --runs 30"
    )
    outputs = "--latex t.tex --csv c.csv --table curves --plot p.pdf --log x"
    assert cli(f"{study} --record 7 {outputs}").exit_code == 0
    assert marks(row[2] for row in body(Path("t.tex").read_text())) == "b-"
    assert pl.read_csv("c.csv")["round"].to_list() == [7, 99] * 2
    assert (
        cli(f"{study} --sweep horizon=50,99 --latex t.tex".replace("--horizon 99", "")).exit_code
        == 0
    )
    assert [marks(row[1:]) for row in body(Path("t.tex").read_text())] == ["-b"] * 2


def test_names_stay_text_in_latex():
    assert escape(r"\input{x}$^&#~") == (
        r"\textbackslash{}input\{x\}\$\textasciicircum{}\&\#\textasciitilde{}"
    )
    assert escape("[Δ]--\n") == r"{[}$\Delta${]}-{}-\textbackslash{}n"


def test_the_command_line_writes_them_all(cli):
    study = "simulate --bernoulli 0.7,0.5 -p ucb1 --horizon 200 --runs 3"
    done = cli(f"{study} --record 10,1e2 --csv c.csv --table curves --history h.csv --latex t.tex")
    assert done.exit_code == 0, done.stderr
    assert pl.read_csv("c.csv")["round"].to_list() == [10, 100, 200]
    assert cli(f"{study} --history h.parquet --plot p.pdf --log xy").exit_code == 0
    assert cli(f"{study} --csv same.csv --table history").exit_code == 0
    kept = manchot.simulate(Bernoulli([0.7, 0.5]), "ucb1", horizon=200, runs=3, history=True)
    for frame in pl.read_csv("h.csv"), pl.read_csv("same.csv"), pl.read_parquet("h.parquet"):
        assert frame.rows() == kept.history().rows()
    for options, cause in {
        "--history h.txt": ".csv or .parquet",
        "--history h.csv --csv h.csv": "would both write",
        "--history h.csv --sweep horizon=10000000,20000000": "lower --runs or --horizon",
        "--log x": "--log needs --plot",
        "--log z --plot p.png": "--log should be",
        "--record 300": "--record asks for round 300",
        "--record lg": "--record should be",
    }.items():
        assert cause in " ".join(cli(f"{study} {options}").stderr.split())
