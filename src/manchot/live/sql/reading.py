"""Pages of an experiment's log, as users read it."""

import bisect
import copy
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import sqlalchemy as sql

from manchot.live.log_filters import LogFilter
from manchot.live.sql import unit_index
from manchot.live.sql.schema import decisions, items
from manchot.live.state import ExperimentState

if TYPE_CHECKING:
    import polars as pl

d = decisions.c
_OF_VISITS = "visit", "other_visit", "uncompared"
_HIDDEN = "experiment", "deadline", "chances", "period", "unindexed", *_OF_VISITS
_LOGGED = tuple(c.key for c in d if c.key not in _HIDDEN)
_first = decisions.alias()
_OF_A_CATALOGUE = {"arm": items.c.name.label("arm")} | {
    name: sql.func.coalesce(d[name], _first.c[name]).label(name)
    for name in ("context", "among", "candidates")
}
_SLOTS = (
    sql.select(*(_OF_A_CATALOGUE.get(name, d[name]) for name in _LOGGED))
    .join_from(decisions, items, (items.c.experiment == d.experiment) & (items.c.arm == d.arm))
    .outerjoin(_first, (_first.c.experiment == d.experiment) & (_first.c.number == d.ranking))
)


class LogReader:
    """It copies what it needs of the state, so the experiment is not held while it reads."""

    def __init__(self, own: int, state: ExperimentState) -> None:
        self._own, self._progress = own, copy.deepcopy(state.progress)
        self._names, self._default = state.learner.names, state.settings.default_reward
        self._is_catalogue = bool(state.catalogue)
        self._all = _SLOTS if self._is_catalogue else sql.select(*d[_LOGGED])

    def page(
        self, connection: sql.Connection, after: int, limit: int, wanted: LogFilter
    ) -> list[dict[str, Any]]:
        rows: list[dict[str, Any]] = []
        for query, last in self._queries(connection, after, wanted):
            if len(rows) < limit:
                part = query.where(d.number <= last).order_by(d.number).limit(limit - len(rows))
                result = connection.execute(part)
                columns = list(result.keys())
                rows += (dict(zip(columns, row, strict=True)) for row in result)
        for row in rows:
            if not self._is_catalogue:
                row["arm"] = self._names[row["arm"]]
            row["settled"] = self._progress.queue_of(row["number"]) is None
            if row["settled"] and row["reward"] is None:
                row["reward"] = self._default
        return rows

    def frame(
        self, connection: sql.Connection, after: int, limit: int, wanted: LogFilter
    ) -> "pl.DataFrame":
        """`page` by whole columns. It may have fewer rows, but has none only at the log's end."""
        import polars as pl

        from manchot.live.sql.frames import empty_frame, first_rows, hold_snapshot

        hold_snapshot(connection)
        queries = self._queries(connection, after, wanted)
        parts = (first_rows(connection, query, last, limit) for query, last in queries)
        frame = next((part for part in parts if part.height), empty_frame(self._all))
        number, reward = pl.col("number"), pl.col("reward")
        settled = number <= self._progress.settled
        for queue in self._progress.older:
            settled &= ~number.is_between(queue.settled, queue.last, closed="right")
        if not self._is_catalogue:
            frame = frame.with_columns(arm=pl.Series(self._names, dtype=pl.String)[frame["arm"]])
        default = pl.when(settled).then(pl.lit(self._default, pl.Float64))
        return frame.with_columns(reward.fill_null(default), settled=settled)

    def _queries(
        self, connection: sql.Connection, after: int, wanted: LogFilter
    ) -> Iterator[tuple[sql.Select[Any], int]]:
        """For each stretch of the log: a query from its start on, and its last number."""
        query = self._all.where(d.experiment == self._own)
        if wanted.unit is not None:
            query = query.where(d.unit == wanted.unit)
        if wanted.since is not None:
            query = query.where(d.time >= wanted.since)
        if wanted.until is not None:
            query = query.where(d.time < wanted.until)
        for start, last in self._spans(connection, wanted):
            start = max(start, after)
            if wanted.unit is not None:
                yield from unit_index.stretches(connection, query, self._own, start, last)
            elif start < last:
                yield query.where(d.number > start), last

    def _spans(self, connection: sql.Connection, wanted: LogFilter) -> list[tuple[int, int]]:
        """Where to look: all that came before the clock last went back, and part of the rest."""
        # The few that retention holds back are no fair sample, so only their units find them.
        first = 0 if wanted.unit else self._progress.pruned
        unordered = max(self._progress.unordered, self._progress.pruned)
        made = self._progress.decisions

        def last_before(moment: float) -> int:
            def is_reached(number: int) -> bool:
                query = sql.select(d.time).where(d.experiment == self._own, d.number == number)
                time = connection.scalar(query)
                return time is not None and time >= moment

            numbers = range(unordered + 1, made + 1)
            return unordered + bisect.bisect_left(numbers, True, key=is_reached)

        start = unordered if wanted.since is None else last_before(wanted.since)
        return [
            (first, unordered),
            (start, made if wanted.until is None else last_before(wanted.until)),
        ]
