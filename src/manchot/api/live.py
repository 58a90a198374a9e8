"""Open a store of experiments."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from manchot.live.handles import Store
from manchot.validation import InputError

if TYPE_CHECKING:
    from manchot.policies.contract import Policy


def is_service(address: str) -> bool:
    return address.lower().startswith(("http://", "https://"))


def connect(
    address: str | os.PathLike[str],
    *,
    policies: Iterable[type["Policy"]] = (),
    create: bool = True,
    api_key: str | None = None,
    timeout: float = 10.0,
    retries: int = 3,
) -> Store:
    """A SQLite file, made if need be, a `postgresql://` address, or a service's `http://` one.

    `policies` are classes of your own that a database's experiments may name. A service takes
    `api_key` (or MANCHOT_API_KEY), a `timeout` in seconds for each attempt, and `retries`.
    """
    if isinstance(address, str) and is_service(address):
        from manchot.live.client import HttpStore

        if tuple(policies):
            raise InputError("a service loads its own policies: manchot serve --policy FILE:NAME")
        return HttpStore(address, api_key, timeout, retries)
    from manchot.live.stored import SqlStore

    return SqlStore(address, policies=policies, create=create)
