"""The first rule with logarithmic regret (Lai and Robbins 1985)."""

from typing import Self

from pydantic import Field

from manchot.errors import InputError
from manchot.numerics.bits import select
from manchot.numerics.divergence import upper_mean
from manchot.policies.base.block import Block
from manchot.policies.base.index import Arm, IndexPolicy
from manchot.policies.base.policy import Now, Setting
from manchot.policies.base.weights import find_highest

_CHALLENGER_WINS = 1e300  # above every mean, below an untried arm
_TOO_FEW_PULLS = -1e300


class LaiRobbins(IndexPolicy):
    """Arms take turns to challenge the leader, and are pulled if their KL bound reaches its mean.

    The leader has the best mean among the arms with at least δ·t pulls.
    """

    name = "lai-robbins"
    delta: float | None = Field(None, gt=0, description="below 1/K; 1/(2K) if absent")

    def resolve(self, setting: Setting) -> Self:
        if self.delta is not None and self.delta * setting.arms >= 1:
            raise InputError(f"needs delta below 1/{setting.arms} with {setting.arms} arms")
        return self.model_copy(update={"delta": self.delta or 0.0})

    def index(self, arm: Arm, now: Now) -> float:
        share = self.delta or 0.5 / now.arms
        return arm.mean if arm.pulls >= share * now.t else _TOO_FEW_PULLS

    def score(self, block: Block, now: Now) -> float:
        exploration = self.score_each(block, now)
        find_highest(block)
        leader_mean = block.scratch
        first = int(now.t) % block.arms * block.lanes
        for lane in range(block.lanes):
            cell = first + lane
            challenger = self.arm_at(block, first + lane, now)
            pulls = challenger.pulls + block.pending[cell]
            bound = upper_mean(now.family, challenger.mean, now.log_t / pulls)
            wins = (challenger.pulls > 0) & (bound >= leader_mean[lane])
            block.scores[cell] = select(wins, _CHALLENGER_WINS, block.scores[cell])
        return exploration
