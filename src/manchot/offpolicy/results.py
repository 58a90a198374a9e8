"""What `evaluate` and `train` give."""

import copy
from typing import Any, NamedTuple

import polars as pl

from manchot.errors import Message, Option
from manchot.live.bandit import Bandit
from manchot.offpolicy.estimators import TargetEstimate
from manchot.offpolicy.logged import LoggedDecisions
from manchot.offpolicy.propensities import ASSUMPTION
from manchot.offpolicy.views import tables as evaluation_tables
from manchot.offpolicy.views.answers import answer
from manchot.reports.inputs import InputFile
from manchot.reports.layout import Chart, Grid, Page, Section, count, paragraphs
from manchot.reports.presentable import Presentable
from manchot.reports.reproduction import Call, steps
from manchot.version import __version__


def _frame(rows: list[dict[str, Any]], **keys: type) -> pl.DataFrame:
    schema = keys | dict.fromkeys(TargetEstimate._fields, float)
    schema |= {"rows": int, "rounds": int, "warnings": str}
    return pl.DataFrame([row | {"warnings": "; ".join(row["warnings"])} for row in rows], schema)


class Provenance(NamedTuple):
    """How to make an evaluation again, and what a report shows in place of paths."""

    call: Call
    files: list[InputFile]
    labels: dict[str, str]


class Evaluation(Presentable):
    """What `evaluate` found. Read `warnings` before the figures.

    `estimates` has each target's figures under its label, `logged` is the log's own mean reward,
    `by_position` has them position by position, and `notes` say what was left out of the table.
    """

    tables = ("summary", "positions")
    charts = ("values",)

    def __init__(
        self,
        log: LoggedDecisions,
        estimates: dict[str, TargetEstimate],
        by_position: dict[str, dict[int, TargetEstimate]],
        spec: dict[str, Any],
        notes: list[str],
        provenance: Provenance,
    ) -> None:
        self._provenance = provenance
        self.estimates, self.spec = estimates, spec
        self.by_position, self.notes = by_position, notes
        self.assumptions = [ASSUMPTION] if spec.get("estimate_propensities") else []
        self.rows, self.pending, self.arms = len(log), log.pending, log.names
        known = (found.logged for found in estimates.values() if found.rows == len(log))
        self.logged = next(known, None) or float(log.rewards.mean())
        self.reward_range = log.reward_range
        self.warnings = self.assumptions + [
            f"{target}: {warning}"
            for target, found in estimates.items()
            for warning in found.warnings
        ]
        if log.is_range_assumed:
            assumed = "the intervals take rewards to lie from {:g} to {:g}".format(
                *log.reward_range
            )
            self.warnings.append(
                Message(assumed, "; if others were possible, give ", Option("reward_range"))
            )

    def _row(self, found: TargetEstimate) -> dict[str, Any]:
        return found._asdict() | {"warnings": [*self.assumptions, *found.warnings]}

    def _positions(self, target: str) -> list[dict[str, Any]]:
        found = self.by_position.get(target, {})
        return [{"position": position, **self._row(each)} for position, each in found.items()]

    def _results(self) -> list[dict[str, Any]]:
        return [
            {"target": target, **self._row(found), "positions": self._positions(target)}
            for target, found in self.estimates.items()
        ]

    def summary(self) -> pl.DataFrame:
        """One row per target, in the order given."""
        return _frame(self._results(), target=str)

    def positions(self) -> pl.DataFrame:
        """One row per target and position. It is empty for a log without positions."""
        rows = [{"target": t, **row} for t in self.estimates for row in self._positions(t)]
        return _frame(rows, target=str, position=int)

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "results": self._results(),
            "logged": self.logged,
            "rows": self.rows,
            "pending": self.pending,
            "arms": len(self.arms),
            "reward_range": list(self.reward_range),
            "warnings": self.warnings,
            "assumptions": self.assumptions,
            "notes": self.notes,
            "spec": self.spec,
        }

    def overview(self) -> tuple[str, Grid]:
        heading = (
            f"The log earned {self.logged:.4g} a row, over {count(self.rows, 'row')} and"
            f" {count(len(self.arms), 'arm')}"
        )
        if self.pending:
            heading += f", leaving out {count(self.pending, 'pending row')}"
        grid = evaluation_tables.estimates(self.estimates, self.by_position, self.spec["level"])
        caveats = (f" {each[0].upper()}{each[1:]}." for each in self.assumptions)
        return heading, grid._replace(note=grid.note + "".join(caveats))

    def _draw(self, chart: str) -> Chart:
        from manchot.offpolicy.views.charts import values

        return values(self.summary(), self.positions(), self.spec["level"], bool(self.assumptions))

    def _page(self) -> Page:
        (call, files, labels), shown = self._provenance, copy.copy(self)
        shown.estimates = {labels[name]: each for name, each in self.estimates.items()}
        shown.by_position = {labels[name]: each for name, each in self.by_position.items()}

        def without_folders(text: str) -> str:
            for label, short in labels.items():
                text = text.replace(label, short)
            for file in files:
                text = file.without_folder(text)
            return text

        heading, grid = shown.overview()
        sections = [Section("Estimates", "", grid, [shown.plot()])]
        sections += paragraphs("Warnings", map(without_folders, self.warnings))
        sections += paragraphs("Notes", map(without_folders, self.notes))
        found = answer(shown.estimates, self.spec["level"], bool(self.assumptions))
        title = "What would another policy have earned?"
        return Page(title, heading, sections, self.spec, found, steps(call))

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self.warnings])


class Training(Evaluation):
    """What `train` made: a `bandit` that has learnt from the whole log.

    `estimate` is its worth on the last rows, when it had seen only the `trained_rows` before them.
    """

    bandit: Bandit
    trained_rows: int

    @property
    def estimate(self) -> TargetEstimate:
        """The trained policy's figures, on the rows that were held out."""
        return next(iter(self.estimates.values()))

    def to_dict(self) -> dict[str, Any]:
        more = {"policy": str(self.bandit.policy), "trained_rows": self.trained_rows}
        return super().to_dict() | more

    def overview(self) -> tuple[str, Grid]:
        heading = (
            f"Trained on the first {count(self.trained_rows, 'row')}, and judged on the last"
            f" {self.rows:,}, where the log earned {self.logged:.4g} a row"
        )
        return heading, super().overview()[1]
