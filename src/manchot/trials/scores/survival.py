"""The log-rank score, with a risk set in each cell."""

import math

from manchot._jit.compilation import inline, reordering
from manchot._jit.on_demand import on_demand
from manchot._jit.pointers import pointer_to
from manchot.inference.counts import clear
from manchot.numerics.bits import reinterpret
from manchot.trials.plan import PERIODS, SEEN, Trial, TrialPlan
from manchot.trials.scores.sums import Score, add_score, cell_of

_OWN, _OTHERS, _TIED, _HAZARD = range(4)  # a cell's places in the scratch
MAX_FOLLOWED = 2**24
_PATIENT = MAX_FOLLOWED - 1  # the bits of a key that number the patient
_FEW = 32  # in a bucket, for insertion to be quick


@inline
def _sort(trial: Trial, count: int) -> None:
    """Longest first: into buckets by time, and then by exchanges, which have little left to do.

    A key is a time's bits, with the lowest given over to the patient's number. So times that agree
    to eight digits are tied.
    """
    followed, keys, starts = trial.patients.outcomes, trial.scratch.order, trial.scratch.buckets
    highest, buckets, fullest = 1, count, 0
    for patient in range(count):
        highest = max(highest, reinterpret(followed[patient]))
    for bucket in range(buckets + 1):
        starts[bucket] = 0
    longest, homes = max(reinterpret(highest), 1e-300), pointer_to(starts, buckets + 1)
    scale, total = buckets / longest, 0
    for patient in range(count):
        homes[patient] = int((longest - followed[patient]) * scale)
        starts[homes[patient]] += 1
    for bucket in range(buckets + 1):
        size = starts[bucket]
        starts[bucket], total, fullest = total, total + size, max(fullest, size)
    for patient in range(count):
        place = starts[homes[patient]]
        keys[place] = reinterpret(followed[patient]) & ~_PATIENT | patient
        starts[homes[patient]] = place + 1
    for _ in range(2 if count else 0):  # bubble sort, whose passes have no branches to mispredict
        least = keys[0]
        for place in range(1, count):
            keys[place - 1], least = max(least, keys[place]), min(least, keys[place])
        keys[count - 1] = least
    gap = 1 if fullest < _FEW else fullest // 3
    while gap:  # Shell's method
        for last in range(gap, count):
            if keys[last - gap] < keys[last]:
                place, key = last, keys[last]
                while place >= gap and keys[place - gap] < key:
                    keys[place], place = keys[place - gap], place - gap
                keys[place] = key
        gap = 0 if gap == 1 else max(gap * 5 // 11, 1)


@reordering
def _arm_sums(trial: Trial, arm: int, count: int) -> tuple[float, float]:
    patients = events = 0.0
    for patient in range(count):
        is_own = 1.0 * (trial.patients.arms[patient] == arm)
        patients, events = patients + is_own, events + is_own * trial.patients.events[patient]
    return patients, events


@on_demand
def take_follow_up(plan: TrialPlan, trial: Trial, count: int) -> None:
    """Every patient's time grows between looks, so all are counted afresh."""
    cells, table = trial.status[PERIODS] * plan.strata, trial.by_cell
    clear(table, cells * plan.arms)
    for arm in range(plan.arms):
        trial.counts.pulls[arm], trial.counts.total[arm] = _arm_sums(trial, arm, count)
        if cells == 1:
            table.pulls[arm], table.total[arm] = trial.counts.pulls[arm], trial.counts.total[arm]
    for patient in range(count if cells > 1 else 0):
        row = cell_of(plan, trial, patient) * plan.arms + trial.patients.arms[patient]
        table.pulls[row] += 1
        table.total[row] += trial.patients.events[patient]
    _sort(trial, count)


@inline
def _event_score(plan: TrialPlan, share: float, is_own: float, event: float, ties: float) -> Score:
    """`share` is the arm's part of the hazard of all who are at risk."""
    variance = event * share * (1 - share)
    third = -plan.sign * variance * (1 - 2 * share)
    return Score(plan.sign * event * (share - is_own), variance * ties, third, variance)


@inline
def _has_ties(trial: Trial, count: int) -> bool:
    keys, ties = trial.scratch.order, 0
    for place in range(1, count):
        ties += keys[place] ^ keys[place - 1] <= _PATIENT
    return ties > 0


@reordering
def _add_untied(plan: TrialPlan, trial: Trial, arm: int, other: int, ratio: float) -> None:
    """The quick way, for one cell and no ties: nothing is stored until the end."""
    own = others = value = variance = third = 0.0
    for place in range(trial.status[SEEN]):
        patient = trial.scratch.order[place] & _PATIENT
        is_own, is_other = (
            1.0 * (trial.patients.arms[patient] == arm),
            1.0 * (trial.patients.arms[patient] == other),
        )
        own, others = own + ratio * is_own, others + is_other
        event = trial.patients.events[patient] * (is_own + is_other)
        one = _event_score(plan, own / max(own + others, 1e-300), is_own, event, 1.0)
        value, variance, third = value + one.value, variance + one.variance, third + one.third
    add_score(trial, 0, Score(value, variance, third, variance))


@on_demand
def add_scores(plan: TrialPlan, trial: Trial, arm: int, other: int, margin: float) -> None:
    """The margin is the log of a hazard ratio, in the arm's favour."""
    patients, keys, count = trial.patients, trial.scratch.order, trial.status[SEEN]
    ratio, cells = math.exp(-plan.sign * margin), trial.scratch.by_cell
    if trial.status[PERIODS] * plan.strata == 1 and not (
        plan.covariates or _has_ties(trial, count)
    ):
        _add_untied(plan, trial, arm, other, ratio)
        return
    for place in range(4 * trial.status[PERIODS] * plan.strata):
        cells[place] = 0.0
    first = 0
    for end in range(1, count + 1):
        if end == count or keys[end] ^ keys[first] > _PATIENT:
            _add_tied(plan, trial, arm, other, ratio, first, end)
            first = end
    for patient in range(count if plan.covariates else 0):
        hazard = cells[4 * cell_of(plan, trial, patient) + _HAZARD]
        own = ratio if patients.arms[patient] == arm else 1.0
        trial.scratch.residuals[patient] += plan.sign * own * hazard


@inline
def _add_tied(
    plan: TrialPlan, trial: Trial, arm: int, other: int, ratio: float, first: int, end: int
) -> None:
    """Patients with one time all join the risk set, then have their events, then are tidied up."""
    patients = trial.patients
    for step in range(3):
        for place in range(first, end):
            patient = trial.scratch.order[place] & _PATIENT
            is_own, event = patients.arms[patient] == arm, patients.events[patient]
            if not (is_own or patients.arms[patient] == other):
                continue
            risk = pointer_to(trial.scratch.by_cell, 4 * cell_of(plan, trial, patient))
            if step == 0:
                risk[_OWN if is_own else _OTHERS] += 1
                risk[_TIED] += event
                # The martingale residual, short of the cell's whole hazard, which is added last.
                later = (ratio if is_own else 1.0) * risk[_HAZARD]
                trial.scratch.residuals[patient] = -plan.sign * (event + later)
            elif step == 1:
                size, hazards = risk[_OWN] + risk[_OTHERS], ratio * risk[_OWN] + risk[_OTHERS]
                ties = (size - risk[_TIED]) / max(size - 1, 1.0)
                score = _event_score(plan, ratio * risk[_OWN] / hazards, 1.0 * is_own, event, ties)
                add_score(trial, plan.periods[patient], score)
                risk[_HAZARD] += event / hazards
            else:
                risk[_TIED] = 0.0
