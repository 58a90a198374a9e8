"""The store's tables as they are now. `migrations/` is how a store gets there."""

import sqlalchemy as sql
from sqlalchemy import BigInteger, Column, Double, Integer, LargeBinary, Table, Text

REVISION = "0004"
VERSION_TABLE = "manchot_version"
metadata = sql.MetaData()
# Alembic's own table, as it would make it.
version = Table(
    VERSION_TABLE, sql.MetaData(), Column("version_num", sql.String(32), primary_key=True)
)

experiments = Table(
    "manchot_experiments",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("secret", Text, nullable=False),  # hides the number inside a decision's id
    Column("origin", Text, nullable=False),  # JSON: the request that created it
    Column("stamp", BigInteger, nullable=False),  # random, and new whenever `state` is
    Column("state", Text, nullable=False),  # JSON: settings, tallies and the policy's state
    Column("memory", LargeBinary),  # the policy's, unless it is in `models` or `memory_pages`
    Column("due", Double),  # when it next needs work without a request, if ever
    Column("wake", Double, index=True),  # no later than `due`, and written far less often
    Column("backlog", BigInteger, index=True),  # set while it may have evidence to count
    Column("indexed", BigInteger),  # no decision up to this number is `unindexed`
)
decisions = Table(
    "manchot_decisions",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("number", BigInteger, primary_key=True),  # 1, 2, … in each experiment
    Column("id", Text, nullable=False),
    Column("time", Double, nullable=False),  # seconds since 1970
    Column("deadline", Double, nullable=False),
    Column("arm", Integer, nullable=False),  # its place among the experiment's arms
    Column("probability", Double, nullable=False),
    Column("unit", Text),
    Column("context", Text),  # JSON
    Column("among", Text),  # JSON: the eligible arms, if the caller or a cap limited them
    # Each is a total, where rewards add up or a sticky unit has returned:
    Column("reward", Double),
    Column("late_reward", Double),
    Column("sent_reward", Double),  # as it was sent, if `reward` had to be clipped to the range
    # Every arm's chance as little-endian doubles, 0 if it was not eligible. Null means the same
    # as the decision before. The first of each commit has it, from `Progress.chances_from` on.
    Column("chances", LargeBinary),
    Column("holdout", Double),  # the chance that it had of being held out, if any
    Column("held_out", sql.Boolean),
    # Null until its sticky unit returns:
    Column("returns", BigInteger),
    Column("visit", Text),  # the id of the latest in `visits`
    Column("other_visit", Text),  # of its stand-in's latest, or its own arm's if `visit` is that
    Column("uncompared", Text),  # JSON: by a visit's `absent`, how much of `reward` came from those
    # In a catalogue. Only a page's first slot has its `context`, `among` and `candidates`.
    Column("position", Integer),
    Column("ranking", BigInteger),  # the number of the page's first decision
    Column("period", BigInteger),  # that of the first among which the model compares it
    Column("candidates", Text),  # JSON: each arm that the request brought, with its features
    Column("unindexed", Integer),  # 1 while it is left out of SQLite's index by unit
    sqlite_with_rowid=False,
)
# `unit_index.py` says why the two differ.
SQLITE_UNIT_INDEX, PART_BITS = "manchot_decisions_by_part_and_unit", 18
PART = decisions.c.number.op(">>")(sql.literal_column(str(PART_BITS)))
_HAS_UNIT = decisions.c.unit.is_not(None)
sql.Index(
    "manchot_decisions_by_unit",
    *decisions.c["experiment", "unit", "number"],
    postgresql_where=_HAS_UNIT,
).ddl_if(dialect="postgresql")
sql.Index(
    SQLITE_UNIT_INDEX,
    decisions.c.experiment,
    PART,
    *decisions.c["unit", "number"],
    sqlite_where=_HAS_UNIT & decisions.c.unindexed.is_(None),
).ddl_if(dialect="sqlite")
# The ids that a sticky unit was answered with, once it has returned. Its draw's own id is one.
visits = Table(
    "manchot_visits",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("id", Text, primary_key=True),
    Column("number", BigInteger, nullable=False),  # of the draw
    Column("arm", Integer, nullable=False),  # the draw's, or a stand-in
    Column("probability", Double, nullable=False),
    Column("opened", Double, nullable=False),  # when it was first shown
    Column("time", Double, nullable=False),  # and last
    Column("deadline", Double, nullable=False),
    Column("showings", BigInteger, nullable=False),
    Column("rewards", BigInteger, nullable=False),
    Column("answered", Integer, nullable=False),  # 1 if a reward has come since `time`
    Column("absent", Text),  # the arms that were paused, retired or capped, as bits in hexadecimal
    Column("reward", Double),
    Column("sent_reward", Double),
    Column("late_reward", Double),
    sql.Index("manchot_visits_by_draw", "experiment", "number", "opened"),
    sqlite_with_rowid=False,
)
# The keys of rewards, each with the value that it came with and the answer that it got.
receipts = Table(
    "manchot_receipts",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("number", BigInteger, primary_key=True),  # of the decision
    Column("key", Text, primary_key=True),
    Column("value", Double, nullable=False),
    Column("status", Text, nullable=False),
    Column("time", Double, nullable=False),
    sqlite_with_rowid=False,
)
# The rewards that were recorded in time, in the order they came.
rewards = Table(
    "manchot_rewards",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("sequence", BigInteger, primary_key=True),  # 1, 2, … up to `Progress.rewards`
    Column("number", BigInteger, nullable=False),  # of the decision
    Column("time", Double, nullable=False),
    Column("old_reward", Double),  # the decision's `reward` before this one came, and after
    Column("new_reward", Double),
    Column("old_uncompared", Text),  # likewise
    Column("new_uncompared", Text),
    sqlite_with_rowid=False,
)
# The sums behind an experiment's results, after so many decisions and so many of `rewards`.
evidence = Table(
    "manchot_evidence",
    metadata,
    Column("experiment", Integer, primary_key=True, autoincrement=False),
    Column("counted", BigInteger, nullable=False),
    Column("rewards_seen", BigInteger, nullable=False),
    Column("sums", LargeBinary, nullable=False),
)
# Other names for a decision: an idempotency key, or the unit that sticks to it.
aliases = Table(
    "manchot_aliases",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("alias", Text, primary_key=True),
    Column("number", BigInteger, nullable=False),
    Column("visit", Text),  # the id that a key got, if it came with a return visit
    Column("time", Double),  # of that return
    sqlite_with_rowid=False,
)
# Changes of settings or arms, and snapshots of the traffic so far.
events = Table(
    "manchot_events",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("experiment", Integer, nullable=False, index=True),
    Column("time", Double, nullable=False),
    Column("decisions", BigInteger, nullable=False),  # how many had been made
    Column("kind", Text, nullable=False),
    Column("detail", Text, nullable=False),  # JSON
    sql.Index("manchot_events_by_kind", "experiment", "kind", "id"),
)
# A catalogue's arms, retired ones included.
items = Table(
    "manchot_items",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("arm", Integer, primary_key=True),  # 0, 1, …
    *(Column(name, Text, nullable=False) for name in ("name", "status")),
    *(Column(name, Text) for name in ("features", "payload", "cap")),  # JSON
    Column("capped_until", Double),
    Column("version", BigInteger, nullable=False),  # `CatalogueProgress.version` when it changed
    sql.Index("manchot_items_by_name", "experiment", "name", unique=True),
    sql.Index("manchot_items_by_status", "experiment", "status"),
    sql.Index("manchot_items_by_version", "experiment", "version"),
)
# As in `Tally`. `today` counts the decisions in the day that ends at `day_end`.
item_tallies = Table(
    "manchot_item_tallies",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("arm", Integer, primary_key=True),
    *(
        Column(name, BigInteger, nullable=False)
        for name in ("decisions", "received", "late", "clipped", "settled", "further", "today")
    ),
    *(
        Column(name, Double, nullable=False)
        for name in ("total", "squares", "past_pulls", "past_total", "day_end")
    ),
    sqlite_with_rowid=False,
)
item_positions = Table(
    "manchot_item_positions",
    metadata,
    *(Column(name, Integer, primary_key=True) for name in ("experiment", "arm", "position")),
    Column("shown", BigInteger, nullable=False),
    sqlite_with_rowid=False,
)
# A contextual policy's model after `settled` decisions, or a catalogue's after so many rewards.
models = Table(
    "manchot_models",
    metadata,
    Column("experiment", Integer, primary_key=True, autoincrement=False),
    Column("epoch", BigInteger, nullable=False),
    Column("settled", BigInteger, nullable=False),
    Column("learner", Text, nullable=False),  # JSON
    Column("memory", LargeBinary, nullable=False),  # little-endian doubles
)
# What is large and seldom changes: the arms' payloads, and the results that shipping froze.
documents = Table(
    "manchot_documents",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("content", Text, nullable=False),  # JSON
)
# Deleted experiments. Their ids are never given again.
deletions = Table(
    "manchot_deletions",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("finished", sql.Boolean, nullable=False),  # no row of it is left
)
# A large memory of a policy that is not contextual.
memory_pages = Table(
    "manchot_memory_pages",
    metadata,
    Column("experiment", Integer, primary_key=True),
    Column("page", Integer, primary_key=True),
    Column("version", BigInteger, nullable=False),  # `Progress.memory_version` when it changed
    Column("cells", LargeBinary, nullable=False),  # little-endian doubles
    sql.Index("ix_manchot_memory_pages_version", "experiment", "version"),
)
# One row, which health checks write.
probes = Table(
    "manchot_probes",
    metadata,
    Column("id", Integer, primary_key=True, autoincrement=False),
    Column("filler", LargeBinary, nullable=False),
)
keys = Table(
    "manchot_keys",
    metadata,
    Column("hash", Text, primary_key=True),
    Column("name", Text, nullable=False, unique=True),
    Column("role", Text, nullable=False),
    Column("created", Double, nullable=False),
)
