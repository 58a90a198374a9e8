"""Advice from results so far."""

from typing import TYPE_CHECKING, Any, Literal, Unpack

import polars as pl

from manchot.allocation.advice import Advice, AdviceOptions
from manchot.allocation.readers.periods import PeriodOptions
from manchot.allocation.readers.tables import TableSpec, read_results
from manchot.allocation.rows import ArmResults
from manchot.allocation.views import tables as advice_tables
from manchot.files.dates import DateOrder
from manchot.files.reading import Reading, ReadingOptions
from manchot.files.sources import Source, origin_of
from manchot.files.visitors import Repeats, Visitors
from manchot.reports.inputs import InputFile
from manchot.reports.layout import Grid, Page, Section, Step, paragraphs
from manchot.reports.presentable import Presentable
from manchot.reports.reproduction import Call, changed_fields, steps
from manchot.version import __version__

if TYPE_CHECKING:
    from manchot.reports.charts import Chart


class Allocation(Advice, Presentable):
    """What `allocate` found."""

    charts = ("posteriors",)

    def __init__(
        self,
        results: ArmResults,
        options: AdviceOptions,
        origin: dict[str, Any],
        notes: list[str],
        source: InputFile,
    ) -> None:
        super().__init__(results, options)
        self._origin, self._source = origin, source
        self.notes = notes  # what was left out of the table
        self.spec = origin | options.model_dump(exclude_none=True, mode="json")

    @property
    def sentence(self) -> str:
        """The verdict in words."""
        return advice_tables.sentence(self)

    def summary(self) -> pl.DataFrame:
        """One row per arm, in the table's order."""
        seen: dict[str, Any] = {"arm": self.arms, "trials": self.counts.pulls}
        if self.is_binary:
            seen["successes"] = self.counts.total
        if self.periods:
            seen |= {"periods": self.periods.shared, "effective_trials": self.evidence.pulls}
        return pl.DataFrame(seen | self.figures(), nan_to_null=True)

    def to_dict(self) -> dict[str, Any]:
        return {
            "version": __version__,
            "arms": self.summary().to_dicts(),
            "leader": self.leader,
            "enough": self.enough,
            "verdict": self.verdict.value,
            "sentence": self.sentence,
            "margin": self.margin,
            "probability_close": self.probability_close,
            "rewards": "binary" if self.is_binary else "numeric",
            "period": self.periods.column if self.periods else None,
            "periods": self.periods.number if self.periods else None,
            "notes": self.notes,
            "spec": self.spec,
        }

    def overview(self) -> tuple[str, Grid]:
        return self.sentence, advice_tables.arms_table(self)

    def _draw(self, chart: str) -> "Chart":
        from manchot.allocation.views.charts import posteriors

        return posteriors(self)

    def _page(self) -> Page:
        sentence, grid = self.overview()
        sections = [Section("The arms", "", grid, [self.plot()], advice_tables.leader_marks(self))]
        sections += paragraphs("Notes", map(self._source.without_folder, self.notes))
        basis = advice_tables.basis(self)
        return Page("Which arm next?", basis, sections, self.spec, sentence, self._steps())

    def _steps(self) -> list[Step]:
        table: Any = self._source
        reading = {name: value for name, value in self._origin.items() if name != "file"}
        if not self._source.given and self.is_binary and not self.periods:
            # The totals say all, and the report shows them anyway.
            totals = self.summary().select("arm", "trials", "successes")
            table = Call("polars.DataFrame", totals.to_dict(as_series=False))
            reading = {"totals": "keep", "similar_names": "keep"}
            reading |= {"fractional": True} if (self.counts.total % 1).any() else {}
        return steps(Call("manchot.allocate", table, **reading, **changed_fields(self.options)))


def allocate(
    results: Source,
    *,
    arm: str = "arm",
    trials: str | None = None,
    successes: str | None = None,
    reward: str | None = None,
    mean: str | None = None,
    sd: str | None = None,
    period: str | None = None,
    pool: bool = False,
    cumulative: bool | None = None,
    whole_periods: bool = False,
    date_order: DateOrder | None = None,
    visitor: str | None = None,
    repeats: Repeats | None = None,
    blank_as_zero: bool = False,
    fractional: bool = False,
    better: Literal["higher", "lower"] = "higher",
    prior: tuple[float, float] | None = None,
    prior_mean: float | None = None,
    prior_weight: float | None = None,
    level: float = 0.95,
    margin: float | None = None,
    batch: int | None = None,
    minimum_share: float = 0.0,
    **options: Unpack[ReadingOptions],
) -> Allocation:
    """Say which arm is best, whether the evidence is enough, and how to split the next `batch`.

    `results` is a file or frame with the columns arm, trials and successes; arm and reward; or
    arm, trials, mean and sd. The keywords of those names rename them. `prior` is a Beta prior's
    (alpha, beta); `prior_mean` with `prior_weight`, in trials, serves any rewards. `level` is the
    probability that intervals hold and verdicts need. A difference below `margin` does not matter.

    Where the table has dates, or `period` names a column, an arm is compared only with what ran in
    the same period; `pool` adds the periods up instead. `cumulative` says whether rows are running
    totals, `whole_periods` that no arm started or stopped part-way through a period, and
    `date_order` ("dmy" or "mdy") how to read 01/02/2026.

    `visitor` names a column of ids, and `repeats` says how the rows of one visitor are merged.
    `fractional` allows attributed conversions. `options` say how any table is read: `decimal`,
    `encoding`, `similar_names`, `totals` and `hidden_rows`.

    >>> results = pl.DataFrame({"arm": ["a", "b"], "trials": [900, 900], "successes": [30, 60]})
    >>> advice = allocate(results)
    >>> advice.leader, advice.enough
    ('b', True)
    """
    asked = AdviceOptions(
        better, prior, prior_mean, prior_weight, level, margin, batch, minimum_share
    )
    columns = {"trials": trials, "successes": successes, "reward": reward, "mean": mean, "sd": sd}
    named = {job: column for job, column in columns.items() if column is not None}
    reading, visitors = Reading(**options), Visitors(visitor, repeats)
    periods = PeriodOptions(period, pool, cumulative, whole_periods, date_order)
    switches = {"blank_as_zero": blank_as_zero, "fractional": fractional}
    spec = TableSpec(arm, named, reading, visitors, periods, **switches)
    found, table = read_results(results, spec, lowest=asked.better == "lower")
    origin = origin_of(results, arm=arm, **named, **reading.given(), **visitors.model_dump())
    origin |= periods.model_dump(exclude_defaults=True)
    origin |= {name: True for name, is_on in switches.items() if is_on}
    return Allocation(found, asked, origin, table.notes, InputFile.of(results, "results"))
