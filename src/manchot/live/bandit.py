"""A bandit in memory."""

import contextlib
import json
import numbers
import os
import reprlib
import threading
import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any, Self

import numpy as np

from manchot.context import Context, checked_context
from manchot.engine.contextual import unstored_learner
from manchot.engine.entry_points import lockless_entries
from manchot.engine.learner import Learner, Name, Status
from manchot.engine.registry import as_policy
from manchot.engine.rewards import Rewards
from manchot.errors import ConflictError, InputError, Option
from manchot.live.catalogue import CatalogueInMemory, Slot, encoded_context, suits_the_model
from manchot.live.names import checked_arm
from manchot.live.saved import FORMAT, catalogue_state, load
from manchot.policies import Auto, Uniform
from manchot.policies.base.policy import Policy
from manchot.problems.contract import MAX_ARMS
from manchot.validation import MAX_SEED, refuse_repeats

MAX_AT_ONCE = 10**7
_NUMBERS = frozenset({float, int, bool, np.float64, np.int64, np.bool_})
_ALL: "weakref.WeakSet[Bandit]" = weakref.WeakSet()


def _listed(name: str, items: Any) -> list[Any]:
    if isinstance(items, str) or not isinstance(items, Iterable):
        raise InputError(f"should be a list; got {reprlib.repr(items)}", field=name)
    return list(items)


def _checked_count(name: str, count: Any, most: int) -> int:
    if not isinstance(count, numbers.Integral) or not 0 <= int(count) <= most:
        raise InputError(f"should be a whole number from 0 to {most:,}; got {count!r}", field=name)
    return int(count)


# In place of the calls that need no lock, which a catalogue does not have:
def _no_pull(address: int, /) -> int:
    return -1


def _no_learning(address: int, arm: int, reward: float, /) -> bool:
    return False


