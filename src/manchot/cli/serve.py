"""manchot serve"""

import importlib.util
import json
import os
import sys
from typing import Annotated

from manchot.cli.options import DEFAULT_STORE, AsJson, Database, option
from manchot.cli.running import command, say
from manchot.errors import InputError, missing_extra

_EXTRA = ("granian", "litestar", "prometheus_client")
_SHORTEST_GOOD_KEY = 20


def serve(
    store: Database = DEFAULT_STORE,
    host: Annotated[str, option("The address to listen on (127.0.0.1).", "HOST")] = "127.0.0.1",
    port: Annotated[int, option("0 takes a free one (8000).", "N")] = 8000,
    workers: Annotated[int, option("Processes (1).", "N")] = 1,
    policy: Annotated[
        list[str] | None, option("Offer a policy of your own; repeat for more.", "FILE.py:NAME")
    ] = None,
    allow_origin: Annotated[
        list[str] | None, option("Let this origin's pages call; repeat for more.", "https://HOST")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Serve experiments over HTTP, with a dashboard.

    The administrator's key is MANCHOT_API_KEY. Without it, one is made and shown once.
    """
    with command():
        for name, value, low, high in ("port", port, 0, 65_535), ("workers", workers, 1, 64):
            if not low <= value <= high:
                raise InputError(f"should be from {low} to {high}; got {value}", field=name)
        if workers > 1 and sys.platform == "win32":  # Granian would quietly start only one
            raise InputError(f"should be 1 on Windows; got {workers}", field="workers")
        if not all(map(importlib.util.find_spec, _EXTRA)):
            raise missing_extra("serving", "server")
        from manchot.server.cors import checked_origin
        from manchot.server.launch import Service

        key = os.environ.get("MANCHOT_API_KEY", "").strip() or None
        if key and not key.isprintable():
            raise InputError("MANCHOT_API_KEY holds a character that no header can carry")
        origins = tuple(map(checked_origin, allow_origin or ()))
        service = Service(store, host, port, tuple(policy or ()), key, origins)
        if key and len(key) < _SHORTEST_GOOD_KEY:
            say(f"MANCHOT_API_KEY is easy to guess; use {_SHORTEST_GOOD_KEY} characters or more")
        if not service.is_private:
            say("other hosts can connect, and keys travel in the clear: put a TLS proxy in front")
        service.load_kernels(lambda: say("compiling; built-in code is kept for next time"))
        made = service.make_first_key()
    shown = f"\nAdministrator's key, shown only this once: {made}" if made else ""
    words = f"API and dashboard: {service.url}{shown}"
    line = json.dumps({"url": service.url, "key": made}) if as_json else words
    # Outside `command`, since Ctrl-C now has requests to finish.
    service.run(workers, lambda: print(line, flush=True))
