"""Gittins indices: the sure reward for which one would give up an arm.

They are exact where a table is cheap. Elsewhere they come from `optimal.diffusion`, corrected for
whole pulls and for the posterior's skew.
"""

import functools
import math
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field

from manchot import optimal
from manchot._jit.compilation import Floats
from manchot._jit.pointers import round_up
from manchot.numerics.elementary import log
from manchot.numerics.families import Family, in_unit_interval
from manchot.optimal import diffusion, tables
from manchot.policies.base.bayesian import BayesianPolicy
from manchot.policies.base.block import Block
from manchot.policies.base.policy import Now, PlansAhead, Setting
from manchot.policies.base.ranges import SUB_GAUSSIAN

LONGEST_EXACT_HORIZON, LARGEST_EXACT_DISCOUNT, EXACT_PULLS = 200, 0.99, 100
_HORIZON_STEP = 50  # tables are shared between nearby horizons
_WITH_TABLES = (Family.BERNOULLI, Family.NORMAL)


class Belief(NamedTuple):
    pulls: float
    total: float
    mean: float
    deviation: float
    skew: float  # the Cornish–Fisher term's factor on z²
    width: float  # 1/√weight, where the weight is the pulls and the prior's
    log_weight: float


class _GittinsIndexPolicy(BayesianPolicy, PlansAhead):
    families, needs = SUB_GAUSSIAN, "its index is worked out for beta and normal posteriors"
    exact: bool = Field(True, description="use exact tables where they are cheap")

    def anticipate(self, arm: Belief, pending: float, now: Now) -> Belief:
        return self.summarised(arm.pulls + pending, arm.total + pending * arm.mean, now)

    def summarised(self, pulls: float, total: float, now: Now) -> Belief:
        if not in_unit_interval(now.family):
            weight = max(pulls, 1.0)
            _, mean, width, _ = self.posterior(weight, total, now)
            return Belief(pulls, total, mean, width, 0.0, width, log(weight))
        _, a, b, _ = self.posterior(pulls, total, now)
        mean, share = a / (a + b), 1 / (a + b + 1)
        deviation, skew = math.sqrt(mean * (1 - mean) * share), (1 - 2 * mean) * share * (1 / 3)
        return Belief(pulls, total, mean, deviation, skew, math.sqrt(share), log(a + b + 1))

    def deviations(self, arm: Belief, curve: diffusion.IndexCurve, ahead: float) -> float:
        root, logarithm = math.sqrt(ahead) * arm.width, math.log(ahead) - arm.log_weight
        z = diffusion.deviations(curve, root, logarithm)
        return max(z - diffusion.OVERSHOOT * arm.width, 0.0)

    def above_mean(self, arm: Belief, z: float) -> float:
        return arm.mean + z * (arm.deviation + z * arm.skew)

    def can_use_tables(self, setting: Setting) -> bool:
        # A pending pull counts as a fraction of a success, which no table holds.
        return self.exact and setting.family in _WITH_TABLES and not setting.delayed


class FiniteHorizonGittins(_GittinsIndexPolicy):
    """The undiscounted index, for a share `lookahead` of the rounds that are left.

    The index weighs an arm against one sure rival. With several rivals it explores too much, so
    the share is 1 for two arms, ½ for three and ⅓ for more.
    """

    name = "finite-horizon-gittins"
    lookahead: float | None = Field(None, gt=0, le=1, description="1 gives the textbook index")

    def resolve(self, setting: Setting) -> Self:
        planned = super().resolve(setting)
        lookahead = self.lookahead or 1 / min(max(setting.arms - 1, 1), 3)
        exact = self.can_use_tables(setting) and planned.horizon <= LONGEST_EXACT_HORIZON
        return planned.model_copy(update={"lookahead": lookahead, "exact": exact})

    def table(self, setting: Setting) -> Floats:
        if not self.exact:
            return super().table(setting)
        size = round_up(self.horizon, _HORIZON_STEP)
        return _finite_horizon_table(setting.family, size, self.alpha, self.beta)

    def per_round(self, now: Now) -> float:
        return float(np.ceil((self.lookahead or 1.0) * self.rounds_left(now)))

    def index(self, arm: Belief, now: Now) -> float:
        # Under a branch, the last sum rounds differently in vector code, and equal arms do not tie.
        z = self.deviations(arm, diffusion.FINITE_HORIZON, now.shared) if now.shared > 1 else 0.0
        return self.above_mean(arm, z)

    def index_in(self, block: Block, arm: Belief, now: Now) -> float:
        pulls, wins, left = int(arm.pulls), int(arm.total), int(now.shared)
        if not self.exact or now.t >= self.horizon:
            return self.index(arm, now)
        size = -(-self.horizon // _HORIZON_STEP) * _HORIZON_STEP
        if now.family == Family.NORMAL:
            return arm.mean + float(block.table[tables.triangle_place(pulls, left)])
        return float(block.table[tables.whittle_place(size, wins, pulls - wins, left)])


class Gittins(_GittinsIndexPolicy):
    """The index that is optimal when each round's reward is worth `discount` of the last's."""

    name = "gittins"
    discount: float | None = Field(None, gt=0, lt=1, description="about 1 − 7/horizon if absent")

    def resolve(self, setting: Setting) -> Self:
        planned = super().resolve(setting)
        span = max(planned.horizon / 7, 2)
        if 1 - 1 / span <= LARGEST_EXACT_DISCOUNT:
            span = 2 ** min(round(math.log2(span)), 6)  # so that nearby horizons share a table
        discount = self.discount or 1 - 1 / span
        exact = self.can_use_tables(setting) and discount <= LARGEST_EXACT_DISCOUNT
        return planned.model_copy(update={"discount": discount, "exact": exact})

    def needs_horizon(self) -> bool:
        return self.discount is None

    def table(self, setting: Setting) -> Floats:
        if not self.exact:
            return super().table(setting)
        return _discounted_table(setting.family, self.discount, self.alpha, self.beta)

    def index(self, arm: Belief, now: Now) -> float:
        ahead = -1 / math.log(self.discount or 0.0)
        return self.above_mean(arm, self.deviations(arm, diffusion.DISCOUNTED, ahead))

    def index_in(self, block: Block, arm: Belief, now: Now) -> float:
        pulls, wins = int(arm.pulls), int(arm.total)
        if not self.exact or pulls >= EXACT_PULLS:
            return self.index(arm, now)
        if now.family == Family.NORMAL:
            return arm.mean + float(block.table[pulls])
        return float(block.table[tables.triangle_place(wins, pulls - wins)])


@functools.lru_cache(16)
def _finite_horizon_table(family: Family, size: int, alpha: float, beta: float) -> Floats:
    if family == Family.BERNOULLI:
        return tables.whittle_table(size, alpha, beta)
    pulls, left = tables.triangle_states(size + 1)
    bonuses: Floats = optimal.whittle_normal(np.maximum(pulls, 1), np.maximum(left, 1))
    return bonuses


@functools.lru_cache(64)
def _discounted_table(family: Family, discount: float, alpha: float, beta: float) -> Floats:
    if family == Family.BERNOULLI:
        return tables.gittins_table(discount, EXACT_PULLS, alpha, beta)
    bonuses: Floats = optimal.gittins_normal(np.maximum(np.arange(EXACT_PULLS), 1), discount)
    return bonuses
