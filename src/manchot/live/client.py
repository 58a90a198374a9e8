"""Experiments behind `manchot serve`."""

import json
import numbers
import operator
import os
import random
import re
import secrets
import time
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

import httpx
import numpy as np
import pydantic_core

from manchot.addresses import has_password
from manchot.errors import InputError, UnavailableError
from manchot.live.http_connections import FAULTS, Connections
from manchot.live.http_errors import from_answer
from manchot.live.interface import ARROW, Experiment, Store
from manchot.live.log_filters import LogFilter
from manchot.live.names import checked_name
from manchot.live.requests import RETRY_KEY, Decision, DecisionRequest, RewardRequest, RewardStatus
from manchot.live.schema import Request
from manchot.live.settings import Change, Creation

if TYPE_CHECKING:
    import polars as pl

_TRANSIENT = (408, 429, 502, 503, 504)
_decision_values = operator.itemgetter(*Decision._fields)
_FIRST_PAUSE, _MAX_PAUSE = 0.1, 2.0
_PATIENCE = 3_600.0  # seconds, for the calls that rewrite or copy the store
_jitter = random.SystemRandom()  # leaves the caller's seeded stream alone


class HttpStore(Store):
    """Every call that it makes can be repeated without effect, so any of them may be retried."""

    def __init__(self, address: str, api_key: str | None, timeout: float, retries: int) -> None:
        key = (api_key or os.environ.get("MANCHOT_API_KEY", "")).strip()
        if not re.fullmatch("[ -~]+", key):
            raise InputError(
                "the key has characters that no key has; copy it again"
                if key
                else "a service needs a key: give api_key, or set MANCHOT_API_KEY"
            )
        if not 0 < timeout <= 86_400:
            raise InputError("should be above 0 and up to a day", field="timeout")
        if not (isinstance(retries, int) and retries >= 0):
            raise InputError("should be a whole number from 0", field="retries")
        try:
            self._url = httpx.URL(address)
        except (httpx.InvalidURL, UnicodeError):
            self._url = httpx.URL()
        if (
            not self._url.host
            or self._url.userinfo
            or self._url.query
            or self._url.fragment
            or has_password(address)
            or self._url.path.rstrip("/").endswith("/v1")
        ):
            raise InputError(
                "write the service's address as http://host:port, and give its key as api_key or"
                " MANCHOT_API_KEY"
            )
        self._headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
        self._timeout, self._retries = timeout, retries
        self._clients: dict[int, Connections] = {}
        self._opened: dict[str, HttpExperiment] = {}

    def _client(self) -> Connections:
        """A forked child must neither use nor close its parent's connections."""
        if (process := os.getpid()) not in self._clients:
            self._clients.setdefault(process, Connections(self._url, self._headers, self._timeout))
        return self._clients[process]

    def call(
        self,
        method: str,
        path: str,
        body: Any = None,
        is_long: bool = False,
        under: str = "experiments",
    ) -> Any:
        patience, path = _PATIENCE if is_long else self._timeout, f"v1/{under}{path}"
        content, connections = None if body is None else _encode(body).encode(), self._client()
        for attempt in range(self._retries + 1):
            if attempt:
                pause = min(_FIRST_PAUSE * 2 ** min(attempt - 1, 10), _MAX_PAUSE)
                time.sleep(pause * _jitter.uniform(0.5, 1))
            try:
                status, media_type, received = connections.exchange(method, path, content, patience)
            except FAULTS as error:
                cause = str(error) or type(error).__name__
                continue
            if 200 <= status < 300 and media_type == ARROW:
                return received
            answer = _document(received)
            if 200 <= status < 300 and answer:
                return answer
            if attempt and (method, status) == ("DELETE", 404):  # an earlier attempt got through
                return {}
            cause = answer.get("error", f"it answered {status}, and not as manchot does")
            if 400 <= status < 500 and "error" in answer and status not in _TRANSIENT:
                raise from_answer(status, answer)
            if status not in _TRANSIENT:
                break
        raise UnavailableError(f"the service at {self._url} cannot be used: {cause}")

    def _create(self, name: str, creation: Creation) -> None:
        given = creation.model_dump(mode="json", exclude_unset=True)
        self.call("POST", "", {"name": name, **given})

    def experiment(self, name: str) -> "HttpExperiment":
        if checked_name(name) not in self._opened:
            found = HttpExperiment(self, name)
            found.reward_many([])  # a way to ask if it exists that a serving key has too
            self._opened[name] = found
        return self._opened[name]

    def experiments(self) -> list[str]:
        return list(self.call("GET", "")["experiments"])

    def delete(self, name: str) -> None:
        self._opened.pop(checked_name(name), None)
        self.call("DELETE", f"/{name}", is_long=True)

    def _copy_to(self, path: Path) -> None:
        timeout = httpx.Timeout(self._timeout, read=_PATIENCE)
        try:
            with (
                self._client().httpx_client() as client,
                client.stream("GET", "v1/backup", timeout=timeout) as response,
            ):
                if response.headers.get("content-type") == "application/vnd.sqlite3":
                    with path.open("wb") as file:
                        file.writelines(response.iter_bytes())
                    return
                response.read()
            if "error" in (answer := _document(response.content)) and response.is_client_error:
                raise from_answer(response.status_code, answer)
            cause = answer.get("error", f"it answered {response.status_code}, with no backup")
        except httpx.RequestError as error:
            cause = str(error) or type(error).__name__
        raise UnavailableError(f"the service at {self._url} cannot be used: {cause}")

    def summaries(self, within: float | None = None) -> list[dict[str, Any]]:
        query = "" if within is None else f"?within={within:f}"
        return list(self.call("GET", query, is_long=True, under="summaries")["summaries"])

    def close(self) -> None:
        if client := self._clients.pop(os.getpid(), None):
            client.close()


