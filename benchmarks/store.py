"""The cost of a stored decision, and of starting up, as the log grows.

`python -m benchmarks.store sqlite 1000000` runs one database, up to another size.
"""

import contextlib
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import sqlalchemy as sql

import manchot
from benchmarks.timing import table
from manchot.live.sql.schema import experiments
from manchot.live.state import ExperimentState

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.postgres import binaries, running_postgres

ARMS, DAY, FIRST_KEY = 10, 86_400, 10**9
_NUMBERS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})"
_FILL = (
    "INSERT INTO manchot_decisions (experiment, number, id, time, deadline, arm, probability, unit)"
    " SELECT 1, i, '{id}', {time}, {deadline}, i - i / {arms} * {arms}, 0.1, 'user-' || i FROM n",
    "INSERT INTO manchot_aliases (experiment, alias, number)"
    " SELECT 1, 'key:' || (i + {first_key}), i FROM n",
)
_START = "import manchot, sys; manchot.connect(sys.argv[1]).experiment('timed').decide()"


def fill(store, count, window_left):
    """`count` decisions, each with a key: settled, or pending for `window_left` more seconds."""
    arms = [f"arm {n}" for n in range(ARMS)]
    experiment = store.create("timed", arms, "thompson", reward_window=DAY)
    deadline = time.time() + (window_left or 0)
    values = {"count": count, "id": "0" * 36, "time": deadline - DAY, "deadline": deadline}
    with store.database.write() as connection:
        for statement in _FILL:
            text = f"{_NUMBERS} {statement}".format(arms=ARMS, first_key=FIRST_KEY, **values)
            connection.exec_driver_sql(text)
        state = ExperimentState.load(connection.scalar(sql.select(experiments.c.state)), None, ())
        progress, learnt, share = state.progress, state.learner.state(), count // ARMS
        progress.decisions, progress.last_decision = count, values["time"]
        progress.settled, progress.due = (count, None) if window_left is None else (0, deadline)
        for tally, arm in zip(state.tallies, learnt["arms"], strict=True):
            tally.decisions, tally.settled = share, progress.settled // ARMS
            arm["pending"] = share - tally.settled
            arm["rewards"] = 1  # past its cold start in every case, so that only the log differs
        state.learner.restore(learnt)
        saved = {"state": state.dump()[0], "stamp": 1, "indexed": count}
        connection.execute(experiments.update().values(saved))
    return experiment


def timed(work, *arguments):
    start = time.perf_counter()
    work(*arguments)
    return time.perf_counter() - start


def visit(case):
    case["experiment"].reward(case["experiment"].decide().id, float(random.random() < 0.1))


def decide_with_key(case):
    """The key falls anywhere in the index, as a random one would."""
    key = f"{FIRST_KEY + random.randrange(case['count'])}-{random.getrandbits(64)}"
    case["experiment"].decide(key=key)


def reopen(case):
    with manchot.connect(case["address"]) as store:
        store.experiment("timed").decide()


def start_process(case):
    subprocess.run([sys.executable, "-c", _START, case["address"]], check=True)


# (work, repetitions, the factor from seconds to the column's unit)
MEASURES = {
    "Decide and reward, µs": (visit, 300, 1e6),
    "Decide, µs": (lambda case: case["experiment"].decide(), 300, 1e6),
    "With a key, µs": (decide_with_key, 300, 1e6),
    "In a batch of 100, µs": (lambda case: case["experiment"].decide_many(100), 10, 1e4),
    "Open and decide, ms": (reopen, 9, 1e3),
    "The same in a new process, s": (start_process, 3, 1),
}


def rows(new_address, largest):
    pending = min(largest, 10**6)
    sizes = {
        "1,000 settled": (1_000, None),
        f"{largest:,} settled": (largest, None),
        f"{pending:,} pending": (pending, DAY),
        f"{pending:,} overdue": (pending, -1),
    }
    with contextlib.ExitStack() as stack:
        cases = []
        for count, window_left in sizes.values():
            store = stack.enter_context(manchot.connect(address := new_address()))
            experiment = fill(store, count, window_left)
            cases.append({"address": address, "count": count, "experiment": experiment})
        columns = []
        for work, repetitions, factor in MEASURES.values():
            # Cases take turns, so that a busy moment slows them all alike.
            turns = [[timed(work, case) for case in cases] for _ in range(repetitions)]
            columns.append([statistics.median(t) * factor for t in zip(*turns, strict=True)])
        return zip(sizes, *columns, strict=True)


def main(only=None, largest=10**6):
    header = ["Decisions in the log", *MEASURES]
    if only in (None, "sqlite"):
        with tempfile.TemporaryDirectory() as folder:
            paths = (str(Path(folder, f"{number}.db")) for number in range(100))
            table("Stored decisions, SQLite", header, rows(paths.__next__, int(largest)))
    if only in (None, "postgres") and binaries():
        with running_postgres() as server:
            table("Stored decisions, PostgreSQL", header, rows(server.new_database, int(largest)))


if __name__ == "__main__":
    main(*sys.argv[1:])
