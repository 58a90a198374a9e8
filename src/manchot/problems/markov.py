"""Arms that are Markov chains, and pay the reward of the state that they are in."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from manchot._jit.compilation import Floats, Integers, inline, kernel
from manchot.errors import InputError, within
from manchot.numerics.families import Family
from manchot.numerics.streams import Effort, derive, noise_at, uniform
from manchot.problems.contract import Begin, Case, Pay, Problem, World
from manchot.problems.distributions import Number, Rate
from manchot.problems.means import copy_means
from manchot.problems.rewards import arm_of, family_of, units_of
from manchot.validation import Converted, Values

MAX_STATES, MAX_CHAINS = 100, 1_000
Matrix = Annotated[tuple[tuple[Rate, ...], ...], Field(min_length=1, max_length=MAX_STATES)]
Matrices = Annotated[tuple[Matrix, ...], Field(min_length=2, max_length=MAX_CHAINS)]


def stationary(transitions: Floats) -> Floats:
    states = len(transitions)
    balance = np.vstack([transitions.T - np.eye(states), np.ones(states)])
    shares, _, rank, _ = np.linalg.lstsq(balance, np.eye(states + 1)[-1])
    if rank < states:
        raise InputError("its long-run mean depends on where it starts")
    return np.asarray(np.maximum(shares, 0))


class _Markov(Problem):
    """`transitions[arm]` is a square matrix, and `rewards[arm]` has one value per state.

    Each chain starts in its stationary distribution. Regret counts the rewards really paid, so a
    policy that times its pulls well can have a regret below zero.

    The noise holds the greatest number of states S, then for each arm S rewards and S + 1 rows of
    cumulative probabilities. The last row is the start.
    """

    benchmark = "the long-run mean of the best single arm"
    transitions: Converted[Values[Values[Values[float]]], Matrices]
    """Each arm's chances of moving from state to state, as a square matrix."""
    rewards: Converted[Values[Values[float]], tuple[tuple[Number, ...], ...]]
    """Each arm's reward in each state."""
    _case: Case = PrivateAttr()

    @model_validator(mode="after")
    def _lay_out(self) -> Self:
        if len(self.rewards) != len(self.transitions):
            raise InputError(f"{len(self.transitions)} arms need as many lists of rewards")
        most = max(map(len, self.transitions))
        means, chains = np.zeros(len(self.rewards)), np.ones((len(self.rewards), most + 2, most))
        for arm, (rows, rewards) in enumerate(zip(self.transitions, self.rewards, strict=True)):
            states = len(rows)
            with within(f"arm {arm + 1}:"):
                if any(len(row) != states for row in (*rows, rewards)):
                    raise InputError(f"each row, and the rewards, should have {states} values")
                matrix = np.array(rows)
                if (off := abs(matrix.sum(axis=1) - 1)).max() > 1e-6:
                    raise InputError(f"row {off.argmax() + 1} of its transitions does not sum to 1")
                start = stationary(matrix / matrix.sum(axis=1, keepdims=True))
            # Rounded, so that arms with the same mean tie.
            means[arm], chains[arm, 0, :states] = float(f"{start @ rewards:.12g}"), rewards
            chains[arm, 1 : states + 1, : states - 1] = matrix.cumsum(axis=1)[:, :-1]
            chains[arm, -1, : states - 1] = start.cumsum()[:-1]
        self._case = Case(len(means), means, np.append(float(most), chains))
        return self

    def cases(self) -> list[Case]:
        return [self._case]

    def begin_kernel(self) -> Begin:
        return _start

    def reward_family(self) -> Family:
        return family_of(np.concatenate(self.rewards))

    def standard_units(self) -> tuple[float, float]:
        return units_of(np.concatenate(self.rewards))

    def arm_names(self) -> list[str]:
        return [str(arm + 1) for arm in range(len(self.rewards))]


class RestedMarkov(_Markov):
    """Only the arm that is pulled moves."""

    kind = "rested-markov"

    def pay_kernel(self) -> Pay:
        return _pay_and_move_pulled


class RestlessMarkov(_Markov):
    """Every arm moves in every round."""

    kind = "restless-markov"

    def pay_kernel(self) -> Pay:
        return _pay_and_move_all


@inline
def _chain(world: World, arm: int) -> tuple[int, int]:
    """Where the arm's numbers start, and the length of each row."""
    states = int(world.noise[0])
    return 1 + arm * (states + 2) * states, states


@inline
def _move(world: World, arm: int, lane: int, t: int) -> None:
    first, states = _chain(world, arm)
    cell = arm * world.lanes + lane
    row = first + (1 + int(world.states[cell])) * states
    luck = uniform(noise_at(derive(world.reward_keys[lane], arm), t, Effort.QUICK), 0)
    state = 0
    for candidate in range(states - 1):
        state += luck >= world.noise[row + candidate]
    world.states[cell] = state


@inline
def _move_all(world: World, t: int) -> None:
    for arm in range(world.arms):
        for lane in range(world.lanes):
            _move(world, arm, lane, t)


@inline
def _pay(world: World, pulled: Integers) -> None:
    for lane in range(world.lanes):
        first, _ = _chain(world, arm_of(world, pulled[lane]))
        world.paid[lane] = world.noise[first + int(world.states[pulled[lane]])]
        world.loss[lane] = world.best[lane] - world.paid[lane]
        world.on_best[lane] = world.means[pulled[lane]] >= world.best[lane]


@kernel
def _start(world: World) -> None:
    copy_means(world)
    for cell in range(world.arms * world.lanes):
        world.states[cell] = world.noise[0]
    _move_all(world, -1)


@kernel
def _pay_and_move_pulled(world: World, pulled: Integers, t: int) -> None:
    _pay(world, pulled)
    for lane in range(world.lanes):
        _move(world, arm_of(world, pulled[lane]), lane, t)


@kernel
def _pay_and_move_all(world: World, pulled: Integers, t: int) -> None:
    _pay(world, pulled)
    _move_all(world, t)
