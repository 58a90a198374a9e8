"""What keyed rewards, rewards by unit and return visits read. Each query goes by an index."""

from collections.abc import Collection, Iterator
from typing import Any

import sqlalchemy as sql

from manchot.live.sql.schema import PART, decisions, receipts, visits
from manchot.live.sql.statements import Lookup, Statement
from manchot.live.sql.unit_index import UnitIndex, in_parts

MAX_PARAMETERS = 10_000
d, k, v, given = decisions.c, receipts.c, visits.c, sql.bindparam

# As plain text, which is far quicker to serialise.
_NOT_NEEDED: tuple[str, ...] = (
    "chances",
    "among",
    "holdout",
    "held_out",
    "position",
    "period",
    "candidates",
)
_NOT_NEEDED += ("unindexed",)
DRAW_COLUMNS = tuple(str(column.name) for column in d if column.name not in _NOT_NEEDED)
VISIT_COLUMNS = tuple(str(column.name) for column in v)
_OWN = d.experiment == given("own")
_OF_UNIT = sql.select(d.number).where(_OWN, d.unit == given("unit")).limit(given("most"))
LATEST_OF_UNIT = Statement(
    _OF_UNIT.order_by(d.number.desc()),
    in_parts(_OF_UNIT).order_by(PART.desc(), d.number.desc()),
)
_VISITS = sql.select(visits).where(v.experiment == given("own"))
VISITS_WITH_IDS = Lookup(v.id, *VISIT_COLUMNS)
VISITS_OF_DRAW = (
    _VISITS.where(v.number == given("number")).order_by(v.opened.desc()).limit(given("most"))
)
_RECEIPT = k.key, k.value, k.status
_KEYED = k.experiment == given("own"), (k.key + "").in_(given("keys", expanding=True))
_OWNERS: Any = given("owners", expanding=True)
_OF_NUMBERS = sql.select(k.number, *_RECEIPT).where(*_KEYED, k.number.in_(_OWNERS))
_OF_UNITS = sql.select(d.unit, *_RECEIPT).where(
    *_KEYED, _OWN, d.unit.in_(_OWNERS), k.number == d.number
)
_OF_UNITS_IN_PARTS = in_parts(_OF_UNITS)


def receipts_of(
    connection: sql.Connection,
    own: int,
    index: UnitIndex,
    scopes: Collection[tuple[str | int, str]],
) -> Iterator[Any]:
    """(unit or number, key, value, status) of at least those (unit or number, key) that exist."""
    for kind, query in (str, _OF_UNITS), (int, _OF_NUMBERS):
        if some := [scope for scope in scopes if isinstance(scope[0], kind)]:
            owners, keys = (list(set(column)) for column in zip(*some, strict=True))
            values = {"own": own, "owners": owners, "keys": keys}
            if kind is str and index.is_deferred:
                query, values["parts"] = _OF_UNITS_IN_PARTS, index.parts()
            yield from connection.execute(query, values).all()
