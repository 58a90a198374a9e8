"""What the runs in play have seen, and which arm leads in each."""

import math
from typing import NamedTuple

from manchot._jit.compilation import Floats, inline, vectorised
from manchot._jit.pointers import aligned_zeros, with_pointers
from manchot.numerics.bits import select
from manchot.numerics.streams import Effort, noise_at, word
from manchot.policies.base.block import Block, cell_key

_TICKET = -7  # a counter that no sampler uses


@with_pointers
class Samples(NamedTuple):
    """Cells are numbered as in the block."""

    # One value per cell:
    pulls: Floats
    totals: Floats  # in standard units
    means: Floats  # −∞ for an arm that is untried, or out of a race
    # One value per lane, for one round:
    stops: Floats  # 1 if the run may name its leader now
    leader: Floats  # an arm's number
    best: Floats  # its mean
    leader_pulls: Floats
    leader_total: Floats
    ticket: Floats
    lowest: Floats  # these three are for the rules' own reductions over arms
    highest: Floats
    summed: Floats


def new_samples(arms: int, lanes: int) -> Samples:
    samples = Samples(*aligned_zeros(*[arms * lanes] * 3, *[lanes] * 9))
    samples.means[:] = -math.inf
    return samples


@inline
def ticket_of(block: Block, cell: int, t: int) -> float:
    """A random number that settles ties."""
    return float(word(noise_at(cell_key(block, cell), t, Effort.QUICK), _TICKET))


@inline
@vectorised(width=8)
def find_leaders(block: Block, samples: Samples, t: int) -> None:
    for lane in range(block.lanes):
        samples.best[lane] = samples.ticket[lane] = -math.inf
    for arm in range(block.arms):
        for lane in range(block.lanes):
            cell, best = arm * block.lanes + lane, samples.best[lane]
            mean, ticket, held = (
                samples.means[cell],
                ticket_of(block, cell, t),
                samples.ticket[lane],
            )
            leads = (mean > best) | ((mean == best) & (ticket > held))
            samples.best[lane] = select(leads, mean, best)
            samples.ticket[lane] = select(leads, ticket, held)
            samples.leader[lane] = select(leads, float(arm), samples.leader[lane])
    for lane in range(block.lanes):
        cell = int(samples.leader[lane]) * block.lanes + lane
        samples.leader_pulls[lane] = samples.pulls[cell]
        samples.leader_total[lane] = samples.totals[cell]
