"""A log of decisions as plain arrays."""

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from manchot._jit.compilation import Floats
from manchot.context import Context
from manchot.offpolicy.arm_sets import ArmSets, Indices
from manchot.offpolicy.logged_contexts import LoggedContexts

Codes = NDArray[np.uint32]
NO_CODES = np.zeros(0, np.uint32)
_MIN_TO_TELL_ORDER, _FIRST_CHECKED = 20, 10_000  # rows an arm, and rows


def _is_grouped(arms: Any) -> bool:
    firsts = arms[np.append(True, arms[1:] != arms[:-1])]
    return len(firsts) == len(np.unique(firsts))


def _is_monotone(rewards: Any) -> bool:
    return bool((rewards[1:] >= rewards[:-1]).all() or (rewards[1:] <= rewards[:-1]).all())


class Descriptions(NamedTuple):
    """What is known of the arms. An item is an arm with the features that it had in some row.

    The first items are the arms themselves. Item `len(names) + i` is `arms[i]` with `brought[i]`.
    """

    features: Mapping[str, Context] = {}  # by arm
    arms: Indices = NO_CODES
    brought: Sequence[str] = ()  # JSON objects


@dataclasses.dataclass(frozen=True)
class LoggedDecisions:
    """Checked rows, oldest first, a page's together. Each chose from one of the `arm_sets`."""

    names: list[str]
    arms: Codes  # places in `names`
    rewards: Floats
    propensities: Floats
    arm_sets: ArmSets
    set_of_row: Codes  # empty if there is only one set
    reward_range: tuple[float, float]
    is_range_assumed: bool = False
    pending: int = 0  # rows that were left out
    contexts: LoggedContexts | None = None
    context_columns: sparse.csr_array | None = None  # the same, as a regression takes them
    descriptions: Descriptions = dataclasses.field(default_factory=Descriptions)
    positions: Indices = dataclasses.field(default_factory=NO_CODES.copy)  # from 0, if it has any
    first_position: int = 1  # what the log calls position 0
    pages: Indices = dataclasses.field(default_factory=NO_CODES.copy)  # rising, if they are known
    last_active: Sequence[str] | None = None  # an experiment's arms at the end of its log

    def __len__(self) -> int:
        return len(self.arms)

    @property
    def has_features(self) -> bool:
        return bool(self.descriptions.features or len(self.descriptions.arms))

    @functools.cached_property
    def sets(self) -> Codes:
        """Each row's set."""
        return self.set_of_row if len(self.set_of_row) else np.zeros(len(self), np.uint32)

    @property
    def slots(self) -> Indices:
        """Each row's position, from 0."""
        return self.positions if len(self.positions) else np.zeros(len(self), np.uint32)

    @functools.cached_property
    def entries(self) -> Indices:
        """Where each row's arm is in `arm_sets`."""
        is_all = len(self.arm_sets) == 1 and len(self.arm_sets.arms) == len(self.names)
        return self.arms if is_all else self.arm_sets.find(self.sets, self.arms)

    @functools.cached_property
    def is_sorted(self) -> bool:
        """Whether rows are grouped by arm or ordered by reward, which time would not do."""
        if len(self) < _MIN_TO_TELL_ORDER * len(self.names):
            return False
        first = slice(_FIRST_CHECKED)  # which clears most logs at once
        return any(
            check(values[first]) and check(values) and values.min() < values.max()
            for check, values in ((_is_grouped, self.arms), (_is_monotone, self.rewards))
        )

    def where(self, kept: NDArray[np.bool_]) -> "LoggedDecisions":
        every, columns = self.contexts, self.context_columns
        by_row = "arms", "rewards", "propensities", "set_of_row", "positions", "pages"
        return dataclasses.replace(
            self,
            contexts=every and every.where(kept),
            context_columns=None if columns is None else columns[kept],
            **{name: values[kept] for name in by_row if len(values := getattr(self, name))},
        )

    def page_start(self, row: int) -> int:
        """The first row of the page that has this row."""
        return int(np.searchsorted(self.pages, self.pages[row])) if row < len(self.pages) else row

    def folds(self, count: int) -> list[slice]:
        """Consecutive stretches of about equal length, which split no page."""
        edges = [self.page_start(len(self) * fold // count) for fold in range(count + 1)]
        return list(map(slice, edges, edges[1:]))
