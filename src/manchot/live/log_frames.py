"""An experiment's log as frames, with what an evaluation needs and the rows alone cannot tell."""

import json
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from manchot.live.history import OfferHistory, active_arms

_COLUMNS = ["number", "id", "time", "arm", "probability", "reward", "settled", "late_reward"]
_COLUMNS += ["sent_reward", "unit", "context", "among", "returns", "holdout", "held_out"]
_COLUMNS += ["position", "ranking", "candidates"]
_READ_AHEAD = 2  # pages, each on a thread
_MAX_LISTED = 100  # arms of a catalogue
Rows = list[dict[str, Any]]
Page = Callable[[int, int], pl.DataFrame]


def _pages(page: Page, end: int, size: int) -> Iterator[pl.DataFrame]:
    """Up to the decision `end`. Filters and retention leave gaps in the numbers.

    After a full page with no gap, it is plain where the next ones should start, so they are read
    while that one is used.
    """
    after, pool = 0, ThreadPoolExecutor(_READ_AHEAD, "manchot-log")
    ahead: dict[int, Future[pl.DataFrame]] = {}
    try:
        while True:
            frame = ahead.pop(after).result() if after in ahead else page(after, size)
            last = frame["number"][-1] if frame.height else end
            is_even = frame.height == size and frame["number"][0] == last - size + 1
            starts = range(last, end, size)[: _READ_AHEAD if is_even else 1]
            ahead = {start: ahead.get(start) or pool.submit(page, start, size) for start in starts}
            if last > end:
                frame = frame.filter(pl.col("number") <= end)
            if frame.height or not after:
                yield frame
            if (after := last) >= end:
                return
    finally:
        pool.shutdown(wait=False, cancel_futures=True)


class _ActiveArms:
    def __init__(self, events: Rows) -> None:
        self._starts, active = active_arms(events)
        self._lists = pl.Series(list(map(json.dumps, active)))

    def columns(self, numbers: Any) -> dict[str, pl.Series]:
        return {"active": self._lists.gather(np.searchsorted(self._starts, numbers) - 1)}


class _OfferColumns:
    """A catalogue's. `changes` has each change once, and `active` only lists that are short."""

    def __init__(self, events: Rows) -> None:
        self._history, self._step = OfferHistory(events), 0
        self._list: str | None = None

    def columns(self, numbers: Any) -> dict[str, pl.Series]:
        history, lists = self._history, [self._list]
        codes = np.zeros(len(numbers), np.int64)
        changes: list[str | None] = [None] * len(numbers)
        while (at := int(np.searchsorted(numbers, history.next_change(), "right"))) < len(numbers):
            change = history.advance(int(numbers[at]))
            if change is None and not self._step:  # requests bring all of its items
                change = {"add": {}, "remove": []}
            if change:
                is_short = len(history.offered) <= _MAX_LISTED
                self._list = json.dumps(list(history.offered)) if is_short else None
                lists.append(self._list)
                self._step += 1  # by which a reader knows that none is missing
                codes[at], changes[at] = 1, json.dumps({"step": self._step, **change})
        return {
            "active": pl.Series(lists, dtype=pl.String).gather(codes.cumsum()),
            "changes": pl.Series(changes, dtype=pl.String),
        }


def frames(status: dict[str, Any], events: Rows, page: Page, size: int) -> Iterator[pl.DataFrame]:
    """`events` must be no older than `status`, or a change before the log's end could be missed."""
    end, offer = (
        status["decisions"],
        (_OfferColumns if status["catalogue"] else _ActiveArms)(events),
    )
    is_bounded = status["rewards"] in ("bounded", "bernoulli")
    limits = status["reward_range"] or ([0, 1] if is_bounded else None)
    limits = status["total_range"] or limits
    # A visitor's total may grow while the log is read, and must stay within the range that it has.
    reward = pl.col("reward").clip(*limits) if limits else pl.col("reward")
    for frame in _pages(page, end, size):
        yield frame.select(_COLUMNS).with_columns(
            (pl.col("time") * 1e6).cast(pl.Int64).cast(pl.Datetime("us", "UTC")),
            reward,
            **offer.columns(frame["number"].to_numpy()),
            reward_range=pl.lit(limits and json.dumps(limits), pl.String),
        )
