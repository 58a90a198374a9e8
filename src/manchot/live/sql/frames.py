"""Many rows as a frame. The database joins each column into one value, which Polars parses.

That makes no Python object for a cell, and leaves the GIL to other threads.
"""

import math
from typing import Any

import numpy as np
import polars as pl
import sqlalchemy as sql

MAX_TEXT = 2**24  # characters in a frame, unless it has one row
_TYPES = {int: pl.Int64, float: pl.Float64, str: pl.String, bool: pl.Boolean}
_MAX_EXPONENT = 1000


def hold_snapshot(connection: sql.Connection) -> None:
    """Before its first query. All that follow then see the same rows."""
    is_sqlite = connection.dialect.name == "sqlite"
    connection.exec_driver_sql(
        "BEGIN" if is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ"
    )


def _columns(query: sql.Select[Any]) -> Any:
    """Each has a name, which their type does not promise."""
    return query.selected_columns


def empty_frame(query: sql.Select[Any]) -> pl.DataFrame:
    return pl.DataFrame(schema={c.key: _TYPES[c.type.python_type] for c in _columns(query)})


def first_rows(
    connection: sql.Connection, query: sql.Select[Any], end: int, limit: int
) -> pl.DataFrame:
    """In the order of the first column, a unique number, up to `end`. Long texts make fewer."""
    columns, empty = _columns(query), empty_frame(query)
    key, kinds = columns[0], empty.schema
    measured = [c for c in columns if kinds[c.key] == pl.Float64 or getattr(c, "nullable", True)]
    while True:
        keys = query.with_only_columns(key).where(key <= end).order_by(key)
        part = query.where(key <= (connection.scalar(keys.offset(limit - 1).limit(1)) or end))
        survey = part.with_only_columns(sql.func.count(), *map(_size, measured))
        rows, *found = connection.execute(survey).one()
        sizes = {column.key: size for column, size in zip(measured, found, strict=True)}
        text = sum(size or 0 for name, size in sizes.items() if kinds[name] == pl.String)
        if text <= MAX_TEXT or rows == 1:
            break
        limit = max(int(0.9 * rows * MAX_TEXT / text), 1)
    if not rows:
        return empty
    filled = part.with_only_columns(*(c for c in columns if sizes.get(c.key, 0) is not None))
    if connection.dialect.name == "sqlite":
        frame = _from_sqlite(connection, filled, sizes)
    else:
        frame = _from_postgres(connection, filled)
    frame = frame.select(
        (pl.col(name) if name in frame.columns else pl.lit(None)).cast(kind).alias(name)
        for name, kind in kinds.items()
    )
    return frame if frame.to_series().is_sorted() else frame.sort(frame.columns[0])


def _size(column: Any) -> Any:
    """The length of all texts, or the largest float. It is null if every cell is."""
    kind = column.type.python_type
    if kind not in (str, float):
        return sql.func.nullif(sql.func.count().filter(column.is_not(None)), 0)
    size = (
        sql.func.sum(sql.func.length(column)) if kind is str else sql.func.max(sql.func.abs(column))
    )
    return size.filter(column.is_not(None))  # much quicker on a column of nulls


def _parsed(array: str, kind: type[pl.DataType]) -> pl.Series:
    return pl.Series([array]).str.json_decode(pl.List(kind)).explode()


def _from_sqlite(
    connection: sql.Connection, query: sql.Select[Any], sizes: dict[str, Any]
) -> pl.DataFrame:
    """SQLite rounds the floats that it prints, so they come as integers, times a power of two.

    That is exact down to 1/512 of the largest. The few that lose bits are then read one by one.
    """
    columns = _columns(query)
    scales = {
        c.key: 2.0 ** min(62 - math.frexp(sizes[c.key])[1], _MAX_EXPONENT)
        for c in columns
        if c.type.python_type is float
    }
    cells = {
        c.key: sql.cast(c * scales[c.key], sql.BigInteger) if c.key in scales else c
        for c in columns
    }
    arrays = query.with_only_columns(*map(sql.func.json_group_array, cells.values()))
    found: dict[Any, pl.Series] = {
        c.key: _parsed(array, pl.String if c.type.python_type is str else pl.Int64)
        for c, array in zip(columns, connection.execute(arrays).one(), strict=True)
    }
    for name, scale in scales.items():
        may_be_cut = (found[name].abs() < 2**52).any()
        found[name] = found[name].cast(pl.Float64) * (1 / scale)
        is_cut = cells[name] * sql.literal(1 / scale) != columns[name]
        cut = query.with_only_columns(columns[0], columns[name]).where(is_cut)
        if may_be_cut and (exact := dict(connection.execute(cut).all())):
            found[name] = found[columns[0].key].replace_strict(
                exact, default=found[name], return_dtype=pl.Float64
            )
    return pl.DataFrame(found)


def _from_postgres(connection: sql.Connection, query: sql.Select[Any]) -> pl.DataFrame:
    """Floats come as their bytes, with NaN for null."""

    def joined(column: Any) -> Any:
        if column.type.python_type is not float:
            return sql.cast(sql.func.array_to_json(sql.func.array_agg(column)), sql.Text)
        cell = sql.func.float8send(sql.func.coalesce(column, sql.literal_column("'NaN'")))
        return sql.func.string_agg(cell, sql.literal_column("''"))

    columns = _columns(query)
    arrays = connection.execute(query.with_only_columns(*map(joined, columns))).one()
    return pl.DataFrame(
        {
            str(column.key): _parsed(array, _TYPES[column.type.python_type])
            if isinstance(array, str)
            else pl.Series(np.frombuffer(array, ">f8").astype(float), nan_to_null=True)
            for column, array in zip(columns, arrays, strict=True)
        }
    )
