"""Charts of a trial's operating characteristics."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import altair as alt
import numpy as np
import polars as pl

from manchot.reports.charts import (
    BAND,
    HEIGHT,
    WIDTH,
    Chart,
    colour_by,
    data,
    finished,
    tips,
    with_band,
)
from manchot.reports.layout import printable
from manchot.reports.palette import COLOURS, NEUTRAL
from manchot.trials.views.tables import Columns

_CONCLUSIONS = {
    "superiority": COLOURS[0],
    "non_inferiority": COLOURS[5],
    "equivalence": COLOURS[2],
    "futility": COLOURS[4],
    "inconclusive": NEUTRAL,
}
_BAR_STEP, _ARM_STEP, _MAX_SIZES = 26, 16, 300
_BLUE = alt.value(_CONCLUSIONS["superiority"])
_FEW_TICKS = alt.Axis(tickCount=5)
_PERCENT, _ALL_TRIALS = alt.Axis(format="%", tickCount=5), alt.Scale(domain=[0, 1], clamp=True)


def _rows(columns: Columns, expand: Callable[[Any], Any]) -> pl.DataFrame:
    return pl.DataFrame(
        {"variant": variant, "scenario": scenario, **row}
        for variant, by_scenario in columns.items()
        for scenario, figures in by_scenario.items()
        for row in expand(figures)
    )


def _by_scenario(chart: alt.Chart, frame: pl.DataFrame) -> alt.FacetChart:
    header = alt.Header(
        title=None,
        labelAngle=0,
        labelOrient="top",
        labelAnchor="start",
        labelFontSize=12,
        labelFontWeight="bold",
    )
    order = [printable(name) for name in frame["scenario"].unique(maintain_order=True)]
    return chart.facet(row=alt.Row("scenario:N", header=header, sort=order))


def _parts(columns: Columns, values: Callable[[Any], Mapping[str, float]]) -> pl.DataFrame:
    def numbered(figures: Any) -> list[dict[str, Any]]:
        pairs = enumerate(values(figures).items())
        return [{"part": part, "value": value, "order": order} for order, (part, value) in pairs]

    return _rows(columns, numbered)


def _stacked(frame: pl.DataFrame, x: alt.X, colour: alt.Color, title: str) -> Chart:
    bars = alt.Chart(data(frame), width=WIDTH, height=alt.Step(_BAR_STEP)).mark_bar()
    y = alt.Y("variant:N", title=None, sort=None)
    across: Any = x.to_dict(validate=False)
    shares = ["value"] if across["axis"].get("format") == "%" else []
    told = tips("variant", "part", shares=shares, value=across["title"])
    bars = bars.encode(x=x, y=y, color=colour, order="order:Q", tooltip=told)
    return finished(_by_scenario(bars, frame), title, "")


def conclusions(columns: Columns) -> Chart:
    frame = _parts(columns, lambda figures: {name: figures[name] for name in _CONCLUSIONS})
    frame = frame.filter(pl.col("value") > 0)
    reached = {name: colour for name, colour in _CONCLUSIONS.items() if name in frame["part"]}
    scale = alt.Scale(domain=list(reached), range=list(reached.values()))
    x = alt.X("value:Q", title="Share of trials", axis=_PERCENT, scale=_ALL_TRIALS)
    return _stacked(frame, x, alt.Color("part:N", title=None, scale=scale), "How trials end")


def allocation(columns: Columns) -> Chart:
    frame = _parts(columns, lambda figures: figures["patients_per_arm"])
    arms = frame["part"].unique(maintain_order=True).to_list()
    most = (
        frame.group_by("scenario", "variant").agg(pl.sum("value"))["value"].to_numpy().max().item()
    )
    x = alt.X("value:Q", title="Mean number of patients", axis=_FEW_TICKS)
    if len(arms) <= len(COLOURS):
        x = x.scale(domain=[0, most])  # the same on each page of a report
        return _stacked(frame, x, colour_by("part", arms).legend(title="Arm"), "Who gets which arm")
    # Too many arms to tell apart by colour: each gets a labelled row.
    if len(columns) > 1:
        frame = frame.with_columns(scenario=pl.format("{}: {}", "scenario", "variant"))
    bars = alt.Chart(data(frame), width=WIDTH, height=alt.Step(_ARM_STEP)).mark_bar()
    bars = bars.encode(
        x=x.scale(domain=[0, frame["value"].to_numpy().max().item()]),
        y=alt.Y("part:N", title=None, sort=None),
        color=_BLUE,
        tooltip=tips("part", value="Mean number of patients"),
    )
    return finished(_by_scenario(bars, frame), "Who gets which arm", "")


def sizes(columns: Columns) -> Chart:
    def ended_by(figures: Any) -> list[dict[str, float]]:
        patients = figures["sample_size"]["patients"]
        ended = np.cumsum(figures["sample_size"]["probability"])
        kept = np.unique(np.linspace(0, len(patients) - 1, _MAX_SIZES).astype(int))
        return [{"patients": 0, "ended": 0.0}] + [
            {"patients": patients[k], "ended": float(ended[k])} for k in kept
        ]

    frame = _rows(columns, ended_by)
    base = alt.Chart(data(frame), width=WIDTH, height=110)
    lines = base.mark_line(interpolate="step-after", strokeWidth=2).encode(
        x=alt.X("patients:Q", title="Patients", axis=_FEW_TICKS).scale(
            domain=[0, frame["patients"].to_numpy().max().item()]
        ),
        y=alt.Y("ended:Q", title="Ended", axis=_PERCENT, scale=_ALL_TRIALS),
        color=colour_by("variant", list(columns)),
        tooltip=tips("variant", shares=["ended"], patients="Patients", ended="Ended"),
    )
    subtitle = "The share of trials that have ended by each size"
    return finished(_by_scenario(lines, frame), "Sample size", subtitle)


def _intervals(base: alt.Chart, point: str, **x_axis: Any) -> list[alt.Chart]:
    return [
        base.mark_rule(strokeWidth=2).encode(x=alt.X("low:Q", **x_axis), x2="high:Q"),
        base.mark_point(filled=True, size=70, opacity=1).encode(x=point),
    ]


def _false_positives(frame: pl.DataFrame, **channels: Any) -> list[alt.Chart]:
    row = channels["y"].to_dict(validate=False)["field"]
    told = tips(row, "null", shares=["value", *BAND], value="False positives", **BAND)
    base = alt.Chart(data(with_band(frame, "value"))).encode(tooltip=told, **channels)
    axis, scale = alt.Axis(format="%", tickCount=6), alt.Scale(domainMin=0, zero=True)
    return _intervals(base, "value:Q", title="False positives", axis=axis, scale=scale)


def drift(rows: Sequence[Mapping[str, Any]]) -> Chart:
    several = len({row["design"] for row in rows}) > 1
    frame = pl.DataFrame(
        {
            "variant": f"{row['design']}: {row['variant']}" if several else row["variant"],
            "null": null,
            "value": row[null],
            "value_se": row[f"{null}_se"] or 0.0,
        }
        for row in rows
        for null in ("steady", "drifting")
    )
    colour = colour_by("null", ["steady", "drifting"]).legend(title=None)
    y, offset = alt.Y("variant:N", title=None, sort=None), alt.YOffset("null:N", sort=None)
    layers = _false_positives(frame, y=y, yOffset=offset, color=colour)
    chart = alt.LayerChart(layer=layers, width=WIDTH, height=44 * len(rows))
    subtitle = "No arm is better. Lines are 95% intervals"
    return finished(chart, "False positives when outcomes drift", subtitle)


def calibration(found: Mapping[str, Any]) -> Chart:
    frame = pl.DataFrame(
        {
            "null_rate": "as designed" if row["null_rate"] is None else f"{row['null_rate']:g}",
            "null": null,
            "value": row[figure],
            "value_se": row[f"{figure}_se"],
        }
        for row in found["results"]
        for null, figure in (("steady", "false_positives"), ("drifting", "drifting"))
    )
    colour = colour_by("null", ["steady", "drifting"]).legend(title=None)
    goal = alt.Chart(data(pl.DataFrame({"alpha": [found["alpha"]]}))).encode(x="alpha:Q")
    y, offset = alt.Y("null_rate:N", title="Null", sort=None), alt.YOffset("null:N", sort=None)
    layers = _false_positives(frame, y=y, yOffset=offset, color=colour)
    layers.append(goal.mark_rule(strokeDash=[6, 4]))
    chart = alt.LayerChart(layer=layers, width=WIDTH, height=min(HEIGHT, 22 * len(frame)))
    subtitle = "On fresh random numbers, with 95% intervals. Dashed: α"
    return finished(chart, "False positives of the calibrated design", subtitle)


def estimates(arms: pl.DataFrame) -> Chart:
    y = alt.Y("arm:N", title=None, scale=alt.Scale(domain=[printable(arm) for arm in arms["arm"]]))
    base = alt.Chart(data(arms)).encode(
        y=y, color=_BLUE, tooltip=tips("arm", estimate="Estimate", **BAND)
    )
    layers = _intervals(
        base, "estimate:Q", title="Outcome", scale=alt.Scale(zero=False), axis=_FEW_TICKS
    )
    chart = alt.LayerChart(layer=layers, width=WIDTH, height=36 * len(arms))
    subtitle = "The posterior mean, with its 95% credible interval"
    return finished(chart, "Each arm's estimate", subtitle)
