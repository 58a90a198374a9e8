"""Operating characteristics: a design's figures under one scenario, from its final states."""

import math
from typing import Any

import numpy as np
from scipy import special

from manchot._jit.compilation import Floats
from manchot.trials.design import Design
from manchot.trials.final_test import significant
from manchot.trials.plan import NONE, Conclusion, Scale, TrialPlan
from manchot.trials.probabilities import arm_posterior, noise_of
from manchot.trials.simulation import FinalStates
from manchot.trials.truth import Truth

LEVEL = 0.95
SIZE_QUANTILES = {"patients_q05": 0.05, "patients_median": 0.5, "patients_q95": 0.95}


def as_tested(plan: TrialPlan, truth: Truth) -> Floats:
    """The true means, with the control's lowered by a margin of non-inferiority."""
    if not plan.test_margin:
        return truth.means
    lowered = truth.means + plan.test_margin * (np.arange(plan.arms) == plan.control)
    lowered[abs(lowered - lowered[plan.control]) < 1e-6] = lowered[plan.control]
    return np.asarray(lowered)


def sole_best(means: Floats) -> int | None:
    leaders = np.flatnonzero(means == means.max())
    return int(leaders[0]) if len(leaders) == 1 else None


def weighted_mean(
    values: Any, weights: Floats, exact: bool = False
) -> tuple[float | None, float | None]:
    """With its standard error, over the final states in which it is a number."""
    values = np.asarray(values, float)
    if not (known := ~np.isnan(values)).all():
        values, weights = values[known], weights[known] / weights[known].sum()
    if not len(values):
        return None, None
    # A figure that never varies must not pick up the weights' rounding.
    mean = float(values[0] if values.min() == values.max() else (weights * values).sum())
    if exact or len(values) == 1:
        return mean, 0.0 if exact else None
    return mean, math.sqrt((weights * (values - mean) ** 2).sum() / (len(values) - 1))


