"""Catalogues: items in tables of their own, and decisions that are the slots of pages.

No row of the log is rewritten.
"""

from alembic import op
from sqlalchemy import BigInteger, Column, Double, Integer, Text

revision, down_revision = "0004", "0003"
_COUNTS = "decisions", "received", "late", "clipped", "settled", "further", "today"
_SUMS = "total", "squares", "past_pulls", "past_total", "day_end"


def _index_units() -> None:
    """It reads the log once."""
    op.add_column("manchot_experiments", Column("indexed", BigInteger))
    op.add_column("manchot_decisions", Column("unindexed", Integer))
    if op.get_bind().dialect.name != "sqlite":
        op.execute(
            "CREATE INDEX manchot_decisions_by_unit"
            " ON manchot_decisions (experiment, unit, number) WHERE unit IS NOT NULL"
        )
        return
    op.execute(
        "CREATE INDEX manchot_decisions_by_part_and_unit"
        " ON manchot_decisions (experiment, number >> 18, unit, number)"
        " WHERE unit IS NOT NULL AND unindexed IS NULL"
    )
    op.execute(
        "UPDATE manchot_experiments SET indexed ="
        " (SELECT max(number) FROM manchot_decisions WHERE experiment = manchot_experiments.id)"
    )


def upgrade() -> None:
    op.add_column("manchot_decisions", Column("position", Integer))
    for name in "ranking", "period":
        op.add_column("manchot_decisions", Column(name, BigInteger))
    op.add_column("manchot_decisions", Column("candidates", Text))
    _index_units()
    op.create_index("manchot_events_by_kind", "manchot_events", ["experiment", "kind", "id"])
    op.create_table(
        "manchot_items",
        Column("experiment", Integer, primary_key=True),
        Column("arm", Integer, primary_key=True),
        *(Column(name, Text, nullable=False) for name in ("name", "status")),
        *(Column(name, Text) for name in ("features", "payload", "cap")),
        Column("capped_until", Double),
        Column("version", BigInteger, nullable=False),
    )
    for name in "name", "status", "version":
        index = f"manchot_items_by_{name}"
        op.create_index(index, "manchot_items", ["experiment", name], unique=name == "name")
    op.create_table(
        "manchot_item_tallies",
        Column("experiment", Integer, primary_key=True),
        Column("arm", Integer, primary_key=True),
        *(Column(name, BigInteger, nullable=False) for name in _COUNTS),
        *(Column(name, Double, nullable=False) for name in _SUMS),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "manchot_item_positions",
        *(Column(name, Integer, primary_key=True) for name in ("experiment", "arm", "position")),
        Column("shown", BigInteger, nullable=False),
        sqlite_with_rowid=False,
    )
