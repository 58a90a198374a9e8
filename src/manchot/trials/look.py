"""What happens at a look. Simulation, exact recursion and a real analysis all call `hold_look`."""

import math

from manchot._jit.compilation import inline
from manchot._jit.on_demand import on_demand
from manchot.inference.counts import clear
from manchot.trials.duel import end_duel
from manchot.trials.plan import (
    CONCLUSION,
    CONTROL,
    NONE,
    PERIODS,
    RANKED,
    SEEN,
    WAITING,
    WINNER,
    Conclusion,
    Threshold,
    Trial,
    TrialPlan,
)
from manchot.trials.probabilities import (
    all_within,
    comparable,
    exceeds,
    is_scored,
    may_exceed,
    rank,
)
from manchot.trials.scores.comparison import tested_z

_BEATEN, _EQUIVALENT, _FUTILE = (
    int(Conclusion[name]) for name in ("SUPERIORITY", "EQUIVALENCE", "FUTILITY")
)


@inline
def clear_balance(plan: TrialPlan, trial: Trial) -> None:
    for row in range(plan.strata * plan.arms):
        trial.places[row] = 0.0
    levels = plan.factor_levels[plan.strata * plan.factors - 1] + 1 if plan.factors else 0
    for row in range(levels * plan.arms):
        trial.balance[row] = 0.0


@on_demand
def begin(plan: TrialPlan, trial: Trial) -> None:
    trial.status[CONTROL], trial.status[WINNER] = plan.control, NONE
    trial.status[CONCLUSION] = trial.status[RANKED] = trial.status[SEEN] = 0
    trial.status[PERIODS] = 1
    for arm in range(plan.arms):
        trial.left[arm] = WAITING if plan.opens[arm] else 0
        trial.beaten_by[arm], trial.passed[arm], trial.assigned[arm] = NONE, 0, 0.0
        trial.peak[arm] = 0.0
    rows = plan.arms * plan.period_count * plan.strata
    clear(trial.counts, plan.arms)
    clear(trial.by_cell, rows)
    for row in range(rows * plan.levels):
        trial.by_level[row] = 0.0
    clear_balance(plan, trial)
    end_duel(trial.duel)


@inline
def arms_left(plan: TrialPlan, trial: Trial) -> int:
    count = 0
    for arm in range(plan.arms):
        count += not trial.left[arm]
    return count


@inline
def _drop(trial: Trial, arm: int, reason: int) -> None:
    trial.left[arm], trial.status[RANKED] = reason, 0


@inline
def _surely_exceeds(
    plan: TrialPlan, trial: Trial, arm: int, other: int, margin: float, needed: Threshold
) -> bool:
    possible = may_exceed(plan, trial, arm, other, margin, needed.z)
    return possible and exceeds(plan, trial, arm, other, margin) > needed.probability


@on_demand
def chance_within(plan: TrialPlan, trial: Trial, arm: int, other: int) -> float:
    margin = plan.equivalence.margin
    return 1 - exceeds(plan, trial, arm, other, margin) - exceeds(plan, trial, other, arm, margin)


@inline
def _may_be_equivalent(plan: TrialPlan, trial: Trial, arm: int, other: int) -> bool:
    margin, z = plan.equivalence.margin, plan.equivalence.z
    return may_exceed(plan, trial, arm, other, -margin, z) and may_exceed(
        plan, trial, other, arm, -margin, z
    )


@on_demand
def _against_control(plan: TrialPlan, trial: Trial) -> int:
    """Returns the last reason for which an arm left."""
    reason = _BEATEN
    while True:
        control, successor, highest = trial.status[CONTROL], NONE, plan.superiority.probability
        for arm in range(plan.arms):
            if arm == control or trial.left[arm]:
                continue
            if _surely_exceeds(plan, trial, control, arm, 0.0, plan.inferiority):
                _drop(trial, arm, _BEATEN)
            elif may_exceed(plan, trial, arm, control, 0.0, plan.superiority.z):
                chance = exceeds(plan, trial, arm, control, 0.0)
                successor, highest = (arm, chance) if chance > highest else (successor, highest)
        if successor == NONE:
            break
        _drop(trial, control, _BEATEN)
        trial.beaten_by[control] = trial.status[CONTROL] = successor
    is_first = control == plan.control
    for arm in range(plan.arms if is_first or plan.equivalence.any_control else 0):
        is_close = (
            arm != control and not trial.left[arm] and _may_be_equivalent(plan, trial, arm, control)
        )
        if is_close and chance_within(plan, trial, arm, control) > plan.equivalence.probability:
            reason = _EQUIVALENT
            _drop(trial, arm, reason)
    for arm in range(plan.arms if is_first or plan.futility.any_control else 0):
        is_rival = arm != control and not trial.left[arm]
        if is_rival and _surely_exceeds(
            plan, trial, control, arm, -plan.futility.margin, plan.futility
        ):
            reason = _FUTILE
            _drop(trial, arm, reason)
    return reason


@inline
def _test(plan: TrialPlan, trial: Trial, arm: int, boundary: float) -> bool:
    z = tested_z(plan, trial, arm, plan.control)
    trial.passed[arm], trial.peak[arm] = z > boundary, max(trial.peak[arm], z / boundary)
    return z > boundary


