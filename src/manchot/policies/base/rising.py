"""A shortcut to the highest index, for costly indices that never fall while an arm is not pulled.

A cell's last score is a lower bound on its index, and its index some rounds ahead is an upper
bound until then. Only a contender, whose upper bound reaches its lane's best score, can lead. In
most rounds there is none, and only the cell that was just pulled needs its index.
"""

import math
from typing import Any

from manchot._jit.compilation import Floats, inline, vectorised
from manchot.numerics.bits import MASK_WIDTH, lowest_bit, nan_mask, reinterpret, select
from manchot.numerics.families import Family
from manchot.numerics.lanes import higher
from manchot.numerics.streams import Effort
from manchot.policies.base.armwise import ArmwisePolicy
from manchot.policies.base.block import MAX_LANES, OPEN_CELLS, Block
from manchot.policies.base.policy import Now, Setting

MARGIN = 1e-6  # relative: ten times the error of the indices that are found by iteration
_WIDTH = 32
_UPPER_BOUNDS, _PULLED, _CONTENDERS = range(3)  # the steps of a round
# The cache holds each cell's upper bound, then these, the last of which has a value for each lane.
_EXPIRY, _LOG_EXPIRY, _SHARED_AT_EXPIRY, _LAST_PULLED = range(4)
# The scratch holds the open cells' indices, and then a hash table of cells whose indices are known.
_TABLE, _SLOTS = OPEN_CELLS + MASK_WIDTH, 61


class RisingIndexPolicy(ArmwisePolicy):
    """Its index follows from the arm's state and the time, and rises with the time.

    Errors may make it fall by less than `MARGIN`, but not move between two equal values.
    """

    def has_shortcut(self, setting: Setting) -> bool:
        """With normal rewards an index has a closed form, which costs less than its bounds."""
        return setting.family != Family.NORMAL

    def cache_rows(self, setting: Setting) -> int:
        return setting.arms + MASK_WIDTH if setting.leaders_only else 0  # `nan_mask` reads ahead

    @vectorised(width=1)
    def score_leaders(self, block: Block, now: Now) -> float:
        shared_now = self.per_round(now)
        # The steps are a loop so that the index is compiled once.
        for step in range(3):
            values, moment, shared = block.scores, now, shared_now
            if step == _UPPER_BOUNDS:
                expired = now.t >= block.cache[block.cells + _EXPIRY]
                if expired:
                    _renew_bounds(block, now.t)
                values, moment = block.cache, _at_expiry(block, now)
                if expired:
                    block.cache[block.cells + _SHARED_AT_EXPIRY] = self.per_round(moment)
                shared = block.cache[block.cells + _SHARED_AT_EXPIRY]
                listed, marked = 0 if expired else _list_abandoned(block), expired
            elif step == _PULLED:
                listed, marked = _list_pulled(block), False
            else:
                _mark_contenders(block.scores, block.cache, block.scratch, block.cells, block.lanes)
                listed, marked = 0, True
            if not self.fill_indices(block, values, listed, marked, moment, shared):
                return math.nan
        return self.exploration(now)

    @vectorised(width=1)
    def fill_indices(
        self, block: Block, values: Floats, count: int, marked: bool, now: Now, shared: float
    ) -> bool:
        """Put in `values` the indices of `count` open cells, and of any `marked` there by NaN."""
        start, has_table = 0 if marked else block.cells, False
        while count or start < block.cells:
            while start < block.cells and count < OPEN_CELLS:
                mask = nan_mask(values, start)
                while mask:
                    cell, mask = start + lowest_bit(mask), mask & (mask - 1)
                    if has_table:
                        arm = self.arm_at(block, cell, now)
                        known = int(block.scratch[_slot(arm)])
                        if self.arm_at(block, known, now) == arm:
                            values[cell] = values[known]
                            continue
                    block.open_cells[count] = cell
                    count += 1
                start += MASK_WIDTH
            self.index_open_cells(block, count, now, shared)
            # Contenders are seldom this many unless they tie, and equal arms can share an index.
            crowded = start < block.cells
            for slot in range(_SLOTS if crowded and not has_table else 0):
                block.scratch[_TABLE + slot] = block.open_cells[0]
            for place in range(count):
                cell, index = block.open_cells[place], block.scratch[place]
                if math.isnan(index):
                    index = self.score_cell(block, cell, now, shared, Effort.EXACT)
                    if math.isnan(index):
                        return False
                values[cell] = index
                if crowded:
                    block.scratch[_slot(self.arm_at(block, cell, now))] = cell
            count, has_table = 0, True
        return True

    @vectorised(width=_WIDTH)
    def index_open_cells(self, block: Block, count: int, now: Now, shared: float) -> None:
        # Places past the count hold cells from earlier calls: redoing them is harmless.
        for place in range((count + _WIDTH - 1) & -_WIDTH if count > 2 else count):
            cell = block.open_cells[place]
            block.scratch[place] = self.score_cell(block, cell, now, shared, Effort.QUICK)


