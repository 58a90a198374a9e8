"""The latest pending decisions, kept in memory so that rewards and settling need not read them."""

import collections
import contextlib
from collections.abc import Iterable

from manchot.live.transaction.log import Row

MAX_ROWS = 40_000  # in a process, however many experiments it has
_oldest_first: collections.deque[tuple[dict[int, Row], int]] = collections.deque()


class LogTail:
    """Committed rows of one log. They hold until anything else writes to the experiment.

    Another experiment's thread may remove one of `rows` at any moment.
    """

    def __init__(self) -> None:
        self.rows: dict[int, Row] = {}
        self._first = 0  # no number in `rows` is lower

    def update(self, made: Iterable[Row], changed: Iterable[Row], settled: int) -> None:
        rows = self.rows
        for row in made:
            if row["context"] is None and row["among"] is None:  # either may be large
                row["chances"] = None  # as may these, which are never read from here
                rows[number := row["number"]] = row
                self._first = self._first or number
                _oldest_first.append((rows, number))
        for row in changed:
            if row["number"] in rows:
                rows[row["number"]] = row
        while 0 < self._first <= settled:
            rows.pop(self._first, None)
            self._first += 1
        with contextlib.suppress(IndexError):
            while len(_oldest_first) > MAX_ROWS:
                holder, number = _oldest_first.popleft()
                holder.pop(number, None)

    def __del__(self) -> None:
        self.rows.clear()  # or the queue would keep them, with units that may have been erased
