"""The calls that administer experiments, and those that watch the service."""

import asyncio
from collections.abc import Callable
from typing import Any

from litestar import Response, Router, get, patch, post
from litestar.datastructures import State
from litestar.types import ControllerRouterHandler

from manchot.live.interface import Experiment
from manchot.live.schema import refuse_other_fields
from manchot.live.settings import Change, Shipment
from manchot.live.sql.store import SqlStore
from manchot.server.bodies import parsed
from manchot.server.compiling import once_compiled
from manchot.server.data_routes import data_routes
from manchot.server.openapi import NewExperiment, document

Document = dict[str, Any]


def _store(state: State) -> SqlStore:
    store: SqlStore = state.store
    return store


@get(sync_to_thread=True)
def list_experiments(state: State) -> Document:
    return {"experiments": _store(state).experiments()}


@post()
async def create_experiment(state: State, body: bytes) -> Document:
    def create() -> Experiment:
        refuse_other_fields(given := parsed(body), NewExperiment.model_fields)
        return _store(state).create(**NewExperiment(**given).given())

    return await asyncio.to_thread((await once_compiled(create)).status)


@get("/{name:str}", sync_to_thread=True)
def show_experiment(state: State, name: str) -> Document:
    return _store(state).experiment(name).status()


@patch("/{name:str}")
async def change_experiment(state: State, name: str, body: bytes) -> Document:
    experiment = await asyncio.to_thread(_store(state).experiment, name)
    refuse_other_fields(given := await asyncio.to_thread(parsed, body), Change.model_fields)
    # The old policy decides until the new one is compiled. No other change waits.
    make: Any = once_compiled if given.get("policy") else asyncio.to_thread
    await make(lambda: experiment.change(**given))
    named = (given.get(name) or () for name in Change.BY_ARM)
    return await asyncio.to_thread(experiment.status_of, set().union(*named))


@post("/{name:str}/ship", status_code=200, sync_to_thread=True)
def ship(state: State, name: str, body: bytes) -> Document:
    experiment = _store(state).experiment(name)
    refuse_other_fields(given := parsed(body), Shipment.model_fields)
    experiment.ship(Shipment(**given).arm)
    return experiment.status()


@get("/{name:str}/results")
async def show_results(state: State, name: str) -> Document:
    return await _in_turn(state, lambda: _store(state).experiment(name).results())


@get("/{name:str}/overview")
async def show_overview(state: State, name: str) -> Document:
    return await _in_turn(state, lambda: _store(state).experiment(name).overview())


async def _in_turn(state: State, look: Callable[[], Document]) -> Document:
    """Off the event loop and one at a time, so that decisions flow however many people watch."""
    async with state.setdefault("looking", asyncio.Lock()):
        return await asyncio.to_thread(look)


@get("/{name:str}/events", sync_to_thread=True)
def list_events(state: State, name: str) -> Document:
    return {"events": _store(state).experiment(name).events()}


@get("/v1/summaries", sync_to_thread=True)
def list_summaries(state: State, within: float | None = None) -> Document:
    return {"summaries": _store(state).summaries(within)}


@get("/health")
async def health(state: State) -> Response[Document]:
    if (fault := state.background.fault()) is None:
        return Response({"status": "ok"})
    return Response({"error": fault}, status_code=503)


@get("/metrics", sync_to_thread=True)
def metrics(state: State) -> Response[bytes]:
    return Response(state.metrics.exposition(), media_type="text/plain; version=0.0.4")


@get("/openapi.json", sync_to_thread=True)
def openapi() -> Document:
    return document()


_experiments = Router(
    "/v1/experiments",
    route_handlers=[
        list_experiments,
        create_experiment,
        show_experiment,
        change_experiment,
        ship,
        show_results,
        show_overview,
        list_events,
    ],
)
routes: list[ControllerRouterHandler] = [
    _experiments,
    *data_routes,
    list_summaries,
    health,
    metrics,
    openapi,
]
