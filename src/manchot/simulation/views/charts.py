"""Charts of a study's findings."""

from collections.abc import Callable
from typing import Any

import altair as alt
import polars as pl

from manchot.errors import InputError
from manchot.policies import UCB1
from manchot.reports.charts import (
    BAND,
    HEIGHT,
    WIDTH,
    Chart,
    colour_by,
    colour_by_rank,
    data,
    finished,
    rings,
    tips,
    with_band,
)
from manchot.reports.labels import short_labels
from manchot.reports.layout import printable
from manchot.reports.palette import COLOURS, INK, PAPER
from manchot.simulation.findings import Findings
from manchot.simulation.sweeps import SweepFindings
from manchot.simulation.views.marks import compares_values, sweep_leaders

_BAND = "Mean over runs, with its 95% interval"
_MAX_ARMS_SHOWN, _MAX_DOTS, _ARM_NAME = 15, 30, 32
_ROW_HEIGHT, _COLUMN_WIDTH = 28, 80
_THEORY = {"lai_robbins": "Lai–Robbins curve (asymptotic)", "ucb1_bound": "UCB1's upper bound"}
_SEVERAL_PLAYS = {"lai_robbins": "Lai–Robbins curve for several plays"}


def _round_axis(findings: Findings) -> alt.X:
    grouped = len(findings.study.problem.cases()) > 1
    title = findings.step.capitalize() + (" (mean over groups)" if grouped else "")
    return alt.X("round:Q", title=title, scale=alt.Scale(nice=False), axis=alt.Axis(tickCount=6))


def _lines(
    frame: pl.DataFrame,
    x: alt.X,
    y: alt.Y,
    colour: alt.Color,
    points: bool = False,
    steps: bool = False,
) -> alt.LayerChart:
    base = alt.Chart(data(frame)).encode(x=x, color=colour)
    joined: Any = "step-before" if steps else "linear"
    band = base.mark_area(opacity=0.2, interpolate=joined).encode(y="low:Q", y2="high:Q")
    across: Any = x.to_dict(validate=False)
    up: Any = y.to_dict(validate=False)
    titles = {across["field"]: across["title"], up["field"]: up["title"], **BAND}
    shares = [up["field"], *BAND] if up.get("axis", {}).get("format") == "%" else []
    line = base.mark_line(strokeWidth=2, point=points, interpolate=joined).encode(
        y=y, tooltip=tips("policy", shares=shares, **titles)
    )
    return alt.LayerChart(layer=[band, line], width=WIDTH, height=HEIGHT)


def over_time(findings: Findings, figure: str, y: alt.Y, title: str) -> Chart:
    frame = with_band(findings.curves(), figure).select("policy", "round", figure, "low", "high")
    colour = colour_by_rank(findings.summary(), "regret")
    given = isinstance(findings.study.record, tuple)
    # A figure per round is a mean over the gap before its point, which may be long.
    steps = given and figure != "regret"
    points = given and len(frame) <= _MAX_DOTS * len(findings.study.policies)
    return finished(_lines(frame, _round_axis(findings), y, colour, points, steps), title, _BAND)


def regret(findings: Findings) -> Chart:
    return over_time(findings, "regret", alt.Y("regret:Q", title="Regret"), "Regret over time")


def reward(findings: Findings) -> Chart:
    y = alt.Y("reward:Q", title=f"Reward per {findings.step}", scale=alt.Scale(zero=False))
    return over_time(findings, "reward", y, "Reward over time")


def best_arm(findings: Findings) -> Chart:
    scale = alt.Scale(domain=[0, 1], clamp=True)
    title = f"{findings.attempt.capitalize()}s on {findings.best}"
    y = alt.Y("best_arm_share:Q", title=title, scale=scale, axis=alt.Axis(format="%"))
    return over_time(findings, "best_arm_share", y, f"How often {findings.best} is chosen")


