"""Where tasks run: on threads or on a cluster, with or without a checkpoint."""

import contextlib
import functools
import itertools
import os
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from manchot.errors import InputError, Option, missing_extra
from manchot.execution.checkpoints import Checkpoint, ResumableTask
from manchot.execution.fingerprints import fingerprint
from manchot.execution.threads import Runner, Threads, Work, thread_count

if TYPE_CHECKING:
    from distributed import Client

ClusterLike: TypeAlias = "Client | str | None"
CheckpointLike = str | Path | None


class Backend(NamedTuple):
    threads: int | None = None
    cluster: ClusterLike = None
    checkpoint: CheckpointLike = None

    @contextlib.contextmanager
    def open(self, spec: Mapping[str, Any]) -> Iterator[Runner]:
        """A function `run(tasks, report)` that yields what each task made, in order.

        `spec` names all that decides the results, such as specs, arrays and the seed: a checkpoint
        must match it. `run` may be called several times, in the same order on resuming.

        For a cluster, a task must pickle without kernels' addresses; each `Spec` and large array
        in it is sent once. For a checkpoint, it must make arrays, numbers and text, in lists,
        dicts and (named) tuples. A task whose `in_python` is true may be sent to a local process,
        packed as for a cluster.
        """
        if self.cluster is not None and self.threads is not None:
            raise InputError(
                "give ",
                Option("threads"),
                " or ",
                Option("cluster"),
                ", not both: workers have their own threads",
            )
        if not isinstance(self.checkpoint, str | os.PathLike | None):
            raise InputError(
                f"should be a file's path; got {self.checkpoint!r}", field="checkpoint"
            )
        with contextlib.ExitStack() as stack:

            @functools.cache
            def processes() -> Any:
                from manchot.execution.processes import Processes

                return stack.enter_context(Processes())

            def place(task: Work[Any]) -> Any:
                is_spread = self.cluster is None and getattr(task, "in_python", False)
                return processes().place(task) if is_spread else task

            if self.cluster is None and self.checkpoint is None:
                yield Threads(thread_count(self.threads), place)
                return
            engine: Any = Threads(thread_count(self.threads))
            if self.cluster is not None:
                engine = stack.enter_context(_connected(self.cluster)).run
            kept, streams = None, itertools.count()
            if self.checkpoint is not None:
                kept = Checkpoint(Path(self.checkpoint).expanduser(), fingerprint(spec))
                stack.callback(kept.close)

            def run(tasks: Iterable[Work[Any]], report: Callable[[int], None]) -> Generator[Any]:
                stream = next(streams)
                entries = (
                    ResumableTask(place(task), (stream, at), kept) for at, task in enumerate(tasks)
                )
                yield from engine(entries, report)

            yield run


def _connected(cluster: ClusterLike) -> contextlib.AbstractContextManager[Any]:
    try:
        from manchot.execution.cluster import connected
    except ImportError:
        raise missing_extra("a cluster", "cluster") from None
    return connected(cluster)
