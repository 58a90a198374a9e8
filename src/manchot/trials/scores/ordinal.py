"""The score of a proportional-odds model: Wilcoxon's in each cell, summed as by van Elteren."""

import math

from manchot._jit.on_demand import on_demand
from manchot._jit.pointers import pointer_to
from manchot.trials.plan import PERIODS, SEEN, Trial, TrialPlan
from manchot.trials.scores.sums import Score, add_score, cell_of, permuted_third


@on_demand
def add_scores(plan: TrialPlan, trial: Trial, arm: int, other: int, margin: float) -> None:
    """The margin is a log odds ratio, in which the score is taken to be linear."""
    ranks = trial.scratch.by_cell
    for cell in range(trial.status[PERIODS] * plan.strata):
        one, two = cell * plan.arms + arm, cell * plan.arms + other
        own, others = trial.by_cell.pulls[one], trial.by_cell.pulls[two]
        counts = pointer_to(trial.by_level, one * plan.levels)
        rivals = pointer_to(trial.by_level, two * plan.levels)
        size = own + others
        below = value = squares = cubes = 0.0
        for level in range(plan.levels):
            tied = counts[level] + rivals[level]
            rank = ranks[cell * plan.levels + level] = (2 * below + tied - size) / (size + 1)
            value, below = value + counts[level] * rank, below + tied
            squares, cubes = squares + tied * rank * rank, cubes + tied * rank * rank * rank
        if own and others:
            variance = own * others * squares / (size * (size - 1))
            third = permuted_third(own, others, cubes)
            score = Score(value - margin * variance, variance, third, variance)
            add_score(trial, cell // plan.strata, score)
    for patient in range(trial.status[SEEN] if plan.covariates else 0):
        if not math.isnan(trial.patients.outcomes[patient]):
            place = cell_of(plan, trial, patient) * plan.levels + int(
                trial.patients.outcomes[patient]
            )
            trial.scratch.residuals[patient] = ranks[place]
