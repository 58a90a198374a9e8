"""Results and logs as CSV that is safe to open in a spreadsheet, or as Parquet."""

import io
import re
from collections.abc import Iterable
from pathlib import Path

import polars as pl
import polars.selectors as cs

from manchot.files.writing import check_target, replacing, write_whole

# Where the list separator is not the comma, a spreadsheet also starts cells in mid-text.
FORMULA_START = r"(^|[;\t\r\n])(\s*[-=+@])"
AS_TEXT = "${1}'${2}"
_MARKED = re.compile(r"(^|[;\t\r\n])'(\s*[-=+@])")


def unmarked(text: str) -> str:
    """Exported text without the apostrophes that kept it from being a formula."""
    return _MARKED.sub(r"\1\2", text)


def _without_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    text = cs.string() | cs.categorical() | cs.enum()
    safe = frame.with_columns(text.cast(pl.String).str.replace_all(FORMULA_START, AS_TEXT))
    names = pl.Series(frame.columns, dtype=pl.String)
    safe.columns = names.str.replace_all(FORMULA_START, AS_TEXT).to_list()
    return safe


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """Write UTF-8 CSV, with an apostrophe before any text that would be run as a formula."""
    write_whole(path, _without_formulas(frame).write_csv().encode())


def _stream_csv(frames: Iterable[pl.DataFrame], draft: Path) -> int:
    rows = 0
    with draft.open("wb") as file:
        for frame in frames:
            file.write(_without_formulas(frame).write_csv(include_header=not rows).encode())
            rows += frame.height
    return rows


def _stream_parquet(frames: Iterable[pl.DataFrame], draft: Path) -> int:
    """Polars cannot append to Parquet, but it can join files without holding them."""
    parts: list[Path] = []
    rows, tallest = 0, 1
    try:
        for frame in frames:
            parts.append(draft.with_name(f"part{len(parts)}"))
            frame.write_parquet(part := io.BytesIO(), compression="lz4", statistics=False)
            parts[-1].write_bytes(part.getvalue())  # Polars would hide why a write failed
            rows, tallest = rows + frame.height, max(tallest, frame.height)
        pl.scan_parquet(parts, glob=False).sink_parquet(draft, row_group_size=tallest)
    except pl.exceptions.PolarsError as error:  # which is how it reports a full disk
        raise OSError(str(error).partition("\n")[0]) from error
    return rows


_STREAMS = {".csv": _stream_csv, ".parquet": _stream_parquet}


def write_log(frames: Iterable[pl.DataFrame], path: Path) -> int:
    """Write one frame after another to a file that only its owner can read; count the rows."""
    check_target(path, _STREAMS)
    with replacing(path, private=True) as draft:
        return _STREAMS[path.suffix.lower()](frames, draft)