class Bandit:
    """Chooses among named arms, and learns from their rewards. It is thread-safe.

    Report every outcome, a 0 included: a choice counts as pending until its arm's next update.

    >>> bandit = Bandit(["a", "b"], policy="thompson", seed=0)
    >>> bandit.update(bandit.choose(), 1.0)
    """

    def __init__(
        self,
        arms: Iterable[Name],
        policy: str | Policy | type[Policy] = "thompson",
        *,
        seed: int | None = None,
        rewards: str = "bounded",
        reward_range: tuple[float, float] | None = None,
        sd: float | None = None,
        counts: Mapping[Name, tuple[float, float]] | None = None,
        features: Mapping[Name, Context] | None = None,
    ) -> None:
        """`counts` gives arms a past, as (pulls, total reward). `features` describe them.

        Given `features`, even {}, the policy `auto` shares one model among all arms, unless
        rewards can be negative.
        """
        names = [checked_arm(name, stored=False) for name in _listed("arms", arms)]
        policy = as_policy(policy)
        declared = Rewards.declared(rewards, reward_range, sd)
        shares = isinstance(policy, Auto) and features is not None and suits_the_model(declared)
        if not (0 if shares else 1) <= len(names) <= MAX_ARMS:
            raise InputError(f"a bandit has from 1 to {MAX_ARMS:,} arms; got {len(names):,}")
        refuse_repeats("arm", names)
        learner = unstored_learner(policy, declared, lazy=True)
        catalogue = None
        if shares and isinstance(policy, Auto):
            catalogue = CatalogueInMemory(learner.rewards, policy.goal)
            catalogue.start(names, {} if features is None else features, counts or {})
        else:
            learner.start(names, counts, features)
        self._adopt(learner, catalogue, seed)

    def _adopt(
        self, learner: Learner, catalogue: CatalogueInMemory | None, seed: int | None
    ) -> None:
        """With a `catalogue`, the learner only holds the policy and the rewards' terms."""
        self._seed = None if seed is None else _checked_count("seed", seed, MAX_SEED)
        self._learner, self._catalogue, self._lock = learner, catalogue, threading.Lock()
        self._try_pull, self._try_learn = (
            (_no_pull, _no_learning) if catalogue else lockless_entries()
        )
        (catalogue or learner).reseed(self._seed)
        _ALL.add(self)

    @contextlib.contextmanager
    def _shared_model(self) -> Iterator[CatalogueInMemory]:
        """Under the lock. If the block succeeds, `auto` shares one model from then on."""
        learner, policy = self._learner, self.policy
        if self._catalogue:
            yield self._catalogue
            return
        assert isinstance(policy, Auto)
        if any(learner.arm_columns()["rewards"]):
            raise ConflictError(
                "this bandit has learnt each arm alone; for positions and features to count,"
                " create it with ",
                Option("features", {}),
            )
        catalogue = CatalogueInMemory(learner.rewards, policy.goal)
        catalogue.reseed(self._seed)
        for name, status in zip(learner.names, learner.statuses, strict=True):
            catalogue.add(name, None)
            catalogue.set_status(name, status)
        yield catalogue
        self._catalogue, self._try_pull, self._try_learn = catalogue, _no_pull, _no_learning

    def _can_share(self) -> bool:
        learner = self._learner
        is_fresh = not any(learner.arm_columns()["rewards"])
        return isinstance(self.policy, Auto) and suits_the_model(learner.rewards) and is_fresh

    @property
    def policy(self) -> Policy:
        """The policy, with its options."""
        return self._learner.policy

    @property
    def arms(self) -> dict[Name, Status]:
        """Every arm, and whether it is active, paused or retired. A catalogue drops the retired."""
        with self._lock:
            if self._catalogue:
                return self._catalogue.statuses()
            return dict(zip(self._learner.names, self._learner.statuses, strict=True))

    def choose(
        self, context: Context | None = None, *, among: Collection[Name] | None = None
    ) -> Name:
        """One active arm; with `among`, one of those that are eligible now."""
        learner = self._learner
        if context is None and among is None and (arm := self._try_pull(learner.address)) >= 0:
            return learner.names[arm]
        if among is not None or self._catalogue:
            return self.choose_many(1, context, among=among)[0]
        with self._lock, learner.fast_path:
            learner.see(context)
            if (arm := learner.pull(False)) < 0:
                raise learner.failure()
            return learner.names[arm]

    def choose_many(
        self, count: int, context: Context | None = None, *, among: Collection[Name] | None = None
    ) -> list[Name]:
        """`count` choices in a row, for as many visitors."""
        return self._choose_several(
            _checked_count("count", count, MAX_AT_ONCE), context, among, False
        )

    def choose_top(
        self, k: int, context: Context | None = None, *, among: Collection[Name] | None = None
    ) -> list[Name]:
        """k different arms: each is the policy's choice among those not yet taken."""
        return self._choose_several(k, context, among, True)

    def rank(
        self,
        size: int,
        context: Context | None = None,
        *,
        among: Collection[Name] | None = None,
        candidates: Mapping[Name, Context] | None = None,
    ) -> list[Slot]:
        """A page of `size` different arms, each with its position and its chance of being there.

        `candidates` are the arms to choose from, with their features; they need not have been
        added. Under `auto`, a slot that earns nothing needs no `update`.

        >>> bandit = Bandit(["a", "b", "c"], "auto")
        >>> first, second = bandit.rank(2, {"device": "phone"})
        >>> bandit.update(second, 1.0)
        """
        if type(size) is not int or size < 1:
            if isinstance(size, bool) or not isinstance(size, numbers.Integral) or size < 1:
                raise InputError(f"should be a whole number from 1; got {size!r:.60}", field="size")
            size = int(size)
        if not isinstance(self.policy, Auto):
            return self._rank_alone(size, context, among, candidates)
        seen = encoded_context(context)
        with self._lock, self._learner.fast_path, self._shared_model() as catalogue:
            return catalogue.rank(size, seen, catalogue.candidates(among, candidates))

    def _rank_alone(
        self, size: int, context: Context | None, among: Collection[Name] | None, candidates: Any
    ) -> list[Slot]:
        """For a policy that learns each arm alone."""
        learner, is_uniform = self._learner, type(self.policy) is Uniform
        if candidates is not None:
            raise InputError(f"need the policy 'auto', not '{self.policy}'", field="candidates")
        if size > 1 and not is_uniform:
            raise InputError(
                f"policy '{self.policy}' does not learn positions, so it would blame an arm for a"
                " low one; rank with 'auto', or use choose_top where positions do not matter"
            )
        seen, slots = checked_context({} if context is None else context), []
        with self._lock, learner.fast_path:
            mask = learner.mask(among).copy()
            _checked_count("size", size, offered := int(mask.sum()))
            learner.see(seen)
            try:
                for position in range(1, size + 1):
                    learner.allow(mask)
                    if (arm := learner.pull(True)) < 0:
                        raise learner.failure()
                    chance = 1 / offered if is_uniform else float(learner.propensity[0])
                    slots.append(Slot(learner.names[arm], position, chance, _context=seen))
                    mask[arm] = 0
            finally:
                learner.allow(learner.mask(None))
        return slots

    def _choose_several(
        self, count: int, context: Context | None, among: Collection[Name] | None, distinct: bool
    ) -> list[Name]:
        learner, chosen = self._learner, []
        with self._lock, learner.fast_path:
            if catalogue := self._catalogue:
                seen, offered = encoded_context(context), catalogue.candidates(among)
                if distinct and _checked_count("k", count, len(offered.names)):
                    return catalogue.choose(int(count), seen, offered)
                return [catalogue.choose(1, seen, offered)[0] for _ in range(count)]
            mask = learner.mask(among).copy()
            learner.see(context)
            if distinct:
                _checked_count("k", count, int(mask.sum()))
            try:
                learner.allow(mask)
                for _ in range(count):
                    if (arm := learner.pull(False)) < 0:
                        raise learner.failure()
                    chosen.append(learner.names[arm])
                    if distinct:
                        mask[arm] = 0
                        learner.allow(mask)
            finally:
                learner.allow(learner.mask(None))
        return chosen

    def update(self, arm: Name | Slot, reward: float, context: Context | None = None) -> None:
        """`context` is the one in which the arm was chosen. A slot from `rank` knows its own.

        Under `auto`, a slot's reward replaces any that was reported for it before.
        """
        learner = self._learner
        if type(reward) in _NUMBERS and context is None:
            try:
                if self._try_learn(learner.address, learner.numbers[arm], reward):  # type: ignore[index]
                    return
            except (KeyError, TypeError, OverflowError):
                pass  # explained below
        value = learner.rewards.checked(reward)
        if isinstance(arm, Slot) and not self._catalogue:
            self.update_many([arm], [value])
            return
        with self._lock, learner.fast_path:
            if self._catalogue:
                self._catalogue.update([(arm, value, context)])
                return
            learner.see(self._required(context))
            learner.learn(learner.number_of(arm), value, 0.0)

    def _required(self, context: Context | None) -> Context | None:
        if context is None and self.policy.contextual:
            raise InputError(
                f"policy '{self.policy}' needs the context in which the arm was"
                f" chosen; {{}} for none"
            )
        return context

    def update_many(
        self,
        arms: Iterable[Name | Slot],
        rewards: Iterable[float],
        contexts: Iterable[Context] | None = None,
    ) -> None:
        """All of them or, if one is bad, none."""
        learner = self._learner
        arms, rewards = _listed("arms", arms), _listed("rewards", rewards)
        if isinstance(contexts, Mapping):
            raise InputError("should be a list, with one for each reward", field="contexts")
        if len(arms) != len(rewards):
            raise InputError(f"{len(arms):,} arms were given with {len(rewards):,} rewards")
        values = list(map(learner.rewards.checked, rewards))
        given = [None] * len(arms) if contexts is None else _listed("contexts", contexts)
        if len(given) != len(arms):
            raise InputError(f"{len(arms):,} arms were given with {len(given):,} contexts")
        with self._lock, learner.fast_path:
            if self._catalogue:
                self._catalogue.update(zip(arms, values, given, strict=True))
                return
            slots = [arm for arm in arms if isinstance(arm, Slot)]
            if len(set(slots)) < len(slots) or any(slot.reward is not None for slot in slots):
                raise ConflictError(f"policy '{self.policy}' takes one reward for each slot")
            check = self._required if contexts is None else checked_context
            seen = [
                arm._context if isinstance(arm, Slot) else check(context)
                for arm, context in zip(arms, given, strict=True)
            ]
            learner.check(seen)
            places = [learner.number_of(arm.arm if isinstance(arm, Slot) else arm) for arm in arms]
            for arm, number, value, context in zip(arms, places, values, seen, strict=True):
                learner.see(context)
                learner.learn(number, value, 0.0)
                if isinstance(arm, Slot):
                    arm.reward = value

    def probabilities(
        self, context: Context | None = None, *, among: Collection[Name] | None = None
    ) -> dict[Name, float]:
        """Each arm's chance of being chosen next. Retired arms are left out."""
        learner = self._learner
        with self._lock, learner.fast_path:
            if catalogue := self._catalogue:
                return catalogue.probabilities(
                    encoded_context(context), catalogue.candidates(among)
                )
            learner.see(context)
            try:
                learner.allow(learner.mask(among))
                rows = zip(learner.names, learner.statuses, learner.chances(), strict=True)
            finally:
                learner.allow(learner.mask(None))
            return {name: chance for name, status, chance in rows if status != "retired"}

    def add_arm(self, arm: Name, features: Context | None = None) -> None:
        """Add an arm. With `features`, `auto` and contextual policies start it from like arms."""
        with self._lock, self._learner.fast_path:
            if self._catalogue:
                self._catalogue.add(checked_arm(arm, stored=False), features)
                return
            if features and self._can_share():
                with self._shared_model() as catalogue:
                    catalogue.add(checked_arm(arm, stored=False), features)
                return
            if len(self._learner.names) >= MAX_ARMS:
                raise InputError(f"a bandit has at most {MAX_ARMS:,} arms, retired ones included")
            self._learner.add(checked_arm(arm, stored=False), features)

    def pause_arm(self, arm: Name) -> None:
        """It is not chosen until it is resumed. Its rewards still count."""
        self._set_status(arm, "paused")

    def resume_arm(self, arm: Name) -> None:
        """Let a paused arm be chosen again."""
        self._set_status(arm, "active")

    def retire_arm(self, arm: Name) -> None:
        """It is never chosen again. Rewards still on their way are accepted."""
        self._set_status(arm, "retired")

    def _set_status(self, arm: Name, status: Status) -> None:
        with self._lock, self._learner.fast_path:
            (self._catalogue or self._learner).set_status(arm, status)

    def to_json(self) -> str:
        """All that it has learnt. The random stream is left out, so that copies differ."""
        learner = self._learner
        with self._lock, learner.fast_path:
            state = catalogue_state(self._catalogue) if self._catalogue else learner.state()
        about = {"policy": str(learner.policy), "rewards": learner.rewards.model_dump()}
        return json.dumps({"format": FORMAT, **about, **state}, default=np.ndarray.tolist)

    @classmethod
    def from_json(
        cls, text: str | bytes, *, seed: int | None = None, policies: Iterable[type[Policy]] = ()
    ) -> Self:
        """`policies` are your own classes, if the state was saved with one."""
        bandit = cls.__new__(cls)
        bandit._adopt(*load(text, policies), seed)
        return bandit

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (type(self), self.to_json(), type(self.policy))

    def __repr__(self) -> str:
        return f"Bandit({len(self.arms)} arms, policy='{self.policy}')"


def _unpickle(kind: type[Bandit], text: str, policy: type[Policy]) -> Bandit:
    return kind.from_json(text, policies=[policy])


def _after_fork() -> None:
    """Web servers fork their workers after loading, which would clone the random stream."""
    for bandit in _ALL:
        bandit._lock = threading.Lock()
        if bandit._seed is None:
            (bandit._catalogue or bandit._learner).reseed(None)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
