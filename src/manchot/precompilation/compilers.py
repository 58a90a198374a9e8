"""Processes that do some work only for the sake of the kernels that it compiles.

Compiling holds the GIL, and a lock that loading needs too, so a thread would not do.
"""

import contextlib
import logging
import os
import pickle
import subprocess
import sys
import threading
import warnings
from collections.abc import Callable, Mapping

from manchot._jit.cache import Record, start_record
from manchot.errors import InputError, UnavailableError
from manchot.execution.packing import Packer, unpack

Work = Callable[[], object]
_START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import main; main()"


class Compilers:
    """Each `run` has a new process, which ends with this one. Any thread may call it."""

    def __init__(
        self, environment: Mapping[str, str] | None = None, takes_portable: bool = True
    ) -> None:
        self._environment, self._takes_portable = environment or {}, takes_portable
        self._running: set[subprocess.Popen[bytes]] = set()

    def run(self, work: Work) -> Record:
        """Raises the InputError that the work raised, or UnavailableError for any other fault."""
        packer = Packer()
        try:
            order = pickle.dumps((self._takes_portable, packer.pack(work)[0], packer.contents))
            process = subprocess.Popen(
                [sys.executable, "-c", _START, *map(str, sys.path)],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", **self._environment},
                start_new_session=True,  # Ctrl-C is for this process
                creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),  # on Windows
            )
        except (InputError, OSError) as error:
            raise UnavailableError(f"cannot start a process to compile: {error}") from error
        assert process.stdin
        assert process.stdout
        self._running.add(process)
        answer = b""
        with contextlib.suppress(OSError), process:
            process.stdin.write(order)
            process.stdin.flush()
            answer = process.stdout.read()
        self._running.discard(process)
        if process.returncode or not answer:
            raise UnavailableError(
                f"a process that compiles ended with status {process.returncode}"
            )
        found: Record | InputError = pickle.loads(answer)
        if isinstance(found, InputError):
            raise found
        return found

    def stop(self) -> None:
        for process in self._running.copy():
            process.kill()


def _end_with_the_parent(pipe: int) -> None:
    os.read(pipe, 1)
    os._exit(1)


def main() -> None:
    answers = os.fdopen(os.dup(1), "wb", closefd=False)  # so that it closes only with the process
    os.dup2(2, 1)  # for what users' code prints
    takes_portable, content, payloads = pickle.load(sys.stdin.buffer)
    # On Windows, loading a library can hang while another thread waits on standard input.
    parent = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    threading.Thread(target=_end_with_the_parent, args=(parent,), daemon=True).start()
    logging.disable()  # what the work has to say of its input is of no use here
    warnings.simplefilter("ignore")
    record, work = start_record(takes_portable), unpack(content, payloads)
    try:
        work()
    except InputError as error:
        pickle.dump(error, answers)
    else:
        pickle.dump(record, answers)
    answers.flush()
    os._exit(0)  # a clean shutdown of Numba would only take time
