"""Learners whose policies choose by context, and the choice among the kinds of learner."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from manchot._jit.pointers import round_up
from manchot.context import MAX_CODES, MAX_COLUMNS, Context, ContextShape
from manchot.engine.columns import COLUMNS_BEFORE_CODES, Columns, Located
from manchot.engine.learner import LazyLearner, Learner, Name
from manchot.engine.rewards import Rewards
from manchot.engine.similar_arms import similarity_weights
from manchot.engine.single_run import CHANCES_HOLD
from manchot.errors import InputError, within
from manchot.own_code import is_built_in
from manchot.policies.base.policy import Policy, Setting
from manchot.policies.base.regression import MODELS, ArmModel, RegressionPolicy
from manchot.policies.base.scaling import PRESENT

_COLUMNS_STEP = 4  # room is made for a few at a time


class ContextualLearner(Learner):
    """A user's own policy: it gets `max_columns` plain numbers, so its memory keeps one layout.

    In a store, columns become known when a reward is learnt, so that the state follows from the
    settled decisions alone.
    """

    def __init__(self, policy: Policy, rewards: Rewards, floor: float | None = 0.0) -> None:
        super().__init__(policy, rewards, floor)
        self._columns = Columns(policy.reads_codes)
        self._unadmitted: Context | None = None
        self._learn, self.learn = self.learn, self._admit_and_learn

    def check(self, contexts: Iterable[Context | None]) -> None:
        with self._columns.tentatively():
            before = self._columns.shape()
            for context in filter(None, contexts):
                self._columns.admit(context)
            if (shape := self._columns.shape()) != before:
                self._check_shape(shape)

    def _check_shape(self, shape: ContextShape) -> None:
        if shape.columns > (most := self.policy.max_columns):
            raise self._too_large(f"{most:,} columns", "raise max_columns in its class")

    def _too_large(self, limit: str, advice: str) -> InputError:
        name, count = self._columns.widest_field()
        return InputError(
            f"policy '{self.policy}' takes contexts of up to {limit}"
            + f", and the field {name!r:.60} has {count:,} categories" * (count > 2)
            + f"; {advice}"
        )

    def see(self, context: Context | None) -> None:
        self.see_logged(context)
        if self._unadmitted is not None:
            self.check([context])
            if not self.policy.reads_codes:  # a regression has no use for them before a reward
                self._admit(self._unadmitted)

    def see_logged(self, context: Context | None) -> None:
        located = self._columns.locate({} if context is None else context)
        self._unadmitted = None if located.is_known else context
        self._show(located)
        self._run.clock[CHANCES_HOLD] = 0

    def _show(self, located: Located) -> None:
        row = self._run.block.context
        row.fill(0.0)
        row[located.places] = [1.0 if value == PRESENT else value for value in located.values]

    def _admit(self, context: Context) -> None:
        self._columns.admit(context)
        if (room := self._room_for(self._columns.shape())) != self._shape:
            self._widen(room)
        self.see_logged(context)

    def _admit_and_learn(self, arm: int, reward: float, propensity: float) -> None:
        if (context := self._unadmitted) is not None:
            try:
                self.check([context])
            except InputError:
                pass  # the limit was reached while it waited; later ones like it are refused
            else:
                self._admit(context)
        self._learn(arm, reward, propensity)

    def _room_for(self, shape: ContextShape) -> ContextShape:
        return ContextShape(self.policy.max_columns)

    def _widen(self, room: ContextShape) -> None:
        raise NotImplementedError

    def state(self, with_model: bool = True) -> dict[str, Any]:
        known = {"columns": list(self._columns.places), "codes": list(self._columns.codes)}
        return super().state(with_model) | known if with_model else super().state(with_model)

    def restore(self, state: Mapping[str, Any]) -> None:
        columns = self._columns
        if "columns" in state:
            columns = Columns(self.policy.reads_codes, state["columns"], state.get("codes", ()))
        if columns.shape().columns > (room := self._room_for(columns.shape())).columns:
            raise InputError(f"the saved state has more columns than max_columns, {room.columns}")
        self._restore(state, room)
        self._columns = columns
        self.see(None)


class RegressionLearner(ContextualLearner):
    """A built-in policy, whose models grow with the context."""

    policy: RegressionPolicy

    def _check_shape(self, shape: ContextShape) -> None:
        if shape.columns > MAX_COLUMNS:
            raise self._too_large(f"{MAX_COLUMNS:,} columns", "send fewer fields")
        if shape.codes > MAX_CODES:
            raise self._too_large(f"{MAX_CODES:,} categories", "leave out fields such as ids")
        if (room := self._room_for(shape)) != self._shape:
            with within(f"policy '{self.policy}'"):
                self._setting(len(self.names), room)

    def _show(self, located: Located) -> None:
        row = self._run.block.context
        if len(located.values) < len(row):
            row.fill(math.nan)
        row[located.places] = located.values
        for field, code in located.codes:
            row[self._shape.columns + field] = code

    def _room_for(self, shape: ContextShape) -> ContextShape:
        # Codes come one at a time, so their room grows by an eighth or more.
        step = max(1 << shape.codes.bit_length() >> 3, 64)
        columns, fields = (round_up(size, _COLUMNS_STEP) for size in shape[:2])
        return ContextShape(columns, fields, round_up(shape.codes, step))

    def _widen(self, room: ContextShape) -> None:
        narrow, shape, allowed = self._run.block.memory, self._shape, self._run.allowed.copy()
        self._restore(self.state(with_model=False), room)
        self.policy.carry_over(narrow, shape, self._run.block.memory, room)
        self.allow(allowed)

    def _setting(self, arms: int, shape: ContextShape) -> Setting:
        # Every context may have these columns, so too many arms are refused from the start.
        usual = shape._replace(columns=max(shape.columns, COLUMNS_BEFORE_CODES))
        self.policy.check_fits(super()._setting(arms, usual))
        return super()._setting(arms, shape)

    def add_many(self, arms: Mapping[Name, Context | None]) -> None:
        if not any(arms.values()):
            super().add_many(arms)
            return
        for name, features in arms.items():
            self._add_among_similar(name, features)

    def _add_among_similar(self, name: Name, features: Context | None) -> None:
        """An arm with features starts from the models of arms that are like it."""
        known = [
            arm for arm in self.state(False)["arms"] if arm["features"] and arm["state"]["model"]
        ]
        super().add_many({name: features})
        if not (features and known):
            return
        pulls = np.array([max(arm["state"]["pulls"], 1) for arm in known])
        weights, variance = similarity_weights([arm["features"] for arm in known], pulls, features)
        state = self.state()
        memory = state["memory"]
        models, count = self.policy.parts_of(memory, self._shape)[-1], int(memory[MODELS])
        new, spread = models[count], self.policy.ridge**-0.5
        new[0] = weights @ models[[int(arm["state"]["model"]) - 1 for arm in known], 0]
        np.fill_diagonal(new[1:], (math.sqrt(variance) - 1) * spread)
        # However poor the arms that it resembles, it may be the best: keep that within reach.
        noise = self.policy.noise(memory, self._prepared(1)[1])
        behind = (models[:count, 0, 0].max() - new[0, 0]) / math.sqrt(noise)
        new[1, 0] = max(math.sqrt(variance), behind) - spread
        memory[MODELS] += 1
        state["arms"][-1]["state"] = ArmModel(0.0, float(memory[MODELS]))._asdict()
        self.restore(state)


def new_learner(policy: Policy, rewards: Rewards, floor: float | None = 0.0) -> Learner:
    if isinstance(policy, RegressionPolicy):
        return RegressionLearner(policy, rewards, floor)
    return (ContextualLearner if policy.contextual else Learner)(policy, rewards, floor)


def unstored_learner(
    policy: Policy, rewards: Rewards, floor: float | None = None, *, lazy: bool = False
) -> Learner:
    """Outside a store, the only floor that comes unasked is the policy's own."""
    # A fault in a user's policy should show at once, and a context has no fast path.
    lazy = lazy and is_built_in(type(policy)) and not policy.contextual
    make = LazyLearner if lazy else new_learner
    return make(policy, rewards, floor if policy.own_floor(1) else floor or 0.0)
