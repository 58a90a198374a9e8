"""This process's copy of a stored experiment's state, and the transactions that change it."""

import abc
import contextlib
import functools
import json
import os
import secrets
import threading
from collections.abc import Iterator, Sequence
from typing import Any

import sqlalchemy as sql

from manchot.errors import NotFoundError
from manchot.live.control.payloads import Payloads
from manchot.live.policy_settings import OwnPolicies
from manchot.live.sql import documents, models
from manchot.live.sql.catalogue import tallies
from manchot.live.sql.catalogue.opened import CatalogueCopy, OpenCatalogue
from manchot.live.sql.connection.database import Database
from manchot.live.sql.connection.stalls import QueueLock
from manchot.live.sql.data.retention import Pruner
from manchot.live.sql.group_commit import GroupCommit
from manchot.live.sql.log import SqlLog
from manchot.live.sql.memory_pages import PagedMemory
from manchot.live.sql.results.looks import Looks
from manchot.live.sql.schema import events, experiments
from manchot.live.sql.statements import Statement
from manchot.live.sql.tail import LogTail
from manchot.live.sql.unit_index import UnitIndex
from manchot.live.sql.upkeep import Schedule, steps_of
from manchot.live.state import ExperimentState
from manchot.live.transaction import Answer, Call, Transaction

e = experiments.c
_THIS = e.id == sql.bindparam("own")
NOT_TRAFFIC = events.c.kind != "traffic"
OF_THE_WINDOW = NOT_TRAFFIC & events.c.detail.contains('"reward_window"')


@functools.cache
def _saving(*columns: str) -> Statement:
    return Statement(
        experiments.update().where(_THIS).values({c: sql.bindparam(c) for c in columns})
    )


@functools.lru_cache(maxsize=16)
def _readings(now: sql.ColumnElement[float]) -> tuple[Statement, Statement]:
    """Without a lock, and with one. The state travels only if another process has changed it."""
    if_newer = (sql.case((e.stamp != sql.bindparam("known"), c)) for c in (e.state, e.memory))
    query = sql.select(e.stamp, *if_newer, e.wake, e.indexed, now).where(_THIS)
    return Statement(query), Statement(query.with_for_update())


