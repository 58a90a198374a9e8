"""Compiling the built-in kernels ahead of their first use."""

import functools
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from typing import NamedTuple

from manchot._jit.cache import current_folder, keep_current_folder
from manchot._jit.targets import portable_environment
from manchot.engine.registry import parse_policy, registered
from manchot.errors import InputError, UnavailableError, unknown
from manchot.execution.threads import thread_count
from manchot.precompilation.compilers import Compilers, Work
from manchot.precompilation.jobs import JOBS, call_with
from manchot.reports import terminal


class Precompiled(NamedTuple):
    """The cache's `folder`, how many kernels were `compiled`, and the `bytes` that it now holds."""

    folder: Path
    compiled: int
    bytes: int


def precompile(
    jobs: str | Iterable[str] | None = None,
    policies: str | Iterable[str] | None = None,
    *,
    portable: bool = False,
    processes: int | None = None,
    progress: bool | None = None,
) -> Precompiled:
    """Fill the cache, so that no later call with built-in policies and problems has to compile.

    `jobs` are among "simulate", "identify", "allocate", "live", "evaluate", "gittins", "trial" and
    "radio", and `policies` are names; by default, all. `portable` code also runs on other
    processors than this one. `processes` defaults to one for each core. If the cache cannot be
    written, it raises `UnavailableError`.
    """
    steps, environment = _steps(_listed(jobs), _listed(policies)), {"MANCHOT_DEBUG": ""}
    try:
        workers = thread_count(processes)
    except InputError as error:
        raise error.changed(field="processes") from None
    if portable:
        if (target := portable_environment()) is None:
            raise InputError("needs a processor with AVX2 and FMA", field="portable")
        environment |= target
    try:
        keep_current_folder()
    except OSError as error:
        raise _unwritable(error) from None
    compilers, compiled = Compilers(environment, takes_portable=False), set[str]()
    with (
        ThreadPoolExecutor(workers) as threads,
        terminal.progress(len(steps), progress, "Compiling") as report,
    ):
        try:
            finished = as_completed(threads.submit(compilers.run, step) for step in steps)
            for done, step in enumerate(finished, 1):
                if (record := step.result()).unwritten:
                    raise _unwritable(record.unwritten)
                compiled |= record.compiled.keys()
                report(done)
        finally:
            threads.shutdown(wait=False, cancel_futures=True)
            compilers.stop()
    size = sum(file.stat().st_size for file in current_folder().glob("*.kernel"))
    return Precompiled(current_folder(), len(compiled), size)


def _listed(given: str | Iterable[str] | None) -> list[str]:
    return [given] if isinstance(given, str) else list(given or ())


def _steps(jobs: list[str], policies: list[str]) -> list[Work]:
    """A policy's calls share a process, which then has to read its methods only once."""
    for job in set(jobs) - JOBS.keys():
        raise unknown("job", job, JOBS)
    jobs = [job for job in JOBS if job in jobs or not jobs]
    kinds = [type(parse_policy(name)) for name in policies] or registered().values()
    steps: list[Work] = [call for job in jobs for call in JOBS[job].shared]
    if any(JOBS[job].with_policy for job in jobs):
        steps += [functools.partial(call_with, kind, jobs) for kind in dict.fromkeys(kinds)]
    return list(dict.fromkeys(steps))


def _unwritable(error: OSError) -> UnavailableError:
    return UnavailableError(
        f"cannot write the cache in {current_folder().parent}: {error.strerror};"
        " MANCHOT_CACHE_DIR can name another folder"
    )
