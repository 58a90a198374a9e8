"""A finished chart as its Vega-Lite specification, on which any chart can be restyled."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import altair as alt

from manchot.reports.layout import Chart

Node = dict[str, Any]


class Unit(NamedTuple):
    """A part of a chart that draws one kind of mark."""

    node: Node
    rows: list[Node]

    @property
    def kind(self) -> str:
        return str(self.node["mark"]["type"])

    def channel(self, name: str, kind: str = "") -> Node:
        """How a channel such as "x" shows a field, of type `kind` if given. Otherwise empty."""
        found: Node = self.node.get("encoding", {}).get(name, {})
        return found if "field" in found and kind in ("", found.get("type")) else {}

    @property
    def series(self) -> Node:
        """How colour shows which series a mark is of. Empty if it does not."""
        colour = self.channel("color", "nominal")
        return colour if colour.get("scale", {}) is not None else {}

    def names(self, channel: Node) -> list[str]:
        """The names that a channel shows, in their order if it gives one."""
        given = channel.get("scale", {}).get("domain") or channel.get("sort")
        found = given if isinstance(given, list) else (row[channel["field"]] for row in self.rows)
        return list(dict.fromkeys(found))


def facet_of(spec: Node) -> Node:
    """The channel that parts a chart into panels, or nothing."""
    facet: Node = spec.get("facet", {}).get("row") or spec.get("facet", {})
    return facet


def views_of(spec: Node) -> list[Node]:
    """The parts of a chart that have a width and a height."""
    return list(spec.get("vconcat") or [spec.get("spec", spec)])


def units_of(spec: Node, view: Node | None = None) -> list[Unit]:
    """Those of the whole chart, or of one of its views."""

    def rows_of(node: Node, inherited: list[Node]) -> list[Node]:
        if not (data := node.get("data")):
            return inherited
        rows: list[Node] = data["values"] if "values" in data else spec["datasets"][data["name"]]
        return rows

    def walk(node: Node, rows: list[Node]) -> Iterator[Unit]:
        rows = rows_of(node, rows)
        if "mark" in node:
            yield Unit(node, rows)
        for part in node.get("layer", ()):
            yield from walk(part, rows)

    views = views_of(spec) if view is None else [view]
    return [unit for each in views for unit in walk(each, rows_of(spec, []))]


def as_chart(spec: Node) -> Chart:
    kinds: Node = {"facet": alt.FacetChart, "layer": alt.LayerChart, "vconcat": alt.VConcatChart}
    kind = next((kinds[key] for key in kinds if key in spec), alt.Chart)
    datasets = spec.pop("datasets", {})  # or Altair would look through every row
    chart: Chart = kind.from_dict(spec, validate=False)
    chart.datasets = datasets
    return chart
