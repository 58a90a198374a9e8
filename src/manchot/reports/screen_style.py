"""Any chart, made so that its series and its names can be told apart, and fitted to a width."""

import json
import textwrap
from collections.abc import Sequence

from manchot.reports.labels import short_labels, text_width
from manchot.reports.palette import COLOURS, INK, PAPER, dashes
from manchot.reports.vega import Node, Unit, facet_of, units_of, views_of

FONT = 12
_CHARACTER = 6.6  # pixels, on average
_SPARE = 1.1  # pixels a character, since a reader's font may be wider than the one measured
_NAME, _NARROW_NAME = 44, 18  # characters on a line
_NARROW = 400  # pixels
_NUMBER_AXIS, _TWO_LINES, _CELL_TEXT, _SHORT_CELL_TEXT = 62, 24, 44, 28  # pixels that each needs
_LEGEND_ROWS = 21


def use_screen_style(spec: Node, room: int = 880, legend: bool = True) -> None:
    """`room` is the width in pixels for the plot with its axes."""
    spec["padding"] = dict.fromkeys(("left", "top", "right", "bottom"), 8)
    for view in views_of(spec):
        _fit(spec, view, room)
    if facet := facet_of(spec):
        names = units_of(spec)[0].names(facet)
        labels = short_labels(names, int(spec["spec"]["width"] / (_CHARACTER + _SPARE)))
        facet.setdefault("header", {})["labelExpr"] = _lookup(spec, names, [*labels.values()])
    for view in views_of(spec):
        _tell_series_apart(spec, view, legend)
    for unit in () if legend else units_of(spec):
        for channel in filter(None, (unit.series, unit.channel("strokeDash"))):
            channel["legend"] = None


def is_numbered(names: Sequence[str]) -> bool:
    """Lines that outnumber the colours carry their number in the legend."""
    return len(names) > len(COLOURS)


def _lookup(spec: Node, names: list[str], values: Sequence[object], of: str = "datum.value") -> str:
    """An expression for a name's value. Names go in a parameter, so they are never code."""
    params = spec.setdefault("params", [])
    table = f"lookup_{len(params)}"
    params.append({"name": table, "value": [names, list(values)]})
    return f"{table}[1][indexof({table}[0], {of})]"


def _pad(spec: Node, side: str, characters: int) -> None:
    spec["padding"][side] = max(spec["padding"][side], round(4 + _SPARE * characters))


def _fit(spec: Node, view: Node, room: int) -> None:
    units = units_of(spec, view)
    longest, margin = _NAME if room > _NARROW else _NARROW_NAME, float(_NUMBER_AXIS)
    if rows := _labelled(units, "y"):
        names, height = rows[0].names(rows[0].channel("y")), view["height"]
        step = height["step"] if isinstance(height, dict) else height / max(len(names), 1)
        lines = 2 if step >= _TWO_LINES and room <= _NARROW else 1
        widest = _label(spec, rows, "y", longest, lines)
        _pad(spec, "left", widest)
        margin = widest * _CHARACTER + (36 if rows[0].channel("y").get("title") else 16)
    view["width"] = width = min(view["width"], int(room - margin))
    if columns := _labelled(units, "x"):
        names = columns[0].names(columns[0].channel("x"))
        step = width / max(len(names), 1)
        is_level = max(map(text_width, names), default=0) * _CHARACTER < step
        angle = 0 if is_level else -40 if step >= _CELL_TEXT and room > _NARROW else -90
        widest = _label(spec, columns, "x", 30, 1, labelAngle=angle, labelOverlap=step < FONT)
        if angle:
            _pad(spec, columns[0].channel("x")["axis"].get("orient", "bottom"), widest)
        for figures in (unit for unit in units if unit.kind == "text" and rows):  # of a heat map
            if step < _CELL_TEXT:
                figures.channel("text")["format"] = ".0%"
            if step < _SHORT_CELL_TEXT:
                view["layer"].remove(figures.node)
    for unit in units:
        if (x := unit.channel("x", "quantitative")) and room <= _NARROW:
            if (axis := x.setdefault("axis", {})) is not None:
                axis |= {"tickCount": 4, "labelOverlap": "greedy", "labelSeparation": 6}
            if title := x.get("title"):
                parts = [title] if isinstance(title, str) else title
                fits = int(width / _CHARACTER) + 6
                x["title"] = [line for part in parts for line in textwrap.wrap(part, fits)]


def _labelled(units: list[Unit], axis: str) -> list[Unit]:
    return [
        unit
        for unit in units
        if (channel := unit.channel(axis, "nominal")) and channel.get("axis", {}) is not None
    ]


