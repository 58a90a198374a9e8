"""What simulating a trial gives back, with its views."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from manchot.reports.layout import Chart, Grid, Page, Section
from manchot.reports.presentable import Presentable
from manchot.reports.reproduction import Call
from manchot.trials import boundaries
from manchot.trials.design import Design
from manchot.trials.evaluation import DesignEvaluation, Figures
from manchot.trials.inflation import inflation_range
from manchot.trials.views import tables as trial_tables
from manchot.trials.views.answers import simulation_answer
from manchot.trials.views.design_words import scenario_in_words
from manchot.trials.views.page import design_sections, trial_page
from manchot.version import __version__

if TYPE_CHECKING:
    import polars as pl

_VARIANTS = {
    "results": "as written",
    "added_null": "as written",
    "equal_randomisation": "equal randomisation",
}


def _frame(data: Any) -> pl.DataFrame:
    import polars as pl  # slow to import, and the command's own output needs none

    return pl.DataFrame(data, infer_schema_length=None)


def _methods(design: Design) -> dict[str, Any]:
    """`boundaries` are those of the arms that are open from the start."""
    per_arm = boundaries.described(design)
    return {
        "analysis": design.analysis_used,
        "inflation": inflation_range(design),
        "boundaries": next((z for arm, z in per_arm.items() if arm not in design.opens), None),
        "boundaries_per_arm": per_arm or None,
    }


class TrialResult(Presentable):
    """The operating characteristics of one design, or of several side by side."""

    tables = ("summary", "arms", "drift", "sizes")
    charts = ("conclusions", "allocation", "sizes", "drift")

    def __init__(
        self, evaluations: Mapping[str, DesignEvaluation], found: Mapping[str, list[Figures]]
    ) -> None:
        self._evaluations, self._found = evaluations, found
        self._options = next(iter(evaluations.values())).options

    def _rows(self) -> list[Figures]:
        """The designs as written, then with equal randomisation."""
        return [
            {"design": "", "variant": variant, **row}
            for key, variant in _VARIANTS.items()
            for row in self._found[key]
        ]

    def _columns(self) -> trial_tables.Columns:
        columns: dict[str, dict[str, Figures]] = {}
        for name, each in self._evaluations.items():
            for row in (row for row in self._rows() if row["design"] == name):
                title = row["variant"]
                if each.design.has_equal_shares and title != "as written":
                    continue
                if len(self._evaluations) > 1:
                    title = name if title == "as written" else f"{name}, equal"
                columns.setdefault(title, {})[row["scenario"]] = row
        return columns

    def summary(self) -> pl.DataFrame:
        rows = [
            {k: v for k, v in row.items() if "per_arm" not in k and k != "sample_size"}
            for row in self._rows()
        ]
        return _frame(rows)

    def _per_row(self, expand: Any) -> pl.DataFrame:
        labelled = [
            {k: row[k] for k in ("design", "variant", "scenario")}
            | part
            | {"analysis": row["analysis"]}
            for row in self._rows()
            for part in expand(row)
        ]
        return _frame(labelled)

    def arms(self) -> pl.DataFrame:
        """One row per design, variant, scenario and arm."""

        def by_arm(row: Figures) -> list[Figures]:
            figures = {k.replace("_per_arm", ""): v for k, v in row.items() if "per_arm" in k}
            arms = row["patients_per_arm"]
            return [{"arm": arm} | {k: v and v[arm] for k, v in figures.items()} for arm in arms]

        return self._per_row(by_arm)

    def sizes(self) -> pl.DataFrame:
        """The probability of each final number of patients."""
        return self._per_row(lambda row: _frame(row["sample_size"]).to_dicts())

    def drift(self) -> pl.DataFrame:
        """False positives when no arm is better, with steady and with drifting outcomes."""
        return _frame(self._found["drift"])

    @property
    def spec(self) -> dict[str, Any]:
        """The designs and options that gave this result."""
        designs = {name: each.design.describe() for name, each in self._evaluations.items()}
        return {**self._options.model_dump(), "designs": designs}

    def to_dict(self) -> dict[str, Any]:
        designs = {name: _methods(each.design) for name, each in self._evaluations.items()}
        first = next(iter(designs.values()))
        shared = {
            key: value if all(each[key] == value for each in designs.values()) else None
            for key, value in first.items()
        }
        return {
            "version": __version__,
            "seed": self._options.seed,
            "spec": self.spec,
            **shared,
            "methods": designs,
            **self._found,
        }

    def _method(self) -> str:
        simulated = (
            f"{self._options.runs:,} simulated trials per scenario, seed {self._options.seed}"
        )
        if self._options.exact:
            return f"Exact figures; those with a ± are from {simulated}"
        return simulated.capitalize()

    def _scenarios(self, per_arm: list[str]) -> list[tuple[str, Grid]]:
        designs = [each.design for each in self._evaluations.values()]
        columns = self._columns()
        titles = dict[str, set[str]]()
        for each in self._evaluations.values():
            for name, scenario in each.scenarios.items():
                titles.setdefault(name, set()).add(scenario_in_words(each.design, scenario))
        grids = [
            (
                f"{name}: {words.pop() if len(words) == 1 else 'as each design has it'}",
                trial_tables.scenario_grid(name, columns, designs, per_arm),
            )
            for name, words in titles.items()
        ]
        title, last = grids.pop()
        return [*grids, (title, last._replace(note=trial_tables.definitions(designs)))]

    def overview(self) -> tuple[str, Grid]:
        return self._method(), trial_tables.drift_grid(self._evaluations, self._found["drift"])

    def printout(self) -> list[tuple[str, Grid]]:
        method, drift = self.overview()
        scenarios = self._scenarios(["patients_per_arm", "successes_per_arm"])
        bounds = [
            (
                "Boundaries" + f" of {name}" * (len(self._evaluations) > 1),
                trial_tables.boundary_grid(each.design),
            )
            for name, each in self._evaluations.items()
            if each.design.stopping.spending
        ]
        return [
            *bounds,
            *scenarios,
            ("When outcomes drift", drift._replace(note=f"{drift.note} {method}.")),
        ]

    def _draw(self, chart: str) -> Chart:
        from manchot.trials.views import charts as trial_charts

        if chart == "drift":
            return trial_charts.drift(self._found["drift"])
        drawn: Chart = getattr(trial_charts, chart)(self._columns())
        return drawn

    def _page(self) -> Page:
        sections, several = [], len(self._evaluations) > 1
        for name, each in self._evaluations.items():
            sections += design_sections(each.design, f"Design {name}" if several else "The design")
        sections.append(
            Section("At a glance", charts=[self.plot(name) for name in self.charts[:-1]])
        )
        sections += [
            Section(f"Scenario {title}", grid=grid)
            for title, grid in self._scenarios(list(trial_tables.PER_ARM))
        ]
        method, drift = self.overview()
        warning = (
            "If outcomes change over time while allocation adapts, an arm can look better only"
            " because it had more patients at the better time."
        )
        sections.append(Section("When outcomes drift", warning, drift, [self.plot("drift")]))
        designs = {name: each.design for name, each in self._evaluations.items()}
        answer = simulation_answer(list(designs), self._found, method)
        call = Call("manchot.simulate_trial", designs, **self._options.model_dump())
        return trial_page("Operating characteristics", method, sections, self.spec, answer, call)
