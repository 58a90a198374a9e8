"""A shortcut to the highest of each lane's draws from Beta posteriors.

The arm that was pulled last usually leads again, and a lower bound on its draw is a bar that few
others could reach. Only those contenders are drawn, and none that is alone in its lane. Where too
many contend, as among equal arms, all are drawn, and the screen is not tried for a while.
"""

import math
from typing import Any

import numpy as np

from manchot._jit.compilation import Floats, compiled_as, inline, vectorised
from manchot._jit.pointers import pointer_to, viewed_as
from manchot.numerics.beta_bounds import BetaShape, bar_under, beta_shape, is_below
from manchot.numerics.bits import MASK_WIDTH, lowest_bit, nan_mask
from manchot.numerics.families import in_unit_interval
from manchot.numerics.streams import Effort, Noise
from manchot.policies.base.bayesian import BayesianPolicy
from manchot.policies.base.block import MAX_LANES, Block, cell_key, with_cells
from manchot.policies.base.policy import Now, Setting

f32 = np.float32
_MIN_LANES, _WIDTH = 8, 16  # the vector widths of loops over lanes, and over cells
_ALL = -1  # in place of a count of contenders
# In the cache's rows, of `block.stride` doubles: two times, each cell's shape in singles, a list of
# the contenders, and copies of their state and keys. `block.work` has their scores, then marks.
_SHAPES, _LIST, _STATE, _KEYS, _ROWS = 1, 3, 4, 6, 7
_RESUME, _SHAPES_DUE = 0, 1  # when to screen again; when only the pulled cells' shapes are stale
_BAR, _CONTENDERS, _NEW_SHAPES = (row * MAX_LANES for row in range(3))  # singles in the scratch


