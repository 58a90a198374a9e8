"""A forest plot of the arms' effects, with a panel for each measure."""

import itertools
from collections.abc import Sequence

import altair as alt
import numpy as np
import polars as pl

from manchot.errors import InputError
from manchot.reports.charts import Chart, data, finished, tips
from manchot.reports.labels import short_labels
from manchot.reports.palette import AXIS, COLOURS
from manchot.trials.design import Design
from manchot.trials.effects.table import benefit_sign
from manchot.trials.views.effect_tables import Row, measure_name, with_interval

_WIDTH, _ROW_HEIGHT = 330, 46  # narrow, with labels above the lines, so that a phone can read it
_KINDS = {"": ("", COLOURS[0]), "stagewise_": (", stagewise", COLOURS[1])}
_MAX_NAME = 18


def _lines(rows: Sequence[Row], is_ratio: bool) -> list[Row]:
    """An end that a logarithmic axis cannot show is None."""
    lines: list[Row] = []
    arms = short_labels((row["arm"] for row in rows), _MAX_NAME)
    for row, (prefix, (words, colour)) in itertools.product(rows, _KINDS.items()):
        if row[f"{prefix}low"] is not None:
            values = {name: row[prefix + name] for name in ("estimate", "low", "high")}
            interval = with_interval(row, prefix)
            label = f"{arms[row['arm']]}{words}: {interval}"
            values = {
                name: (value or None) if is_ratio else value for name, value in values.items()
            }
            told = {"arm": row["arm"] + words, "interval": interval}
            lines.append(values | told | {"label": label, "colour": colour, "place": len(lines)})
    return lines


def _panel(rows: Sequence[Row]) -> alt.LayerChart:
    is_ratio, margin = rows[0]["measure"].endswith("ratio"), rows[0]["margin"]
    frame = pl.DataFrame(_lines(rows, is_ratio), infer_schema_length=None)
    ends = [float(is_ratio), margin, *frame["low"], *frame["high"], *frame["estimate"]]
    shown = (np.log if is_ratio else np.array)([end for end in ends if end is not None])
    is_open = frame["low"].has_nulls() or frame["high"].has_nulls()
    room = (np.ptp(shown) or 1) * 0.08 + is_open
    low, high = (np.exp if is_ratio else np.array)(
        [shown.min() - room, shown.max() + room]
    ).tolist()
    frame = frame.with_columns(pl.col("low").fill_null(low), pl.col("high").fill_null(high))
    scale = alt.Scale(
        type="log" if is_ratio else "linear", domain=[low, high], nice=False, zero=False
    )
    axis = alt.Axis(grid=False, tickCount=5, format="~g", labelOverlap=True)
    if is_ratio and high / low > 4:
        steps = (1, 2, 5) if high / low < 300 else (1,)
        ticks = [step * 10.0**power for power in range(-12, 13) for step in steps]
        axis = alt.Axis(grid=False, format="~g", values=[at for at in ticks if low <= at <= high])
    x = alt.X("low:Q", title=measure_name(rows[0]), scale=scale, axis=axis)
    base = alt.Chart(data(frame)).encode(
        y=alt.Y("place:O", axis=None), tooltip=tips("arm", "interval")
    )
    colour = alt.Color("colour:N", scale=None)

    def upright(at: float, dash: list[int]) -> alt.Chart:
        rule = alt.Chart(data(pl.DataFrame({"low": [at]})))
        drawn: alt.Chart = rule.mark_rule(color=AXIS, strokeDash=dash).encode(x=x)
        return drawn

    layers = [
        upright(float(is_ratio), []),
        *([] if margin is None else [upright(margin, [5, 4])]),
        base.mark_rule(strokeWidth=2, yOffset=8).encode(x=x, x2="high:Q", color=colour),
        base.mark_square(size=80, opacity=1, yOffset=8).encode(x="estimate:Q", color=colour),
        base.mark_text(align="left", x=0, dy=-8, fontSize=12).encode(text="label:N"),
    ]
    return alt.LayerChart(layer=layers, width=_WIDTH, height=_ROW_HEIGHT * len(frame))


def forest(design: Design, effects: Sequence[Row]) -> Chart:
    by_measure: dict[str, list[Row]] = {}
    for row in effects:
        if row["low"] is not None:
            by_measure.setdefault(row["measure"], []).append(row)
    if not by_measure:
        raise InputError("no effect has an interval yet, so there is nothing to plot")
    chart = alt.VConcatChart(vconcat=[_panel(rows) for rows in by_measure.values()])
    subtitle = f"95% limits. {'Right' if benefit_sign(design) > 0 else 'Left'} favours the arm"
    subtitle += ". Dashed: margin" if design.non_inferiority else ""
    drawn: Chart = finished(chart, f"Effects against {effects[0]['against']}", subtitle)
    return drawn
