"""Rules under which each user acts as if it were alone."""

import math
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from manchot._jit.compilation import kernel
from manchot.engine.binding import call_score
from manchot.errors import InputError
from manchot.policies.base.block import Block
from manchot.policies.base.policy import Policy
from manchot.radio.contract import (
    AccessRule,
    Decide,
    Index,
    Radios,
    RadioSetting,
    check_can_be_told,
    tune_by_scores,
    uniform_draw,
)


@kernel
def _follow_index(radios: Radios, block: Block, t: int) -> bool:
    exploration = call_score(radios.score, (block, t, 0))
    if math.isnan(exploration):
        return False
    tune_by_scores(radios, block, t, exploration, radios.proportional)
    return True


@kernel
def _take_best(radios: Radios, block: Block, t: int) -> bool:
    if t == 0:
        for cell in range(block.cells):
            block.scores[cell] = radios.given[cell // block.lanes]
        tune_by_scores(radios, block, t, 0.0, False)
    return True


@kernel
def _hop(radios: Radios, block: Block, t: int) -> bool:
    for lane in range(block.lanes):
        radios.channel[lane] = np.int32(uniform_draw(radios, lane, t) * block.arms)
    return True


@kernel
def _follow_belief(radios: Radios, block: Block, t: int) -> bool:
    """The scores are the chances that each channel is free, given all that the user has sensed."""
    false_alarm, miss = radios.given[0], radios.given[1]
    for channel in range(block.arms):
        steady = radios.given[2 + channel]
        become = radios.given[2 + block.arms + channel]
        stay = radios.given[2 + 2 * block.arms + channel]
        for lane in range(block.lanes):
            belief, seemed_free = block.scores[channel * block.lanes + lane], radios.free[lane] > 0
            if_free = belief * (1 - false_alarm if seemed_free else false_alarm)
            either = if_free + (1 - belief) * (miss if seemed_free else 1 - miss)
            if (radios.channel[lane] == channel) & (either > 0):
                belief = if_free / either
            ahead = become + belief * (stay - become)
            block.scores[channel * block.lanes + lane] = ahead if t else steady
    tune_by_scores(radios, block, t, 0.0, False)
    return True


class Selfish(AccessRule):
    """Play any policy on one's own successes, with no sensing (Besson and Kaufmann 2018)."""

    name = "selfish"
    senses = False
    index: Index = Field("kl-ucb", validate_default=True)
    """The policy that each user plays."""

    def kernel(self) -> Decide:
        return _follow_index


class SingleUser(AccessRule):
    """Sense the channel with the highest index, or the best one if `known` (Lai et al. 2008)."""

    name = "single-user"
    index: Index = Field("ucb1", validate_default=True)
    """The policy that ranks the channels."""
    known: bool = False
    """Whether users know each channel's chance of being free."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.known and str(self.index) != "ucb1":
            raise ValueError("a user that knows the availabilities has no use for an index")
        return self

    def kernel(self) -> Decide:
        return _take_best if self.known else _follow_index

    def learner(self) -> Policy | None:
        return None if self.known else self.index

    def given(self, setting: RadioSetting) -> Any:
        return setting.availabilities if self.known else ()

    def check_fits(self, setting: RadioSetting) -> None:
        if self.known:
            check_can_be_told(setting)


class Hopping(AccessRule):
    """Hop blindly: any channel at random, in every slot."""

    name = "hopping"

    def kernel(self) -> Decide:
        return _hop


class Myopic(AccessRule):
    """Sense the Markov channel most likely to be free now (Zhao, Krishnamachari and Liu 2008)."""

    name = "myopic"

    def kernel(self) -> Decide:
        return _follow_belief

    def given(self, setting: RadioSetting) -> Any:
        errors = setting.network.false_alarm, setting.network.miss
        return [*errors, *setting.availabilities, *setting.case.noise]

    def check_fits(self, setting: RadioSetting) -> None:
        if not setting.case.noise.size:
            raise InputError("predicts from transition probabilities, so it needs Markov channels")
