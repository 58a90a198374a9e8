"""Walk the shared model along a log, a page at a time, on the kernels that would serve it."""

import functools
import itertools
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from manchot.catalogue.items import Candidates, Name
from manchot.catalogue.pages import MAX_SIZE
from manchot.catalogue.records import item_record, page_record
from manchot.context import Context
from manchot.engine.rewards import Rewards
from manchot.errors import InputError
from manchot.live.catalogue import CatalogueInMemory, encoded_context
from manchot.offpolicy.arm_sets import Indices
from manchot.offpolicy.chances import ChanceSums, TargetChances
from manchot.offpolicy.context_records import context_records
from manchot.offpolicy.logged import LoggedDecisions
from manchot.offpolicy.replay import thresholds_of
from manchot.policies import Auto
from manchot.policies.base.policy import Policy

_CACHED_ITEMS = 1 << 15


def shares_a_model(policy: Policy, log: LoggedDecisions) -> bool:
    """Whether it can. The shared model takes no reward below 0, such as minus a cost."""
    return isinstance(policy, Auto) and log.reward_range[0] >= 0


def lasting_features(log: LoggedDecisions) -> dict[str, Context]:
    """Each arm's own features, and those that it brought unchanged to every row."""
    features, arms, brought = log.descriptions
    common: dict[int, dict[str, Any]] = {}
    for arm, text in zip(arms.tolist(), brought, strict=True):
        if common.get(arm) != {}:
            own = _parsed(text)
            common[arm] = {k: v for k, v in common.get(arm, own).items() if own.get(k) == v}
    return {
        name: common.get(arm, {}) | dict(features.get(name, {}))
        for arm, name in enumerate(log.names)
    }


def _parsed(text: str) -> dict[str, Any]:
    try:
        return json.loads(text) or {}
    except ValueError:
        raise InputError(f"a candidate's features are not JSON: {text!r:.60}") from None


def new_catalogue(
    log: LoggedDecisions, rewards: Rewards, goal: str, with_arms: bool = False
) -> CatalogueInMemory:
    """To replay, it needs to hold arms only to tell which of the features brought are new."""
    catalogue = CatalogueInMemory(rewards, goal, is_limited=False)
    for name, features in (
        lasting_features(log).items() if with_arms or log.descriptions.brought else ()
    ):
        catalogue.add(name, features)
    return catalogue


class _LoggedPages:
    """A log as a catalogue takes it. `own` has the catalogue's name for each arm that it holds."""

    def __init__(self, log: LoggedDecisions, catalogue: CatalogueInMemory, own: dict[str, Name]):
        self._log, self._catalogue = log, catalogue
        self.names = [own.get(name, name) for name in log.names]
        # Memory views give Python's own numbers, which NumPy is slow to do one at a time.
        by_row = log.arm_sets.items[log.entries], log.slots, log.rewards
        self._items, self._slots, self._rewards = (
            np.ascontiguousarray(each).data for each in by_row
        )
        self.record = functools.lru_cache(_CACHED_ITEMS)(self._record)
        if log.slots.max() >= MAX_SIZE:
            raise InputError(
                f"policy 'auto' fills up to {MAX_SIZE} positions, and the log has more"
            )

    def _record(self, item: int) -> bytes:
        features, arms, brought = self._log.descriptions
        if (place := item - len(self.names)) >= 0:
            given = {self.names[arms[place]]: _parsed(brought[place])}
            return self._catalogue.candidates(None, given).record(0)
        name, logged = self.names[item], features.get(self._log.names[item], {})
        return item_record(name, self._catalogue.features.get(name, logged))

    def __iter__(self) -> Iterator[tuple[range, bytes]]:
        """Runs of rows that were next to each other on a page, with their context."""
        log, is_joined = self._log, np.zeros(len(self._log) - 1, bool)
        if len(log.pages):
            steps = np.diff(log.pages), np.diff(log.sets), np.diff(log.slots) - 1
            is_joined = ~np.any(steps, axis=0)
        starts = np.flatnonzero(np.append(True, ~is_joined))
        pages = map(range, starts.tolist(), [*starts[1:].tolist(), len(log)])
        if log.contexts is None:
            return zip(pages, itertools.repeat(encoded_context({})))
        return zip(pages, context_records(log.contexts.where(starts)), strict=True)

    def teach(self, rows: range, context: bytes) -> None:
        records = list(map(self.record, self._items[rows.start : rows.stop]))
        periods = self._catalogue.periods
        period, first = periods.add(page_record(context, records, self._slots[rows.start] + 1))
        for showing, reward in enumerate(self._rewards[rows.start : rows.stop], first):
            if reward:
                periods.reward(period, showing, reward)


def teach_catalogue(log: LoggedDecisions, catalogue: CatalogueInMemory) -> None:
    pages = _LoggedPages(log, catalogue, {})
    for rows, context in pages:
        pages.teach(rows, context)
    catalogue.periods.flush()


def replay_rankings(
    sums: ChanceSums,
    catalogue: CatalogueInMemory,
    seed: int,
    own: dict[str, Name] | None = None,
    floor: float | None = None,
) -> TargetChances:
    """It is judged on each page, and then learns from the slots that `thresholds_of` keeps.

    A saved catalogue, whose arms are `own` by their labels, learns nothing.
    """
    log, sets, slots = sums.log, sums.log.arm_sets, sums.log.slots
    pages, statuses = _LoggedPages(log, catalogue, own or {}), catalogue.statuses()
    is_active = np.array([own is None or statuses.get(name) == "active" for name in pages.names])
    is_new = np.array([name not in statuses for name in pages.names])

    @functools.lru_cache(4)
    def offered(arm_set: int) -> tuple[Indices, Candidates]:
        arms, items = (each[sets.entries(arm_set)] for each in (sets.arms, sets.items))
        places = np.flatnonzero(is_active[arms] | (is_new[arms] & (items >= len(log.names))))
        return places, Candidates.of({item: pages.record(item) for item in items[places].tolist()})

    random, set_of_row = np.random.default_rng([seed, *b"pages"]), log.sets
    thresholds, rounds = thresholds_of(log, seed), 0
    offsets, usual_size = log.entries - sets.starts[set_of_row], int(slots.max()) + 1
    by_row, playable = np.zeros(len(log)), np.zeros(len(log), bool)
    for rows, context in pages:
        places, candidates = offered(arm_set := set_of_row.item(rows.start))
        size = min(slots.item(rows[-1]) + 1 if len(log.pages) else usual_size, len(places))
        if (first := slots.item(rows.start)) < size:
            if floor is not None:
                catalogue.model.explore(catalogue.goal, min(floor * len(places), 1.0))
            catalogue.model.rank(size, context, candidates, int(random.integers(1 << 63)))
            found = catalogue.model.chances()[first : first + len(rows)]
            if len(places) < (entries := sets.sizes.item(arm_set)):
                found, own_chances = np.zeros((len(found), entries)), found
                found[:, places] = own_chances
            for row, chances in zip(rows, found, strict=False):
                by_row[row], playable[row] = chances.item(offsets.item(row)), True
            sums.add_rows(rows.start, found)
        for row in rows if own is None else ():
            if thresholds.item(row) < by_row.item(row):
                pages.teach(range(row, row + 1), context)
                rounds += 1
    learnt = rounds if own is None else None
    return sums.result(TargetChances(by_row=by_row, playable=playable, rounds=learnt))
