"""False positives at one threshold after another, on the same random numbers.

A run in which no arm was beaten goes the same way under any stricter threshold, and claims nothing.
So only the other runs, often a twentieth, are played again.
"""

import contextlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from manchot._jit.compilation import Integers
from manchot.execution.threads import Runner
from manchot.trials.characteristics import Characteristics, weighted_mean
from manchot.trials.design import Design
from manchot.trials.running import TrialOptions, check_size
from manchot.trials.sections import Scenario
from manchot.trials.simulation import FinalStates
from manchot.trials.tasks import TrialTask, batches, prepared


class _Played(NamedTuple):
    null: Scenario
    superiority: float
    inferiority: float
    with_beaten_arm: Integers  # the runs' numbers


class ThresholdSearch:
    """For designs that have no test. What it knows holds until more than the thresholds changes."""

    def __init__(self, options: TrialOptions, run: Runner) -> None:
        self._options, self._run = options, run
        self._rest: object = None
        self._played: list[_Played] = []

    def false_positives(
        self, design: Design, nulls: Sequence[Scenario]
    ) -> list[tuple[float, float]]:
        """Under each null, with its standard error, as playing every run would give them."""
        check_size(len(nulls) * design.size, self._options)
        rest = design.model_dump(exclude={"stopping": {"superiority", "inferiority"}})
        if rest != self._rest:
            self._rest, self._played = rest, []
        return [self._under(design, null) for null in nulls]

    def _under(self, design: Design, null: Scenario) -> tuple[float, float]:
        runs, stopping = self._options.runs, design.stopping
        high, low = stopping.superiority or 1.0, stopping.inferiority or 0.0
        looser = (
            each.with_beaten_arm
            for each in self._played
            if each.superiority <= high and each.inferiority >= low and each.null == null
        )
        numbers, is_false = min(looser, key=len, default=np.arange(runs)), np.zeros(runs)
        if len(numbers):
            plan, scale, truth = prepared(design, null)
            work = batches(design, plan, truth, self._options.seed, len(numbers))
            tasks = (TrialTask(design, each._replace(among=numbers)) for each in work)
            with contextlib.closing(self._run(tasks, lambda _: None)) as made:
                final = FinalStates.joined(made)
            found = Characteristics(design, plan, scale, truth, final, None)
            is_false[numbers] = found.false_claims()
            self._played.append(_Played(null, high, low, numbers[final.any_beaten > 0]))
        rate, error = weighted_mean(is_false, np.full(runs, 1 / runs))
        return rate or 0.0, error or 0.0
