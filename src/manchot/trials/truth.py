"""A scenario as plain numbers, from which the kernels draw patients."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from manchot._jit.compilation import Floats, Integers
from manchot.errors import InputError
from manchot.trials.design import Design
from manchot.trials.plan import Scale
from manchot.trials.sections import Scenario


class Truth(NamedTuple):
    means: Floats  # per arm, higher being better: a mean, a log median or a log odds ratio
    shifts: Floats  # per patient
    cuts: Floats  # ordinal, at arm × (levels − 1) + level: the log-odds of no higher level
    mean_times: Floats  # survival, per arm
    time_factors: Floats  # survival, per patient
    interval: float  # between patients, or NaN
    delay: float
    dropout: float  # a hazard for survival, and else the chance of losing an outcome
    correlations: Floats  # the factors', then the covariates'
    unexplained: float  # the deviation that they leave, of 1
    level_counts: Integers  # per factor
    level_cuts: Floats  # each factor's in turn, as normal quantiles


def check_simulable(design: Design) -> None:
    """Analysis needs less of a design than simulation does."""
    if design.is_survival and not (design.accrual and design.scenarios):
        raise InputError("to be simulated, a survival design needs [accrual] and [scenarios]")
    for name, factor in design.strata.items():
        if factor.levels is None:
            raise InputError(
                f"to be simulated, the factor {name!r} needs its levels: under [strata], write"
                f" {name} = {{ levels = [...] }}"
            )


def cumulative_log_odds(design: Design, scenario: Scenario) -> Floats:
    """[arm, level], of that level or an earlier one in `design.levels`; the last is left out."""
    rows = np.array(scenario.probabilities)
    below = (rows.cumsum(axis=1) / rows.sum(axis=1, keepdims=True))[:, :-1]
    ratios = np.array(scenario.odds_ratios or [1.0] * len(design.arms))
    return np.asarray(special.logit(below.clip(1e-12, 1 - 1e-12)) - np.log(ratios)[:, None])


def _dropout(design: Design) -> float:
    if not (design.accrual and (dropout := design.accrual.dropout)):
        return 0.0
    if dropout.by is None:
        return dropout.probability
    hazard = -math.log1p(-dropout.probability) / dropout.by
    return hazard if design.is_survival else -math.expm1(-hazard * design.accrual.delay)


def truth_of(design: Design, scenario: Scenario, scale: Scale) -> Truth:
    sign, shifts = 1 if design.better == "higher" else -1, design.shifts(scenario)
    means, cuts, mean_times, time_factors = np.array(scenario.means), *np.zeros((3, 1))
    if design.is_survival:
        mean_times, time_factors = means / math.log(2), np.exp(shifts)
        means = sign * np.log(means)
    elif design.levels:
        cuts = sign * cumulative_log_odds(design, scenario)[:, ::sign]
        # Under proportional odds, any weights give the log odds ratios.
        below = special.expit(cuts).mean(axis=0)
        means = -np.average(cuts, axis=1, weights=below * (1 - below))
    else:
        means = (means - scale.origin) / scale.unit
    factors = list(design.strata.values())
    correlations = np.array([each.correlation for each in (*factors, *design.covariates.values())])
    shares = [np.array(each.shares or [1.0] * len(each.levels or ())) for each in factors]
    return Truth(
        means,
        shifts / scale.unit,
        cuts.ravel(),
        mean_times,
        time_factors,
        1 / design.accrual.rate if design.accrual else math.nan,
        design.accrual.delay if design.accrual else 0.0,
        _dropout(design),
        correlations,
        math.sqrt(1 - (correlations**2).sum()),
        np.array([len(each) for each in shares], np.int64),
        special.ndtri([cut for each in shares for cut in each.cumsum()[:-1] / each.sum()]),
    )
