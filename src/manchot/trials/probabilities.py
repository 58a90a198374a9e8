"""Posterior probabilities about a trial's arms.

A normal arm's mean has a Student posterior with the variance pooled over arms, to which the
design's sd adds the weight of two outcomes. Where pooled counts will not do, an effect is taken
as normal about its score.
"""

import math
from typing import Any

from manchot._jit.compilation import inline
from manchot._jit.on_demand import on_demand
from manchot.inference import conjugate
from manchot.inference.counts import CountTable, pooled_variance
from manchot.numerics import best_arm, curves
from manchot.numerics.families import Family
from manchot.numerics.margins import beta_exceeds
from manchot.trials.duel import CHANCE, MAX_STEPS, Shapes, advance_duel, start_duel
from manchot.trials.plan import BINARY, GRID, PERIODS, RANKED, Trial, TrialPlan
from manchot.trials.scores.comparison import effect_score, effect_z

_PRIOR_FREEDOM = 2.0
MIN_FOR_A_SCORE = 4.0  # outcomes of each kind
_VAGUE = 0.25  # the precision of an effect with no data, in deviations or log ratios
_REACH = 9.0  # posterior deviations


@inline
def normal_cdf(z: float) -> float:
    return math.erfc(-z / math.sqrt(2)) / 2


@inline
def is_scored(plan: TrialPlan, trial: Trial) -> bool:
    """Whether arms are compared by their scores. Within one period, pooling is safe, and exact."""
    return bool(plan.always_scored or trial.status[PERIODS] > 1)


@inline
def comparable(plan: TrialPlan, trial: Trial) -> bool:
    """A flat prior says nothing of an arm that has no outcome yet."""
    known = True
    for arm in range(plan.arms):
        known &= trial.left[arm] != 0 or trial.counts.pulls[arm] + plan.prior_second[arm] > 0
    return known


@inline
def noise_of(plan: TrialPlan, counts: CountTable) -> tuple[Any, Any]:
    """A normal outcome's variance, and its degrees of freedom. Arms that are compared share it."""
    return pooled_variance(counts, 0 if plan.outcome == BINARY else plan.arms, _PRIOR_FREEDOM)


@inline
def _beta(plan: TrialPlan, counts: CountTable, arm: int) -> conjugate.Posterior:
    first, second = plan.prior_first[arm], plan.prior_second[arm]
    return conjugate.posterior(
        Family.BERNOULLI, counts.pulls[arm], counts.total[arm], first, second
    )


@inline
def _student(plan: TrialPlan, counts: CountTable, arm: int, noise: Any) -> conjugate.Posterior:
    variance, freedom = noise
    mean, weight = plan.prior_first[arm], plan.prior_second[arm] * variance
    return conjugate.student(counts.pulls[arm], counts.total[arm], mean, weight, variance, freedom)


def arm_posterior(plan: TrialPlan, counts: CountTable, arm: int, noise: Any) -> conjugate.Posterior:
    """A row of `counts` may hold many trials."""
    return (
        _beta(plan, counts, arm) if plan.outcome == BINARY else _student(plan, counts, arm, noise)
    )


@on_demand
def _student_now(plan: TrialPlan, trial: Trial, arm: int) -> tuple[float, float, float]:
    """Its centre, scale and degrees of freedom."""
    own = _student(plan, trial.counts, arm, noise_of(plan, trial.counts))
    return own.first, own.second, own.freedom


@inline
def _moments(plan: TrialPlan, trial: Trial, arm: int) -> tuple[float, float, float]:
    """The posterior's centre and squared scale, and how much data its shape rests on."""
    if plan.outcome == BINARY:
        _, a, b, _ = _beta(plan, trial.counts, arm)
        return a / (a + b), a * b / ((a + b) * (a + b) * (a + b + 1)), min(a, b)
    centre, scale, freedom = _student_now(plan, trial, arm)
    return centre, scale * scale, freedom


