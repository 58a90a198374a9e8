"""From a context as users give it, a mapping of numbers and categories, to a row of columns."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from manchot.context import LARGEST, Context, checked_context
from manchot.numerics.compilation import Floats
from manchot.policies.scaling import PRESENT

MOST_CATEGORIES = 50  # of one field; any further ones share a column
Column = tuple[str, str]  # a field, and NUMBER, MISSING, OTHER or "=" and a category
NUMBER, MISSING, OTHER = "number", "missing", "other"
_PLAIN = frozenset({float, int, np.float64})


def column_of(name: str, value: Any) -> Column:
    if isinstance(value, str | bool):
        return name, f"={value}"
    return name, MISSING if value is None else NUMBER


class Columns:
    """The columns met so far, in order, up to `most`."""

    def __init__(self, most: int, known: Iterable[Sequence[str]] = ()) -> None:
        self._most = most
        self.places: dict[Column, int] = {
            (name, kind): place for place, (name, kind) in enumerate(known)
        }
        self._categories = Counter(name for name, kind in self.places if kind.startswith("="))
        self._numeric: tuple[tuple[str, ...], Any] = (), np.zeros(0, np.int64)

    def place(self, column: Column, grow: bool) -> int | None:
        name, kind = column
        if column not in self.places and kind.startswith("="):
            if self._categories[name] >= MOST_CATEGORIES:
                column = name, OTHER
            elif grow and len(self.places) < self._most:
                self._categories[name] += 1
        if grow and len(self.places) < self._most:
            return self.places.setdefault(column, len(self.places))
        return self.places.get(column)

    def locate(self, context: Context, grow: bool) -> tuple[Any, Sequence[float]]:
        """The places and values of a context's known columns. `grow` admits new ones."""
        if type(context) is not dict:
            context = checked_context(context)
        names, values = tuple(context), tuple(context.values())
        # The same numeric fields as last time are the usual case, and need no work per field.
        if (
            names == self._numeric[0]
            and _PLAIN.issuperset(map(type, values))
            and _are_sound(values)
        ):
            return self._numeric[1], values
        found = {}
        for name, value in checked_context(context).items():
            if isinstance(value, str) and (name, NUMBER) in self.places:
                value = _number_in(value)
            column = column_of(name, value)
            found[self.place(column, grow)] = float(value) if column[1] == NUMBER else PRESENT
        found.pop(None, None)
        places = np.fromiter(found, np.int64, len(found))
        if len(found) == len(names) and PRESENT not in found.values():
            self._numeric = names, places
        return places, tuple(found.values())


def _number_in(text: str) -> float | str:
    """Web forms send numbers as text."""
    try:
        return float(text) if abs(float(text)) <= LARGEST else text
    except ValueError:
        return text


def _are_sound(values: Sequence[float]) -> bool:
    try:
        return math.hypot(*values) <= LARGEST
    except OverflowError:
        return False


def encoded(contexts: Iterable[Context], columns: Columns) -> Floats:
    """One row per context."""
    located = [columns.locate(context, grow=True) for context in contexts]
    rows = np.full((len(located), len(columns.places)), np.nan)
    for row, (places, values) in zip(rows, located, strict=True):
        row[places] = values
    return rows
