"""Many rows in one statement.

`executemany` gives up the GIL for each row on SQLite, and sends each row apart to PostgreSQL.
"""

import functools
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import pydantic_core
import sqlalchemy as sql

from manchot.live.sql import statements

_MAX_ROWS = 128  # bounds the number of statements that SQLite has to compile


def insert(
    connection: sql.Connection,
    table: sql.Table,
    rows: Sequence[dict[str, Any]],
    replacing: Sequence[str] = (),
    computed: Mapping[str, str] | None = None,
) -> None:
    """Each row has the same columns, in the same order.

    An existing one takes those `replacing`, and those `computed` by an expression each.
    """
    end = ""
    if replacing or computed:
        key = ", ".join(table.primary_key.columns.keys())
        values_by_name = computed or {name: f"excluded.{name}" for name in replacing}
        changes = ", ".join(f"{name} = {value}" for name, value in values_by_name.items())
        end = f" ON CONFLICT ({key}) DO UPDATE SET {changes}"
    if connection.dialect.name != "sqlite":
        source = f"json_populate_recordset(NULL::{table.name}, %s)"
        for name in _binary_columns(table):
            rows = [row | {name: f"\\x{row[name].hex()}"} if row.get(name) else row for row in rows]
        text = f"INSERT INTO {table.name} SELECT * FROM {source}{end}"
        statements.run(connection, text, (pydantic_core.to_json(rows).decode(),))
        return
    for first in range(0, len(rows), _MAX_ROWS):
        part = rows[first : first + _MAX_ROWS]
        columns = zip(rows[0], zip(*map(dict.values, part), strict=True), strict=True)
        # The driver takes far longer over a null than over a value.
        filled = {name: cells for name, cells in columns if cells.count(None) < len(part)}
        places = ",".join([f"({','.join('?' * len(filled))})"] * len(part))
        values = tuple(itertools.chain.from_iterable(zip(*filled.values(), strict=True)))
        text = f"INSERT INTO {table.name} ({','.join(filled)}) VALUES {places}{end}"
        statements.run(connection, text, values)


@functools.cache
def _binary_columns(table: sql.Table) -> list[str]:
    return [str(column.name) for column in table.c if isinstance(column.type, sql.LargeBinary)]
