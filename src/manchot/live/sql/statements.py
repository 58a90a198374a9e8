"""The statements of every commit, which go straight to the driver.

SQLAlchemy writes their text, once. To have it run them too would cost more than they do.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import pydantic_core
import sqlalchemy as sql


def run(connection: sql.Connection, text: str, values: Sequence[Any] | Mapping[str, Any]) -> Any:
    """The driver's cursor. Errors are the driver's too."""
    driver: Any = connection.connection.driver_connection
    try:
        return driver.execute(text, values)
    except BaseException as error:
        # As SQLAlchemy would, so that no rollback is tried, and the pool drops the connection.
        is_interrupted = not isinstance(error, Exception)
        if connection.dialect.name != "sqlite" and (driver.closed or is_interrupted):
            connection.invalidate()
        raise


class Statement:
    """Its values and results are not converted, so they must be numbers, text or bytes."""

    def __init__(self, query: Any, on_sqlite: Any = None) -> None:
        self._query, self._on_sqlite = query, query if on_sqlite is None else on_sqlite
        self._compiled: dict[str, Any] = {}

    def run(self, connection: sql.Connection, values: Mapping[str, Any]) -> Any:
        dialect = connection.dialect
        if (compiled := self._compiled.get(dialect.name)) is None:
            query = self._on_sqlite if dialect.name == "sqlite" else self._query
            compiled = self._compiled[dialect.name] = query.compile(dialect=dialect)
        bound = compiled.construct_params(values)
        if dialect.positional:
            bound = [bound[name] for name in compiled.positiontup]
        return run(connection, compiled.string, bound)

    def rows(self, connection: sql.Connection, **values: Any) -> list[Any]:
        return self.run(connection, values).fetchall()  # type: ignore[no-any-return]


def json_list(name: str) -> sql.Select[Any]:
    """For SQLite: the items of a parameter that is a list in JSON."""
    return sql.select(sql.func.json_each(sql.bindparam(name)).table_valued("value"))


class Lookup:
    """An experiment's rows by their key, `column`. The keys go as one value of any length."""

    def __init__(self, column: sql.Column[Any], *wanted: str) -> None:
        c = column.table.c
        query = sql.select(*c[wanted]).where(c.experiment == sql.bindparam("own"))
        array = sql.bindparam("listed", type_=sql.ARRAY(column.type))
        # One search for each. Asked for `= ANY`, PostgreSQL may scan all the experiment's rows,
        # by a plan that it made while they were few.
        listed = sql.func.unnest(array).table_valued("value").render_derived("listed")
        each = query.where(column == listed.c.value).limit(sql.literal_column("1")).lateral()
        self._statement = Statement(
            sql.select(each).join_from(listed, each, sql.true()),
            query.where(column.in_(json_list("listed"))),
        )

    def rows(self, connection: sql.Connection, own: int, listed: list[Any]) -> list[Any]:
        if not listed:
            return []
        is_sqlite = connection.dialect.name == "sqlite"
        value = pydantic_core.to_json(listed).decode() if is_sqlite else listed
        return self._statement.rows(connection, own=own, listed=value)