@on_demand
def _student_curve(plan: TrialPlan, trial: Trial, arm: int) -> curves.Curve:
    centre, scale, freedom = _student_now(plan, trial, arm)
    return curves.student_curve(centre, scale, freedom)


@on_demand
def _curve(plan: TrialPlan, trial: Trial, arm: int) -> curves.Curve:
    if plan.outcome != BINARY:
        return _student_curve(plan, trial, arm)
    own = _beta(plan, trial.counts, arm)
    return curves.beta_curve(own.first, own.second)


@on_demand
def _place(trial: Trial, place: int, curve: curves.Curve) -> None:
    best_arm.place(trial.work, place, curve)


@on_demand
def _find_best(trial: Trial, count: int) -> None:
    best_arm.find_best(trial.work, count)


@on_demand
def _beta_exceeds(trial: Trial, one: curves.Curve, two: curves.Curve, margin: float) -> float:
    return beta_exceeds(trial.work, one, two, margin)


@on_demand
def _place_scores(plan: TrialPlan, trial: Trial) -> None:
    """Independent normal curves, with each arm's own effect and variance against the largest."""
    largest, pulls = -1, trial.counts.pulls
    for arm in range(plan.arms):
        if not trial.left[arm] and (largest < 0 or pulls[arm] > pulls[largest]):
            largest = arm
    effects, variances, shared = trial.best, trial.pinned, math.inf
    for arm in range(plan.arms):
        if not trial.left[arm] and arm != largest:
            value, variance, _, slope = effect_score(plan, trial, arm, largest, 0.0)
            scale = slope / variance if variance > 1e-12 else 0.0
            variances[arm] = 1 / (slope * scale + _VAGUE * (16 if plan.outcome == BINARY else 1))
            effects[arm] = value * scale * variances[arm]
            part = (pulls[arm] + 1) / (pulls[arm] + pulls[largest] + 2)
            shared = min(shared, variances[arm] * part)
    effects[largest], shared = 0.0, min(shared, 1 / _VAGUE)
    variances[largest], count = 2 * shared, 0
    for arm in range(plan.arms):
        if not trial.left[arm]:
            curve = curves.normal_curve(effects[arm], math.sqrt(variances[arm] - shared))
            _place(trial, count, curve)
            count += 1


@inline
def _shapes(plan: TrialPlan, trial: Trial) -> Shapes:
    """Of the first two arms' Beta posteriors."""
    one, two = _beta(plan, trial.counts, 0), _beta(plan, trial.counts, 1)
    return one.first, one.second, two.first, two.second


@on_demand
def _start_duel(plan: TrialPlan, trial: Trial) -> None:
    start_duel(trial.duel, _shapes(plan, trial), trial.best[0])


@on_demand
def _advance_duel(plan: TrialPlan, trial: Trial) -> bool:
    return advance_duel(trial.duel, _shapes(plan, trial))


@inline
def _is_duel(plan: TrialPlan, trial: Trial) -> bool:
    """Two binary arms, with looks that are close together."""
    is_frequent = plan.looks[plan.look_count - 1] <= MAX_STEPS * plan.look_count
    is_pair = plan.arms == 2 and not (trial.left[0] or trial.left[1])
    return bool(is_pair and plan.outcome == BINARY and is_frequent)


@on_demand
def rank(plan: TrialPlan, trial: Trial, by_score: bool) -> None:
    """Fill `trial.best`, unless it is up to date."""
    if trial.status[RANKED] == 1 + by_score:
        return
    trial.status[RANKED], is_duel = 1 + by_score, not by_score and _is_duel(plan, trial)
    if is_duel and _advance_duel(plan, trial):
        trial.best[0], trial.best[1] = trial.duel[CHANCE], 1 - trial.duel[CHANCE]
        return
    if by_score:
        _place_scores(plan, trial)
    count = 0
    for arm in range(plan.arms):
        if not trial.left[arm]:
            if not by_score:
                _place(trial, count, _curve(plan, trial, arm))
            count += 1
    _find_best(trial, count)
    for arm in range(plan.arms - 1, -1, -1):
        count -= not trial.left[arm]
        trial.best[arm] = 0.0 if trial.left[arm] else best_arm.chance(trial.work, count)
    if is_duel:
        _start_duel(plan, trial)


