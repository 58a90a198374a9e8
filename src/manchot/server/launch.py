"""Start the worker processes, once everything that can be checked first has been."""

import asyncio
import contextlib
import functools
import gc
import ipaddress
import multiprocessing
import os
import socket
import tempfile
import threading
import time
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from granian import Granian
from granian.constants import Interfaces, RuntimeModes
from granian.log import LogLevels

from manchot.errors import ConflictError, InputError
from manchot.live.sql.connection.database import TIMEOUT, Database
from manchot.live.sql.keys import ApiKeys
from manchot.server.signals import handle_only_the_first_signal

if TYPE_CHECKING:
    from manchot.policies.base.policy import Policy

_MAX_START = 60.0
_LOGGING = {
    "formatters": {"plain": {"format": "manchot: %(message)s"}},
    "handlers": {"errors": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "loggers": {"_granian": {}},
    "root": {"handlers": ["errors"], "level": "WARNING"},
}


class Service:
    def __init__(
        self,
        store: str,
        host: str,
        port: int,
        policies: tuple[str, ...],
        admin_key: str | None,
        origins: tuple[str, ...] = (),
    ) -> None:
        _classes(policies)
        self._store, self._policies, self._admin_key = store, policies, admin_key
        self._origins = origins
        self._host, self._port = _free_address(host, port)
        self.is_private = ipaddress.ip_address(self._host).is_loopback
        self.url = f"http://{f'[{self._host}]' if ':' in self._host else self._host}:{self._port}"

    def load_kernels(self, announce: Callable[[], None]) -> None:
        """Here first, so that they are compiled once for all workers, and before any listens."""
        self._load(announce)
        _free_address(self._host, self._port)  # again, as that may have taken long

    def _load(self, announce: Callable[[], None] = lambda: None) -> None:
        from manchot.server.compiling import load_what_is_in_use

        with contextlib.closing(Database(self._store)) as database:
            load_what_is_in_use(database, _classes(self._policies), announce)

    def make_first_key(self) -> str | None:
        """Opens the store, and makes an administrator's key if there is none."""
        with contextlib.closing(Database(self._store)) as database:
            keys = ApiKeys(database)
            while not self._admin_key and "admin" not in keys.roles_by_hash().values():
                taken = {key["name"] for key in keys.described()}
                names = ("admin", *(f"admin-{number + 2}" for number in range(len(taken))))
                with contextlib.suppress(ConflictError):  # another host was first
                    return keys.create(next(name for name in names if name not in taken), "admin")
        return None

    def _once_listening(self, announce: Callable[[], None], over: threading.Event) -> None:
        """Also if it never listens, since a new key is shown only once."""
        deadline = time.monotonic() + _MAX_START
        while not over.wait(0.02) and time.monotonic() < deadline:
            with (
                contextlib.suppress(OSError),
                socket.create_connection((self._host, self._port), 1),
            ):
                break
        announce()

    def run(self, workers: int, announce: Callable[[], None]) -> None:
        """Until SIGINT or SIGTERM, and then until the requests under way have been answered."""
        server = Granian(
            "manchot",
            self._host,
            self._port,
            interface=Interfaces.RSGI,
            workers=workers,
            websockets=False,
            runtime_mode=RuntimeModes.st,
            log_level=LogLevels.error,
            log_dictconfig=_LOGGING,
            respawn_failed_workers=True,
            workers_kill_timeout=TIMEOUT + 5,
        )
        with tempfile.TemporaryDirectory(prefix="manchot-metrics-") as folder:
            worker = functools.partial(self._worker, Path(folder))
            over = threading.Event()
            threading.Thread(target=self._once_listening, args=(announce, over)).start()
            try:
                server.serve(target_loader=worker, wrap_loader=False)
            finally:
                over.set()

    def _worker(self, folder: Path) -> Any:
        from manchot.engine.learner import Learner
        from manchot.live.sql.store import SqlStore
        from manchot.server.app import create_app
        from manchot.server.compiling import BackgroundBinder

        if multiprocessing.get_start_method() != "fork":  # or it has them already
            self._load()
        Learner.binder = BackgroundBinder()
        store = SqlStore(self._store, policies=_classes(self._policies))
        app = create_app(store, self._admin_key, folder, self._origins)
        app.start()
        handle_only_the_first_signal(asyncio.get_event_loop())
        gc.freeze()  # so that collections do not walk Numba's objects while callers wait
        gc.set_threshold(20_000)
        return app


def _classes(policies: Iterable[str]) -> list[type["Policy"]]:
    from manchot.policy_files import labelled_policies

    for text in policies:
        _, in_a_file, name = text.partition(".py")
        if not in_a_file or name.count(":") > 1:
            raise InputError(
                f"should be FILE.py:NAME, without options; got {text!r}", field="policy"
            )
    return [type(policy) for policy in labelled_policies(policies).values()]


def _free_address(host: str, port: int) -> tuple[str, int]:
    """Granian's sockets can share a port, so it would not notice another service on this one."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        with socket.socket(family) as probe:
            probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, os.name == "posix")
            probe.bind((host, port))
            return probe.getsockname()[:2]  # type: ignore[no-any-return]
    except (OSError, TypeError, UnicodeError) as error:
        cause = getattr(error, "strerror", error)
        raise InputError(f"cannot listen on {host}, port {port}: {cause}") from None
