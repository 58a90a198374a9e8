"""A log's contexts: one by one as users gave them, or many at once as flat arrays of cells."""

import collections
import dataclasses
import itertools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from pydantic_core import from_json

from manchot._jit.compilation import Floats, Integers
from manchot.context import LARGEST, Context
from manchot.offpolicy.arm_sets import Indices, starts_of

A_NUMBER = 0.0  # stands for any number among the `kinds`
UNREAD = 0  # the kind of a cell whose context has to be read on its own, and may be refused
_BYTES_PER_CELL, _CELLS_AT_ONCE = 10, 1 << 19
_NUMBERS = frozenset({int, float})


class ContextCells(NamedTuple):
    """Row r has the cells from `starts[r]` to `stops[r]`."""

    starts: Integers
    stops: Integers
    kind: Integers  # a place in `kinds`
    value: Floats  # NaN unless it is a number
    kinds: list[tuple[str, Any]]  # a field, with a category, None or `A_NUMBER`


def _cells(starts: Any, stops: Any, kind: Any, value: Floats, kinds: list[Any]) -> ContextCells:
    kind = np.where(np.abs(value) > LARGEST, UNREAD, kind).astype(np.int64)
    return ContextCells(starts, stops, kind, value, kinds)


@dataclasses.dataclass(frozen=True)
class LoggedContexts:
    rows: Indices  # the place of each of the log's rows in the table that was read

    def at(self, row: int) -> Context:
        raise NotImplementedError

    def cells(self, rows: slice) -> ContextCells:
        raise NotImplementedError

    def width(self) -> int:
        """About how many cells a context has."""
        raise NotImplementedError

    def __call__(self) -> Iterator[Context]:
        return map(self.at, range(len(self.rows)))

    def batches(self, most: int = 1 << 15) -> Iterator[slice]:
        """Stretches of up to `most` rows, whose cells can be held at once."""
        count, size = len(self.rows), max(min(most, _CELLS_AT_ONCE // self.width()), 1)
        return (slice(first, min(first + size, count)) for first in range(0, count, size))

    def where(self, kept: np.ndarray) -> "LoggedContexts":
        return dataclasses.replace(self, rows=self.rows[kept])


@dataclasses.dataclass(frozen=True)
class ColumnContexts(LoggedContexts):
    frame: pl.DataFrame  # of numbers and text

    def at(self, row: int) -> Context:
        return self.frame.row(self.rows.item(row), named=True)

    def width(self) -> int:
        return self.frame.width

    def cells(self, rows: slice) -> ContextCells:
        frame = self.frame[self.rows[rows]]
        kind, value = np.empty(frame.shape, np.int64), np.full(frame.shape, np.nan)
        kinds: list[tuple[str, Any]] = [("", None)]
        for place, column in enumerate(frame):
            if column.dtype.is_numeric():
                value[:, place] = column.to_numpy()
                own, codes = [A_NUMBER, None], column.is_null().to_numpy()
            else:
                own = column.unique().sort(nulls_last=True).to_list()
                codes = (column.rank("dense") - 1).fill_null(len(own) - 1).to_numpy()
            kind[:, place] = codes.astype(np.int64) + len(kinds)
            kinds += ((column.name, each) for each in own)
        edges = np.arange(frame.height + 1) * frame.width
        return _cells(edges[:-1], edges[1:], kind.ravel(), value.ravel(), kinds)


@dataclasses.dataclass(frozen=True)
class JsonContexts(LoggedContexts):
    texts: pl.Series  # the distinct ones, as JSON
    text_of: Indices  # by row of the table
    checked: Callable[[int], Context]  # likewise

    def at(self, row: int) -> Context:
        return self.checked(self.rows.item(row))

    def width(self) -> int:
        return int(self.texts.str.len_bytes().to_numpy().mean()) // _BYTES_PER_CELL + 1

    def cells(self, rows: slice) -> ContextCells:
        used, codes = np.unique(self.text_of[self.rows[rows]], return_inverse=True)
        contexts = list(map(_loaded, self.texts[used].to_list()))
        values = list(itertools.chain.from_iterable(map(dict.values, contexts)))
        given = np.fromiter(values, object, len(values))
        is_number = np.fromiter(map(_NUMBERS.__contains__, map(type, values)), bool, len(values))
        places: dict[Any, int] = collections.defaultdict(itertools.count(1).__next__)
        # False equals 0.0, so whether it is a number is part of the key.
        names = itertools.chain.from_iterable(contexts)
        keys = zip(names, np.where(is_number, A_NUMBER, given), is_number.tolist(), strict=True)
        value, edges = np.full(len(values), np.nan), starts_of(np.array(list(map(len, contexts))))
        try:
            kind = np.fromiter(map(places.__getitem__, keys), np.int64, len(values))
            value[is_number] = given[is_number]
        except (TypeError, OverflowError):  # a list, an object, or a number that no float holds
            edges, kind, value = (
                np.arange(len(used) + 1),
                np.zeros(len(used), int),
                np.zeros(len(used)),
            )
        kinds = [("", None), *(key[:2] for key in places)]
        return _cells(edges[codes], edges[codes + 1], kind, value, kinds)


def _loaded(text: str) -> dict[str, Any]:
    """What is no plain object gets a number that is out of range, and so stays `UNREAD`."""
    try:
        found = from_json(text, allow_inf_nan=False)
    except ValueError:
        found = None
    return found if type(found) is dict else {"": np.inf}
