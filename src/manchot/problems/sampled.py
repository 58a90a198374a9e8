"""Arms that pay from any SciPy distribution or sampling function."""

import functools
import math
from collections.abc import Sequence
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from manchot._jit.compilation import Floats, Integers, kernel
from manchot._jit.python_calls import call_python, handles
from manchot.errors import InputError, Option
from manchot.numerics.families import Family
from manchot.numerics.streams import Effort, noise_at, uniform
from manchot.problems.assumptions import Assumed, assume
from manchot.problems.contract import (
    LARGEST,
    Begin,
    Case,
    Pay,
    Problem,
    World,
    divergences_from_best,
)
from manchot.problems.distributions import Number, Positive
from manchot.problems.means import copy_means
from manchot.problems.quantile_tables import look_up
from manchot.problems.rewards import arm_of, settle_pull
from manchot.problems.sources import RewardSource
from manchot.problems.tabular import FamilyName
from manchot.validation import Converted

MAX_SAMPLED_ARMS = 2_000  # each has a table of about 100 kB
_FIRST_BATCH, _BATCH = 16, 512  # draws that Python makes at a time, growing from one to the other
_LEFT = _BATCH  # the place, after a cell's draws, of how many are unused
_ROOM = _BATCH + 1
_BEGIN, _REFILL = range(2)  # places in `World.layout`, where some arm is drawn by Python
_GIVEN_WITHIN = 1e-3  # deviations, of an exact mean


class Sampled(Problem):
    """Each arm is a SciPy distribution, or a function `f(rng)` or `f(rng, size)` that draws.

    A function's mean is its entry in `means`, or else is estimated from `draws` draws. `family`,
    `low` and `high`, or `sd` replace what policies are told of the rewards.

    >>> import scipy.stats
    >>> Sampled([scipy.stats.beta(2, 6), "uniform(0, 2)"]).describe()["means"]
    [0.25, 1.0]
    """

    kind = "sampled"
    arms: Converted[
        Sequence[Any], Annotated[tuple[Any, ...], Field(min_length=2, max_length=MAX_SAMPLED_ARMS)]
    ]
    """Each arm's distribution or function."""
    means: Converted[Sequence[float | None] | None, tuple[Number | None, ...] | None] = Field(
        None, validate_default=True
    )
    """Each arm's mean, or None where it is not given."""
    family: FamilyName | None = None
    """The kind of rewards that policies are told to expect."""
    low: Number | None = None
    """The least reward that policies are told to expect."""
    high: Number | None = None
    """The greatest reward that policies are told to expect."""
    sd: Positive | None = None
    """The standard deviation that policies are told to expect."""
    draws: int = Field(100_000, ge=100, le=10**8)
    """How many draws estimate a mean that is not given."""
    _sources: list[RewardSource] = PrivateAttr()
    _means: Floats = PrivateAttr()
    _errors: dict[int, float] = PrivateAttr()  # of the means that were estimated, by arm
    _assumed: Assumed = PrivateAttr()
    _is_textbook: bool = PrivateAttr()
    _sds: Floats = PrivateAttr()
    _tables: Floats = PrivateAttr()

    @model_validator(mode="after")
    def _read_arms(self) -> Self:
        given = self.means or (None,) * len(self.arms)
        if len(given) != len(self.arms):
            raise InputError(Option("means"), f" has {len(given)} values for {len(self.arms)} arms")
        self._sources, self._means, self._errors, profiles = [], np.empty(len(given)), {}, []
        for arm, (each, mean) in enumerate(zip(self.arms, given, strict=True)):
            try:
                source = RewardSource(each, arm + 1)
            except InputError as error:
                raise error.changed(field="arms", item=arm) from None
            sample = functools.cache(functools.partial(self._sample, source))
            profiles.append(source.profile(sample))
            if mean is None and source.mean is None:
                mean = float(sample().mean())
                self._errors[arm] = float(sample().std(ddof=1)) / math.sqrt(self.draws)
            self._means[arm] = _mean_of(source, mean, profiles[-1].sd)
            self._sources.append(source)
        self._assumed = assume(profiles, self.family, self.low, self.high, self.sd)
        self._is_textbook = all(each.textbook == self._assumed.family for each in profiles)
        self._sds = np.array([each.sd for each in profiles])
        self._tables = _packed(self._sources)
        return self

    def _sample(self, source: RewardSource) -> Floats:
        """Every arm has the same seed, so that equal arms get equal estimates."""
        sample = source.draw(np.random.default_rng(0), self.draws)
        Assumed.declared(Family.NORMAL, 0, 0, 1).check(source.who, sample)
        first, again = (source.draw(np.random.default_rng(0), _FIRST_BATCH) for _ in range(2))
        if not np.array_equal(first, again, equal_nan=True):
            raise InputError(
                f"{source.who} draws random numbers that the seed does not control, or keeps a"
                " state; it should draw from the generator that it is given"
            )
        return sample

    @property
    def benchmark(self) -> str:  # type: ignore[override]
        if not self._errors:
            return Problem.benchmark
        return (
            f"{Problem.benchmark}, by means estimated from {self.draws:,} draws (to"
            f" ± {max(self._errors.values()):.2g})"
        )

    def in_python(self) -> bool:
        return not all(source.pieces for source in self._sources)

    def cases(self) -> list[Case]:
        arms, case = len(self.arms), Case(len(self.arms), self._means, self._tables)
        return [case._replace(room=arms * _ROOM, driver=self._drive) if self.in_python() else case]

    def _drive(self, world: World, lag: int) -> Floats:
        batches = _Batches(self._sources, self._means, self._assumed, world)
        return handles(batches.begin, batches.refill)

    def begin_kernel(self) -> Begin:
        return begin_in_python if self.in_python() else copy_means

    def pay_kernel(self) -> Pay:
        return _pay_sampled

    def reward_family(self) -> Family:
        return self._assumed.family

    def standard_units(self) -> tuple[float, float]:
        return self._assumed.standard_units()

    def fixed_means(self) -> Floats:
        return self._means.copy()

    def divergences(self, rank: int = 1) -> Floats | None:
        if not self._is_textbook:
            return super().divergences(rank)
        unit_noise = divergences_from_best(self.reward_family(), self._means, rank)
        return unit_noise / self._sds**2 if self.reward_family() == Family.NORMAL else unit_noise

    def arm_names(self) -> list[str]:
        return [str(arm + 1) for arm in range(len(self.arms))]

    def defining_values(self) -> Any:
        drawn = [str(each) if each.is_scipy else each.given for each in self._sources]
        return drawn, self._tables, self._means, self._assumed

    def describe(self) -> dict[str, Any]:
        described = {"kind": self.kind, "arms": list(map(str, self._sources))}
        estimated = [{"arm": arm + 1, "mean_se": error} for arm, error in self._errors.items()]
        return (
            described
            | {"means": self._means.tolist(), **self._assumed.describe()}
            | ({"draws": self.draws, "estimated": estimated} if estimated else {})
        )