class ScreenedPolicy(BayesianPolicy):
    """For rewards from 0 to 1, its index is `beta_odds` of the posterior, and only pulls change it.

    A built-in subclass for which that is untrue sets `score_leaders = Policy.score_leaders`.
    """

    def cache_rows(self, setting: Setting) -> int:
        return _ROWS * (setting.arms + 2 * MASK_WIDTH // _MIN_LANES) * setting.leaders_only

    def work_size(self, setting: Setting) -> int:
        return 2 * (setting.arms * MAX_LANES + 2 * MASK_WIDTH) * setting.leaders_only

    def score_leaders(self, block: Block, now: Now) -> float:
        # A contender costs two or three cells' draws, and so does a lane's bar.
        limit = block.cells * 2 // 5 - block.lanes - _WIDTH
        fits = in_unit_interval(now.family) and block.lanes % _MIN_LANES == 0 and limit > 0
        count = _ALL
        if fits and now.t >= block.cache[_RESUME]:
            if now.t > 0:  # or no cell has been pulled
                self.update_shapes(block, now)
                _mark_contenders(block, now.noise)
                count = _list_contenders(block, limit)
            if count == _ALL:
                block.cache[_RESUME] = now.t + now.t / 64 + 4 * block.arms
        # One choice between two blocks, so that the sampler is compiled once, and vectorised.
        contenders = _copy_contenders(block, count)
        drawn = block if count < 0 else contenders
        self.draw_each(drawn, now)
        if not self.settle(drawn, now, 0.0):
            return math.nan
        _spread_scores(block, count)
        return 0.0

    @vectorised(width=_WIDTH)
    def draw_each(self, block: Block, now: Now) -> None:
        """The first pass of `score_each` in whole vectors, which even a single run then uses."""
        for cell in range(_in_whole_vectors(block.cells)):
            block.scores[cell] = self.score_cell(block, cell, now, 0.0, Effort.QUICK)
        _clear_padding(block.scores, block.cells)

    @vectorised(width=_WIDTH)
    def update_shapes(self, block: Block, now: Now) -> None:
        """Also set each lane's bar. The shapes of the pulled cells wait in the scratch."""
        notes = viewed_as(block.scratch, f32(0))
        for cell in range(0 if now.t == block.cache[_SHAPES_DUE] else block.cells & -_MIN_LANES):
            _store(self.shape_at(block, cell, now), _shapes(block), cell, block.stride)
        block.cache[_SHAPES_DUE] = now.t + 1
        for lane in range(min(block.lanes, MAX_LANES) & -_MIN_LANES):
            cell = block.pulled[lane]
            shape = self.shape_at(block, cell, now)
            _store(shape, notes, _NEW_SHAPES + lane, MAX_LANES)
            notes[_BAR + lane] = bar_under(shape, _noise(block, cell, now.noise))
            notes[_CONTENDERS + lane] = 0
        _scatter_shapes(block)

    def shape_at(self, block: Block, cell: int, now: Now) -> BetaShape:
        arm = self.arm_at(block, cell, now)
        posterior = self.posterior(arm.pulls, arm.total, now)
        return beta_shape(posterior.first, posterior.second)


@compiled_as(lambda cells: (cells + _WIDTH - 1) & -_WIDTH)
def _in_whole_vectors(cells: int) -> int:
    """Compiled loops read past the last cell, though not out of the block. Python's cannot."""
    return cells


@inline
@vectorised(width=1)
def _clear_padding(values: Floats, cells: int) -> None:
    for place in range(cells, _in_whole_vectors(cells)):
        values[place] = 0


@inline
def _noise(block: Block, cell: int, noise: Noise) -> Noise:
    return Noise(cell_key(block, cell), noise.round_key, Effort.QUICK)


@inline
def _shapes(block: Block) -> Any:
    return viewed_as(pointer_to(block.cache, _SHAPES * block.stride), f32(0))


@inline
def _marks(block: Block) -> Any:
    return viewed_as(pointer_to(block.work, block.stride), f32(0))


@inline
def _listed(block: Block) -> Any:
    return viewed_as(pointer_to(block.cache, _LIST * block.stride), np.int64(0))


@inline
def _load(values: Any, place: int, stride: int) -> BetaShape:
    return BetaShape(values[place], values[stride + place], values[2 * stride + place])


@inline
def _store(shape: BetaShape, values: Any, place: int, stride: int) -> None:
    values[place], values[stride + place], values[2 * stride + place] = shape


@inline
@vectorised(width=1, unroll=4)
def _scatter_shapes(block: Block) -> None:
    for lane in range(block.lanes):
        shape = _load(viewed_as(block.scratch, f32(0)), _NEW_SHAPES + lane, MAX_LANES)
        _store(shape, _shapes(block), block.pulled[lane], block.stride)


@inline
@vectorised(width=_WIDTH)
def _mark_contenders(block: Block, noise: Noise) -> None:
    """With NaN, and count them in each lane. The pulled cell is always among them."""
    notes, marks = viewed_as(block.scratch, f32(0)), _marks(block)
    lanes = min(block.lanes, MAX_LANES) & -_MIN_LANES
    for arm in range(block.arms):
        for lane in range(lanes):
            marks[arm * lanes + lane] = notes[_BAR + lane]
    _compare_with_bars(block, noise)
    _clear_padding(marks, block.cells)
    for arm in range(block.arms):
        for lane in range(lanes):
            notes[_CONTENDERS + lane] += f32(1) if math.isnan(marks[arm * lanes + lane]) else f32(0)
            block.scores[arm * lanes + lane] = 0  # odds are positive, so it loses to any


@inline
@vectorised(width=2 * _WIDTH)
def _compare_with_bars(block: Block, noise: Noise) -> None:
    marks = _marks(block)
    for cell in range(_in_whole_vectors(block.cells)):
        shape = _load(_shapes(block), cell, block.stride)
        loses = is_below(shape, marks[cell], _noise(block, cell, noise))
        marks[cell] = f32(0) if loses else f32(math.nan)


@inline
@vectorised(width=1)
def _list_contenders(block: Block, limit: int) -> int:
    """Their count, or `_ALL` above the limit. A pulled cell that is alone just scores 1."""
    notes, marks, listed = viewed_as(block.scratch, f32(0)), _marks(block), _listed(block)
    count = 0
    for lane in range(block.lanes):
        cell = block.pulled[lane]
        listed[count], marks[cell], block.scores[cell] = cell, f32(0), 1.0
        count += notes[_CONTENDERS + lane] > 1
    for start in range(0, block.cells, MASK_WIDTH):
        count = _append_cells(listed, count, start, nan_mask(marks, start))
        if count > limit:
            return _ALL
    return count


@inline
def _append_cells(listed: Any, count: int, start: int, mask: int) -> int:
    """Eight at a time, spare ones included: that costs less than a branch that is guessed wrong."""
    end, left = count, mask
    while left:
        end, left = end + 1, left & (left - 1)
    while True:
        for step in range(8):
            listed[count + step], mask = start + lowest_bit(mask), mask & (mask - 1)
        count += 8
        if not mask:
            return end


@inline
@vectorised(width=1, unroll=4)
def _copy_contenders(block: Block, count: int) -> Block:
    """A block of them alone."""
    stride, listed = block.stride, _listed(block)
    state = pointer_to(block.cache, _STATE * stride)
    keys = viewed_as(pointer_to(block.cache, _KEYS * stride), np.uint32(0))
    for place in range(count):
        cell = listed[place]
        state[place], state[stride + place] = block.state[cell], block.state[stride + cell]
        keys[place] = block.key_halves[cell]
        keys[count + place] = block.key_halves[block.cells + cell]
    return with_cells(block, count, state, block.work, keys)


@inline
@vectorised(width=1, unroll=4)
def _spread_scores(block: Block, count: int) -> None:
    for place in range(count):
        block.scores[_listed(block)[place]] = block.work[place]