def _policy_rows(labels: list[str]) -> alt.Y:
    return alt.Y("policy:N", title=None, scale=alt.Scale(domain=list(map(printable, labels))))


def spread(findings: Findings) -> Chart:
    summary = findings.summary().sort("regret", maintain_order=True)
    titles = {"q05": "5% of runs below", "median": "Median", "q95": "95% below", "q99": "99% below"}
    base = alt.Chart(data(summary)).encode(
        y=_policy_rows(summary["policy"].to_list()),
        tooltip=tips("policy", **{f"regret_{name}": title for name, title in titles.items()}),
    )
    coloured = base.encode(color=colour_by_rank(findings.summary(), "regret", legend=False))
    low = alt.X("regret_q05:Q", title="Final regret", axis=alt.Axis(tickCount=6))
    layers = [
        coloured.mark_rule(strokeWidth=2).encode(x="regret_q95:Q", x2="regret_q99:Q"),
        coloured.mark_bar(height=14).encode(x=low, x2="regret_q95:Q"),
        base.mark_tick(color=INK, thickness=2, size=20).encode(x="regret_median:Q"),
    ]
    chart = alt.LayerChart(layer=layers, width=WIDTH, height=_ROW_HEIGHT * len(summary))
    key = "Bar: 5% to 95% of runs. Mark: the median. Line: up to 99%"
    return finished(chart, "Lucky and unlucky runs", key)


def arms(findings: Findings) -> Chart:
    frame = findings.arms().with_columns(place=pl.int_range(pl.len()).over("policy"))
    frame = frame.sort("mean", descending=True, maintain_order=True)
    places = frame["place"].unique(maintain_order=True).to_list()
    shown = frame.filter(pl.col("place").is_in(places[:_MAX_ARMS_SHOWN]))["arm"]
    name = pl.col("arm").replace(short_labels(shown, _ARM_NAME))
    # The rank keeps apart two arms of one name.
    label = pl.format("{}. {} ({})", pl.col("order") + 1, name, pl.col("mean").round_sig_figs(3))
    if frame["mean"].has_nulls():
        label = pl.col("arm")
    elif frame["arm"].equals((frame["place"] + 1).cast(pl.String)):
        label = pl.format(findings.choice + " {} ({})", "arm", pl.col("mean").round_sig_figs(3))
    order = pl.col("place").replace_strict(places, range(len(places)))
    rest = pl.lit(f"{len(places) - _MAX_ARMS_SHOWN:,} more")
    frame = (
        frame.with_columns(order=order)
        .with_columns(arm=pl.when(pl.col("order") < _MAX_ARMS_SHOWN).then(label).otherwise(rest))
        .group_by("policy", "arm", maintain_order=True)
        .agg(pl.sum("share"))
    )
    labels = list(findings.study.policies)
    base = alt.Chart(data(frame)).encode(
        x=alt.X("policy:N", title=None, sort=None, axis=alt.Axis(orient="top")),
        y=alt.Y("arm:N", title=None, sort=None),
    )
    # Opacity, since a scale from white would glare in a dark theme.
    shade = alt.Opacity("share:Q", scale=alt.Scale(domain=[0, 1], range=[0.05, 1]), legend=None)
    told = tips("policy", "arm", shares=["share"], share="Share")
    ink = alt.when(alt.datum.share > 0.75).then(alt.value(PAPER)).otherwise(alt.value(INK))
    layers = [
        base.mark_rect(stroke=PAPER, fill=COLOURS[0]).encode(opacity=shade, tooltip=told),
        base.mark_text(fontSize=12).encode(text=alt.Text("share:Q", format=".1%"), color=ink),
    ]
    chart = alt.LayerChart(
        layer=layers,
        width=_COLUMN_WIDTH * len(labels),
        height=_ROW_HEIGHT * frame["arm"].n_unique(),
    )
    problem = findings.study.problem
    ranked = problem.fixed_means() is not None or problem.arm_names() is None
    order_note = f"From the best {findings.choice} to the worst" if ranked else ""
    return finished(chart, f"Share of {findings.attempt}s by {findings.choice}", order_note)


