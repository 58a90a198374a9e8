"""Kept connections to a service, through `http.client`, which takes a quarter of httpx's time."""

import collections
import contextlib
import http.client
import ssl
import time
import urllib.request
from typing import Any

import httpx

FAULTS = OSError, http.client.HTTPException, httpx.RequestError
_MAX_IDLE_SECONDS, _MAX_KEPT = 5.0, 20


class _OneWrite(http.client.HTTPConnection):
    """Sends a request's head and body together, which wakes the service once."""

    _unsent = b""
    patience: float  # seconds to wait for the answer

    def send(self, data: Any) -> None:
        self._unsent += data

    def getresponse(self) -> http.client.HTTPResponse:
        request, self._unsent = self._unsent, b""
        if self.sock is None:
            self.connect()
        # A service may refuse a body and hang up before it has had all of it.
        with contextlib.suppress(ConnectionError, ssl.SSLEOFError):
            self.sock.sendall(request)
        if self.sock.gettimeout() != self.patience:
            self.sock.settimeout(self.patience)
        return super().getresponse()


class _OneWriteWithTls(_OneWrite, http.client.HTTPSConnection):
    pass


class Connections:
    """One process's, for any of its threads."""

    def __init__(self, url: httpx.URL, headers: dict[str, str], timeout: float) -> None:
        self._url, self._headers, self._timeout = url, headers, timeout
        self._root = url.raw_path.decode().rstrip("/") + "/"
        self._idle: collections.deque[tuple[_OneWrite, float]] = collections.deque()
        self._tls = httpx.create_ssl_context() if url.scheme == "https" else None
        # It knows every kind of proxy, and which hosts are exempt.
        self._through_httpx = self.httpx_client() if _may_have_a_proxy(url) else None

    def httpx_client(self) -> httpx.Client:
        return httpx.Client(base_url=self._url, headers=self._headers, timeout=self._timeout)

    def exchange(
        self, method: str, path: str, content: bytes | None, patience: float
    ) -> tuple[int, str | None, bytes]:
        """The status, media type and body, awaited for `patience` seconds. May raise `FAULTS`."""
        if client := self._through_httpx:
            timeout = httpx.Timeout(self._timeout, read=patience)
            answer = client.request(method, path, content=content, timeout=timeout)
            return answer.status_code, answer.headers.get("content-type"), answer.content
        connection = self._kept() or self._new()
        try:
            connection.patience = patience
            connection.request(method, self._root + path, content, self._headers)
            with connection.getresponse() as response:
                body = response.read()
        except BaseException:
            connection.close()
            raise
        if connection.sock and len(self._idle) < _MAX_KEPT:
            self._idle.append((connection, time.monotonic()))
        else:
            connection.close()
        return response.status, response.getheader("content-type"), body

    def _new(self) -> _OneWrite:
        host, port, timeout = self._url.raw_host.decode(), self._url.port, self._timeout
        if self._tls:
            return _OneWriteWithTls(
                host, port or http.client.HTTPS_PORT, timeout=timeout, context=self._tls
            )
        return _OneWrite(host, port or http.client.HTTP_PORT, timeout)

    def _kept(self) -> _OneWrite | None:
        """A router may have dropped one that was idle for long, without a word."""
        while True:
            try:
                connection, since = self._idle.pop()
            except IndexError:
                return None
            if time.monotonic() - since < _MAX_IDLE_SECONDS and _is_quiet(connection.sock):
                connection.sock.settimeout(self._timeout)
                return connection
            connection.close()

    def close(self) -> None:
        while connection := self._kept():
            connection.close()
        if self._through_httpx:
            self._through_httpx.close()


def _may_have_a_proxy(url: httpx.URL) -> bool:
    is_set = not urllib.request.getproxies().keys().isdisjoint([url.scheme, "all"])
    return is_set and not urllib.request.proxy_bypass(url.netloc.decode())


def _is_quiet(socket: Any) -> bool:
    """False if the other end has hung up, or has sent what nobody asked for."""
    socket.setblocking(False)
    try:
        socket.recv(1)
    except OSError as error:
        return isinstance(error, BlockingIOError | ssl.SSLWantReadError)
    return False
