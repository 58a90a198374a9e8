"""A real trial's patients so far, through the same look and allocation as a simulated one."""

from manchot._jit.compilation import Floats, Integers, Keys, inline, kernel
from manchot.engine.single_run import SingleRun
from manchot.trials.enrolment import enrol, open_arms, take_outcomes
from manchot.trials.look import begin, chance_within, hold_final_test, hold_look
from manchot.trials.plan import CONCLUSION, CONTROL, NONE, POLICY, SURVIVAL, Trial, TrialPlan
from manchot.trials.probabilities import comparable, exceeds, is_scored, rank
from manchot.trials.scores.comparison import tested_z
from manchot.trials.shares import allocate
from manchot.trials.simulation import restart_run

_BEST, _BETTER, _FUTILE, _EQUIVALENT, _Z = range(5)  # the columns of `figures`
EARLIER = 99  # in `Trial.left`


@inline
def _enrol_all(plan: TrialPlan, trial: Trial, run: SingleRun, patients: int) -> None:
    """Outcomes count from each look that has passed. The latest count now, as at a look."""
    enrolled = opening = 0
    for look in range(plan.look_count + 1):
        until = known = patients
        if look < plan.look_count and plan.enrolled[look] < until and plan.outcome != SURVIVAL:
            until, known = plan.enrolled[look], plan.looks[look]
        for patient in range(enrolled, until):
            if patient == opening:
                opening = open_arms(plan, trial, patient)
            if plan.rule == POLICY:
                allocate(plan, trial, run, look > 0, 0)  # for the propensity
            enrol(plan, trial, run, patient)
        take_outcomes(plan, trial, run, known)
        enrolled = until
        if known == patients:
            break


@kernel
def replay(
    plan: TrialPlan,
    trial: Trial,
    run: SingleRun,
    fresh_arm: Floats,
    key: Keys,
    patients: int,
    dropped: Integers,
    passed: Integers,
    control: int,
    looks: int,
    figures: Floats,
    shares: Floats,
) -> bool:
    """Hold the last of `looks` on `trial.patients`; fill figures[arm] and shares[stratum]."""
    begin(plan, trial)
    if plan.rule == POLICY:
        restart_run(run, fresh_arm, key)
    _enrol_all(plan, trial, run, patients)
    trial.status[CONTROL] = control
    for arm in dropped:
        trial.left[arm] = EARLIER
    for arm in passed:
        trial.passed[arm] = 1
    for arm in range(plan.arms):
        if (is_scored(plan, trial) or comparable(plan, trial)) and not trial.left[arm]:
            rank(plan, trial, is_scored(plan, trial))
            figures[arm, _BEST] = trial.best[arm]
            if control != NONE and arm != control:
                figures[arm, _BETTER] = exceeds(plan, trial, arm, control, 0.0)
                figures[arm, _Z] = tested_z(plan, trial, arm, control)
                if plan.futility.probability < 1:
                    margin = plan.futility.margin
                    figures[arm, _FUTILE] = 1 - exceeds(plan, trial, arm, control, margin)
                if plan.equivalence.probability < 1:
                    figures[arm, _EQUIVALENT] = chance_within(plan, trial, arm, control)
    if looks:
        hold_look(plan, trial, looks - 1)
    if looks == plan.look_count:
        hold_final_test(plan, trial)
    open_arms(plan, trial, patients)
    for stratum in range(0 if trial.status[CONCLUSION] else plan.strata):
        if not allocate(plan, trial, run, looks > 0, stratum):
            return False
        for arm in range(plan.arms):
            shares[stratum, arm] = trial.shares[arm]
    return True
