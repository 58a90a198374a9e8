"""Simulated patients. Their luck is the same under every design, which sharpens comparisons.

Each step is a short loop over the patients from `first` to before `end`, which can be vectorised.
"""

import math

import numpy as np

from manchot._jit.compilation import Integers, inline, vectorised
from manchot._jit.on_demand import on_demand
from manchot._jit.pointers import pointer_to
from manchot.numerics import sampling
from manchot.numerics.elementary import log
from manchot.numerics.streams import Effort, derive, noise_at, unit_interval
from manchot.trials.follow_up import Calendar, schedule
from manchot.trials.plan import BINARY, NORMAL, SURVIVAL, Trial, TrialPlan
from manchot.trials.probabilities import normal_cdf
from manchot.trials.truth import Truth


@on_demand
def _draw_baselines(
    plan: TrialPlan, trial: Trial, truth: Truth, first: int, end: int, key: np.uint64
) -> None:
    """Luck starts as the part of the outcome's normal score that the baseline explains."""
    luck, values, strata = trial.scratch.luck, trial.scratch.residuals, trial.patients.strata
    for patient in range(first, end):
        luck[patient], strata[patient] = 0.0, 0
    cut = 0
    for column in range(plan.factors + plan.covariates):
        own_key = derive(key, -2 - column)
        for patient in range(first, end):
            values[patient] = sampling.normal(noise_at(own_key, patient, Effort.QUICK))
            luck[patient] += truth.correlations[column] * values[patient]
        if column >= plan.factors:
            for patient in range(first, end):
                place = patient * plan.covariates + column - plan.factors
                trial.patients.covariates[place] = values[patient]
            continue
        levels = truth.level_counts[column]
        for patient in range(first, end):
            strata[patient] *= levels
        for _ in range(levels - 1):
            for patient in range(first, end):
                strata[patient] += values[patient] > truth.level_cuts[cut]
            cut += 1


@on_demand
def _draw_scores(
    plan: TrialPlan, trial: Trial, truth: Truth, first: int, end: int, key: np.uint64
) -> None:
    """The baseline moves a patient's quantile, so each arm keeps the scenario's distribution."""
    luck, unexplained = trial.scratch.luck, truth.unexplained
    for patient in range(first, end):
        own = sampling.normal(noise_at(key, patient, Effort.QUICK))
        luck[patient] = (luck[patient] if unexplained < 1 else 0.0) + unexplained * own
    for patient in range(first, first if plan.outcome == NORMAL else end):
        luck[patient] = normal_cdf(-luck[patient])


@on_demand
def _to_times(trial: Trial, first: int, end: int) -> None:
    luck = trial.scratch.luck
    for patient in range(first, end):
        luck[patient] = -log(luck[patient])


@inline
def draw_luck(
    plan: TrialPlan, trial: Trial, truth: Truth, first: int, end: int, key: np.uint64
) -> None:
    """All that no arm can change: the baseline, and the outcome's place in its distribution.

    That is a normal score, a survival time in units of its mean, or else a quantile.
    """
    if plan.factors + plan.covariates:
        _draw_baselines(plan, trial, truth, first, end, key)
    if plan.outcome == NORMAL or truth.unexplained < 1:
        _draw_scores(plan, trial, truth, first, end, key)
    else:
        for patient in range(first, end):
            high_bits = np.uint32(derive(key, patient) >> np.uint64(32))
            trial.scratch.luck[patient] = high_bits * 2.0**-32 + 2.0**-33
    if plan.outcome == SURVIVAL:
        _to_times(trial, first, end)


@inline
def _position(patient: int, key: np.uint64) -> float:
    """The uniform draw that decides the arm."""
    return float(np.uint32(derive(key, patient)) * 2.0**-32 + 2.0**-33)


@inline
def draw_arm(plan: TrialPlan, trial: Trial, patient: int, key: np.uint64) -> None:
    position, arm, passed = _position(patient, key), 0, 0.0
    for earlier in range(plan.arms - 1):
        passed += trial.shares[earlier]
        arm += position >= passed
    trial.patients.arms[patient] = arm


