"""The sentences that open an analysis. They stand apart, as effects are slow to import."""

from collections.abc import Mapping
from typing import Any

from manchot.reports.layout import chance
from manchot.reports.words import in_words, quoted
from manchot.trials.design import Design
from manchot.trials.effects.table import benefit_sign
from manchot.trials.views.effect_tables import measure_name, with_interval
from manchot.trials.views.tables import interim_sentence


def interim_answer(design: Design, found: Mapping[str, Any]) -> str:
    return f"{interim_sentence(design, found)} {_evidence(design, found)}"


def _evidence(design: Design, found: Mapping[str, Any]) -> str:
    """Every arm's effect, so that none is picked for looking best."""
    effects = found["effects"]
    rows = [row for row in effects if row["measure"] == effects[0]["measure"]]
    if not any(row["low"] is not None for row in rows):
        known = [arm for arm in found["arms"] if arm["probability_best"] is not None]
        if effects or not known or not found["outcomes"]:
            return "The data do not yet give an interval for any effect."
        arm = max(known, key=lambda arm: arm["probability_best"])
        best = chance(arm["probability_best"])
        return f"The highest probability of being best is {best}, for {quoted(arm['arm'])}."
    is_adjusted = all(row["stagewise_low"] is not None for row in rows)
    sizes = [
        f"{with_interval(row, 'stagewise_' * is_adjusted) or 'unknown'} for {quoted(row['arm'])}"
        for row in rows
    ]
    ignored = ["repeated looks"] * (len(design.looks) > 1 and not is_adjusted)
    ignored += ["several arms"] * (len(rows) > 1)
    caveat = f", which does not allow for {' or '.join(ignored)}" if ignored else ""
    adjusted = ", adjusted for the looks" * (is_adjusted and found["look"] > 1)
    return (
        f"Against {quoted(rows[0]['against'])}, the {measure_name(rows[0]).lower()} is"
        f" {in_words(sizes)}; {'higher' if benefit_sign(design) > 0 else 'lower'} is better, and"
        f" brackets hold the 95% interval{adjusted}{caveat}."
    )
