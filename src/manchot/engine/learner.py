"""One policy's state over named arms. `Bandit` and stored experiments are both built on it."""

import functools
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import Future
from typing import Any, ClassVar, Literal, Self

import numpy as np

from manchot._jit.compilation import Floats
from manchot.context import Context, ContextShape, checked_context
from manchot.engine.binding import BoundPolicy, bind, initial_moment, prepare
from manchot.engine.entry_points import (
    PINNED_WORDS,
    FastPath,
    PinnedRun,
    at_once_entries,
    entries,
    pin_entry,
)
from manchot.engine.rewards import Rewards
from manchot.engine.single_run import CHANCES_HOLD, LEARNT, PENDING, new_single_run
from manchot.errors import ConflictError, InputError, not_found, within
from manchot.numerics.floor import check_floor
from manchot.policies.base.policy import Policy, Setting

Name = str | int
Status = Literal["active", "paused", "retired"]
# Per arm, under the names that stored states use:
_TALLIES = ("rewards", "pending", "pending_weight")
_PACKED = "<f8"
# A bound policy and, if that only stands in for it, the compilation that is under way.
Binding = tuple[BoundPolicy, Future[Any] | None]


class Learner:
    """Not thread-safe, and it trusts its rewards. Arms are never removed, so their numbers last.

    `pull(explicit)` gives an arm's number, or a negative one if the policy gave NaN.
    `learn(arm, reward, propensity or 0)` settles one of that arm's pulls.

    If it `learns_at_once`, `pull` also counts the decision, and these may replace `learn`:
    `credit(arm, reward, since)` as soon as a reward comes, where `since` decisions were made after
    its own; and `release(arm)`, which ends a pending pull and teaches nothing. `count(arm)` adds a
    pending pull that something else chose. A reward for a decision older than all that were
    counted is left out.
    """

    # A service puts its own here, which never waits for the compiler.
    binder: ClassVar[Callable[[Policy, Setting], Binding]] = lambda *given: (bind(*given), None)

    def __init__(self, policy: Policy, rewards: Rewards, floor: float | None = 0.0) -> None:
        """A `floor` of None is the policy's own, or else 1% an arm and at most 10% in all."""
        self.policy, self.rewards, self._floor = policy, rewards, floor
        self.names: list[Name] = []
        self.statuses: list[Status] = []
        self.numbers: dict[Name, int] = {}
        self._features: list[Context | None] = []
        self._compilation: Future[Any] | None = None
        self._shape = ContextShape()  # the room that there is for a context
        self._origin, self._unit = rewards.standard_units()
        self.fast_path = FastPath(usable=not policy.contextual)  # a context takes a step of its own
        self._random = np.random.default_rng()
        self._memory = np.zeros(PINNED_WORDS, np.int64)
        self.address = self._memory.ctypes.data
        # Without a declared default, a pull that has had no reward says nothing.
        self.learns_at_once = policy.learns_at_once and rewards.default is not None
        self._load_entries()

    def _load_entries(self) -> None:
        address = self.address
        self._find_chances_address, find_chances, pull, learn = entries()
        self._find_chances: Callable[[], bool] = functools.partial(find_chances, address)
        self.pull: Callable[[bool], int] = functools.partial(pull, address)
        self.learn: Callable[[int, float, float], None] = functools.partial(learn, address)
        if self.policy.learns_at_once:
            self.count, self.credit, self.release = (
                functools.partial(entry, address) for entry in at_once_entries()
            )

    def is_outdated(self) -> bool:
        """Whether its policy runs uncompiled, though a new learner's no longer would."""
        return self._compilation is not None and self._compilation.done()

    def see(self, context: Context | None) -> None:
        """The context of the pulls, chances and rewards that follow. Here it is only checked."""
        if context is not None:
            checked_context(context)

    def see_logged(self, context: Context | None) -> None:
        """`see`, for a context that `check` has passed and that can no longer be refused."""

    def check(self, contexts: Iterable[Context | None]) -> None:
        """Refuse contexts that would, together, take the policy past its limits."""

    def start(
        self,
        names: Iterable[Name],
        counts: Mapping[Any, Any] | None = None,
        features: Mapping[Any, Context] | None = None,
    ) -> None:
        state, features = self.opening_state(names := list(names), counts), features or {}
        if unknown := features.keys() - set(names):
            raise not_found("arm", unknown.pop(), names)
        for arm in state["arms"]:
            arm["features"] = (
                checked_context(features[arm["name"]]) if arm["name"] in features else None
            )
        self.restore(state)

    def opening_state(
        self, names: Iterable[Name], counts: Mapping[Any, Any] | None
    ) -> dict[str, Any]:
        """Each arm untried, or with the past (pulls, total reward) that `counts` gives it."""
        names, counts = list(names), counts or {}
        policy, now = self._prepared(len(names))
        if counts and not policy.takes_counts():
            raise InputError(f"policy '{self.policy}' needs rewards one by one, not as counts")
        if unknown := counts.keys() - set(names):
            raise not_found("arm", unknown.pop(), names)
        arms, records = [], []
        for name in names:
            pulls, total = self.rewards.checked_counts(name, counts.get(name, (0, 0)))
            total = (total - pulls * self._origin) / self._unit
            record = policy.summarised(pulls, total, now) if pulls else policy.fresh_arm(now)
            arms.append(_new_arm(name, record, pulls))
            records.append(record)
        memory = policy.opening_memory(records, self.rewards.setting(len(names)))
        return {"arms": arms, "memory": memory}

    def state(self, with_model: bool = True) -> dict[str, Any]:
        """Each of the policy's fields is under its name. The memory is an array."""
        arms = arms_of(self.arm_columns())
        return (
            {"arms": arms, "memory": self._run.block.memory.copy()}
            if with_model
            else {"arms": arms}
        )

    def arm_columns(self) -> dict[str, Any]:
        """The arms of `state` as a list for each field, which is far quicker to make and save."""
        run, block = self._run, self._run.block
        tallies = (tally.tolist() for tally in (run.rewards, block.pending, run.pending_weight))
        records = block.state.reshape(-1, block.stride)[:, : block.arms].tolist()
        return {
            "name": self.names,
            "status": self.statuses,
            "features": self._features,
            **dict(zip(_TALLIES, tallies, strict=True)),
            "state": dict(zip(self._record._fields, records, strict=True)),
        }

    def memory(self) -> Floats:
        """The policy's memory itself. Whoever writes to it must then `clear_cache`."""
        return self._run.block.memory

    def clear_cache(self) -> None:
        self._run.block.cache[:], self._run.clock[CHANCES_HOLD] = 0, 0

    def packed_memory(self) -> bytes:
        """The memory in a form that is quick to save. `restore` takes it in place of the array."""
        return self._run.block.memory.astype(_PACKED).tobytes()

    def restore(self, state: Mapping[str, Any]) -> None:
        """Take on a `state()`. If that fails, nothing has changed."""
        self._restore(state, ContextShape())

    def _restore(self, state: Mapping[str, Any], shape: ContextShape) -> None:
        arms = state["arms"]
        names, statuses = [arm["name"] for arm in arms], [arm["status"] for arm in arms]
        if (names, statuses, shape) != (self.names, self.statuses, self._shape):
            self._arrange(names, statuses, shape)
        self._features = [arm.get("features") for arm in arms]
        run, block = self._run, self._run.block
        rows = block.state.reshape(-1, block.stride)
        for row, field in zip(rows, self._record._fields, strict=True):
            row[: len(arms)] = [arm["state"][field] for arm in arms]
        for tallies, name in zip(
            (run.rewards, block.pending, run.pending_weight), _TALLIES, strict=True
        ):
            tallies[:] = [arm[name] for arm in arms]
        if "memory" in state:  # an arm that was just added finds its part empty
            memory = state["memory"]
            memory = np.frombuffer(memory, _PACKED) if isinstance(memory, bytes) else memory
            block.memory[:], block.memory[: len(memory)] = 0, memory
            block.cache[:] = 0
        run.clock[[LEARNT, PENDING, CHANCES_HOLD]] = run.rewards.sum(), block.pending.sum(), 0

    def _setting(self, arms: int, shape: ContextShape) -> Setting:
        return self.rewards.setting(arms)._replace(context=shape)

    def _prepared(self, active: int) -> tuple[Policy, Any]:
        setting = self.rewards.setting(active)
        with within(f"policy '{self.policy}'"):
            return prepare(self.policy, setting), initial_moment(setting)

    def _arrange(self, names: list[Name], statuses: list[Status], shape: ContextShape) -> None:
        active = np.array([status == "active" for status in statuses], float)
        count = int(active.sum())
        if not count:
            raise ConflictError("at least one arm must stay active")
        check_floor(self._floor or 0.0, count)
        policy, now = self._prepared(count)
        with within(f"policy '{self.policy}'"):
            bound = self._bind(self._setting(count, shape))
            whole = self._setting(len(names), shape)  # also for the arms that are out
            block_spec = bound.block_spec._replace(
                memory_rows=policy.memory_rows(whole),
                cache_rows=policy.cache_rows(whole),
                work_size=max(policy.work_size(whole), bound.block_spec.work_size),
            )
        usual_floor = policy.own_floor(count) or min(0.01, 0.1 / count)
        self.floor = usual_floor if self._floor is None else self._floor
        bound = bound._replace(block_spec=block_spec)
        self._run = new_single_run(bound, len(names), self.floor)
        self._run.allowed[:] = active
        self._pin()
        self._active, self._record = active, type(policy.fresh_arm(now))
        self.names, self.statuses, self._shape = names, statuses, shape
        self.numbers = {name: number for number, name in enumerate(names)}
        self.propensity = self._run.block.propensity  # [0] is that of the last explicit pull
        self.last_chances = self._run.chances  # every arm's, straight after that pull
        self._draw_keys()

    def _bind(self, setting: Setting) -> BoundPolicy:
        bound, self._compilation = Learner.binder(self.policy, setting)
        return bound

    def _pin(self) -> None:
        terms = *self.rewards.limits(), self.rewards.are_whole(), self._origin, self._unit
        pinned = PinnedRun(self._run, self._find_chances_address, self.fast_path.is_open, *terms)
        pin_entry()(self.address, pinned)

    def withdraw(self, arm: int, reward: float, since: int) -> None:
        """Undo the `credit` of a reward other than the default."""
        run, amount = self._run, (reward - (self.rewards.default or 0.0)) / self._unit
        self.policy.withdraw(run.block.memory, arm, amount, since)
        run.block.cache[:], run.clock[CHANCES_HOLD] = 0, 0

    def observe(self, arm: int, reward: float, propensity: float) -> None:
        """`learn` from a pull that was never pending, and leave those that are."""
        run = self._run
        run.block.pending[arm] += 1
        run.clock[PENDING] += 1
        run.pending_weight[arm] += run.proportional / propensity
        self.learn(arm, reward, propensity)

    def reseed(self, seed: int | None) -> None:
        self._random = np.random.default_rng(seed)
        self._draw_keys()

    def _draw_keys(self) -> None:
        for block in self._run.block, self._run.in_play:
            for keys in block.key_halves, block.lane_keys:
                keys[:] = self._random.integers(
                    np.iinfo(keys.dtype).max, size=keys.size, dtype=keys.dtype
                )

    def number_of(self, name: Any) -> int:
        try:
            return self.numbers[name]
        except (KeyError, TypeError):
            raise not_found("arm", name, self.names) from None

    def add(self, name: Name, features: Context | None = None) -> None:
        self.add_many({name: features})

    def add_many(self, arms: Mapping[Name, Context | None]) -> None:
        """Each with its features, as if one after another. The state is copied only once."""
        state = self.state()
        others = [
            self._record(**arm["state"]) for arm in state["arms"] if arm["status"] == "active"
        ]
        for name, features in arms.items():
            if name in self.numbers:
                status = self.statuses[self.numbers[name]]
                raise ConflictError(f"there is already an arm {name!r}, which is {status}")
            policy, now = self._prepared(len(others) + 1)
            others.append(record := policy.newcomer(others, now))
            state["arms"].append(
                _new_arm(name, record, 0.0) | {"features": features and checked_context(features)}
            )
            policy.note_new_arms(state["memory"])
        self.restore(state)

    def set_status(self, name: Name, status: Status) -> None:
        self.set_statuses([name], status)

    def set_statuses(self, names: Iterable[Name], status: Status) -> None:
        state = self.state()
        for name in names:
            arm = state["arms"][self.number_of(name)]
            if arm["status"] == "retired" != status:
                raise ConflictError(f"arm {name!r} is retired, which is for good")
            if (arm["status"] == "active") != (status == "active"):
                self.policy.note_new_arms(state["memory"])
            arm["status"] = status
        self.restore(state)

    def mask(self, among: Collection[Name] | None) -> Floats:
        """1 for the active arms, of those in `among` if that is given."""
        if among is None:
            return self._active
        if isinstance(among, str):
            raise InputError(f"should be a list of arms; got {among!r}", field="among")
        mask = np.zeros_like(self._active)
        try:
            mask[[self.number_of(name) for name in among]] = 1
        except InputError as error:
            raise error.changed(field="among") from None
        mask *= self._active
        if not mask.any():
            raise ConflictError("none of the eligible arms is active", field="among")
        return mask

    def allow(self, mask: Floats) -> None:
        """Limit pulls and chances to a `mask`, until told otherwise."""
        self._run.allowed[:], self._run.clock[CHANCES_HOLD] = mask, 0

    def chances(self) -> list[float]:
        if not self._find_chances():
            raise self.failure()
        chances: list[float] = self._run.chances.tolist()
        return chances

    def failure(self) -> InputError:
        return InputError(f"policy '{self.policy}' gave an arm the score NaN")


