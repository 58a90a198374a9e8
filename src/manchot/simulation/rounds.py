"""The round loop, for every policy and problem. A plain study's rounds are played in `fused`."""

import functools
import math
from collections.abc import Callable

import numpy as np

from manchot._jit.calls import entry_point
from manchot._jit.compilation import Floats, Integers, Keys, inline, kernel
from manchot._jit.signatures import pointer_type, signature
from manchot.engine.binding import BLOCK, call_score, call_update
from manchot.engine.choice import choose_inline, choose_untried, exploration_with_floor
from manchot.engine.plain import CHOSEN
from manchot.engine.standings import STANDINGS, Standings
from manchot.execution.tasks import FINISHED, STOPPED
from manchot.execution.threads import exchange
from manchot.numerics.streams import Purpose, derive, run_key
from manchot.policies.base.block import Block, forget, seed_lanes
from manchot.problems.contract import WORLD, World, call_begin, call_pay, find_best
from manchot.simulation.feedback import (
    Queue,
    deliver,
    deliver_late,
    hold,
    is_immediate,
    new_queue,
    show,
)
from manchot.simulation.fused import call_fused
from manchot.simulation.plan import PLAN, RoundPlan
from manchot.simulation.plays import (
    SLATE,
    Slate,
    choose_slate,
    find_best_means,
    is_best_slate,
    mark_best_pulls,
    take_play,
)
from manchot.simulation.recorder import (
    BEST_FOUND,
    RECORDER,
    Recorder,
    clear,
    count_pulls,
    record_point,
    record_runs,
)

_SCORES_BETWEEN_SIGNALS = 1_000_000


@inline
def start_runs(
    seed: np.uint64, case: int, first: int, block: Block, world: World, run_keys: Keys
) -> None:
    for lane in range(block.lanes):
        run_keys[lane] = run_key(seed, case, first + lane)
        world.mean_keys[lane] = derive(run_keys[lane], Purpose.MEANS.value)
        world.reward_keys[lane] = derive(run_keys[lane], Purpose.REWARD.value)
    seed_lanes(block, run_keys)


@inline
def _next_play(
    plan: RoundPlan, slate: Slate, block: Block, world: World, t: int, pending: int
) -> bool:
    """Fill `block.pulled` for pull t, with several plays a round. False if a score was NaN."""
    play = t % slate.plays
    if play == 0:
        if plan.advance:
            show(plan.advance, plan.reads_codes, world, block, t // slate.plays)
        if plan.advance or t == 0:
            find_best_means(slate, block, world)
        exploration = call_score(plan.score, (block, t, pending))
        if math.isnan(exploration):
            return False
        choose_slate(slate, block, t, exploration_with_floor(exploration, plan.floor, block.arms))
    take_play(slate, block, world, play)
    return True


@inline
def _teach(plan: RoundPlan, queue: Queue, block: Block, world: World, t: int, done: int) -> int:
    """Give the policy the rewards that are due after pull t. Returns how many it has now had."""
    if is_immediate(queue):
        call_update(plan.update, (block, t))
        return done + 1
    hold(queue, block, t)
    if queue.window:
        wait, pulls = int(world.wait[0]) * world.plays, plan.horizon * world.plays
        return deliver_late(queue, block, plan.update, wait, done, t + 1, pulls)
    return deliver(queue, world, block, plan.update, plan.advance, plan.reads_codes, done, t + 1)


@kernel
def _play(
    plan: RoundPlan,
    fresh_arm: Floats,
    block: Block,
    world: World,
    queue: Queue | None,
    slate: Slate | None,
    recorder: Recorder,
    standings: Standings,
    run_keys: Keys,
    order: Integers,
    signals: Integers,
) -> int:
    plays = 1 if slate is None else slate.plays
    pulls = plan.horizon * plays
    stretch = _SCORES_BETWEEN_SIGNALS // block.arms
    for first in range(0, plan.runs, block.lanes):
        counted = min(block.lanes, plan.runs - first)  # spare lanes play along, unrecorded
        start_runs(plan.seed, plan.case, plan.first_run + first, block, world, run_keys)
        forget(block, fresh_arm)
        call_begin(plan.begin, (world,))
        find_best(world)
        clear(recorder, block.cells)
        t = delivered = point = 0
        while t < pulls:
            if queue is None:
                played = delivered = min(recorder.rounds[point], t + stretch)
                state = plan, block, world, recorder, standings, order, t, played
                failed_at = call_fused(plan.fused, state)
                if failed_at != FINISHED:
                    return int(failed_at)
            else:
                played = t + 1
                if slate is not None:
                    if not _next_play(plan, slate, block, world, t, t - delivered):
                        return t
                else:
                    if plan.advance:
                        show(plan.advance, plan.reads_codes, world, block, t)
                    if t < plan.opening:
                        choose_untried(block, t, order)
                    else:
                        exploration = call_score(plan.score, (block, t, t - delivered))
                        if math.isnan(exploration):
                            return t
                        if exploration != CHOSEN:
                            chance = exploration_with_floor(exploration, plan.floor, block.arms)
                            choose_inline(block, t, chance, plan.proportional)
                call_pay(plan.pay, (world, block.pulled, t))
                if slate is not None:
                    mark_best_pulls(slate, block, world)
                count_pulls(recorder, world, block.pulled)
                for lane in range(block.lanes):
                    block.reward[lane] = (world.paid[lane] - plan.origin) * (1 / plan.unit)
                delivered = _teach(plan, queue, block, world, t, delivered)
            if played == recorder.rounds[point]:
                point = record_point(recorder, point, counted, first == 0)
            if exchange(signals, counted * (played - t)):
                return STOPPED
            t = played
        if plan.name_best:
            call_score(plan.name_best, (block, pulls, pulls - delivered))
        record_runs(
            recorder, world, block.scores if plan.name_best else recorder.pulls, first, counted
        )
        if slate is not None:
            for cell in range(0 if plan.name_best else block.cells):
                block.scores[cell] = recorder.pulls[cell]
            choose_slate(slate, block, pulls, 0.0)
            for lane in range(counted):
                recorder.finals[BEST_FOUND, first + lane] = is_best_slate(slate, world, lane)
    return FINISHED


@functools.cache
def round_loop(several_plays: bool, fused: bool) -> Callable[..., int]:
    """Numba leaves out the branches that need a slate or a queue, where that is None."""
    kinds = signature(
        PLAN,
        np.zeros(1),
        BLOCK,
        WORLD,
        None if fused else new_queue(0, 1, 1, 1),
        SLATE if several_plays else None,
        RECORDER,
        STANDINGS,
        *map(pointer_type, [np.uint64, np.int64, np.int64]),
        returns=int,
    )
    return entry_point(_play, kinds)
