"""Charts of a study of radios: those of any study, and who sat where."""

from collections.abc import Callable

import altair as alt
import polars as pl

from manchot.radio.findings import RadioFindings
from manchot.reports.charts import WIDTH, Chart, data, finished, tips
from manchot.reports.layout import count, printable
from manchot.reports.palette import FILLS, INK
from manchot.simulation.views import charts as study_charts

_SHARED = "shared"
_ROW_HEIGHT, _MAX_LABELLED = 14, 32


def throughput(findings: RadioFindings) -> Chart:
    y = alt.Y("reward:Q", title="Successes per slot", scale=alt.Scale(zero=False))
    return study_charts.over_time(findings, "reward", y, "Throughput over time")


def seats(findings: RadioFindings) -> Chart:
    study = findings.study
    users = [f"user {user + 1}" for user in range(study.network.users)]
    who = pl.format("user {}", pl.first("user"))
    if len(users) > len(FILLS):
        users, who = ["one user"], pl.lit("one user")
    before = pl.col("slot").shift(fill_value=0).over("policy", "user")
    frame = (
        findings.seats()
        .with_columns(start=before)
        .drop_nulls()
        .group_by("policy", "start", "slot", "channel", maintain_order=True)
        .agg(who=pl.when(pl.len() > 1).then(pl.lit(_SHARED)).otherwise(who))
    )
    # One bar per stay keeps the page small, and free of seams.
    moved = (pl.col("start") != pl.col("slot").shift()).fill_null(True)
    frame = (
        frame.with_columns(stay=moved.cum_sum().over("policy", "channel", "who"))
        .group_by("policy", "channel", "who", "stay", maintain_order=True)
        .agg(pl.min("start"), pl.max("slot"))
    )
    case, names = study.problem.cases()[0], study.problem.arm_names()
    best_first = (-study.radio_setting(case).availabilities).argsort(kind="stable")
    order = [printable(names[channel]) for channel in best_first]
    axis = alt.Axis(labelOverlap=True, ticks=len(order) <= _MAX_LABELLED)
    scale = alt.Scale(domain=[*users, _SHARED], range=[*FILLS[: len(users)], INK])
    slots = alt.Scale(domain=[0, study.horizon_of(case)], nice=False)
    header = alt.Header(labelAnchor="start", labelFontSize=12, labelFontWeight="bold")
    chart: alt.FacetChart = (
        alt.Chart(data(frame), width=WIDTH, height=_ROW_HEIGHT * min(len(order), _MAX_LABELLED))
        .mark_rect()
        .encode(
            x=alt.X("start:Q", title="Slot", scale=slots, axis=alt.Axis(tickCount=6)),
            x2="slot:Q",
            y=alt.Y("channel:N", title="Channel", scale=alt.Scale(domain=order), axis=axis),
            color=alt.Color("who:N", title=None, scale=scale),
            tooltip=tips("who", channel="Channel", start="After slot", slot="Until slot"),
        )
        .facet(
            alt.Facet(
                "policy:N", title=None, sort=list(map(printable, study.policies)), header=header
            ),
            columns=1,
        )
    )
    run = f"The first run{f' on {case.name}' if case.name else ''}"
    shown = len(set(study.spacing().rounds(study.horizon_of(case))))
    top = "best channel" if study.problem.by_user() is None else "best channel on average"
    return finished(
        chart, "Who sat where", f"{run}, sampled at {count(shown, 'slot')}; {top} at the top"
    )


CHARTS: dict[str, Callable[[RadioFindings], Chart]] = {
    "regret": study_charts.regret,
    "seats": seats,
    "throughput": throughput,
    "spread": study_charts.spread,
    "best-channels": study_charts.best_arm,
    "channels": study_charts.arms,
}
