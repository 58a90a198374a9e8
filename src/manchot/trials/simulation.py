"""Simulated trials, from the first patient to the last look."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from manchot._jit.compilation import Floats, Integers, Keys, inline, kernel
from manchot._jit.on_demand import on_demand
from manchot._jit.pointers import pointer_to
from manchot._jit.references import by_reference, by_value
from manchot.engine.binding import BoundPolicy
from manchot.engine.single_run import SingleRun, new_single_run
from manchot.execution.tasks import FINISHED, NAN_SCORE, STOPPED, finished
from manchot.execution.threads import exchange
from manchot.inference.counts import CountTable
from manchot.numerics.streams import derive, run_key
from manchot.policies.base.block import forget, seed_lanes
from manchot.trials.draws import (
    draw_arm,
    draw_events,
    draw_luck,
    draw_outcomes,
    enrol_by_shares,
    enrol_in_blocks,
)
from manchot.trials.enrolment import enrol, open_arms, take_outcomes
from manchot.trials.follow_up import (
    Calendar,
    follow_until,
    new_calendar,
    restart_calendar,
    sure_to_enrol,
)
from manchot.trials.look import begin, hold_final_test, hold_look
from manchot.trials.plan import (
    BLOCKED,
    CONCLUSION,
    MINIMISATION,
    POLICY,
    SURVIVAL,
    WINNER,
    Conclusion,
    Trial,
    TrialPlan,
    new_trial,
)
from manchot.trials.shares import allocate, within_limits
from manchot.trials.truth import Truth

_BEATEN = int(Conclusion.SUPERIORITY)


class FinalStates(NamedTuple):
    """How each trial ended, with the outcomes of all its patients, on the kernels' scale."""

    conclusion: Integers
    winner: Integers
    any_beaten: Integers  # 1 if an arm left for that reason; always, in exact figures
    duration: Floats  # NaN without [accrual]
    # [trial, arm]
    beaten_by: Integers
    passed: Integers
    patients: Floats
    outcomes: Floats  # those not lost
    total: Floats  # for survival, the events
    squares: Floats
    peak: Floats

    @classmethod
    def joined(cls, pieces: Iterable["FinalStates"]) -> "FinalStates":
        return cls._make(map(np.concatenate, zip(*pieces, strict=True)))

    def counts(self) -> CountTable:
        """With a column per trial."""
        return CountTable(self.outcomes.T, self.total.T, self.squares.T)


@on_demand
def restart_run(run: SingleRun, fresh_arm: Floats, key: Keys) -> None:
    forget(by_value(run.block), fresh_arm)
    seed_lanes(by_value(run.block), key)
    seed_lanes(by_value(run.in_play), key)
    for place in range(3):
        run.clock[place] = 0
    for arm in range(run.block.arms):
        run.allowed[arm], run.rewards[arm], run.pending_weight[arm] = 1.0, 0.0, 0.0


@on_demand
def _enrol_one_by_one(
    plan: TrialPlan,
    trial: Trial,
    run: SingleRun,
    first: int,
    end: int,
    looked: bool,
    key: np.uint64,
) -> bool:
    for patient in range(first, end):
        if not allocate(plan, trial, run, looked, trial.patients.strata[patient]):
            return False
        draw_arm(plan, trial, patient, key)
        enrol(plan, trial, run, patient)
    return True


@inline
def randomise(
    plan: TrialPlan,
    trial: Trial,
    run: SingleRun,
    first: int,
    end: int,
    looked: bool,
    is_due: bool,
    key: np.uint64,
) -> bool:
    """`is_due` says that the shares are out of date. False if a policy gave NaN."""
    if plan.rule == MINIMISATION or plan.rule == POLICY:
        return _enrol_one_by_one(plan, trial, run, first, end, looked, key)
    if plan.rule == BLOCKED:
        enrol_in_blocks(plan, trial, first, end, key)
        return True
    if is_due:
        within_limits(plan, trial, run, looked)
    enrol_by_shares(plan, trial, first, end, key)
    return True


