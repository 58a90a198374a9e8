"""A store in a SQLite file, whose checkpoints never race with a write.

Most releases of SQLite up to 3.51.2 can lose commits if one connection resets the write-ahead log
while another starts a checkpoint. Automatic checkpoints run outside the write lock, and even a
truncating one goes on without it after a time-out. So they are off, and ours hold that lock.
"""

import contextlib
import sqlite3
import time
from pathlib import Path
from typing import Any

import sqlalchemy as sql
from sqlalchemy.dialects.sqlite.base import SQLiteCompiler

from manchot.errors import InputError

MIN_VERSION = (3, 35, 0)  # for RETURNING
MAX_LOG = 4 * 2**20  # bytes of write-ahead log that call for a checkpoint
_LOG_HEADERS = 32 + 24  # bytes: the log's own, and one page's
_PAUSE, _WAIT_FOR_READERS = 0.005, 0.1  # seconds


def not_a_database(name: str) -> InputError:
    return InputError(f"{name} is not a SQLite database, and has been left untouched")


def error_code(error: BaseException) -> str:
    return getattr(error, "sqlite_errorname", None) or ""


class _HintingCompiler(SQLiteCompiler):
    """SQLAlchemy's own leaves out a table's hint, such as INDEXED BY."""

    def get_from_hint_text(self, table: Any, text: str | None) -> str | None:
        return text


class SqliteFile:
    def __init__(self, path: Path, name: str, create: bool, timeout: float) -> None:
        if sqlite3.sqlite_version_info < MIN_VERSION:
            needed, found = (
                ".".join(map(str, version))
                for version in (MIN_VERSION, sqlite3.sqlite_version_info)
            )
            raise InputError(
                f"a store needs SQLite {needed} or later, and this Python has {found};"
                " use a newer build of Python, or PostgreSQL"
            )
        try:
            if not path.exists():
                if not create:
                    raise InputError(f"there is no store at {name}")
                # Private: its log can identify people. Opening an old file would drop its locks.
                with contextlib.suppress(FileExistsError):
                    path.touch(0o600, exist_ok=False)
            # SQLite would take a file of one byte for an empty one, and write over it.
            if not path.is_file() or path.stat().st_size == 1:
                raise not_a_database(name)
        except OSError as error:
            raise InputError(f"cannot open the store {name}: {error.strerror}") from None
        self.path, self._name, self._timeout = path.resolve(), name, timeout
        self._log = Path(f"{self.path}-wal")
        self.engine = sql.create_engine(
            sql.URL.create("sqlite", database=str(path)),
            creator=self._connect,
            pool_timeout=timeout,
            hide_parameters=True,
        )
        self.engine.dialect.statement_compiler = _HintingCompiler

    def _connect(self) -> sqlite3.Connection:
        connection = sqlite3.connect(
            # A store that has been moved away must not come back as an empty file, open to all.
            f"{self.path.as_uri()}?mode=rw",
            self._timeout,
            isolation_level=None,  # `begin` does that
            check_same_thread=False,
            cached_statements=256,  # an insert's text differs with its number of rows
            uri=True,
        )
        try:
            connection.execute("PRAGMA synchronous=FULL")
            connection.execute("PRAGMA fullfsync=ON")  # without it, macOS does not flush to disk
            connection.execute("PRAGMA secure_delete=ON")  # what is deleted is overwritten
            connection.execute("PRAGMA cache_size=-10000")  # KiB: a part of the index by unit
            connection.execute("PRAGMA wal_autocheckpoint=0")
            # The file shrinks to this when the log starts again, so a larger one is a full log.
            connection.execute(f"PRAGMA journal_size_limit={MAX_LOG}")
        except BaseException:
            connection.close()
            raise
        return connection

    def use_write_ahead_log(self, driver: Any) -> None:
        """SQLite does not wait for this lock, and workers that start together all want it."""
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                (mode,) = driver.execute("PRAGMA journal_mode=WAL").fetchone()
                break
            except sqlite3.Error as error:
                if (code := error_code(error)).startswith("SQLITE_READONLY"):
                    return  # a copy that may only be read
                is_locked = code.startswith(("SQLITE_BUSY", "SQLITE_LOCKED"))
                if not is_locked or time.monotonic() > deadline:
                    raise
                time.sleep(_PAUSE)
        if mode != "wal":
            raise InputError(f"the store {self._name} cannot have a write-ahead log where it is")

    def begin(self, driver: Any) -> None:
        """Take the write lock. Any checkpoint comes first, so that it cannot fail a commit."""
        driver.execute("BEGIN IMMEDIATE")
        if self._log_size() > MAX_LOG and self._copy_log():
            _begin_again(driver)

    def empty_log(self, driver: Any) -> bool:
        """Leave in the log only the file's header page. False if readers did not let go in time."""
        deadline = time.monotonic() + self._timeout
        emptied = _LOG_HEADERS + driver.execute("PRAGMA page_size").fetchone()[0]
        driver.execute("PRAGMA journal_size_limit=0")
        try:
            while time.monotonic() < deadline:
                driver.execute("BEGIN IMMEDIATE")
                if is_copied := self._copy_log(_WAIT_FOR_READERS):
                    time.sleep(_PAUSE)  # for readers that began before the copy was whole
                    _begin_again(driver)
                    # Any write now starts the log again, and cuts off the rest of its file.
                    (version,) = driver.execute("PRAGMA user_version").fetchone()
                    driver.execute(f"PRAGMA user_version={version}")
                driver.commit()
                if is_copied and self._log_size() <= emptied:
                    return True
                time.sleep(_WAIT_FOR_READERS)  # writers get their turn
            return False
        finally:
            driver.rollback()
            driver.execute(f"PRAGMA journal_size_limit={MAX_LOG}")

    def _copy_log(self, patience: float = 0.0) -> bool:
        """Only while holding the write lock. False if a reader still needs the older pages."""
        deadline = time.monotonic() + patience
        # A connection cannot make a checkpoint within a transaction of its own.
        with contextlib.closing(self._connect()) as other:
            while True:
                busy, pages, copied = other.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchone()
                if not busy and pages == copied:
                    return True
                if time.monotonic() >= deadline:
                    return False
                time.sleep(_PAUSE)

    def _log_size(self) -> int:
        try:
            return self._log.stat().st_size
        except FileNotFoundError:
            return 0


def _begin_again(driver: Any) -> None:
    """Only a transaction that begins after a whole checkpoint can reuse the log."""
    driver.rollback()
    driver.execute("BEGIN IMMEDIATE")