class HttpExperiment(Experiment):
    def __init__(self, store: HttpStore, name: str) -> None:
        self.name, self._store = name, store

    def _call(self, method: str, path: str = "", body: Any = None) -> Any:
        return self._store.call(method, f"/{self.name}{path}", body)

    def _batch(self, kind: type[Request], items: list[dict[str, Any]]) -> list[Any]:
        answer = self._call("POST", f"/{kind.path}/batch", {kind.batch_key: items})
        return list(answer[kind.answers_key])

    def _decide(self, requests: list[DecisionRequest]) -> list[Decision]:
        # Keys in order of time lie together in the store's index, so a commit writes few pages.
        items = _keyed(requests, f"{time.time_ns() // 10**6:011x}{secrets.token_urlsafe(12)}")
        if requests and requests[0].is_ranking:
            answers = self._call("POST", f"/{requests[0].path}", items[0])["decisions"]
            requests = requests * len(answers)
        else:
            answers = self._batch(DecisionRequest, items)
        for request, answer in zip(requests, answers, strict=True):
            # What repeats only because of a retry is new to the caller.
            answer["repeat"] &= bool(request.key or request.unit)
        return list(map(_decision, answers))

    def _reward(self, requests: list[RewardRequest]) -> list[RewardStatus]:
        return self._batch(RewardRequest, _keyed(requests, RETRY_KEY + secrets.token_urlsafe(12)))

    def _change(self, change: Change) -> None:
        self._call("PATCH", body=change.model_dump(mode="json", exclude_unset=True))

    def _ship(self, arm: str) -> None:
        self._call("POST", "/ship", {"arm": arm})

    def status(self) -> dict[str, Any]:
        return dict(self._call("GET"))

    def results(self) -> dict[str, Any]:
        return dict(self._call("GET", "/results"))

    def overview(self) -> dict[str, Any]:
        return dict(self._call("GET", "/overview"))

    def events(self) -> list[dict[str, Any]]:
        return list(self._call("GET", "/events")["events"])

    def _forget(self, units: list[str], rewrite: bool) -> int:
        body = {"unit": units, "rewrite": rewrite}
        return int(
            self._store.call("POST", f"/{self.name}/forget", body, is_long=True)["decisions"]
        )

    def _log_page(self, after: int, limit: int, wanted: LogFilter) -> list[dict[str, Any]]:
        query = urlencode({"after": after, "limit": limit, **wanted.given()})
        return list(self._call("GET", f"/log?{query}")["log"])

    def _log_frame(self, after: int, limit: int, wanted: LogFilter) -> "pl.DataFrame":
        import polars as pl

        query = urlencode({"after": after, "limit": limit, **wanted.given()})
        return pl.read_ipc_stream(self._call("GET", f"/log.arrow?{query}"))


def _keyed(requests: list[Any], prefix: str) -> list[dict[str, Any]]:
    """Their fields, with a key for each that has none."""
    return [vars(r) | {"key": r.key or f"{prefix}{at:03}"} for at, r in enumerate(requests)]


def _decision(answer: dict[str, Any]) -> Decision:
    decision = Decision._make(_decision_values(answer))
    if len(answer) > len(decision):
        for name in answer.keys() & {"position", "payload"}:
            setattr(decision, name, answer[name])
    return decision


def _plain(value: Any) -> Any:
    """What is no number goes as text, for the service to refuse as a local store would."""
    return float(value) if isinstance(value, numbers.Real | np.bool_) else repr(value)


_encode = json.JSONEncoder(default=_plain, separators=(",", ":")).encode


def _document(content: bytes) -> dict[str, Any]:
    try:
        document = pydantic_core.from_json(content)
    except ValueError:
        return {}
    return document if isinstance(document, dict) else {}
