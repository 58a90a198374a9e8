"""Each item's figures. A commit adds to those that it touched, without reading them."""

from collections.abc import Collection, Mapping

import sqlalchemy as sql

from manchot.live.catalogue_state import TallyChanges
from manchot.live.progress import Tally
from manchot.live.sql import bulk
from manchot.live.sql.catalogue.items import LIVE
from manchot.live.sql.schema import item_positions, item_tallies, items
from manchot.live.sql.statements import Lookup

t, p = item_tallies.c, item_positions.c
FIELDS = [name for name in vars(Tally()) if name in t]
_ADDED = {name: f"{item_tallies.name}.{name} + excluded.{name}" for name in FIELDS} | {
    "today": f"excluded.today + CASE WHEN {item_tallies.name}.day_end = excluded.day_end"
    f" THEN {item_tallies.name}.today ELSE 0 END",
    "day_end": "excluded.day_end",
}
_MORE_SHOWN = {"shown": f"{item_positions.name}.shown + excluded.shown"}
_TALLIES = Lookup(t.arm, "arm", "today", "day_end", *FIELDS)
_POSITIONS = Lookup(p.arm, "arm", "position", "shown")
_REWARDED = sql.select(t.arm).where(
    t.experiment == sql.bindparam("own"), t.received >= sql.bindparam("least")
)
_LIVE = sql.select(items.c.arm).where(
    items.c.experiment == sql.bindparam("own"), items.c.status.in_(LIVE)
)
_LISTED_AND_REWARDED = sql.union_all(
    _REWARDED.where(t.arm.in_(_LIVE)), _REWARDED.where(t.arm >= sql.bindparam("first"))
)


def add_up(total: Tally, changes: TallyChanges) -> None:
    sums = vars(total)
    for tally in changes.tallies.values():
        for name, value in vars(tally).items():
            sums[name] += value


def save(
    connection: sql.Connection,
    own: int,
    changes: TallyChanges,
    day_end: float | None,
    today: Mapping[int, int] | None = None,
) -> None:
    """The added decisions are all today's, unless `today` says how many are."""
    rows = [
        {"experiment": own, "arm": arm, "day_end": day_end}
        | {"today": tally.decisions if today is None else today.get(arm, 0)}
        | {name: vars(tally)[name] for name in FIELDS}
        for arm, tally in changes.tallies.items()
    ]
    if rows:
        bulk.insert(connection, item_tallies, rows, computed=_ADDED)
    if changes.positions:
        rows = [
            {"experiment": own, "arm": arm, "position": position, "shown": shown}
            for (arm, position), shown in changes.positions.items()
        ]
        bulk.insert(connection, item_positions, rows, computed=_MORE_SHOWN)


def read(
    connection: sql.Connection, own: int, arms: Collection[int], day_end: float | None
) -> dict[int, tuple[Tally, int]]:
    """Each arm's tally, and its showings in the day that ends then."""
    found = {
        arm: (Tally(**dict(zip(FIELDS, values, strict=True))), today if day == day_end else 0)
        for arm, today, day, *values in _TALLIES.rows(connection, own, list(arms))
    }
    return {arm: found.get(arm) or (Tally(), 0) for arm in arms}


def rewarded(connection: sql.Connection, own: int, least: int, first: int) -> set[int]:
    """The arms with at `least` so many rewards, of those that are live or from the `first` on."""
    values = {"own": own, "least": least, "first": first}
    return set(connection.scalars(_LISTED_AND_REWARDED, values).all())


def exposures(
    connection: sql.Connection, own: int, arms: Collection[int], attention: list[float]
) -> dict[int, float]:
    """Each arm's showings, weighted by the attention at their positions."""
    found = dict.fromkeys(arms, 0.0)
    for arm, position, shown in _POSITIONS.rows(connection, own, list(arms)):
        found[arm] += shown * attention[min(position, len(attention)) - 1]
    return found


def set_today(
    connection: sql.Connection, own: int, counts: Mapping[int, int], day_end: float | None
) -> None:
    if rows := [{"which": arm, "today": count} for arm, count in counts.items()]:
        one = item_tallies.update().where(t.experiment == own, t.arm == sql.bindparam("which"))
        connection.execute(one.values(day_end=day_end), rows)
