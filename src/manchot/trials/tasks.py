"""A design under a scenario, as tasks that any thread or machine can run."""

from typing import Any, NamedTuple

import numpy as np

from manchot._jit.compilation import Floats, Integers, Keys
from manchot._jit.on_demand import compile_all
from manchot._jit.references import by_reference
from manchot.engine.single_run import NO_POLICY, new_single_run
from manchot.execution.tasks import cut_runs
from manchot.trials import exact
from manchot.trials.design import Design
from manchot.trials.follow_up import new_calendar
from manchot.trials.plan import Scale, TrialPlan, blaming_policy, new_trial, plan_of, policy_of
from manchot.trials.sections import Scenario
from manchot.trials.simulation import Batch
from manchot.trials.truth import Truth, truth_of

_PATIENTS_PER_BATCH = 500_000


class TrialTask(NamedTuple):
    design: Design
    work: Batch | exact.Recursion

    def run(self, signals: Integers) -> Any:
        with blaming_policy(self.design):
            return self.work.run(signals)

    def __reduce__(self) -> tuple[Any, ...]:
        """Kernels' addresses mean nothing in another process, so there it is bound anew."""
        return _rebound, (self.design, self.work._replace(policy=NO_POLICY))


def _rebound(design: Design, work: Batch | exact.Recursion) -> TrialTask:
    return TrialTask(design, work._replace(policy=policy_of(design)))


def prepared(design: Design, scenario: Scenario) -> tuple[TrialPlan, Scale, Truth]:
    scale = Scale.of(design, (*scenario.means, 0.0)[0])
    return plan_of(design, scale), scale, truth_of(design, scenario, scale)


def compile_ahead() -> None:
    """Compile the parts of a trial that would otherwise wait for a design that uses them."""
    design = Design(["old", "new"], "binary", "higher", [2])
    plan, _, truth = prepared(design, Scenario([0.5, 0.5]))
    records = plan, new_trial(plan), truth, new_calendar(1), new_single_run(NO_POLICY, plan.arms)
    arrays = {Floats: np.zeros(1), Keys: np.zeros(1, np.uint64)}
    compile_all(dict(zip(map(type, records), by_reference(*records), strict=True)) | arrays)


def batches(design: Design, plan: TrialPlan, truth: Truth, seed: int, runs: int) -> list[Batch]:
    policy, cuts = policy_of(design), cut_runs(runs, _PATIENTS_PER_BATCH // design.size)
    return [Batch(plan, policy, truth, seed, *each) for each in cuts]