def _label(spec: Node, units: list[Unit], axis: str, width: int, lines: int, **more: object) -> int:
    """Labels an axis of names, and returns the longest line's length.

    A column such as `target_label` gives other words to show for those in `target`.
    """
    channel = units[0].channel(axis)
    names, field = units[0].names(channel), channel["field"]
    given = {row[field]: str(row.get(f"{field}_label", row[field])) for row in units[0].rows}
    texts = [given.get(name, name) for name in names]
    short = short_labels(texts, width * lines - 2 * (lines - 1))
    labels = [_halves(short[text], width) if lines > 1 else [short[text]] for text in texts]
    look = {"labelExpr": _lookup(spec, names, labels), "labelLimit": 0, **more}
    if lines > 1:
        lift = [-FONT / 2 * (len(label) - 1) for label in labels]
        look |= {"labelLineHeight": FONT, "labelOffset": {"expr": _lookup(spec, names, lift)}}
    for unit in units:
        unit.channel(axis)["axis"] = unit.channel(axis).get("axis", {}) | look
    return max((text_width(line) for label in labels for line in label), default=0)


def _halves(text: str, width: int) -> list[str]:
    if text_width(text) <= width:
        return [text]
    middle = len(text) // 2
    gaps = [at + 1 for at, each in enumerate(text) if each in " …" and abs(at - middle) <= 4]
    at = min(gaps, key=lambda gap: abs(gap - middle), default=middle)
    return [text[:at], text[at:]]


def _tell_series_apart(spec: Node, view: Node, has_legend: bool) -> None:
    units = units_of(spec, view)
    keyed = [unit for unit in units if unit.series.get("legend", {}) is not None and unit.series]
    if not keyed:
        return
    names = keyed[0].names(keyed[0].series)
    labels = list(short_labels(names, _NAME).values())
    legend: Node = {"labelLimit": 0, "symbolLimit": 0, "columns": -(-len(names) // _LEGEND_ROWS)}
    if lines := [unit for unit in keyed if unit.kind == "line"]:
        patterns = dashes(len(names))
        legend |= {"symbolDash": {"expr": _lookup(spec, names, patterns)}, "symbolSize": 800}
        legend |= {"symbolStrokeWidth": 2, "clipHeight": FONT}
        for unit in lines:
            name = f"datum[{json.dumps(unit.series['field'])}]"
            unit.node["mark"]["strokeDash"] = {"expr": _lookup(spec, names, patterns, name)}
        if is_numbered(names):
            labels = [f"{place + 1}  {label}" for place, label in enumerate(labels)]
            for band in (unit for unit in keyed if unit.kind == "area"):
                band.node["mark"]["opacity"] = 0.08  # or together they would hide the lines
            _number(view, lines[0], names)
    if has_legend:
        _pad(spec, "right", max(map(text_width, labels), default=0) * legend["columns"])
    legend["labelExpr"] = _lookup(spec, names, labels)
    for unit in keyed:
        unit.series["legend"] = unit.series.get("legend", {}) | legend


def _number(view: Node, line: Unit, names: list[str]) -> None:
    """Each line's number sits on it at a place of its own, away from the floor that lines share."""
    field, y = line.series["field"], line.channel("y")["field"]
    numbers = {name: place + 1 for place, name in enumerate(names)}
    shown = {"field": "number", "type": "quantitative"}
    by_line = {"groupby": [field]}
    height = f"datum[{json.dumps(y)}]"
    transform = [
        *line.node.get("transform", []),
        {"filter": f"isValid({height})"},
        {"joinaggregate": [{"op": op, "field": y, "as": op} for op in ("min", "max")], **by_line},
        {"filter": f"datum.max <= 0 || {height} >= 0.3 * datum.max"},
        {"window": [{"op": "row_number", "as": "nth"}], **by_line},
        {"joinaggregate": [{"op": "count", "as": "points"}], **by_line},
        {
            "lookup": field,
            "from": {
                "data": {"values": [{"name": name, "number": n} for name, n in numbers.items()]},
                "key": "name",
                "fields": ["number"],
            },
        },
        {"filter": f"datum.nth == ceil(datum.points * (datum.number - 0.5) / {len(names)})"},
    ]
    source = {key: line.node[key] for key in ("data",) if key in line.node}
    at = {axis: line.channel(axis) for axis in "xy"}
    disc = {"type": "point", "size": 290, "fill": PAPER, "opacity": 1, "strokeWidth": 1.5}
    text = {"type": "text", "fontSize": FONT, "color": INK}
    if "layer" not in view:
        view["layer"] = [
            {key: view.pop(key) for key in ("mark", "encoding", "transform") if key in view}
        ]
    view["layer"] += [
        source | {"transform": transform, "mark": disc, "encoding": at | {"color": line.series}},
        source | {"transform": transform, "mark": text, "encoding": at | {"text": shown}},
    ]
