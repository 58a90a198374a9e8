"""Which entry of a table is best, and which cannot be told from it."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from manchot._jit.compilation import Floats
from manchot.reports.layout import Grid, Marks
from manchot.simulation.findings import estimate
from manchot.simulation.sweeps import SweepFindings

Key = TypeVar("Key")
_LEVEL = 0.05
_ROUNDING = 1e-12
_LABEL_COLUMN, _FIGURE_COLUMN = 1, 2  # in every ranking


def lowest(losses: Mapping[str, Floats]) -> list[str]:
    """Those that share the lowest mean."""
    least = min(each.mean() for each in losses.values())
    return [name for name, each in losses.items() if each.mean() - least <= _ROUNDING * abs(least)]


def best_and_ties(losses: Mapping[Key, Floats]) -> tuple[Key, list[Key]]:
    """By two-sided paired t-tests on losses[group, run]. One run ties only by being equal.

    The best was picked after the fact, so the level is divided among its rivals (Bonferroni).
    """
    from scipy.special import stdtrit

    best = min(losses, key=lambda label: losses[label].mean())
    groups, runs = losses[best].shape
    level = _LEVEL / max(len(losses) - 1, 1)
    critical = stdtrit(groups * (runs - 1), 1 - level / 2) if runs > 1 else 0

    def ties(label: Key) -> bool:
        gap, error = estimate("gap", losses[label] - losses[best]).values()
        return bool(gap <= critical * (error or 0) + _ROUNDING * abs(losses[best].mean()))

    return best, [label for label in losses if label != best and ties(label)]


def _note(runs: int, where: str = "") -> str:
    if runs == 1:
        return f"Bold: the lowest{where}. Underlined: equal to it; one run allows no test."
    return (
        f"Bold: the lowest mean{where}. Underlined: not told apart from it by a paired t-test at"
        f" the {_LEVEL:.0%} level, corrected for the number of rivals."
    )


def mark_ranking(
    grid: Grid, losses: Mapping[str, Floats], cut_short: Collection[str] = ()
) -> tuple[Grid, Marks]:
    """The means of those `cut_short` are too low by an unknown amount, so they earn no mark."""
    best, tied = best_and_ties(losses)
    if best in cut_short:
        return grid, Marks()
    cells = {row[_LABEL_COLUMN]: (place, _FIGURE_COLUMN) for place, row in enumerate(grid.rows)}
    ties = [cells[label] for label in tied if label not in cut_short]
    return grid, Marks([cells[best]], ties, _note(losses[best].shape[1]))


def compares_values(findings: SweepFindings) -> bool:
    """Whether a value is to be chosen. A horizon or a problem is given, and a policy is chosen."""
    name, study = findings.parameter, findings.study
    is_given = name in type(study).model_fields or name.startswith(("problem.", "channels."))
    return not is_given or len(study.policies) == 1


def sweep_leaders(findings: SweepFindings) -> tuple[list[tuple[Any, str]], list[tuple[Any, str]]]:
    """The best (value, label) pairs and their ties: for each policy, or else at each value."""
    at = {value: findings.regrets_at(value) for value in findings.values}
    contests = [[(value, label) for label in findings.study.policies] for value in at]
    if compares_values(findings):
        contests = [[(value, label) for value in at] for label in findings.swept_policies()]
    best, tied = [], list[tuple[Any, str]]()
    for pairs in contests:
        first, others = best_and_ties({(v, label): at[v][label] for v, label in pairs})
        best.append(first)
        tied += others
    return best, tied


def mark_sweep_report(findings: SweepFindings) -> Marks:
    """`sweep_leaders`, in a table with a row per value."""
    labels, values = list(findings.study.policies), findings.values
    best, tied = (
        [(values.index(value), labels.index(label) + 1) for value, label in pairs]
        for pairs in sweep_leaders(findings)
    )
    where = " of each swept policy" if compares_values(findings) else " at each value"
    return Marks(best, tied, _note(findings.study.runs, where))


def mark_sweep(grid: Grid, findings: SweepFindings) -> tuple[Grid, Marks]:
    """Policies are compared at each value. They become the rows if that makes a narrower table."""
    columns = {label: place for place, label in enumerate(findings.study.policies, start=1)}
    best, tied = [], list[tuple[int, int]]()
    for row, value in enumerate(findings.values):
        first, others = best_and_ties(findings.regrets_at(value))
        best.append((row, columns[first]))
        tied += [(row, columns[label]) for label in others]
    if len(columns) > len(findings.values):
        (name, value, *values), *rows = map(list, zip(grid.header, *grid.rows, strict=True))
        grid = grid._replace(header=["", f"{name} = {value}", *values], rows=rows)
        best, tied = ([(column - 1, row + 1) for row, column in each] for each in (best, tied))
    return grid, Marks(best, tied, _note(findings.study.runs, " at each value"))
