"""Charts of an identification study."""

import math
from collections.abc import Callable

import altair as alt
import polars as pl

from manchot.identification.findings import IdentificationFindings
from manchot.reports.charts import (
    BAND,
    HEIGHT,
    WIDTH,
    Chart,
    colour_by_rank,
    data,
    finished,
    tips,
    with_band,
)
from manchot.reports.layout import printable
from manchot.reports.palette import INK

_ROW_HEIGHT = 32


def pulls(findings: IdentificationFindings) -> Chart:
    summary = with_band(findings.summary(), "pulls").sort("pulls", maintain_order=True)
    rows = alt.Scale(domain=list(map(printable, summary["policy"])))
    base = alt.Chart(data(summary)).encode(y=alt.Y("policy:N", title=None, scale=rows))
    colour = colour_by_rank(findings.summary(), "pulls", legend=False)
    x = alt.X("pulls:Q", title="Pulls", axis=alt.Axis(tickCount=6))
    layers = [
        base.mark_bar(height=18).encode(
            x=x, color=colour, tooltip=tips("policy", pulls="Pulls", **BAND)
        ),
        base.mark_rule(color=INK, strokeWidth=2).encode(x="low:Q", x2="high:Q"),
    ]
    key = "Mean over runs, with its 95% interval"
    if (bound := findings.lower_bound) and math.isfinite(bound):
        line = alt.Chart(data(pl.DataFrame({"pulls": [bound]})))
        layers.append(
            line.mark_rule(color=INK, strokeDash=[5, 3]).encode(
                x=x, tooltip=tips(pulls="Lower bound")
            )
        )
        key += ". Dashed: the lower bound"
    if summary["unfinished"].sum():
        key += f". Runs cut off at {findings.study.most_pulls():,}"
    chart = alt.LayerChart(layer=layers, width=WIDTH, height=_ROW_HEIGHT * len(summary))
    return finished(chart, "Pulls to name the best arm", key)


def stopped(findings: IdentificationFindings) -> Chart:
    share = alt.Scale(domain=[0, 1])
    chart: alt.Chart = (
        alt.Chart(data(findings.curves()), width=WIDTH, height=HEIGHT)
        .mark_line(strokeWidth=2, interpolate="step-after")
        .encode(
            x=alt.X("pulls:Q", title="Pulls", axis=alt.Axis(tickCount=6)),
            y=alt.Y("stopped:Q", title="Runs stopped", scale=share, axis=alt.Axis(format="%")),
            color=colour_by_rank(findings.summary(), "pulls"),
            tooltip=tips("policy", shares=["stopped"], pulls="Pulls", stopped="Runs stopped"),
        )
    )
    return finished(chart, "When runs stop", "The share that has named an arm")


CHARTS: dict[str, Callable[[IdentificationFindings], Chart]] = {"pulls": pulls, "stopped": stopped}
