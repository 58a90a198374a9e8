"""What a log says of its visitors, and what a table or a mapping says of its arms."""

import functools
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import sparse

from manchot.context import Context, checked_context, checked_fields
from manchot.errors import InputError, MissingColumnError, within
from manchot.files.labels import factorised, labels_of
from manchot.files.reading import Reading
from manchot.files.sources import Source, check_one_row_each, read_table
from manchot.files.tables import Table
from manchot.offpolicy.features import columns_of, frame_fields, json_fields
from manchot.offpolicy.logged_contexts import ColumnContexts, JsonContexts, LoggedContexts
from manchot.simulation.readers.labelled import MISSING_WORDS, is_numeric

Restore = Callable[[str], str]
Features = Mapping[Any, Context] | Source


def parsed(cell: Any, restore: Restore) -> Any:
    """JSON text as its value, and a blank as None. Other text stays as it is."""
    if not isinstance(cell, str):
        return cell
    try:
        return json.loads(restore(cell)) if cell.strip() else None
    except (ValueError, RecursionError):
        return cell


def as_json(cells: pl.Series) -> pl.Series:
    """Text, also of a column that Parquet or JSON Lines keeps as objects."""
    if cells.dtype == pl.Struct:
        return cells.struct.json_encode().set(cells.is_null(), None)
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        texts = [
            None if cell is None else json.dumps(cell, default=str) for cell in cells.to_list()
        ]
        return pl.Series(texts, dtype=pl.String)
    return cells.cast(pl.String, strict=False)


def read_contexts(
    table: Table, columns: Sequence[str], restore: Restore
) -> tuple[LoggedContexts | None, sparse.csr_array | None]:
    """For a policy, and as columns for a regression."""
    rows = np.arange(len(table), dtype=np.uint32)
    if columns and tuple(columns) != ("context",):
        frame = typed_columns(table, columns)
        return ColumnContexts(rows, frame), columns_of(frame_fields(frame), len(table))
    if not table.has("context") or table.cells("context").null_count() == len(table):
        return None, None
    texts, codes = factorised(as_json(table.cells("context")).fill_null("{}"))
    found = columns_of(json_fields(texts), len(texts))
    if restore is not str and texts.str.contains("'", literal=True).any():
        texts = pl.Series(list(map(restore, texts)))
    checked = functools.partial(_json_context, table, table.cells("context"), restore)
    each = JsonContexts(rows, texts, codes, checked)
    return each, found[codes] if found.shape[1] and len(texts) > 1 else None


def _json_context(table: Table, cells: pl.Series, restore: Restore, row: int) -> Context:
    cell = cells[row]
    context = parsed(cell.to_list() if isinstance(cell, pl.Series) else cell, restore)
    try:
        has_vector = isinstance(context, dict) and list in map(type, context.values())
        check = checked_fields if has_vector else checked_context
        return {} if context is None else check(context)
    except InputError as error:
        raise error.changed(file=table.name, row=table.row_numbers[row], column="context") from None


def typed_columns(table: Table, columns: Sequence[str]) -> pl.DataFrame:
    """Each as numbers or as text, with null for what is missing."""
    features = {}
    for column in columns:
        if table.cells(column).dtype.is_nested():
            raise table.error(0, column, "a context column holds numbers or text")
        values = table.text_or_missing(column, MISSING_WORDS)
        if is_numeric(values.drop_nulls()):
            values = pl.Series(table.numbers_or_missing(column, MISSING_WORDS), nan_to_null=True)
        features[column] = values
    return pl.DataFrame(features)


def read_features(given: Features, arm: str, reading: Reading | None) -> dict[str, Context]:
    """A table has a row per arm, named in the log's column of arms or else in `arm`."""
    if isinstance(given, Mapping):
        found: dict[str, Context] = {}
        for name, features in zip(labels_of(list(map(str, given))), given.values(), strict=True):
            with within(f"arm {name!r}:"):
                found[name] = checked_fields(features, "features")
        return found
    try:
        table = read_table(given, [arm], others=True, reading=reading)
    except MissingColumnError:
        table = read_table(given, [arm := "arm"], others=True, reading=reading)
    check_one_row_each(table, arm, names := table.labels(arm))
    if not (columns := [column for column in table.columns() if column != arm]):
        raise InputError(f"{table.name} has no features beside its column {arm!r}")
    return dict(zip(names, typed_columns(table, columns).iter_rows(named=True), strict=True))
