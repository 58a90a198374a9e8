"""A website's traffic: rates that swing with the hour, and rewards that take time to come."""

import math
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from manchot._jit.compilation import Integers, kernel
from manchot.errors import InputError, Option
from manchot.numerics.families import Family
from manchot.numerics.streams import Effort, noise_at, uniform
from manchot.problems import rewards
from manchot.problems.contract import MAX_DELAY, Begin, Case, Pay, Problem, World, find_best
from manchot.problems.distributions import PER_ARM, OneOrMore, Rate
from manchot.problems.means import copy_means
from manchot.validation import Converted, Values

_WAITS_PER_WINDOW = 5
_SWING, _PERIOD, _WINDOW = range(3)  # places in `World.layout`, after the means
Wait = Annotated[float, Field(ge=0, le=MAX_DELAY)]


class Traffic(Problem):
    """In round t, arm i pays 1 with probability means[i] × (1 + swing·sin(2πt/period)).

    With `waits`, one or one per arm, a 1 is seen after an exponential number of rounds with that
    mean, drawn again if it is past the `window`. A 0 is known only when the window closes. The
    window is five times the longest wait, unless given.

    >>> Traffic([0.04, 0.05], waits=[100, 300]).reward_window()
    1500
    """

    kind = "traffic"
    means: Converted[Values[float], Annotated[tuple[Rate, ...], PER_ARM]]
    """Each arm's chance of paying 1, on average over a cycle."""
    swing: Rate = 0.5
    """How far all chances rise and fall, as a fraction."""
    period: int = Field(2_000, ge=2, le=10**10)
    """Rounds in one cycle of the swing."""
    waits: Converted[float | Values[float], Annotated[tuple[Wait, ...], OneOrMore]] = Field(
        (0.0,), validate_default=True
    )
    """The mean number of rounds until a 1 is seen."""
    window: int | None = Field(None, ge=1, le=MAX_DELAY)
    """Rounds after which a pull without a 1 counts as 0."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len(self.waits) not in (1, arms := len(self.means)):
            raise InputError(Option("waits"), f" has {len(self.waits)} values for {arms} arms")
        if max(self.means) * (1 + self.swing) > 1:
            raise InputError(
                Option("swing"), f" ({self.swing:g}) takes the rate {max(self.means):g} above 1"
            )
        return self

    def reward_window(self) -> int:
        return self.window or min(math.ceil(_WAITS_PER_WINDOW * max(self.waits)), MAX_DELAY)

    def cases(self) -> list[Case]:
        layout = np.array([*self.means, self.swing, self.period, self.reward_window()])
        return [Case(len(self.means), layout, np.full(len(self.means), self.waits))]

    def begin_kernel(self) -> Begin:
        return copy_means

    def advance_kernel(self) -> Pay | None:
        return _swing if self.swing else None

    def pay_kernel(self) -> Pay:
        return _pay_late if self.reward_window() else rewards.pay_bernoulli

    def reward_family(self) -> Family:
        return Family.BERNOULLI

    def arm_names(self) -> list[str]:
        return [str(arm + 1) for arm in range(len(self.means))]


@kernel
def _swing(world: World, pulled: Integers, t: int) -> None:
    angle = 2 * math.pi * t / world.layout[world.arms + _PERIOD]
    level = 1 + world.layout[world.arms + _SWING] * math.sin(angle)
    for arm in range(world.arms):
        for lane in range(world.lanes):
            world.means[arm * world.lanes + lane] = level * world.layout[arm]
    find_best(world)


@kernel
def _pay_late(world: World, pulled: Integers, t: int) -> None:
    rewards.pay_bernoulli(world, pulled, t)
    window = world.layout[world.arms + _WINDOW]
    for lane in range(world.lanes):
        wait = window
        if world.paid[lane]:
            mean = world.noise[rewards.arm_of(world, pulled[lane])]
            luck = uniform(noise_at(world.reward_keys[lane], t, Effort.QUICK), 1)
            wait = -mean * math.log1p(luck * math.expm1(-window / mean))
        world.wait[lane] = min(wait, window)
