"""Analysis of covariance on the patients' residuals, whatever the outcome.

Each outcome's score is the sum of one arm's residuals. Regressing those on the covariates, within
cells, takes out what a chance imbalance added, and the variance that the covariates explain.
"""

import math

from manchot._jit.compilation import inline
from manchot._jit.on_demand import on_demand
from manchot._jit.pointers import pointer_to
from manchot.trials.plan import PERIODS, SEEN, Trial, TrialPlan
from manchot.trials.scores.sums import Score, cell_of

_LEAST_FREEDOM = 10  # left over, for the regression to be trusted


@inline
def _column(plan: TrialPlan, trial: Trial, patient: int, column: int) -> float:
    """The covariates, and then the residual."""
    if column == plan.covariates:
        return float(trial.scratch.residuals[patient])
    return float(trial.patients.covariates[patient * plan.covariates + column])


@on_demand
def adjusted(plan: TrialPlan, trial: Trial, arm: int, other: int, score: Score) -> Score:
    last, width, patients = plan.covariates, plan.covariates + 1, trial.patients
    sums, products = trial.scratch.by_cell, trial.scratch.products
    imbalance, freedom = pointer_to(products, width * width), -last
    for place in range(trial.status[PERIODS] * plan.strata * (width + 1)):
        sums[place] = 0.0
    for place in range(width * (width + 1)):
        products[place] = 0.0
    for step in range(2):  # the cells' sums, then the products about their means
        for patient in range(trial.status[SEEN]):
            is_own = patients.arms[patient] == arm
            if math.isnan(patients.outcomes[patient]) or not (
                is_own or patients.arms[patient] == other
            ):
                continue
            cell = pointer_to(sums, cell_of(plan, trial, patient) * (width + 1))
            if step == 0:
                freedom += cell[width] > 0
                cell[width] += 1
                for row in range(width):
                    cell[row] += _column(plan, trial, patient, row)
                continue
            for row in range(width):
                centred = _column(plan, trial, patient, row) - cell[row] / cell[width]
                if is_own and row < last:
                    imbalance[row] += trial.scratch.weights[plan.periods[patient]] * centred
                for column in range(width):
                    products[row * width + column] += centred * _column(
                        plan, trial, patient, column
                    )
    before = products[last * width + last]
    if freedom < _LEAST_FREEDOM or before < 1e-12:
        return score
    for pivot in range(last):  # Gauss's elimination; covariates have a deviation of about 1
        size = products[pivot * width + pivot]
        for row in range(pivot + 1, width + 1 if size > 1e-9 * freedom else 0):
            factor = products[row * width + pivot] / size
            for column in range(pivot, width):
                products[row * width + column] -= factor * products[pivot * width + column]
    left = max(products[last * width + last] / before, 0.0)
    return Score(
        score.value + imbalance[last], score.variance * left, score.third * left**1.5, score.slope
    )
