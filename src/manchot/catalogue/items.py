"""The items on offer, in the form that the kernels read."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from manchot._jit.compilation import Floats, Integers
from manchot.catalogue.records import SIZE

Name = str | int


class Candidates(NamedTuple):
    """The record of `names[i]` begins at `records[starts[i]]`."""

    names: list[Name]
    records: Floats
    starts: Integers

    @classmethod
    def of(cls, items: dict[Name, bytes]) -> Self:
        """From each name's `item_record`."""
        records = np.frombuffer(b"".join(items.values()))
        sizes = np.array([len(record) // records.itemsize for record in items.values()], np.int64)
        return cls(list(items), records, sizes.cumsum() - sizes)

    def record(self, candidate: int) -> bytes:
        start = self.starts.item(candidate)
        return self.records[start : start + int(self.records.item(start + SIZE))].tobytes()


class Items:
    """Adding or removing one takes constant time on average, and a removed one leaves nothing.

    `all` is a new object after each change, which is how a model tells that its plans still hold.
    """

    def __init__(self) -> None:
        self.all = Candidates([], np.zeros(0), np.zeros(0, np.int64))
        self._places: dict[Name, int] = {}
        self._end = 0

    def __len__(self) -> int:
        return len(self._places)

    def __contains__(self, name: Name) -> bool:
        return name in self._places

    def add(self, name: Name, record: bytes) -> None:
        """A name that is not there, with its `item_record`."""
        words, place = np.frombuffer(record), len(self)
        if self._end + len(words) > len(self.all.records) or place == len(self.all.starts):
            self._repack(len(words))
        self.all.records[self._end : self._end + len(words)] = words
        self.all.starts[place], self._places[name] = self._end, place
        self.all.names.append(name)
        self.all, self._end = Candidates(*self.all), self._end + len(words)

    def remove(self, name: Name) -> None:
        """The last item takes its place."""
        (names, _, starts), place = self.all, self._places.pop(name)
        if (last := names.pop()) != name:
            names[place], starts[place], self._places[last] = last, starts[len(names)], place
        self.all = Candidates(*self.all)

    def among(self, names: Iterable[Name]) -> Candidates:
        """Those of these names that are there, once each."""
        known = [name for name in dict.fromkeys(names) if name in self._places]
        starts = self.all.starts[[self._places[name] for name in known]]
        return Candidates(known, self.all.records, starts)

    def _repack(self, more: int) -> None:
        """Close the gaps, and leave as much room again."""
        names, records, starts = self.all
        starts = starts[: len(names)]
        sizes = records[starts + SIZE].astype(np.int64)
        packed, self._end = sizes.cumsum() - sizes, int(sizes.sum())
        kept = records[np.arange(self._end) + np.repeat(starts - packed, sizes)]
        self.all = Candidates(
            names, np.pad(kept, (0, self._end + more)), np.pad(packed, (0, len(names) + 1))
        )
