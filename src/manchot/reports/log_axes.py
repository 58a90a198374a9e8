"""Log axes for any chart. Zeros and bands that reach below zero have no place on one."""

import math

from manchot.errors import InputError
from manchot.reports.vega import Node, Unit, units_of

_ROUNDING = 1e-12  # of the largest value: anything below is a zero that a sum has missed
_MARGIN = 1.5  # how far below the least point a band may take the axis
_MAX_TICKS = 9


def use_log_axis(spec: Node, axis: str) -> None:
    """Points at or below 0 are left out, and ranges are cut off at the end of the axis."""
    units = [unit for unit in units_of(spec) if unit.channel(axis, "quantitative")]
    ranges = [unit for unit in units if unit.channel(f"{axis}2")]
    points = [unit for unit in units if not unit.channel(f"{axis}2")]
    if not units or "vconcat" in spec:
        raise InputError(f"this chart has no numbers on its {axis} axis to put on a log scale")
    if any(unit.kind == "bar" or (unit.kind, axis) == ("area", "y") for unit in points):
        raise InputError(f"this chart is drawn from 0, so its {axis} axis cannot be a log scale")
    bands = [unit for unit in ranges if unit.kind == "area"]
    shown = _values([unit for unit in units if unit not in bands], axis)
    zero = max(map(abs, shown), default=0) * _ROUNDING
    if not (positive := [value for value in shown if value > zero]):
        raise InputError(f"nothing on this chart's {axis} axis is above 0, as a log scale needs")
    everything = [*shown, *_values(bands, axis)]
    low, high = max(min(everything), min(positive) / _MARGIN), max(everything)
    for unit in units:  # a share's band may pass 100%, where the chart's own axis ends
        high = min(high, unit.channel(axis).get("scale", {}).get("domain", [high])[-1])
    if low == high:
        low, high = low / _MARGIN, high * _MARGIN

    for unit in units:
        for field in _fields(unit, axis):
            value = f"datum.{field}"
            kept = f"{value} > {zero!r} ? {value} : null"
            change = f"clamp({value}, {low!r}, {high!r})" if unit in ranges else kept
            unit.node.setdefault("transform", []).append({"calculate": change, "as": field})
        if unit.kind == "line":  # a gap, not a line across the zeros
            unit.node["mark"]["invalid"] = "break-paths-filter-domains"
        channel = unit.channel(axis)
        channel["scale"] = {"type": "log", "domain": [low, high], "nice": False}
        if unit in ranges:
            channel["stack"] = None
    _label(units, axis, low, high)
    if len(positive) < len(shown):
        subtitle = spec["title"]["subtitle"]
        lines = [subtitle] if isinstance(subtitle, str) else subtitle
        spec["title"]["subtitle"] = [*lines, f"The log {axis} axis leaves out values of 0 or less"]


def _fields(unit: Unit, axis: str) -> list[str]:
    return [channel["field"] for name in (axis, f"{axis}2") if (channel := unit.channel(name))]


def _values(units: list[Unit], axis: str) -> list[float]:
    cells = (row[field] for unit in units for field in _fields(unit, axis) for row in unit.rows)
    return [float(cell) for cell in cells if cell is not None]


def _label(units: list[Unit], axis: str, low: float, high: float) -> None:
    """Ticks at the powers of ten, and between them if there are few. A chart's own are kept."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    for steps in (1,), (1, 2, 5), range(1, 10):
        candidates = (float(f"{step}e{power}") for power in powers for step in steps)
        if len(ticks := [tick for tick in candidates if low <= tick <= high]) >= 3:
            break
    chosen = {"values": ticks[:: -(-len(ticks) // _MAX_TICKS)]} if len(ticks) >= 3 else {}
    own: Node = next((a for unit in units if (a := unit.channel(axis).get("axis"))), {})
    digits = "~p" if own.get("format") == "%" else ",.10~g"
    for unit in units:
        unit.channel(axis)["axis"] = chosen | own | {"format": digits}
