"""A user's problem, written as formulas for one arm and compiled like a user's policy."""

import functools
import itertools
import math
from collections.abc import Hashable
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import model_validator

from manchot._jit.calls import address_of
from manchot._jit.compilation import Floats, Integers, inline, kernel
from manchot._jit.methods import CompileError, self_loader, short_reports
from manchot.errors import InputError, within
from manchot.numerics.families import Family
from manchot.numerics.streams import Effort, Noise, derive, noise_at, sequence
from manchot.own_code import check_methods, outside_values, own_methods
from manchot.problems.assumptions import Assumed, fits
from manchot.problems.contract import LARGEST, PAY, Begin, Case, Pay, Problem, World, find_best
from manchot.problems.distributions import PER_ARM, Number
from manchot.problems.means import copy_means
from manchot.problems.rewards import arm_of, settle_pull
from manchot.validation import Converted, Values

_LOW, _HIGH = range(2)  # places in `World.noise`; the problem's options follow
_serial_numbers = itertools.count()


class ProblemArm(NamedTuple):
    number: int  # from 0
    mean: float  # as listed, for `mean`; as it is now, for `reward`
    pulls: float  # before this round
    idle: float  # rounds since its last pull, or since the start


class ProblemRound(NamedTuple):
    t: float  # rounds so far
    arms: int
    horizon: float
    noise: Noise


class FormulaProblem(Problem):
    """Define `reward(self, arm, now)`, a draw around `arm.mean`, and declare its `family`.

    Means that differ from those listed, by round, run or past pulls, come from `mean`. Bounded
    rewards lie from `low` to `high`, and normal ones have the deviation `sd`: each is a class
    variable, an option or a property, and they are 0, 1 and 1 if absent.
    """

    family: ClassVar[Family]
    means: Converted[Values[float], Annotated[tuple[Number, ...], PER_ARM]]
    """Each arm's mean reward."""

    def __init_subclass__(cls) -> None:
        cls.kind = cls.__name__

    def reward(self, arm: ProblemArm, now: ProblemRound) -> float:
        """What a pull pays. Its expectation must be `arm.mean`."""
        raise NotImplementedError

    def mean(self, arm: ProblemArm, now: ProblemRound) -> float:
        """The arm's mean in this round. Draws from `now.noise` are the same throughout a run."""
        return arm.mean

    @model_validator(mode="after")
    def _check(self) -> Self:
        with within(f"problem {type(self).__name__}"):
            if type(self).reward is FormulaProblem.reward:
                raise InputError("needs a method reward(self, arm, now)")
            if not isinstance(getattr(self, "family", None), Family):
                raise InputError(
                    "should say what policies may assume, as in `family = Family.NORMAL`"
                )
            check_methods(type(self))
            self._assumed()
        return self

    def _assumed(self) -> Assumed:
        given = (getattr(self, *each) for each in (("low", 0.0), ("high", 1.0), ("sd", 1.0)))
        assumed = Assumed.declared(self.family, *given)
        if not 0 < assumed.sd <= LARGEST:
            raise InputError(f"should be above 0; got {assumed.sd}", field="sd")
        return assumed

    def _changes(self) -> bool:
        return type(self).mean is not FormulaProblem.mean

    def _numbers(self) -> dict[str, Any]:
        names = [*type(self).model_fields, "low", "high", "sd"]
        values = {name: getattr(self, name, None) for name in names}
        assumed = self._assumed()
        values = {"least_reward": float(assumed.low), "most_reward": float(assumed.high), **values}
        return {name: value for name, value in values.items() if isinstance(value, int | float)}

    def _kernels(self) -> tuple[Pay | None, Pay]:
        kind: Any = type(self)
        numbers = self._numbers().items()
        layout: Any = tuple(
            (name, each if isinstance(each, bool) else type(each)) for name, each in numbers
        )
        with within(f"problem {kind.__name__}"):
            return _compile(kind, layout, self.family, self._changes(), outside_values(kind))

    @property
    def benchmark(self) -> str:  # type: ignore[override]
        changing = "pulling, in each round, the arm that is then best"
        return changing if self._changes() else Problem.benchmark

    def cases(self) -> list[Case]:
        arms = len(self.means)
        noise = np.array(list(self._numbers().values()), float)
        return [Case(arms, np.array(self.means), noise, room=2 * arms + 1)]

    def culprit(self, world: World) -> str | None:
        return f"problem {self.kind}" if world.states[2 * world.arms * world.lanes] else None

    def begin_kernel(self) -> Begin:
        return _begin_unpulled

    def advance_kernel(self) -> Pay | None:
        return self._kernels()[0]

    def pay_kernel(self) -> Pay:
        return self._kernels()[1]

    def reward_family(self) -> Family:
        return self.family

    def standard_units(self) -> tuple[float, float]:
        return self._assumed().standard_units()

    def fixed_means(self) -> Floats | None:
        return None if self._changes() else np.array(self.means)

    def arm_names(self) -> list[str]:
        return [str(arm + 1) for arm in range(len(self.means))]


