"""A store of experiments in a database."""

import json
import os
import secrets
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy.exc import IntegrityError

from manchot.catalogue.model import SharedModel
from manchot.errors import ConflictError, not_found
from manchot.live.interface import Store
from manchot.live.names import checked_name
from manchot.live.settings import Creation
from manchot.live.sql import documents, models
from manchot.live.sql.catalogue import converting
from manchot.live.sql.connection.database import Database
from manchot.live.sql.data import copying, deleting
from manchot.live.sql.experiment import SqlExperiment
from manchot.live.sql.log import SqlLog
from manchot.live.sql.memory_pages import PagedMemory
from manchot.live.sql.results.summaries import Summaries
from manchot.live.sql.schema import experiments
from manchot.live.start import digest, inactive_arms
from manchot.live.state import ExperimentState
from manchot.policies.base.policy import Policy

e = experiments.c
_NAMED = sql.select(e.id, e.secret).where(e.name == sql.bindparam("name"))


class SqlStore(Store):
    def __init__(
        self,
        address: str | os.PathLike[str],
        *,
        policies: Iterable[type[Policy]] = (),
        create: bool = True,
        clock: Callable[[], float] | None = None,
    ) -> None:
        """`policies` are your own classes. A `clock` replaces the database's."""
        self.database, self.policies = Database(address, create), tuple(policies)
        self.now = (
            sql.bindparam("now", callable_=clock, type_=sql.Double)
            if clock
            else self.database.clock()
        )
        self._opened: dict[str, SqlExperiment] = {}
        self._summaries = Summaries(self.database, self.now, lambda n: self.experiment(n).summary())

    def _create(self, name: str, creation: Creation) -> None:
        with self.database.read() as connection:
            existing = connection.scalar(sql.select(e.origin).where(e.name == name))
            now = connection.execute(sql.select(self.now)).scalar_one()
        start = {"start": digest(creation.start)} if creation.start else {}
        if existing is not None:
            stored, given = json.loads(existing), creation.given() | start
            earlier = vars(Creation(**stored | {"start": None})) | {"start": stored.get("start")}
            if other := [field for field, value in given.items() if value != earlier[field]]:
                raise ConflictError(
                    f"experiment {name!r} exists, and was created with other settings:"
                    f" {', '.join(other)}. Repeat the first call as it was, even after a change, or"
                    " open the experiment by its name"
                )
            return
        state = ExperimentState.create(creation, now, self.policies)
        in_force = {name: getattr(state.settings, name) for name in ("reward_window", "goal")}
        described = creation.model_dump(mode="json", exclude={"start"}) | in_force | start
        origin = json.dumps(described, sort_keys=True)
        paused = {"pause": inactive_arms(creation.start)} if creation.start else {}
        if state.catalogue:
            SharedModel()  # compiles it while no other process has to wait
        row = {
            "name": name,
            "secret": secrets.token_hex(16),
            "origin": origin,
            "stamp": secrets.randbits(62),
            "state": "",
        }
        try:
            with self.database.write() as connection:
                if self.database.is_sqlite:  # which would give a deleted one's id again
                    row["id"] = deleting.highest_id(connection) + 1
                number = connection.execute(experiments.insert().returning(e.id), row).scalar_one()
                log = SqlLog(connection, number, b"")
                log.add_event(now, 0, "created", json.loads(origin) | paused)
                if state.catalogue:
                    converting.create(connection, number, state, creation, log)
                models.save_if_due(connection, number, state)
                if state.payloads.texts:
                    documents.write(connection, number, "payloads", state.payloads.texts)
                PagedMemory(number).save(connection, state)
                text, memory = state.dump()
                saved = {"state": text, "memory": memory}
                connection.execute(experiments.update().where(e.id == number), saved)
        except IntegrityError:  # another process was first
            self._create(name, creation)

    def experiment(self, name: str) -> SqlExperiment:
        with self.database.read() as connection:
            row = connection.execute(_NAMED, {"name": checked_name(name)}).first()
        if row is None:
            self._opened.pop(name, None)
            raise not_found("experiment", name, self.experiments())
        if (opened := self._opened.get(name)) is None:
            opened = self._opened.setdefault(
                name,
                SqlExperiment(
                    name, row.id, bytes.fromhex(row.secret), self.database, self.policies, self.now
                ),
            )
        return opened

    def experiments(self) -> list[str]:
        with self.database.read() as connection:
            return sorted(connection.scalars(sql.select(e.name)))

    def delete(self, name: str) -> None:
        self._opened.pop(checked_name(name), None)
        if not deleting.delete(self.database, name):
            raise not_found("experiment", name, self.experiments())

    def _copy_to(self, path: Path) -> None:
        copying.to_file(self.database, path)

    def summaries(self, within: float | None = None) -> list[dict[str, Any]]:
        return self._summaries.all(within)

    def close(self) -> None:
        self.database.close()
