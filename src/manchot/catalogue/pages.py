"""From beliefs to a page, in such a way that each item's chance at each position is exact.

An item's chance of being on the page is that of a draw from its belief passing a threshold, which
is set so that the chances sum to the page's size. They are laid end to end, best item first, and
one uniform number u picks the items at u, u + 1, …: systematic sampling (Madow 1949). No chance is
above 1, so no item comes twice.
"""

import math
from typing import NamedTuple

import numpy as np

from manchot._jit.compilation import Floats, Integers, inline, kernel, reordering, subroutine
from manchot._jit.pointers import pointer_to, with_pointers
from manchot.catalogue.learning import amount_spread
from manchot.catalogue.scales import OF_ITEMS, copy_scaled
from manchot.catalogue.scores import (
    AMOUNT,
    NO_SLOPE,
    RATE,
    load_context,
    own_key,
    position_score,
    score,
    unit_score,
)
from manchot.catalogue.table import PRECISION, row_of
from manchot.catalogue.weights import UNIT, ModelState
from manchot.numerics.elementary import exp
from manchot.numerics.streams import derive, unit_interval

MAX_SIZE = 100
_SORTED_FROM = 0.02  # items with less chance of being on the page come last, in any order
_REACH, _TOLERANCE, _MAX_TRIES = 8.0, 1e-3, 60
_LEAST_SD = 1e-4
_UNSEEN_SALE = 0.5  # of the largest reward
# Among few items, none stands in for a good one that was dropped too soon, so draws are wider.
_SHARPEN_FEW, _FEW, _SHARPEN_PER_ITEM = 0.6, 6, 0.01


class Exploration(NamedTuple):
    random: float  # the share of pages that are wholly random
    rotated: float  # of the others, the share whose items are moved round by a random step
    sharpen: float  # times each belief's standard deviation; more if the candidates are few
    top: float  # the largest reward, or 0 if there is none


@with_pointers
class PagePlan(NamedTuple):
    """Working space for one page, and its result."""

    # For each candidate:
    means: Floats
    sds: Floats
    included: Floats  # its chance of being on the page
    offsets: Floats  # where that chance starts on the line
    order: Integers
    # For each position, from 0:
    attention: Floats
    ranks: Integers  # 0 for the position with the most attention
    picks: Integers  # by rank
    chosen: Integers
    chances: Floats


def new_plan(candidates: int) -> PagePlan:
    means, sds, included, offsets = np.zeros((4, candidates))
    (attention, chances), (ranks, picks, chosen) = (
        np.zeros((2, MAX_SIZE)),
        np.zeros((3, MAX_SIZE), np.int64),
    )
    order = np.zeros(candidates, np.int64)
    return PagePlan(means, sds, included, offsets, order, attention, ranks, picks, chosen, chances)


@kernel
def rank(
    state: ModelState,
    plan: PagePlan,
    exploration: Exploration,
    context: Floats,
    records: Floats,
    starts: Integers,
    count: int,
    size: int,
    seed: int,
    is_planned: int,
) -> None:
    """Fill `plan` for the `count` candidates whose records begin at `starts`.

    If it `is_planned`, it holds an earlier page that differed only in its seed.
    """
    if not is_planned:
        _believe(state, plan, exploration, context, records, starts, count)
        _include(plan, count, size)
    _line_up(plan, count)
    _rank_positions(state, plan, size)
    _draw(plan, exploration, count, size, derive(np.uint64(seed), 0))
    for position in range(size):
        candidate = plan.chosen[position]
        plan.chances[position] = _chance(plan, exploration, count, size, candidate, position)


@kernel
def fill_chances(
    plan: PagePlan, exploration: Exploration, count: int, size: int, chances: Floats
) -> None:
    """After `rank`: every candidate's chance at every position, as [position, candidate]."""
    for position in range(size):
        for candidate in range(count):
            chance = _chance(plan, exploration, count, size, candidate, position)
            chances[position * count + candidate] = chance


@inline
def _believe(
    state: ModelState,
    plan: PagePlan,
    exploration: Exploration,
    context: Floats,
    records: Floats,
    starts: Integers,
    count: int,
) -> None:
    load_context(state, context, RATE)
    sharpen = max(exploration.sharpen, _SHARPEN_FEW - _SHARPEN_PER_ITEM * max(count - _FEW, 0))
    spread = amount_spread(state.totals)
    if spread > 0:
        load_context(state, context, AMOUNT)
    for candidate in range(count):
        copy_scaled(state.table, pointer_to(records, starts[candidate]), OF_ITEMS, state.item)
        mean, variance = _worth(state, spread, _UNSEEN_SALE * exploration.top / count)
        plan.means[candidate] = mean
        plan.sds[candidate] = max(sharpen * math.sqrt(variance), _LEAST_SD)


