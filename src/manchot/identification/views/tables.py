"""An identification study in words and tables."""

import math

from manchot.identification.findings import IdentificationFindings
from manchot.identification.study import IdentificationStudy
from manchot.reports.layout import Grid, count, decimals_for, with_error
from manchot.simulation.views.tables import kind_of_arms


def heading(study: IdentificationStudy) -> str:
    cases = study.problem.cases()
    arms = f"{sum(case.arms for case in cases):,} {kind_of_arms(study.problem)}"
    parts = [
        arms + (f" in {len(cases):,} groups" if len(cases) > 1 else ""),
        f"δ = {study.delta:g}",
        f"{study.threshold} threshold",
        count(study.runs, "run"),
        f"seed {study.seed}",
    ]
    return ", ".join(parts)


def _share(share: float, error: float | None) -> str:
    if share in (0, 1):
        return f"{share:.0%}"
    decimals = max(decimals_for([100 * share], 2), 1)
    return with_error(100 * share, error and 100 * error, decimals) + "%"


def ranking(findings: IdentificationFindings) -> Grid:
    rows = findings.summary().sort("pulls", maintain_order=True).to_dicts()
    decimals = decimals_for([row["pulls"] for row in rows])
    cut_short, bound = any(row["unfinished"] for row in rows), findings.lower_bound
    cells = [
        [
            str(rank),
            row["policy"],
            "≥ " * bool(row["unfinished"]) + with_error(row["pulls"], row["pulls_se"], decimals),
            "≥ " * (row["unfinished"] >= 0.5) + f"{row['pulls_median']:,.0f}",
            "≥ " * (row["unfinished"] >= 0.05) + f"{row['pulls_q95']:,.0f}",
            _share(row["wrong_arm"], row["wrong_arm_se"]),
            *[_share(row["unfinished"], row["unfinished_se"])] * cut_short,
        ]
        for rank, row in enumerate(rows, start=1)
    ]
    notes = [
        "Pulls: the mean number until a run stops; ± is one standard error. 95%: the pulls that"
        " one run in twenty exceeds. Wrong arm: runs that name an arm below the best.",
        *findings.notes,
    ]
    if bound and math.isfinite(bound):
        notes.insert(1, f"The lower bound on the mean is {bound:,.{decimals_for([bound])}f} pulls.")
    header = ["#", "Policy", "Pulls", "Median", "95%", "Wrong arm", *["Unfinished"] * cut_short]
    return Grid(header, cells, frozenset({1}), " ".join(notes))
