"""Every user draws its channel from the same distribution (Lai, Jiang and Poor 2008)."""

import math
from typing import Any

from pydantic import Field

from manchot._jit.compilation import inline, kernel
from manchot.numerics.elementary import exp, log
from manchot.numerics.lanes import highest_per_lane
from manchot.policies.base.block import MAX_LANES, Block
from manchot.radio.contract import (
    AccessRule,
    Decide,
    Radios,
    RadioSetting,
    check_can_be_told,
    last_cell,
    tune_by_scores,
)

_OPTIMAL, _KNOWN, _SAMPLING, _AVAILABILITIES = range(4)  # places in `Radios.given`
_SENSED, _FREE, _TERM = range(3)  # rows of the memory
_LEVEL, _SUM, _COUNT = (row * MAX_LANES for row in range(3))  # rows of the scratch
_RAREST = 1e-12


@inline
def count_sensing(radios: Radios, block: Block) -> None:
    for lane in range(block.lanes):
        cell = last_cell(radios, block, lane)
        radios.memory[_SENSED * block.cells + cell] += 1
        radios.memory[_FREE * block.cells + cell] += radios.free[lane]


@inline
def estimate(radios: Radios, block: Block, cell: int) -> float:
    """One free slot is granted to each channel, so that none is written off."""
    free, sensed = radios.memory[_FREE * block.cells + cell], radios.memory[cell]
    return float((free + 1) / (sensed + 1))


@inline
def _term(availability: float, power: float) -> float:
    return exp(power * log(max(availability, _RAREST)))


@inline
def _fill_water(radios: Radios, block: Block) -> None:
    """p = max(0, 1 − w/level), with w = θ^(−1/(M−1)) and the level at which the p sum to 1.

    Channels with w above the level drop out, which lowers it, until none does.
    """
    terms, scratch = _TERM * block.cells, block.scratch
    for lane in range(block.lanes):
        scratch[_LEVEL + lane] = math.inf
    falling = True
    while falling:
        for lane in range(block.lanes):
            scratch[_SUM + lane] = scratch[_COUNT + lane] = 0
        for channel in range(block.arms):
            for lane in range(block.lanes):
                term = radios.memory[terms + channel * block.lanes + lane]
                used = term < scratch[_LEVEL + lane]
                scratch[_SUM + lane] += term if used else 0.0
                scratch[_COUNT + lane] += used
        falling = False
        for lane in range(block.lanes):
            level = scratch[_SUM + lane] / (scratch[_COUNT + lane] - 1)
            falling |= level < scratch[_LEVEL + lane]
            scratch[_LEVEL + lane] = min(level, scratch[_LEVEL + lane])
    for channel in range(block.arms):
        for lane in range(block.lanes):
            cell = channel * block.lanes + lane
            block.scores[cell] = max(scratch[_LEVEL + lane] - radios.memory[terms + cell], 0.0)


@inline
def _sample_neglected(radios: Radios, block: Block, t: int) -> None:
    """A channel sensed fewer than `sampling` × ln t times, or never, goes first."""
    least = max(radios.given[_SAMPLING] * math.log(t + 1), 1.0)
    for lane in range(block.lanes):
        block.scratch[lane] = 0
    for channel in range(block.arms):
        for lane in range(block.lanes):
            block.scratch[lane] += radios.memory[channel * block.lanes + lane] < least
    for channel in range(block.arms):
        for lane in range(block.lanes):
            cell = channel * block.lanes + lane
            neglected = 1.0 if radios.memory[cell] < least else 0.0
            block.scores[cell] = neglected if block.scratch[lane] else block.scores[cell]


@kernel
def _draw(radios: Radios, block: Block, t: int) -> bool:
    optimal, known = radios.given[_OPTIMAL] > 0, radios.given[_KNOWN] > 0
    shared, terms = optimal and radios.users > 1, _TERM * block.cells
    power = -1 / (radios.users - 1) if shared else 1.0
    if t == 0:
        for cell in range(block.cells):
            start = radios.given[_AVAILABILITIES + cell // block.lanes] if known else 1.0
            radios.memory[terms + cell] = _term(start, power)
    elif not known:
        count_sensing(radios, block)
        for lane in range(block.lanes):
            block.scratch[lane] = estimate(radios, block, last_cell(radios, block, lane))
        for lane in range(block.lanes if shared else 0):
            block.scratch[lane] = _term(block.scratch[lane], power)
        for lane in range(block.lanes):
            radios.memory[terms + last_cell(radios, block, lane)] = block.scratch[lane]
    if t == 0 or not known:
        if shared:
            _fill_water(radios, block)
        else:
            for cell in range(block.cells):
                block.scores[cell] = radios.memory[terms + cell]
        if optimal and not shared:  # alone, a user takes the best channel
            highest_per_lane(block.scores, block.arms, block.lanes, block.scratch)
            for channel in range(block.arms):
                for lane in range(block.lanes):
                    cell = channel * block.lanes + lane
                    block.scores[cell] = block.scores[cell] == block.scratch[lane]
        if not known:
            _sample_neglected(radios, block, t)
    tune_by_scores(radios, block, t, 0.0, True)
    return True


class _Drawing(AccessRule):
    memory_rows = 3
    known: bool = False
    """Whether users know each channel's chance of being free."""
    sampling: float = Field(2.0, ge=0, le=10**6)
    """A channel that was sensed fewer than this many times ln t goes first."""

    def kernel(self) -> Decide:
        return _draw

    def given(self, setting: RadioSetting) -> Any:
        told = setting.availabilities if self.known else ()
        return [isinstance(self, Symmetric), self.known, self.sampling, *told]

    def check_fits(self, setting: RadioSetting) -> None:
        if self.known:
            check_can_be_told(setting)


class Symmetric(_Drawing):
    """The p that maximises Σ θ(1 − (1 − p)^M): max(0, 1 − (λ/Mθ)^(1/(M−1)))."""

    name = "symmetric"


class Competitive(_Drawing):
    """p = θ/Σθ, where many selfish users settle."""

    name = "competitive"
