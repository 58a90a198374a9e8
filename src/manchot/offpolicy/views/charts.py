"""The chart of an evaluation."""

import altair as alt
import polars as pl

from manchot.reports.charts import WIDTH, Chart, data, finished, tips
from manchot.reports.palette import COLOURS, INK

_ROW_HEIGHT = 34
_ASSUMED = "Propensities are estimated, which assumes that the logger used only what is logged"


def values(summary: pl.DataFrame, positions: pl.DataFrame, level: float, is_assumed: bool) -> Chart:
    """Each target is set against the log on its own rows: a late arm has only the later ones."""
    parts = positions.with_columns(
        of="target", target=pl.format("{}, position {}", "target", "position")
    )
    rows = pl.concat([summary.with_columns(of="target"), parts], how="diagonal")
    rows = rows.sort(pl.col("of").cast(pl.Enum(summary["target"])), maintain_order=True)
    answered = rows.select("target", "snips", "low", "high", "logged").drop_nulls()
    answered = answered.with_columns(
        target_label=pl.col("target").str.replace("^.*, position ", "position ")
    )
    targets = alt.Chart(data(answered)).encode(
        y=alt.Y("target:N", sort=None, title=None),
        tooltip=tips("target", snips="SNIPS", low="From", high="To", logged="The log earned"),
    )
    title = ["Mean reward", _ASSUMED] if is_assumed else "Mean reward"
    scale = alt.Scale(zero=False, padding=12)
    layers = [
        targets.mark_rule(strokeWidth=2, color=COLOURS[0]).encode(
            x=alt.X("low:Q", title=title, scale=scale, axis=alt.Axis(tickCount=7)),
            x2="high:Q",
        ),
        targets.mark_point(filled=True, size=80, opacity=1, color=COLOURS[0]).encode(x="snips:Q"),
        targets.mark_tick(size=16, thickness=2, color=INK, opacity=1).encode(x="logged:Q"),
    ]
    chart = alt.LayerChart(layer=layers, width=WIDTH, height=_ROW_HEIGHT * max(answered.height, 2))
    subtitle = (
        f"SNIPS with its {level * 100:g}% interval; the upright bar is what the log earned on the"
        " same rows"
    )
    return finished(chart, "What each target would have earned", subtitle)
