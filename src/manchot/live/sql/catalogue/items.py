"""A catalogue's items. A process keeps the live ones, and reads only those that have changed."""

import functools
import json
from collections.abc import Collection, Iterable
from typing import Any, Literal, NamedTuple

import sqlalchemy as sql

from manchot.catalogue.items import Candidates, Items
from manchot.live.catalogue import merged_record
from manchot.live.catalogue_state import CatalogueProgress
from manchot.live.sql import bulk
from manchot.live.sql.schema import items
from manchot.live.sql.statements import Lookup

LIVE = "active", "paused"
NEVER = 1e300  # the end of a total cap
_MAX_CACHED_TEXT = 1_000
i = items.c


class Item(NamedTuple):
    """A candidate is one that requests brought, and that was never added. Texts are JSON."""

    arm: int
    name: str
    status: Literal["active", "paused", "retired", "candidate"]
    features: str | None = None
    payload: str | None = None
    cap: str | None = None
    capped_until: float | None = None

    def is_on_offer(self) -> bool:
        return self.status == "active" and self.capped_until is None


_OWN = sql.select(*i[Item._fields], i.version).where(i.experiment == sql.bindparam("own"))
_LIVE = _OWN.where(i.status.in_(LIVE))
_NEWER = _OWN.where(i.version > sql.bindparam("known"))
_NAMED = Lookup(i.name, *Item._fields)
_NUMBERED = Lookup(i.arm, *Item._fields)
_FROM = _OWN.where(i.arm >= sql.bindparam("first"))


def record_of(name: str, own: str | None, brought: str | None = None) -> bytes:
    """From the features that an item was added with, and those that a request `brought`."""
    is_short = len(own or "") + len(brought or "") <= _MAX_CACHED_TEXT
    return (_cached_record if is_short else _record)(name, own, brought)


def _record(name: str, own: str | None, brought: str | None) -> bytes:
    return merged_record(name, *(json.loads(text) if text else {} for text in (own, brought)))


_cached_record = functools.lru_cache(10_000)(_record)


def numbered_from(connection: sql.Connection, own: int, first: int) -> list[Item]:
    rows = connection.execute(_FROM.order_by(i.arm), {"own": own, "first": first})
    return [Item(*row[:-1]) for row in rows]


class LiveItems:
    def __init__(self, own: int) -> None:
        self._own = own
        self.clear()

    def clear(self) -> None:
        self.version, self.offer = -1, Items()
        self.by_name: dict[str, Item] = {}
        self.with_caps: set[str] = set()
        self.first_release = NEVER  # no item's `capped_until` is earlier

    def catch_up(self, connection: sql.Connection, version: int) -> None:
        if version <= self.version:
            return
        is_far = self.version < 0 or version - self.version > 2 * len(self.by_name) + 100
        if is_far:
            self.clear()
        values = {"own": self._own, "known": self.version}
        for *fields, newest in connection.execute(_LIVE if is_far else _NEWER, values).all():
            self._take(Item(*fields))
            version = version if is_far else max(version, newest)
        self.version = version

    def _take(self, item: Item) -> None:
        name = item.name
        if name in self.offer:
            self.offer.remove(name)
        self.by_name.pop(name, None)
        self.with_caps.discard(name)
        if item.status in LIVE:
            self.by_name[name] = item
            self.first_release = min(self.first_release, item.capped_until or NEVER)
            if item.cap:
                self.with_caps.add(name)
        if item.is_on_offer():
            self.offer.add(name, _record(name, item.features, None))

    def find(self, connection: sql.Connection, names: Collection[str]) -> dict[str, Item]:
        """Those of these names that there are, or ever were."""
        found = {name: self.by_name[name] for name in names if name in self.by_name}
        others = [name for name in names if name not in found]
        return found | {row[1]: Item(*row) for row in _NAMED.rows(connection, self._own, others)}

    def numbered(self, connection: sql.Connection, arms: list[int]) -> list[Item]:
        found = {row[0]: Item(*row) for row in _NUMBERED.rows(connection, self._own, arms)}
        return [found[arm] for arm in arms]

    def offered_in(self, day_end: float) -> Candidates:
        """In the day that ends then, even if no page has been ranked in it yet."""
        if self.first_release >= day_end:
            return self.offer.all
        free = (
            item
            for item in self.by_name.values()
            if item.status == "active" and (item.capped_until or 0) < day_end
        )
        return Candidates.of({item.name: record_of(item.name, item.features) for item in free})

    def save(
        self, connection: sql.Connection, progress: CatalogueProgress, changed: Iterable[Item]
    ) -> None:
        """If the commit then fails, this copy has to be cleared."""
        rows: list[dict[str, Any]] = []
        for item in changed:
            self.version = progress.version = progress.version + 1
            progress.items = max(progress.items, item.arm + 1)
            rows.append({"experiment": self._own, **item._asdict(), "version": self.version})
            self._take(item)
        if rows:
            bulk.insert(connection, items, rows, [*Item._fields[2:], "version"])
