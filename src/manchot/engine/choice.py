"""From scores to a choice. Ties and exploration are settled here, for every policy.

Each arm gets a weight: its score under the proportional rule, and otherwise 1 if its score is the
highest. One arm is drawn by weight.
"""

import math
from typing import Any

import numpy as np

from manchot._jit import packs
from manchot._jit.compilation import Integers, inline, kernel, vectorised
from manchot._jit.packs import add_if_at_least, larger, spread
from manchot.numerics.bits import select
from manchot.numerics.floor import with_floor
from manchot.numerics.streams import derive
from manchot.policies.base.block import MAX_LANES, Block

PACK, _WIDE_PACK = 8, 16  # the wide one fills half of AVX2's registers
_wide_zeros, _zeros, _zero = packs.zeros(_WIDE_PACK), packs.zeros(PACK), packs.zeros(1)
_POSITION, _ARM = 0, MAX_LANES  # rows of the scratch
_TICKET_STEP = 2.0**-34  # the fractions of 2¹⁷ tickets sum to less than 1, and exactly
_ARMS_AT_A_TIME = 64
_SIGN_BITS = np.uint64(0x80000000_80000000)


@inline
def _words(block: Block, lane: int, t: int) -> tuple[int, int]:
    """Two numbers below 2³²: whether to explore, and which arm among those in the draw."""
    bits = np.int64(derive(block.lane_keys[lane], t) ^ _SIGN_BITS)
    return int(bits & 0xFFFFFFFF), int((bits >> 32) & 0xFFFFFFFF)


@inline
def _position(block: Block, lane: int, t: int) -> float:
    return _words(block, lane, t)[1] * 2.0**-32


@inline
def _scores(block: Block, arm: int, lane: int, zero: Any) -> Any:
    return packs.load(zero, block.scores, arm * block.lanes + lane)


@inline
def _add_weights(total: Any, scores: Any, highest: Any, zero: Any, proportional: bool) -> Any:
    if proportional:
        return total + larger(scores, zero)
    return add_if_at_least(total, spread(zero, 1.0), scores, highest)


@inline
@vectorised(width=PACK)
def _positions(block: Block, lane: int, width: int, zero: Any, t: int) -> Any:
    for offset in range(width):
        block.scratch[_POSITION + lane + offset] = _position(block, lane + offset, t)
    return packs.load(zero, block.scratch, _POSITION + lane)


@inline
@vectorised(width=1, unroll=2)
def highest_in_pack(block: Block, lane: int, zero: Any) -> Any:
    highest = spread(zero, -math.inf)
    for arm in range(block.arms):
        highest = larger(_scores(block, arm, lane, zero), highest)
    return highest


@inline
@vectorised(width=1, unroll=1)
def pick_in_pack(block: Block, lane: int, width: int, zero: Any, t: int, proportional: bool) -> Any:
    """An arm for each of `width` lanes, from `lane` on. `zero` is a pack of that width."""
    highest = total = zero
    if proportional:
        for arm in range(block.arms):
            total = _add_weights(total, _scores(block, arm, lane, zero), highest, zero, True)
    else:
        highest = highest_in_pack(block, lane, zero)
        # Leaders add up tickets. The fraction in a ticket names the arm if it leads alone.
        ticket = 1.0
        for arm in range(block.arms):
            scores = _scores(block, arm, lane, zero)
            total = add_if_at_least(total, spread(zero, ticket), scores, highest)
            ticket += _TICKET_STEP
        if not packs.any_at_least(total, spread(zero, 2.0)):
            return (total + spread(zero, -1.0)) * spread(zero, 1 / _TICKET_STEP)
        total = packs.floor(total)
    position = total * _positions(block, lane, width, zero, t)
    passed, chosen = zero, zero
    for arm in range(block.arms - 1):
        passed = _add_weights(passed, _scores(block, arm, lane, zero), highest, zero, proportional)
        chosen = add_if_at_least(chosen, spread(zero, 1.0), position, passed)
    return chosen


@inline
@vectorised(width=1, unroll=1)
def highest_alone(block: Block) -> float:
    """In a block of one lane, where a pack holds several arms."""
    highest, packed = -math.inf, block.arms & -_WIDE_PACK
    if packed:
        several = spread(_wide_zeros(), highest)
        for arm in range(0, packed, _WIDE_PACK):
            several = larger(packs.load(several, block.scores, arm), several)
        highest = packs.largest(several)
    for arm in range(packed, block.arms):
        highest = block.scores[arm] if block.scores[arm] > highest else highest
    return highest


@inline
def _leaders(block: Block, first: int, end: int, highest: float) -> tuple[int, int]:
    """How many of these arms lead, and the sum of their numbers."""
    count = total = 0
    for arm in range(first, end):
        count += block.scores[arm] >= highest
        total += arm if block.scores[arm] >= highest else 0
    return count, total