def _theory_curves(findings: Findings) -> pl.DataFrame:
    curves = findings.bounds()
    if UCB1() not in findings.study.policies.values():
        curves = curves.drop("ucb1_bound", strict=False)
    rows = curves.unpivot(index="round", variable_name="curve", value_name="regret")
    names = _THEORY | (_SEVERAL_PLAYS if findings.study.plays > 1 else {})
    return rows.with_columns(pl.col("curve").replace(names)).filter(
        pl.col("regret").cast(float) > 0
    )


def theory(findings: Findings) -> Chart:
    if (curves := _theory_curves(findings)).is_empty():
        raise InputError("neither the Lai–Robbins curve nor UCB1's bound applies to this study")
    x, y = _round_axis(findings), alt.Y("regret:Q", title="Regret", scale=alt.Scale(type="log"))
    played = findings.curves().filter(pl.col("regret") > 0).select("policy", "round", "regret")
    colour = colour_by_rank(findings.summary(), "regret")
    titles = {"round": findings.step.capitalize(), "regret": "Regret"}
    dashes = alt.StrokeDash("curve:N", title=None, scale=alt.Scale(range=[[7, 4], [2, 3]]))
    layers = [
        alt.Chart(data(played))
        .mark_line(strokeWidth=2)
        .encode(x=x, y=y, color=colour, tooltip=tips("policy", **titles)),
        alt.Chart(data(curves))
        .mark_line(stroke=INK)
        .encode(x=x, y=y, strokeDash=dashes, tooltip=tips("curve", **titles)),
    ]
    caveat = "The Lai–Robbins curve holds only in the limit: a good policy can stay below it"
    chart = alt.LayerChart(layer=layers, width=WIDTH, height=HEIGHT)
    return finished(chart, "Regret beside theory, on a log scale", caveat)


CHARTS: dict[str, Callable[[Findings], Chart]] = {
    "regret": regret,
    "spread": spread,
    "best-arm": best_arm,
    "reward": reward,
    "arms": arms,
    "theory": theory,
}


def all_charts(findings: Findings) -> list[Chart]:
    has_theory = not _theory_curves(findings).is_empty()
    return [draw(findings) for draw in CHARTS.values() if has_theory or draw is not theory]


def sweep(findings: SweepFindings) -> Chart:
    frame = with_band(findings.summary(), "regret").select(
        "policy", "value", "regret", "low", "high"
    )
    values, name = findings.values, printable(findings.parameter)
    if not frame["value"].dtype.is_numeric():
        frame = frame.cast({"value": str})
        x = alt.X("value:N", title=name, sort=None, axis=alt.Axis(labelAngle=0))
    elif min(values) > 0 and max(values) >= 20 * min(values):
        axis = alt.Axis(values=values, format=",~g")
        x = alt.X("value:Q", title=name, scale=alt.Scale(type="log", nice=False), axis=axis)
    else:
        axis = alt.Axis(tickMinStep=1) if frame["value"].dtype.is_integer() else alt.Axis()
        x = alt.X("value:Q", title=name, scale=alt.Scale(zero=False, nice=False), axis=axis)
    y = alt.Y("regret:Q", title="Final regret")
    chart = _lines(frame, x, y, colour_by("policy", [*findings.study.policies]), points=True)
    best = set(sweep_leaders(findings)[0])
    each = len(findings.study.policies)  # rows for a value, which the frame may have made text
    is_best = [(values[at // each], label) in best for at, label in enumerate(frame["policy"])]
    chart.layer.append(rings(frame.filter(pl.Series(is_best)), x, y))
    ringed = "the best value" if compares_values(findings) else "the lowest at each value"
    return finished(chart, f"Regret by {name}", f"{_BAND}. Ringed: {ringed}")
