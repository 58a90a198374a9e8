"""The best possible policy for two Bernoulli arms, given their prior and the horizon."""

import functools
from typing import Self

import numpy as np

from manchot._jit.compilation import Floats
from manchot.errors import InputError, within
from manchot.inference.counts import ArmCounts
from manchot.numerics.bits import reinterpret
from manchot.numerics.families import Family
from manchot.optimal.two_arms import FIRST, SECOND, action_place, bayes_optimal_actions
from manchot.policies.base.bayesian import BayesianPolicy
from manchot.policies.base.block import Block
from manchot.policies.base.policy import Now, Setting


class BayesOptimal(BayesianPolicy):
    """The action that dynamic programming finds best. Its table takes horizon⁴/24 bytes."""

    name = "bayes-optimal"
    families, needs = frozenset({Family.BERNOULLI}), "it is solved over counts of successes"

    def resolve(self, setting: Setting) -> Self:
        if setting.arms != 2:
            raise InputError(f"is solved for two arms, not {setting.arms:,}")
        if setting.delayed:
            raise InputError("needs each reward before its next pull")
        return self

    def table(self, setting: Setting) -> Floats:
        with within("needs a shorter horizon:"):
            return _actions(setting.horizon, self.alpha, self.beta)

    def index(self, arm: ArmCounts, now: Now) -> float:
        return 0.0  # neither arm can be judged alone

    def score(self, block: Block, now: Now) -> float:
        for lane in range(block.lanes):
            one, two = self.arm_at(block, lane, now), self.arm_at(block, block.lanes + lane, now)
            place = action_place(
                int(one.total),
                int(one.pulls - one.total),
                int(two.total),
                int(two.pulls - two.total),
            )
            action = reinterpret(block.table[place >> 3]) >> 8 * (place & 7) & 0xFF
            block.scores[lane], block.scores[block.lanes + lane] = action != SECOND, action != FIRST
        return 0.0


@functools.lru_cache(1)
def _actions(horizon: int, alpha: float, beta: float) -> Floats:
    """Eight one-byte actions to a value."""
    return bayes_optimal_actions(horizon, alpha, beta).view(np.float64)
