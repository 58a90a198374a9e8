"""An experiment apart from its log: settings, tallies, and the fold over settled decisions."""

import itertools
import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pydantic_core

from manchot._jit.compilation import Floats
from manchot.engine.contextual import new_learner
from manchot.engine.learner import Learner, Name, arms_of
from manchot.errors import InputError, Option, not_found
from manchot.inference.delays import Delays
from manchot.live.catalogue_state import (
    ALL_ITEMS,
    CatalogueProgress,
    TallyChanges,
    refuse_unsuited,
    starts_as_catalogue,
)
from manchot.live.clipping import clipped
from manchot.live.control.caps import Showings, room_left
from manchot.live.control.payloads import Payloads
from manchot.live.control.shares import BEAR_ON_SHARES, Shares, load_kernel
from manchot.live.control_settings import Cap
from manchot.live.policy_settings import OwnPolicies, policy_of, updated
from manchot.live.progress import OlderQueue, Progress, Tally, stored_tallies, tally_values
from manchot.live.requests import MAX_ARMS
from manchot.live.saved import check_shared_start, start_learner
from manchot.live.settings import Change, Creation, ExperimentSettings
from manchot.live.visits import MAX_VISITS_COUNTED, outcome_limits

CatchUp = Callable[["ExperimentState", tuple[int, int]], bool]


