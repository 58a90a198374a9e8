"""Rules that spread M users over the M channels that they rank highest."""

import math
from typing import Any

import numpy as np
from pydantic import Field

from manchot._jit.compilation import kernel
from manchot.engine.binding import call_score, initial_moment, prepare
from manchot.errors import InputError
from manchot.numerics.families import Family
from manchot.policies import IMED
from manchot.policies.base.armwise import ArmwisePolicy
from manchot.policies.base.block import Block
from manchot.policies.base.policy import Policy, Setting
from manchot.radio.contract import (
    AccessRule,
    Decide,
    Index,
    OptionalIndex,
    Radios,
    RadioSetting,
    check_common_start,
    check_room,
    last_cell,
    uniform_draw,
)
from manchot.radio.ranks import (
    ABOVE,
    FOUND,
    OWN,
    any_of_top,
    channel_at,
    find_ranked,
    level_at,
    rank_own,
)
from manchot.radio.symmetric import count_sensing, estimate

_SETTLED = -1.0
_PLAIN_SCORES = ArmwisePolicy.score, IMED.score  # others score a decision already made


@kernel
def _keep_rank(radios: Radios, block: Block, t: int) -> bool:
    if math.isnan(call_score(radios.score, (block, t, 0))):
        return False
    for lane in range(block.lanes):
        drawn = float(np.int32(uniform_draw(radios, lane, 2 * t) * radios.users))
        radios.rule_state[lane] = (
            drawn if (t == 0) | (radios.collided[lane] > 0) else radios.rule_state[lane]
        )
    find_ranked(radios, block)
    for lane in range(block.lanes):
        channel = int(block.scratch[FOUND + lane])
        if channel < 0:
            near, draw = (
                block.scores[last_cell(radios, block, lane)],
                uniform_draw(radios, lane, 2 * t + 1),
            )
            channel = channel_at(block, lane, int(radios.rule_state[lane]), near, draw)
        radios.channel[lane] = channel
    return True


@kernel
def _stay_in_top(radios: Radios, block: Block, t: int) -> bool:
    """The memory holds the last slot's scores."""
    chairs, collision_first = radios.given[0] > 0, radios.given[1] > 0
    if math.isnan(call_score(radios.score, (block, t, 0))):
        return False
    rank_own(radios, block)
    for lane in range(block.lanes if chairs else 0):
        radios.rule_state[lane] = _SETTLED if radios.alone[lane] else radios.rule_state[lane]
    for lane in range(block.lanes):
        bumped = (t == 0) | ((radios.collided[lane] > 0) & (radios.rule_state[lane] != _SETTLED))
        overtaken = block.scratch[ABOVE + lane] >= radios.users
        if bumped | overtaken:
            level = level_at(block, lane, radios.users - 1, block.scratch[OWN + lane])[0]
            before = radios.memory[last_cell(radios, block, lane)]
            ceiling = before if overtaken and not (bumped and collision_first) else math.inf
            draw = uniform_draw(radios, lane, t)
            radios.channel[lane] = any_of_top(radios, block, lane, level, ceiling, draw)
            radios.rule_state[lane] = 0
    for cell in range(block.cells):
        radios.memory[cell] = block.scores[cell]
    return True


@kernel
def _find_chair(radios: Radios, block: Block, t: int) -> bool:
    """`rule_state` counts collisions while exploring; then it is the least score worth a try."""
    exploring, counts_users = int(radios.given[0]), radios.given[1] > 0
    if 0 < t <= exploring:
        count_sensing(radios, block)
        for lane in range(block.lanes):
            radios.rule_state[lane] += radios.collided[lane]
    if t < exploring:
        for lane in range(block.lanes):
            radios.channel[lane] = np.int32(uniform_draw(radios, lane, t) * block.arms)
        return True
    if t == exploring:
        for cell in range(block.cells):
            block.scores[cell] = estimate(radios, block, cell)
        for lane in range(block.lanes):
            others = math.log(1 - radios.rule_state[lane] / exploring) / math.log(
                1 - 1 / block.arms
            )
            last = int(min(others + 0.5, block.arms - 1)) if counts_users else radios.users - 1
            radios.rule_state[lane] = level_at(block, lane, last, math.inf)[0]
    for lane in range(block.lanes):
        if t > exploring and radios.alone[lane]:
            radios.rule_state[lane] = _SETTLED
        if radios.rule_state[lane] != _SETTLED and (t == exploring or radios.collided[lane]):
            draw = uniform_draw(radios, lane, t)
            radios.channel[lane] = any_of_top(
                radios, block, lane, radios.rule_state[lane], math.inf, draw
            )
    return True


