"""What an open dashboard costs the process that serves decisions."""

import asyncio
import functools
import json
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.timing import seconds, table
from manchot.live.sql.schema import events
from manchot.live.sql.store import SqlStore

SNAPSHOTS, YEAR = 1_400, 365 * 86_400


def a_year_old(store, arms):
    """The snapshots that a year of steady traffic leaves are written directly."""
    random = np.random.default_rng(0)
    experiment = store.create(f"of-{arms}", map(str, range(arms)))
    for _ in range(20):
        made = experiment.decide_many(1_000)
        experiment.reward_many([(one.id, float(random.random() < 0.05)) for one in made])
    number, counts = (
        len(store.experiments()),
        json.dumps(dict.fromkeys(("decisions", "settled", "totals"), [123_456] * arms)),
    )
    row = {"experiment": number, "kind": "traffic", "decisions": 0, "detail": counts}
    times = time.time() - YEAR + np.geomspace(1, YEAR, SNAPSHOTS)
    with store.database.write() as connection:
        connection.execute(events.delete().where(events.c.kind == "traffic"))
        connection.execute(events.insert(), [row | {"time": when} for when in times.tolist()])
    return experiment.name


async def longest_stall(work):
    """The longest that the event loop went without a turn while `work` ran."""
    task, longest = asyncio.ensure_future(work), 0.0
    while not task.done():
        began = time.perf_counter()
        await asyncio.sleep(0.001)
        longest = max(longest, time.perf_counter() - began - 0.001)
    return longest


def row(store, path, arms):
    name = a_year_old(store, arms)

    def first():
        with SqlStore(path) as fresh:
            fresh.experiment(name).overview()

    usual, whole = seconds(store.experiment(name).overview), seconds(first)
    stalls = [asyncio.run(longest_stall(asyncio.to_thread(first))) for _ in range(5)]
    return f"{arms:,}", usual * 1e3, whole * 1e3, np.median(stalls) * 1e3


def summaries(path, count):
    """In processor time. Each experiment had 100 decisions, and has been quiet for two days.

    Then each makes one more, which it has yet to count.
    """
    now = time.time() - 2 * 86_400
    with SqlStore(path, clock=lambda: now) as store:
        for number in range(count):
            experiment = store.create(f"e{number}", list("abc"))
            experiment.reward_many([(one.id, 1) for one in experiment.decide_many(100)[::4]])
        experiment.results()  # loads the compiled code
    with SqlStore(path) as store:
        times = [processor_ms(store.summaries) for _ in range(2)]
        for name in store.experiments():
            store.experiment(name).decide()
        times += [processor_ms(store.summaries) for _ in range(2)]
    return f"{count:,}", *times


def processor_ms(work):
    began = time.process_time()
    work()
    return (time.process_time() - began) * 1e3


def many_arms(store, count):
    """In processor time. All but three of the arms are added in one call, and retired in one."""
    experiment, new = store.create(f"to-{count}", list("abc")), list(map(str, range(count - 3)))
    moves = (functools.partial(experiment.change, **{move: new}) for move in ("add", "retire"))
    times = list(map(processor_ms, moves))
    return f"{count:,}", *times, min(processor_ms(experiment.decide) for _ in range(20))


def main():
    header = ["Arms", "A refresh, ms", "The first, ms", "Longest stall, ms"]
    with tempfile.TemporaryDirectory() as folder, SqlStore(path := Path(folder, "s.db")) as store:
        rows = (row(store, path, arms) for arms in (5, 100, 1_000))
        table("The dashboard's figures", header, rows)
        rows = (summaries(Path(folder, f"{count}.db"), count) for count in (30, 2_000))
        header = ["The first call", "A later one", "After a decision in each", "The next call"]
        table("Summaries, ms", ["Experiments", *header], rows)
        rows = (many_arms(store, count) for count in (100, 1_000))
        table("Many arms, ms", ["Arms", "Adding them", "Retiring them", "A decision then"], rows)
