"""What calibrating and analysing a trial give back, with their views."""

from pathlib import Path
from typing import Any

import polars as pl

from manchot.reports.inputs import InputFile
from manchot.reports.layout import Chart, Grid, Page, Section, count
from manchot.reports.presentable import Presentable
from manchot.reports.reproduction import Call
from manchot.trials.calibration import Goal
from manchot.trials.design import Design
from manchot.trials.effects.table import FIGURES
from manchot.trials.readers.designs import write_design
from manchot.trials.views import tables as trial_tables
from manchot.trials.views.answers import calibration_answer
from manchot.trials.views.effect_tables import effect_grids
from manchot.trials.views.interim_answer import interim_answer
from manchot.trials.views.page import design_sections, trial_page
from manchot.version import __version__


class _OneTable(Presentable):
    title: str

    def __init__(
        self, design: Design, found: dict[str, Any], request: dict[str, Any], call: Call
    ) -> None:
        self.design = design
        self._found, self._call = found, call
        self.spec = {**request, "design": design.describe()}

    def to_dict(self) -> dict[str, Any]:
        return {"version": __version__, **self._found, "spec": self.spec}

    def _named(self, table: pl.DataFrame) -> pl.DataFrame:
        return table.with_columns(analysis=pl.lit(self.design.analysis_used))


class CalibrationResult(_OneTable):
    """`design` is the calibrated one."""

    title, charts = "Calibration", ("false-positives",)

    def __init__(self, design: Design, found: dict[str, Any], goal: Goal, start: Design) -> None:
        call = Call("manchot.calibrate_trial", start, **goal.model_dump(exclude_none=True))
        super().__init__(design, {"seed": goal.seed, **found}, goal.model_dump(mode="json"), call)

    def summary(self) -> pl.DataFrame:
        return self._named(pl.DataFrame(self._found["results"]))

    def overview(self) -> tuple[str, Grid]:
        grid = trial_tables.calibration_grid(self.design, self._found, self.spec["runs"])
        return trial_tables.calibration_sentence(self.design, self._found), grid

    def _draw(self, chart: str) -> Chart:
        from manchot.trials.views import charts as trial_charts

        return trial_charts.calibration(self._found)

    def _page(self) -> Page:
        figures = Section("Figures", grid=self.overview()[1], charts=[self.plot()])
        sections, runs = [figures, *design_sections(self.design)], self.spec["runs"]
        method = f"{runs:,} simulated trials per step, seed {self.spec['seed']}"
        answer = calibration_answer(self.design, self._found, runs)
        return trial_page(self.title, method, sections, self.spec, answer, self._call)

    def save_design(self, path: str | Path) -> None:
        """Write the calibrated design as TOML."""
        write_design(self.design, Path(path))


class InterimResult(_OneTable):
    """What `analyse_trial` found."""

    title, tables, charts = "Interim analysis", ("summary", "effects"), ("effects", "estimates")

    @property
    def decision(self) -> str:
        """continue, superiority, non_inferiority, equivalence, futility or inconclusive."""
        return str(self._found["decision"])

    @property
    def allocation(self) -> dict[str, float] | None:
        """The next patient's chance of each arm, if there is a next patient."""
        shares: dict[str, float] | None = self._found["allocation"]
        return shares

    def summary(self) -> pl.DataFrame:
        return self._named(pl.DataFrame(self._found["arms"], infer_schema_length=None))

    def effects(self) -> pl.DataFrame:
        """One row per arm and measure: its effect against the control, or null if unknown."""
        types = dict.fromkeys(FIGURES, pl.Float64)
        return self._named(pl.DataFrame(self._found["effects"], schema_overrides=types))

    def printout(self) -> list[tuple[str, Grid]]:
        return [self.overview(), *effect_grids(self.design, self._found)]

    def _page(self) -> Page:
        (_, arms), *grids = self.printout()
        sections = [Section(title, grid=grid) for title, grid in (("The arms", arms), *grids)]
        if any(arm["estimate"] is not None for arm in self._found["arms"]):
            sections[0] = sections[0]._replace(charts=[self.plot("estimates")])
        if any(row["low"] is not None for row in self._found["effects"]):
            sections[1] = sections[1]._replace(charts=[self.plot("effects")])
        patients: InputFile = self._call.values[1]
        sections += [Section(text=patients.without_folder(note)) for note in self._found["notes"]]
        sections += design_sections(self.design)
        title = "Final analysis" if self._found["look"] == len(self.design.looks) else self.title
        basis = f"{count(self._found['patients'], 'patient')}, {self._found['analysis']} analysis"
        answer = interim_answer(self.design, self._found)
        return trial_page(title, basis, sections, self.spec, answer, self._call)

    def overview(self) -> tuple[str, Grid]:
        history_given = bool(self.spec["dropped"] or self.spec["control"])
        grid = trial_tables.interim_grid(self.design, self._found, history_given)
        return trial_tables.interim_sentence(self.design, self._found), grid

    def _draw(self, chart: str) -> Chart:
        from manchot.trials.views import charts as trial_charts
        from manchot.trials.views.forest import forest

        if chart == "effects":
            return forest(self.design, self._found["effects"])
        return trial_charts.estimates(self.summary())
