"""Any chart, made to read in greyscale: no series is told from another by its hue alone."""

import textwrap
from typing import NamedTuple

import numpy as np

from manchot.reports.vega import Node, Unit, units_of

_INK = "#111111"
# All dark enough to print as lines. Shapes are filled and hollow in turn: ten markers.
_COLOURS = "#111111 #d55e00 #0060a8 #008a5e #a8327f #8a6a00 #5b3fa0 #b3202c #1b7f92 #666666"
_SHAPES = ("circle", "square", "triangle-up", "diamond", "triangle-down")
_DASHES = ([1, 0], [8, 3], [2, 2], [9, 3, 2, 3], [4, 4], [14, 4], [9, 2, 2, 2, 2, 2])
_LIGHTEST = 215  # of 255, for an area that must stand out from the paper
_MARKERS = 5  # on each line
_ALL_BANDS = 0.5  # their opacities together, so that lines show where they overlap
_FEW_POINTS = 12  # each then has a marker
_FONT, _LINE_HEIGHT = 14, 18
_KEY_WIDTH, _KEY_GAP, _BELOW_AXIS = 54, 8, 64
_LONGEST_LINE = 64  # characters of a name


class _Series(NamedTuple):
    name: str
    line: Node  # the marks
    marker: Node | None


def use_print_style(spec: Node) -> None:
    """Lines get dashes and markers, areas shades from light to dark, and names are not cut."""
    config = spec.setdefault("config", {})
    sizes = {"labelFontSize": _FONT - 1, "titleFontSize": _FONT, "labelLimit": 0}
    config["axis"] = config.get("axis", {}) | sizes | {"domainColor": _INK, "tickColor": _INK}
    config["legend"] = config.get("legend", {}) | sizes
    spec["padding"] = _FONT  # long names are drawn a little wider than they are measured
    units = units_of(spec)
    lines = [unit for unit in units if unit.kind == "line"]
    for unit in units:
        colour = unit.series
        keyed = colour and colour.get("legend", True)
        if (colour and lines) or (keyed and unit.kind in ("point", "rule")):
            colour.setdefault("scale", {})["range"] = _COLOURS.split()
        elif keyed and unit.kind in ("bar", "rect"):
            names = unit.names(colour)
            levels = np.linspace(_LIGHTEST, 0, len(names)).astype(int)
            greys = [f"#{level:02x}{level:02x}{level:02x}" for level in levels]
            colour["scale"] = {"domain": names, "range": greys}
    if "vconcat" in spec:
        return
    if "facet" not in spec:
        _mark_lines(spec, units)
        return
    for unit in lines:  # the panels share Vega's own legend, which can show dashes but no markers
        if colour := unit.channel("color", "nominal"):
            scale = {"domain": unit.names(colour), "range": list(_DASHES)}
            colour["legend"] = {"title": None, "symbolType": "stroke", "symbolSize": 900}
            unit.node["encoding"]["strokeDash"] = colour | {"scale": scale}


def _style(name: str, place: int) -> _Series:
    colours = _COLOURS.split()
    colour, dashes = colours[place % len(colours)], _DASHES[place % len(_DASHES)]
    hollow = place % 2
    marker = {"type": "point", "shape": _SHAPES[place % len(_SHAPES)], "size": 75, "opacity": 1}
    marker |= {"stroke": colour, "strokeWidth": 1.3, "fill": "white" if hollow else colour}
    return _Series(name, {"stroke": colour, "strokeDash": dashes, "strokeWidth": 1.6}, marker)


def _mark_lines(spec: Node, units: list[Unit]) -> None:
    """Each series becomes a layer of its own, with a key under the chart."""
    layers, markers, key = [], [], list[_Series]()
    for unit in units:
        colour, dash = unit.channel("color", "nominal"), unit.channel("strokeDash")
        node = {name: unit.node[name] for name in ("mark", "encoding")}
        node |= {name: unit.node[name] for name in ("data", "transform") if name in unit.node}
        if unit.kind != "line" or not (by := colour or dash):
            if colour and unit.kind == "area":
                node["mark"]["opacity"] = min(0.15, _ALL_BANDS / len(unit.names(colour)))
                colour["legend"] = None
            layers.append(node)
            continue
        names = unit.names(by)
        node["encoding"] = {axis: unit.channel(axis) for axis in "xy"}
        for place, name in enumerate(names):
            series = _style(name, place)
            if not colour:  # a curve for reference: broad, grey and unmarked
                line = {
                    "stroke": "#8c8c8c",
                    "strokeWidth": 3,
                    "strokeDash": series.line["strokeDash"],
                }
                series = _Series(name, line, None)
            rows = [row for row in unit.rows if row[by["field"]] == name]
            mark = node["mark"] | series.line | {"point": False}
            layers.append(node | {"mark": mark, "data": _dataset(spec, rows)})
            if series.marker:
                marked = _marked_rows(rows, unit.channel("x"), (place + 0.5) / len(names))
                markers.append(node | {"mark": series.marker, "data": _dataset(spec, marked)})
            key.append(series)
    if key:
        for name in "mark", "encoding", "transform":
            spec.pop(name, None)
        spec["layer"] = [*layers, *markers, *_key(spec, key)]


def _dataset(spec: Node, rows: list[Node]) -> Node:
    name = f"print-{len(spec['datasets'])}"
    spec["datasets"][name] = rows
    return {"name": name}


def _marked_rows(rows: list[Node], x: Node, offset: float) -> list[Node]:
    """Evenly spread as drawn, and `offset` so that lines that coincide show both their markers."""
    if len(rows) <= _FEW_POINTS or x["type"] != "quantitative":
        return rows
    places = np.array([row[x["field"]] for row in rows], float)
    if x.get("scale", {}).get("type") == "log":
        places = np.log(np.maximum(places, places.min(where=places > 0, initial=np.inf)))
    wanted = places.min() + np.ptp(places) * (np.arange(_MARKERS) + offset) / _MARKERS
    return [rows[at] for at in np.unique(np.abs(places - wanted[:, None]).argmin(axis=1))]


def _width(text: str) -> float:
    """On the generous side, since the font is not known."""
    return _FONT * sum(1 if c.isupper() or c in "mw@%" or not c.isascii() else 0.56 for c in text)


def _key(spec: Node, key: list[_Series]) -> list[Node]:
    """Vega's legend cannot show a line and a marker together, so this one is drawn."""
    names = [textwrap.wrap(series.name, _LONGEST_LINE) or [""] for series in key]
    column = _KEY_WIDTH + 3 * _KEY_GAP + max(_width(line) for name in names for line in name)
    across = max(int(spec["width"] // column), 1)
    layers, once, y = [], _dataset(spec, [{}]), spec["height"] + _BELOW_AXIS

    def draw(mark: Node, **values: object) -> None:
        encoding = {name: {"value": value} for name, value in values.items()}
        layers.append({"data": once, "mark": mark, "encoding": encoding})

    for place, (series, name) in enumerate(zip(key, names, strict=True)):
        x = place % across * column
        draw({"type": "rule", **series.line}, x=x, x2=x + _KEY_WIDTH, y=y)
        if series.marker:
            draw(series.marker, x=x + _KEY_WIDTH / 2, y=y)
        text = {"type": "text", "align": "left", "fontSize": _FONT, "lineHeight": _LINE_HEIGHT}
        draw(text, x=x + _KEY_WIDTH + _KEY_GAP, y=y, text=name)
        if (place + 1) % across == 0:
            y += _LINE_HEIGHT * max(map(len, names[place + 1 - across : place + 1])) + 2
    return layers