@on_demand
def enrol_by_shares(plan: TrialPlan, trial: Trial, first: int, end: int, key: np.uint64) -> None:
    """What `draw_arm` and `enrol` would do while the shares hold, in a pass for each arm."""
    arms, positions = pointer_to(trial.patients.arms, first), trial.scratch.residuals
    for place in range(end - first):
        arms[place], positions[place] = 0, _position(first + place, key)
    passed, left = 0.0, end - first
    for arm in range(plan.arms - 1):
        passed, later = passed + trial.shares[arm], 0
        for place in range(end - first):
            arms[place] += positions[place] >= passed
            later += positions[place] >= passed
        trial.assigned[arm] += left - later
        left = later
    trial.assigned[plan.arms - 1] += left


@inline
@vectorised(1)
def _take_place(plan: TrialPlan, trial: Trial, ends: Integers, position: float) -> int:
    """ends[arm] counts the block's free places of that arm and those before it."""
    if not ends[plan.arms - 1]:
        total = 0
        for arm in range(plan.arms):
            total += 0 if trial.left[arm] else int(plan.per_block[arm])
            ends[arm] = total
    place, taken = int(ends[plan.arms - 1] * position), 0
    for arm in range(plan.arms):
        is_past = place >= ends[arm]
        taken, ends[arm] = taken + is_past, ends[arm] - 1 + is_past
    return taken


@on_demand
def enrol_in_blocks(plan: TrialPlan, trial: Trial, first: int, end: int, key: np.uint64) -> None:
    """What `allocate`, `draw_arm` and `enrol` would do, with less for each patient to wait for."""
    ends, arms = trial.scratch.block_ends, plan.arms
    for stratum in range(plan.strata):
        total = 0
        for arm in range(arms):
            total += 0 if trial.left[arm] else int(trial.places[stratum * arms + arm])
            ends[stratum * arms + arm] = total
    for patient in range(first, end):
        own = pointer_to(ends, trial.patients.strata[patient] * arms)
        arm = trial.patients.arms[patient] = _take_place(plan, trial, own, _position(patient, key))
        trial.assigned[arm] += 1
    for stratum in range(plan.strata):
        total = 0
        for row in range(stratum * arms, (stratum + 1) * arms):
            trial.places[row], total = ends[row] - total, ends[row]


@inline
def _staying(patient: int, key: np.uint64) -> float:
    """The uniform draw that decides dropout."""
    return unit_interval(derive(derive(key, -1), patient))


@on_demand
def draw_events(
    plan: TrialPlan,
    trial: Trial,
    truth: Truth,
    calendar: Calendar,
    first: int,
    end: int,
    key: np.uint64,
) -> int:
    """For survival. Returns the events from the entry of `first` to that of `end`."""
    events = 0
    for patient in range(first, end):
        mean = truth.mean_times[trial.patients.arms[patient]] * truth.time_factors[patient]
        staying = _staying(patient, key) if truth.dropout else 1.0
        schedule(plan, truth, calendar, patient, trial.scratch.luck[patient] * mean, staying)
    for patient in range(first, end):
        events += calendar.events_before[patient + 1]
    return events


@on_demand
def _draw_levels(plan: TrialPlan, trial: Trial, truth: Truth, first: int, end: int) -> None:
    luck, outcomes, cuts = trial.scratch.luck, trial.patients.outcomes, plan.levels - 1
    for patient in range(first, end):
        outcomes[patient] = log((1 - luck[patient]) / luck[patient]) + truth.shifts[patient]
    for patient in range(first, end):
        level = 0
        for cut in range(cuts):
            level += outcomes[patient] > truth.cuts[trial.patients.arms[patient] * cuts + cut]
        outcomes[patient] = level


@on_demand
def _lose_some(trial: Trial, truth: Truth, first: int, end: int, key: np.uint64) -> None:
    for patient in range(first, end):
        if _staying(patient, key) < truth.dropout:
            trial.patients.outcomes[patient] = math.nan


@inline
def draw_outcomes(
    plan: TrialPlan, trial: Trial, truth: Truth, first: int, end: int, key: np.uint64
) -> None:
    """For all but survival."""
    if plan.levels:
        _draw_levels(plan, trial, truth, first, end)
    else:
        for patient in range(first, end):
            mean = truth.means[trial.patients.arms[patient]] + truth.shifts[patient]
            luck = trial.scratch.luck[patient]
            outcome = 1.0 * (luck < mean) if plan.outcome == BINARY else mean + luck
            trial.patients.outcomes[patient] = outcome
    if truth.dropout:
        _lose_some(trial, truth, first, end, key)
