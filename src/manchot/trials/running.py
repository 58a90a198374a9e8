"""Playing designs under scenarios, by simulation or exactly."""

import contextlib
import itertools
from collections.abc import Callable, Generator, Sequence
from typing import Any

from pydantic import Field

from manchot.errors import InputError
from manchot.execution.threads import Runner
from manchot.trials import exact
from manchot.trials.characteristics import Characteristics
from manchot.trials.design import Design
from manchot.trials.inflation import inflation_of
from manchot.trials.plan import policy_of
from manchot.trials.sections import Scenario
from manchot.trials.simulation import Batch, FinalStates
from manchot.trials.tasks import TrialTask, batches, prepared
from manchot.validation import Seed, Spec

MAX_RUNS = 2_000_000
MAX_PATIENTS_IN_ALL = 10**12

Job = tuple[Design, Scenario]


class TrialOptions(Spec):
    runs: int = Field(10_000, ge=1, le=MAX_RUNS)
    seed: Seed = 0
    exact: bool = False


def check_size(patients_per_run: int, options: TrialOptions) -> None:
    if patients_per_run * options.runs > MAX_PATIENTS_IN_ALL:
        raise InputError(
            f"that is over {MAX_PATIENTS_IN_ALL:.0e} simulated patients; use fewer runs"
        )


def play(
    jobs: Sequence[Job],
    options: TrialOptions,
    run: Runner,
    report: Callable[[int], None] = lambda _: None,
) -> Generator[Characteristics]:
    """Each job's characteristics, in order. With `exact`, those that cannot be are simulated.

    `report` is told how many runs are done.
    """
    check_size(sum(design.size for design, _ in jobs), options)
    ready, tasks = [], list[list[Any]]()
    for design, scenario in jobs:
        plan, scale, truth = prepared(design, scenario)
        ready.append((plan._replace(inflation=inflation_of(design, run)), scale, truth))
        if options.exact and not exact.obstacle(design) and exact.follows_drift(design, truth):
            tasks.append(
                [
                    exact.Recursion(
                        ready[-1][0], policy_of(design), exact.policy_records(design), truth
                    )
                ]
            )
        else:
            tasks.append(batches(design, ready[-1][0], truth, options.seed, options.runs))
    stream = (TrialTask(job[0], work) for job, own in zip(jobs, tasks, strict=True) for work in own)
    with contextlib.closing(run(stream, report)) as made:
        for (design, _), parts, own in zip(jobs, ready, tasks, strict=True):
            pieces: list[Any] = list(itertools.islice(made, len(own)))
            if isinstance(own[0], Batch):
                yield Characteristics(design, *parts, FinalStates.joined(pieces), None)
            else:
                yield Characteristics(design, *parts, *pieces[0])
