"""Mantel and Haenszel's score, for a difference of rates or of means."""

import math

from manchot._jit.compilation import inline
from manchot._jit.on_demand import on_demand
from manchot.trials.plan import BINARY, PERIODS, SEEN, Trial, TrialPlan
from manchot.trials.scores.sums import Score, add_score, permuted_third


@on_demand
def restricted_rate(own: float, wins: float, others: float, rivals: float, margin: float) -> float:
    """The likeliest rate of the arm if it exceeds the other's by the margin: a cubic's root."""
    rate, ratio, rival = wins / own, others / own, rivals / others
    a = 1 + ratio
    b = -(a + rate + ratio * rival + margin * (ratio + 2)) / (3 * a)
    c = (margin * margin + margin * (2 * rate + a) + rate + ratio * rival) / a
    d = -rate * margin * (1 + margin) / a
    v, u = b * b * b - b * c / 2 + d / 2, math.sqrt(max(b * b - c / 3, 1e-30))
    return 2 * u * math.cos((math.pi + math.acos(min(max(v / u**3, -1.0), 1.0))) / 3) - b


@inline
def _sums(
    plan: TrialPlan, trial: Trial, cell: int, arm: int, with_prior: bool
) -> tuple[float, float, float]:
    """A prior counts as so many more patients."""
    row, table = cell * plan.arms + arm, trial.by_cell
    patients, total, squares = table.pulls[row], table.total[row], table.squares[row]
    if not with_prior:
        return patients, total, squares
    first, second = plan.prior_first[arm], plan.prior_second[arm]
    if plan.outcome == BINARY:
        return patients + first + second, total + first, squares + first
    return patients + second, total + second * first, squares + second * (first * first + 1)


@on_demand
def add_scores(
    plan: TrialPlan, trial: Trial, arm: int, other: int, margin: float, with_prior: bool
) -> None:
    """The priors join the first cell that has both arms."""
    pulls = trial.by_cell.pulls
    for period in range(trial.status[PERIODS]):
        for cell in range(period * plan.strata, (period + 1) * plan.strata):
            if not (pulls[cell * plan.arms + arm] and pulls[cell * plan.arms + other]):
                continue
            own, total, squares = _sums(plan, trial, cell, arm, with_prior)
            others, rivals, rival_squares = _sums(plan, trial, cell, other, with_prior)
            size, with_prior = own + others, False
            weight, shifted = own * others / size, total - margin * own
            mean = (shifted + rivals) / size
            spread = squares - margin * (total + shifted) + rival_squares - size * mean * mean
            third = 0.0
            if plan.outcome == BINARY and margin:  # as Miettinen and Nurminen do
                p = restricted_rate(own, total, others, rivals, margin)
                q = p - margin
                spread = max(others * p * (1 - p) + own * q * (1 - q), 0.0)
                third = p * (1 - p) * (1 - 2 * p) / own**2 - q * (1 - q) * (1 - 2 * q) / others**2
                third *= weight**3
            elif plan.outcome == BINARY:
                third = permuted_third(own, others, spread * (1 - 2 * mean))
            variance = weight * spread / (size - 1)
            add_score(trial, period, Score(shifted - own * mean, variance, third, weight))
    for patient in range(trial.status[SEEN] if plan.covariates else 0):
        shift = margin * (trial.patients.arms[patient] == arm)
        trial.scratch.residuals[patient] = trial.patients.outcomes[patient] - shift
