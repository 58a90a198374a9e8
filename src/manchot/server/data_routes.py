"""The calls that read an experiment's log, erase data, and back the store up."""

import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from litestar import Response, delete, get, post
from litestar.datastructures import State
from litestar.types import ControllerRouterHandler

from manchot.errors import InputError
from manchot.live.api import exported_csv
from manchot.live.interface import ARROW, LOG_FRAME, LOG_PAGE, Store, check_page
from manchot.live.log_filters import LogFilter
from manchot.live.schema import refuse_other_fields
from manchot.server.bodies import parsed
from manchot.server.downloads import download

_ONE = "/v1/experiments/{name:str}"
_PART = 2**20  # bytes


@delete(_ONE, status_code=200, sync_to_thread=True)
def delete_experiment(state: State, name: str) -> dict[str, Any]:
    state.store.delete(name)
    return {"deleted": name}


@post(f"{_ONE}/forget", status_code=200, sync_to_thread=True)
def forget_units(state: State, name: str, body: bytes) -> dict[str, Any]:
    refuse_other_fields(given := parsed(body), ["unit", "rewrite"])
    if "unit" not in given:
        raise InputError("is required", field="unit")
    if not isinstance(given.get("rewrite", True), bool):
        raise InputError("should be true or false", field="rewrite")
    return {"decisions": state.store.experiment(name).forget(**given)}


@get(f"{_ONE}/log", sync_to_thread=True)
def read_log(
    state: State,
    name: str,
    after: int = 0,
    limit: int = LOG_PAGE,
    unit: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> dict[str, Any]:
    experiment = state.store.experiment(name)
    return {"log": experiment.log_page(after, limit, unit=unit, since=since, until=until)}


@get(f"{_ONE}/log.arrow", sync_to_thread=True)
def read_log_columns(
    state: State,
    name: str,
    after: int = 0,
    limit: int = LOG_FRAME,
    unit: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> Response[bytes]:
    check_page(after, limit, LOG_FRAME)
    wanted = LogFilter.checked(unit, since, until)
    frame = state.store.experiment(name)._log_frame(after, limit, wanted)
    return Response(frame.write_ipc_stream(None, compression="lz4").getvalue(), media_type=ARROW)


@get(f"{_ONE}/log.csv", sync_to_thread=True)
def download_log(
    state: State,
    scope: Any,
    name: str,
    unit: str | None = None,
    since: str | None = None,
    until: str | None = None,
) -> Response[bytes]:
    frames = state.store.experiment(name).log_frames(unit=unit, since=since, until=until)
    return download(scope, exported_csv(frames), f"{name}.csv", "text/csv")


@get("/v1/backup", sync_to_thread=True)
def download_backup(state: State, scope: Any) -> Response[bytes]:
    return download(scope, _backup(state.store), "manchot-backup.db", "application/vnd.sqlite3")


def _backup(store: Store) -> Iterator[bytes]:
    """The copy loses its name before it is sent, so that not even a crash then leaves it behind."""
    with tempfile.TemporaryDirectory(prefix="manchot-", ignore_cleanup_errors=True) as folder:
        store.backup(path := Path(folder, "backup.db"))
        with path.open("rb") as file:
            shutil.rmtree(folder, ignore_errors=True)  # Windows refuses until the file is closed
            while part := file.read(_PART):
                yield part


data_routes: list[ControllerRouterHandler] = [
    delete_experiment,
    forget_units,
    read_log,
    read_log_columns,
    download_log,
    download_backup,
]
