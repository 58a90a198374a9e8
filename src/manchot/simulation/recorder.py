"""What the round loop writes down. Only a history grows with the horizon."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from manchot._jit.compilation import Floats, Integers, inline, reordering, vectorised
from manchot._jit.pointers import aligned_zeros, round_up, with_pointers
from manchot._jit.signatures import type_of
from manchot.policies.base.block import add_at
from manchot.problems.contract import World

# Rows of `Recorder.finals` and, but for the last, of `Recorder.curves`.
REGRET, REWARD, BEST_SHARE, BEST_FOUND = range(4)
SHIFT, SUM, SQUARES = range(3)


@with_pointers
class Recorder(NamedTuple):
    lanes: int
    points: int
    rounds: Integers  # after which the curves get a point
    # For the lanes in play:
    pulls: Floats  # per cell
    regret: Floats
    reward: Floats  # up to the last point
    best_pulls: Floats
    recent_reward: Floats  # since the last point
    recent_best_pulls: Floats
    # For all runs so far:
    curves: Floats  # [moment, figure, point]; sums are taken about a shift, to keep their digits
    finals: Floats  # [figure, run]
    arm_pulls: Floats  # [run, arm]
    arm_means: Floats
    # Every lane's pulls, in the order in which they are counted:
    history_size: int  # 0 if none are kept
    history_used: Integers  # one number
    history_cells: NDArray[np.int32]
    history_rewards: Floats


def new_recorder(arms: int, lanes: int, runs: int, rounds: Integers, kept: int = 0) -> Recorder:
    """`kept` is the number of pulls in a run, if its history is wanted."""
    history_size = round_up(runs, lanes) * kept
    pulls, regret, reward, best, recent_reward, recent_best = aligned_zeros(
        arms * lanes, *[lanes] * 5
    )
    return Recorder(
        lanes,
        rounds.size,
        rounds,
        pulls,
        regret,
        reward,
        best,
        recent_reward,
        recent_best,
        curves=np.zeros((3, 3, rounds.size)),
        finals=np.empty((4, runs)),
        arm_pulls=np.empty((runs, arms)),
        arm_means=np.empty((runs, arms)),
        history_size=history_size,
        history_used=np.zeros(1, np.int64),
        history_cells=np.empty(history_size, np.int32),
        history_rewards=np.empty(history_size),
    )


RECORDER = type_of(new_recorder(1, 1, 1, np.ones(1, np.int64)))


@inline
def clear(recorder: Recorder, cells: int) -> None:
    for cell in range(cells):
        recorder.pulls[cell] = 0
    for lane in range(recorder.lanes):
        recorder.regret[lane] = recorder.reward[lane] = recorder.best_pulls[lane] = 0


@inline
def add_payment(recorder: Recorder, world: World, lane: int) -> None:
    recorder.regret[lane] += world.loss[lane]
    recorder.recent_reward[lane] += world.paid[lane]
    recorder.recent_best_pulls[lane] += world.on_best[lane]


@inline
def count_pulls(recorder: Recorder, world: World, pulled: Integers) -> None:
    for lane in range(world.lanes):
        add_payment(recorder, world, lane)
    add_at(recorder.pulls, pulled, world.lanes, 1.0)
    add_to_history(recorder, world, pulled)


@inline
@vectorised(width=1)
def add_to_history(recorder: Recorder, world: World, pulled: Integers) -> None:
    used = recorder.history_used[0]
    if used < recorder.history_size:
        for lane in range(world.lanes):
            recorder.history_cells[used + lane] = pulled[lane]
            recorder.history_rewards[used + lane] = world.paid[lane]
        recorder.history_used[0] = used + world.lanes


@reordering
def _add_moments(
    recorder: Recorder,
    figure: int,
    point: int,
    values: Floats,
    scale: float,
    lanes: int,
    first: bool,
) -> None:
    if first:
        recorder.curves[SHIFT, figure, point] = values[0] * scale
    shift, total, squares = recorder.curves[SHIFT, figure, point], 0.0, 0.0
    for lane in range(lanes):
        deviation = values[lane] * scale - shift
        total += deviation
        squares += deviation * deviation
    recorder.curves[SUM, figure, point] += total
    recorder.curves[SQUARES, figure, point] += squares


@inline
def record_point(recorder: Recorder, point: int, lanes: int, first: bool) -> int:
    """Add the lanes to the curves, at every point that falls on this round. Returns the next."""
    played = recorder.rounds[point]
    per_round = 1 / (played - (recorder.rounds[point - 1] if point else 0))
    while point < recorder.points and recorder.rounds[point] == played:
        _add_moments(recorder, REGRET, point, recorder.regret, 1.0, lanes, first)
        _add_moments(recorder, REWARD, point, recorder.recent_reward, per_round, lanes, first)
        _add_moments(
            recorder, BEST_SHARE, point, recorder.recent_best_pulls, per_round, lanes, first
        )
        point += 1
    for lane in range(recorder.lanes):
        recorder.reward[lane] += recorder.recent_reward[lane]
        recorder.best_pulls[lane] += recorder.recent_best_pulls[lane]
        recorder.recent_reward[lane] = recorder.recent_best_pulls[lane] = 0
    return point


@inline
def record_runs(recorder: Recorder, world: World, scores: Floats, first: int, lanes: int) -> None:
    """The arm that a run names as best is the one with the highest `scores`."""
    for lane in range(lanes):
        run, most = first + lane, -math.inf
        for arm in range(world.arms):
            cell = arm * world.lanes + lane
            recorder.arm_pulls[run, arm] = recorder.pulls[cell]
            recorder.arm_means[run, arm] = world.means[cell]
            most = max(most, scores[cell])
        favourites = best_favourites = 0
        for arm in range(world.arms):
            favourite = scores[arm * world.lanes + lane] == most
            favourites += favourite
            best_favourites += favourite & (recorder.arm_means[run, arm] == world.best[lane])
        recorder.finals[REGRET, run] = recorder.regret[lane]
        recorder.finals[REWARD, run] = recorder.reward[lane]
        recorder.finals[BEST_SHARE, run] = (
            recorder.best_pulls[lane] / recorder.rounds[recorder.points - 1]
        )
        recorder.finals[BEST_FOUND, run] = best_favourites / favourites
