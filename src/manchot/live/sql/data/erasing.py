"""Forgets units. Their decisions stay, with nothing that tells whose they were."""

import itertools
import json
import secrets
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import sqlalchemy as sql

from manchot.engine.columns import Column, column_of
from manchot.live.sql import unit_index
from manchot.live.sql.connection.database import Database
from manchot.live.sql.schema import aliases, decisions, models, receipts, visits
from manchot.live.state import ExperimentState

_AT_A_TIME = 10_000  # parameters in a statement, or contexts in a page
d = decisions.c


def _parts(items: Sequence[Any]) -> Iterator[Sequence[Any]]:
    return (items[start : start + _AT_A_TIME] for start in range(0, len(items), _AT_A_TIME))


def _categories_in(contexts: Iterable[str | None]) -> set[Column]:
    fields = (json.loads(text).items() for text in set(contexts) if text)
    return {column_of(*pair) for pair in itertools.chain(*fields) if isinstance(pair[1], str)}


class Erasure:
    def __init__(self, own: int, units: Iterable[str]) -> None:
        self._own, self._units = own, set(units)
        self._shared: set[Column] = set()

    def _rows(self, connection: sql.Connection) -> list[Any]:
        query = sql.select(d.number, d.context, d.candidates).where(d.experiment == self._own)
        made = connection.scalar(
            sql.select(sql.func.max(d.number)).where(d.experiment == self._own)
        )
        rows: list[Any] = []
        for units in _parts(list(self._units)):
            theirs = query.where(d.unit.in_(units))
            for stretch, last in unit_index.stretches(connection, theirs, self._own, 0, made or 0):
                rows += connection.execute(stretch.where(d.number <= last))
        return rows

    def find_shared_categories(self, database: Database) -> None:
        """Those of the units' categories that others have too, such as a country.

        It may read the whole log, so it does that beforehand, while decisions go on.
        """
        with database.read() as connection:
            in_doubt = _categories_in(row.context for row in self._rows(connection))
        query = sql.select(d.number, d.unit, d.context).where(d.experiment == self._own)
        query, after = query.order_by(d.number).limit(_AT_A_TIME), 0
        while in_doubt - self._shared:
            with database.read() as connection:
                if not (rows := connection.execute(query.where(d.number > after)).all()):
                    return
            others = (context for _, unit, context in rows if unit not in self._units)
            self._shared |= in_doubt & _categories_in(others)
            after = rows[-1].number

    def erase(self, connection: sql.Connection, state: ExperimentState, now: float) -> int:
        """In a transaction that holds the experiment. Counts the units' decisions."""
        rows = self._rows(connection)
        # A total over visits can take no further reward once its parts are gone.
        is_total = d.visit.is_not(None) & d.reward.is_not(None) & (d.deadline > now)
        blank: dict[str, Any] = dict.fromkeys(["unit", "context", "visit", "other_visit"])
        for row in rows:
            if row.candidates:  # their features may be the unit's, such as a distance
                bare = json.dumps({name: {} for name in json.loads(row.candidates)})
                own = d.experiment == self._own, d.number == row.number
                connection.execute(decisions.update().where(*own).values(candidates=bare))
        blank["deadline"] = sql.case((is_total, now), else_=d.deadline)
        for numbers in _parts([row.number for row in rows]):
            for table in aliases, visits, receipts, decisions:
                change = table.update().values(blank) if table is decisions else table.delete()
                connection.execute(
                    change.where(table.c.experiment == self._own, table.c.number.in_(numbers))
                )
        for names in _parts([f"unit:{unit}" for unit in self._units]):  # of expired decisions
            is_own = aliases.c.experiment == self._own
            connection.execute(aliases.delete().where(is_own, aliases.c.alias.in_(names)))
        if state.learner.policy.contextual:
            self._rename_categories(state, _categories_in(row.context for row in rows))
        elif not state.catalogue:  # an earlier policy's
            connection.execute(models.delete().where(models.c.experiment == self._own))
        return len(rows)

    def _rename_categories(self, state: ExperimentState, theirs: set[Column]) -> None:
        """The model keeps its numbers, under names that no context will match."""
        learnt, ids = state.learner.state(), {column_of("", unit)[1] for unit in self._units}

        def renamed(column: Column) -> Column:
            is_personal = (column in theirs or column[1] in ids) and column not in self._shared
            return column_of(column[0], secrets.token_hex(16)) if is_personal else column

        state.learner.restore(
            learnt | {key: list(map(renamed, learnt[key])) for key in ("columns", "codes")}
        )
        state.progress.model_epoch = 0  # other processes can no longer learn it from the log
