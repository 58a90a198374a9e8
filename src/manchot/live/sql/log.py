"""An experiment's log within one transaction: it reads in few queries, and writes in few.

Nothing here reads more of the log than the rows that it is asked about.
"""

import contextlib
import json
import math
import operator
from collections.abc import Collection, Iterable, Sequence
from typing import Any

import sqlalchemy as sql

from manchot.errors import DamagedLogError
from manchot.live.requests import MAX_SLOTS
from manchot.live.sql import bulk, identifiers, reward_queries
from manchot.live.sql.reward_queries import DRAW_COLUMNS, VISIT_COLUMNS
from manchot.live.sql.schema import aliases, decisions, events, items, receipts, rewards, visits
from manchot.live.sql.statements import Lookup, Statement
from manchot.live.sql.tail import LogTail
from manchot.live.sql.unit_index import UnitIndex
from manchot.live.transaction.log import Row

d, given = decisions.c, sql.bindparam
_NUMBER = DRAW_COLUMNS.index("number")
_OWN = d.experiment == given("own")
_DRAWS = Lookup(d.number, *DRAW_COLUMNS)
_OUTCOME = ("arm", "reward", "probability", "context", "time", "deadline")
_outcome_of = operator.itemgetter(*_OUTCOME)
_OUTCOMES = Statement(
    sql.select(*d[_OUTCOME])
    .where(_OWN, d.number > given("after"), d.number <= given("until"))
    .order_by(d.number)
)
_PAGE = sql.select(d.number).where(
    _OWN, d.number >= given("first"), d.number < given("end"), d.ranking == given("first")
)
_TIME = sql.select(d.time).where(_OWN, d.number == given("number"))
_ITEM = sql.select(items.c.arm).where(
    items.c.experiment == given("own"), items.c.name == given("name")
)
_ALIASES = Lookup(aliases.c.alias, "alias", "number", "visit")
_NOT_RETURNED = dict.fromkeys(["sent_reward", "returns", "visit", "other_visit", "uncompared"])
_CHANGING = ["reward", "late_reward", *_NOT_RETURNED]


