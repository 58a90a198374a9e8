"""The sentences that open the reports of simulated and calibrated trials."""

from collections.abc import Mapping, Sequence
from typing import Any

from manchot.reports.words import quoted
from manchot.trials.design import Design
from manchot.trials.evaluation import Figures
from manchot.trials.views.tables import calibration_sentence, shown


def _rate(row: Mapping[str, Any], name: str) -> str:
    return shown(row[name], row[f"{name}_se"], True)


def _highest(rows: Sequence[Mapping[str, Any]], name: str) -> str:
    return _rate(max(rows, key=lambda row: row[name]), name)


def _power(rows: Sequence[Figures]) -> str:
    ranked = sorted((row for row in rows if row["power"] is not None), key=lambda r: r["power"])
    ends = [f"{_rate(row, 'power')} in scenario {quoted(row['scenario'])}" for row in ranked]
    if not ends:
        return "unknown, as no scenario has one best arm"
    return f"from {ends[0]} to {ends[-1]}" if ends[1:] else ends[0]


def simulation_answer(names: Sequence[str], found: Mapping[str, list[Figures]], how: str) -> str:
    """Of the designs as written. `how` says where the figures come from."""
    powers, errors = [], []
    for name in names:
        rows = [row for row in found["results"] + found["added_null"] if row["design"] == name]
        drift = next(row for row in found["drift"] if row["design"] == name)
        whose = f"for {quoted(name)}, " if names[1:] else ""
        powers.append(whose + _power(rows))
        errors.append(
            f"{whose}{_highest(rows, 'false_positives')} in the worst scenario tried, and"
            f" {_rate(drift, 'drifting')} if outcomes drift"
        )
    verb = "is:" if names[1:] else "is"
    return (
        f"Power, the chance of finding for the best arm, {verb} {'; '.join(powers)}. The chance of"
        f" a false claim {verb} {'; '.join(errors)} ({how[0].lower()}{how[1:]})."
    )


def calibration_answer(design: Design, found: Mapping[str, Any], runs: int) -> str:
    rows = found["results"]
    return (
        f"{calibration_sentence(design, found)}. In a check on {runs:,} fresh trials for each null,"
        f" the highest rate was {_highest(rows, 'false_positives')}, and"
        f" {_highest(rows, 'drifting')} with drift."
    )
