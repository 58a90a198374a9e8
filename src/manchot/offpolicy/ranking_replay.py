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
        self._log, self._catalogue, self._slots = log, catalogue, log.slots
        self.names = [own.get(name, name) for name in log.names]
        self._items = log.arm_sets.items[log.entries]
        self.record = functools.lru_cache(_CACHED_ITEMS)(self._record)
        if self._slots.max() >= MAX_SIZE:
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
            steps = np.diff(log.pages), np.diff(log.sets), np.diff(self._slots) - 1
            is_joined = ~np.any(steps, axis=0)
        edges = [0, *(np.flatnonzero(~is_joined) + 1).tolist(), len(log)]
        codes = log.contexts.codes() if log.contexts else np.zeros(len(log), np.uint32)
        records: dict[int, bytes] = {}
        for start, stop in itertools.pairwise(edges):
            if (code := codes.item(start)) not in records:
                if len(records) == _CACHED_ITEMS:
                    records.clear()
                records[code] = encoded_context(log.contexts.at(start) if log.contexts else {})
            yield range(start, stop), records[code]

    def teach(self, rows: range, context: bytes) -> None:
        records = [self.record(self._items.item(row)) for row in rows]
        page = page_record(context, records, self._slots.item(rows.start) + 1)
        period, first = self._catalogue.periods.add(page)
        for showing, row in enumerate(rows, first):
            self._catalogue.periods.reward(period, showing, self._log.rewards.item(row))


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
        if slots[rows.start] < size:
            if floor is not None:
                catalogue.model.explore(catalogue.goal, min(floor * len(places), 1.0))
            catalogue.model.rank(size, context, candidates, int(random.integers(1 << 63)))
            for row, own_chances in zip(
                rows, catalogue.model.chances()[slots[rows.start] :], strict=False
            ):
                chances = np.zeros(sets.sizes[arm_set])
                chances[places] = own_chances
                by_row[row], playable[row] = chances[offsets[row]], True
                sums.add_row(row, chances)
        for row in rows if own is None else ():
            if thresholds.item(row) < by_row.item(row):
                pages.teach(range(row, row + 1), context)
                rounds += 1
    learnt = rounds if own is None else None
    return sums.result(TargetChances(by_row=by_row, playable=playable, rounds=learnt))
