"""A design as plain numbers, and a trial's changing state, for the kernels.

Kernels always take higher as better, and normal outcomes in units of the design's sd. A cell holds
the patients of one period and one baseline stratum, and is numbered period × strata + stratum.
Kernels take these tuples `by_reference`.
"""

import contextlib
import enum
import math
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from manchot._jit.compilation import Floats, Integers
from manchot._jit.pointers import aligned_zeros
from manchot.engine.binding import BoundPolicy, bind
from manchot.engine.single_run import NO_POLICY
from manchot.errors import within
from manchot.execution.tasks import blaming
from manchot.inference.counts import CountTable
from manchot.numerics.best_arm import workspace_size
from manchot.policies.base.policy import Policy
from manchot.trials.boundaries import boundaries, level_per_arm
from manchot.trials.design import Design
from manchot.trials.duel import DUEL_SIZE
from manchot.trials.periods import adaptation_remedy, periods_of
from manchot.trials.sections import RULES, Margin

EQUAL, BLOCKED, THOMPSON, PLAY_THE_WINNER, MINIMISATION, POLICY = range(len(RULES) + 1)
OUTCOMES = "binary", "normal", "ordinal", "survival"
BINARY, NORMAL, ORDINAL, SURVIVAL = range(len(OUTCOMES))
NONE = -1  # no arm
GROWING, SQRT = -1.0, -1.0  # in place of a power, and of a control's share
# Places in `Trial.status`. The last two count the patients and periods that a look has seen.
CONTROL, CONCLUSION, WINNER, RANKED, SEEN, PERIODS = range(6)
WAITING = -1  # in `Trial.left`: the arm has yet to open
RATES = np.linspace(0, 1, 101)  # of success over all arms; other outcomes use the first
GRID = 1_024  # cells for the range of several arms


class Conclusion(enum.IntEnum):
    """Also why an arm left the trial: for superiority, another arm beat it."""

    INCONCLUSIVE = 0
    SUPERIORITY = 1
    EQUIVALENCE = 2
    FUTILITY = 3
    NON_INFERIORITY = 4


class Threshold(NamedTuple):
    probability: float  # 1 or more for a rule that is not used
    z: float
    margin: float
    any_control: bool


class TrialPlan(NamedTuple):
    arms: int
    outcome: int
    levels: int  # of an ordinal outcome
    sign: float  # −1 if lower is better
    control: int
    look_count: int
    period_count: int
    strata: int
    factors: int
    covariates: int
    always_scored: bool  # even within one period, posteriors of pooled counts would not do
    allocates_by_score: bool
    has_prior: bool
    weighs_periods: bool  # in tests, by their size and not by their information
    corrects_skew: bool
    has_boundaries: bool
    has_thresholds: bool  # on posterior probabilities
    test_margin: float  # the effect that tests take as their null
    final_z: float  # of a final score test, or infinity
    superiority: Threshold
    inferiority: Threshold  # on the chance of being worse
    equivalence: Threshold
    futility: Threshold
    rule: int
    power: float
    start: int
    control_share: float  # or 0
    looks: Integers
    enrolled: Integers
    periods: Integers  # of each patient
    inflation: Floats  # by which a test's z is divided, at each of `RATES`
    boundaries: Floats  # look × arms + arm
    futility_z: Floats  # per look
    factor_levels: Integers  # stratum × factors + factor: a number for each level of any factor
    # One value per arm:
    per_block: Floats  # its places in a block, or its weight under any rule that does not adapt
    opens: Integers
    prior_first: Floats  # α, or the mean
    prior_second: Floats  # β, or the precision
    minimum: Floats
    maximum: Floats
    fixed: Floats  # or NaN


class Patients(NamedTuple):
    """In order of enrolment."""

    arms: Integers
    strata: Integers
    outcomes: Floats  # NaN while pending, or if lost. A level's rank from 0, or the time followed
    events: Floats  # for survival: 1, or 0 if censored
    covariates: Floats  # patient × covariates + covariate
    propensities: Floats  # kept for a policy, which may weigh outcomes by them


