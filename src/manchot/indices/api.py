"""Whole tables of Gittins and Whittle indices, to print, draw or save."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import polars as pl

from manchot import optimal
from manchot._jit.compilation import Integers
from manchot.errors import InputError, Option
from manchot.files.reading import Reading, ReadingOptions
from manchot.files.sources import in_table
from manchot.indices import views as index_tables
from manchot.indices.readers import read_chain
from manchot.optimal import checks, tables
from manchot.reports.inputs import InputFile
from manchot.reports.layout import Chart, Grid, Page, Section, count
from manchot.reports.presentable import Presentable
from manchot.reports.reproduction import Call, steps
from manchot.version import __version__

DEFAULT_SIZE = 50
_BYTES_PER_ROW = 500  # as JSON, the costliest form


@dataclass(frozen=True, repr=False, eq=False)
class IndexTable(Presentable):
    """One row per state, with its index in the last column."""

    frame: pl.DataFrame
    arm: str
    spec: dict[str, Any]
    call: Call  # that makes it again

    charts = ("index",)

    def summary(self) -> pl.DataFrame:
        return self.frame

    def to_dict(self) -> dict[str, Any]:
        return {"version": __version__, "spec": self.spec, "indices": self.frame.to_dicts()}

    def overview(self) -> tuple[str, Grid]:
        return ": ".join(self._titles()), index_tables.grid(self.frame)

    def _draw(self, chart: str) -> Chart:
        return index_tables.chart(self.frame, *self._titles())

    def _page(self) -> Page:
        section = Section(grid=index_tables.grid(self.frame), charts=[self.plot()])
        answer = index_tables.answer(self.frame)
        return Page(*self._titles(), [section], self.spec, answer, steps(self.call))

    def _titles(self) -> tuple[str, str]:
        if "horizon" in self.spec:
            return "Finite-horizon indices", f"{self.arm}, {count(self.spec['horizon'], 'round')}"
        return "Gittins indices", f"{self.arm}, discount {self.spec['discount']:g}"


def bernoulli_indices(
    discount: float | None, horizon: int | None, size: int | None, alpha: float, beta: float
) -> IndexTable:
    """Every state with fewer than `size` pulls; with a horizon, at each number of rounds left."""
    size, extent = _extent(discount, horizon, size)
    alpha, beta = checks.prior(alpha, beta)
    rows = math.comb(size + 1, 2)
    if horizon is not None:
        rows = math.comb(size + 2, 3) + rows * (horizon - size)
    _check_rows(rows)
    s, f = tables.triangle_states(size)
    columns: dict[str, Any] = {"successes": s, "failures": f}
    if discount is not None:
        columns["index"] = tables.gittins_table(discount, size, alpha, beta)
    elif horizon is not None:
        state, left = _with_rounds_left(s + f, horizon)
        s, f = s[state], f[state]
        if size == horizon:
            places = tables.whittle_place(horizon, s, f, left)  # type: ignore[arg-type]
            indices = tables.whittle_table(horizon, alpha, beta)[places]
        else:
            indices = optimal.whittle_bernoulli(alpha + s, beta + f, left)
        columns = {"successes": s, "failures": f, "rounds_left": left, "index": indices}
    spec = {"arm": "bernoulli", "alpha": alpha, "beta": beta, **extent}
    sizes = {"discount": discount, "horizon": horizon, "size": size}
    call = Call(f"{__name__}.bernoulli_indices", **sizes, alpha=alpha, beta=beta)
    return IndexTable(
        pl.DataFrame(columns), f"a Bernoulli arm, prior Beta({alpha:g}, {beta:g})", spec, call
    )


def normal_indices(discount: float | None, horizon: int | None, size: int | None) -> IndexTable:
    """From 1 to `size` observations; with a horizon, at each number of rounds left after them."""
    size, extent = _extent(discount, horizon, size)
    _check_rows(size if horizon is None else size * horizon - math.comb(size + 1, 2))
    seen = np.arange(1, size + 1)
    columns: dict[str, Any] = {"observations": seen}
    if discount is not None:
        columns["index"] = optimal.gittins_normal(seen, discount)
    elif horizon is not None:
        if horizon == 1:
            raise InputError(
                "a normal arm has no index before its first pull; raise ", Option("horizon")
            )
        state, left = _with_rounds_left(seen, horizon)
        indices = optimal.whittle_normal(seen[state], left)
        columns = {"observations": seen[state], "rounds_left": left, "index": indices}
    spec = {"arm": "normal", **extent}
    call = Call(f"{__name__}.normal_indices", discount=discount, horizon=horizon, size=size)
    return IndexTable(pl.DataFrame(columns), "a normal arm, mean 0, unit noise", spec, call)


def markov_indices(file: Path, discount: float, **options: Unpack[ReadingOptions]) -> IndexTable:
    checks.discounts(discount)  # here, so that the file is not blamed for it
    table, states, transitions = read_chain(file, Reading(**options))
    rewards = table.numbers("reward")
    with in_table(table, transitions="state"):
        indices = optimal.gittins_markov(transitions, rewards, discount)
    frame = pl.DataFrame({"state": states, "reward": rewards, "index": indices})
    spec = {"arm": "markov", "chain": str(file), "discount": discount}
    chain = InputFile.of(file, "chain")
    call = Call(f"{__name__}.markov_indices", chain, discount=discount, **table.reading.given())
    return IndexTable(frame, f"a Markov arm with {count(frame.height, 'state')}", spec, call)


def _extent(
    discount: float | None, horizon: int | None, size: int | None
) -> tuple[int, dict[str, Any]]:
    if (discount is None) == (horizon is None):
        raise InputError(
            "give either ",
            Option("discount"),
            ", such as 0.9, or ",
            Option("horizon"),
            ", such as 100",
        )
    if horizon is None:
        size = checks.length("size", DEFAULT_SIZE if size is None else size)
        return size, {"discount": discount, "size": size}
    horizon = checks.length("horizon", horizon)
    size = horizon if size is None else min(checks.length("size", size), horizon)
    return size, {"horizon": horizon, "size": size}


def _check_rows(rows: int) -> None:
    checks.affordable(f"a table of {rows:,} indices", memory=_BYTES_PER_ROW * rows)


def _with_rounds_left(pulls: Integers, horizon: int) -> tuple[Integers, Integers]:
    """Each state's place, repeated beside every number of rounds that can be left, from 1 up."""
    states, rounds = np.nonzero(pulls[:, None] + np.arange(horizon) < horizon)
    return states, rounds + 1
