"""Top-two Thompson sampling (Russo 2016), for finding the best arm rather than earning.

Russo draws again until another arm wins, which takes ever longer as the evidence grows. This is
the T3C form of Shang et al. (2020), which picks the challenger directly.
"""

import math
from typing import Any

from pydantic import Field

from manchot._jit.compilation import vectorised
from manchot.inference.counts import ArmCounts
from manchot.numerics.bits import select
from manchot.numerics.divergence import pooling_cost
from manchot.numerics.streams import Effort, uniform
from manchot.policies.base.block import MAX_LANES, Block, cell_key
from manchot.policies.base.policy import Now, Policy, focus
from manchot.policies.base.weights import find_highest
from manchot.policies.thompson import Thompson

_LEADER_PULLS, _LEADER_TOTAL, _LEADER_SCORE = (row * MAX_LANES for row in (1, 2, 3))
_COIN = -3  # a counter that the posterior's sampler does not use


class TopTwoThompson(Thompson):
    """Thompson's arm with probability `leader`; else the arm hardest to tell apart from it."""

    name = "top-two-thompson"
    leader: float = Field(0.5, gt=0, le=1, description="the chance of pulling Thompson's arm")
    score_leaders = Policy.score_leaders  # Thompson's shortcut would never pull a challenger

    def untried(self, arm: Any, now: Now) -> bool:
        return bool(arm.pulls == 0)

    def cost(self, leader: ArmCounts, rival: ArmCounts, now: Now) -> float:
        return pooling_cost(now.family, leader.pulls, leader.total, rival.pulls, rival.total)

    def score(self, block: Block, now: Now) -> float:
        exploration = self.score_each(block, now)
        find_highest(block)
        self.note_leaders(block, now)
        self.score_challengers(block, now)
        return exploration

    @vectorised(width=8)
    def score_challengers(self, block: Block, now: Now) -> None:
        notes = block.scratch
        for arm in range(block.arms):
            for lane in range(block.lanes):
                cell, highest = arm * block.lanes + lane, notes[lane]
                draw = block.scores[cell]  # infinite for an untried arm
                leader = ArmCounts(notes[_LEADER_PULLS + lane], notes[_LEADER_TOTAL + lane])
                cost = self.cost(leader, self.arm_at(block, cell, now), now)
                score = notes[_LEADER_SCORE + lane] if draw == highest else -cost
                block.scores[cell] = select((highest < math.inf) & (draw > -math.inf), score, draw)

    def note_leaders(self, block: Block, now: Now) -> None:
        notes, lanes = block.scratch, min(block.lanes, MAX_LANES)
        for lane in range(lanes):
            coin = uniform(focus(now, 0.0, cell_key(block, lane), Effort.QUICK).noise, _COIN)
            notes[_LEADER_SCORE + lane] = 1.0 if coin < self.leader else -1e300
        for arm in range(block.arms):
            for lane in range(lanes):
                own = self.arm_at(block, arm * block.lanes + lane, now)
                leads = block.scores[arm * block.lanes + lane] == notes[lane]
                notes[_LEADER_PULLS + lane] = select(leads, own.pulls, notes[_LEADER_PULLS + lane])
                notes[_LEADER_TOTAL + lane] = select(leads, own.total, notes[_LEADER_TOTAL + lane])

    def chances(self, block: Block, now: Now) -> None:
        if not self.chances_of_leading(block, now) or block.arms == 1:
            return
        leads, costs = block.workspace, block.arms
        for arm in range(block.arms):
            leads[arm] = block.scores[arm]
            block.scores[arm] *= self.leader
        for arm in range(block.arms):
            rivals, least, ties = block.arms if leads[arm] > 0 else 0, math.inf, 0
            for rival in range(rivals):
                cost = self.cost(self.arm_at(block, arm, now), self.arm_at(block, rival, now), now)
                block.workspace[costs + rival] = math.inf if rival == arm else cost
                least = min(least, block.workspace[costs + rival])
            for rival in range(rivals):
                ties += block.workspace[costs + rival] == least
            for rival in range(rivals):
                if block.workspace[costs + rival] == least:
                    block.scores[rival] += (1 - self.leader) * leads[arm] / ties

    def name_best(self, block: Block, now: Now) -> None:
        for cell in range(block.cells):
            arm = self.arm_at(block, cell, now)
            block.scores[cell] = arm.total / arm.pulls if arm.pulls else -math.inf
