"""Tables written to files. A CSV file is safe to open in a spreadsheet."""

import re
from collections.abc import Collection
from pathlib import Path

import polars as pl
import polars.selectors as cs

from manchot.files.labels import labels_of
from manchot.files.writing import replacing

RESULT_COLUMN = "probability_best"  # by which a reader knows the table that `allocate` wrote
# Where the list separator is not the comma, a spreadsheet also starts cells in mid-text. Text that
# already has apostrophes there gets one more, so that the mark can always be taken off again.
_CELL_START, _FORMULA = r"(^|[;\t\r\n])", r"('*\s*[-=+@])"
_MARKED = re.compile(f"{_CELL_START}'{_FORMULA}")


def unmarked(text: str) -> str:
    """Exported text without the apostrophes that kept it from being a formula."""
    return _MARKED.sub(r"\1\2", text)


def unmarked_names(names: list[str], known: Collection[str]) -> list[str]:
    """Names from a CSV file that manchot may have written, as `known` has them."""
    bare = labels_of([unmarked(name) for name in names])
    if len(set(bare)) < len(set(names)):  # manchot would not have written both =y and '=y
        return names
    return [
        name if name in known and plain not in known else plain
        for name, plain in zip(names, bare, strict=True)
    ]


def marked(text: pl.Series) -> pl.Series:
    text = text.cast(pl.String)
    if not text.str.contains("[-=+@]").any():  # far quicker than to replace nothing
        return text
    return text.str.replace_all(_CELL_START + _FORMULA, "${1}'${2}")


def without_formulas(frame: pl.DataFrame) -> pl.DataFrame:
    texts = frame.select(cs.string() | cs.categorical() | cs.enum())
    safe = frame.with_columns(map(marked, texts))
    safe.columns = marked(pl.Series(frame.columns, dtype=pl.String)).to_list()
    return safe


def write_csv(frame: pl.DataFrame, path: Path) -> None:
    """Write UTF-8 CSV, with an apostrophe before any text that would be run as a formula."""
    with replacing(path) as draft, draft.open("wb") as file:
        without_formulas(frame).write_csv(file)


def write_parquet(frame: pl.DataFrame, path: Path) -> None:
    with replacing(path) as draft, draft.open("wb") as file:
        frame.write_parquet(file)
