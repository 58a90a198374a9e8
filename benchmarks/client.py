"""One caller of `manchot serve` through the Python client, beside the same calls on the file."""

import sys
import tempfile
import time
from pathlib import Path

import manchot
from benchmarks.timing import seconds, table

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from support.serving import KEY, serving  # noqa: E402

BATCHES, LOGS = (100, 1_000), (100_000, 1_000_000)


def timings(store, folder):
    experiment = store.create("calls", list("abcde"))
    yield seconds(experiment.decide) * 1e6
    for size in BATCHES:
        yield seconds(lambda size=size: experiment.decide_many(size)) / size * 1e6
    logged = store.create("log", list("abcde"), reward_window=1e-3)
    for rows in LOGS:
        while logged.status()["decisions"] < rows:
            logged.decide_many(1_000)
        start = time.perf_counter()
        manchot.export(logged, f"{folder}/log.parquet")
        yield time.perf_counter() - start


def rows():
    # Not in the system's temporary folder, which may be in memory, where a commit costs nothing.
    with tempfile.TemporaryDirectory(prefix=".serving-", dir=ROOT) as folder:
        with manchot.connect(f"{folder}/file.db") as store:
            yield ["The file", *timings(store, folder)]
        with (
            serving(f"{folder}/served.db") as served,
            manchot.connect(served.url, api_key=KEY, timeout=120) as store,
        ):
            yield ["HTTP", *timings(store, folder)]


def main():
    header = ["Through", "Decide, µs", *(f"In a batch of {size:,}, µs" for size in BATCHES)]
    header += [f"Export {size:,} rows, s" for size in LOGS]
    table("One caller, on SQLite", header, rows())
