"""A stored catalogue of 10,000 live items, after few items in all and after a million."""

import resource
import tempfile
import time

import manchot
from benchmarks.timing import table

LIVE, TOTAL, AT_ONCE, TIMED = 10_000, 1_000_000, 5_000, 100


def features(number):
    return {"topic": f"t{number % 20}", "form": f"f{number % 3}", "words": number % 997}


def replace(front, first, count):
    new = {f"i{number}": features(number) for number in range(first, first + count)}
    old = [f"i{number - LIVE}" for number in range(first, first + count)]
    front.change(add=list(new), features=new, retire=old)


def milliseconds(call, times):
    """Of processor time, so without the wait for the disk."""
    start = time.process_time()
    for turn in range(times):
        call(turn)
    return (time.process_time() - start) / times * 1e3


def measured(address, front, seen):
    def page(turn, among=None):
        slots = front.rank(3, {"segment": f"s{turn % 5}"}, among=among)
        if turn % 5 == 0:
            front.reward(slots[0].id)

    def open_anew(_):
        with manchot.connect(address) as store:
            store.experiment("front").rank(3)

    some = [f"i{number}" for number in range(seen - 100, seen)]
    page(0)
    return [
        f"{seen:,}",
        milliseconds(page, TIMED),
        milliseconds(lambda turn: page(turn, some), TIMED),
        milliseconds(lambda turn: replace(front, seen + turn, 1), TIMED),
        milliseconds(lambda _: front.overview(), 3),
        milliseconds(lambda _: front.summary(), 3),
        milliseconds(open_anew, 3),
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3,
    ]


def rows():
    with tempfile.TemporaryDirectory() as folder, manchot.connect(f"{folder}/s.db") as store:
        first = {f"i{number}": features(number) for number in range(LIVE)}
        front, seen = store.create("front", list(first), features=first), LIVE
        for goal in 2 * LIVE, TOTAL:
            while seen < goal:
                replace(front, seen, count := min(AT_ONCE, goal - seen))
                seen += count
            yield measured(f"{folder}/s.db", front, seen)
            seen += TIMED


def main():
    columns = ["A page", "Among 100", "A replacement", "An overview", "A summary"]
    columns += ["A first page", "Peak MB"]
    table("ms, with 10,000 live items on SQLite", ["Items so far", *columns], rows())
