"""Arms that pay from a textbook distribution, with means that are fixed or redrawn for each run."""

from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, Field, model_validator

from manchot._jit.compilation import Floats
from manchot.errors import InputError, Option
from manchot.numerics.families import Family
from manchot.problems import means as mean_kernels
from manchot.problems import rewards
from manchot.problems.contract import (
    LARGEST,
    MAX_ARMS,
    Begin,
    Case,
    Pay,
    Problem,
    divergences_from_best,
)
from manchot.validation import Converted, Values

Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
Positive = Annotated[float, Field(gt=0, le=LARGEST)]
Rate = Annotated[float, Field(ge=0, le=1)]
Intensity = Annotated[float, Field(ge=0, le=1e9)]
ArmCount = Annotated[int, Field(ge=2, le=MAX_ARMS)]
PER_ARM = Field(min_length=2, max_length=MAX_ARMS)
OneOrMore = BeforeValidator(lambda value: (value,) if np.isscalar(value) else value)
_PAY_BY_FAMILY = {
    Family.BERNOULLI: rewards.pay_bernoulli,
    Family.BOUNDED: rewards.pay_bounded,
    Family.NORMAL: rewards.pay_normal,
    Family.POISSON: rewards.pay_poisson,
    Family.EXPONENTIAL: rewards.pay_exponential,
}


class Parametric(Problem):
    family: ClassVar[Family]

    def reward_family(self) -> Family:
        return self.family

    def pay_kernel(self) -> Pay:
        return _PAY_BY_FAMILY[self.family]

    def noise(self, arms: int) -> Floats:
        return np.zeros(0)


class _Fixed(Parametric):
    means: Converted[Values[float], Annotated[tuple[float, ...], PER_ARM]]
    """Each arm's mean reward."""

    def cases(self) -> list[Case]:
        return [Case(len(self.means), self.fixed_means(), self.noise(len(self.means)))]

    def begin_kernel(self) -> Begin:
        return mean_kernels.copy_means

    def fixed_means(self) -> Floats:
        return np.array(self.means)

    def divergences(self, rank: int = 1) -> Floats | None:
        if self.family == Family.BOUNDED:
            return None
        unit_noise = divergences_from_best(self.family, self.fixed_means(), rank)
        if self.family == Family.NORMAL:
            return unit_noise / self.noise(len(self.means)) ** 2
        return unit_noise

    def arm_names(self) -> list[str]:
        return [str(arm + 1) for arm in range(len(self.means))]


class _Redrawn(Parametric):
    """Each run draws its means uniformly from `low` to `high`."""

    arms: ArmCount = 10
    """How many arms there are."""
    low: float = 0.0
    """The least mean that can be drawn."""
    high: float = 1.0
    """The greatest mean that can be drawn."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        _check_range(self.low, self.high)
        return self

    def cases(self) -> list[Case]:
        return [Case(self.arms, np.array([self.low, self.high]), self.noise(self.arms))]

    def begin_kernel(self) -> Begin:
        return mean_kernels.draw_uniform_means


def _check_range(low: float, high: float) -> None:
    if low >= high:
        raise InputError(
            Option("low"), f" ({low:g}) must be below ", Option("high"), f" ({high:g})"
        )


class Bernoulli(_Fixed):
    """Arm i pays 1 with probability means[i], else 0.

    >>> Bernoulli([0.9, 0.8]).means
    (0.9, 0.8)
    """

    kind, family = "bernoulli", Family.BERNOULLI
    means: Converted[Values[float], Annotated[tuple[Rate, ...], PER_ARM]]
    """Each arm's chance of paying 1."""


class RandomBernoulli(_Redrawn):
    """Bernoulli arms whose means each run draws uniformly from `low` to `high`."""

    kind, family = "random-bernoulli", Family.BERNOULLI
    low: Rate = 0.0
    """The least mean that can be drawn."""
    high: Rate = 1.0
    """The greatest mean that can be drawn."""


