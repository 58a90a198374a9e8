"""Policies that are one formula in an arm's count, mean and variance."""

import math
from typing import NamedTuple

import numpy as np

from manchot._jit.compilation import inline
from manchot.numerics.elementary import per_count
from manchot.numerics.families import Family
from manchot.policies.base.armwise import ArmwisePolicy
from manchot.policies.base.policy import Now


class Arm(NamedTuple):
    """An arm's rewards so far, in standard units."""

    pulls: float
    total: float
    mean: float
    variance: float  # the mean squared deviation: divided by pulls, not pulls − 1
    width: float  # 1/√pulls, kept because a root and a division per arm per round cost most


@inline
def with_reward(arm: Arm, reward: float, family: Family) -> Arm:
    pulls, total = arm.pulls + 1, arm.total + reward
    # A true division, so that arms with equal records tie exactly.
    mean, weight = per_count(total, pulls), 1 / pulls
    variance = arm.variance + ((reward - arm.mean) * (reward - mean) - arm.variance) * weight
    if family == Family.BERNOULLI:
        variance = mean * (1 - mean)
    return Arm(pulls, total, mean, variance, math.sqrt(weight))


class IndexPolicy(ArmwisePolicy):
    """Pull each arm once, then the arm with the highest `index(arm, now)`.

    A pull whose reward is pending counts as if it had paid the arm's mean. That narrows the arm's
    bonus, so a batch is spread over the promising arms and not piled onto one.
    """

    def fresh_arm(self, now: Now) -> Arm:
        return Arm(0.0, 0.0, 0.0, 0.0, 0.0)

    def summarised(self, pulls: float, total: float, now: Now) -> Arm:
        """Counts do not tell the variance, so it is the family's own."""
        mean = total / pulls
        variances = {Family.NORMAL: 1.0, Family.POISSON: mean, Family.EXPONENTIAL: mean * mean}
        variance = variances.get(now.family, mean * (1 - mean))
        return Arm(pulls, total, mean, variance, math.sqrt(1 / pulls))

    def learn(self, arm: Arm, reward: float, now: Now) -> Arm:
        return with_reward(arm, reward, now.family)

    def untried(self, arm: Arm, now: Now) -> bool:
        return arm.pulls == 0

    def anticipate(self, arm: Arm, pending: float, now: Now) -> Arm:
        pulls = arm.pulls + pending
        return Arm(pulls, arm.mean * pulls, arm.mean, arm.variance, math.sqrt(1 / pulls))


@inline
def next_mean(mean: float, pulls: float, reward: float, family: Family) -> float:
    """Whole rewards have a whole total; recovering it makes equal records tie exactly."""
    total, whole = mean * pulls, float(np.rint(mean * pulls))
    always_whole = family == Family.BERNOULLI or family == Family.POISSON
    is_whole = always_whole or abs(total - whole) <= 4e-16 * whole
    return per_count((whole if is_whole else total) + reward, pulls + 1)


class Mean(NamedTuple):
    mean: float
    width: float  # 1/√pulls, and 0 before the first


@inline
def _pulls(arm: Mean) -> float:
    return float(np.rint(1 / (arm.width * arm.width))) if arm.width > 0 else 0.0


class MeanPolicy(ArmwisePolicy):
    """An `IndexPolicy` for formulas in the mean and the width alone.

    Moving an arm's fields in and out is most of such a policy's cost, so it keeps only those two.
    """

    def fresh_arm(self, now: Now) -> Mean:
        return Mean(0.0, 0.0)

    def summarised(self, pulls: float, total: float, now: Now) -> Mean:
        return Mean(total / pulls, math.sqrt(1 / pulls))

    def learn(self, arm: Mean, reward: float, now: Now) -> Mean:
        pulls = _pulls(arm)
        return Mean(next_mean(arm.mean, pulls, reward, now.family), math.sqrt(1 / (pulls + 1)))

    def untried(self, arm: Mean, now: Now) -> bool:
        return arm.width == 0

    def anticipate(self, arm: Mean, pending: float, now: Now) -> Mean:
        return Mean(arm.mean, math.sqrt(1 / (_pulls(arm) + pending)))
