"""Arms whose means change. Rewards are Bernoulli, or normal if `sd` is given."""

import itertools
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from manchot._jit.compilation import Floats, Integers, kernel
from manchot.numerics import sampling
from manchot.numerics.families import Family
from manchot.numerics.streams import Effort, derive, noise_at
from manchot.problems import rewards
from manchot.problems.contract import Begin, Case, Pay, Problem, World, find_best
from manchot.problems.distributions import PER_ARM, ArmCount, Number, Positive
from manchot.problems.means import copy_means, draw_uniform_means
from manchot.validation import Converted, Values

MAX_STAGES = 10_000
Rounds = tuple[Annotated[int, Field(ge=1, le=10**10)], ...]
Stages = Annotated[
    tuple[Annotated[tuple[Number, ...], PER_ARM], ...], Field(min_length=2, max_length=MAX_STAGES)
]


class _Changing(Problem):
    benchmark = "pulling, in each round, the arm that is then best"

    def noise_sd(self) -> float | None:
        sd: float | None = vars(self)["sd"]
        return sd

    def case(self, arms: int, layout: Floats) -> list[Case]:
        return [Case(arms, layout, np.full(arms, self.noise_sd() or 0.0))]

    def reward_family(self) -> Family:
        return Family.NORMAL if self.noise_sd() else Family.BERNOULLI

    def pay_kernel(self) -> Pay:
        return rewards.pay_normal if self.noise_sd() else rewards.pay_bernoulli

    def standard_units(self) -> tuple[float, float]:
        return 0.0, self.noise_sd() or 1.0

    def arm_names(self) -> list[str]:
        return [str(arm + 1) for arm in range(self.cases()[0].arms)]


class _Staged(_Changing):
    """The layout is the first stage, the number of stages, their first rounds, then each stage."""

    means: Converted[Values[Values[float]], Stages]
    """A list of the arms' means for each stage."""

    @model_validator(mode="after")
    def _check_stages(self) -> Self:
        if len({len(stage) for stage in self.means}) > 1:
            raise ValueError("every list in means needs the same number of arms")
        if not self.noise_sd() and not all(0 <= mean <= 1 for mean in itertools.chain(*self.means)):
            raise ValueError("means should be rates from 0 to 1; give sd for normal rewards")
        return self

    def first_rounds(self) -> tuple[int, ...]:
        """Zeros stand for even spacing over the horizon."""
        return (0,) * len(self.means)

    def cases(self) -> list[Case]:
        parts = [self.means[0], [len(self.means)], self.first_rounds(), *self.means]
        return self.case(len(self.means[0]), np.concatenate(parts, dtype=float))

    def begin_kernel(self) -> Begin:
        return copy_means


class Abrupt(_Staged):
    """means[k] holds during stage k. `changes` are the rounds played before each change.

    Without `changes`, the stages share the horizon evenly.
    """

    kind = "abrupt"
    changes: Converted[Values[int] | None, Rounds | None] = Field(None, validate_default=True)
    """The rounds played before each change."""
    sd: Positive | None = None
    """With it, rewards are normal with this standard deviation, not Bernoulli."""

    @model_validator(mode="after")
    def _check_changes(self) -> Self:
        if self.changes is not None and len(self.changes) != len(self.means) - 1:
            raise ValueError(f"{len(self.means)} stages need {len(self.means) - 1} changes")
        if any(early >= late for early, late in itertools.pairwise(self.changes or ())):
            raise ValueError("changes should be in rising order")
        return self

    def check_horizon(self, horizon: int) -> None:
        if self.changes and horizon <= self.changes[0]:
            raise ValueError(f"the horizon is {horizon:,}, so the first change would never come")

    def first_rounds(self) -> tuple[int, ...]:
        return (0, *self.changes) if self.changes else super().first_rounds()

    def advance_kernel(self) -> Pay:
        return _jump


class Drifting(_Staged):
    """Means move in straight lines through the lists in `means`, from first round to last."""

    kind = "drifting"
    sd: Positive | None = None
    """With it, rewards are normal with this standard deviation, not Bernoulli."""

    def advance_kernel(self) -> Pay:
        return _glide


class RandomWalk(_Changing):
    """Means start uniform on [0, 1] and take a normal `step` each round, reflected at the ends."""

    kind = "random-walk"
    arms: ArmCount = 10
    """How many arms there are."""
    step: float = Field(0.005, gt=0, le=0.1)
    """The standard deviation of a mean's move in one round."""
    sd: Positive | None = None
    """With it, rewards are normal with this standard deviation, not Bernoulli."""

    def cases(self) -> list[Case]:
        return self.case(self.arms, np.array([0.0, 1.0, self.step]))

    def begin_kernel(self) -> Begin:
        return draw_uniform_means

    def advance_kernel(self) -> Pay:
        return _wander


@kernel
def _set_means(world: World, stage: int, onwards: float) -> None:
    """To those of `stage`, moved a share `onwards` of the way to the next stage's."""
    first = world.arms + 1 + int(world.layout[world.arms]) + stage * world.arms
    for arm in range(world.arms):
        mean = world.layout[first + arm]
        if onwards > 0:
            mean += onwards * (world.layout[first + world.arms + arm] - mean)
        for lane in range(world.lanes):
            world.means[arm * world.lanes + lane] = mean
    find_best(world)


@kernel
def _jump(world: World, pulled: Integers, t: int) -> None:
    stages, first_rounds = int(world.layout[world.arms]), world.arms + 1
    stage = current = int(world.states[0]) if t else 0
    if world.layout[first_rounds + 1] == 0:
        stage = t * stages // world.horizon
    elif stage + 1 < stages and t == world.layout[first_rounds + stage + 1]:
        stage += 1
    world.states[0] = stage
    if stage != current:
        _set_means(world, stage, 0.0)


@kernel
def _glide(world: World, pulled: Integers, t: int) -> None:
    position = t * (world.layout[world.arms] - 1) / max(world.horizon - 1, 1)
    _set_means(world, int(position), position - int(position))


@kernel
def _wander(world: World, pulled: Integers, t: int) -> None:
    for arm in range(world.arms if t else 0):
        for lane in range(world.lanes):
            noise = noise_at(derive(world.mean_keys[lane], arm), t, Effort.QUICK)
            moved = world.means[arm * world.lanes + lane] + world.layout[2] * sampling.normal(noise)
            world.means[arm * world.lanes + lane] = 1 - abs(1 - abs(moved))
    find_best(world)
