"""Reads every table that users give. docs/reference/files.md says what is accepted."""

import contextlib
import io
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from manchot.errors import MAX_CHOICES_LISTED, InputError, Option, Part
from manchot.files import json_lines
from manchot.files.contents import decode, load_bytes, path_of
from manchot.files.decision_logs import vowpal
from manchot.files.delimited import read_delimited
from manchot.files.frames import read_pandas, read_parquet, read_polars
from manchot.files.layout import Cells, Wanted
from manchot.files.notes import collected_notes
from manchot.files.reading import Reading
from manchot.files.tables import Table
from manchot.files.totals import without_totals_of_records
from manchot.files.workbooks import read_workbook

_PARQUET = b"PAR1\x15"


class PandasFrame(Protocol):
    """Stands for `pandas.DataFrame`, which is not a dependency."""

    @property
    def iloc(self) -> Any: ...


Source = str | Path | pl.DataFrame | PandasFrame


def read_table(
    source: Source,
    columns: Sequence[str],
    *,
    optional: Sequence[str] = (),
    others: bool = False,
    like: str | None = None,
    coded: str | None = None,
    reading: Reading | None = None,
    with_totals: bool = False,
) -> Table:
    """Read `columns`, and those of `optional` that are there, from a file or a data frame.

    With `others`, every further column is read too, under its own name, and with `like` those
    whose headers fit that pattern. `coded` names one of `columns` whose labels repeat, as arms do
    in a log. Total rows are left out or refused, unless the caller, who knows which columns add
    up, asks for the table `with_totals`.

    A file's format is told from its content. The table has at least one row.

    >>> table = read_table(pl.DataFrame({"Arm": ["007"], "Pulls": ["3,052"]}), ["arm", "pulls"])
    >>> table.labels("arm"), table.counts("pulls")
    (['007'], array([3052]))
    """
    reading = reading or Reading()
    wanted = Wanted(columns, optional, others, coded, like)
    name, notes = "the table", list[str]()
    if isinstance(source, str | os.PathLike):
        name = os.fspath(source)
        with collected_notes() as notes:
            cells = _read_file(name, wanted, reading)
    elif isinstance(source, pl.DataFrame):
        cells = read_polars(name, source, wanted)
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        cells = read_pandas(name, source, wanted)
    else:
        raise InputError(f"a table is a file's path or a data frame; got {type(source).__name__}")
    if cells.row_numbers.is_empty():
        raise InputError(f"{name} has no rows under its header")
    table = Table(name, cells, reading, notes)
    return table if with_totals else without_totals_of_records(table, coded)


def _read_file(name: str, wanted: Wanted, reading: Reading) -> Cells:
    path = path_of(name)
    with contextlib.suppress(OSError):  # which `load_bytes` explains
        if path.is_file():
            with path.open("rb", buffering=0) as file:
                # Only the wanted columns are read, so the file's size does not matter.
                if file.read(len(_PARQUET)) == _PARQUET:
                    file.seek(0)
                    return read_parquet(name, file, wanted)
    content = load_bytes(name)
    if content.startswith(b"PK\x03\x04"):
        return read_workbook(name, content, wanted, reading.hidden_rows)
    if content.startswith(_PARQUET):
        return read_parquet(name, io.BytesIO(content), wanted)
    expected = "a table in a known format; save it as CSV UTF-8 or xlsx"
    text = decode(name, content, expected, reading.encoding)
    del content  # a large file is then in memory once less
    if log := vowpal.read_log(name, text, wanted):
        return log
    if json_lines.ARRAY.match(text):
        return json_lines.read_array(name, text, wanted)
    if json_lines.START.match(text):
        return json_lines.read_json_lines(name, text, wanted)
    return read_delimited(name, text, wanted)


@contextlib.contextmanager
def in_table(table: Table, **columns: str) -> Iterator[None]:
    """Restate a fault in a spec's field with the file's own name, row and column."""
    try:
        yield
    except InputError as error:
        if error.item is not None and error.field in columns:
            raise table.error(error.item, columns[error.field], *error.parts) from None
        raise error.changed(file=table.name) from None


def distinct(**columns: str | None) -> list[str]:
    """The columns that were named, each of which must have one job."""
    jobs: dict[str, str] = {}
    for job, column in columns.items():
        if column is not None and jobs.setdefault(column.strip().casefold(), job) != job:
            other = jobs[column.strip().casefold()]
            raise InputError(f"the column {column!r} cannot be both {other} and {job}")
    return [column for column in columns.values() if column is not None]


def numbered(job: str, columns: Sequence[str]) -> dict[str, str]:
    """Columns that all have one kind of job, for `distinct`."""
    if isinstance(columns, str):
        raise InputError(f"should be a list of names; got {columns!r}", field="columns")
    return {f"{job} {place + 1}": column for place, column in enumerate(columns)}


def origin_of(file: Source, **options: Any) -> dict[str, Any]:
    named = {"file": os.fspath(file)} if isinstance(file, str | os.PathLike) else {}
    return named | {name: value for name, value in options.items() if value is not None}


def one_column_each(
    file: Source, kind: str, columns: Sequence[str], reading: Reading
) -> tuple[list[str], Table]:
    """A table with a column per arm or channel. They are never guessed: one may be a row number."""
    if not (names := distinct(**numbered(kind, columns))):
        table = read_table(file, [], others=True, reading=reading, with_totals=True)
        found = ", ".join(table.columns()[:MAX_CHOICES_LISTED])
        raise InputError(
            f"name one column per {kind} with ", Option("columns"), f"; the table has {found}"
        )
    table = read_table(file, names, reading=reading, with_totals=True)
    return names, without_totals_of_records(table, None, names)


def check_one_row_each(table: Table, column: str, labels: list[str], *way_on: Part) -> None:
    """Repeats may be days, running totals or separate tests: only the first kind add up."""
    seen = set[str]()
    for row, label in enumerate(labels):
        if label in seen:
            raise table.error(row, column, f"{label!r} is repeated; give one row per arm", *way_on)
        seen.add(label)


def origin_with_notes(file: Source, table: Table, **options: Any) -> dict[str, Any]:
    return origin_of(file, **options, **table.reading.given(), notes=table.notes or None)
