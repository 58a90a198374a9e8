"""When to stop and, for the rules made for identification, which arm to pull next.

Each rule sets `samples.stops`, given the evidence needed after t pulls. One that also samples
fills `block.scores`, and never with NaN.
"""

import functools
import math
from collections.abc import Callable

from manchot._jit.calls import address_of, caller
from manchot._jit.compilation import inline, kernel, vectorised
from manchot._jit.signatures import signature, type_of
from manchot.engine.binding import BLOCK
from manchot.identification.samples import Samples, find_leaders, new_samples, ticket_of
from manchot.identification.weights import Solver, new_solver, solve
from manchot.numerics.bits import select
from manchot.numerics.divergence import divergence, pooling_cost, upper_mean
from manchot.numerics.families import Family
from manchot.numerics.lanes import higher, lower
from manchot.policies.base.block import Block

SAMPLES, SOLVER = type_of(new_samples(1, 1)), type_of(new_solver(1, 1))
_RULE = signature(BLOCK, SAMPLES, SOLVER, int, float)
call_rule = caller(_RULE)
_TOLERANCE = 1e-3  # of a last step, which leaves the shares right to about six digits
RuleFunction = Callable[[Family, Block, Samples, Solver, int, float], None]


@inline
@vectorised(width=8)
def chernoff(
    family: Family, block: Block, samples: Samples, solver: Solver, t: int, needed: float
) -> None:
    """Stop once the likelihood ratio rules out each rival's being as good as the leader."""
    find_leaders(block, samples, t)
    for lane in range(block.lanes):
        samples.stops[lane] = 1.0
    for arm in range(block.arms):
        for lane in range(block.lanes):
            cell = arm * block.lanes + lane
            pulls, total = samples.leader_pulls[lane], samples.leader_total[lane]
            cost = pooling_cost(family, pulls, total, samples.pulls[cell], samples.totals[cell])
            settled = (cost > needed) | (samples.leader[lane] == arm)
            samples.stops[lane] = select(settled, samples.stops[lane], 0.0)


@inline
@vectorised(width=8)
def track_and_stop(
    family: Family, block: Block, samples: Samples, solver: Solver, t: int, needed: float
) -> None:
    """D-tracking: pull the arm furthest behind its optimal share, at the means seen so far.

    An arm with fewer than √t − K/2 pulls goes first. Arms that tie for the lead share the pulls.
    """
    chernoff(family, block, samples, solver, t, needed)
    fewest, leaders, ratio_sum = samples.lowest, samples.highest, samples.summed
    for lane in range(block.lanes):
        fewest[lane], leaders[lane], ratio_sum[lane] = math.inf, 0.0, 0.0
    for arm in range(block.arms):
        for lane in range(block.lanes):
            cell = arm * block.lanes + lane
            fewest[lane] = lower(fewest[lane], samples.pulls[cell])
            leaders[lane] += 1.0 if samples.means[cell] == samples.best[lane] else 0.0
    forced_below = math.sqrt(t) - block.arms / 2
    for lane in range(block.lanes):
        solver.unsolved[lane] = 1.0 if leaders[lane] == 1 else 0.0
    solve(family, block.arms, block.lanes, samples.means, samples.best, solver, _TOLERANCE)
    for arm in range(block.arms):
        for lane in range(block.lanes):
            ratio_sum[lane] += solver.ratios[arm * block.lanes + lane]
    for arm in range(block.arms):
        for lane in range(block.lanes):
            cell = arm * block.lanes + lane
            due = t * solver.ratios[cell] / ratio_sum[lane]
            if_tied = 0.0 if samples.means[cell] == samples.best[lane] else -math.inf
            due = due if leaders[lane] == 1 else if_tied
            block.scores[cell] = (0.0 if fewest[lane] < forced_below else due) - samples.pulls[cell]


@inline
def _clears(family: Family, samples: Samples, lane: int, upper: float, needed: float) -> bool:
    """Whether the leader's lower bound is above `upper`, which takes no root to tell."""
    best = samples.best[lane]
    evidence = samples.leader_pulls[lane] * divergence(family, best, upper)
    return bool((upper < best) & (evidence > needed))


