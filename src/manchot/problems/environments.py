"""A Gymnasium environment as a problem."""

import copy
import itertools
import math
import reprlib
import weakref
from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any, Self

import numpy as np
from pydantic import PrivateAttr, model_validator

from manchot._jit.compilation import Floats, Integers, kernel
from manchot._jit.python_calls import call_python, handles
from manchot.context import MAX_COLUMNS, ContextShape
from manchot.errors import InputError, Option, missing_extra, users_code
from manchot.numerics.families import Family
from manchot.plain_code import name_of, one_at_a_time, seeded_generator
from manchot.problems.assumptions import Assumed, RewardProfile, assume
from manchot.problems.contract import LARGEST, MAX_ARMS, Begin, Case, Pay, Problem, World, find_best
from manchot.problems.distributions import Number, Positive
from manchot.problems.rewards import arm_of, settle_pull
from manchot.problems.sampled import begin_in_python
from manchot.problems.tabular import FamilyName

_PILOT_RUNS, _PILOT_ROUNDS = 5, 1_000
_MAX_REMEMBERED = 2_000_000  # means in hindsight, which the next policy need not work out again
_STEP, _SHOW = 1, 2  # places in `World.layout`, after the handle that begins a run
_WHO = "the environment"


def _gymnasium() -> Any:
    try:
        import gymnasium
    except ImportError:
        raise missing_extra("an environment", "gymnasium") from None
    return gymnasium


