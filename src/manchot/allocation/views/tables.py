"""Advice as a sentence and a table."""

import numpy as np

from manchot.allocation.advice import MIN_AMOUNTS, Advice, Verdict
from manchot.allocation.rows import Flags, quoted_names
from manchot.reports.layout import Grid, Marks, chance, count, decimals_for

_NONE = "–"


def _amount(advice: Advice, value: float) -> str:
    shown = value * 100 if advice.is_binary else value
    digits = np.format_float_positional(shown, 3, fractional=False, trim="-")
    return f"{digits} percentage points" if advice.is_binary else digits


def _arms_that_have(advice: Advice, which: Flags) -> str:
    names = [advice.arms[arm] for arm in np.flatnonzero(which)]
    return f"{quoted_names(names)} {'have' if names[1:] else 'has'}"


def _by_period(advice: Advice) -> str:
    """How the arms were compared, or nothing if it was in total."""
    if not (periods := advice.periods):
        return ""
    return f"compared by period ({count(periods.number, 'period')} of {periods.column!r})"


def sentence(advice: Advice) -> str:
    how = _by_period(advice) if advice.verdict is not Verdict.NO_OVERLAP else ""
    return f"{_verdict(advice)} The arms were {how}." if how else _verdict(advice)


def _no_overlap(advice: Advice) -> str:
    whole = "whole " if advice.periods and advice.periods.overlaps_in_part else ""
    if advice.leader is None:
        reason = f"no two arms ran in the same {whole}period"
    else:
        reason = (
            f"{_arms_that_have(advice, advice.is_apart)} no {whole}period in common with the rest"
        )
    return (
        f"Not enough evidence: {reason}, so a better arm cannot be told from a better time. "
        "Run the arms side by side."
    )


def _verdict(advice: Advice) -> str:
    if not advice.counts.pulls.any():
        return "Not enough evidence: no arm has any data yet."
    if advice.verdict is Verdict.NO_DATA:
        arms = _arms_that_have(advice, advice.counts.pulls == 0)
        return f"Not enough evidence: {arms} no data yet."
    if advice.leader is None or advice.probability_close is None:
        return _no_overlap(advice)
    leader, place = f'"{advice.leader}"', advice.arms.index(advice.leader)
    if advice.verdict is Verdict.TOO_FEW:
        if advice.is_binary:
            return (
                f"Not enough evidence: {leader} leads, but with so few events its lead rests on "
                "the flat prior, so collect more data or give a prior."
            )
        arms = _arms_that_have(advice, advice.evidence.pulls < MIN_AMOUNTS)
        beside = " beside other arms" if advice.periods else ""
        return f"Not enough evidence: {arms} fewer than {MIN_AMOUNTS} rewards{beside}."
    figures = advice.figures()
    best = chance(figures["probability_best"][place])
    if advice.verdict is Verdict.BEST:
        return f"Enough evidence to choose {leader}: its probability of being best is {best}."
    if advice.verdict is Verdict.CLOSE_ENOUGH:
        return (
            f"Enough evidence to settle for {leader}, though it is not a clear winner: the "
            f"probability that no arm beats it by more than {_amount(advice, advice.margin)} is "
            f"{chance(advice.probability_close)}."
        )
    level, estimates = advice.options.level, figures["estimate"]
    is_tied = (estimates == estimates[place]).sum() > 1
    standing = f"{'shares' if is_tied else 'has'} the best estimate"
    short = "just short" if level - figures["probability_best"][place] < 0.001 else "short"
    return (
        f"Not enough evidence yet: {leader} {standing}, but its probability of being "
        f"best is {best}, {short} of {level * 100:g}%, and choosing it now has an "
        f"expected loss of {_amount(advice, figures['expected_loss'][place])}."
    )


def basis(advice: Advice) -> str:
    options = advice.options
    if advice.is_binary:
        prior = "Beta({:g}, {:g}) prior".format(*options.beta_prior())
    elif options.prior_weight:
        prior = f"prior mean {options.prior_mean:g} with weight {options.prior_weight:g}"
    else:
        prior = "flat prior"
    trials = count(sum(advice.counts.pulls.tolist()), "trial")
    arms = count(len(advice.arms), "arm")
    parts = f"{arms}, {trials}", _by_period(advice), f"{options.better} is better", prior
    return "; ".join(filter(None, parts))


def leader_marks(advice: Advice) -> Marks:
    """In the first column of `arms_table`."""
    if advice.leader is None:
        return Marks()
    place, estimates = advice.arms.index(advice.leader), advice.figures()["estimate"]
    is_level = (estimates == estimates[place]) & (advice.counts.pulls > 0) & ~advice.is_apart
    tied = [(int(arm), 0) for arm in np.flatnonzero(is_level) if arm != place]
    note = "Bold: the leader, which has the best estimate" + " so far" * (not advice.enough)
    return Marks([(place, 0)], tied, f"{note}." + " Underlined: level with it." * bool(tied))


def arms_table(advice: Advice) -> Grid:
    counts, figures = advice.counts, advice.figures()
    unit, sign = (100, "%") if advice.is_binary else (1, "")
    decimals = decimals_for([float((figures["high"] - figures["low"]).min() * unit)], 2)

    def shown(name: str, more: int = 0) -> list[str]:
        values = figures[name] * unit
        return [
            _NONE if np.isnan(each) else f"{each:,.{decimals + more}f}{sign}" for each in values
        ]

    columns = {"Arm": advice.arms, "Trials": [f"{n:,}" for n in counts.pulls]}
    if advice.is_binary:
        places = 2 if (counts.total % 1).any() else 0
        columns["Successes"] = [f"{n:,.{places}f}" for n in counts.total]
    if advice.periods:
        columns["Periods"] = [f"{n:,}" for n in advice.periods.shared]
    ends = zip(shown("low"), shown("high"), strict=True)
    columns |= {
        "Estimate": shown("estimate"),
        f"{advice.options.level * 100:g}% interval": [f"{low} to {high}" for low, high in ends],
        "P(best)": [
            _NONE if np.isnan(each) else chance(each) for each in figures["probability_best"]
        ],
        "Expected loss": shown("expected_loss", 1),
        "Next share": [f"{value:.1%}" for value in figures["share"]],
    }
    if "next_batch" in figures:
        columns["Next batch"] = [f"{n:,}" for n in figures["next_batch"]]
    adjusted = (
        "Trials are the table's own; an estimate is for an arm that ran in every period, so it may "
        "differ from the plain average. "
    )
    note = (
        f"{basis(advice)}. {adjusted if advice.periods else ''}"
        "Expected loss is what choosing an arm gives up per trial, against the "
        "best. Checking often and stopping as soon as the evidence is enough names false winners "
        "more often than one planned look does."
    )
    return Grid(
        list(columns), [list(row) for row in zip(*columns.values(), strict=True)], note=note
    )