class CachedState(abc.ABC):
    """Each use reads the state again only if another process has changed it."""

    def __init__(
        self,
        name: str,
        number: int,
        secret: bytes,
        database: Database,
        policies: OwnPolicies,
        now: sql.ColumnElement[float],
    ) -> None:
        self.name, self._number, self._secret = name, number, secret
        self._database, self._policies = database, policies
        self._process, self._payloads = 0, Payloads()
        self._is_shipped = False  # as last read; shipping is for good
        self._adoptions: dict[int, threading.Lock] = {}
        self._read, self._read_and_lock = _readings(now)
        self._belong_to_this_process()

    def _belong_to_this_process(self) -> None:
        """After a fork, threads that are gone may hold locks, and the random stream is a copy."""
        if self._process == (process := os.getpid()):
            return
        with self._adoptions.setdefault(process, threading.Lock()):
            if self._process != process:
                self._lock, self._group = QueueLock(), GroupCommit(self.serve)
                self._know_nothing()
                self._process = process

    def _know_nothing(self) -> None:
        self._pages = PagedMemory(self._number)
        self._looks = Looks(self._database, self.name, self._number, self._current)
        self._pruner = Pruner(
            self._database,
            self._number,
            self._current,
            self._transaction,
            self._looks,
            self._save_model,
        )
        self._copy: CatalogueCopy | None = None
        self._open: OpenCatalogue | None = None  # in the transaction that is under way
        self._tail: LogTail | None = None
        self._overdue: float | None = None  # when pruning fell due, if it has, as last read
        self._state: ExperimentState | None = None
        self._stamp, self._is_split, self._is_shipped = -1, False, False

    def _follow_the_name(self, connection: sql.Connection) -> None:
        """After a deletion it stands for any new experiment of its name, as a URL does."""
        row = connection.execute(sql.select(e.id, e.secret).where(e.name == self.name)).first()
        if row is None:
            self._state, self._stamp = None, -1
            raise NotFoundError(f"unknown experiment {self.name!r}")
        if row.id != self._number:
            self._number, self._secret = row.id, bytes.fromhex(row.secret)
            self._know_nothing()

    def check_exists(self) -> None:
        self._belong_to_this_process()
        with self._lock, self._database.read() as connection:
            self._follow_the_name(connection)

    def _needs_a_learner(self) -> bool:
        return (state := self._state) is None or state.learner.is_outdated()

    def _refresh(
        self, connection: sql.Connection, query: Statement
    ) -> tuple[ExperimentState, float]:
        if self._needs_a_learner():
            self._state, self._stamp = None, -1
        while True:
            if not (rows := query.rows(connection, own=self._number, known=self._stamp)):
                self._follow_the_name(connection)
                continue
            stamp, text, memory, self._wake, self._indexed, now = rows[0]
            if text is not None:
                self._tail = None  # another process has written, or a commit has failed
                catch_up = functools.partial(models.catch_up, connection, self._number)
                outdated, self._state, self._stamp = self._state, None, -1
                state = ExperimentState.load(text, memory, self._policies, outdated, catch_up)
                is_whole = state and self._pages.catch_up(connection, state)
                self._state = state  # even if it is too old, its learner is of use
                if not is_whole:
                    continue
            if self._state is not None:
                self._state.payloads = self._payloads = documents.current_payloads(
                    connection, self._number, self._state.progress.payloads_stamp, self._payloads
                )
                self._stamp, self._is_shipped = stamp, self._state.progress.shipped is not None
                self._state.see_time(now)
                due = self._state.progress.prune_at
                self._overdue = due if due is not None and due <= now else None
                return self._state, now

    @contextlib.contextmanager
    def _current(self) -> Iterator[tuple[ExperimentState, float]]:
        self._belong_to_this_process()
        with self._lock, self._database.read() as connection:
            yield self._refresh(connection, self._read)

    def _opened(self, connection: sql.Connection, state: ExperimentState) -> OpenCatalogue | None:
        if state.catalogue is None:
            self._copy = None
            return None
        if self._copy is None or self._copy.identity != state.catalogue.identity:
            self._copy = CatalogueCopy(self._number, state.catalogue.identity)
        return OpenCatalogue(self._copy, connection, state)

    @contextlib.contextmanager
    def _current_catalogue(self) -> Iterator[tuple[OpenCatalogue | None, ExperimentState, float]]:
        self._belong_to_this_process()
        with self._lock, self._database.read() as connection:
            state, now = self._refresh(connection, self._read)
            yield self._opened(connection, state), state, now

    @contextlib.contextmanager
    def _transaction(self, with_tail: bool = False) -> Iterator[tuple[Transaction, sql.Connection]]:
        """`with_tail` is for one that changes separate arms' decisions only through its log."""
        self._belong_to_this_process()
        if self._needs_a_learner():  # load the policy first, while no other process has to wait
            with self._current():
                pass
        with self._lock:
            version = 0  # of a catalogue's items, as they are committed
            try:
                with self._database.write() as connection:
                    state, now = self._refresh(connection, self._read_and_lock)
                    if now < (state.progress.last_decision or now):
                        state.progress.unordered = state.progress.decisions
                    schedule = Schedule(self._wake, steps_of(state))
                    log = SqlLog(connection, self._number, self._secret)
                    made = state.progress.decisions
                    log.units = UnitIndex(connection, self._number, self._indexed or 0, made)
                    transaction = Transaction(log, state, now)
                    self._open = self._opened(connection, state)
                    if self._open:
                        version = self._open.progress.version
                        self._open.save_model_if_due()
                    elif not self._is_split:  # an earlier release may have shortened the window
                        transaction.split_queue(self._events(connection, OF_THE_WINDOW))
                    if with_tail and not self._open:
                        log.tail = self._tail or LogTail()
                    yield transaction, connection
                    if self._open:  # it may have just become a catalogue
                        log.tail = None
                    changes = self._open and self._open.take_changes()
                    models.save_if_due(connection, self._number, transaction.state)
                    self._pages.save(connection, transaction.state)
                    self._state, self._stamp = transaction.state, secrets.randbits(62)
                    text, memory = self._state.dump()
                    saved = {
                        "indexed": log.units.indexed,
                        "stamp": self._stamp,
                        "state": text,
                        "memory": memory,
                        **schedule.columns(self._state),
                    }
                    with self._database.last_writes(connection):
                        log.save()
                        if changes:
                            day_end = self._state.showings.day_end
                            tallies.save(connection, self._number, changes, day_end)
                        _saving(*saved).run(connection, saved | {"own": self._number})
                self._is_split = True
                self._tail = log.tail_after_commit(state.progress.settled)
            except BaseException:
                self._state, self._stamp = None, -1  # memory may be ahead of the database
                self._pages = PagedMemory(self._number)
                if self._copy and self._copy.items.version > version:
                    self._copy.items.clear()
                raise

    @abc.abstractmethod
    def serve(self, calls: Sequence[Call]) -> list[Answer]:
        """Many calls in one commit."""

    def _save_model(self) -> None:
        with self._transaction():
            if self._open:
                self._open.save_all_rewards()

    def _events(self, connection: sql.Connection, *conditions: Any) -> list[dict[str, Any]]:
        v = events.c
        query = sql.select(v.time, v.decisions, v.kind, v.detail).where(
            v.experiment == self._number, *conditions
        )
        rows = connection.execute(query.order_by(v.id))
        return [row._asdict() | {"detail": json.loads(row.detail)} for row in rows]
