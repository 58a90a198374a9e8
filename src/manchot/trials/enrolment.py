"""Patients join, and their outcomes count from the next look, in simulated and real trials."""

import math

from manchot._jit.compilation import inline
from manchot._jit.on_demand import on_demand
from manchot._jit.references import by_value
from manchot.engine.single_run import SingleRun, learn, note_pull
from manchot.inference.counts import add_reward
from manchot.trials.look import clear_balance
from manchot.trials.plan import (
    MINIMISATION,
    NORMAL,
    PERIODS,
    POLICY,
    RANKED,
    SEEN,
    SURVIVAL,
    WAITING,
    Trial,
    TrialPlan,
)
from manchot.trials.scores import survival
from manchot.trials.scores.sums import cell_of


@inline
def open_arms(plan: TrialPlan, trial: Trial, patient: int) -> int:
    """Open the arms whose turn has come, in fresh blocks. Returns when the next one opens."""
    upcoming = 1 << 62
    for arm in range(plan.arms):
        if trial.left[arm] == WAITING and plan.opens[arm] > patient:
            upcoming = min(upcoming, plan.opens[arm])
        elif trial.left[arm] == WAITING:
            trial.left[arm] = trial.status[RANKED] = 0
            clear_balance(plan, trial)
    return upcoming


@on_demand
def _note_pull(trial: Trial, run: SingleRun, patient: int) -> None:
    arm = trial.patients.arms[patient]
    # A real patient may have had an arm to which the policy gave no chance.
    trial.patients.propensities[patient] = max(trial.shares[arm], 1e-6)
    note_pull(by_value(run), arm, trial.patients.propensities[patient])


@on_demand
def _teach(plan: TrialPlan, trial: Trial, run: SingleRun, patient: int) -> None:
    arm, outcome = trial.patients.arms[patient], trial.patients.outcomes[patient]
    if plan.outcome == NORMAL:  # the kernels' zero is a scenario's true mean, which no policy knows
        first = 0
        while math.isnan(trial.patients.outcomes[first]):
            first += 1
        outcome -= trial.patients.outcomes[first]
    learn(by_value(run), arm, outcome, trial.patients.propensities[patient])


@inline
def enrol(plan: TrialPlan, trial: Trial, run: SingleRun, patient: int) -> None:
    """Count a patient, who was randomised by `trial.shares`."""
    arm, stratum = trial.patients.arms[patient], trial.patients.strata[patient]
    trial.assigned[arm] += 1
    trial.places[stratum * plan.arms + arm] -= 1
    if plan.rule == MINIMISATION:
        for factor in range(plan.factors):
            level = plan.factor_levels[stratum * plan.factors + factor]
            trial.balance[level * plan.arms + arm] += 1
    elif plan.rule == POLICY:
        _note_pull(trial, run, patient)


@on_demand
def take_outcomes(plan: TrialPlan, trial: Trial, run: SingleRun, end: int) -> None:
    """Count the outcomes of the patients before `end`, and teach the new ones to the policy."""
    patients, first = trial.patients, trial.status[SEEN]
    trial.status[SEEN], trial.status[PERIODS] = end, plan.periods[max(end - 1, 0)] + 1
    if plan.outcome == SURVIVAL:
        survival.take_follow_up(plan, trial, end)
        return
    for patient in range(first, end):
        arm, outcome = patients.arms[patient], patients.outcomes[patient]
        if math.isnan(outcome):
            continue
        row = cell_of(plan, trial, patient) * plan.arms + arm
        add_reward(trial.counts, arm, outcome)
        add_reward(trial.by_cell, row, outcome)
        if plan.levels:
            trial.by_level[row * plan.levels + int(outcome)] += 1
        if plan.rule == POLICY:
            _teach(plan, trial, run, patient)
