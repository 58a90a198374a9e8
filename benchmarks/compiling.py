"""The slowest decisions of a service with an empty cache, while it needs new kernels."""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from unittest import mock

import manchot
from benchmarks.timing import table

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.serving import KEY, serving

ARMS, PAUSE = list("abcde"), 0.005


def timed(call):
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def during(event, steady):
    """The event's own milliseconds, and those of the slowest decision of `steady` meanwhile."""
    waits = []
    with ThreadPoolExecutor(1) as thread:
        under_way = thread.submit(timed, event)
        until = time.monotonic() + 2  # since compiling may go on behind a quick answer
        while not under_way.done() or time.monotonic() < until:
            waits.append(timed(steady.decide))
            time.sleep(PAUSE)
    return 1000 * under_way.result(), 1000 * max(waits)


def rows(folder):
    address = Path(folder, "store.db")
    with manchot.connect(address) as outside:  # as another machine, with a cache of its own
        outside.create("steady", ARMS, policy="ucb1")
        manchot.Bandit(ARMS, "thompson")
        began = time.perf_counter()
        with (
            mock.patch.dict(os.environ, MANCHOT_CACHE_DIR=str(Path(folder, "cache"))),
            serving(address) as served,
            manchot.connect(served.url, api_key=KEY, timeout=600) as store,
        ):
            yield "Start, until it listens", 1000 * (time.perf_counter() - began), ""
            steady = store.experiment("steady")
            yield "The first decision", 1000 * timed(steady.decide), ""
            yield "Nothing", "", during(lambda: None, steady)[1]
            yield "Create one with `auto`", *during(lambda: store.create("new", ARMS), steady)
            yield "Its first ranking", *during(lambda: store.experiment("new").rank(2), steady)
            yield "The first results", *during(steady.results, steady)
            yield "A change of policy", *during(lambda: steady.change(policy="kl-ucb"), steady)
            outside.create("foreign", ARMS, policy="thompson")
            foreign = store.experiment("foreign")
            yield "Decide in one made on another machine", *during(foreign.decide, steady)


def main():
    with tempfile.TemporaryDirectory() as folder:
        header = ["Event", "Its own ms", "Slowest decision meanwhile, ms"]
        table("A service with an empty cache", header, rows(folder))
