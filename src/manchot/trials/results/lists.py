"""A randomisation list, with its views."""

from typing import Any

import numpy as np
import polars as pl

from manchot._jit.compilation import Integers
from manchot.errors import InputError, Message, Option
from manchot.reports.layout import Chart, Grid, Page, Section, count
from manchot.reports.presentable import Presentable
from manchot.reports.reproduction import Call, steps
from manchot.reports.words import in_words, quoted
from manchot.trials.design import Design
from manchot.trials.interim import strata_of
from manchot.trials.randomisation import ListOptions, block_size
from manchot.trials.views.page import NOT_VALIDATED
from manchot.version import __version__

_MAX_PRINTED, _MAX_IN_REPORT = 40, 20_000


class RandomisationList(Presentable):
    """What `randomise_trial` drew. `summary()` is the list, and `seed` makes it again."""

    charts = ()

    def __init__(self, design: Design, options: ListOptions, arms: Integers) -> None:
        self.design, self.seed, self._arms = design, options.seed, arms
        self.spec = {**options.model_dump(), "design": design.describe()}

    def summary(self) -> pl.DataFrame:
        strata, places = (each.ravel() for each in np.indices(self._arms.shape))
        columns: dict[str, Any] = {
            name: pl.Series([str(each[name]) for each in strata_of(self.design)]).gather(strata)
            for name in self.design.strata
        }
        columns["number"] = places + 1
        if block := block_size(self.design):
            columns["block"] = places // block + 1
        return pl.DataFrame(
            columns | {"arm": pl.Series(self.design.arms).gather(self._arms.ravel())}
        )

    def to_dict(self) -> dict[str, Any]:
        found = {"seed": self.seed, "notice": NOT_VALIDATED, "list": self.summary().to_dicts()}
        return {"version": __version__, **found, "spec": self.spec}

    def _grid(self, most: int) -> Grid:
        frame, note = self.summary(), ""
        if len(frame) > most:
            note = f"These are the first {most:,} of {len(frame):,} rows; CSV and JSON have all."
        rows = [list(map(str, row)) for row in frame.head(most).rows()]
        return Grid(frame.columns, rows, frozenset(range(frame.width)), note)

    def overview(self) -> tuple[str, Grid]:
        (strata, length), block = self._arms.shape, block_size(self.design)
        words = count(length, "place") + (f" in each of {strata} strata" if strata > 1 else "")
        words += f", in blocks of {block}" if block else ", drawn independently"
        grid = self._grid(_MAX_PRINTED)
        again = "To draw it again, give ", Option("seed", self.seed), f". {NOT_VALIDATED}"
        note = Message(grid.note and f"{grid.note} ", *again)
        return f"{words}, from seed {self.seed}.", grid._replace(note=note)

    def plot(self, chart: str | None = None, **_: str | None) -> Chart:
        """A list has no chart."""
        return self._draw(chart or "")

    def _draw(self, chart: str) -> Chart:
        raise InputError("a randomisation list has no chart; save it as CSV, JSON or HTML")

    def _page(self) -> Page:
        sections = [Section(text=NOT_VALIDATED), Section(grid=self._grid(_MAX_IN_REPORT))]
        places = np.bincount(self._arms.ravel(), minlength=len(self.design.arms))
        shares = [
            f"{n:,} to {quoted(arm)}" for arm, n in zip(self.design.arms, places, strict=True)
        ]
        answer = (
            f"This list assigns {count(self._arms.size, 'place')}: {in_words(shares)}. Keep this"
            " page from anyone who enrols patients: the list and its seed give away the next arm."
        )
        options = {name: self.spec[name] for name in ListOptions.model_fields}
        again = steps(Call("manchot.randomise_trial", self.design, **options))
        return Page("Randomisation list", self.overview()[0], sections, self.spec, answer, again)
