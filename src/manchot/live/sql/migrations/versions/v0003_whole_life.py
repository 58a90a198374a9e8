"""What an experiment needs from its first payload to its shipped winner.

No row of the log is rewritten.
"""

import json

from alembic import op
from sqlalchemy import BigInteger, Boolean, Column, Double, Integer, LargeBinary, Text, text

revision, down_revision = "0003", "0002"


def _add_sums_and_visits() -> None:
    op.add_column("manchot_decisions", Column("returns", BigInteger))
    for name in "visit", "other_visit", "uncompared":
        op.add_column("manchot_decisions", Column(name, Text))
    for name in "old_reward", "new_reward":
        op.add_column("manchot_rewards", Column(name, Double))
    for name in "old_uncompared", "new_uncompared":
        op.add_column("manchot_rewards", Column(name, Text))
    op.add_column("manchot_aliases", Column("visit", Text))
    op.add_column("manchot_aliases", Column("time", Double))
    op.create_table(
        "manchot_visits",
        Column("experiment", Integer, primary_key=True),
        Column("id", Text, primary_key=True),
        Column("number", BigInteger, nullable=False),
        Column("arm", Integer, nullable=False),
        *(Column(n, Double, nullable=False) for n in ("probability", "opened", "time", "deadline")),
        *(Column(name, BigInteger, nullable=False) for name in ("showings", "rewards")),
        Column("answered", Integer, nullable=False),
        Column("absent", Text),
        *(Column(name, Double) for name in ("reward", "sent_reward", "late_reward")),
        sqlite_with_rowid=False,
    )
    op.create_index("manchot_visits_by_draw", "manchot_visits", ["experiment", "number", "opened"])
    op.create_table(
        "manchot_receipts",
        Column("experiment", Integer, primary_key=True),
        Column("number", BigInteger, primary_key=True),
        Column("key", Text, primary_key=True),
        Column("value", Double, nullable=False),
        Column("status", Text, nullable=False),
        Column("time", Double, nullable=False),
        sqlite_with_rowid=False,
    )


def upgrade() -> None:
    op.add_column("manchot_decisions", Column("holdout", Double))
    op.add_column("manchot_decisions", Column("held_out", Boolean))
    op.execute("DELETE FROM manchot_evidence")  # the sums have new fields, and follow from the log
    _add_what_operations_need()
    _add_sums_and_visits()
    op.create_table(
        "manchot_documents",
        Column("experiment", Integer, primary_key=True),
        Column("kind", Text, primary_key=True),
        Column("content", Text, nullable=False),
    )
    op.create_table(
        "manchot_deletions",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("finished", Boolean, nullable=False),
    )


def _add_what_operations_need() -> None:
    op.create_table(
        "manchot_memory_pages",
        Column("experiment", Integer, primary_key=True),
        Column("page", Integer, primary_key=True),
        Column("version", BigInteger, nullable=False),
        Column("cells", LargeBinary, nullable=False),
    )
    op.create_index(
        "ix_manchot_memory_pages_version", "manchot_memory_pages", ["experiment", "version"]
    )
    op.create_table(
        "manchot_probes",
        Column("id", Integer, primary_key=True, autoincrement=False),
        Column("filler", LargeBinary, nullable=False),
    )
    for name, kind in ("due", Double), ("wake", Double), ("backlog", BigInteger):
        op.add_column("manchot_experiments", Column(name, kind))
    for name in "wake", "backlog":
        op.create_index(f"ix_manchot_experiments_{name}", "manchot_experiments", [name])
    connection = op.get_bind()
    schedule = text(
        "UPDATE manchot_experiments SET due = :due, wake = :due, backlog = :backlog WHERE id = :id"
    )
    for own, state in connection.execute(text("SELECT id, state FROM manchot_experiments")).all():
        progress = json.loads(state)["progress"]
        times = [queue.get("due") for queue in (progress, *progress.get("older", ()))]
        due = min((time for time in times if time is not None), default=None)
        backlog = progress["decisions"] if progress["decisions"] >= 1_000 else None
        connection.execute(schedule, {"id": own, "due": due, "backlog": backlog})
