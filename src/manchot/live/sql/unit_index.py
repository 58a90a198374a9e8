"""How a unit's decisions are found.

Units come in no order, so each new one changes another page of their index, and SQLite writes
whole pages at every commit. There, decisions enter the index later and many at once, and the index
starts a new part for each `2**PART_BITS` decisions, so that those many share few pages however
long the log is. PostgreSQL logs only the change to a page, and has a plain index.
"""

from collections.abc import Iterator
from typing import Any

import sqlalchemy as sql

from manchot.live.sql.schema import PART, PART_BITS, SQLITE_UNIT_INDEX, decisions, experiments
from manchot.live.sql.statements import Statement, json_list

MAX_UNINDEXED = 4_096  # decisions
d, given = decisions.c, sql.bindparam
_ENTER = Statement(
    decisions.update()
    .where(d.experiment == given("own"), d.number > given("after"), d.unindexed.is_not(None))
    .values(unindexed=sql.null())
)


class UnitIndex:
    """An experiment's, in a transaction that holds it and has not yet saved any decision."""

    def __init__(self, connection: sql.Connection, own: int, indexed: int, made: int) -> None:
        self._connection, self._own, self._made = connection, own, made
        self.is_deferred = connection.dialect.name == "sqlite"
        self.indexed = indexed  # to be saved with the state
        if made - indexed >= MAX_UNINDEXED:
            self._catch_up()

    def _catch_up(self) -> None:
        if self.is_deferred and self.indexed < self._made:
            _ENTER.run(self._connection, {"own": self._own, "after": self.indexed})
            self.indexed = self._made

    def parts(self) -> str:
        """The parameter of `in_parts`. The index then holds every saved decision."""
        self._catch_up()
        return str(list(range((self._made >> PART_BITS) + 1)))


def in_parts(query: sql.Select[Any], part: Any = None) -> sql.Select[Any]:
    """For SQLite: a search by unit, held to the index, which its planner tends to pass over.

    It covers one `part`, or else those in the parameter "parts".
    """
    which = PART.in_(json_list("parts")) if part is None else part == PART
    hinted = query.with_hint(decisions, f"INDEXED BY {SQLITE_UNIT_INDEX}", "sqlite")
    return hinted.where(d.unindexed.is_(None), which)


def stretches(
    connection: sql.Connection, query: sql.Select[Any], own: int, after: int, last: int
) -> Iterator[tuple[sql.Select[Any], int]]:
    """Cuts a search by unit into stretches of numbers, in each of which it is quick.

    Each has a query that leaves out all before it, and its last number. Others may write
    meanwhile: what is in the index stays there, and the rest is scanned wherever it is.
    """
    if connection.dialect.name == "sqlite":
        mark = sql.select(experiments.c.indexed).where(experiments.c.id == own)
        indexed = min(connection.scalar(mark) or 0, last)
        while after < indexed:
            part = (after + 1) >> PART_BITS
            end = min(((part + 1) << PART_BITS) - 1, indexed)
            yield in_parts(query, part).where(d.number > after), end
            after = end
    if after < last:
        yield query.where(d.number > after), last