class Poisson(_Fixed):
    """Arm i pays a Poisson count with the mean means[i]."""

    kind, family = "poisson", Family.POISSON
    means: Converted[Values[float], Annotated[tuple[Intensity, ...], PER_ARM]]
    """Each arm's mean reward."""


class RandomPoisson(_Redrawn):
    """Poisson arms whose means each run draws uniformly from `low` to `high`."""

    kind, family = "random-poisson", Family.POISSON
    low: Intensity = 0.0
    """The least mean that can be drawn."""
    high: Intensity = 1.0
    """The greatest mean that can be drawn."""


class Exponential(_Fixed):
    """Arm i pays an exponential amount with the mean means[i]."""

    kind, family = "exponential", Family.EXPONENTIAL
    means: Converted[Values[float], Annotated[tuple[Positive, ...], PER_ARM]]
    """Each arm's mean reward."""


class RandomExponential(_Redrawn):
    """Exponential arms whose means each run draws uniformly from `low` to `high`."""

    kind, family = "random-exponential", Family.EXPONENTIAL
    low: Annotated[Number, Field(ge=0)] = 0.0
    """The least mean that can be drawn."""
    high: Positive = 1.0
    """The greatest mean that can be drawn."""


class Gaussian(_Fixed):
    """Normal rewards. `sd` is one value or one per arm; policies are told the largest."""

    kind, family = "gaussian", Family.NORMAL
    means: Converted[Values[float], Annotated[tuple[Number, ...], PER_ARM]]
    """Each arm's mean reward."""
    sd: Converted[float | Values[float], Annotated[tuple[Positive, ...], OneOrMore]] = Field(
        (1.0,), validate_default=True
    )
    """The standard deviation of a reward."""

    @model_validator(mode="after")
    def _check_sd(self) -> Self:
        if len(self.sd) not in (1, len(self.means)):
            raise InputError(Option("sd"), f" has {len(self.sd)} values for {len(self.means)} arms")
        return self

    def noise(self, arms: int) -> Floats:
        return np.full(arms, self.sd)

    def standard_units(self) -> tuple[float, float]:
        return 0.0, max(self.sd)


class RandomGaussian(Parametric):
    """Each run draws its means from N(mean, spread²). The defaults are Sutton and Barto's."""

    kind, family = "random-gaussian", Family.NORMAL
    arms: ArmCount = 10
    """How many arms there are."""
    mean: Number = 0.0
    """The centre of the arms' means."""
    spread: Positive = 1.0
    """The standard deviation of the arms' means."""
    sd: Positive = 1.0
    """The standard deviation of a reward."""

    def cases(self) -> list[Case]:
        return [Case(self.arms, np.array([self.mean, self.spread]), np.full(self.arms, self.sd))]

    def begin_kernel(self) -> Begin:
        return mean_kernels.draw_normal_means

    def standard_units(self) -> tuple[float, float]:
        return 0.0, self.sd


class _BetaRewards(Parametric):
    family = Family.BOUNDED
    low: Number = 0.0
    """The least reward."""
    high: Number = 1.0
    """The greatest reward."""
    concentration: float = Field(4.0, ge=0.1, le=1e9)
    """The higher it is, the closer rewards lie to their mean."""

    def noise(self, arms: int) -> Floats:
        return np.array([self.low, self.high, self.concentration])

    def standard_units(self) -> tuple[float, float]:
        return self.low, self.high - self.low


class Bounded(_BetaRewards, _Fixed):
    """Rewards from `low` to `high`: a beta distribution whose shapes sum to `concentration`."""

    kind = "bounded"

    @model_validator(mode="after")
    def _check_means(self) -> Self:
        _check_range(self.low, self.high)
        for mean in self.means:
            if not self.low < mean < self.high:
                raise ValueError(
                    f"means must lie strictly between low ({self.low:g}) and high"
                    f" ({self.high:g}); got {mean:g}"
                )
        return self


class RandomBounded(_BetaRewards, _Redrawn):
    """Rewards as for `Bounded`, with means drawn over the whole range."""

    kind = "random-bounded"
