"""The indexed minimum empirical divergence (Honda and Takemura 2015)."""

import math

from manchot.numerics.bits import select
from manchot.numerics.divergence import divergence
from manchot.numerics.elementary import log
from manchot.policies.base.block import Block
from manchot.policies.base.index import Arm, IndexPolicy
from manchot.policies.base.policy import Now
from manchot.policies.base.weights import find_highest


class IMED(IndexPolicy):
    """The least n·KL(x̄, x̄*) + ln n, where x̄* is the best mean so far."""

    name = "imed"

    def index(self, arm: Arm, now: Now) -> float:
        return arm.mean

    def score(self, block: Block, now: Now) -> float:
        exploration = self.score_each(block, now)
        find_highest(block)
        for arm in range(block.arms):
            for lane in range(block.lanes):
                cell, best = arm * block.lanes + lane, block.scratch[lane]
                mean = block.scores[cell]  # infinite for an untried arm
                pulls = self.arm_at(block, cell, now).pulls + block.pending[cell]
                score = -pulls * divergence(now.family, mean, best) - log(pulls)
                block.scores[cell] = select((best < math.inf) & (mean > -math.inf), score, mean)
        return exploration
