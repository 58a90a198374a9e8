"""Reports in a real browser."""

import re
import shutil
import subprocess

import polars as pl
import pytest
from playwright.sync_api import expect
from support import missing
from support.browser import chromium

import manchot
from manchot.problems import Bernoulli
from manchot.reports.html import render
from manchot.reports.layout import Grid, Page, Section

HOSTILE = [
    "</script><script>window.ran = 1</script>",
    "'\"><img src=x onerror=window.ran=1>",
    "</style>{{ 7 * 7 }} datum.value \\ ']",
]
LONG = [f"Ten things that nobody told you about {k} before you buy a house" for k in range(40)]
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True, "is_mobile": True}
TEXTS = """() => [...document.querySelectorAll(".drawing text")]
    .filter(text => text.checkVisibility() && text.textContent && text.style.opacity !== "0")
    .map(text => {
        const { a, b } = text.getScreenCTM(), { left, right } = text.getBoundingClientRect();
        return [parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b), left, right];
    })"""
ALONG = """(path, share) => {
    const point = path.getPointAtLength(share * path.getTotalLength());
    const { x, y } = point.matrixTransform(path.getScreenCTM());
    return [x, y];
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def study():
    policies = dict(zip(HOSTILE, ["ucb1", "uniform", "thompson"], strict=True))
    return manchot.simulate(Bernoulli([0.8, 0.2]), policies, horizon=200, runs=20, record=[50, 120])


@pytest.fixture(scope="module")
def reports(study):
    log = pl.DataFrame({"arm": LONG * 20, "reward": [0, 1, 1, 0, 1, 0, 0] * 114 + [0, 1]})
    log = log.with_columns(probability=1 / 40)
    counts = pl.DataFrame({"arm": LONG, "trials": 500, "successes": range(40, 80)})
    scenarios = {name: [0.3, 0.5] for name in LONG[:9]}
    design = manchot.Design(
        arms=LONG[:2], outcome="binary", better="higher", looks=[10, 20], scenarios=scenarios
    )
    results = {
        "study": study,
        "evaluation": manchot.evaluate(log, [f"arm:{arm}" for arm in LONG]),
        "advice": manchot.allocate(counts),
        "trial": manchot.simulate_trial(dict.fromkeys(LONG[:7], design), runs=10),
    }
    return {name: result.to_html() for name, result in results.items()}


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a report from a file, and fails if it then errs or asks for anything."""
    faults, pages = [], []

    def open_report(html, **options):
        (path := tmp_path / "report.html").write_text(html, encoding="utf-8")
        pages.append(page := browser.new_page(**options))
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on("request", lambda sent: sent.url == path.as_uri() or faults.append(sent.url))
        page.goto(path.as_uri())
        return page

    yield open_report
    for page in pages:
        page.close()
    assert not faults


def told(page):
    name, *lines = page.locator(".tip").inner_text().splitlines()
    pairs = (line.split(": ") for line in lines)
    return name, {title: float(value.replace(",", "").rstrip("%")) for title, value in pairs}


def test_hovering_on_a_curve_or_a_bar_shows_its_values(opened, reports, study):
    page = opened(reports["study"])
    figure = page.locator("figure", has_text="Regret over time")
    line = figure.locator(".wide [data-curve]").nth(1)
    line.scroll_into_view_if_needed()
    for share, row in zip(
        (0, 0.5, 1), study.curves().filter(policy=HOSTILE[1]).to_dicts(), strict=True
    ):
        page.mouse.move(*line.evaluate(ALONG, share))
        name, values = told(page)
        assert (name, values["Round"]) == (HOSTILE[1], row["round"])
        assert values["Regret"] == pytest.approx(row["regret"], rel=1e-5)
    page.locator("figure", has_text="Lucky").locator(".wide .mark-rect [data-tip]").last.hover()
    name, values = told(page)
    assert values["Median"] == pytest.approx(
        study.summary().filter(policy=name)["regret_median"][0]
    )
    page.locator("h1").hover()
    expect(page.locator(".tip")).to_be_hidden()


def test_a_tap_on_a_step_shows_the_value_at_its_level(opened, reports, study):
    page = opened(reports["study"], **PHONE)
    figure = page.locator("figure", has_text="How often")
    figure.locator("button").first.tap()
    line = figure.locator(".narrow [data-curve]").first
    line.scroll_into_view_if_needed()
    page.touchscreen.tap(*line.evaluate(ALONG, 0.65))  # early in the step from 120 to 200
    name, values = told(page)
    share = study.curves().filter(policy=HOSTILE[0], round=200)["best_arm_share"][0]
    assert (name, values["Round"]) == (HOSTILE[0], 200)
    assert values["Pulls on the best arm"] == pytest.approx(100 * share, rel=1e-5)


