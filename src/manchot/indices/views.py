"""Tables of indices, as they are shown. A long table shows its start, and says so."""

import polars as pl

from manchot.reports.layout import Chart, Grid, decimals_for
from manchot.reports.palette import COLOURS
from manchot.reports.words import in_words, quoted

MAX_COUNTS, MAX_ROWS, MAX_DRAWN = 8, 30, 50


def opening(frame: pl.DataFrame) -> pl.DataFrame:
    """With a horizon, the states of an arm that has been pulled in every round so far."""
    if "rounds_left" not in frame.columns:
        return frame
    state = [name for name in frame.columns if name not in ("rounds_left", "index")]
    end = pl.sum_horizontal(*state, "rounds_left")
    return frame.filter(end == end.max())


def grid(frame: pl.DataFrame) -> Grid:
    shown = opening(frame)
    if "successes" in frame.columns:
        shown = shown.filter(pl.max_horizontal("successes", "failures") < MAX_COUNTS)
        table = _by_counts(shown)
    else:
        shown = (_best_first(shown) if "state" in frame.columns else shown).head(MAX_ROWS)
        table = _by_rows(shown)
    notes = []
    if "rounds_left" in frame.columns:
        notes.append("Shown for an arm that has been pulled in every round so far.")
    if shown.height < frame.height:
        notes.append(f"{shown.height:,} of {frame.height:,} indices; CSV and JSON have all.")
    return table._replace(note=" ".join(notes))


def answer(frame: pl.DataFrame) -> str:
    """How to use the table, with its first or its largest index."""
    if "state" in frame.columns:
        top = frame.filter(pl.col("index") == pl.col("index").max())
        states = in_words([quoted(state) for state in top["state"]])
        example = f"the largest here is {top['index'][0]:,.6g}, in {states}"
    else:
        first = opening(frame)["index"][0]
        example = f"an arm that was never pulled has {first:.4f}"
        if "observations" in frame.columns:
            example = (
                f"after one observation, an arm's index is its mean plus {first:.4f} standard"
                " deviations of the noise"
            )
    worth = "is optimal for discounted rewards from independent arms"
    if "rounds_left" in frame.columns:
        worth = "need not be optimal over a fixed horizon"
    return (
        f"Pull the arm whose index is largest; {example}. The indices are computed, so they have no"
        f" sampling error, and the rule {worth}."
    )


def _best_first(frame: pl.DataFrame) -> pl.DataFrame:
    return frame.sort("index", descending=True, maintain_order=True)


def _by_counts(frame: pl.DataFrame) -> Grid:
    cells = {(s, f): f"{x:.6f}" for s, f, x in frame["successes", "failures", "index"].rows()}
    counts = range(frame["successes"].n_unique())
    rows = [[str(f), *(cells.get((s, f), "") for s in counts)] for f in counts]
    return Grid(["Failures \\ successes", *map(str, counts)], rows, frozenset())


def _by_rows(frame: pl.DataFrame) -> Grid:
    decimals = decimals_for(frame["index"].to_list(), 6)
    rows = [
        [*(x if isinstance(x, str) else f"{x:,.12g}" for x in state), f"{index:,.{decimals}f}"]
        for *state, index in frame.rows()
    ]
    header = [name.replace("_", " ").capitalize() for name in frame.columns]
    return Grid(header, rows, frozenset({0} if "state" in frame.columns else ()))


def chart(frame: pl.DataFrame, title: str, subtitle: str) -> Chart:
    import altair as alt

    from manchot.reports import charts

    shown, index = opening(frame), alt.Y("index:Q", title="Index")
    if "rounds_left" in frame.columns:
        subtitle += "; pulled in every round so far"
    if "successes" in frame.columns:
        shown = shown.filter(pl.col("successes") + pl.col("failures") < MAX_DRAWN)
        axis = alt.Axis(labelAngle=0, labelOverlap=True)
        drawn = alt.Chart(charts.data(shown)).mark_rect()
        drawn = drawn.encode(
            alt.X("successes:O", title="Successes", axis=axis),
            alt.Y("failures:O", title="Failures", axis=axis, sort="descending"),
            alt.Color("index:Q", title="Index", scale=alt.Scale(scheme="viridis")),
            tooltip=charts.tips(successes="Successes", failures="Failures", index="Index"),
        )
    elif "state" in frame.columns:
        if shown.height > MAX_DRAWN:
            subtitle += f"; the {MAX_DRAWN} largest"
        drawn = alt.Chart(charts.data(_best_first(shown).head(MAX_DRAWN))).mark_bar(
            color=COLOURS[0]
        )
        drawn = drawn.encode(
            alt.X("state:N", title="State", sort=None),
            index,
            tooltip=charts.tips("state", index="Index"),
        )
    else:
        drawn = alt.Chart(charts.data(shown.head(20 * MAX_DRAWN))).mark_line(
            color=COLOURS[0], point={"color": COLOURS[0]}
        )
        drawn = drawn.encode(
            alt.X("observations:Q", title="Observations"),
            index,
            tooltip=charts.tips(observations="Observations", index="Index"),
        )
    sized: alt.Chart = drawn.properties(width=charts.WIDTH, height=charts.HEIGHT)
    return charts.finished(sized, title, subtitle)
