"""Lists of eligible arms, kept end to end, so that they take no room for the arms not in them."""

import dataclasses
import functools
from collections.abc import Iterator
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.integer[Any]]
ENTRIES_AT_ONCE = 1 << 20


def starts_of(lengths: Indices) -> Indices:
    """Where each list begins when they lie end to end, and where the last one ends."""
    return np.append(0, np.cumsum(lengths))


def spread(starts: Indices, lists: Indices) -> tuple[Indices, Indices]:
    """For every entry of `lists` in turn: its list's place in `lists`, and its own place."""
    first = starts[lists]
    lengths = starts[1:][lists] - first
    owners = np.repeat(np.arange(len(lists)), lengths)
    return owners, np.arange(len(owners)) + (first - starts_of(lengths)[:-1])[owners]


def batches(lengths: Indices, size: int = ENTRIES_AT_ONCE) -> Iterator[slice]:
    """Stretches of lists that hold about `size` entries each."""
    cuts = np.flatnonzero(np.diff(starts_of(lengths)[:-1] // size)) + 1
    edges = [0, *cuts.tolist(), len(lengths)]
    return map(slice, edges, edges[1:])


@dataclasses.dataclass(frozen=True)
class ArmSets:
    """Set i has the entries from `starts[i]` to `starts[i + 1]`, in the order of their arms.

    An entry's item is its arm, unless the row brought features for it: see `Descriptions`.
    """

    starts: Indices
    arms: Indices
    items: Indices

    @classmethod
    def of_all(cls, arms: int) -> Self:
        return cls(np.array([0, arms]), np.arange(arms), np.arange(arms))

    @classmethod
    def of(cls, lengths: Indices, arms: Indices, items: Indices | None = None) -> Self:
        """From lists end to end, in any order, which may repeat an arm."""
        starts, parts = starts_of(lengths), []
        for lists in batches(lengths):
            first, count = starts[lists.start], lists.stop - lists.start
            keys = np.repeat(np.arange(count) << 32, lengths[lists])
            keys += arms[first : starts[lists.stop]]
            if items is None:  # sorting is far quicker without the order
                keys.sort()
                keys, own = keys[np.diff(keys, prepend=-1) > 0], None
            else:
                keys, kept = np.unique(keys, return_index=True)
                own = items[first + kept]
            found = (keys & 0xFFFF_FFFF).astype(arms.dtype)
            parts.append((np.bincount(keys >> 32, minlength=count), found, own))
        sizes, listed, described = zip(*parts, strict=True)
        arms = np.concatenate(listed)
        items = arms if items is None else np.concatenate(described)
        return cls(starts_of(np.concatenate(sizes)), arms, items)

    def __len__(self) -> int:
        return len(self.starts) - 1

    @functools.cached_property
    def sizes(self) -> Indices:
        return np.diff(self.starts)

    def entries(self, arm_set: int) -> slice:
        return slice(self.starts[arm_set], self.starts[arm_set + 1])

    def find(self, sets: Indices, arms: Indices) -> Indices:
        """The entry of each arm in its set, or −1. It is a bisection of all the sets at once."""
        low, end = self.starts[sets], self.starts[1:][sets]
        if not len(self.arms):
            return np.full(len(sets), -1)
        high, last = end, len(self.arms) - 1
        for _ in range(int(self.sizes.max()).bit_length()):
            middle = (low + high) >> 1
            is_above = (self.arms[np.minimum(middle, last)] < arms) & (middle < high)
            low, high = np.where(is_above, middle + 1, low), np.where(is_above, high, middle)
        return np.where((low < end) & (self.arms[np.minimum(low, last)] == arms), low, -1)

    def shared_with(self, other: "ArmSets", own: Indices, others: Indices) -> "ArmSets":
        """For each pair of sets, the arms that are in both, with the items of `other`."""
        shorter, parts = np.minimum(self.sizes[own], other.sizes[others]), []
        for pairs in batches(shorter):
            mine, theirs = own[pairs], others[pairs]
            is_shorter = self.sizes[mine] < other.sizes[theirs]
            these, those = np.flatnonzero(is_shorter), np.flatnonzero(~is_shorter)
            at, entries = spread(self.starts, mine[these])
            owners, found = these[at], other.find(theirs[these[at]], self.arms[entries])
            at, entries = spread(other.starts, theirs[those])
            entries[self.find(mine[those[at]], other.arms[entries]) < 0] = -1
            owners, found = np.append(owners, those[at]), np.append(found, entries)
            owners, found = owners[found >= 0], found[found >= 0]
            found = found[np.argsort(owners, kind="stable")]
            sizes = np.bincount(owners, minlength=len(mine))
            parts.append((sizes, other.arms[found], other.items[found]))
        sizes, arms, items = map(np.concatenate, zip(*parts, strict=True))
        return ArmSets(starts_of(sizes), arms, items)
