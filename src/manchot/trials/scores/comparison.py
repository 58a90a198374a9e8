"""From the periods' scores to one z.

For estimates and probabilities, periods count by their information. A test cannot do that when
outcomes steer the allocation: an arm that trails by chance gets few patients, so its z stays where
it is. There, either each period counts by its size, which was fixed beforehand, as in Lehmacher and
Wassmer's inverse-normal method; or z is divided by an inflation that simulation has measured.
"""

import math

from manchot._jit.compilation import inline
from manchot._jit.on_demand import on_demand
from manchot.trials.plan import BINARY, ORDINAL, PERIODS, SURVIVAL, Trial, TrialPlan
from manchot.trials.scores import covariates, means, ordinal, survival
from manchot.trials.scores.sums import Score, period_score


@on_demand
def _weigh_by_size(plan: TrialPlan, trial: Trial, arm: int, other: int) -> float:
    """Returns the factor on the variance that stands for the periods that lack an arm."""
    table, opened = trial.by_cell, plan.periods[max(plan.opens[arm], plan.opens[other])]
    planned = used = 0.0
    for period in range(opened, trial.status[PERIODS]):
        pairs = patients = 0.0
        for cell in range(period * plan.strata, (period + 1) * plan.strata):
            own, others = table.pulls[cell * plan.arms + arm], table.pulls[cell * plan.arms + other]
            pairs += own * others / max(own + others, 1.0)
            for row in range(cell * plan.arms, (cell + 1) * plan.arms):
                patients += table.pulls[row]
        trial.scratch.weights[period] = math.sqrt(patients / pairs) if pairs else 0.0
        planned, used = planned + patients, used + (patients if pairs else 0.0)
    return planned / used if used else 1.0


@on_demand
def _score(
    plan: TrialPlan, trial: Trial, arm: int, other: int, margin: float, is_test: bool
) -> Score:
    periods, weights = trial.status[PERIODS], trial.scratch.weights
    for period in range(periods):
        weights[period] = 1.0
    for place in range(4 * periods):
        trial.scratch.by_period[place] = 0.0
    if plan.outcome == SURVIVAL:
        survival.add_scores(plan, trial, arm, other, margin)
    elif plan.outcome == ORDINAL:
        ordinal.add_scores(plan, trial, arm, other, margin)
    else:
        means.add_scores(plan, trial, arm, other, margin, plan.has_prior and not is_test)
    unused = _weigh_by_size(plan, trial, arm, other) if is_test and plan.weighs_periods else 1.0
    value = variance = third = slope = 0.0
    for period in range(periods):
        own, weight = period_score(trial, period), weights[period]
        value, slope = value + weight * own.value, slope + weight * own.slope
        variance, third = variance + weight**2 * own.variance, third + weight**3 * own.third
    score = Score(value, variance * unused, third, slope)
    return covariates.adjusted(plan, trial, arm, other, score) if plan.covariates else score


@inline
def effect_score(plan: TrialPlan, trial: Trial, arm: int, other: int, margin: float) -> Score:
    """With the priors, and with periods that count by their information."""
    return _score(plan, trial, arm, other, margin, False)


@inline
def _z(score: Score) -> float:
    return score.value / math.sqrt(score.variance) if score.variance > 1e-12 else 0.0


@inline
def effect_z(plan: TrialPlan, trial: Trial, arm: int, other: int, margin: float) -> float:
    return _z(effect_score(plan, trial, arm, other, margin))


@inline
def inflation_now(plan: TrialPlan, trial: Trial) -> float:
    successes = outcomes = 0.0
    for arm in range(plan.arms if plan.outcome == BINARY else 0):
        successes, outcomes = (
            successes + trial.counts.total[arm],
            outcomes + trial.counts.pulls[arm],
        )
    return float(plan.inflation[int(100 * successes / max(outcomes, 1.0) + 0.5)])


@on_demand
def tested_z(plan: TrialPlan, trial: Trial, arm: int, other: int) -> float:
    """What boundaries and the final test judge. It uses no prior."""
    score = _score(plan, trial, arm, other, plan.test_margin, True)
    z = _z(score)
    skew = score.third / score.variance**1.5 if plan.corrects_skew and z else 0.0
    if skew * z > 1e-6:  # Wilson and Hilferty's cube root, on the side of the longer tail
        corrected = 6 / skew * ((1 + skew * z / 2) ** (1 / 3) - 1) + skew / 6
        z = corrected if abs(corrected) < abs(z) else z
    return z / inflation_now(plan, trial)