class Gymnasium(Problem):
    """Each action of a Gymnasium environment is an arm, and each step a round.

    `env` is an id, an environment, which is copied, or a function that makes one. Regret is counted
    against the best single action, replayed on the same seed, unless `means` gives the actions'
    mean rewards: as a list, or as a function of the unwrapped environment, asked before each step.
    An observation in a `Box` is the context; `context` overrides that. `family`, `low` and `high`,
    or `sd` replace what policies are told of the rewards.
    """

    kind, one_lane = "gymnasium", True
    env: Any
    """An id, an environment, or a function that makes one."""
    means: Any = None
    """The actions' mean rewards, or a function that gives them."""
    context: bool | None = None
    """Whether policies see the observation."""
    family: FamilyName | None = None
    """The kind of rewards that policies are told to expect."""
    low: Number | None = None
    """The least reward that policies are told to expect."""
    high: Number | None = None
    """The greatest reward that policies are told to expect."""
    sd: Positive | None = None
    """The standard deviation that policies are told to expect."""
    _case: Case = PrivateAttr()
    _first_action: int = PrivateAttr()
    _listed: Floats | None = PrivateAttr(None)
    _assumed: Assumed = PrivateAttr()
    _pilot: Floats = PrivateAttr()
    _hindsight: "_Memo" = PrivateAttr(default_factory=lambda: _Memo())

    @model_validator(mode="after")
    def _inspect(self) -> Self:
        with one_at_a_time(), users_code(_WHO):
            with self.make() as env:
                self._read_spaces(env)
                limits = getattr(env.unwrapped, "reward_range", (-math.inf, math.inf))
            if not (self.means is None or callable(self.means)):
                self._listed = self.checked_means(self.means)
            profiles = self._try_out(*limits)
        self._assumed = assume(profiles, self.family, self.low, self.high, self.sd)
        return self

    def make(self) -> Any:
        gymnasium, env = _gymnasium(), self.env
        if isinstance(env, str):
            made = gymnasium.make(env, disable_env_checker=True)
        else:
            made = env() if callable(env) else copy.deepcopy(env)
        if not isinstance(made, gymnasium.Env):
            raise InputError(
                "should be a Gymnasium environment, its id, or a function that makes one; got"
                f" {reprlib.repr(made)}",
                field="env",
            )
        return made

    def start(self, seed: int) -> "_Episodes":
        seeded_generator(seed)  # for an environment that draws from a global one
        return _Episodes(self.make(), self._first_action, seed)

    def replay(self, seed: int, arms: Iterable[int]) -> Iterator[float]:
        """What these actions pay in a run of their own."""
        run = self.start(seed)
        with run.env:
            yield from map(run.step, arms)

    def _read_spaces(self, env: Any) -> None:
        spaces, actions = _gymnasium().spaces, env.action_space
        if not (isinstance(actions, spaces.Discrete) and 2 <= actions.n <= MAX_ARMS):
            raise InputError(
                f"the actions should be a Discrete space of 2 to {MAX_ARMS:,}; got {actions}"
            )
        seen = env.observation_space
        shows = isinstance(seen, spaces.Box) if self.context is None else self.context
        if (columns := int(spaces.flatdim(seen)) if shows else 0) > MAX_COLUMNS:
            raise InputError(
                f"an observation has {columns:,} values, and a context at most {MAX_COLUMNS:,};"
                " give ",
                Option("context", False),
            )
        steps = getattr(env.spec, "max_episode_steps", None) or 1
        nothing, self._first_action = np.zeros(0), int(actions.start)
        horizon = steps if steps > 1 else None
        self._case = Case(int(actions.n), nothing, nothing, horizon, context=ContextShape(columns))

    def _try_out(self, low: float, high: float) -> list[RewardProfile]:
        """Random play shows what rewards are like. Means may differ by run, which is no noise."""
        arms, rounds = self._case.arms, min(self._case.horizon or math.inf, _PILOT_ROUNDS)
        pulled = np.random.default_rng(_PILOT_RUNS).integers(arms, size=(_PILOT_RUNS, int(rounds)))
        rewards = [list(self.replay(run, row)) for run, row in enumerate(pulled.tolist())]
        self._pilot = paid = np.ravel(rewards)
        Assumed.declared(Family.NORMAL, 0, 0, 1).check(_WHO, paid)
        if self.means is None and list(self.replay(0, pulled[0].tolist())) != rewards[0]:
            raise InputError(
                "the environment pays differently on the same seed, so its best action cannot be"
                " found by replay; let it draw from `self.np_random`, or give ",
                Option("means"),
            )
        cells = (pulled * _PILOT_RUNS + np.arange(_PILOT_RUNS)[:, None]).ravel()
        counts = np.bincount(cells, minlength=arms * _PILOT_RUNS)
        squares = (paid - (np.bincount(cells, paid, counts.size) / counts.clip(1))[cells]) ** 2
        freedom = (counts - 1).clip(0).reshape(arms, -1).sum(axis=1)
        variances = np.bincount(cells // _PILOT_RUNS, squares, arms) / freedom.clip(1)
        profile = RewardProfile.of_sample(paid, math.sqrt(variances.max()) or None)
        return [profile._replace(low=low, high=high) if math.isfinite(high - low) else profile]

    def checked_means(self, given: Any) -> Floats:
        try:
            means = np.array(given, float)
        except (TypeError, ValueError):
            means = np.zeros(0)
        if means.shape != (self._case.arms,) or not abs(means).max() <= LARGEST:
            raise InputError(
                f"should give a number for each of the {self._case.arms} actions; got"
                f" {reprlib.repr(given)}",
                field="means",
            )
        return means

    @property
    def benchmark(self) -> str:  # type: ignore[override]
        if self.means is None:
            return "the single action that pays most on the same seed"
        return "taking, in each round, the action with the highest of the given means"

    def in_python(self) -> bool:
        return True

    def cases(self) -> list[Case]:
        return [self._case._replace(driver=self._drive)]

    def _drive(self, world: World, lag: int) -> Floats:
        lanes = _EnvironmentLanes(self, world, lag)
        return handles(lanes.begin, lanes.step, lanes.show)

    def begin_kernel(self) -> Begin:
        return begin_in_python

    def advance_kernel(self) -> Pay | None:
        return _show_observations if self._case.context.columns else None

    def pay_kernel(self) -> Pay:
        return _step_in_hindsight if self.means is None else _step_by_means

    def reward_family(self) -> Family:
        return self._assumed.family

    def standard_units(self) -> tuple[float, float]:
        return self._assumed.standard_units()

    def fixed_means(self) -> Floats | None:
        return self._listed

    def arm_names(self) -> list[str] | None:
        if self._listed is None:
            return None
        return [str(arm + 1) for arm in range(self._case.arms)]

    def defining_values(self) -> Any:
        return super().defining_values(), self._pilot

    def describe(self) -> dict[str, Any]:
        env = self.env if isinstance(self.env, str) else name_of(self.env, {})
        means = name_of(self.means, {}) if callable(self.means) else np.array(self.means).tolist()
        return {
            "kind": self.kind,
            "env": getattr(getattr(self.env, "spec", None), "id", env),
            **({} if means is None else {"means": means}),
            "context": self._case.context.columns > 0,
            **self._assumed.describe(),
        }


class _Episodes:
    """One run of an environment. When an episode ends the next begins, with the luck carried on."""

    def __init__(self, env: Any, first_action: int, seed: int) -> None:
        self.env, self._first_action = env, first_action
        self.observation, _ = env.reset(seed=seed)

    def step(self, arm: int) -> float:
        self.observation, reward, ended, cut_short, _ = self.env.step(arm + self._first_action)
        if ended or cut_short:
            self.observation, _ = self.env.reset()
        return float(reward)

    def always(self, arm: int) -> Iterator[float]:
        return map(self.step, itertools.repeat(arm))


class _Memo(dict[tuple[int, int], Floats]):
    """It stays behind when a problem is packed, as it may be growing."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _Memo, ()


class _EnvironmentLanes:
    """Each run gets new environments, since `reset` need not undo all that an earlier run did."""

    def __init__(self, problem: Gymnasium, world: World, lag: int) -> None:
        self._problem, self._world, self._assumed = problem, world, problem._assumed
        self._asks_means, self._in_replay = callable(problem.means), problem.means is None
        self._means = world.means.reshape(world.arms, world.lanes)
        self._contexts: deque[Floats] = deque(maxlen=lag + 1)
        self._open: list[Any] = []
        weakref.finalize(self, _close, self._open)

    def _start(self, seed: int) -> _Episodes:
        run = self._problem.start(seed)
        self._open.append(run.env)
        return run

    def begin(self) -> float:
        _close(self._open)
        seeds = (self._world.reward_keys >> np.uint64(1)).tolist()
        with users_code(_WHO):
            if self._problem.means is None:
                self._means.T[:] = [self._in_hindsight(seed) for seed in seeds]
                best = zip(seeds, self._means.argmax(axis=0).tolist(), strict=True)
                self._benchmarks = [self._start(seed).always(arm) for seed, arm in best]
            elif not self._asks_means:
                self._means.T[:] = self._problem._listed
            self._runs = [self._start(seed) for seed in seeds]
            for lane in range(self._world.lanes if self._asks_means else 0):
                self._ask_means(lane)
        self._shown = 0
        return 0.0

    def _in_hindsight(self, seed: int) -> Floats:
        known, horizon = self._problem._hindsight, self._world.horizon
        if (means := known.get((seed, horizon))) is None:
            means = np.empty(self._world.arms)
            for arm in range(means.size):
                rewards = self._problem.replay(seed, itertools.repeat(arm, horizon))
                means[arm] = sum(rewards) / horizon
            Assumed.declared(Family.NORMAL, 0, 0, 1).check(_WHO, means)
            if len(known) * means.size < _MAX_REMEMBERED:
                known[seed, horizon] = means
        return means

    def _ask_means(self, lane: int) -> None:
        given = self._problem.means(self._runs[lane].env.unwrapped)
        self._means[:, lane] = self._problem.checked_means(given)

    def step(self, lane: int, arm: int) -> float:
        """The reward. In hindsight, the benchmark's is left in `World.states`."""
        try:
            if self._asks_means:
                self._ask_means(lane)
            elif self._in_replay:
                self._world.states[lane] = next(self._benchmarks[lane])
            reward = self._runs[lane].step(arm)
        except Exception:
            with users_code(_WHO):  # too slow to enter in every round
                raise
        if not self._assumed.allows(reward):
            raise self._assumed.misfit(_WHO, reward)
        return reward

    def show(self, t: int) -> float:
        if t == self._shown:
            with users_code(_WHO):
                flatten = _gymnasium().spaces.flatten
                rows = [flatten(run.env.observation_space, run.observation) for run in self._runs]
                self._contexts.append(np.concatenate(rows).reshape(self._world.context.shape))
            self._shown += 1
        self._world.context[:] = self._contexts[t - self._shown]
        return 0.0


def _close(environments: list[Any]) -> None:
    while environments:
        environments.pop().close()


@kernel
def _show_observations(world: World, pulled: Integers, t: int) -> None:
    call_python(world.layout[_SHOW], (t,))


@kernel
def _step_by_means(world: World, pulled: Integers, t: int) -> None:
    for lane in range(world.lanes):
        world.paid[lane] = call_python(world.layout[_STEP], (lane, arm_of(world, pulled[lane])))
    find_best(world)
    for lane in range(world.lanes):
        settle_pull(world, lane, world.means[pulled[lane]], world.paid[lane])


@kernel
def _step_in_hindsight(world: World, pulled: Integers, t: int) -> None:
    _step_by_means(world, pulled, t)
    for lane in range(world.lanes):
        world.loss[lane] = world.states[lane] - world.paid[lane]
