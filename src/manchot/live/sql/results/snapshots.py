"""An experiment's past, for a viewer that keeps asking: snapshots of its traffic, and its changes.

`Experiment.events` parses every snapshot, which for a year of 1,000 arms holds up other threads for
a tenth of a second. Here only those that matter are parsed, and each of them once.
"""

from typing import Any

import pydantic_core
import sqlalchemy as sql

from manchot.live.results.facts import Event
from manchot.live.results.forecast import PACE_PERIOD
from manchot.live.results.traffic import MAX_PERIODS
from manchot.live.sql.connection.database import Database
from manchot.live.sql.schema import events

MAX_HISTORY, _MAX_HISTORY_TEXT = 200, 1_000_000
_HISTORY_PAGE = 10
_MAX_KEPT = 4 * MAX_PERIODS
v, given = events.c, sql.bindparam
_OWN = v.experiment == given("own")
_TIMES = sql.select(v.id, v.time).where(_OWN, v.kind == "traffic").order_by(v.id)
_LAST_BY = (
    sql.select(v.decisions)
    .where(_OWN, v.kind == "traffic", v.time <= given("time"))
    .order_by(v.id.desc())
    .limit(1)
)
_HISTORY = (
    sql.select(v.id, v.time, v.decisions, v.kind, v.detail)
    .where(_OWN, v.kind != "traffic", v.kind != "outage")
    .order_by(v.id.desc())
    .limit(_HISTORY_PAGE)
)
_OLDER_HISTORY = _HISTORY.where(v.id < given("before"))


class TrafficSnapshots:
    """Not thread-safe."""

    def __init__(self, database: Database, own: int) -> None:
        self._database = database
        self._own: dict[str, Any] = {"own": own}
        self._known: dict[int, Event] = {}

    def snapshots(self) -> list[Event]:
        """As `events` gives them, less most of the early ones, which crowd together."""
        with self._database.read() as connection:
            kept = _spaced_out(connection.execute(_TIMES, self._own).all())
            if new := set(kept) - self._known.keys():
                for row in connection.execute(sql.select(events).where(v.id.in_(new))):
                    detail = pydantic_core.from_json(row.detail)
                    if isinstance(detail, list):  # under schema 0001, decisions alone were noted
                        detail = {"decisions": detail}
                    self._known[row.id] = row._asdict() | {"detail": detail}
        self._known = {number: self._known[number] for number in kept}
        return list(self._known.values())

    def history(self) -> list[Event]:
        """The latest things that were done to the experiment, oldest first."""
        rows: list[Any] = []
        with self._database.read() as connection:
            while len(rows) < MAX_HISTORY:  # one change may name thousands of items
                query, before = (_OLDER_HISTORY, rows[-1].id) if rows else (_HISTORY, None)
                page = connection.execute(query, self._own | {"before": before}).all()
                rows += page
                size = sum(len(row.detail) for row in rows)
                if len(page) < _HISTORY_PAGE or size > _MAX_HISTORY_TEXT:
                    break
        return [
            {"time": time, "decisions": made, "kind": kind, "detail": pydantic_core.from_json(text)}
            for _, time, made, kind, text in reversed(rows)
        ]

    def pace(self, status: dict[str, Any], began: float) -> float:
        """Decisions a second in about the last week, or since the first if that came later."""
        now, start = status["now"], (began, 0)
        if began < now - PACE_PERIOD:
            with self._database.read() as connection:
                earlier = connection.scalar(_LAST_BY, self._own | {"time": now - PACE_PERIOD})
            start = start if earlier is None else (now - PACE_PERIOD, earlier)
        is_alive = (status["last_decision"] or began) > now - PACE_PERIOD and now > start[0]
        return (status["decisions"] - start[1]) / (now - start[0]) if is_alive else 0.0


def _spaced_out(rows: Any) -> list[int]:
    gap = (rows[-1].time - rows[0].time) / _MAX_KEPT if rows else 0
    kept, due = [], 0.0
    for number, time in rows:
        if time >= due:
            kept.append(number)
            due = time + gap
    return kept