@inline
def _run_trial(
    plan: TrialPlan, trial: Trial, run: SingleRun, truth: Truth, calendar: Calendar, key: np.uint64
) -> float:
    """The one trial loop. Returns the time of the last look, or −1 if a policy gave NaN."""
    begin(plan, trial)
    if plan.outcome == SURVIVAL:
        restart_calendar(plan, calendar)
    patient = look = opening = events = drawn = 0
    while True:
        first, target, enrolled = patient, plan.looks[look], plan.enrolled[look]
        draw_luck(plan, trial, truth, drawn, enrolled, key)
        drawn = enrolled
        while patient < enrolled and events < target:
            is_due = patient == first or patient == plan.start
            if patient == opening:
                is_due, opening = True, open_arms(plan, trial, patient)
            end = min(min(enrolled, opening), plan.start if patient < plan.start else enrolled)
            if plan.outcome == SURVIVAL:
                end = sure_to_enrol(calendar, patient, end, target - events)
            if not randomise(plan, trial, run, patient, end, look > 0, is_due, key):
                return -1.0
            if plan.outcome == SURVIVAL:
                events += draw_events(plan, trial, truth, calendar, patient, end, key)
            else:
                draw_outcomes(plan, trial, truth, patient, end, key)
            patient = end
        seen, time = target, target * truth.interval + truth.delay
        if plan.outcome == SURVIVAL:
            time, is_over = follow_until(trial, truth, calendar, patient, target)
            seen, look = patient, plan.look_count - 1 if is_over else look
        take_outcomes(plan, trial, run, seen)
        hold_look(plan, trial, look)
        look += 1
        if trial.status[CONCLUSION] or look == plan.look_count:
            break
    if seen < patient:
        take_outcomes(plan, trial, run, patient)
    hold_final_test(plan, trial)
    return float(time)


@kernel
def _run_trials(
    plan: TrialPlan,
    trial: Trial,
    run: SingleRun,
    truth: Truth,
    calendar: Calendar,
    fresh_arm: Floats,
    seed: np.uint64,
    numbers: Integers,
    key: Keys,
    final: FinalStates,
    signals: Integers,
) -> int:
    for row in range(len(numbers)):
        key[0] = run_key(seed, 0, numbers[row])
        if plan.rule == POLICY:
            restart_run(run, fresh_arm, key)
        final.duration[row] = _run_trial(plan, trial, run, truth, calendar, derive(key[0], -2))
        if final.duration[row] < 0:
            return NAN_SCORE
        final.conclusion[row] = trial.status[CONCLUSION]
        final.winner[row] = trial.status[WINNER]
        final.any_beaten[row] = 0
        for arm in range(plan.arms):
            final.any_beaten[row] |= trial.left[arm] == _BEATEN
            place = row * plan.arms + arm
            final.beaten_by[place] = trial.beaten_by[arm]
            final.patients[place] = trial.assigned[arm]
            final.passed[place] = trial.passed[arm]
            final.outcomes[place] = trial.counts.pulls[arm]
            final.peak[place] = trial.peak[arm]
            final.total[place] = trial.counts.total[arm]
            final.squares[place] = trial.counts.squares[arm]
        if exchange(pointer_to(signals, 0), 1):
            return STOPPED
    return FINISHED


class Batch(NamedTuple):
    """Consecutive runs of one design under one scenario."""

    plan: TrialPlan
    policy: BoundPolicy
    truth: Truth
    seed: int
    first: int
    runs: int
    among: Integers | None = None  # the numbers of the only runs that count as consecutive

    def run(self, signals: Integers) -> FinalStates | None:
        arms, shape = self.plan.arms, (self.runs, self.plan.arms)
        whole = *np.empty((3, self.runs), np.int64), np.empty(self.runs)
        final = FinalStates._make(
            [*whole, *np.empty((2, *shape), np.int64), *np.empty((5, *shape))]
        )
        trial, run = new_trial(self.plan), new_single_run(self.policy, arms)
        state = self.plan, trial, run, self.truth, new_calendar(len(self.truth.shifts))
        places = np.arange(self.first, self.first + self.runs)
        answer = _run_trials(
            *by_reference(*state),
            self.policy.block_spec.fresh_arm,
            np.uint64(self.seed),
            places if self.among is None else self.among[places],
            np.empty(1, np.uint64),
            *by_reference(final),
            signals,
        )
        return final if finished(answer) else None
