"""JSON Lines, and a JSON array: one object a row."""

import io
import json
import re
from collections.abc import Iterator
from itertools import islice
from typing import Any

import polars as pl

from manchot.errors import InputError
from manchot.files import layout, limits
from manchot.files.frames import read_polars

# One object above a header is a title, as in a k7 file.
START = re.compile(r'\s*\{\s*"(?![^\n]*\n"?\w+"?[,;\t])')
ARRAY = re.compile(r'\s*\[\s*\{\s*"')
_ROWS_FOR_KEYS = 100


def objects(name: str, text: str) -> Iterator[tuple[int, dict[str, Any]]]:
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            found = json.loads(line)
        except (ValueError, RecursionError):
            found = None
        if not isinstance(found, dict):
            raise InputError("the line is not one whole JSON object", file=name, row=number)
        yield number, found


def read_json_lines(name: str, text: str, wanted: layout.Wanted) -> layout.Cells:
    """Every value is read as its text, so that 1 and "1" are one arm and objects stay JSON."""
    content = text.encode()
    filled = pl.Series([not line.isspace() for line in io.BytesIO(content)])
    frame = _by_polars(name, content, wanted, len(filled))
    if frame is None or frame.height != filled.sum():
        # Polars names no row, and refuses NaN and keys whose type varies.
        frame = _frame_of(name, [row for _, row in objects(name, text)], wanted)
    return layout.Cells(read_polars(name, frame, wanted).columns, filled.arg_true() + 1)


def read_array(name: str, text: str, wanted: layout.Wanted) -> layout.Cells:
    try:
        rows = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error}") from None
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise InputError("the item is not a JSON object", file=name, row=number)
    return read_polars(name, _frame_of(name, rows, wanted), wanted)


def _by_polars(name: str, content: bytes, wanted: layout.Wanted, lines: int) -> pl.DataFrame | None:
    """If the first rows have every wanted key that the file has.

    Polars can look for keys in all rows, but takes quadratic time if each has keys of its own.
    """
    head = b"".join(islice(io.BytesIO(content), _ROWS_FOR_KEYS)).decode()
    header = list({key: None for _, row in objects(name, head) for key in row})
    if wanted.others or not wanted.all_in(header):
        return None
    needed = {header[place]: pl.String for place in wanted.positions(name, header).values()}
    if lines > _ROWS_FOR_KEYS and _has_other_spellings(content, wanted, list(needed)):
        return None
    limits.check_cells(name, lines, len(needed))
    try:
        frame = pl.read_ndjson(content, schema=needed)
    except pl.exceptions.PolarsError:
        return None
    # Polars does not escape the text inside an object or a list.
    return None if any(frame.select(pl.all().str.contains(r"^[\[{]").any()).row(0)) else frame


def _has_other_spellings(content: bytes, wanted: layout.Wanted, known: list[str]) -> bool:
    """Whether any key besides `known` may be a wanted one."""
    asked = [layout.folded(column) for column in (*wanted.required, *wanted.optional)]
    if not all(column.isascii() for column in asked):  # JSON may have those as escapes
        return True
    text = pl.Series([content]).cast(pl.String)
    loosely = "|".join(pl.escape_regex(column).replace(" ", " +") for column in asked)
    exactly = "|".join(map(pl.escape_regex, known))
    counts = (
        text.str.count_matches(f'"{keys}"\\s*:')
        for keys in (f" *(?i-u:{loosely}) *", f"(?:{exactly})")
    )
    return len({count.item() for count in counts}) > 1


def _frame_of(name: str, rows: list[dict[str, Any]], wanted: layout.Wanted) -> pl.DataFrame:
    header = list({key: None for row in rows for key in row})
    needed = [header[place] for place in wanted.positions(name, header).values()]
    limits.check_cells(name, len(rows), len(needed))
    places: dict[str, list[int]] = {key: [] for key in needed}
    for place, row in enumerate(rows):
        for key in row:
            if key in places:
                places[key].append(place)
    blank = pl.repeat(None, len(rows), dtype=pl.String, eager=True)
    return pl.DataFrame(
        {
            key: blank.clone().scatter(
                own, pl.Series([_as_text(rows[at][key]) for at in own], dtype=pl.String)
            )
            for key, own in places.items()
        }
    )


def _as_text(value: Any) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)
