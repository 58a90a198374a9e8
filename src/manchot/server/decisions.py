"""Decisions and rewards: the calls that visitors wait for."""

import asyncio
import re
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from manchot.errors import NotFoundError
from manchot.live.flags.evaluation import FlagRequest
from manchot.live.requests import Decision, DecisionRequest, RankingRequest, RewardRequest, batch_of
from manchot.live.schema import Request, refuse_other_fields
from manchot.live.sql.store import SqlStore
from manchot.server.bodies import parsed
from manchot.server.commits import CommitQueue
from manchot.server.public import Visibility, check_public_rewards

# The end of each call's path: its kind of request, and whether it takes a batch of them.
CALLS: dict[str, tuple[type[Request], bool]] = {
    kind.path + "/batch" * is_batch: (kind, is_batch)
    for kind in (DecisionRequest, RewardRequest)
    for is_batch in (False, True)
} | {RankingRequest.path: (RankingRequest, False)}
PATH = re.compile(f"/v1/experiments/([^/]+)/({'|'.join(CALLS)})/?")
_COMMIT_THREADS = 8


def requests_in(call: str, body: bytes) -> list[Any]:
    (kind, is_batch), given = CALLS[call], parsed(body)
    if not is_batch:
        return [kind.from_mapping(given)]
    refuse_other_fields(given, [kind.batch_key])
    return batch_of(kind, given.get(kind.batch_key))


def answer_to(call: str, requests: list[Any], answers: list[Any]) -> dict[str, Any]:
    kind, is_batch = CALLS[call]
    if kind is RankingRequest:
        return {kind.answers_key: [d._asdict() | {"position": d.position} for d in answers]}
    if kind is DecisionRequest:
        answers = list(map(Decision._asdict, answers))
    elif not is_batch:
        return {"status": requests[0].refuse_if_unknown(answers[0])}
    return {kind.answers_key: answers} if is_batch else answers[0]


class DecisionHandler:
    def __init__(self, store: SqlStore, visibility: Visibility) -> None:
        self._visibility = visibility
        self._store, self._threads = store, ThreadPoolExecutor(_COMMIT_THREADS)
        self._queues: dict[str, CommitQueue] = {}

    async def answer(self, name: str, call: str, body: bytes, role: str) -> dict[str, Any]:
        public = await self._visibility.find(name, role) if role == "public" else None
        queue = self._queues.get(name) or await self._open(name, role)
        requests = requests_in(call, body)
        if public:
            check_public_rewards(public, requests)
        if not requests:  # which is how a client asks whether the experiment exists
            await self._open(name, role)
        return answer_to(call, requests, await queue.submit(requests) if requests else [])

    def queue_if_open(self, name: str) -> CommitQueue | None:
        return self._queues.get(name)

    async def show(self, name: str, request: FlagRequest, role: str) -> Decision:
        if role == "public" or name not in self._queues:  # SDKs keep asking for unknown flags
            await self._visibility.find(name, role)
        queue = self._queues.get(name) or await self._open(name, role)
        decisions: list[Decision] = await queue.submit([request])
        return decisions[0]

    async def _open(self, name: str, role: str) -> CommitQueue:
        try:
            experiment = await asyncio.to_thread(self._store.experiment, name)
        except NotFoundError:
            if role == "admin":
                raise
            raise NotFoundError(f"unknown experiment {name!r}") from None  # and names no others
        return self._queues.setdefault(name, CommitQueue(experiment, self._threads))

    async def finish(self) -> None:
        while any(queue.is_busy for queue in self._queues.values()):
            await asyncio.sleep(0.01)
        self._threads.shutdown()
        self._visibility.thread.shutdown()
