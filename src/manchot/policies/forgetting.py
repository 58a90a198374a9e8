"""UCB and Thompson sampling on recent rewards, for arms that change.

The UCB forms are Garivier and Moulines's (2011), but the default size of the bonus is not. Their
constant ξ is c² for the window and c²/4 for the discount. At ξ = 0.5 or 0.6, both lose more than
at c = 0.5 when arms change abruptly or drift. Their regret bounds are not claimed for c = 0.5.
"""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field

from manchot._jit.compilation import Floats, Integers
from manchot.errors import InputError
from manchot.inference.counts import ArmCounts
from manchot.policies.base.armwise import ArmwisePolicy
from manchot.policies.base.bayesian import Counting
from manchot.policies.base.block import Block
from manchot.policies.base.policy import Now, Policy, Setting
from manchot.policies.base.ranges import NEEDS_SCALE, SUB_GAUSSIAN, reward_range
from manchot.policies.thompson import Thompson

_NEGLIGIBLE = 1e-100  # flushed to 0, because subnormal numbers are very slow


class _Windowed(ArmwisePolicy):
    """The memory holds a count of rewards, then a ring of (arm, reward)."""

    window: int = Field(1_000, ge=1, le=10**6, description="how many of the latest rewards count")

    def check_fits(self, setting: Setting) -> None:
        super().check_fits(setting)
        if self.window < setting.arms:
            raise InputError(f"needs a window of at least {setting.arms}, the number of arms")

    def is_sound(self, learnt: Mapping[str, Any]) -> bool:
        memory, arms = learnt["memory"], len(learnt["arms"])
        return 0 <= memory[0] < 2**53 and all(0 <= cell < arms for cell in memory[1::2])

    def takes_counts(self) -> bool:
        return False  # they would never leave the window

    def memory_rows(self, setting: Setting) -> int:
        return 1 + 2 * self.window

    def changed_cells(self, before: Floats, after: Floats) -> Integers | None:
        if not 0 <= after[0] - before[0] < self.window:
            return None
        arms = 1 + 2 * (np.arange(int(before[0]), int(after[0])) % self.window)
        return np.concatenate(([0], arms, arms + 1)) if arms.size else arms

    def remembered(self, now: Now) -> float:
        return min(now.t, self.window)

    def update(self, block: Block, now: Now) -> None:
        seen = int(block.memory[0])
        arms = (1 + 2 * (seen % self.window)) * block.lanes
        rewards = arms + block.lanes
        for lane in range(block.lanes if seen >= self.window else 0):
            cell = int(block.memory[arms + lane])
            old = self.arm_at(block, cell, now)
            total = old.total - block.memory[rewards + lane] if old.pulls > 1 else 0.0
            self.set_arm(block, cell, ArmCounts(old.pulls - 1, total))
        for lane in range(block.lanes):
            block.memory[arms + lane] = block.pulled[lane]
            block.memory[rewards + lane] = block.reward[lane]
        block.memory[0] = seen + 1
        self.update_pulled(block, now)


class _Discounted(ArmwisePolicy):
    discount: float = Field(0.999, gt=0, lt=1, description="each round's factor on past rewards")

    def remembered(self, now: Now) -> float:
        return (1 - math.pow(self.discount, now.t)) / (1 - self.discount)

    def update(self, block: Block, now: Now) -> None:
        for cell in range(block.cells):
            old = self.arm_at(block, cell, now)
            pulls, total = self.fade(old.pulls), self.fade(old.total)
            self.set_arm(block, cell, ArmCounts(pulls, total))
        self.update_pulled(block, now)

    def follows_from_counts(self) -> bool:
        return False

    def fade(self, value: float) -> float:
        return value * self.discount if abs(value) > _NEGLIGIBLE else 0.0


class _RecentUCB(Counting):
    families, needs = SUB_GAUSSIAN, NEEDS_SCALE
    c: float = Field(0.5, ge=0, description="the size of the bonus")

    def remembered(self, now: Now) -> float:
        """The weight of all the pulls that still count."""
        raise NotImplementedError

    def untried(self, arm: Any, now: Now) -> bool:
        return bool(arm.pulls == 0)

    def anticipate(self, arm: ArmCounts, pending: float, now: Now) -> ArmCounts:
        return ArmCounts(arm.pulls + pending, arm.total + pending * arm.total / arm.pulls)

    def per_round(self, now: Now) -> float:
        return self.c * reward_range(now) * math.sqrt(math.log(max(self.remembered(now), 1.0)))

    def index(self, arm: ArmCounts, now: Now) -> float:
        return (arm.total + now.shared * math.sqrt(arm.pulls)) / arm.pulls


class SlidingWindowUCB(_Windowed, _RecentUCB):
    """x̄ + c·b·√(ln min(t, window)/n) over the latest rewards, for rewards of range b."""

    name = "sliding-window-ucb"


class DiscountedUCB(_Discounted, _RecentUCB):
    """x̄ + c·b·√(ln Σn/n), where every count and sum is discounted each round."""

    name = "discounted-ucb"


class SlidingWindowThompson(_Windowed, Thompson):
    """Thompson sampling on the latest rewards."""

    name = "sliding-window-thompson"
    score_leaders = Policy.score_leaders  # Thompson's needs arms that change only when pulled


class DiscountedThompson(_Discounted, Thompson):
    """Thompson sampling with every count and sum discounted each round."""

    name = "discounted-thompson"
    score_leaders = Policy.score_leaders
