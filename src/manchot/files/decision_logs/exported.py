"""An experiment's log as a CSV or Parquet file."""

import io
from collections.abc import Iterable, Iterator
from pathlib import Path

import polars as pl

from manchot.files.decision_logs.repeated_lists import Shortener, distinct_lists
from manchot.files.export import marked, without_formulas
from manchot.files.writing import check_target, replacing

EXPORT_COLUMN = "settled"  # by which a reader knows such a log
_LISTS = ("among", "active")


def csv_pages(frames: Iterable[pl.DataFrame]) -> Iterator[tuple[int, bytes]]:
    """Each frame's number of rows, and its part of the file."""
    shorteners = {column: Shortener() for column in _LISTS}
    for place, frame in enumerate(frames):
        page = without_formulas(frame.drop(_LISTS))
        for column, shortened in shorteners.items():
            texts, codes = distinct_lists(frame[column], column)
            page = page.with_columns(shortened(marked(texts), codes).alias(column))
        page.select(frame.columns).write_csv(text := io.BytesIO(), include_header=not place)
        yield frame.height, text.getvalue()


def _stream_csv(frames: Iterable[pl.DataFrame], draft: Path) -> int:
    rows = 0
    with draft.open("wb") as file:
        for height, text in csv_pages(frames):
            file.write(text)
            rows += height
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
