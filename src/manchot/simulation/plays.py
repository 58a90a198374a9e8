"""Several plays a round: the arms with the highest scores, against the arms with the best means.

The round loop still steps one pull at a time. A round's arms are all chosen before its first pull,
so none of them profits from another's reward.
"""

import functools
import math
import sys
from typing import NamedTuple

import numpy as np

from manchot._jit.calls import address_of, caller
from manchot._jit.compilation import Floats, Integers, inline, kernel
from manchot._jit.pointers import with_pointers
from manchot._jit.signatures import pointer_type, signature, type_of
from manchot.engine.binding import BLOCK
from manchot.engine.choice import choose_inline
from manchot.errors import InputError, Option
from manchot.numerics.bits import select
from manchot.numerics.streams import Effort, noise_at, uniform
from manchot.policies import IMED, BayesOptimal, LaiRobbins, SuccessiveHalving, TopTwoThompson
from manchot.policies.base.block import Block
from manchot.policies.base.policy import Policy, Rule
from manchot.problems import Catalogue, Gymnasium, RestlessMarkov, RewardTable
from manchot.problems.contract import Problem, World

_LOWEST, _TAKEN = -sys.float_info.max, -math.inf
_UNRANKED_POLICIES = {
    IMED: "weighs each arm against the single best one",
    LaiRobbins: "sets one challenger against one leader",
    TopTwoThompson: "picks between one leader and its challenger",
    BayesOptimal: "follows a plan for one pull a round",
    SuccessiveHalving: "drops arms until one is left",
}
_SINGLE_PLAY_PROBLEMS = {
    Catalogue: "has slots of its own",
    Gymnasium: "takes one action at each step",
    RestlessMarkov: "moves every arm at each pull",
    RewardTable: "counts regret against a single column",
}


def check_problem_takes(problem: Problem, plays: int) -> None:
    if plays == 1:
        return
    for kind, cause in _SINGLE_PLAY_PROBLEMS.items():
        if isinstance(problem, kind):
            raise InputError(f"should be 1: a {problem.kind} problem {cause}", field="plays")
    fewest = min(problem.cases(), key=lambda case: case.arms)
    if plays > fewest.arms:
        of_group = f" of group {fewest.name!r}" if fewest.name else ""
        raise InputError(
            f"should be at most {fewest.arms:,}, the number of arms{of_group}, since a round's"
            f" arms all differ; got {plays:,}",
            field="plays",
        )


def check_ranks_arms(policy: Policy) -> None:
    causes = [cause for kind, cause in _UNRANKED_POLICIES.items() if isinstance(policy, kind)]
    if policy.rule == Rule.PROPORTIONAL:
        causes.append("gives the chances of a single pull")
    if causes:
        raise InputError(
            f"{causes[0]}, but ",
            Option("plays"),
            " above 1 needs a policy that ranks the arms, such as thompson or kl-ucb",
        )


@with_pointers
class Slate(NamedTuple):
    """A round's arms. The arrays are [play, lane]."""

    plays: int
    rank: int  # the address of `_rank`
    chosen: Integers  # cells
    best_means: Floats  # from the highest down


_RANK = signature(BLOCK, int, float, int, pointer_type(np.int64))
_call_rank = caller(_RANK)


def new_slate(plays: int, lanes: int) -> Slate | None:
    if plays == 1:
        return None
    return Slate(plays, _rank_address(), np.empty(plays * lanes, np.int64), np.empty(plays * lanes))


SLATE = type_of(Slate(1, 0, np.empty(1, np.int64), np.empty(1)))


@kernel
def _rank(block: Block, t: int, exploration: float, plays: int, chosen: Integers) -> None:
    """Each play takes the best arm that is left or, if it explores, any arm that is left."""
    for cell in range(block.cells):
        block.scores[cell] = select(block.scores[cell] > _LOWEST, block.scores[cell], _LOWEST)
    for play in range(plays):
        choose_inline(block, t + play, exploration, False)
        for lane in range(block.lanes):
            cell, attempt = block.pulled[lane], 0
            while block.scores[cell] == _TAKEN:
                luck = uniform(noise_at(block.lane_keys[lane], t + play, Effort.QUICK), attempt)
                cell, attempt = int(luck * block.arms) * block.lanes + lane, attempt + 1
            chosen[play * block.lanes + lane], block.scores[cell] = cell, _TAKEN


@functools.cache
def _rank_address() -> int:
    """Called by address, so that a study with one play never compiles it."""
    return address_of(_rank, _RANK)


@inline
def choose_slate(slate: Slate, block: Block, t: int, exploration: float) -> None:
    """From `block.scores`, which it spoils."""
    _call_rank(slate.rank, (block, t, exploration, slate.plays, slate.chosen))


@inline
def find_best_means(slate: Slate, block: Block, world: World) -> None:
    for cell in range(block.cells):
        block.scores[cell] = world.means[cell]
    choose_slate(slate, block, 0, 0.0)
    for place in range(slate.plays * block.lanes):
        slate.best_means[place] = world.means[slate.chosen[place]]


@inline
def take_play(slate: Slate, block: Block, world: World, play: int) -> None:
    """Play j is charged against the j-th best mean, so a round's charges add up to its regret."""
    for lane in range(block.lanes):
        block.pulled[lane] = slate.chosen[play * block.lanes + lane]
        world.best[lane] = slate.best_means[play * block.lanes + lane]


@inline
def mark_best_pulls(slate: Slate, block: Block, world: World) -> None:
    last = (slate.plays - 1) * block.lanes
    for lane in range(block.lanes):
        world.on_best[lane] = world.means[block.pulled[lane]] >= slate.best_means[last + lane]


@inline
def is_best_slate(slate: Slate, world: World, lane: int) -> bool:
    """Whether the chosen arms are a best set. Where means tie for its last place, any will do."""
    least, missing = slate.best_means[(slate.plays - 1) * world.lanes + lane], 0
    for place in range(lane, slate.plays * world.lanes, world.lanes):
        mean = world.means[slate.chosen[place]]
        if mean < least:
            return False
        missing += int(slate.best_means[place] > least) - int(mean > least)
    return missing == 0
