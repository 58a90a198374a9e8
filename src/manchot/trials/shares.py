"""The next patient's chance of each arm."""

import math

from manchot._jit.compilation import inline
from manchot._jit.on_demand import on_demand
from manchot._jit.pointers import pointer_to
from manchot._jit.references import by_value
from manchot.engine.single_run import CHANCES_HOLD, SingleRun, find_chances
from manchot.numerics.shares import share_out
from manchot.trials.look import arms_left
from manchot.trials.plan import (
    BLOCKED,
    CONTROL,
    EQUAL,
    GROWING,
    MINIMISATION,
    PLAY_THE_WINNER,
    POLICY,
    SQRT,
    THOMPSON,
    Trial,
    TrialPlan,
)
from manchot.trials.probabilities import comparable, is_scored, rank

MINIMISING_CHANCE = 0.8  # that minimisation picks an arm that helps the balance most


@on_demand
def _by_blocks(plan: TrialPlan, trial: Trial, stratum: int) -> None:
    """Each stratum has its own blocks. A real trial may have overdrawn an arm's places."""
    places, most, total = pointer_to(trial.places, stratum * plan.arms), -math.inf, 0.0
    for arm in range(plan.arms):
        most = most if trial.left[arm] else max(most, places[arm])
    if most <= 0:
        blocks = 1.0 if most == 0 else math.inf
        for arm in range(plan.arms if most else 0):
            if not trial.left[arm]:
                blocks = min(blocks, 1 + -places[arm] // plan.per_block[arm])
        for arm in range(plan.arms):
            places[arm] += blocks * plan.per_block[arm]
    for arm in range(plan.arms):
        trial.shares[arm] = 0.0 if trial.left[arm] else max(places[arm], 0.0)
        total += trial.shares[arm]
    for arm in range(plan.arms):
        trial.shares[arm] /= total


@on_demand
def _by_minimisation(plan: TrialPlan, trial: Trial, stratum: int) -> None:
    """Pocock and Simon's: favour the arms with fewest patients who share this one's levels."""
    least, tied, arms = math.inf, 0, arms_left(plan, trial)
    for arm in range(plan.arms):
        alike = math.inf if trial.left[arm] else 0.0
        for factor in range(plan.factors):
            level = plan.factor_levels[stratum * plan.factors + factor]
            alike += trial.balance[level * plan.arms + arm]
        tied = 1 if alike < least else tied + (alike == least)
        trial.shares[arm], least = alike, min(least, alike)
    favoured = 1.0 if tied == arms else max(MINIMISING_CHANCE, tied / arms)
    for arm in range(plan.arms):
        share = favoured / tied if trial.shares[arm] == least else (1 - favoured) / (arms - tied)
        trial.shares[arm] = 0.0 if trial.left[arm] else share


@on_demand
def _by_policy(plan: TrialPlan, trial: Trial, run: SingleRun) -> bool:
    for arm in range(plan.arms):
        if run.allowed[arm] != (not trial.left[arm]):
            run.allowed[arm], run.clock[CHANCES_HOLD] = not trial.left[arm], 0
    if not find_chances(by_value(run)):
        return False
    for arm in range(plan.arms):
        trial.shares[arm] = run.chances[arm]
    return True


@inline
def _weigh(plan: TrialPlan, trial: Trial, run: SingleRun, looked: bool) -> bool:
    patients = failures = 0.0
    for arm in range(plan.arms):
        patients += trial.assigned[arm]
        failures += trial.counts.pulls[arm] - trial.counts.total[arm]
        trial.shares[arm] = plan.per_block[arm] if plan.rule == EQUAL else 1.0
    if patients < plan.start:
        return True
    by_score = plan.allocates_by_score and is_scored(plan, trial)
    if plan.rule == THOMPSON and looked and (by_score or comparable(plan, trial)):
        rank(plan, trial, by_score)
        growing = (patients + 1) / (2 * plan.enrolled[plan.look_count - 1])
        for arm in range(plan.arms):
            trial.shares[arm] = trial.best[arm] ** (
                growing if plan.power == GROWING else plan.power
            )
    elif plan.rule == PLAY_THE_WINNER:
        for arm in range(plan.arms):
            others = failures - (trial.counts.pulls[arm] - trial.counts.total[arm])
            trial.shares[arm] += trial.counts.total[arm] + others / (plan.arms - 1)
    elif plan.rule == POLICY:
        return _by_policy(plan, trial, run)
    return True


@inline
def _pin_fixed(plan: TrialPlan, trial: Trial) -> None:
    for arm in range(plan.arms):
        trial.pinned[arm] = 0.0 if trial.left[arm] else plan.fixed[arm]
    if plan.control_share:
        root = 1 / (1 + math.sqrt(arms_left(plan, trial) - 1))
        trial.pinned[trial.status[CONTROL]] = (
            root if plan.control_share == SQRT else plan.control_share
        )


@on_demand
def within_limits(plan: TrialPlan, trial: Trial, run: SingleRun, looked: bool) -> bool:
    if not _weigh(plan, trial, run, looked):
        return False
    _pin_fixed(plan, trial)
    share_out(trial.shares, trial.pinned, plan.minimum, plan.maximum, plan.arms, 1.0)
    total = 0.0
    for arm in range(plan.arms):
        total += trial.shares[arm]
    for arm in range(plan.arms):  # once arms have left, the limits may no longer add up to 1
        even = (not trial.left[arm]) / arms_left(plan, trial) if not total else 0.0
        trial.shares[arm] = trial.shares[arm] / total if total else even
    return True


@inline
def allocate(plan: TrialPlan, trial: Trial, run: SingleRun, looked: bool, stratum: int) -> bool:
    """Fill `trial.shares`. False if a policy gave NaN. `looked` says that a look has been held."""
    if plan.rule == BLOCKED:
        _by_blocks(plan, trial, stratum)
    elif plan.rule == MINIMISATION:
        _by_minimisation(plan, trial, stratum)
    else:
        return within_limits(plan, trial, run, looked)
    return True
