"""The best estimate so far, with or without random exploration.

Sutton and Barto, *Reinforcement Learning*, chapter 2; Auer, Cesa-Bianchi and Fischer (2002).
"""

from typing import NamedTuple, Self

from pydantic import Field

from manchot.policies.base.armwise import ArmwisePolicy
from manchot.policies.base.index import next_mean
from manchot.policies.base.policy import Now, Setting


class ActionValue(NamedTuple):
    pulls: float
    value: float


class _Estimating(ArmwisePolicy):
    index_is_steady = True
    score_leaders = ArmwisePolicy.score_plainly
    initial: float = Field(0.0, description="each arm's estimate before its first reward")
    step: float | None = Field(None, gt=0, le=1, description="a constant step; 1/pulls if absent")

    def resolve(self, setting: Setting) -> Self:
        initial = (self.initial - setting.origin) / setting.unit
        return self.model_copy(update={"initial": initial, "step": self.step or 0.0})

    def fresh_arm(self, now: Now) -> ActionValue:
        return ActionValue(0.0, self.initial)

    def follows_from_counts(self) -> bool:
        return not self.step

    def summarised(self, pulls: float, total: float, now: Now) -> ActionValue:
        return ActionValue(pulls, total / pulls)

    def learn(self, arm: ActionValue, reward: float, now: Now) -> ActionValue:
        if self.step:
            return ActionValue(arm.pulls + 1, arm.value + self.step * (reward - arm.value))
        return ActionValue(arm.pulls + 1, next_mean(arm.value, arm.pulls, reward, now.family))

    def index(self, arm: ActionValue, now: Now) -> float:
        return arm.value


class Greedy(_Estimating):
    """Always the arm with the best estimate."""

    name = "greedy"


class EpsilonGreedy(_Estimating):
    """Any arm with probability ε, else the one with the best estimate."""

    name = "epsilon-greedy"
    epsilon: float = Field(0.1, ge=0, le=1, description="the chance of exploring")

    def exploration(self, now: Now) -> float:
        return self.epsilon


class EpsilonDecreasing(_Estimating):
    """ε-greedy with ε = min(1, cK/(d²t)) for K arms."""

    name = "epsilon-decreasing"
    c: float = Field(0.15, gt=0, description="how much to explore")
    d: float = Field(0.1, gt=0, description="the smallest gap that matters, in standard units")

    def exploration(self, now: Now) -> float:
        return min(1.0, self.c * now.arms / (self.d * self.d * now.t))
