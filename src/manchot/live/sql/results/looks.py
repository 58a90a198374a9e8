"""Looks at an experiment's results. They hold its state only for as long as a status takes."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

import pydantic_core
import sqlalchemy as sql

from manchot.errors import UnavailableError
from manchot.live import results
from manchot.live.outages import Silence
from manchot.live.results import catalogue, frozen
from manchot.live.results.alerts import OUTAGES_READ, Alert, alerts
from manchot.live.results.facts import Event, Evidence, Facts
from manchot.live.sql import documents
from manchot.live.sql.connection.database import Database
from manchot.live.sql.connection.stalls import QueueLock
from manchot.live.sql.log import SqlLog
from manchot.live.sql.results import evidence
from manchot.live.sql.results.snapshots import TrafficSnapshots
from manchot.live.sql.schema import events
from manchot.live.state import ExperimentState
from manchot.live.status import status_of

Current = Callable[[], AbstractContextManager[tuple[ExperimentState, float]]]
_COUNTED_PER_UPKEEP = 50_000  # so that one long log holds up neither the others nor a shutdown
v, given = events.c, sql.bindparam
_EVENTS = sql.select(events).where(v.experiment == given("own"))
_CHANGES = _EVENTS.where((v.kind == "created") | (v.kind == "changed"), v.id > given("after"))
_OUTAGES = _EVENTS.where(v.kind == "outage").order_by(v.id.desc()).limit(OUTAGES_READ)


class Looks:
    """Threads of one process take turns, so that none repeats another's catching up."""

    def __init__(self, database: Database, name: str, own: int, current: Current) -> None:
        self._database, self._name, self._own, self._current = database, name, own, current
        self._snapshots, self._turn = TrafficSnapshots(database, own), QueueLock()
        self._changes: list[Event] = []
        self._evidence: evidence.KeptEvidence | None = None

    def results(self) -> dict[str, Any]:
        with self._turn:
            if kept := self._kept():
                return frozen.results(kept[0]["results"], kept[1])
            return results.results(*self._look())

    def overview(self) -> dict[str, Any]:
        with self._turn:
            history = {"history": self._snapshots.history()}
            if kept := self._kept():
                return frozen.overview(kept[0]["overview"], kept[1]) | history
            snapshots = self._snapshots.snapshots()  # first, so none has more arms than the status
            return results.overview(*self._look(), snapshots) | history

    def summary(self) -> dict[str, Any]:
        with self._turn:
            if kept := self._kept():
                found = frozen.overview(kept[0]["overview"], kept[1])
                return results.summary(found, found)
            look = self._look()
            return results.summary(look[0].status, results.verdict(*look))

    def of_catalogue(self, status: dict[str, Any], with_past: bool) -> dict[str, Any]:
        """The overview, for a catalogue with this status."""
        with self._turn:
            with self._current() as (state, now):
                silence = Silence.suspected(state, now)
            with self._database.read() as connection:
                if silence and not silence.is_outage(SqlLog(connection, self._own, b"").time_of):
                    silence = None
                outages = self._events(connection, _OUTAGES)
            if status["shipped"] is not None and (kept := self._kept()):
                overview = frozen.overview(kept[0]["overview"], status)
            else:
                found = alerts(status | {"arms": [status["catalogue"]]}, silence, outages)
                snapshots = self._snapshots.snapshots() if with_past else ()
                overview = catalogue.overview(status, found, snapshots)
            if with_past:
                overview["history"] = list(map(catalogue.in_brief, self._snapshots.history()))
            return overview

    def to_keep(self) -> dict[str, Any] | None:
        """What shipping freezes, or None if it has done so."""
        with self._turn:
            if self._kept():
                return None
            self._look()  # works off any backlog, so that the next look is of this moment
            snapshots, look = self._snapshots.snapshots(), self._look()
            return {
                "results": results.results(*look),
                "overview": results.overview(*look, snapshots),
            }

    def _kept(self) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """What shipping froze, and the status now."""
        with self._current() as (state, now):
            if state.progress.shipped is None:
                return None
            status = {"now": now, **status_of(state)}
        with self._database.read() as connection:
            return documents.read(connection, self._own, "results"), status

    def keep_up(self) -> bool:
        """True if it has counted all that is ready and worth saving."""
        with self._current() as (state, _):
            if state.catalogue:
                return True
            steps = state.progress.decisions + state.progress.rewards
        if (
            steps - (saved := evidence.saved_steps(self._database, self._own))
            < evidence.SAVED_EVERY
        ):
            return True
        with self._turn:
            self._look(_COUNTED_PER_UPKEEP)
        return evidence.saved_steps(self._database, self._own) - saved < _COUNTED_PER_UPKEEP

    def save_evidence(self, most: float = float("inf"), before: float = float("inf")) -> bool:
        """However little is new, since its rows are about to go. True if more may be ready."""
        with self._turn:
            steps = evidence.saved_steps(self._database, self._own)
            self._look(most, 1, before)
            return evidence.saved_steps(self._database, self._own) - steps >= most

    def _look(
        self,
        most: float = float("inf"),
        saved_every: int = evidence.SAVED_EVERY,
        before: float = float("inf"),
    ) -> tuple[Facts, Evidence, list[Alert]]:
        """Another process may save newer sums meanwhile, and prune the rows that they hold."""
        is_plain = most == before == math.inf and saved_every == evidence.SAVED_EVERY
        while True:
            saved = evidence.load(self._database, self._own)  # first: no newer than the state
            facts, found = self._facts()
            basis = evidence.basis(saved, facts)
            if is_plain and self._evidence and self._evidence.holds(basis, facts):
                return facts, self._evidence.evidence, found
            reader = evidence.EvidenceReader(self._database, self._own, facts, saved, before)
            try:
                counted = reader.catch_up(most, saved_every)
            except UnavailableError:
                if not self._was_overtaken(facts, reader):
                    raise
            else:
                if not self._was_overtaken(facts, reader):
                    if is_plain:
                        self._evidence = evidence.KeptEvidence(basis, facts.status["now"], counted)
                    return facts, counted, found

    def _was_overtaken(self, facts: Facts, reader: evidence.EvidenceReader) -> bool:
        return bool(facts.status["retention"] or facts.status["pruned"]) and reader.is_behind()

    def _facts(self) -> tuple[Facts, list[Alert]]:
        with self._current() as (state, now):
            if state.catalogue:
                raise UnavailableError("the experiment has just become a catalogue; ask again")
            status = {"name": self._name, "now": now, **status_of(state)}
            began = state.progress.first_decision
            wait, silence = state.wait(), Silence.suspected(state, now)
            without_chances = (state.progress.chances_from or status["decisions"] + 1) - 1
        with self._database.read() as connection:
            log = SqlLog(connection, self._own, b"")
            if began is None:
                began = max(log.time_of(1), status["created"]) if status["decisions"] else now
            if silence and not silence.is_outage(log.time_of):
                silence = None
            new = self._events(
                connection, _CHANGES, self._changes[-1]["id"] if self._changes else 0
            )
            outages = self._events(connection, _OUTAGES)
        self._changes = [*self._changes, *map(catalogue.in_brief, new)]
        pace = self._snapshots.pace(status, began)
        facts = Facts(status, wait, began, without_chances, self._changes, pace)
        return facts, alerts(status, silence, outages)

    def _events(self, connection: sql.Connection, query: Any, after: int = 0) -> list[Event]:
        """Oldest first."""
        rows = sorted(connection.execute(query, {"own": self._own, "after": after}).all())
        return [r._asdict() | {"detail": pydantic_core.from_json(r.detail)} for r in rows]
