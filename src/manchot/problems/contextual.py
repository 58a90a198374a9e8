"""Problems that show a context before each choice. Any policy can play them; few look."""

import math
from typing import Any, Self

import numpy as np
from pydantic import Field, PrivateAttr, model_validator

from manchot._jit.compilation import Integers, inline, kernel
from manchot.context import MAX_CODES, MAX_COLUMNS, ContextShape
from manchot.numerics import sampling
from manchot.numerics.families import Family
from manchot.numerics.streams import Effort, derive, noise_at, uniform
from manchot.problems import rewards
from manchot.problems.contract import Begin, Case, Pay, Problem, World, find_best
from manchot.problems.distributions import Number, Positive
from manchot.problems.tabular import Labels, Rows, Tabular, rows_by_label

MAX_LABELS = 1_000
_BENCHMARK = "the best arm for each context"


class _Synthetic(Problem):
    """Contexts x are standard normal. Each run draws each arm's weights w from N(0, 1/features)."""

    benchmark = _BENCHMARK
    arms: int = Field(10, ge=2, le=MAX_LABELS)
    """How many arms there are."""
    features: int = Field(10, ge=1, le=MAX_COLUMNS)
    """How many numbers a context has."""

    def case(self, layout: list[float], sd: float) -> list[Case]:
        room = self.arms * self.features
        return [
            Case(
                self.arms,
                np.array(layout),
                np.full(self.arms, sd),
                context=ContextShape(self.features),
                room=room,
            )
        ]

    def begin_kernel(self) -> Begin:
        return _draw_weights

    def advance_kernel(self) -> Pay:
        return _draw_context

    def arm_names(self) -> list[str]:
        return [str(arm + 1) for arm in range(self.arms)]


class Linear(_Synthetic):
    """An arm pays w·x plus normal noise."""

    kind = "linear"
    sd: Positive = 1.0
    """The standard deviation of the noise."""

    def cases(self) -> list[Case]:
        return self.case([0.0, 0.0], self.sd)

    def pay_kernel(self) -> Pay:
        return rewards.pay_normal

    def reward_family(self) -> Family:
        return Family.NORMAL

    def standard_units(self) -> tuple[float, float]:
        return 0.0, self.sd


class Logistic(_Synthetic):
    """An arm pays 1 with the log-odds `intercept` + w·x."""

    kind = "logistic"
    intercept: Number = 0.0
    """The log-odds of a reward when the context is all zeros."""

    def cases(self) -> list[Case]:
        return self.case([1.0, self.intercept], 0.0)

    def pay_kernel(self) -> Pay:
        return rewards.pay_bernoulli

    def reward_family(self) -> Family:
        return Family.BERNOULLI


class Labelled(Tabular):
    """Each label is an arm, which pays 1 on its own rows. A run sees the rows in its own order.

    `contexts` has a row of columns for each label, as `manchot.read_labelled` builds it. Its
    last `coded_fields` places hold codes, as `ContextShape` describes.
    """

    kind = "labelled"
    benchmark = "knowing every label, so it counts mistakes"
    contexts: Rows
    """A row of numbers for each example."""
    labels: Labels
    """Each example's right arm."""
    coded_fields: int = Field(0, ge=0)
    """How many of the last columns hold codes of categories."""
    _case: Case = PrivateAttr()
    _names: list[str] = PrivateAttr()

    @model_validator(mode="after")
    def _lay_out(self) -> Self:
        rows, distinct = self.rows(), len(set(self.labels))
        if not 2 <= distinct <= MAX_LABELS:
            raise ValueError(
                f"there should be from 2 to {MAX_LABELS:,} different labels; there are {distinct:,}"
            )
        if rows >= 20 and 2 * distinct > rows:
            raise ValueError(
                f"the label should be a category, but {rows:,} rows have {distinct:,}"
                " different ones"
            )
        if not 1 <= (columns := self.contexts.shape[1] - self.coded_fields) <= MAX_COLUMNS:
            raise ValueError(
                f"there should be from 1 to {MAX_COLUMNS:,} columns of context; there are"
                f" {columns:,}"
            )
        codes = np.nan_to_num(self.contexts[:, columns:], nan=0)
        if not ((codes >= 0) & (codes < MAX_CODES)).all():
            raise ValueError(f"a code should be from 0 to {MAX_CODES - 1:,}")
        shape = ContextShape(columns, self.coded_fields, int(codes.max(initial=-1)) + 1)
        by_label, arms = rows_by_label(self.labels), np.empty(rows)
        for arm, members in enumerate(by_label.values()):
            arms[members] = arm
        self._names = list(by_label)
        table = np.column_stack([arms, self.contexts]).ravel()
        self._case = Case(distinct, np.array([float(rows)]), table, rows, context=shape, room=rows)
        return self

    def check_horizon(self, horizon: int) -> None:
        if horizon > self.rows():
            raise ValueError(f"the horizon is {horizon:,}, but the table has {self.rows():,} rows")

    def describe(self) -> dict[str, Any]:
        return self.fingerprinted(self.contexts.tobytes() + "\0".join(self.labels).encode())

    def cases(self) -> list[Case]:
        return [self._case]

    def begin_kernel(self) -> Begin:
        return _shuffle

    def advance_kernel(self) -> Pay:
        return _show_row

    def pay_kernel(self) -> Pay:
        return rewards.pay_bernoulli

    def reward_family(self) -> Family:
        return Family.BERNOULLI

    def fixed_means(self) -> None:
        return None

    def arm_names(self) -> list[str]:
        return self._names


@inline
def _normal(world: World, lane: int, purpose: int, counter: int) -> float:
    return sampling.normal(noise_at(derive(world.mean_keys[lane], purpose), counter, Effort.QUICK))


@kernel
def _draw_weights(world: World) -> None:
    weights = world.arms * world.columns
    for lane in range(world.lanes):
        for place in range(weights):
            world.states[lane * weights + place] = _normal(world, lane, -1, place) / math.sqrt(
                world.columns
            )


@kernel
def _draw_context(world: World, pulled: Integers, t: int) -> None:
    is_logistic, intercept = world.layout[0], world.layout[1]
    for lane in range(world.lanes):
        first = lane * world.columns
        for column in range(world.columns):
            world.context[first + column] = _normal(world, lane, column, t)
        for arm in range(world.arms):
            weights, mean = (lane * world.arms + arm) * world.columns, intercept
            for column in range(world.columns):
                mean += world.states[weights + column] * world.context[first + column]
            world.means[arm * world.lanes + lane] = (
                1 / (1 + math.exp(-mean)) if is_logistic else mean
            )
    find_best(world)


@kernel
def _shuffle(world: World) -> None:
    rows = int(world.layout[0])
    for lane in range(world.lanes):
        for row in range(rows):
            other = int(uniform(noise_at(world.mean_keys[lane], row, Effort.QUICK), 0) * (row + 1))
            world.states[lane * rows + row] = world.states[lane * rows + other]
            world.states[lane * rows + other] = row


@kernel
def _show_row(world: World, pulled: Integers, t: int) -> None:
    for lane in range(world.lanes):
        first = int(world.states[lane * int(world.layout[0]) + t]) * (1 + world.columns)
        for column in range(world.columns):
            world.context[lane * world.columns + column] = world.noise[first + 1 + column]
        for arm in range(world.arms):
            world.means[arm * world.lanes + lane] = 1.0 if arm == world.noise[first] else 0.0
        world.best[lane] = 1.0
