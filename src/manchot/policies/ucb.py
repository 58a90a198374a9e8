"""Upper confidence bounds with closed forms.

Auer, Cesa-Bianchi and Fischer (2002); UCB-V from Audibert, Munos and Szepesvári (2009).
"""

import math

from pydantic import Field

from manchot.numerics.families import UNIT_FAMILIES, Family
from manchot.policies.base.index import Arm, IndexPolicy, Mean, MeanPolicy
from manchot.policies.base.policy import Now
from manchot.policies.base.ranges import NEEDS_RANGE, NEEDS_SCALE, SUB_GAUSSIAN


class UCB1(MeanPolicy):
    """x̄ + c·√(ln t/n), with c = √2."""

    name = "ucb1"
    families, needs = SUB_GAUSSIAN, NEEDS_SCALE
    c: float = Field(math.sqrt(2), ge=0, description="the size of the bonus")
    score_leaders = MeanPolicy.score_plainly

    def index(self, arm: Mean, now: Now) -> float:
        return arm.mean + self.c * math.sqrt(now.log_t) * arm.width


class UCB1Tuned(IndexPolicy):
    """x̄ + √((ln t/n)·min(¼, s² + √(2 ln t/n)))."""

    name = "ucb1-tuned"
    families, needs = UNIT_FAMILIES, NEEDS_RANGE
    score_leaders = IndexPolicy.score_plainly

    def index(self, arm: Arm, now: Now) -> float:
        radius = math.sqrt(now.log_t) * arm.width
        return arm.mean + radius * math.sqrt(min(0.25, arm.variance + math.sqrt(2) * radius))


class UCB1Normal(IndexPolicy):
    """Any arm with n < ⌈8 ln t⌉ first; else x̄ + √(16·s²·ln(t − 1)/n), s² unbiased."""

    name = "ucb1-normal"
    families = frozenset({Family.NORMAL})
    needs = "its bonus rests on the distribution of a normal sample's variance"

    def index(self, arm: Arm, now: Now) -> float:
        bonus = math.sqrt(16 * math.log(now.t - 1) * arm.variance / (arm.pulls - 1))
        return math.inf if arm.pulls < max(2.0, 8 * now.log_t) else arm.mean + bonus


class UCBV(IndexPolicy):
    """x̄ + √(2s²E/n) + 3cE/n, with E = ζ·ln t."""

    name = "ucb-v"
    families, needs = UNIT_FAMILIES, NEEDS_RANGE
    c: float = Field(1.0, ge=0, description="the weight of the term in the range")
    zeta: float = Field(1.0, gt=0, description="how much to explore")

    def index(self, arm: Arm, now: Now) -> float:
        level = self.zeta * now.log_t * arm.width * arm.width
        return arm.mean + math.sqrt(2 * arm.variance * level) + 3 * self.c * level
