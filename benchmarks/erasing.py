"""Forgetting one unit in a store, with and without the rewrite of its files."""

import tempfile
from pathlib import Path

import manchot
from benchmarks.store import binaries, running_postgres
from benchmarks.timing import seconds, table

DECISIONS, AT_ONCE = 200_000, 1_000


def row(name, address):
    with manchot.connect(address) as store:
        experiment = store.create("timed", list("abc"))
        for first in range(0, DECISIONS, AT_ONCE):
            experiment.decide_many([{"unit": f"u{first + k}"} for k in range(AT_ONCE)])
        quick = seconds(lambda: experiment.forget("u1", rewrite=False), budget=0, warm=False)
        return name, quick, seconds(lambda: experiment.forget("u2"), budget=0, warm=False)


def rows():
    with tempfile.TemporaryDirectory() as folder:
        yield row("SQLite", Path(folder, "store.db"))
    if binaries():
        with running_postgres() as server:
            yield row("PostgreSQL", server.new_database())


def main():
    header = ["Store", "Without the rewrite", "With it"]
    table(f"Seconds to forget a unit among {DECISIONS:,} decisions", header, rows())
