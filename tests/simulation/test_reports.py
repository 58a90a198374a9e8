import re
from xml.etree import ElementTree

import polars as pl
import pytest

import manchot
from manchot.problems import Counts, RandomBernoulli
from manchot.reports.layout import with_error
from manchot.simulation.views.charts import CHARTS

HOSTILE = ["<script>alert(1)</script>", '=cmd|"/c calc"', "bell\x07 & co"]


@pytest.fixture(scope="module")
def result():
    problem = Counts([90, 90, 90], [10, 30, 50], arms=HOSTILE)
    return manchot.simulate(problem, ["ucb1", "thompson"], runs=30)


def test_every_chart_is_valid_and_shows_each_policy(result, tmp_path):
    assert tuple(CHARTS) == result.charts
    for name in result.charts:
        result.plot(name).to_dict(validate=True)
        result.save(tmp_path / "chart.svg", name)
        assert {"ucb1", "thompson"} <= set(
            ElementTree.parse(tmp_path / "chart.svg").getroot().itertext()
        )


@pytest.mark.parametrize(("suffix", "start"), [(".png", b"\x89PNG"), (".pdf", b"%PDF")])
def test_charts_save_as_images(result, tmp_path, suffix, start):
    result.save(tmp_path / f"chart{suffix}")
    assert (tmp_path / f"chart{suffix}").read_bytes().startswith(start)


def test_the_report_stands_alone_and_keeps_text_as_text(result):
    page = result.to_html()
    assert page.count("<figure") == len(CHARTS)
    assert "&lt;script&gt;alert" in page
    assert page.count("<script") == 1  # the page's own
    assert not re.search(r"<link|<img|\bsrc=|\bhref=|\x07", page)


def test_a_report_leaves_out_theory_that_does_not_apply():
    result = manchot.simulate(RandomBernoulli(40), "ucb1", horizon=50, runs=1)
    page = result.to_html()
    assert "Lai–Robbins" not in page
    assert "25 more" in page


def test_exported_names_are_no_formulas(result, tmp_path):
    result.save(tmp_path / "arms.csv", "arms")
    assert pl.read_csv(tmp_path / "arms.csv")["arm"][1] == "'" + HOSTILE[1]


@pytest.mark.parametrize(
    ("figures", "shown"),
    [
        ((28.87, 0.021, 1), "28.9 ± 0.02"),
        ((1234.5, 12.3, 0), "1,234 ± 12"),
        ((2.0, None, 2), "2.00"),
    ],
)
def test_an_error_never_reads_as_none(figures, shown):
    assert with_error(*figures) == shown