@kernel
def _schedule(radios: Radios, block: Block, t: int) -> bool:
    turn, served = int(radios.given[0]), min(radios.users, block.arms)
    if radios.score and math.isnan(call_score(radios.score, (block, t * served, 0))):
        return False
    if radios.score or t == 0 or (turn and t % turn == 0):
        for lane in range(block.lanes):
            rank = (radios.place[lane] + (t // turn if turn else 0)) % radios.users
            if rank >= served:
                radios.channel[lane] = block.arms
            elif radios.score:
                near = block.scores[min(radios.channel[lane], block.arms - 1) * block.lanes + lane]
                radios.channel[lane] = channel_at(
                    block, lane, rank, near, uniform_draw(radios, lane, t)
                )
            else:
                radios.channel[lane] = int(radios.given[1 + rank])
    return True


@kernel
def _follow_schedule(radios: Radios, block: Block, t: int) -> bool:
    """`given` has a width, then rows of it: a period's end, and each user's channel until then."""
    width = int(radios.given[0])
    row = int(radios.rule_state[0])  # 0 until the bank's first slot
    if row == 0 or t >= radios.given[row]:
        row = max(row, 1)
        while t >= radios.given[row]:
            row += width
        radios.rule_state[0] = row
        for lane in range(block.lanes):
            radios.channel[lane] = int(radios.given[row + 1 + radios.place[lane]])
    return True


def check_ranks(index: Policy, setting: RadioSetting) -> None:
    told = Setting(Family.BERNOULLI, setting.case.arms, setting.horizon)
    policy = prepare(index, told)
    if not isinstance(policy, ArmwisePolicy) or type(policy).score not in _PLAIN_SCORES:
        reason = "does not give each channel an index of its own"
    elif policy.exploration(initial_moment(told)._replace(t=1.0)) > 0:
        reason = "explores outside its ranking"
    else:
        return
    raise InputError(f"ranks channels, but {index} {reason}; selfish takes any policy")


class _RankingRule(AccessRule):
    index: Index = Field("kl-ucb", validate_default=True)
    """The policy that ranks the channels."""

    def check_fits(self, setting: RadioSetting) -> None:
        check_room(setting)
        check_ranks(self.index, setting)


class RhoRand(_RankingRule):
    """Take the channel of one's rank; draw a new rank on a collision (Anandkumar et al. 2011)."""

    name = "rho-rand"

    def kernel(self) -> Decide:
        return _keep_rank


class RandTopM(_RankingRule):
    """Stay in the top M; on a collision, move to any of them (Besson and Kaufmann 2018).

    A user whose channel has left the top moves to one that has just overtaken it. When both
    happen at once, `collision_first` says which counts.
    """

    name = "randtopm"
    memory_rows = 1
    collision_first: bool = True
    """Whether a collision counts before being overtaken."""

    def kernel(self) -> Decide:
        return _stay_in_top

    def given(self, setting: RadioSetting) -> Any:
        return isinstance(self, MCTopM), self.collision_first


class MCTopM(RandTopM):
    """RandTopM, but a user that has been alone on its channel ignores collisions there."""

    name = "mctopm"
    collision_first: bool = False
    """Whether a collision counts before being overtaken."""


class MusicalChairs(AccessRule):
    """Hop for `explore` slots, then try the best channels until alone on one, and stay for good.

    Rosenski, Shamir and Szlak (2016). Users infer their number from their rate of collisions;
    where feedback hides some of those, they are told it.
    """

    name = "musical-chairs"
    memory_rows = 2
    explore: int | None = Field(None, ge=1, le=10**10)  # a tenth of the horizon
    """Slots of hopping; a tenth of the horizon unless given."""

    def kernel(self) -> Decide:
        return _find_chair

    def given(self, setting: RadioSetting) -> Any:
        return self.explore or max(setting.horizon // 10, 1), setting.network.feedback == "full"

    def check_fits(self, setting: RadioSetting) -> None:
        check_room(setting)
        check_common_start(setting)


class Centralised(AccessRule):
    """A scheduler puts one user on each of the best channels, and silences any others.

    It knows the availabilities, unless it has an `index`, which learns from every user. Users move
    up one place every `turn` slots. Where channels differ by user, it plays the best matching.
    """

    name = "centralised"
    pooled = True
    index: OptionalIndex = Field(None, validate_default=True)
    """The policy that ranks the channels, if their chances are not known."""
    turn: int = Field(0, ge=0, le=10**10)
    """Slots between changes of place; 0 for none."""

    def kernel(self) -> Decide:
        return _schedule if self.index or self.turn else _follow_schedule

    def given(self, setting: RadioSetting) -> Any:
        if self.index:
            return [self.turn]
        if self.turn:
            return [self.turn, *np.argsort(-setting.availabilities, kind="stable")]
        rows = np.column_stack([setting.schedule.starts[1:], setting.schedule.channels])
        return np.append(rows.shape[1], rows)

    def check_fits(self, setting: RadioSetting) -> None:
        if option := "index" if self.index else "turn" if self.turn else "":
            if setting.by_user is not None:
                raise InputError(
                    f"with `{option}` treats users as alike, but here channels differ by user;"
                    " leave it out to play the best matching"
                )
            if setting.network.stays:
                raise InputError(
                    f"with `{option}` serves a fixed set of users, but here they arrive and"
                    " leave; leave it out to serve those present"
                )
        if self.index:
            check_ranks(self.index, setting)
