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
        filled = _filled_columns(rows)
        text = _from_arrays(table, tuple(filled), connection.dialect) + end
        arrays = (pydantic_core.to_json(cells, bytes_mode="hex") for cells in filled.values())
        statements.run(connection, text, list(map(bytes.decode, arrays)))
        return
    for first in range(0, len(rows), _MAX_ROWS):
        part = rows[first : first + _MAX_ROWS]
        filled = _filled_columns(part)
        places = ",".join([f"({','.join('?' * len(filled))})"] * len(part))
        values = tuple(itertools.chain.from_iterable(zip(*filled.values(), strict=True)))
        text = f"INSERT INTO {table.name} ({','.join(filled)}) VALUES {places}{end}"
        statements.run(connection, text, values)


def _filled_columns(rows: Sequence[dict[str, Any]]) -> dict[str, tuple[Any, ...]]:
    """Nulls are left out where possible: SQLite's driver takes far longer over one than a value."""
    columns = zip(rows[0], zip(*map(dict.values, rows), strict=True), strict=True)
    return {name: cells for name, cells in columns if cells.count(None) < len(rows)}


@functools.lru_cache(maxsize=256)
def _from_arrays(table: sql.Table, names: tuple[str, ...], dialect: sql.Dialect) -> str:
    """PostgreSQL reads a JSON array for each column faster than an object for each row."""
    values = (
        f"decode(given.{name}, 'hex')"
        if isinstance(kind := table.c[name].type, sql.LargeBinary)
        else f"given.{name}::{kind.compile(dialect)}"
        for name in names
    )
    arrays, columns = ",".join(["json_array_elements_text(%s)"] * len(names)), ",".join(names)
    return (
        f"INSERT INTO {table.name} ({columns}) SELECT {','.join(values)}"
        f" FROM ROWS FROM ({arrays}) AS given({columns})"
    )
