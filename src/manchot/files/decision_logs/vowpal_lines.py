"""What the readers of Vowpal Wabbit's formats share: lines, words and JSON, by whole columns."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, TypeVar

import numpy as np
import polars as pl
from numpy.typing import NDArray

SAVE = r"^\s*save(_[^\s|]*)?\s*\|?\s*$"  # a command to write the model
_BYTES_AT_ONCE = 1 << 20
Array = NDArray[Any]
Part = TypeVar("Part")


class Decisions(NamedTuple):
    frame: pl.DataFrame  # row, arm, reward and propensity; maybe among, candidates, context, eval
    unlabelled: list[int]  # row numbers


def lines_of(text: str) -> pl.DataFrame:
    """`row`, from 1, and `line`."""
    return pl.Series("line", [text]).str.split("\n").explode().to_frame().with_row_index("row", 1)


def in_batches(work: Callable[[pl.Series], Part], texts: pl.Series) -> list[Part]:
    """On several threads. Words take far more room than their lines, so few are held at once."""
    size = max(_BYTES_AT_ONCE * len(texts) // max(int(texts.str.len_bytes().sum()), 1), 1)
    batches = [texts[start : start + size] for start in range(0, max(len(texts), 1), size)]
    with ThreadPoolExecutor(pl.thread_pool_size()) as pool:
        return list(pool.map(work, batches))


def coded(cells: pl.Series) -> tuple[pl.Series, Array]:
    """The distinct values in the order they come, and each cell's place among them."""
    distinct = cells.unique(maintain_order=True)
    if cells.dtype == pl.String:
        codes = cells.cast(pl.Enum(distinct)).to_physical()
    else:
        codes = cells.replace_strict(distinct, np.arange(len(distinct)))
    return distinct, codes.cast(pl.Int64).to_numpy()


def words_of(texts: pl.Series, parts: int) -> tuple[Array, list[pl.Series]]:
    """Each word's text, by its place, and its `parts` between colons. The last has the rest."""
    if texts.str.contains(r"[^\S ]").any():
        texts = texts.str.replace_all(r"\s", " ")
    lists = texts.str.split(" ")
    words, sizes = lists.explode(), lists.list.len().to_numpy()
    owners = np.repeat(np.arange(len(texts)), sizes)
    is_word = words != ""
    pieces = words.filter(is_word).str.splitn(":", parts).struct.unnest()
    return owners[is_word.to_numpy()], pieces.get_columns()


def quoted(texts: pl.Series) -> pl.Series:
    encoded = texts.to_frame("a").to_struct().struct.json_encode()
    return encoded.str.strip_prefix('{"a":').str.strip_suffix("}")


def bracketed(owners: Array, items: pl.Series, count: int, brackets: str) -> pl.Series:
    """For each of `count` owners, its items as a JSON list or object, or null. `owners` rise."""
    blank = pl.repeat(None, count, dtype=pl.String, eager=True)
    if not len(owners):
        return blank
    lists = (
        pl.DataFrame({"owner": owners, "item": items})
        .set_sorted("owner")
        .group_by("owner", maintain_order=True)
        .agg("item")
    )
    texts = brackets[0] + lists["item"].list.join(",") + brackets[1]
    return texts if len(texts) == count else blank.scatter(lists["owner"], texts)


def has_repeats(keys: Array) -> bool:
    ordered = np.sort(keys)
    return bool((ordered[1:] == ordered[:-1]).any())