class Characteristics:
    """`weights` are the final states' exact probabilities, or None for simulated trials."""

    def __init__(
        self,
        design: Design,
        plan: TrialPlan,
        scale: Scale,
        truth: Truth,
        final: FinalStates,
        weights: Floats | None,
    ) -> None:
        self._design, self._plan, self._scale = design, plan, scale
        self._truth, self._final = truth, final
        self.exact = weights is not None
        weights = np.ones(len(final.winner)) if weights is None else weights
        self._weights = weights / weights.sum()
        # [trial, arm]: found for by a test. A trial reaches its final test if no rule stops it
        self._tested = significant(design, final.counts()).T
        self._tested &= (final.conclusion == Conclusion.INCONCLUSIVE)[:, None]
        self._tested |= final.passed > 0
        self._sizes = final.patients.sum(axis=1).astype(int)
        self._best, self._target = sole_best(truth.means), sole_best(as_tested(plan, truth))

    def _mean(self, values: Any) -> tuple[float | None, float | None]:
        return weighted_mean(values, self._weights, self.exact)

    def _figure(self, name: str, values: Any) -> dict[str, Any]:
        mean, error = (None, None) if values is None else self._mean(values)
        return {name: mean, f"{name}_se": error}

    def _per_arm(self, name: str, values: Any) -> dict[str, Any]:
        if values is None:
            return self._figure(name, None)
        means, errors = zip(*map(self._mean, values.T), strict=True)
        both = {name: means, f"{name}_se": errors}
        return {key: dict(zip(self._design.arms, both[key], strict=True)) for key in both}

    def false_claims(self) -> Any:
        """Whether each trial claims that an arm is better when it is not."""
        final, means, tested = self._final, self._truth.means, self._tested
        false = ~np.isin(final.winner, [NONE, NONE if self._best is None else self._best])
        false |= ((final.beaten_by != NONE) & (means[final.beaten_by] <= means)).any(axis=1)
        lowered = as_tested(self._plan, self._truth)
        return false | (tested & (lowered <= lowered[self._plan.control])).any(axis=1)

    def claims(self) -> dict[str, Any]:
        final, tested, control, target = self._final, self._tested, self._plan.control, self._target
        found = None if target is None else (final.winner == target) | tested[:, target]
        beaten = (final.beaten_by[:, control] != NONE) | tested.any(axis=1)
        return (
            self._figure("false_positives", self.false_claims())
            | self._figure("power", found)
            | self._figure("control_beaten", None if control == NONE else beaten)
        )

    def sizes(self) -> tuple[Any, Any]:
        """Each final number of patients, and its probability."""
        chances = np.bincount(self._sizes, self._weights)
        sizes = np.flatnonzero(chances)
        return sizes, chances[sizes]

    def _estimates(self) -> tuple[Floats, Floats, Floats]:
        """Each arm's observed mean, its error, and whether its interval covers the truth."""
        plan, counts, shifts = self._plan, self._final.counts(), self._truth.shifts
        mean_shifts = np.cumsum(shifts) / np.arange(1, len(shifts) + 1)
        truth = self._truth.means + mean_shifts[self._sizes - 1, None]
        below, noise = np.empty_like(truth), noise_of(plan, counts)
        with np.errstate(all="ignore"):
            means = (counts.total / counts.pulls).T
            for arm in range(plan.arms):
                # Not through `scipy.stats`, whose import would add a fifth to the command.
                _, first, second, freedom = arm_posterior(plan, counts, arm, noise)
                below[:, arm] = (
                    special.betainc(first, second, truth[:, arm].clip(0, 1))
                    if self._design.is_binary
                    else special.stdtr(freedom, (truth[:, arm] - first) / second)
                )
        covered = np.where(np.isnan(below), np.nan, abs(below - 0.5) <= LEVEL / 2)
        return means, (means - truth) * self._scale.unit, covered

    def figures(self) -> dict[str, Any]:
        final, truth, binary = self._final, self._truth.means, self._design.is_binary
        figures = self.claims()
        shown = Conclusion.NON_INFERIORITY if self._plan.test_margin else Conclusion.SUPERIORITY
        ends = np.where(self._tested.any(axis=1), shown, final.conclusion)
        for conclusion in Conclusion:
            figures |= self._figure(conclusion.name.lower(), ends == conclusion)
        figures |= self._figure("patients", self._sizes)
        sizes, chances = self.sizes()
        for name, order in SIZE_QUANTILES.items():
            figures[name] = int(sizes[np.searchsorted(chances.cumsum(), order - 1e-12)])
        total, is_best = final.total.sum(axis=1), truth == truth.max()
        on_best, on_worse = final.patients[:, is_best], final.patients[:, ~is_best]
        differ = not is_best.all()
        errors = covered = leader = mean_outcome = None
        known = final.outcomes.sum(axis=1)
        if self._design.has_means:
            means, errors, covered = self._estimates()
            highest = np.nan_to_num(means, nan=-np.inf).argmax(axis=1)
            leader = np.arange(len(means)), np.where(final.winner == NONE, highest, final.winner)
            with np.errstate(invalid="ignore"):
                mean_outcome = self._scale.origin + self._scale.unit * total / known
        for name, values in {
            "events": total if self._design.is_survival else None,
            "duration": final.duration if self._design.accrual else None,
            "successes": total if binary else None,
            "failures": known - total if binary else None,
            "mean_outcome": mean_outcome,
            "best_arm_share": on_best.sum(axis=1) / self._sizes if differ else None,
            "worse_arm_gets_more": on_worse.max(axis=1) > on_best.max(axis=1) if differ else None,
            "leader_bias": None if errors is None else errors[leader],
            "leader_coverage": None if covered is None else covered[leader],
        }.items():
            figures |= self._figure(name, values)
        won = final.winner[:, None] == np.arange(len(truth))
        figures |= self._per_arm("patients_per_arm", final.patients)
        figures |= self._per_arm("successes_per_arm", final.total if binary else None)
        figures |= self._per_arm("superior_per_arm", won | self._tested)
        figures |= self._per_arm("bias_per_arm", errors)
        figures |= self._per_arm("coverage_per_arm", covered)
        figures["sample_size"] = {"patients": sizes.tolist(), "probability": chances.tolist()}
        return figures