class Scratch(NamedTuple):
    """Room for working out scores, and for drawing patients."""

    order: Integers  # for survival: the patients' keys, from the longest followed
    buckets: Integers
    block_ends: Integers  # as `Trial.places`, summed over the arms so far
    residuals: Floats  # per patient
    luck: Floats  # per patient, in simulation: see `draws.py`
    by_cell: Floats
    by_period: Floats
    weights: Floats  # per period
    products: Floats  # of the covariates and the residuals


class Trial(NamedTuple):
    status: Integers
    patients: Patients
    counts: CountTable  # of the outcomes so far; for survival, of the events
    by_cell: CountTable  # the row is cell × arms + arm
    by_level: Floats  # that row × levels + level
    places: Floats  # left in the block: stratum × arms + arm
    balance: Floats  # patients, for minimisation: a factor's level × arms + arm
    # One value per arm:
    left: Integers  # 0 while it is in the trial, then the `Conclusion` that removed it
    beaten_by: Integers  # the arm that replaced it as the control
    passed: Integers  # 1 once a score test has found for it
    assigned: Floats
    peak: Floats  # the highest ratio so far of its z to its boundary
    best: Floats  # P(best) among the arms in the trial
    shares: Floats
    pinned: Floats
    work: Floats
    grid: Floats
    duel: Floats  # see `duel.py`
    scratch: Scratch


def new_trial(plan: TrialPlan) -> Trial:
    arms, size, cells = plan.arms, len(plan.periods), plan.period_count * plan.strata

    def integers(*sizes: int) -> list[Integers]:
        return [each.view(np.int64) for each in aligned_zeros(*sizes)]

    patients = *integers(size, size), *aligned_zeros(size, size, size * plan.covariates, size)
    columns = plan.covariates + 2
    scratch = (
        *integers(size, 2 * size + 1, plan.strata * arms),
        *aligned_zeros(size, size, cells * max(columns, plan.levels, 4)),
        *aligned_zeros(4 * plan.period_count, plan.period_count, columns**2),
    )
    balance = (plan.factor_levels.max(initial=0) + 1) * arms
    return Trial._make(
        [
            *integers(PERIODS + 1),
            Patients._make(patients),
            *(CountTable(*aligned_zeros(*[rows] * 3)) for rows in (arms, arms * cells)),
            *aligned_zeros(cells * arms * plan.levels, plan.strata * arms, balance),
            *integers(arms, arms, arms),
            *aligned_zeros(*[arms] * 5, workspace_size(arms), arms * (GRID + 1), DUEL_SIZE),
            Scratch._make(scratch),
        ]
    )


class Scale(NamedTuple):
    """A kernel's value is (outcome − origin)/unit. The unit is negative if lower is better."""

    origin: float
    unit: float

    @classmethod
    def of(cls, design: Design, typical: float) -> "Scale":
        """`typical` is any outcome near the data, so that sums of squares keep their digits."""
        higher = design.better == "higher"
        if design.is_survival:
            return cls(0.0, 1.0)
        if design.outcome != "normal":
            return cls(0.0, 1.0) if higher else cls(len(design.levels or "01") - 1.0, -1.0)
        return cls(typical, (design.sd or 1.0) * (1 if higher else -1))


def _threshold(
    probability: float | None, margin: float = 0.0, any_control: bool = True
) -> Threshold:
    z = NormalDist().inv_cdf(probability) if probability and probability < 1 else math.inf
    return Threshold(probability or 2.0, z, margin, any_control)


def margin_of(design: Design, margin: float) -> float:
    """On the kernels' scale of effects: a rate, deviations, or the log of a ratio."""
    return margin / (design.sd or 1) if design.has_means else math.log(margin)


def _margin_rule(design: Design, rule: Margin | None) -> Threshold:
    if rule is None:
        return _threshold(None)
    return _threshold(
        rule.probability, margin_of(design, rule.margin), rule.against == "any-control"
    )


