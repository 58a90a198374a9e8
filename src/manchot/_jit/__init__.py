"""All that touches Numba and llvmlite, so that an upgrade of either changes this folder alone."""

import contextlib
import os
from collections.abc import Iterator
from contextvars import ContextVar

_uncompiled = ContextVar("uncompiled", default=False)


def debugging() -> bool:
    """Whether MANCHOT_DEBUG, or `uncompiled_policies`, asks for policies to run uncompiled."""
    asked = os.environ.get("MANCHOT_DEBUG", "").lower() not in ("", "0", "false", "no", "off")
    return asked or _uncompiled.get()


@contextlib.contextmanager
def uncompiled_policies() -> Iterator[None]:
    """As MANCHOT_DEBUG, for the policies that this thread binds inside."""
    token = _uncompiled.set(True)
    try:
        yield
    finally:
        _uncompiled.reset(token)
