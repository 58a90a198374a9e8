"""Rounds compiled with the policy and the problem's rewards inside the loop, for plain studies.

In one pass over the lanes, the divisions of learning overlap the mixing of random bits, and a
single run pays for no calls. The steps are those of the loop in `rounds`, and so are the results.
"""

import functools
import math
from typing import Any

import numpy as np

from manchot._jit import debugging
from manchot._jit.calls import address_of, caller
from manchot._jit.compilation import Integers, inline, kernel, vectorised
from manchot._jit.signatures import pointer_type, signature
from manchot.engine.binding import BLOCK, Steps
from manchot.engine.choice import PACK, choose_inline, choose_untried, explore
from manchot.engine.standings import STANDINGS, Standings, find_leaders, note_score
from manchot.execution.tasks import FINISHED
from manchot.numerics.streams import Effort, noise_at
from manchot.own_code import is_built_in
from manchot.policies.base.armwise import ArmwisePolicy
from manchot.policies.base.block import Block
from manchot.policies.base.policy import Policy, Rule, Setting
from manchot.problems import rewards
from manchot.problems.contract import WORLD, Pay, Problem, World
from manchot.simulation.plan import PLAN, RoundPlan
from manchot.simulation.recorder import RECORDER, Recorder, add_payment, add_to_history

MAX_RUNS_ALONE = 3  # more are quicker side by side
_DRAWN_AT_ONCE = rewards.pay_bernoulli, rewards.pay_normal  # with no loop, and no second try
_FUSED = signature(
    PLAN, BLOCK, WORLD, RECORDER, STANDINGS, pointer_type(np.int64), int, int, returns=int
)
call_fused = caller(_FUSED)


def can_fuse(problem: Problem, policy: Policy, setting: Setting) -> bool:
    """Not users' code: it is compiled in every process, which would cost more than this saves."""
    return (
        setting.leaders_only
        and is_built_in(type(policy))
        and type(policy).update is ArmwisePolicy.update
        and policy.rule != Rule.PROPORTIONAL
        and problem.pay_kernel() in _DRAWN_AT_ONCE
        and problem.advance_kernel() is None
        and not debugging()
    )


@functools.cache
def fused_loop(steps: Steps, pay: Pay, alone: bool) -> int:
    """The address of a kernel that plays the rounds from `start` to `end`, or to a score of NaN.

    Its block has one lane if `alone`, and otherwise whole packs of them.
    """
    score, exploration, learn_lane, store_lane, steady, variant = steps
    draw = rewards.DRAWS[pay]

    @inline
    @vectorised(width=PACK)
    def pull(
        plan: RoundPlan,
        block: Block,
        world: World,
        recorder: Recorder,
        standings: Standings,
        t: int,
    ) -> bool:
        """True if the standings are in doubt."""
        doubts = 0
        for lane in range(block.lanes):
            cell = block.pulled[lane]
            mean = world.means[cell]
            paid = draw(world, cell, mean, noise_at(world.reward_keys[lane], t, Effort.EXACT))
            rewards.settle_pull(world, lane, mean, paid)
            add_payment(recorder, world, lane)
            latest = learn_lane(block, t, lane, (paid - plan.origin) * (1 / plan.unit))
            if steady:
                doubts += note_score(standings, lane, cell, latest)
        return doubts > 0

    @inline
    @vectorised(width=1, unroll=4)
    def store(block: Block, recorder: Recorder, t: int) -> None:
        for lane in range(block.lanes):
            store_lane(block, t, lane)
            recorder.pulls[block.pulled[lane]] += 1

    def play(
        plan: RoundPlan,
        any_block: Block,
        any_world: World,
        recorder: Recorder,
        standings: Standings,
        order: Integers,
        start: int,
        end: int,
    ) -> Any:
        # Told this of the lanes, LLVM drops the loops over one, or the remainders of several.
        arms, lanes = any_block.arms, 1 if alone else any_block.lanes & -PACK
        block = Block(arms, lanes, arms * lanes, *any_block[3:])
        world = World(arms, lanes, *any_world[2:])
        in_doubt = True
        for t in range(start, end):
            if steady:
                if in_doubt:
                    score(block, t, 0)
                    find_leaders(block, standings, t)
                explore(block, standings.cell, t, exploration(block, t))
            elif t < plan.opening:
                choose_untried(block, t, order)
            else:
                chance = score(block, t, 0)
                if math.isnan(chance):
                    return t
                choose_inline(block, t, chance, False)
            in_doubt = pull(plan, block, world, recorder, standings, t)
            store(block, recorder, t)
            add_to_history(recorder, world, block.pulled)
        return FINISHED

    play.__name__ = play.__qualname__ = f"play_{variant}_{draw.__name__}_{alone:d}"
    return address_of(kernel(play), _FUSED)