@dataclass
class ExperimentState:
    settings: ExperimentSettings
    learner: Learner
    tallies: list[Tally]
    progress: Progress
    limited: int = 0  # decisions whose `among` left out an active arm
    delays: Delays = field(default_factory=Delays)  # of rewards other than the default
    showings: Showings = field(default_factory=Showings)
    payloads: Payloads = field(default_factory=Payloads)  # the store keeps them apart
    catalogue: CatalogueProgress | None = None
    changes: TallyChanges = field(default_factory=TallyChanges)  # a catalogue's, not yet saved

    def __post_init__(self) -> None:
        self.delays.extend_to(len(self.tallies))

    @classmethod
    def create(cls, creation: Creation, now: float, own: OwnPolicies) -> "ExperimentState":
        progress = Progress(now, default_window=creation.reward_window is None)
        settings = updated(vars(creation), creation.given(), own, progress.default_window)
        progress.prune_at = settings.retention and now + settings.retention
        if starts_as_catalogue(creation, settings, policy_of(settings, own)):
            _check_catalogue(creation, settings)
            empty = cls(settings, learner_for(settings, own), [], progress)
            state = empty.as_catalogue(CatalogueProgress())
        else:
            state = cls.of_arms(settings, creation, own, progress)
            state.take_controls(creation, Payloads())
        state.see_time(now)
        return state

    def as_catalogue(self, catalogue: CatalogueProgress) -> "ExperimentState":
        """With no items and an empty tally. It takes over this one's progress."""
        learner = new_learner(self.learner.policy, self.learner.rewards)
        learner.start([ALL_ITEMS])
        settings = self.settings.model_copy(update={"caps": {}})
        state = ExperimentState(settings, learner, [Tally()], self.progress, catalogue=catalogue)
        state.progress.payloads_stamp, state.showings.day_end = 0, self.showings.day_end
        if self.tallies:
            bins = list(map(sum, itertools.zip_longest(*self.delays.bins, fillvalue=0)))
            state.delays = Delays([bins], [self.wait()])
        return state

    @classmethod
    def of_arms(
        cls, settings: ExperimentSettings, creation: Creation, own: OwnPolicies, progress: Progress
    ) -> Self:
        if not 0 < len(creation.arms) <= MAX_ARMS:
            raise InputError(
                f"should have from 1 to {MAX_ARMS:,} items, except in a catalogue, which takes the"
                " policy 'auto' and ",
                Option("features"),
                field="arms",
            )
        learner, counts = learner_for(settings, own), creation.counts or {}
        learner.start(creation.arms, counts, creation.features)
        if creation.start:
            start_learner(learner, creation.start)
        pasts = (counts.get(arm, (0.0, 0.0)) for arm in creation.arms)
        tallies = [Tally(past_pulls=pulls, past_total=total) for pulls, total in pasts]
        return cls(settings, learner, tallies, progress)

    def take_controls(self, given: Creation | Change, earlier: Payloads) -> None:
        named = {name: getattr(given, name) for name in ("shares", "caps", "payloads")}
        for name, arms in (
            named | {"control": self.settings.control and [self.settings.control]}
        ).items():
            for arm in set(arms or ()) - self.learner.numbers.keys():
                raise not_found("arm", arm, self.learner.names).changed(field=name)
        if self.settings.shares and given.model_fields_set & BEAR_ON_SHARES:
            Shares(self.settings, self.learner).check()
        self.payloads = earlier.changed(given.payloads)
        self.progress.payloads_stamp = self.payloads.stamp

    @classmethod
    def load(
        cls,
        text: str,
        memory: bytes | None,
        own: OwnPolicies,
        outdated: "ExperimentState | None" = None,
        catch_up: "CatchUp | None" = None,
    ) -> Self | None:
        """The learner of an `outdated` state is reused if it fits, which is much faster.

        The text holds no contextual model: `catch_up` fetches that, or finds the text too old.
        """
        stored = pydantic_core.from_json(text)
        settings = ExperimentSettings(**stored["settings"])
        fits = outdated is not None and outdated.settings == settings
        learner = outdated.learner if outdated and fits else learner_for(settings, own)
        if "arms" in stored:
            learnt = {"arms": arms_of(stored["arms"])} | ({"memory": memory} if memory else {})
        else:  # as schema 0001 left it
            learnt = stored["learner"]
        tallies = stored_tallies(stored)
        older = [OlderQueue(**queue) for queue in stored["progress"].pop("older", ())]
        progress = Progress(**stored["progress"], older=older)
        delays = Delays(**stored.get("delays", {}))
        state = cls(settings, learner, tallies, progress, stored.get("limited", 0), delays)
        state.showings = Showings(**stored.get("showings", {}))
        if "catalogue" in stored:
            state.catalogue = CatalogueProgress(**stored["catalogue"])
        known = (
            (outdated.progress.model_epoch, outdated.progress.settled)
            if outdated and fits
            else (-1, 0)
        )
        if learner.policy.contextual and catch_up and not catch_up(state, known):
            return None
        learner.restore(learnt)
        return state

    def dump(self) -> tuple[str, bytes | None]:
        """JSON, and apart from it the policy's memory, which would be slow to write as numbers."""
        is_apart = self.learner.policy.contextual or self.progress.memory_epoch or self.catalogue
        memory = None if is_apart else self.learner.packed_memory()
        stored = {
            "settings": vars(self.settings),
            "arms": self.learner.arm_columns(),
            "tallies": list(map(tally_values, self.tallies)),
            "progress": vars(self.progress),
            "limited": self.limited,
            "delays": vars(self.delays),
            "showings": vars(self.showings),
        }
        if self.catalogue:
            stored["catalogue"] = vars(self.catalogue)
        return pydantic_core.to_json(stored).decode(), memory or None

    def see_time(self, now: float) -> None:
        if self.showings.day_end is None or now >= self.showings.day_end:
            draws, last = [tally.decisions for tally in self.tallies], self.progress.last_decision
            self.showings.start_day(now, self.settings.timezone, draws, last)

    def room(self, today: bool = True) -> Floats:
        """How many more showings each arm's cap allows: `today`, or else in all."""
        room = np.full(len(self.tallies), np.inf)
        for name, cap in self.settings.caps.items():
            arm = self.learner.numbers[name]
            in_all, of_day = room_left(cap, *self.showings.counts(arm, self.tallies[arm].decisions))
            room[arm] = min(in_all, of_day) if today else in_all
        return room

    def arms_out_since(self, number: int) -> set[int]:
        """Those that cannot be shown now, and may have had a chance in that decision."""
        learner, after = self.learner, self.progress.out_after
        out = set(np.flatnonzero(self.room() <= 0).tolist()) if self.settings.caps else set()
        if learner.statuses.count("active") < len(learner.statuses):
            for arm, (name, status) in enumerate(zip(learner.names, learner.statuses, strict=True)):
                if status != "active" and after.get(str(name), number) >= number:
                    out.add(arm)
        return out

    def cap_of(self, name: Name) -> Cap | None:
        return self.settings.caps.get(str(name))

    def tally_of(self, arm: int) -> Tally:
        """To add to."""
        return self.changes.tallies[arm] if self.catalogue else self.tallies[arm]

    def next_due(self) -> float | None:
        """When it will next need work even if no request comes, if ever."""
        times = [
            self.progress.due,
            self.progress.prune_at,
            *(queue.due for queue in self.progress.older),
        ]
        return min((time for time in times if time is not None), default=None)

    def wait(self) -> float:
        """The age in seconds at which a decision without a reward may count."""
        active = self.learner.mask(None)
        # An arm that will not be shown again may never get the rewards that shorten its wait.
        if self.settings.caps and (lasting := active * (self.room(today=False) > 0)).any():
            active = lasting
        return min(self.delays.wait(active.nonzero()[0].tolist()), self.settings.reward_window)

    def last_early(self) -> int:
        """Decisions up to this number settle after `wait`, while their windows are still open."""
        return self.progress.decisions if self.learner.learns_at_once else self.progress.early_until

    def see(self, context: str | None) -> None:
        if self.learner.policy.contextual:
            self.learner.see_logged(json.loads(context) if context else None)

    def teach(
        self, arm: int, reward: float | None, propensity: float, context: str | None
    ) -> float:
        value = self.settings.default_reward if reward is None else reward
        if self.catalogue:
            return value  # its model learns from the log
        if self.learner.learns_at_once:
            self.learner.release(arm)  # it has had the reward already
        else:
            self.see(context)
            within = clipped(self.learner.rewards, value) if self.progress.total_range else value
            self.learner.learn(arm, within, propensity)
        return value

    def teach_return(self, draw: Mapping[str, Any], reward: float) -> None:
        """To a policy that waits, each of a visitor's first few return visits is a pull."""
        if not self.learner.learns_at_once and draw["returns"] < MAX_VISITS_COUNTED:
            self.see(draw["context"])
            self.learner.observe(draw["arm"], reward, draw["probability"])
            self.progress.model_epoch = 0  # a contextual model no longer follows from the log

    def note_total(self, total: float) -> None:
        low, high = self.progress.total_range or self.learner.rewards.limits()
        if not low <= total <= high:
            self.progress.total_range = [min(low, total), max(high, total)]

    def capped(self, total: float) -> float:
        """What a visitor's total counts as for a policy that learns at once."""
        if not self.progress.total_range:
            return total
        low, high = outcome_limits(*self.learner.rewards.limits(), self.settings.default_reward)
        return min(max(total, low), high)

    def credit(self, number: int, arm: int, before: float, reward: float) -> None:
        """A reward as it changes. A policy that waits will have it when its decision settles."""
        if self.learner.learns_at_once and not self.catalogue:
            since = self.progress.decisions - number
            if before != self.settings.default_reward:
                self.learner.withdraw(arm, self.capped(before), since)
            self.learner.credit(arm, self.capped(reward), since)

    def settle(
        self, arm: int, reward: float | None, propensity: float, context: str | None
    ) -> None:
        value, tally = self.teach(arm, reward, propensity, context), self.tally_of(arm)
        tally.settled += 1
        tally.total += value
        tally.squares += value * value

    def correct(self, arm: int, before: float, reward: float) -> None:
        """For a decision whose reward has changed since it settled."""
        tally = self.tally_of(arm)
        tally.total += reward - before
        tally.squares += reward * reward - before * before
        self.progress.model_epoch = 0  # a contextual model no longer follows from the log

    def chances(self, context: str | None = None) -> list[float]:
        """Of the next draw."""
        if self.progress.shipped is not None:
            return [float(name == self.progress.shipped) for name in self.learner.names]
        self.see(context)
        if not (self.settings.caps or self.settings.shares or self.settings.holdout):
            return self.learner.chances()
        eligible = self.learner.mask(None) * (self.room() > 0)
        return list((self.chances_among(eligible) if eligible.any() else eligible).tolist())

    def chances_among(self, eligible: Floats) -> Floats:
        """For the context that was last seen, after the holdout and the shares."""
        learner = self.learner
        learner.allow(eligible)
        try:
            return Shares(self.settings, learner).chances(np.array(learner.chances()), eligible)
        finally:
            learner.allow(learner.mask(None))


def _check_catalogue(creation: Creation, settings: ExperimentSettings) -> None:
    refuse_unsuited(vars(settings))
    for name in "features", "counts", "caps", "payloads":
        for arm in (getattr(creation, name) or {}).keys() - set(creation.arms):
            raise not_found("arm", arm, creation.arms).changed(field=name)
    for arm, counts in (creation.counts or {}).items():
        settings.declared().checked_counts(arm, counts)
    if creation.start:
        check_shared_start(creation.start)


def learner_for(settings: ExperimentSettings, own: OwnPolicies) -> Learner:
    if settings.shares:
        load_kernel()
    return new_learner(policy_of(settings, own), settings.declared(), settings.floor)