@inline
def _is_tested(plan: TrialPlan, trial: Trial, arm: int) -> bool:
    is_rival = arm != trial.status[CONTROL] and not trial.left[arm]
    return bool(is_rival and trial.counts.pulls[arm] > 0)


@on_demand
def _pass_boundaries(plan: TrialPlan, trial: Trial, look: int) -> None:
    for arm in range(plan.arms):
        boundary = plan.boundaries[look * plan.arms + arm]
        if (
            boundary < math.inf
            and _is_tested(plan, trial, arm)
            and _test(plan, trial, arm, boundary)
        ):
            _drop(trial, arm, _BEATEN)


@on_demand
def _drop_below_bound(plan: TrialPlan, trial: Trial, look: int) -> bool:
    """True if any arm left. The bound is for the first control."""
    bound, any_left = plan.futility_z[look], False
    for arm in range(0 if trial.left[plan.control] else plan.arms):
        if _is_tested(plan, trial, arm) and tested_z(plan, trial, arm, plan.control) < bound:
            any_left = True
            _drop(trial, arm, _FUTILE)
    return any_left


@on_demand
def _chance_best(plan: TrialPlan, trial: Trial, arm: int) -> tuple[float, float]:
    """P(best). Scores compare pairs, and so give only its lower and upper bounds."""
    if not is_scored(plan, trial):
        rank(plan, trial, False)
        return trial.best[arm], trial.best[arm]
    least = most = 1.0
    for other in range(plan.arms):
        if other != arm and not trial.left[other]:
            chance = exceeds(plan, trial, arm, other, 0.0)
            least, most = least - (1 - chance), min(most, chance)
    return least, most


@on_demand
def _all_equivalent(plan: TrialPlan, trial: Trial) -> bool:
    """The pairs bound the answer, and mostly settle it."""
    at_least, needed = 1.0, plan.equivalence.probability
    for arm in range(plan.arms):
        for other in range(arm):
            if not (trial.left[arm] or trial.left[other]):
                if not _may_be_equivalent(plan, trial, arm, other):
                    return False
                chance = chance_within(plan, trial, arm, other)
                if chance <= needed:
                    return False
                at_least -= 1 - chance
    if at_least > needed or is_scored(plan, trial):
        return at_least > needed
    return all_within(plan, trial, plan.equivalence.margin) > needed


@on_demand
def _among_all(plan: TrialPlan, trial: Trial) -> None:
    while plan.inferiority.probability < 1:
        inferior = 0  # a bit for each arm, since all are judged before any leaves
        for arm in range(plan.arms):
            needed = plan.inferiority.probability
            if not trial.left[arm] and 1 - _chance_best(plan, trial, arm)[1] > needed:
                inferior |= 1 << arm
        for arm in range(plan.arms):
            if inferior >> arm & 1 and arms_left(plan, trial) > 1:
                _drop(trial, arm, _BEATEN)
        if not inferior or arms_left(plan, trial) == 1:
            break
    for arm in range(plan.arms if plan.superiority.probability < 1 else 0):
        is_open = not trial.left[arm] and arms_left(plan, trial) > 1
        if is_open and _chance_best(plan, trial, arm)[0] > plan.superiority.probability:
            for other in range(plan.arms):
                if other != arm and not trial.left[other]:
                    _drop(trial, other, _BEATEN)
    may_be_equivalent = plan.equivalence.probability < 1 and arms_left(plan, trial) > 1
    if may_be_equivalent and _all_equivalent(plan, trial):
        trial.status[CONCLUSION] = _EQUIVALENT


@on_demand
def hold_look(plan: TrialPlan, trial: Trial, look: int) -> None:
    """Drop arms, and set the conclusion if the trial stops. All comparisons are strict."""
    trial.status[RANKED] = 0
    if not (is_scored(plan, trial) or comparable(plan, trial)):
        return
    reason = _BEATEN
    if plan.control == NONE:
        _among_all(plan, trial)
    else:
        if plan.has_boundaries:
            _pass_boundaries(plan, trial, look)
        if plan.has_thresholds:
            reason = _against_control(plan, trial)
        if plan.futility_z[look] > -math.inf and _drop_below_bound(plan, trial, look):
            reason = _FUTILE
    waiting = passed = 0
    for arm in range(plan.arms):
        waiting, passed = waiting + (trial.left[arm] == WAITING), passed + trial.passed[arm]
    if arms_left(plan, trial) == 1 and not waiting:
        trial.status[CONCLUSION] = _BEATEN if passed else reason
        for arm in range(plan.arms if reason == _BEATEN and not passed else 0):
            if not trial.left[arm]:
                trial.status[WINNER] = arm


@inline
def hold_final_test(plan: TrialPlan, trial: Trial) -> None:
    """After the last look, if no rule has stopped the trial and its final test is a score test."""
    if plan.final_z < math.inf:
        _test_all(plan, trial)


@on_demand
def _test_all(plan: TrialPlan, trial: Trial) -> None:
    for arm in range(plan.arms):
        if arm != plan.control and not trial.status[CONCLUSION]:
            _test(plan, trial, arm, plan.final_z)