@on_demand
def exceeds(plan: TrialPlan, trial: Trial, arm: int, other: int, margin: float) -> float:
    """P(arm − other > margin)."""
    if is_scored(plan, trial):
        return normal_cdf(effect_z(plan, trial, arm, other, margin))
    one, two = _curve(plan, trial, arm), _curve(plan, trial, other)
    if plan.outcome == BINARY and margin:
        return _beta_exceeds(trial, one, two, margin)
    _place(trial, 0, curves.shifted(one, -margin))
    _place(trial, 1, two)
    _find_best(trial, 2)
    return best_arm.chance(trial.work, 0)


@inline
def safe_score(z: float, data: float) -> float:
    """A difference with a lower normal score has a probability below Φ(z), skew and all."""
    z = min(z, 3.0)
    return z - 0.05 - (1 + z * z) / (3 * math.sqrt(data))


@on_demand
def may_exceed(
    plan: TrialPlan, trial: Trial, arm: int, other: int, margin: float, z: float
) -> bool:
    """False only if `exceeds` is surely below Φ(z). It spares most of the integrals."""
    if z == math.inf or is_scored(plan, trial):
        return z < math.inf
    centre, variance, data = _moments(plan, trial, arm)
    rival, rival_variance, rival_data = _moments(plan, trial, other)
    score = (centre - rival - margin) / math.sqrt(variance + rival_variance)
    least = min(data, rival_data)
    return least < MIN_FOR_A_SCORE or score > safe_score(z, least)


@on_demand
def all_within(plan: TrialPlan, trial: Trial, margin: float) -> float:
    """P(no two arms in the trial differ by more than the margin), on a grid: within 0.001."""
    low, high = math.inf, -math.inf
    for arm in range(plan.arms):
        if not trial.left[arm]:
            centre, variance, _ = _moments(plan, trial, arm)
            low = min(low, centre - _REACH * math.sqrt(variance))
            high = max(high, centre + _REACH * math.sqrt(variance))
    low, high = (max(low, 0.0), min(high, 1.0)) if plan.outcome == BINARY else (low, high)
    step, total = (high - low) / GRID, 0.0
    for arm in range(plan.arms):
        if not trial.left[arm]:
            _tabulate(plan, trial, arm, low, step)
    for lowest in range(plan.arms):
        for cell in range(0 if trial.left[lowest] else GRID):
            chance = _below(trial, lowest, cell + 1.0) - _below(trial, lowest, cell + 0.0)
            for arm in range(plan.arms):
                if arm != lowest and not trial.left[arm]:
                    top = _below(trial, arm, cell + 0.5 + margin / step)
                    chance *= top - _below(trial, arm, cell + 0.5)
            total += chance
    return total


@inline
def _tabulate(plan: TrialPlan, trial: Trial, arm: int, low: float, step: float) -> None:
    """The arm's distribution function at the cells' edges, up to a factor."""
    first, curve = arm * (GRID + 1), _curve(plan, trial, arm)
    for cell in range(GRID):
        x = low + (cell + 0.5) * step
        if plan.outcome == BINARY:
            distance = (math.log(x / (1 - x)) - curve.mode) * curve.stretch
            density = math.exp(-curves.beta_fall(curve.a, curve.b, distance)) / (x * (1 - x))
        else:
            density = math.exp(-curves.student_fall(curve.a, (x - curve.mode) * curve.stretch))
        trial.grid[first + cell + 1] = trial.grid[first + cell] + density


@inline
def _below(trial: Trial, arm: int, position: float) -> float:
    first, cell = arm * (GRID + 1), int(min(position, GRID - 1.0))
    low, high = trial.grid[first + cell], trial.grid[first + cell + 1]
    return float((low + min(position - cell, 1.0) * (high - low)) / trial.grid[first + GRID])
