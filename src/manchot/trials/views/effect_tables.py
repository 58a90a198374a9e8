"""Each arm's effect against the control, as tables."""

from collections.abc import Mapping, Sequence
from typing import Any

from manchot.reports.layout import Grid, decimals_for
from manchot.trials.design import Design
from manchot.trials.effects.table import benefit_sign
from manchot.trials.periods import periods_of
from manchot.trials.views.design_words import listed, percent

Row = Mapping[str, Any]
_OF = {"binary": "Risks and odds are of the outcome 1. ", "ordinal": "Odds are of a higher level. "}


def measure_name(row: Row) -> str:
    return str(row["measure"]).replace("_", " ").capitalize()


def _number(row: Row, value: float) -> str:
    if row["measure"].endswith("ratio"):
        return f"{value:,.{min(decimals_for([value]), 4)}f}"
    width = row["high"] - row["low"] if row["low"] is not None else value
    decimals = (
        3 if row["measure"] == "risk_difference" and not 0 < width < 0.02 else decimals_for([width])
    )
    return f"{round(value, decimals) + 0.0:,.{decimals}f}"


def _interval(row: Row, prefix: str = "") -> str:
    low, high = row[f"{prefix}low"], row[f"{prefix}high"]
    if low is None:
        return ""
    return f"{_number(row, low)} to {'∞' if high is None else _number(row, high)}"


def with_interval(row: Row, prefix: str = "") -> str:
    value, interval = row[f"{prefix}estimate"], _interval(row, prefix)
    if not interval:
        return "" if value is None else _number(row, value)
    return f"{'∞' if value is None else _number(row, value)} ({interval})"


def _p(value: float | None) -> str:
    return "" if value is None else "<0.0001" if value < 1e-4 else f"{value:.4f}"


def _grid(rows: Sequence[Row], columns: Mapping[str, list[str]], notes: list[str]) -> Grid:
    named = {"Arm": [row["arm"] for row in rows], "Measure": list(map(measure_name, rows))}
    measure = named.pop("Measure")[0] if len(set(named["Measure"])) == 1 else "Estimate"
    named |= {title.format(measure): cells for title, cells in columns.items() if any(cells)}
    text = {place for place, title in enumerate(named) if title in ("Arm", "Measure", "Method")}
    cells = [list(row) for row in zip(*named.values(), strict=True)]
    return Grid(list(named), cells, frozenset(text), " ".join(notes))


def _notes(design: Design, found: Row) -> list[str]:
    rows, side = found["effects"], "higher" if benefit_sign(design) > 0 else "lower"
    notes = [
        f"{_OF.get(design.outcome, '')}A {side} value favours the arm.",
        "p is two-sided, for no effect.",
    ]
    has_periods = periods_of(design, found["patients"])[-1] > 0
    within = ["periods of enrolment"] * bool(has_periods)
    within += [f"strata of {listed(design.strata)}"] if design.strata else []
    if within:
        notes.append(f"Arms are compared within {listed(within)}.")
    if design.covariates:
        notes.append(f"Covariates: {listed(design.covariates)}, where the method names them.")
    if design.is_adaptive and found["analysis"] == "pooled":
        notes.append("A pooled analysis allows for neither the adaptive allocation nor a drift.")
    if any(row["low"] is None for row in rows):
        notes.append("A blank is a figure that these data are too few, or too one-sided, to give.")
    if len(design.looks) > 1 and (design.stopping.spending or design.stopping.superiority):
        notes.append("These figures do not allow for repeated looks.")
    return notes


def effect_grids(design: Design, found: Row) -> list[tuple[str, Grid]]:
    """The plain effects, then those that allow for stopping and for several arms."""
    if not (rows := found["effects"]):
        return []
    columns = {
        "{} (95%)": [with_interval(row) for row in rows],
        "p": [_p(row["p_value"]) for row in rows],
        "Margin": ["" if row["margin"] is None else _number(row, row["margin"]) for row in rows],
        "One-sided p at it": [_p(row["margin_p"]) for row in rows],
        "Patients": [f"{row['patients']:,}" for row in rows],
        "Method": [row["method"] for row in rows],
    }
    grids = [(f"Effects against {rows[0]['against']}", _grid(rows, columns, _notes(design, found)))]
    claim = "non-inferiority" if design.non_inferiority else "a benefit"
    if ended := [row for row in rows if row["stagewise_p"] is not None]:
        columns = {
            "{} (95%)": [with_interval(row, "stagewise_") for row in ended],
            "One-sided p": [_p(row["stagewise_p"]) for row in ended],
        }
        note = (
            "Stopping when an arm looks good overstates its effect. These median-unbiased estimates"
            f" allow for the earlier looks, by the stagewise ordering; p is for {claim}."
        )
        if found["look"] == 1:
            note += " A first look has none before it, so nothing is adjusted."
        grids.append(("Allowing for early stopping", _grid(ended, columns, [note])))
    if joint := [row for row in rows if row["simultaneous_low"] is not None]:
        assert design.alpha
        columns = {
            f"{{}} (simultaneous {percent(1 - 2 * design.alpha)})": [
                _interval(row, "simultaneous_") for row in joint
            ],
            "Adjusted one-sided p": [_p(row["adjusted_p"]) for row in joint],
        }
        note = (
            f"By {design.correction.capitalize()}'s method, over {len(design.arms) - 1} comparisons"
            f"; the design's α for {claim} is {design.alpha:g}."
        )
        grids.append(("Allowing for several arms", _grid(joint, columns, [note])))
    return grids