def test_the_legend_picks_out_a_policy_in_every_chart(opened, reports):
    page = opened(reports["study"])

    def clear(title):
        lines = page.locator("figure", has_text=title).locator(".wide [data-curve]")
        return lines.evaluate_all("all => all.map(line => getComputedStyle(line).opacity === '1')")

    entries = page.locator("figure").first.get_by_role("button")
    entries.nth(1).click()
    assert clear("Regret over") == clear("Reward over") == [False, True, False]
    entries.nth(2).press("Enter")
    assert clear("Regret over") == [False, False, True]
    entries.nth(2).press("Space")
    assert clear("Regret over") == [True] * 3


def test_names_stay_text_and_no_other_script_may_run(opened, reports, browser):
    page = opened(reports["study"])
    assert page.locator("figure").first.locator("button span").all_inner_texts() == HOSTILE
    assert page.evaluate("[window.ran, document.scripts.length, document.images.length]") == [
        None,
        1,
        0,
    ]
    with browser.new_page() as altered:
        altered.set_content(reports["study"].replace("<h1>", "<script>window.ran = 1</script><h1>"))
        assert altered.evaluate("window.ran") is None


def test_charts_show_without_scripts(opened, reports, study):
    page = opened(reports["study"], java_script_enabled=False)
    assert page.locator(".drawing:visible").count() == len(study.charts)


@pytest.mark.parametrize("job", ["study", "evaluation", "advice", "trial"])
def test_a_phone_shows_readable_charts_within_its_width(opened, reports, job):
    page = opened(reports[job], **PHONE)
    sizes, lefts, rights = zip(*page.evaluate(TEXTS), strict=True)
    assert min(sizes) >= 10
    assert 0 <= min(lefts) < max(rights) <= 360
    assert page.evaluate("document.documentElement.scrollWidth") == 360


@pytest.mark.parametrize("options", [{}, PHONE])
def test_long_names_get_different_labels(opened, reports, options):
    texts = opened(reports["evaluation"], **options).locator(".drawing:visible text")
    labels = [text for text in texts.all_text_contents() if "…" in text]
    assert sorted(int(re.search(r"\d+", label)[0]) for label in labels) == list(range(40))


def test_a_dark_theme_is_followed_but_not_on_paper(opened, reports):
    page = opened(reports["study"], color_scheme="dark")

    def is_light(selector, part):
        colour = page.locator(selector).first.evaluate(f"each => getComputedStyle(each).{part}")
        return sum(map(int, re.findall(r"\d+", colour)[:3])) > 3 * 128

    parts = ("body", "backgroundColor"), (".role-axis-grid line", "stroke"), (".wide text", "fill")
    assert [is_light(*part) for part in parts] == [False, False, True]
    page.emulate_media(media="print")
    assert [is_light(*part) for part in parts] == [True, True, False]


@pytest.mark.parametrize("job", ["evaluation", "trial"])
def test_every_table_and_drawing_fits_on_paper(opened, reports, job):
    width, height = 688, 950  # pixels within the margins: of A4 across, and of Letter down
    page = opened(reports[job], viewport={"width": width, "height": height})
    page.emulate_media(media="print")
    boxes = "all => all.map(each => each.getBoundingClientRect().toJSON())"
    drawings = page.locator(".drawing:visible svg").evaluate_all(boxes)
    tables = page.locator("table:visible").evaluate_all(boxes)
    assert max(box["right"] for box in drawings + tables) <= width
    assert max(box["height"] for box in drawings) <= height
    assert min(size for size, *_ in page.evaluate(TEXTS)) >= 9


@pytest.mark.parametrize("paper", ["A4", "Letter"])
def test_a_pdf_holds_every_cell_of_a_wide_table(opened, paper):
    reader = shutil.which("pdftotext") or missing("pdftotext is not on the PATH")
    rows = [
        [LONG[row], *(f"{row}{column:02},000.5 ± 0.25" for column in range(20))] for row in (1, 2)
    ]
    table = Section(grid=Grid(["Figure", *LONG[:20]], rows))
    pdf = opened(render(Page("Wide", "", [table], {}))).pdf(format=paper)
    text = subprocess.run([reader, "-", "-"], input=pdf, capture_output=True, check=True).stdout
    assert all(text.decode().count(cell) == 1 for row in rows for cell in row[1:])
