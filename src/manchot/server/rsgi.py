"""Every request that `direct.py` leaves passes here: its key and size are checked, and it is timed.

Decisions, rewards and flags are answered here too, over Granian's own interface, RSGI, which serves
a tenth more of them than ASGI. The rest go on to Litestar's router.
"""

import asyncio
import time
from collections.abc import Iterator
from contextlib import AbstractAsyncContextManager
from typing import Any

import pydantic_core
from granian.rsgi import RSGIProtocolClosed, RSGIReadError

from manchot.live.sql.connection.stalls import waiting_since
from manchot.server import decisions, direct, downloads, ofrep
from manchot.server.access import Access, key_in
from manchot.server.bodies import JSON_HEADERS, HttpError, check_size, refusal
from manchot.server.cors import Cors
from manchot.server.queries import check_query
from manchot.server.timings import Timings

_SERVING, _PUBLIC = ("serving",), ("serving", "public")
_CHALLENGE = [*JSON_HEADERS, ("www-authenticate", "Bearer")]
Response = tuple[int, list[tuple[str, str]], bytes | Iterator[bytes]]


def _for_visitors(path: str) -> tuple[str, str, tuple[str, ...]] | None:
    """The experiment, the call and its roles, if it is one that a visitor waits for."""
    if match := decisions.PATH.fullmatch(path):
        return match[1], match[2], _PUBLIC if match[2].startswith("rewards") else _SERVING
    for call, pattern in ofrep.CALLS.items():
        if match := pattern.fullmatch(path):
            return match[1], call, _PUBLIC
    return None


def _needs(path: str) -> tuple[str, tuple[str, ...]]:
    """The kind of call, for metrics, and the roles that may make it. Closed unless listed."""
    if path == "/health":
        return "health", ()
    if path in ("/", "/dashboard", "/openapi.json", "/favicon.ico") or (
        path.startswith("/dashboard/") and ".." not in path
    ):
        return "page", ()
    return ("metrics", ("metrics",)) if path == "/metrics" else ("admin", ("admin",))


class RsgiApp:
    def __init__(
        self,
        router: Any,
        access: Access,
        calls: decisions.DecisionHandler,
        flags: ofrep.FlagHandler,
        timings: Timings,
        lifespan: AbstractAsyncContextManager[None],
        cors: Cors,
    ) -> None:
        self._router, self._access, self._calls, self._timings = router, access, calls, timings
        self._flags, self._lifespan, self._cors = flags, lifespan, cors

    def start(self) -> None:
        """Not in `__rsgi_init__`: Granian loses a signal to stop that comes while that runs."""
        direct.install(direct.DirectCalls(self._access, self._calls, self._timings, self._cors))
        self._loop = asyncio.get_event_loop()
        self._loop.run_until_complete(self._lifespan.__aenter__())

    def __rsgi_del__(self) -> None:
        self._loop.run_until_complete(self._lifespan.__aexit__(None, None, None))

    async def __rsgi__(self, scope: Any, protocol: Any) -> None:
        began, headers, path = time.perf_counter(), scope.headers, scope.path
        waiting_since.set(time.monotonic())
        match = _for_visitors(path)
        name, call, roles = match or ("", *_needs(path))
        shared = self._cors.headers(headers) if match and self._cors.is_on else []
        if shared and scope.method == "OPTIONS":  # a browser sends no key with it
            protocol.write_bytes(204, shared + self._cors.preflight(headers), b"")
            return
        try:
            role = await self._access.admit(key_in(headers), roles) if roles else None
            check_size(length := int(headers.get("content-length", 0)))
            is_bounded = length > 0 and "transfer-encoding" not in headers
            body = await _body(protocol, is_bounded) if role else b""
            if scope.query_string:
                check_query(path, scope.query_string)
            response: Response
            if match and role:
                if scope.method != "POST":
                    raise HttpError(405, f"{call} takes POST")
                if call in ofrep.CALLS:
                    known = headers.get("if-none-match", "")
                    response = await self._flags.answer(name, call, body, role, known)
                else:
                    answer = await self._calls.answer(name, call, body, role)
                    response = 200, JSON_HEADERS, pydantic_core.to_json(answer)
            else:
                response = await self._route(scope, body)
        except Exception as error:
            status, reason = refusal(error)
            sent = _CHALLENGE if status == 401 else JSON_HEADERS
            response = status, sent, pydantic_core.to_json(reason)
        self._timings.count(call, response[0], time.perf_counter() - began)
        if isinstance(content := response[2], bytes):
            protocol.write_bytes(response[0], response[1] + shared, content)
        else:
            await downloads.send_parts(protocol, response[0], response[1], content)

    async def _route(self, scope: Any, body: bytes) -> Response:
        """The router speaks ASGI. No route reads a header."""
        messages: list[dict[str, Any]] = []

        async def receive() -> dict[str, Any]:
            return {"type": "http.request", "body": body, "more_body": False}

        async def send(message: dict[str, Any]) -> None:
            messages.append(message)

        method = "GET" if scope.method == "HEAD" else scope.method  # Granian leaves the body out
        request = {"type": "http", "method": method, "path": scope.path, "headers": []}
        request["query_string"] = scope.query_string.encode()
        await self._router(request, receive, send)
        start, *parts = messages
        headers = [(name.decode(), value.decode()) for name, value in start["headers"]]
        content = b"".join(part["body"] for part in parts)
        return start["status"], headers, request.get(downloads.PARTS, content)


async def _body(protocol: Any, is_bounded: bool) -> bytes:
    """One whose length is not known is counted as it comes."""
    try:
        if is_bounded:
            return bytes(await protocol.read())
        body = bytearray()
        async for part in protocol.reader():
            body += part
            check_size(len(body))
        return bytes(body)
    except (RSGIReadError, RSGIProtocolClosed):
        raise HttpError(400, "the request was cut short") from None