class LazyLearner(Learner):
    """At first it has only what the fast path needs while every arm is in play.

    The first `pull`, `learn` or `chances` compiles the rest, so make it with the fast path closed.
    """

    def _load_entries(self) -> None:
        self._find_chances_address, self._is_complete = 0, False
        self._find_chances = lambda: self._completed()._find_chances()
        self.pull = lambda explicit: self._completed().pull(explicit)
        self.learn = lambda *pull: self._completed().learn(*pull)

    def _bind(self, setting: Setting) -> BoundPolicy:
        return bind(self.policy, setting, with_chances=self._is_complete)

    def _completed(self) -> Self:
        bound = bind(self.policy, self._setting(int(self._active.sum()), self._shape))
        self._run = self._run._replace(exact_chances=bound.chances)
        self._is_complete = True
        super()._load_entries()
        self._pin()
        return self


def _new_arm(name: Name, record: Any, rewards: float) -> dict[str, Any]:
    tallies = dict(zip(_TALLIES, (rewards, 0.0, 0.0), strict=True))
    return {"name": name, "status": "active", **tallies, "state": record._asdict()}


def arms_of(columns: Mapping[str, Any]) -> list[dict[str, Any]]:
    """From `Learner.arm_columns`, the arms as `Learner.state` gives them."""
    records: list[dict[str, float]] = [{} for _ in columns["name"]]
    arms: list[dict[str, Any]] = [{} for _ in records]
    for rows, fields in (records, columns["state"]), (arms, {**columns, "state": records}):
        for field, values in fields.items():
            for row, value in zip(rows, values, strict=True):
                row[field] = value
    return arms
