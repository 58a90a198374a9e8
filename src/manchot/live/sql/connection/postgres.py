"""A store in PostgreSQL, which may fail over, freeze, or stand behind a pooler.

No setting outlives its transaction, since a pooler gives the session to others afterwards.
"""

import contextlib
import math
import os
import socket
import time
from collections.abc import Generator
from typing import Any

import psycopg
import sqlalchemy as sql
from psycopg import generators
from sqlalchemy.exc import DBAPIError

from manchot.errors import InputError
from manchot.live.sql.schema import experiments

# Seconds:
CONNECT_TIMEOUT = 5  # for each host, and for the first answer on a connection from the pool
FIRST_ANSWER_TIMEOUT = 10  # on a new connection, which a pooler may keep waiting
IDLE_TIMEOUT = 20  # for a client's next statement; under the wait for a lock, which then succeeds
_IS_USED = "manchot: used"


class NoAnswerError(psycopg.OperationalError):
    pass


class _TimedConnection(psycopg.Connection[Any]):
    """A frozen server's kernel still acknowledges packets, so no time-out of TCP ever notices."""

    patience: float = FIRST_ANSWER_TIMEOUT

    def wait(self, gen: Any, *args: Any, **options: Any) -> Any:
        deadline = time.monotonic() + self.patience
        try:
            return super().wait(self._until(deadline, gen), *args, **options)
        except psycopg.OperationalError:
            if self.closed and time.monotonic() > deadline:
                raise NoAnswerError(f"no answer for {self.patience:g} seconds") from None
            raise

    def _until(self, deadline: float, steps: Generator[Any, Any, Any]) -> Generator[Any, Any, Any]:
        """psycopg resumes `steps` several times a second, whether or not anything has come."""
        try:
            wanted = next(steps)
            while True:
                ready = yield wanted
                if not ready and time.monotonic() > deadline:
                    self._hang_up()
                wanted = steps.send(ready)
        except StopIteration as end:
            return end.value

    def _hang_up(self) -> None:
        """libpq then fails as it does for any lost connection."""
        borrowed = socket.socket(fileno=self.fileno())
        with contextlib.suppress(OSError):
            borrowed.shutdown(socket.SHUT_RDWR)
        borrowed.detach()


class PostgresServer:
    def __init__(self, parameters: dict[str, str], name: str, timeout: float) -> None:
        limits = {"connect_timeout": CONNECT_TIMEOUT, "tcp_user_timeout": int(timeout * 1000)}
        self._parameters: dict[str, Any] = limits | parameters | {"client_encoding": "utf8"}
        self._name, self._patience = name, timeout + CONNECT_TIMEOUT
        settings = {"lock_timeout": timeout, "idle_in_transaction_session_timeout": IDLE_TIMEOUT}
        self._begin_reading = ";".join(f"SET LOCAL {k} = '{v}s'" for k, v in settings.items())
        self._begin_writing = (
            f"BEGIN ISOLATION LEVEL READ COMMITTED;{self._begin_reading};"
            "SHOW transaction_read_only;SHOW synchronous_commit"
        ).encode()
        self.engine = sql.create_engine(
            "postgresql+psycopg://",
            creator=self._connect,
            isolation_level="READ COMMITTED",
            pool_timeout=timeout,
            pool_use_lifo=True,  # the last one used has its statements prepared, and warm caches
            hide_parameters=True,
        )

    def _connect_to_a_writable_host(self) -> _TimedConnection:
        """Or else to one that can at least be read."""
        if "target_session_attrs" not in self._parameters and not os.getenv("PGTARGETSESSIONATTRS"):
            try:
                return _TimedConnection.connect(
                    **self._parameters, target_session_attrs="read-write"
                )
            except psycopg.OperationalError as error:
                if "read-only" not in str(error):  # libpq has no code for it
                    raise
        return _TimedConnection.connect(**self._parameters)

    def _connect(self) -> _TimedConnection:
        driver = self._connect_to_a_writable_host()
        try:
            query = "SELECT pg_backend_pid(), current_setting('server_encoding')"
            ((process, encoding),) = driver.execute(query)
            driver.rollback()
            if encoding != "UTF8":
                raise InputError(
                    f"the store {self._name} has the encoding {encoding}, and needs UTF-8 to hold"
                    " any text; use a database made with ENCODING 'UTF8' TEMPLATE template0"
                )
        except BaseException:
            driver.close()
            raise
        # A pooler makes up the number that it greets with, and may lose prepared statements.
        if process != driver.info.backend_pid:
            driver.prepare_threshold = None
        return driver

    def begin(self, to_write: bool, patient: bool) -> sql.Connection:
        """Passes over pooled connections that are dead, or read-only when it is `to_write`.

        Only this first statement is ever tried again, and it changes nothing.
        """
        while True:
            connection = self.engine.connect()
            is_new, connection.info[_IS_USED] = _IS_USED not in connection.info, True
            driver: Any = connection.connection.driver_connection
            driver.patience = FIRST_ANSWER_TIMEOUT if is_new else CONNECT_TIMEOUT
            try:
                connection.begin()
                if to_write:
                    self._begin_to_write(connection, driver)
                else:
                    connection.exec_driver_sql(self._begin_reading)
            except BaseException as error:
                is_lost = connection.invalidated and isinstance(error, DBAPIError | psycopg.Error)
                connection.close()
                if is_new or not is_lost:
                    raise
            else:
                driver.patience = math.inf if patient else self._patience
                return connection

    def _begin_to_write(self, connection: sql.Connection, driver: _TimedConnection) -> None:
        """In one round trip: psycopg's cursors would make another for BEGIN."""
        try:
            driver.pgconn.send_query(self._begin_writing)
            results = driver.wait(generators.execute(driver.pgconn))
            if results[-1].status != psycopg.pq.ExecStatus.TUPLES_OK:
                raise psycopg.errors.error_from_result(results[-1])
            read_only, synchronous = (result.get_value(0, 0) for result in results[-2:])
            if read_only == b"on":
                raise psycopg.errors.ReadOnlySqlTransaction("its server is read-only")
            if synchronous == b"off":
                driver.execute("SET LOCAL synchronous_commit = on")
        except BaseException:
            connection.invalidate()
            raise

    def end_frozen_clients(self) -> None:
        """Roll back those that hold an experiment and have stopped halfway through an exchange.

        The server's own time-out covers only a client that stops between two.
        """
        query = f"""
            SELECT pg_terminate_backend(pid) FROM pg_stat_activity
            WHERE datname = current_database() AND usename = current_user
              AND state = 'active' AND wait_event IN ('ClientRead', 'ClientWrite')
              AND backend_xid IS NOT NULL
              AND query_start < clock_timestamp() - interval '{IDLE_TIMEOUT} seconds'
              AND pid IN (SELECT pid FROM pg_locks WHERE mode = 'RowShareLock'
                          AND relation = to_regclass('{experiments.name}'))"""
        with (
            contextlib.suppress(DBAPIError, sql.exc.TimeoutError),
            self.begin(to_write=False, patient=False) as connection,
        ):
            connection.exec_driver_sql(query)

    def is_stall(self, error: BaseException) -> bool:
        return isinstance(error, NoAnswerError | psycopg.errors.ConnectionTimeout)
