"""A helper process, from both sides of its pipes.

It is a new interpreter that is sent the users' code by value: unlike those of `multiprocessing`, it
needs neither a fork of running threads nor a guard in the user's script.
"""

import contextlib
import os
import pickle
import queue
import subprocess
import sys
import threading
from collections.abc import Iterator
from typing import IO, Any

from manchot._jit.compilation import Integers
from manchot.errors import InputError, UnavailableError
from manchot.execution.packing import unpack
from manchot.execution.shared_state import shared_state
from manchot.execution.threads import STEPS_DONE, STOP, Threads

SECONDS_BETWEEN_POLLS = 0.05
_START = (
    "import sys; sys.path[:] = sys.argv[1:]; from manchot.execution.helper import serve; serve()"
)
_LOAD, _RUN, _STEPS, _DONE, _FAILED, _SHARES, _ENDED = range(7)


def _send(pipe: IO[bytes], *message: Any) -> None:
    pipe.write(pickle.dumps(message))
    pipe.flush()


def _messages(pipe: IO[bytes]) -> Iterator[Any]:
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            yield pickle.load(pipe)


class UnfitTaskError(Exception):
    """A task cannot be loaded in a helper, or changed something there outside its instance."""


class Helper:
    def __init__(self) -> None:
        self._process: Any = subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for this process, which then ends its helpers
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # on Windows
        )
        self._sent: set[str] = set()
        self._loaded: set[frozenset[str]] = set()
        self._loading: frozenset[str] | None = None
        self._answers: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._orders: queue.SimpleQueue[Any] = queue.SimpleQueue()
        self._threads = [threading.Thread(target=f, daemon=True) for f in (self._read, self._write)]
        for thread in self._threads:
            thread.start()

    def _read(self) -> None:
        with self._process.stdout as pipe:
            for message in _messages(pipe):
                self._answers.put(message)
        self._answers.put((_ENDED, None))

    def _write(self) -> None:
        with contextlib.suppress(OSError), self._process.stdin as pipe:
            for order in iter(self._orders.get, None):
                _send(pipe, *order)

    def _ask(self, order: int, content: bytes, payloads: dict[str, bytes]) -> None:
        self._orders.put((order, content, {k: payloads[k] for k in payloads.keys() - self._sent}))
        self._sent |= payloads.keys()

    def is_ready(self, content: bytes, payloads: dict[str, bytes]) -> bool:
        """Whether it has imported and compiled what the task needs. If not, it is set to."""
        needs = frozenset(payloads)
        if self._loading is None and needs not in self._loaded:
            self._loading = needs
            self._ask(_LOAD, content, payloads)
        if self._loading is not None:
            try:
                answer, _ = self._answers.get_nowait()
            except queue.Empty:
                return False
            if answer != _DONE:
                raise UnfitTaskError
            self._loaded.add(self._loading)
            self._loading = None
        return needs in self._loaded

    def run(self, content: bytes, payloads: dict[str, bytes], signals: Integers) -> Any:
        self._ask(_RUN, content, payloads)
        while not signals[STOP]:
            try:
                answer, value = self._answers.get(timeout=SECONDS_BETWEEN_POLLS)
            except queue.Empty:
                continue
            if answer == _STEPS:
                signals[STEPS_DONE] = value
            elif answer == _DONE:
                return value
            elif answer == _SHARES:
                raise UnfitTaskError
            elif answer == _FAILED:
                if isinstance(value, InputError) and value.traceback:
                    value.add_note(value.traceback)  # its cause stayed behind
                raise value
            else:
                self._answers.put((_ENDED, None))  # for the next task that is given to it
                raise UnavailableError(
                    f"a process that played users' Python ended with status {self.end()}; it may"
                    " have crashed, or lacked memory"
                )
        return None

    def end(self) -> int:
        self._process.kill()
        self._orders.put(None)
        return int(self._process.wait())


def serve() -> None:
    """A helper's life, which ends as soon as the process that started it does."""
    source, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)  # what users print must not mix with the answers
    sys.stdout = sys.stderr
    orders: queue.SimpleQueue[Any] = queue.SimpleQueue()

    def listen() -> None:
        for message in _messages(source):
            orders.put(message)
        os._exit(0)

    threading.Thread(target=listen, daemon=True).start()
    payloads: dict[str, bytes] = {}
    while True:
        order, content, more = orders.get()
        payloads |= more
        try:
            tasks = unpack(content, payloads)
            if order == _LOAD:
                _send(answers, _DONE, None)
                continue
            before = shared_state(tasks)
            (made,) = Threads(1)(tasks, lambda steps: _send(answers, _STEPS, steps))
            _send(answers, _DONE if shared_state(tasks) == before else _SHARES, made)
        except Exception as error:
            is_ours = isinstance(error, InputError | MemoryError)
            _send(answers, _FAILED, error if is_ours else UnavailableError(repr(error)))