def _mean_of(source: RewardSource, given: float | None, sd: float) -> float:
    exact = source.mean
    if exact is None or not abs(exact) <= LARGEST:
        if given is None:
            raise InputError(
                f"{source.who}, {source}, has no finite mean, so regret is not defined; give what"
                " should count as one in ",
                Option("means"),
            )
        return given
    if given is not None and abs(given - exact) > _GIVEN_WITHIN * sd:
        raise InputError(f"{source.who}, {source}, has the mean {exact:g}, not {given:g}")
    return exact


def _packed(sources: list[RewardSource]) -> Floats:
    """Where each arm's table starts, or 0 if it has none; then the tables."""
    tables = [each.pieces.packed() if each.pieces else np.zeros(0) for each in sources]
    sizes = np.array([table.size for table in tables])
    return np.concatenate([(len(tables) + np.cumsum(sizes) - sizes) * (sizes > 0), *tables])


class _Batches:
    """Draws made ahead by Python. In a run, an arm's nth pull pays the same for every policy."""

    def __init__(
        self, sources: list[RewardSource], means: Floats, assumed: Assumed, world: World
    ) -> None:
        self._sources, self._means, self._assumed, self._world = sources, means, assumed, world
        self._rows = world.states.reshape(-1, _ROOM)
        self._streams: dict[int, tuple[np.random.Generator, int]] = {}

    def begin(self) -> float:
        self._world.means[:] = np.repeat(self._means, self._world.lanes)
        self._rows[:, _LEFT] = 0
        self._streams.clear()
        return 0.0

    def refill(self, cell: int) -> float:
        arm, lane = divmod(cell, self._world.lanes)
        rng, count = self._streams.get(cell) or (
            np.random.default_rng([arm, int(self._world.reward_keys[lane])]),
            _FIRST_BATCH,
        )
        self._streams[cell] = rng, min(2 * count, _BATCH)
        source = self._sources[arm]
        self._rows[cell, :count] = rewards = source.draw(rng, count)
        self._assumed.check(source.who, rewards)
        return count


@kernel
def begin_in_python(world: World) -> None:
    call_python(world.layout[_BEGIN], ())


@kernel
def _pay_sampled(world: World, pulled: Integers, t: int) -> None:
    for lane in range(world.lanes):
        cell = pulled[lane]
        first = int(world.noise[arm_of(world, cell)])
        if first:
            luck = uniform(noise_at(world.reward_keys[lane], t, Effort.QUICK), 0)
            # From the top, so that a Bernoulli arm pays as that of a `Bernoulli` problem does.
            paid = look_up(world.noise, first, 1 - luck)
        else:
            row = cell * _ROOM
            left = world.states[row + _LEFT] or call_python(world.layout[_REFILL], (cell,))
            world.states[row + _LEFT] = left - 1
            paid = world.states[row + int(left) - 1]
        settle_pull(world, lane, world.means[cell], paid)
