"""JSON Lines: one object a row."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

import polars as pl

from manchot.files import layout, limits
from manchot.files.frames import read_polars
from manchot.validation import InputError

# One object above a header is a title, as in a k7 file.
START = re.compile(r'\s*\{\s*"(?![^\n]*\n"?\w+"?[,;\t])')


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Those that are not blank."""
    return ((number, line) for number, line in enumerate(text.split("\n"), 1) if line.strip())


def objects(name: str, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in numbered_lines(text):
        try:
            found = json.loads(line)
        except (ValueError, RecursionError):
            found = None
        if not isinstance(found, dict):
            raise InputError(f"{name}, row {number}: the line is not one whole JSON object")
        yield number, found


def read_json_lines(name: str, text: str, wanted: layout.Wanted) -> layout.Cells:
    """Every value is read as its text, so that 1 and "1" are one arm and objects stay JSON."""
    content = text.encode()
    filled = pl.Series([not line.isspace() for line in io.BytesIO(content)])
    try:
        header = pl.scan_ndjson(content, infer_schema_length=None).collect_schema().names()
        needed = {header[place]: pl.String for place in wanted.positions(name, header).values()}
        limits.check_cells(name, len(filled), len(needed))
        frame = pl.read_ndjson(content, schema=needed)
    except pl.exceptions.PolarsError:
        frame = pl.DataFrame()
    # Polars does not escape the text inside an object or a list.
    nested = frame.select(pl.all().str.contains(r"^[\[{]").any())
    if frame.height != filled.sum() or any(nested.row(0)):
        frame = _row_by_row(name, text, wanted)
    return layout.Cells(read_polars(name, frame, wanted).columns, filled.arg_true() + 1)


def _row_by_row(name: str, text: str, wanted: layout.Wanted) -> pl.DataFrame:
    """Polars names no row, and refuses NaN and keys whose type varies."""
    rows = [row for _, row in objects(name, text)]
    header = list({key: None for row in rows for key in row})
    columns = {
        header[place]: [_as_text(row.get(header[place])) for row in rows]
        for place in wanted.positions(name, header).values()
    }
    return pl.DataFrame(columns, dict.fromkeys(columns, pl.String))


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
