"""Requests that arrive together share one commit, and are answered only after it."""

import asyncio
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from manchot.errors import UnavailableError
from manchot.live.sql.connection.stalls import waiting_since
from manchot.live.sql.experiment import SqlExperiment
from manchot.live.transaction import Call
from manchot.server.bodies import log

_MAX_IN_A_COMMIT = 10_000  # decisions and rewards
_MAX_WAITING = 200_000
_MAX_GATHERING = 0.002  # seconds
Outcome = list[Any] | Exception
Waiting = tuple[Call, Callable[[Outcome], object], float]  # and since when


class CommitQueue:
    """One experiment's queue, for any thread. It has one transaction under way at most."""

    def __init__(self, experiment: SqlExperiment, threads: ThreadPoolExecutor) -> None:
        self._experiment, self._threads = experiment, threads
        self._waiting: list[Waiting] = []
        self._size = self._crowd = 0
        self._lock = threading.Lock()
        self._gathered = threading.Condition(self._lock)
        self.is_busy = False

    def add(self, call: Call, then: Callable[[Outcome], object]) -> None:
        """`then` gets the outcome, on the thread that made the commit."""
        with self._lock:
            if self._size > _MAX_WAITING:
                raise UnavailableError("too many requests are waiting for the store")
            self._waiting.append((call, then, time.monotonic()))
            self._size += len(call)
            if not self.is_busy:
                self._schedule()
            elif self._is_gathered():
                self._gathered.notify()

    async def submit(self, call: Call) -> list[Any]:
        answer: Future[Outcome] = Future()
        answer.set_running_or_notify_cancel()  # it cannot be taken back
        self.add(call, answer.set_result)
        if isinstance(outcome := await asyncio.wrap_future(answer), Exception):
            raise outcome
        return outcome

    def _schedule(self) -> None:
        """One commit at a time, so that experiments take turns with the threads."""
        self.is_busy = bool(self._waiting)
        if self.is_busy:
            self._threads.submit(self._commit, time.monotonic() + _MAX_GATHERING)

    def _is_gathered(self) -> bool:
        """A commit waits a moment for as many callers as there were last time.

        So a lone one never waits. Otherwise callers would split into ever smaller groups.
        """
        return len(self._waiting) >= self._crowd or self._size >= _MAX_IN_A_COMMIT

    def _next_group(self) -> list[Waiting]:
        count = size = 0
        while count < len(self._waiting) and size < _MAX_IN_A_COMMIT:
            size += len(self._waiting[count][0])
            count += 1
        group, self._waiting = self._waiting[:count], self._waiting[count:]
        self._size -= size
        return group

    def _commit(self, gather_until: float) -> None:
        with self._lock:
            self._gathered.wait_for(self._is_gathered, gather_until - time.monotonic())
            calls, callbacks, times = zip(*self._next_group(), strict=True)
        waiting_since.set(times[0])  # the thread does nothing else
        outcomes: Sequence[Outcome]
        try:
            outcomes = self._experiment.serve(calls)
        except BaseException as error:  # such as SystemExit, from an operator's own policy
            outcomes = [error if isinstance(error, Exception) else RuntimeError(error)] * len(calls)
        self._crowd = len(calls) + len(self._waiting)
        for then, outcome in zip(callbacks, outcomes, strict=True):
            try:
                then(outcome)
            except Exception:
                log.exception("an answer could not be sent")
        with self._lock:
            self._schedule()