@inline
@vectorised(width=8)
def kl_lucb(
    family: Family, block: Block, samples: Samples, solver: Solver, t: int, needed: float
) -> None:
    """Pull the leader, then the rival with the highest upper bound, until their bounds part."""
    uppers, highest = block.state, samples.highest
    if (t - block.arms) % 2:
        for cell in range(block.cells):
            block.scores[cell] = uppers[cell]
        for lane in range(block.lanes):
            samples.stops[lane] = 0.0
        return
    find_leaders(block, samples, t)
    for lane in range(block.lanes):
        highest[lane] = -math.inf
    for cell in range(block.cells):
        upper = upper_mean(family, samples.means[cell], needed / samples.pulls[cell])
        uppers[cell] = upper if upper < math.inf else math.inf
    for arm in range(block.arms):
        for lane in range(block.lanes):
            cell, leads = arm * block.lanes + lane, samples.leader[lane] == arm
            uppers[cell] = select(leads, -math.inf, uppers[cell])
            block.scores[cell] = 1.0 if leads else 0.0
            highest[lane] = higher(highest[lane], uppers[cell])
    for lane in range(block.lanes):
        samples.stops[lane] = 1.0 if _clears(family, samples, lane, highest[lane], needed) else 0.0


@inline
@vectorised(width=8)
def racing(
    family: Family, block: Block, samples: Samples, solver: Solver, t: int, needed: float
) -> None:
    """Pull each arm that is left, then drop the worst if its bounds are below the leader's."""
    find_leaders(block, samples, t)
    worst, fewest, left = samples.lowest, samples.highest, samples.summed
    for lane in range(block.lanes):
        worst[lane], fewest[lane], left[lane] = math.inf, math.inf, 0.0
    most = samples.stops
    for lane in range(block.lanes):
        most[lane] = 0.0
    for arm in range(block.arms):
        for lane in range(block.lanes):
            cell = arm * block.lanes + lane
            mean, pulls = samples.means[cell], samples.pulls[cell]
            racing = mean > -math.inf
            worst[lane] = lower(worst[lane], mean if racing else math.inf)
            fewest[lane] = lower(fewest[lane], pulls if racing else math.inf)
            most[lane] = higher(most[lane], pulls)
            left[lane] += 1.0 if racing else 0.0
            # The order within a lap changes nothing, and ties are slower to settle.
            block.scores[cell] = -(pulls * block.arms + arm) if racing else -math.inf
    for lane in range(block.lanes):
        upper = upper_mean(family, worst[lane], needed / fewest[lane])
        drops = (fewest[lane] == most[lane]) & _clears(family, samples, lane, upper, needed)
        samples.stops[lane] = 1.0 if drops else 0.0
    _drop_worst(block, samples, t)


@inline
def _drop_worst(block: Block, samples: Samples, t: int) -> None:
    """In the lanes that `stops` marks. It then marks those with one arm left."""
    worst, left = samples.lowest, samples.summed
    for lane in range(block.lanes):
        if samples.stops[lane]:
            dropped, held = lane, math.inf
            for cell in range(lane, block.cells, block.lanes):
                if samples.means[cell] == worst[lane] and ticket_of(block, cell, t) < held:
                    dropped, held = cell, ticket_of(block, cell, t)
            samples.means[dropped] = block.scores[dropped] = -math.inf
            samples.stops[lane] = left[lane] == 2


RULES: dict[str, RuleFunction] = {
    "track-and-stop": track_and_stop,
    "kl-lucb": kl_lucb,
    "racing": racing,
}


@functools.cache
def rule_address(rule: RuleFunction, family: Family) -> int:
    """For `call_rule`. The family is a constant there, so the branches for others vanish."""

    def apply(block: Block, samples: Samples, solver: Solver, t: int, needed: float) -> None:
        rule(family, block, samples, solver, t, needed)

    apply.__name__ = apply.__qualname__ = f"{rule.__name__}_{family.name}"
    return address_of(kernel(apply), _RULE)
