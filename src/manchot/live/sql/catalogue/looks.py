"""A catalogue's status. It reads neither the log nor the items that were retired long ago."""

import json
from collections.abc import Collection
from typing import Any

import sqlalchemy as sql

from manchot.catalogue.model import usual_random_share
from manchot.live.catalogue import encoded_context
from manchot.live.catalogue_state import obstacle_to_separating
from manchot.live.control.caps import cap_use
from manchot.live.requests import MAX_ARMS
from manchot.live.sql.catalogue import tallies
from manchot.live.sql.catalogue.caps import cap_of
from manchot.live.sql.catalogue.items import Item, numbered_from
from manchot.live.sql.catalogue.opened import OpenCatalogue
from manchot.live.status import arm_status, status_of


def _first_chances(catalogue: OpenCatalogue) -> dict[Any, float]:
    """Of the next decision, for an empty context."""
    offered = catalogue.items().offered_in(catalogue.state.showings.day_end or 0)
    if not offered.names:
        return {}
    model = catalogue.model(len(offered.names))
    model.rank(1, encoded_context(None), offered, 0)
    return dict(zip(offered.names, model.chances()[0].tolist(), strict=True))


class StatusReader:
    """It copies what it needs, so the experiment is not held while it reads the items' tallies."""

    def __init__(self, catalogue: OpenCatalogue, only: Collection[str] | None) -> None:
        """It lists the live items and the latest others; or, in a large catalogue, `only` these."""
        state, progress, items = catalogue.state, catalogue.progress, catalogue.items()
        self._own, self._day_end = catalogue.own, state.showings.day_end
        self._latest = None if only is not None and progress.items > MAX_ARMS else progress.items
        self._items = items.find(catalogue.connection, only or ())
        self._items |= {} if self._latest is None else items.by_name
        self._chances = _first_chances(catalogue)
        self._attention = catalogue.model().attention_at(len(progress.shown) or 1)
        self._overall = overall = status_of(state)
        if (floor := state.settings.floor) is None:
            floor = usual_random_share(state.settings.goal) / max(len(self._chances), 1)
        statuses, (total,) = [item.status for item in items.by_name.values()], overall["arms"]
        if (shipped := state.progress.shipped) is not None:
            self._items |= items.find(catalogue.connection, [shipped])
            self._chances = {shipped: 1.0}
        overall |= {"floor": floor, "contextual": True}
        overall["catalogue"] = {
            "items": progress.items,
            **{name: statuses.count(name) for name in ("active", "paused")},
            "pages": progress.pages,
            "separable": not obstacle_to_separating(progress, state.progress),
            **{name: total[name] for name in ("received", "late", "clipped", "rate", "total")},
            "positions": [
                {"position": place + 1, "shown": shown, "attention": self._attention[place]}
                for place, shown in enumerate(progress.shown)
            ],
        }

    def _listed(self, connection: sql.Connection) -> list[Item]:
        if self._latest is None:
            return sorted(self._items.values())
        latest = numbered_from(connection, self._own, self._latest - MAX_ARMS)
        return sorted(({item.name: item for item in latest} | self._items).values())

    def status(self, connection: sql.Connection, least_rewards: int = 0) -> dict[str, Any]:
        """It leaves out the items with fewer than `least_rewards`."""
        listed, rows = self._listed(connection), []
        if least_rewards:
            first = (self._latest or 0) - MAX_ARMS
            rewarded = tallies.rewarded(connection, self._own, least_rewards, first)
            listed = [item for item in listed if item.arm in rewarded]
        arms = [item.arm for item in listed]
        counted = tallies.read(connection, self._own, arms, self._day_end)
        exposures = tallies.exposures(connection, self._own, arms, self._attention)
        for item in listed:
            (tally, today), chance = counted[item.arm], self._chances.get(item.name, 0.0)
            use = cap_use(cap_of(item), tally.decisions, today) if item.cap else None
            rows.append(row := arm_status(item.name, item.status, chance, use, tally))
            row |= {"number": item.arm, "exposure": exposures[item.arm]}
        return self._overall | {
            "caps": {item.name: json.loads(item.cap) for item in listed if item.cap},
            "payloads": {item.name: json.loads(item.payload) for item in listed if item.payload},
            "arms": rows,
        }
