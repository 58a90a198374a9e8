"""The sentences that open the report of a ranking or a sweep."""

from collections.abc import Mapping
from typing import Any

from manchot._jit.compilation import Floats
from manchot.reports.layout import count, decimals_for, with_error
from manchot.reports.words import in_words, quoted
from manchot.simulation.findings import estimate
from manchot.simulation.sweeps import SweepFindings
from manchot.simulation.views.marks import best_and_ties, compares_values, lowest

_FEW_RUNS = 10


def _with_error(value: float, error: float | None) -> str:
    """With enough decimals for the error's first digit, within reason."""
    decimals = decimals_for([value])
    return with_error(value, error, decimals + (decimals_for([error or 0], 1) > decimals))


def mean_in_words(losses: Floats) -> str:
    """Such as "12.3 ± 0.4 on average over 100 runs"."""
    mean, error = estimate("mean", losses).values()
    shown = _with_error(round(mean, 9) + 0.0, error)
    runs = count(losses.shape[1], "run") + (" of each group" if len(losses) > 1 else "")
    return f"{shown} {'in' if error is None else 'on average over'} {runs}"


def how_sure(losses: Mapping[str, Floats]) -> str:
    """Whether the lowest mean's lead is real. The keys are names, ready to show."""
    best, tied = best_and_ties(losses)
    runs, others = losses[best].shape[1], len(losses) - 1
    if not others:
        single = ", and one run says nothing of how much it varies" if runs == 1 else ""
        return f"Nothing was compared with it{single}."
    if runs == 1:
        return "One run cannot tell a real lead from luck."
    allowing = f", allowing for picking the best of {others + 1:,}" if others > 1 else ""
    rough = f", though {runs} runs are a rough guide" if runs < _FEW_RUNS else ""
    level = f"at 95% confidence{allowing}{rough}"
    if tied:
        tied.sort(key=lambda name: losses[name].mean())
        worse = others - len(tied)
        rest = f"; {count(worse, 'other')} did clearly worse" if worse else ""
        return f"These runs cannot tell {in_words([best, *tied])} apart{rest} ({level})."
    second = min((name for name in losses if name != best), key=lambda name: losses[name].mean())
    gap, error = estimate("gap", losses[second] - losses[best]).values()
    return (
        f"Its lead is clear ({level}): the next best, {second}, was {_with_error(gap, error)}"
        " behind, where ± is one standard error."
    )


def _ranked(losses: Mapping[str, Floats], lost: str) -> str:
    first = lowest(losses)
    had = f"{'shared' if first[1:] else 'had'} the lowest regret ({lost} lost):"
    if len(losses) == 1:
        had = f"had a regret ({lost} lost) of"
    return f"{in_words(first)} {had} {mean_in_words(losses[first[0]])}. {how_sure(losses)}"


def ranking_answer(regrets: Mapping[str, Floats], lost: str = "reward") -> str:
    return _ranked({quoted(label): each for label, each in regrets.items()}, lost)


def sweep_answer(findings: SweepFindings, lost: str = "reward") -> str:
    """The best value where there is one to choose; otherwise the best policy at each value."""
    name, values = findings.parameter, findings.values
    at = {value: findings.regrets_at(value) for value in values}
    if compares_values(findings):
        swept = findings.swept_policies()
        entries = {
            quoted(label) + (f" at {name} = {value}" if label in swept else ""): each
            for value, regrets in at.items()
            for label, each in regrets.items()
        }
        return _ranked(entries, lost)
    leads: dict[str, list[Any]] = {}
    for value, regrets in at.items():
        for label in lowest(regrets):
            leads.setdefault(quoted(label), []).append(value)
    if always := [label for label, where in leads.items() if len(where) == len(values)]:
        had = "shared" if always[1:] else "had"
        found = (
            f"{in_words(always)} {had} the lowest regret ({lost} lost) at every value of {name}."
        )
    else:
        parts = [f"{label} at {in_words(where)}" for label, where in leads.items()]
        found = f"The lowest regret ({lost} lost) varied with {name}: {'; '.join(parts)}."
    if findings.study.runs == 1:
        return f"{found} One run cannot tell a real lead from luck."
    clear = [value for value, regrets in at.items() if not best_and_ties(regrets)[1]]
    where = "at every value" if clear else "at no value"
    if 0 < len(clear) < len(values):
        where = f"only at {in_words(clear)}"
    runs = count(findings.study.runs, "run")
    return f"{found} The lead is clear {where} ({runs}, at 95% confidence for each value)."
