"""A chart as a report holds it: drawn wide and narrow, with its heading and legend as page text.

Marks carry their series and their values as attributes, for the page's script to read.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from itertools import cycle
from typing import Any, NamedTuple
from xml.etree import ElementTree

import vl_convert
from markupsafe import Markup

from manchot.reports.charts import specification
from manchot.reports.labels import short_labels
from manchot.reports.layout import Chart
from manchot.reports.palette import INK, dashes
from manchot.reports.screen_style import is_numbered, use_screen_style
from manchot.reports.vega import Node, Unit, facet_of, units_of, views_of

_WIDE, _NARROW = 780, 336  # pixels
_PAGE_HEIGHT, _PANEL_GAP, _LEAST_ROW = 760, 45, 16
_MARK = "mark:"  # starts the description by which a drawn mark is found
_DIGITS = 6
_LEGEND_NAME = 42  # characters


class LegendEntry(NamedTuple):
    name: str
    label: str
    key: str  # as on the marks of its series; empty for a curve of reference
    colour: str
    dash: str  # empty for a filled mark
    number: int | None = None


class Figure(NamedTuple):
    title: str
    subtitle: str
    legend: list[LegendEntry]
    wide: list[Markup]  # several drawings, if one would not fit a printed page
    narrow: list[Markup]
    curves: list[Node]  # for each line, its name and its columns of values


def figure(chart: Chart, name: str) -> Figure:
    """`name` is unique in the page."""
    spec = specification(chart)
    heading = spec.pop("title")
    subtitle = heading.get("subtitle", "")
    legend = _legend(spec)
    marks, curves = _describe(spec)
    spec["background"] = None
    pages = [json.dumps(page) for page in _pages(spec)]
    wide, narrow = (
        [
            _drawn(json.loads(page), room, marks, f"{name}-{room}-{at}")
            for at, page in enumerate(pages)
        ]
        for room in (_WIDE, _NARROW)
    )
    words = subtitle if isinstance(subtitle, str) else ". ".join(subtitle)
    return Figure(heading["text"], words, legend, wide, narrow, curves)


def _key(name: str) -> str:
    return hashlib.sha256(name.encode()).hexdigest()[:8]


def _legend(spec: Node) -> list[LegendEntry]:
    entries: dict[tuple[str, str], LegendEntry] = {}
    for unit in sorted(units_of(spec), key=lambda unit: unit.kind == "line"):  # lines prevail
        if unit.series and unit.series.get("legend", {}) is not None:
            names, is_line = unit.names(unit.series), unit.kind == "line"
            labels = short_labels(names, _LEGEND_NAME)
            looks = zip(names, cycle(unit.series["scale"]["range"]), dashes(len(names)))
            for place, (name, colour, dash) in enumerate(looks):
                number = place + 1 if is_line and is_numbered(names) else None
                entry = LegendEntry(
                    name, labels[name], _key(name), colour, _spaced(dash) * is_line, number
                )
                entries["series", name] = entry
        elif by := unit.channel("strokeDash"):
            by["scale"]["domain"] = unit.names(by)
            for name, dash in zip(unit.names(by), cycle(by["scale"]["range"])):
                entries["reference", name] = LegendEntry(name, name, "", INK, _spaced(dash))
    return list(entries.values())


def _spaced(values: list[Any]) -> str:
    return " ".join(map(str, values))


def _shown(value: Any, tip: Node) -> str:
    if value is None or isinstance(value, str):
        return "–" if value is None else value
    is_share = tip.get("format", "").endswith("%")
    value *= 100 if is_share else 1
    digits = f"{value:,.0f}" if abs(value) >= 10 ** (_DIGITS - 1) else f"{value:,.{_DIGITS}g}"
    return f"{digits}%" if is_share else digits


def _describe(spec: Node) -> tuple[list[dict[str, str]], list[Node]]:
    """Gives each mark a description that leads to its attributes: a place in the first list."""
    marks: list[dict[str, str]] = []
    curves: list[Node] = []
    facet = facet_of(spec)
    for place, unit in enumerate(units_of(spec)):
        tips = unit.node.get("encoding", {}).pop("tooltip", [])
        if not tips and not unit.series:
            unit.node["mark"]["aria"] = False
            continue
        column = f"mark_{place}"
        unit.node["encoding"]["description"] = {"field": column, "type": "nominal"}
        is_path = unit.kind in ("line", "area")
        if is_path:  # one mark for all the rows of a series
            by = [
                each["field"] for each in (facet, unit.series, unit.channel("strokeDash")) if each
            ]
            grouped: dict[tuple[Any, ...], list[Node]] = {}
            for row in unit.rows:
                grouped.setdefault(tuple(row[field] for field in by), []).append(row)
        for rows in grouped.values() if is_path else ([row] for row in unit.rows):
            found = {"data-key": _key(rows[0][unit.series["field"]])} if unit.series else {}
            name = ", ".join(_shown(rows[0][t["field"]], t) for t in tips if not t["title"])
            values = [tip for tip in tips if tip["title"]]
            if tips and unit.kind == "line":
                found["data-curve"] = str(len(curves))
                curves.append({"name": name, "columns": _columns(unit, rows, values)})
            elif tips:
                lines = (f"{tip['title']}: {_shown(rows[0][tip['field']], tip)}" for tip in values)
                found["data-tip"] = "\n".join(filter(None, [name, *lines]))
            for row in rows:
                row[column] = f"{_MARK}{len(marks)}"
            marks.append(found)
    return marks, curves


def _columns(line: Unit, rows: list[Node], tips: list[Node]) -> list[tuple[str, str | list[str]]]:
    """A value for each point, in the order drawn. Numbers share a string, which is shorter."""
    x, y = line.channel("x"), line.channel("y")
    rows = [row for row in rows if row[x["field"]] is not None and row[y["field"]] is not None]
    if x["type"] == "quantitative":
        rows.sort(key=lambda row: row[x["field"]])
    columns = [(tip["title"], [_shown(row[tip["field"]], tip) for row in rows]) for tip in tips]
    return [
        (title, cells if any(" " in cell for cell in cells) else " ".join(cells))
        for title, cells in columns
    ]


def _pages(spec: Node) -> Iterator[Node]:
    """The chart in parts that each fit a printed page, as far as it has panels to part."""
    for view in views_of(spec):
        unit = units_of(spec, view)[0]
        if (y := unit.channel("y", "nominal")) and not isinstance(view["height"], dict):
            least = max(_PAGE_HEIGHT, _LEAST_ROW * len(unit.names(y)))
            view["height"] = min(view["height"], least)
    if "vconcat" in spec and sum(view["height"] for view in spec["vconcat"]) > _PAGE_HEIGHT:
        yield from (spec | {"vconcat": [view]} for view in spec["vconcat"])
    elif facet := facet_of(spec):
        unit, height = units_of(spec)[0], spec["spec"]["height"]
        if isinstance(height, dict):
            height = height["step"] * len(unit.names(unit.channel("y")))
        panels, fit = unit.names(facet), max(_PAGE_HEIGHT // (height + _PANEL_GAP), 1)
        for start in range(0, max(len(panels), 1), fit):
            kept = panels[start : start + fit]
            rows = [row for row in unit.rows if row[facet["field"]] in kept]
            yield spec | {"data": {"values": rows}, "datasets": {}}
    else:
        yield spec


def _drawn(spec: Node, room: int, marks: list[dict[str, str]], name: str) -> Markup:
    use_screen_style(spec, room, legend=False)
    if room == _NARROW:
        spec["config"]["legend"]["orient"] = "bottom"  # that of a colour scale
    root = ElementTree.fromstring(vl_convert.vegalite_to_svg(json.dumps(spec)))
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2]
        given = element.attrib
        label, role = given.pop("aria-label", ""), given.pop("aria-roledescription", "")
        for unused in "role", "aria-hidden", "pointer-events", "font-family":
            given.pop(unused, None)
        if label.startswith(_MARK):
            given |= marks[int(label.removeprefix(_MARK))]
            if role != "line mark":  # the points on a line share its description
                given.pop("data-curve", None)
        if role in ("line mark", "area mark") and "d" in given:
            given["d"] = re.sub(r"(\.\d)\d+", r"\1", given["d"])
        if "id" in given:  # each drawing counts its gradients and clips from 0
            given["id"] = f"{name}-{given['id']}"
        for reference in "fill", "clip-path":
            if reference in given:
                given[reference] = given[reference].replace("url(#", f"url(#{name}-")
    return Markup(ElementTree.tostring(root, encoding="unicode"))  # which escapes all text