@kernel
def _begin_unpulled(world: World) -> None:
    """`World.states` has each cell's pulls, the rounds played by its last pull, and a flag."""
    copy_means(world)
    for place in range(2 * world.arms * world.lanes):
        world.states[place] = 0


@inline
def _mark_running(world: World, is_running: bool) -> None:
    """A compiled exception has no traceback, so this tells whose it was."""
    world.states[2 * world.arms * world.lanes] = is_running


@inline
def _arm(world: World, number: int, cell: int, mean: float, t: int) -> ProblemArm:
    last = world.states[world.arms * world.lanes + cell]
    return ProblemArm(number, mean, world.states[cell], t - last)


@inline
def _round(world: World, t: int, key: np.uint64, luck_of: int) -> ProblemRound:
    noise = sequence(key, noise_at(key, luck_of, Effort.EXACT).round_key, Effort.EXACT)
    return ProblemRound(float(t), world.arms, float(world.horizon), noise)


@functools.cache
def _compile(
    kind: Any, layout: Any, family: Family, changes: bool, _outside: Hashable
) -> tuple[Pay | None, Pay]:
    methods = dict(reversed(list(own_methods(kind))))
    name = f"{kind.__name__}_problem_{next(_serial_numbers)}"
    load_self = self_loader(name, dict(layout), methods, methods)
    bad_mean = f"problem {kind.__name__} gave a mean that is not a finite number"
    bad_reward = (
        f"problem {kind.__name__} paid NaN, or a reward that is not possible for its family,"
        f" {family.label}"
    )

    def advance(world: World, pulled: Integers, t: int) -> None:
        problem, sound = load_self(world.noise), True
        _mark_running(world, True)
        for number in range(world.arms):
            for lane in range(world.lanes):
                cell = number * world.lanes + lane
                now = _round(world, t, derive(world.mean_keys[lane], number), 0)
                mean = problem.mean(_arm(world, number, cell, world.layout[number], t), now)
                world.means[cell] = mean
                sound &= math.fabs(mean) <= LARGEST
        _mark_running(world, False)
        if not sound:
            raise InputError(bad_mean)
        find_best(world)

    def pay(world: World, pulled: Integers, t: int) -> None:
        problem, sound = load_self(world.noise), True
        _mark_running(world, True)
        played = t // world.plays
        for lane in range(world.lanes):
            cell = pulled[lane]
            arm = _arm(world, arm_of(world, cell), cell, world.means[cell], played)
            paid = 1.0 * problem.reward(arm, _round(world, played, world.reward_keys[lane], t))
            settle_pull(world, lane, arm.mean, paid)
            sound &= fits(family, world.noise[_LOW], world.noise[_HIGH], paid)
        _mark_running(world, False)
        if not sound:
            raise InputError(bad_reward)
        for lane in range(world.lanes):
            world.states[pulled[lane]] += 1
            world.states[world.arms * world.lanes + pulled[lane]] = played + 1

    def compiled(function: Pay) -> Pay:
        function.__name__ = function.__qualname__ = f"{function.__name__}_{name}"
        made = kernel(function, cache=False)
        with short_reports():
            address_of(made, PAY)
        return made

    try:
        return compiled(advance) if changes else None, compiled(pay)
    except CompileError as error:
        raise InputError(
            f"could not be compiled: {error}. It may use arithmetic, `math`, its numeric options,"
            " its own methods, and the samplers and `@inline` of `manchot.numerics`"
        ) from error