@inline
def _worth(state: ModelState, spread: float, unseen: float) -> tuple[float, float]:
    """The log of the expected reward. An item with few sales may yet make an `unseen` large one."""
    rate = score(state, RATE, NO_SLOPE)
    if spread == 0:
        return rate.mean, rate.variance
    amount = score(state, AMOUNT, NO_SLOPE)
    usual = math.exp(amount.mean + unit_score(state, NO_SLOPE).mean)
    sales = row_of(state.table, own_key(state.item, AMOUNT))[PRECISION]
    hoped = usual + unseen / state.totals[UNIT] / (1 + sales)
    return rate.mean + math.log(hoped), rate.variance + spread * amount.variance


@reordering
def _pass_chances(plan: PagePlan, count: int, threshold: float) -> tuple[float, float]:
    """Their sum, and how fast it falls. Φ is Page's (1977) logistic form, within 0.0002."""
    total = fall = 0.0
    for candidate in range(count):
        sd = plan.sds[candidate]
        z = max(-_REACH, min((plan.means[candidate] - threshold) / sd, _REACH))
        chance = 1 / (1 + exp(-z * (1.5976 + 0.070566 * z * z)))
        plan.included[candidate] = chance
        total += chance
        fall += chance * (1 - chance) * (1.5976 + 0.211698 * z * z) / sd
    return total, fall


@inline
def _include(plan: PagePlan, count: int, size: int) -> None:
    """Newton's method within a bracket. It ends just above `size`, and the rest is scaled away."""
    low, high, threshold = math.inf, -math.inf, -math.inf
    for candidate in range(count):
        mean, reach = plan.means[candidate], _REACH * plan.sds[candidate]
        low, high, threshold = min(low, mean - reach), max(high, mean + reach), max(threshold, mean)
    total = 0.0
    for attempt in range(_MAX_TRIES + 1):
        if attempt == _MAX_TRIES or size == count:
            threshold = low
        total, fall = _pass_chances(plan, count, threshold)
        if size <= total <= size + _TOLERANCE or threshold == low:
            break
        low, high = (threshold, high) if total > size else (low, threshold)
        threshold += math.log(total / (size + _TOLERANCE / 2)) * total / fall
        if not low < threshold < high:
            threshold = (low + high) / 2
    for candidate in range(count):
        plan.included[candidate] *= size / total


@inline
def _line_up(plan: PagePlan, count: int) -> None:
    order, front, back = plan.order, 0, count
    for candidate in range(count):
        if plan.included[candidate] < _SORTED_FROM:
            back -= 1
            order[back] = candidate
            continue
        place = front
        while place > 0 and plan.means[order[place - 1]] < plan.means[candidate]:
            order[place] = order[place - 1]
            place -= 1
        order[place], front = candidate, front + 1
    offset = 0.0
    for place in range(count):
        plan.offsets[order[place]] = offset
        offset += plan.included[order[place]]


@inline
def _rank_positions(state: ModelState, plan: PagePlan, size: int) -> None:
    for position in range(size):
        plan.attention[position] = position_score(state, position + 1, NO_SLOPE)
    for position in range(size):
        own, ahead = plan.attention[position], 0
        for other in range(size):
            ahead += (plan.attention[other], position) > (own, other)
        plan.ranks[position] = ahead


@inline
def _draw(plan: PagePlan, exploration: Exploration, count: int, size: int, key: np.uint64) -> None:
    order, step = plan.order, 0
    if unit_interval(derive(key, 0)) < exploration.random:
        for place in range(size):
            other = place + int(unit_interval(derive(key, 4 + place)) * (count - place))
            order[place], order[other] = order[other], order[place]
            plan.picks[place] = order[place]
    else:
        start, place = unit_interval(derive(key, 1)), 0
        for pick in range(size):
            # The bound on `place` keeps the items apart whatever the rounding.
            while place < count - size + pick and plan.offsets[order[place + 1]] <= start + pick:
                place += 1
            plan.picks[pick], place = order[place], place + 1
        if unit_interval(derive(key, 2)) < exploration.rotated:
            step = int(unit_interval(derive(key, 3)) * size)
    for position in range(size):
        plan.chosen[position] = plan.picks[(plan.ranks[position] + step) % size]


@subroutine
def _chance(
    plan: PagePlan, exploration: Exploration, count: int, size: int, candidate: int, position: int
) -> float:
    start, included = plan.offsets[candidate] - plan.ranks[position], plan.included[candidate]
    in_place = max(min(start + included, 1.0) - max(start, 0.0), 0.0)
    planned = in_place + exploration.rotated * (included / size - in_place)
    chance: float = min(planned + exploration.random * (1 / count - planned), 1.0)
    return chance
