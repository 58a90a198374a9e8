"""The usual decisions and rewards, answered without the event loop.

Granian's adapter for asyncio makes a task of each request, and crosses to the loop's thread and
back, twice. That costs more than a decision. Here Granian's thread queues the request, and the
thread that commits it sends the answer. Whatever is not usual is left to `rsgi.py`.
"""

import functools
import time
from typing import Any

import pydantic_core
from granian.rsgi import impl

from manchot.server import decisions
from manchot.server.access import Access, key_in
from manchot.server.bodies import JSON_HEADERS, MAX_BODY, HttpError, refusal
from manchot.server.commits import CommitQueue, Outcome
from manchot.server.cors import Cors
from manchot.server.timings import Timings


class _Exchange:
    """One request, from its body to its answer."""

    __slots__ = "_began", "_call", "_headers", "_protocol", "_queue", "_requests", "_timings"

    def __init__(
        self, protocol: Any, call: str, queue: CommitQueue, headers: Any, timings: Timings
    ) -> None:
        self._protocol, self._call, self._queue = protocol, call, queue
        self._headers, self._timings, self._began = headers, timings, time.perf_counter()

    def on_body(self, body: bytes) -> None:
        try:
            self._requests = decisions.requests_in(self._call, body)
            self._queue.add(self._requests, self._answer)
        except Exception as error:
            self._answer(error)

    def on_cut_short(self) -> None:
        self._answer(HttpError(400, "the request was cut short"))

    def _answer(self, outcome: Outcome) -> None:
        try:
            if isinstance(outcome, Exception):
                raise outcome
            answer = decisions.answer_to(self._call, self._requests, outcome)
            status, content = 200, pydantic_core.to_json(answer)
        except Exception as error:
            status, reason = refusal(error)
            content = pydantic_core.to_json(reason)
        self._timings.count(self._call, status, time.perf_counter() - self._began)
        self._protocol.write_bytes(status, self._headers, content)
        self._protocol.close()


class DirectCalls:
    def __init__(
        self, access: Access, calls: decisions.DecisionHandler, timings: Timings, cors: Cors
    ) -> None:
        self._access, self._calls, self._timings, self._cors = access, calls, timings, cors

    def take(self, protocol: Any, scope: Any) -> bool:
        """True for a call with a private key, of known length, to an experiment that is open."""
        match = decisions.PATH.fullmatch(scope.path)
        queue = match and self._calls.queue_if_open(match[1])
        if not (match and queue) or scope.method != "POST" or scope.query_string:
            return False
        headers = scope.headers
        try:
            role = self._access.role_of(key_in(headers))
            length = int(headers.get("content-length", 0))
            is_bounded = 0 < length <= MAX_BODY and "transfer-encoding" not in headers
            sent = JSON_HEADERS + self._cors.headers(headers) if self._cors.is_on else JSON_HEADERS
        except Exception:  # `rsgi.py` meets the same fault, and words it
            return False
        if role not in ("serving", "admin") or not is_bounded:
            return False
        exchange = _Exchange(protocol, match[2], queue, sent, self._timings)
        protocol.read(exchange.on_body, exchange.on_cut_short)
        return True


class _Adapter(impl.AsyncIORSGIApp):
    def __init__(self, direct: DirectCalls, *arguments: Any) -> None:
        super().__init__(*arguments)  # type: ignore[no-untyped-call]
        self._take = direct.take

    def on_request(self, proto: Any, scope: Any) -> None:
        if not self._take(proto, scope):
            super().on_request(proto, scope)


def install(direct: DirectCalls) -> None:
    """In a worker, before it serves. Granian has no setting for its adapter."""
    impl.AsyncIORSGIApp = functools.partial(_Adapter, direct)  # type: ignore[assignment,misc]
