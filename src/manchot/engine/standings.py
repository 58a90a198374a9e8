"""The choice for a policy whose scores change only for the arm that was pulled.

Each lane remembers its leader, and a score that no other arm exceeds. The arms are compared again
only when the leader is no longer above that score.
"""

import math
from typing import NamedTuple

import numpy as np

from manchot._jit import packs
from manchot._jit.compilation import Floats, Integers, inline, vectorised
from manchot._jit.pointers import aligned_zeros, with_pointers
from manchot._jit.signatures import type_of
from manchot.engine.choice import (
    PACK,
    highest_alone,
    highest_in_pack,
    pick_alone,
    pick_in_pack,
)
from manchot.numerics.bits import select
from manchot.policies.base.block import Block

_zeros = packs.zeros(PACK)


@with_pointers
class Standings(NamedTuple):
    """One value per lane."""

    arm: Floats  # the leader
    cell: Integers
    score: Floats
    rivals: Floats  # no other arm scores more


def new_standings(lanes: int) -> Standings:
    arm, cell, score, rivals = aligned_zeros(4 * lanes)[0].reshape(4, lanes)
    return Standings(arm, cell.view(np.int64), score, rivals)


STANDINGS = type_of(new_standings(1))


@inline
def note_score(standings: Standings, lane: int, cell: int, latest: float) -> bool:
    """Take in the new score of a pulled cell. True if the lane's leader is then in doubt."""
    leads, rivals = cell == standings.cell[lane], standings.rivals[lane]
    score = standings.score[lane] = select(leads, latest, standings.score[lane])
    rivals = standings.rivals[lane] = select(leads | (rivals > latest), rivals, latest)
    return bool(rivals >= score)


@inline
@vectorised(width=1, unroll=1)
def _set_leaders_aside(block: Block, standings: Standings, first: int, lanes: int) -> None:
    for lane in range(first, first + lanes):
        cell = standings.cell[lane] = int(standings.arm[lane]) * block.lanes + lane
        standings.score[lane], block.scores[cell] = block.scores[cell], -math.inf


@inline
def find_leaders(block: Block, standings: Standings, t: int) -> None:
    """From `block.scores`, which it spoils. There is one lane, or whole packs of them."""
    if block.lanes == 1:
        standings.arm[0] = pick_alone(block, t)
        _set_leaders_aside(block, standings, 0, 1)
        standings.rivals[0] = highest_alone(block)
    for first in range(0, block.lanes & -PACK, PACK):
        rivals = packs.load(_zeros(), standings.rivals, first)
        if t == 0 or packs.any_at_least(rivals, packs.load(rivals, standings.score, first)):
            packs.store(pick_in_pack(block, first, PACK, _zeros(), t, False), standings.arm, first)
            _set_leaders_aside(block, standings, first, PACK)
            packs.store(highest_in_pack(block, first, _zeros()), standings.rivals, first)
