"""The look that all charts share, and their export."""

import json
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import TypeVar

import altair as alt
import polars as pl
import vl_convert

from manchot.files.writing import write_whole
from manchot.reports.layout import Chart as Chart
from manchot.reports.layout import printable
from manchot.reports.log_axes import use_log_axis
from manchot.reports.palette import AXIS, COLOURS, GRID, INK, QUIET
from manchot.reports.print_style import use_print_style
from manchot.reports.screen_style import FONT, is_numbered, use_screen_style
from manchot.reports.vega import Node, as_chart

AnyChart = TypeVar("AnyChart", alt.Chart, alt.LayerChart, alt.FacetChart, alt.VConcatChart)
WIDTH, HEIGHT = 560, 300
Z_95 = 1.96
BAND = {"low": "95% interval from", "high": "95% interval to"}  # titles for `with_band`'s columns


def data(frame: pl.DataFrame) -> alt.InlineData:
    """Inline values, which Altair's limit on rows does not apply to."""
    rows = frame.to_dicts()
    for name in frame.select(pl.col(pl.String)).columns:
        shown = {text: printable(text) for text in frame[name].drop_nulls().unique()}
        for row in rows:
            row[name] = shown.get(row[name])
    inline = alt.InlineData(values=[])
    inline.values = rows  # given at the start, each row would be checked against the schema
    return inline


def with_band(frame: pl.DataFrame, figure: str) -> pl.DataFrame:
    """Adds `low` and `high`: the 95% interval of the figure's mean."""
    margin = Z_95 * pl.col(f"{figure}_se").fill_null(0)
    return frame.with_columns(low=pl.col(figure) - margin, high=pl.col(figure) + margin)


def colour_by(field: str, names: Sequence[str], legend: bool = True) -> alt.Color:
    return alt.Color(
        f"{field}:N",
        scale=alt.Scale(domain=[printable(name) for name in names], range=list(COLOURS)),
        legend=alt.Legend(title=None, symbolOpacity=1, symbolType="stroke", symbolStrokeWidth=3)
        if legend
        else None,
    )


def colour_by_rank(summary: pl.DataFrame, figure: str, legend: bool = True) -> alt.Color:
    """Policies as given, unless their lines carry numbers: those then match the ranking's."""
    ranked = summary.sort(figure, maintain_order=True)["policy"].to_list()
    names = ranked if is_numbered(ranked) else summary["policy"].to_list()
    return colour_by("policy", names, legend)


def rings(frame: pl.DataFrame, x: alt.X, y: alt.Y) -> alt.Chart:
    """Marks the best points. It has no colour, so it reads in greyscale."""
    marked = alt.Chart(data(frame)).mark_point(size=260, color=INK, strokeWidth=2, opacity=1)
    ringed: alt.Chart = marked.encode(x=x, y=y)
    return ringed


def tips(*names: str, shares: Collection[str] = (), **titles: str) -> list[alt.Tooltip]:
    """What hovering on a mark shows: the columns `names`, then each column in `titles`.

    Those in `shares` are shown as percentages.
    """
    return [
        *(alt.Tooltip(f"{name}:N", title="") for name in names),
        *(
            alt.Tooltip(f"{name}:Q", title=title, format=".6~%" if name in shares else ",.6~r")
            for name, title in titles.items()
        ),
    ]


def finished(chart: AnyChart, title: str, subtitle: str) -> AnyChart:
    heading = alt.TitleParams(
        printable(title), subtitle=printable(subtitle), anchor="start", offset=12
    )
    styled: AnyChart = (
        chart.properties(title=heading)
        .configure_view(stroke=None)
        .configure_title(fontSize=15, subtitleColor=QUIET, subtitleFontSize=12)
        .configure_axis(
            gridColor=GRID,
            domainColor=AXIS,
            tickColor=AXIS,
            labelFontSize=FONT,
            titleFontSize=12,
            titleFontWeight="normal",
        )
        .configure_legend(labelFontSize=FONT, titleFontSize=FONT, labelLimit=0)
    )
    return styled


def restyled(chart: Chart, log: str, for_print: bool) -> Chart:
    """With a log scale on each axis that `log` names."""
    spec = specification(chart)
    for axis in log:
        use_log_axis(spec, axis)
    if for_print:
        use_print_style(spec)
    else:
        use_screen_style(spec)
    return as_chart(spec)


def save_chart(chart: Chart, path: Path) -> None:
    """As PNG, SVG or PDF, by the file's ending."""
    render = {
        ".png": lambda: vl_convert.vegalite_to_png(_as_json(chart), scale=2),
        ".svg": lambda: vl_convert.vegalite_to_svg(_as_json(chart)).encode(),
        ".pdf": lambda: vl_convert.vegalite_to_pdf(_as_json(chart)),
    }
    write_whole(path, render[path.suffix.lower()]())


def specification(chart: Chart) -> Node:
    """A copy that shares nothing with the chart."""
    spec: Node = json.loads(_as_json(chart))
    return spec


def _as_json(chart: Chart) -> str:
    return json.dumps(chart.to_dict(validate=False))