def _factor_levels(design: Design) -> Integers:
    sizes = [len(factor.levels or "x") for factor in design.strata.values()]
    firsts = np.cumsum([0, *sizes])[:-1]
    return np.array([firsts + levels for levels in np.ndindex(*sizes)], np.int64)


def _priors(design: Design, scale: Scale) -> list[Floats]:
    prior = design.prior
    if design.is_binary:
        pair = [np.array(prior.alpha or 1.0), np.array(prior.beta or 1.0)][:: int(scale.unit)]
    elif prior.mean and prior.sd:
        precision = (scale.unit / np.array(prior.sd)) ** 2
        pair = [(np.array(prior.mean) - scale.origin) / scale.unit, precision]
    else:
        pair = [np.zeros(1)] * 2
    return [np.full(len(design.arms), values, float) for values in pair]


def plan_of(design: Design, scale: Scale, patients: int = 0) -> TrialPlan:
    """With room for `patients`, if a real trial has more than its design."""
    stopping, allocation, arms = design.stopping, design.allocation, len(design.arms)
    periods = periods_of(design, max(patients, design.size))
    prior_first, prior_second = _priors(design, scale)
    is_flat = (np.r_[prior_first, prior_second] == design.is_binary).all()
    remedy = adaptation_remedy(design)
    factor_levels, futility_z = _factor_levels(design), np.full(len(design.looks), -math.inf)
    futility_z[:-1] = stopping.futility_z or -math.inf
    has_final_z = design.final_test and design.tests_by_score
    thresholds = (
        _threshold(stopping.superiority),
        _threshold(stopping.inferiority and 1 - stopping.inferiority),
        _margin_rule(design, stopping.equivalence),
        _margin_rule(design, stopping.futility),
    )
    return TrialPlan(
        arms,
        OUTCOMES.index(design.outcome),
        len(design.levels or ()),
        1.0 if design.better == "higher" else -1.0,
        NONE if design.control is None else design.arms.index(design.control),
        len(design.looks),
        int(periods[-1]) + 1,
        len(factor_levels),
        len(design.strata),
        len(design.covariates),
        design.always_scored,
        bool(design.opens or not design.has_means),
        not is_flat,
        remedy == "weights",
        bool(remedy) or design.is_uneven,
        stopping.spending is not None,
        any(each.probability < 1 for each in thresholds),
        -margin_of(design, design.non_inferiority) if design.non_inferiority else 0.0,
        -NormalDist().inv_cdf(level_per_arm(design)) if has_final_z else math.inf,
        *thresholds,
        POLICY if isinstance(allocation.rule, Policy) else RULES.index(allocation.rule),
        GROWING if allocation.power == "growing" else float(allocation.power),
        allocation.start,
        SQRT if allocation.control_share == "sqrt" else float(allocation.control_share or 0),
        np.array(design.looks, np.int64),
        np.array(design.enrolled(), np.int64),
        periods.astype(np.int64),
        np.ones(len(RATES)),
        boundaries(design).ravel(),
        futility_z,
        factor_levels.ravel(),
        np.array(design.ratio, float) * (design.block // sum(design.ratio)),
        design.per_arm(design.opens, 0).astype(np.int64),
        prior_first,
        prior_second,
        design.per_arm(allocation.minimum, 0),
        design.per_arm(allocation.maximum, 1),
        design.per_arm(allocation.fixed, math.nan),
    )


def policy_of(design: Design) -> BoundPolicy:
    rule = design.allocation.rule
    with within(f"policy '{rule}'"):
        return bind(rule, design.setting()) if isinstance(rule, Policy) else NO_POLICY


def blaming_policy(design: Design) -> contextlib.AbstractContextManager[None]:
    rule = design.allocation.rule
    return blaming(f"policy '{rule}'") if isinstance(rule, Policy) else contextlib.nullcontext()
