"""A service only loads kernels. Other processes compile them, and no decision waits for that.

What does not depend on a policy is loaded before the service listens. So all that can be missing
later is a policy's own code, and that can run uncompiled meanwhile.
"""

import asyncio
import contextlib
import contextvars
import copy
import functools
import threading
from collections.abc import Callable, Hashable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from manchot._jit import uncompiled_policies
from manchot._jit.cache import NotCompiledError, offering, only_loading
from manchot.engine.binding import bind
from manchot.engine.learner import Binding
from manchot.errors import InputError, UnavailableError
from manchot.execution.threads import thread_count
from manchot.live.policy_settings import OwnPolicies, policy_of
from manchot.live.sql.connection.database import Database
from manchot.live.sql.in_use import settings_in_use
from manchot.policies.base.policy import Policy, Setting
from manchot.precompilation.compilers import Compilers, Work
from manchot.precompilation.live_calls import OF_EVERY_STORE
from manchot.server.bodies import log

Answer = TypeVar("Answer")
_AT_ONCE = max(thread_count(None), 4)  # each compiler takes some hundreds of MB
_can_wait = contextvars.ContextVar("can_wait", default=False)


def _load(work: Work, announce: Callable[[], None] = lambda: None) -> None:
    """Do it here, once another process has compiled what it needs and the cache lacks."""
    with contextlib.suppress(NotCompiledError), only_loading():
        work()
        return
    announce()
    try:
        kernels = Compilers().run(work).compiled  # handed over, since the cache may be read-only
    except UnavailableError as error:
        log.warning("%s, so the service compiles by itself, which slows its calls", error)
        kernels = {}
    with offering(kernels):
        work()


def load_what_is_in_use(database: Database, own: OwnPolicies, announce: Callable[[], None]) -> None:
    """Before listening. It calls `announce` once if anything has to be compiled."""
    bindings, is_first = [], threading.Lock()
    for settings in settings_in_use(database):
        with contextlib.suppress(InputError):
            bindings.append((policy_of(settings, own), settings.declared().setting(2)))

    def announce_once() -> None:
        if is_first.acquire(blocking=False):
            announce()

    with ThreadPoolExecutor(thread_count(None)) as threads:
        shared = [threads.submit(_load, work, announce_once) for work in OF_EVERY_STORE]
        for binding in bindings:  # one that fails says why when its experiment is called
            threads.submit(_load, functools.partial(bind, *binding), announce_once)
    for each in shared:
        each.result()


class _NotReadyError(Exception):
    def __init__(self, compilation: Future[None]) -> None:
        self.compilation = compilation


class BackgroundBinder:
    """For `Learner.binder`. A policy that is not compiled yet is bound uncompiled."""

    def __init__(self) -> None:
        self._compilations: dict[Hashable, Future[None]] = {}  # under way, or refused
        self._lock, self._room = threading.Lock(), threading.Semaphore(_AT_ONCE)

    def __call__(self, policy: Policy, setting: Setting) -> Binding:
        key = type(policy), str(policy), setting.family
        if (compilation := self._compilations.get(key)) is None:
            with contextlib.suppress(NotCompiledError), only_loading():
                return bind(policy, setting), None
            compilation = self._start(key, functools.partial(bind, policy, setting))
        if compilation.done() and (error := compilation.exception()):
            raise copy.copy(error)  # callers add their own words to it
        if _can_wait.get():
            raise _NotReadyError(compilation)
        with uncompiled_policies():
            return bind(policy, setting), compilation

    def _start(self, key: Hashable, work: Work) -> Future[None]:
        with self._lock:
            if (compilation := self._compilations.get(key)) is None:
                compilation = Future()
                compilation.set_running_or_notify_cancel()  # so that no caller can cancel it
                # A daemon, so that the worker can stop at any time.
                arguments = key, work, compilation
                threading.Thread(target=self._compile, args=arguments, daemon=True).start()
                self._compilations[key] = compilation
            return compilation

    def _compile(self, key: Hashable, work: Work, compilation: Future[None]) -> None:
        try:
            with self._room:
                _load(work)
        except InputError as error:  # a policy of the user's that Numba refuses, now and later
            compilation.set_exception(error)
        except Exception as error:
            log.warning("compiling: %s", error, exc_info=True)
            self._forget(key)
            compilation.set_exception(error)
        else:
            self._forget(key)
            compilation.set_result(None)

    def _forget(self, key: Hashable) -> None:
        with self._lock:
            del self._compilations[key]


async def once_compiled(call: Callable[[], Answer]) -> Answer:
    """Make a call in a thread, never with an uncompiled policy. It holds nothing while it waits.

    It is made again after each compilation, so it must change nothing if it fails.
    """

    def attempt() -> Answer:
        _can_wait.set(True)  # in this call's own copy of the context
        return call()

    while True:
        try:
            return await asyncio.to_thread(attempt)
        except _NotReadyError as waiting:
            with contextlib.suppress(InputError):  # the next attempt raises it, naming the policy
                await asyncio.wrap_future(waiting.compilation)