@inline
@vectorised(width=1, unroll=1)
def pick_alone(block: Block, t: int) -> int:
    """The leader that `pick_in_pack` would draw, in a block of one lane."""
    last = min(block.pulled[0], block.arms - 1)
    # The processor guesses this branch, and starts on the next round without waiting for it.
    if block.arms < _WIDE_PACK and _leaders(block, 0, block.arms, block.scores[last])[0] == 1:
        return int(last)
    highest = highest_alone(block)
    count, arm = _leaders(block, 0, block.arms, highest)
    if count == 1:
        return arm
    to_pass, arm = int(count * _position(block, 0, t)), 0
    while arm + _ARMS_AT_A_TIME < block.arms:
        count = _leaders(block, arm, arm + _ARMS_AT_A_TIME, highest)[0]
        if count > to_pass:
            break
        to_pass, arm = to_pass - count, arm + _ARMS_AT_A_TIME
    while arm < block.arms - 1:
        to_pass -= block.scores[arm] >= highest
        if to_pass < 0:
            break
        arm += 1
    return arm


@inline
def _pick_all(block: Block, t: int, proportional: bool) -> None:
    wide, packed = block.lanes & -_WIDE_PACK, block.lanes & -PACK
    for lane in range(0, wide, _WIDE_PACK):
        many = pick_in_pack(block, lane, _WIDE_PACK, _wide_zeros(), t, proportional)
        packs.store(many, block.scratch, _ARM + lane)
    for lane in range(wide, packed, PACK):
        few = pick_in_pack(block, lane, PACK, _zeros(), t, proportional)
        packs.store(few, block.scratch, _ARM + lane)
    for lane in range(packed, block.lanes):
        one = pick_in_pack(block, lane, 1, _zero(), t, proportional)
        packs.store(one, block.scratch, _ARM + lane)


@inline
def exploration_with_floor(exploration: float, floor: float, arms: int) -> float:
    """A floor is more exploration: it raises the chance of an arm that the scores pass over."""
    return arms * with_floor(exploration / arms, floor, arms) if floor else exploration


@inline
def _short(count: int) -> int:
    """Told that both factors fit 32 bits, AVX2 multiplies them in one step."""
    return count & 0xFFFFFFFF


@inline
@vectorised(width=PACK)
def explore(block: Block, picked: Integers, t: int, exploration: float) -> None:
    """Pull the cells `picked` or, with the chance `exploration`, any arm."""
    limit = math.ceil(exploration * 2.0**32)
    for lane in range(block.lanes):
        whether, which = _words(block, lane, t)
        cell, arm = picked[lane], which * _short(block.arms) >> 32
        any_cell = _short(arm) * _short(block.lanes) + lane
        block.pulled[lane] = select(whether < limit, any_cell, cell)


@inline
def choose_inline(block: Block, t: int, exploration: float, proportional: bool) -> None:
    """Fill `block.pulled` from `block.scores`.

    The round loop uses this form: a call with the whole block slowed a single run by half.
    """
    if proportional:
        _pick_all(block, t, True)
    elif exploration < 1 and block.lanes == 1:
        block.scratch[_ARM] = pick_alone(block, t)
    elif exploration < 1:
        _pick_all(block, t, False)
    _pull_picks(block, t, exploration, proportional)


@inline
def choose_alone(block: Block, t: int, exploration: float, proportional: bool) -> None:
    """The same choice in a block of one lane, which is far less to compile."""
    if proportional:
        packs.store(pick_in_pack(block, 0, 1, _zero(), t, True), block.scratch, _ARM)
    elif exploration < 1:
        block.scratch[_ARM] = pick_alone(block, t)
    _pull_picks(block, t, exploration, proportional)


@inline
def _pull_picks(block: Block, t: int, exploration: float, proportional: bool) -> None:
    for lane in range(block.lanes):
        arm = int(np.int32(block.scratch[_ARM + lane]))
        block.pulled[lane] = _short(arm) * _short(block.lanes) + lane
    if exploration > 0:
        explore(block, block.pulled, t, exploration)
    for lane in range(block.lanes if proportional else 0):
        score = block.scores[block.pulled[lane]]
        block.propensity[lane] = (1 - exploration) * score + exploration / block.arms


@kernel
def choose(block: Block, t: int, exploration: float, proportional: bool) -> None:
    choose_inline(block, t, exploration, proportional)


@inline
def to_probabilities(block: Block, exploration: float, proportional: bool) -> None:
    """Replace the scores of one lane by the chance that `choose` gives each arm."""
    highest, total = -math.inf, 0.0
    for arm in range(block.arms):
        highest = max(highest, block.scores[arm])
    for arm in range(block.arms):
        block.scores[arm] = block.scores[arm] if proportional else block.scores[arm] == highest
        total += block.scores[arm]
    for arm in range(block.arms):
        block.scores[arm] = (1 - exploration) * block.scores[arm] / total + exploration / block.arms


@inline
def choose_untried(block: Block, t: int, order: Integers) -> None:
    """Step t of a Fisher–Yates shuffle: an opening round without scoring every arm each time."""
    for cell in range(block.cells if t == 0 else 0):
        order[cell] = cell
    for lane in range(block.lanes):
        here = t * block.lanes + lane
        there = here + int(_position(block, lane, t) * (block.arms - t)) * block.lanes
        block.pulled[lane], order[there] = order[there], order[here]
