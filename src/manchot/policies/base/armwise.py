"""Policies that judge each arm by itself. They are written for one arm; the loops are here."""

import math
from typing import Any, ClassVar

from manchot._jit.compilation import vectorised
from manchot.errors import InputError
from manchot.numerics.bits import MASK_WIDTH, load_record, lowest_bit, nan_mask, store_record
from manchot.numerics.streams import Effort, derive, leave_open
from manchot.policies.base.block import MAX_LANES, OPEN_CELLS, Block, cell_key
from manchot.policies.base.policy import Now, Policy, Setting, focus

_NEEDED = {"fresh_arm": "now", "learn": "arm, reward, now", "index": "arm, now"}


class ArmwisePolicy(Policy):
    """Define `fresh_arm`, `learn` and `index`; the arm with the highest index is pulled."""

    index_is_steady: ClassVar[bool] = False  # it changes only when its arm is pulled

    def check_fits(self, setting: Setting) -> None:
        super().check_fits(setting)
        for name, parameters in _NEEDED.items():
            if getattr(type(self), name) is getattr(ArmwisePolicy, name):
                raise InputError(f"needs a method {name}(self, {parameters})")

    def learn(self, arm: Any, reward: float, now: Now) -> Any:
        """The arm's state after one more reward."""
        raise NotImplementedError

    def index(self, arm: Any, now: Now) -> float:
        """The arm's score. If it is NaN, it is asked for again with more `now.noise.effort`."""
        raise NotImplementedError

    def untried(self, arm: Any, now: Now) -> bool:
        """Whether the arm must be pulled before its index means anything."""
        return False

    def anticipate(self, arm: Any, pending: float, now: Now) -> Any:
        """The state to score while `pending` of the arm's rewards are on their way."""
        return arm

    def exploration(self, now: Now) -> float:
        """The chance of taking any arm at random."""
        return 0.0

    def per_round(self, now: Now) -> float:
        """A value that all arms need, computed once and offered as `now.shared`."""
        return 0.0

    def retries(self) -> bool:
        """Whether NaN is common enough that a vectorised second try pays."""
        return False

    def opens_with_each_arm(self, now: Now) -> bool:
        return bool(self.untried(self.fresh_arm(now), now)) and self.exploration(now) == 0

    def score(self, block: Block, now: Now) -> float:
        return self.score_each(block, now)

    @vectorised(width=32)
    def score_each(self, block: Block, now: Now) -> float:
        shared = self.per_round(now)
        unsettled = 0  # as wide as a score, which saves packing the comparisons' results
        for cell in range(block.cells):
            score = self.score_cell(block, cell, now, shared, Effort.QUICK)
            block.scores[cell] = score
            unsettled -= -1 if math.isnan(score) else 0
        if unsettled and not self.settle(block, now, shared):
            return math.nan
        return self.exploration(now)

    @vectorised(width=16)
    def score_plainly(self, block: Block, now: Now) -> float:
        """A `score_leaders` for an index that is never NaN, draws nothing and shares nothing.

        It need not look for untried arms, since the loop opens with each arm once.
        """
        for cell in range(block.cells):
            block.scores[cell] = self.index(self.arm_at(block, cell, now), now)
        return self.exploration(now)

    def settle(self, block: Block, now: Now, shared: float) -> bool:
        """Finish the few scores that the first pass left open."""
        start = 0
        while start < block.cells:
            count = 0
            while start < block.cells and count < OPEN_CELLS:
                mask = nan_mask(block.scores, start)
                while mask:
                    block.open_cells[count] = start + lowest_bit(mask)
                    mask, count = mask & (mask - 1), count + 1
                start += MASK_WIDTH
            retried = self.retries() and count > 1
            if retried:
                self.retry(block, count, now, shared)
            for place in range(count):
                cell = block.open_cells[place]
                score = block.scratch[place] if retried else math.nan
                if math.isnan(score):
                    score = self.score_cell(block, cell, now, shared, Effort.EXACT)
                if math.isnan(score):
                    return False
                block.scores[cell] = score
        return True

    @vectorised(width=8)
    def retry(self, block: Block, count: int, now: Now, shared: float) -> None:
        # Places past the count hold cells from earlier calls: redoing them is harmless.
        for place in range((count + 7) & -8):
            cell = block.open_cells[place]
            block.scratch[place] = self.score_cell(block, cell, now, shared, Effort.RETRY)

    def index_in(self, block: Block, arm: Any, now: Now) -> float:
        """For an index that reads `block.table`."""
        return self.index(arm, now)

    def score_cell(self, block: Block, cell: int, now: Now, shared: float, effort: Effort) -> float:
        now = focus(now, shared, cell_key(block, cell), effort)
        arm = self.arm_at(block, cell, now)
        pending = block.pending[cell] if now.delayed else 0.0
        seen = self.anticipate(arm, pending, now) if now.delayed else arm
        index = self.index_in(block, seen, now)
        index = math.nan if leave_open(now.noise, False) else index
        # An untried arm goes first, but takes no more than its share of the pending pulls.
        urgent = pending * now.arms <= now.pending if now.delayed else True
        return (math.inf if urgent else -math.inf) if self.untried(arm, now) else index

    def update(self, block: Block, now: Now) -> None:
        self.update_pulled(block, now)

    def update_pulled(self, block: Block, now: Now) -> None:
        # Scattering apart from the arithmetic lets the arithmetic vectorise.
        self.learn_each(block, now)
        self.scatter(block, now)

    @vectorised(width=8)
    def learn_each(self, block: Block, now: Now) -> None:
        for lane in range(min(block.lanes, MAX_LANES)):
            self.learn_lane(block, lane, block.reward[lane], now)

    @vectorised(width=1, unroll=4)
    def scatter(self, block: Block, now: Now) -> None:
        for lane in range(block.lanes):
            self.store_lane(block, lane, now)

    def learn_lane(self, block: Block, lane: int, reward: float, now: Now) -> Any:
        """The new state of the lane's pulled arm, which waits in the scratch for `store_lane`."""
        cell = block.pulled[lane]
        # Not the key of `index`, whose draw chose this arm and so is no longer a fair one.
        own = focus(now, 0.0, derive(cell_key(block, cell), 0), Effort.EXACT)
        arm = self.learn(self.arm_at(block, cell, now), reward, own)
        store_record(arm, block.scratch, lane, MAX_LANES)
        return arm

    def store_lane(self, block: Block, lane: int, now: Now) -> None:
        arm = load_record(self.fresh_arm(now), block.scratch, lane, MAX_LANES)
        store_record(arm, block.state, block.pulled[lane], block.stride)
