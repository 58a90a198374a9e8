"""A fixed table of rewards, as an adversary might have written it."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from manchot._jit.compilation import Integers, kernel
from manchot.numerics.families import Family
from manchot.problems.contract import LARGEST, Begin, Case, Pay, World
from manchot.problems.rewards import arm_of, family_of, units_of
from manchot.problems.tabular import OptionalLabels, Rows, Tabular, check_arm_count

_BEST_ARM = 0  # its place in `World.states`


class RewardTable(Tabular):
    """rewards[t][arm] is paid for pulling that arm in round t. Only the policy is random."""

    kind = "reward-table"
    benchmark = "the single arm that is best over the whole horizon"
    rewards: Rows
    """A row for each round, with a reward for each arm."""
    arms: OptionalLabels = Field(None, validate_default=True)
    """The arms' names."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        rounds, arms = self.rewards.shape
        check_arm_count(arms)
        if self.arms is not None and len(self.arms) != arms:
            raise ValueError(f"{len(self.arms)} names were given for {arms} arms")
        if (faulty := np.argwhere(~(abs(self.rewards) <= LARGEST))).size:
            row, arm = faulty[0]
            raise ValueError(
                f"the reward of arm {arm + 1} in round {row + 1} is {self.rewards[row, arm]}"
            )
        if not rounds:
            raise ValueError("rewards has no rounds")
        return self

    def rows(self) -> int:
        return len(self.rewards)

    def check_horizon(self, horizon: int) -> None:
        if horizon > self.rows():
            raise ValueError(
                f"the horizon is {horizon:,}, but the table has {self.rows():,} rounds"
            )

    def cases(self) -> list[Case]:
        return [Case(self.rewards.shape[1], np.zeros(0), self.rewards.ravel(), self.rows())]

    def begin_kernel(self) -> Begin:
        return _average_columns

    def pay_kernel(self) -> Pay:
        return _look_up

    def fixed_means(self) -> None:
        return None

    def reward_family(self) -> Family:
        return family_of(self.rewards)

    def standard_units(self) -> tuple[float, float]:
        return units_of(self.rewards)

    def arm_names(self) -> list[str]:
        return list(self.arms or (str(arm + 1) for arm in range(self.rewards.shape[1])))


@kernel
def _average_columns(world: World) -> None:
    best = 0
    for arm in range(world.arms):
        total = 0.0
        for t in range(world.horizon):
            total += world.noise[t * world.arms + arm]
        for lane in range(world.lanes):
            world.means[arm * world.lanes + lane] = total / world.horizon
        if world.means[arm * world.lanes] > world.means[best * world.lanes]:
            best = arm
    world.states[_BEST_ARM] = best


@kernel
def _look_up(world: World, pulled: Integers, t: int) -> None:
    row = t * world.arms
    for lane in range(world.lanes):
        world.paid[lane] = world.noise[row + arm_of(world, pulled[lane])]
        world.loss[lane] = world.noise[row + int(world.states[_BEST_ARM])] - world.paid[lane]
        world.on_best[lane] = world.means[pulled[lane]] >= world.best[lane]