class SqlLog:
    units: UnitIndex  # set by a transaction that holds the experiment
    tail: LogTail | None = None  # set by one that changes decisions only through this class
    settles_from_tail = False  # only where callers wait, since reading also finds deleted rows

    def __init__(self, connection: sql.Connection, experiment: int, secret: bytes) -> None:
        self.connection, self._own, self.secret = connection, experiment, secret
        self._tokens = identifiers.tokens()
        self.made: list[Row] = []
        self._rows: dict[int, Row] = {}  # decisions read or made in this transaction
        self._claims: dict[str, int] = {}
        self._aliases: dict[str, tuple[int, str | None]] = {}  # each one's number and visit
        self._visits: dict[str, Row] = {}
        self._new_aliases: set[str] = set()
        self._changed: dict[int, Row] = {}
        self._changed_visits: dict[str, Row] = {}
        self._arrivals: list[Row] = []
        self._receipts: list[Row] = []

    def fetch(self, names: Collection[str], ids: Iterable[str]) -> None:
        """Read the decisions that `with_alias` and `with_id` will be asked for."""
        found = _ALIASES.rows(self.connection, self._own, list(names))
        self._aliases = {alias: (number, visit) for alias, number, visit in found}
        self._claims = {which: identifiers.number_in(self.secret, which) for which in ids}
        numbers = {*(number for number, _ in self._aliases.values()), *self._claims.values()}
        if returned := self._read_draws(numbers):
            wanted = [visit for _, visit in self._aliases.values() if visit]
            wanted += [which for which, number in self._claims.items() if number in returned]
            self._read_visits(wanted)

    def _read_draws(self, numbers: Iterable[int]) -> set[int]:
        """With the latest visits of those whose units have returned. Gives their numbers."""
        wanted = [number for number in numbers if number not in self._rows]
        tail = self.tail.rows if self.tail else {}
        kept = {number: row for number in wanted if (row := tail.get(number))}
        rows = _DRAWS.rows(self.connection, self._own, [n for n in wanted if n not in kept])
        rows += [tuple(map(row.get, DRAW_COLUMNS)) for row in kept.values()]
        new = {row[_NUMBER]: dict(zip(DRAW_COLUMNS, row, strict=True)) for row in rows}
        self._rows |= new
        returned = [row for row in new.values() if row["visit"]]
        self._read_visits(row[name] for row in returned for name in ("visit", "other_visit"))
        return {row["number"] for row in returned}

    def _read_visits(self, ids: Iterable[str | None]) -> None:
        if wanted := [which for which in ids if which and which not in self._visits]:
            self._known_visits(
                reward_queries.VISITS_WITH_IDS.rows(self.connection, self._own, wanted)
            )

    def _known_visits(self, rows: Iterable[Any]) -> list[Row]:
        """One that was read before may have changed since."""
        found = (dict(zip(VISIT_COLUMNS, row, strict=True)) for row in rows)
        return [self._visits.setdefault(visit["id"], visit) for visit in found]

    def with_alias(self, alias: str) -> Row | None:
        return self._rows.get(self._aliases[alias][0]) if alias in self._aliases else None

    def visit_with_alias(self, alias: str) -> Row | None:
        return self._visits.get(self._aliases[alias][1] or "")

    def with_id(self, decision_id: str) -> tuple[Row, Row] | None:
        """The draw, and the visit with this id. Until its unit returns, a draw is its own visit."""
        if (draw := self._rows.get(self._claims[decision_id])) is None:
            return None
        visit = self._visits.get(decision_id) if draw["visit"] else draw
        return (draw, visit) if visit and visit["id"] == decision_id else None

    def claimed_number(self, decision_id: str) -> int:
        return self._claims[decision_id]

    def visit(self, visit_id: str) -> Row:
        """One of the two that a draw names."""
        return self._visits[visit_id]

    def draws_of(self, unit: str, most: int) -> list[Row]:
        """The latest first."""
        values = {"own": self._own, "unit": unit, "most": most, "parts": self.units.parts()}
        numbers = [row[0] for row in reward_queries.LATEST_OF_UNIT.rows(self.connection, **values)]
        self._read_draws(numbers)
        return [self._rows[number] for number in numbers]

    def page_of(self, draw: Row) -> list[Row]:
        """The slots of its page, in order. A decision that was not ranked is a page of one."""
        if not (first := draw.get("ranking")):
            return [draw]
        span = {"own": self._own, "first": first, "end": first + MAX_SLOTS}
        self._read_draws(self.connection.scalars(_PAGE, span).all())
        slots = map(self._rows.get, range(first, span["end"]))
        return [slot for slot in slots if slot and slot.get("ranking") == first]

    def item_named(self, name: str) -> int | None:
        return self.connection.scalar(_ITEM, {"own": self._own, "name": name})  # type: ignore[no-any-return]

    def visits_of(self, draw: Row, most: int) -> list[Row]:
        """The latest first."""
        values = {"own": self._own, "number": draw["number"], "most": most}
        return self._known_visits(self.connection.execute(reward_queries.VISITS_OF_DRAW, values))

    def receipts(self, scopes: Collection[tuple[str | int, str]]) -> dict[Any, Any]:
        """The (value, status) that was saved for each (unit or number, key) that has one."""
        rows = reward_queries.receipts_of(self.connection, self._own, self.units, scopes)
        return {(owner, key): (value, status) for owner, key, value, status in rows}

    def outcomes(self, after: int, until: int) -> Sequence[Any]:
        """(arm, reward, probability, context, time, deadline) of each in a span of numbers."""
        read, kept = self._rows, self.tail.rows if self.tail and self.settles_from_tail else {}
        with contextlib.suppress(KeyError):
            return [_outcome_of(read.get(n) or kept[n]) for n in range(after + 1, until + 1)]
        rows = _OUTCOMES.rows(self.connection, own=self._own, after=after, until=until)
        if len(rows) < until - after:
            raise DamagedLogError("pending decisions have been deleted from the store's log")
        for row in self._changed.values():  # which are not saved yet
            if after < row["number"] <= until:
                rows[row["number"] - after - 1] = _outcome_of(row)
        return rows

    def time_of(self, number: int) -> float:
        """Long ago, if retention has removed it."""
        time = self.connection.scalar(_TIME, {"own": self._own, "number": number})
        return -math.inf if time is None else float(time)

    def add(self, number: int, row: Row) -> Row:
        """Completes the `row`, and keeps it."""
        row["experiment"], row["number"] = self._own, number
        row["id"] = identifiers.new_id(self.secret, number, next(self._tokens))
        if self.units.is_deferred:
            row["unindexed"] = row["unit"] and 1
        self._rows[number] = row
        self.made.append(row)
        return row

    def new_id(self, number: int) -> str:
        return identifiers.new_id(self.secret, number, next(self._tokens))

    def add_alias(self, row: Row, alias: str, visit: str | None = None) -> None:
        number = row["number"]
        if "visit" not in row:  # a new draw, whose unit may return within this transaction
            self._rows[number] = row | _NOT_RETURNED
        self._aliases[alias] = number, visit
        self._new_aliases.add(alias)

    def save_draw(self, row: Row) -> None:
        self._changed[row["number"]] = row

    def save_visit(self, visit: Row) -> None:
        self._visits[visit["id"]] = self._changed_visits[visit["id"]] = visit

    def add_receipt(self, number: int, key: str, value: float, status: str, time: float) -> None:
        row = {"experiment": self._own, "number": number, "key": key}
        self._receipts.append(row | {"value": value, "status": status, "time": time})

    def add_arrival(
        self, sequence: int, draw: Row, time: float, before: float | None, uncompared: str | None
    ) -> None:
        """`before` and `uncompared` are what the draw had until this reward."""
        self._arrivals.append(
            {
                "experiment": self._own,
                "sequence": sequence,
                "number": draw["number"],
                "time": time,
                "old_reward": before,
                "new_reward": draw["reward"],
                "old_uncompared": uncompared,
                "new_uncompared": draw.get("uncompared"),
            }
        )

    def save(self) -> None:
        connection, changed = self.connection, list(self._changed.values())
        if self.made:
            bulk.insert(connection, decisions, self.made)
        if changed:
            if self.made:  # whose rows have other columns than those that were read
                changed = [{name: row.get(name) for name in DRAW_COLUMNS} for row in changed]
            bulk.insert(connection, decisions, changed, _CHANGING)
        if self._arrivals:
            bulk.insert(connection, rewards, self._arrivals)
        if self._receipts:
            bulk.insert(connection, receipts, self._receipts)
        if self._changed_visits:
            rows = [{n: visit[n] for n in VISIT_COLUMNS} for visit in self._changed_visits.values()]
            bulk.insert(connection, visits, rows, VISIT_COLUMNS[2:])
        if self._new_aliases:
            rows = [
                {
                    "experiment": self._own,
                    "alias": alias,
                    "number": number,
                    "visit": visit,
                    "time": visit and self._visits[visit]["time"],
                }
                for alias in sorted(self._new_aliases)  # which fills pages in turn
                for number, visit in [self._aliases[alias]]
            ]
            bulk.insert(connection, aliases, rows, ["number", "visit", "time"])

    def tail_after_commit(self, settled: int) -> LogTail | None:
        if self.tail:
            self.tail.update(self.made, self._changed.values(), settled)
        return self.tail

    def add_event(self, time: float, made: int, kind: str, detail: Any) -> None:
        event = {"experiment": self._own, "time": time, "decisions": made, "kind": kind}
        self.connection.execute(events.insert(), event | {"detail": json.dumps(detail)})