@inline
def _slot(arm: Any) -> int:
    return _TABLE + int(reinterpret(sum(arm)) % _SLOTS)


@inline
def _at_expiry(block: Block, now: Now) -> Now:
    t, log_t = block.cache[block.cells + _EXPIRY], block.cache[block.cells + _LOG_EXPIRY]
    return Now(t, log_t, 0.0, now.arms, now.horizon, now.family, now.delayed, 0.0, now.noise)


@inline
@vectorised(width=8)
def _renew_bounds(block: Block, t: float) -> None:
    """Upper bounds that have expired are lower bounds. Mark every cell for a new one."""
    is_first = block.cache[block.cells + _EXPIRY] == 0
    for cell in range(block.cells):
        upper = block.cache[cell]
        block.scores[cell], block.cache[cell] = -math.inf if is_first else upper, math.nan
    # Renewals cost 1/length a round, and contenders about length/t.
    expiry = t + int(0.7 * math.sqrt(t)) + 4
    block.cache[block.cells + _EXPIRY] = expiry
    block.cache[block.cells + _LOG_EXPIRY] = math.log(expiry)


@inline
@vectorised(width=1)
def _list_abandoned(block: Block) -> int:
    """A cell needs no upper bound for as long as it is pulled in every round."""
    count = 0
    for lane in range(block.lanes):
        cell = int(block.cache[block.cells + _LAST_PULLED + lane])
        block.open_cells[count] = cell
        count += cell != block.pulled[lane]
    return count


@inline
@vectorised(width=1)
def _list_pulled(block: Block) -> int:
    for lane in range(block.lanes):
        cell = block.pulled[lane]
        block.open_cells[lane] = cell
        block.cache[block.cells + _LAST_PULLED + lane] = cell
        block.cache[cell] = -math.inf  # its score will be exact, so it is no contender
    return block.lanes


@inline
@vectorised(width=8)
def _mark_contenders(scores: Floats, uppers: Floats, best: Floats, cells: int, lanes: int) -> None:
    """Put NaN for the score of each cell that may lead, unless its two bounds are equal."""
    # With few lanes, a row holds several arms, so that it still fills the vector unit.
    width = min(MAX_LANES // lanes * lanes, cells)
    for column in range(width):
        best[column] = scores[column]
    for start in range(width, cells, width):
        for column in range(min(width, cells - start)):
            best[column] = higher(best[column], scores[start + column])
    if width > lanes:
        _share_within_lanes(best, width, lanes)
    for start in range(0, cells, width):
        for column in range(min(width, cells - start)):
            lower, upper = scores[start + column], uppers[start + column]
            contends = (upper + MARGIN * abs(upper) >= best[column]) & (upper != lower)
            scores[start + column] = select(contends, math.nan, lower)


@inline
@vectorised(width=1)
def _share_within_lanes(best: Floats, width: int, lanes: int) -> None:
    for lane in range(lanes):
        highest = -math.inf
        for column in range(lane, width, lanes):
            highest = best[column] if best[column] > highest else highest
        for column in range(lane, width, lanes):
            best[column] = highest
