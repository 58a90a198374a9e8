"""What a store and an experiment offer, whether they are in a database or behind HTTP."""

import functools
import itertools
import os
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from manchot.errors import InputError
from manchot.live.log_filters import LogFilter, Moment, Unit, checked_units
from manchot.live.names import checked_name
from manchot.live.requests import (
    MAX_BATCH,
    Decision,
    DecisionRequest,
    RankingRequest,
    RewardRequest,
    RewardStatus,
    batch_of,
)
from manchot.live.schema import takes
from manchot.live.settings import Change, Creation, Shipment

if TYPE_CHECKING:
    import polars as pl

LOG_PAGE, LOG_FRAME = 10_000, 50_000  # rows
ARROW = "application/vnd.apache.arrow.stream"


def _reward_from(pair: Any) -> RewardRequest:
    if isinstance(pair, (tuple, list)) and len(pair) == 2:
        return RewardRequest(*pair)
    if isinstance(pair, Mapping):
        return RewardRequest.from_mapping(pair)
    raise InputError("should be a (decision id, value) pair", field="rewards")


def check_page(after: int, limit: int, most: int) -> None:
    for name, value, low, high in ("after", after, 0, 2**53), ("limit", limit, 1, most):
        if not low <= value <= high:
            raise InputError(f"should be from {low} to {high:,}; got {value}", field=name)


class Experiment(ABC):
    """A stored bandit. A call that returns has been committed to disk. It is thread-safe."""

    name: str

    @abstractmethod
    def _decide(self, requests: list[DecisionRequest]) -> list[Decision]: ...

    @abstractmethod
    def _reward(self, requests: list[RewardRequest]) -> list[RewardStatus]: ...

    @abstractmethod
    def _change(self, change: Change) -> None: ...

    @abstractmethod
    def _ship(self, arm: str) -> None: ...

    @abstractmethod
    def status(self) -> dict[str, Any]:
        """Its settings, totals and arms, with everything settled that is due."""

    @abstractmethod
    def results(self) -> dict[str, Any]:
        """A `winner` or None, a `sentence`, the `gain` over an even split, `alerts`, and `arms`.

        Each arm has its `lift` over the control, with an interval, and its `probability_best`.
        They hold however often you look.
        """

    @abstractmethod
    def overview(self) -> dict[str, Any]:
        """The status and the results at one moment, with each arm's share of traffic over time."""

    @abstractmethod
    def events(self) -> list[dict[str, Any]]:
        """Its creation, changes and snapshots of traffic, oldest first."""

    @abstractmethod
    def _log_page(self, after: int, limit: int, wanted: LogFilter) -> list[dict[str, Any]]: ...

    @abstractmethod
    def _log_frame(self, after: int, limit: int, wanted: LogFilter) -> "pl.DataFrame":
        """`_log_page` by columns. It may have fewer rows, but has none only at the log's end."""

    @abstractmethod
    def _forget(self, units: list[str], rewrite: bool) -> int: ...

    def forget(self, unit: Unit | Iterable[Unit], *, rewrite: bool = True) -> int:
        """Erase a unit's id, contexts and keys, or those of a list of units; count their decisions.

        What was learnt and the results stay. The store's files are then rewritten, while writers
        wait. With `rewrite=False` they may keep traces until a later call does that.
        """
        return self._forget(checked_units(unit), bool(rewrite))

    @takes(DecisionRequest)
    def decide(self, *values: Any, **named: Any) -> Decision:
        """Choose an arm. Asking again with the same `key` gives the same decision."""
        return self._decide([DecisionRequest(*values, **named)])[0]

    def rank(
        self,
        size: int,
        context: Mapping[str, Any] | None = None,
        *,
        unit: str | int | None = None,
        key: str | int | None = None,
        among: Collection[str] | None = None,
        candidates: Mapping[str, Mapping[str, Any] | None] | None = None,
    ) -> list[Decision]:
        """A page of `size` different arms, each a decision with its `position`, from 1.

        `candidates` are the arms to choose from, added or not, with their features. The same `key`
        gets the same page. An `auto` experiment that has made no decision becomes a catalogue.
        """
        request = RankingRequest(
            unit, context, key=key, among=among, size=size, candidates=candidates
        )
        return self._decide([request])

    def decide_many(self, requests: int | Collection[Mapping[str, Any]]) -> list[Decision]:
        """So many decisions, or one for each mapping of `decide`'s arguments: all or none."""
        return self._decide(batch_of(DecisionRequest, requests))

    @takes(RewardRequest)
    def reward(self, *values: Any, **named: Any) -> RewardStatus:
        """Answers recorded, duplicate or late. A `key`, such as an order's id, counts once.

        A decision's first reward counts, or with `combine="sum"` all of them add up.
        A value outside `reward_range` counts as the nearer end, and is logged as sent too.
        """
        request = RewardRequest(*values, **named)
        return request.refuse_if_unknown(self._reward([request])[0])

    def reward_unit(
        self,
        unit: str | int,
        value: float = 1.0,
        *,
        key: str | int | None = None,
        arm: str | None = None,
    ) -> RewardStatus:
        """`reward` for the unit's latest open decision. A refund goes to the one with its order.

        After a page of several slots, `arm` says which of them earned it.
        """
        if unit is None:
            raise InputError("is required", field="unit")
        return self.reward(None, value, unit=unit, key=key, arm=arm)

    def reward_many(
        self, rewards: Iterable[tuple[str, float] | Mapping[str, Any]]
    ) -> list[RewardStatus]:
        """For pairs or mappings of `reward`'s arguments. An unknown id alone answers "unknown"."""
        if isinstance(rewards, Iterator):
            rewards = list(itertools.islice(rewards, MAX_BATCH + 1))
        return self._reward(batch_of(RewardRequest, rewards, _reward_from))

    def probabilities(self) -> dict[str, float]:
        """Each arm's chance of being drawn next. Retired arms are left out."""
        arms = self.status()["arms"]
        return {
            arm["name"]: arm["probability"]
            for arm in arms
            if arm["status"] != "retired" or arm["probability"]
        }

    def change(self, **changes: Any) -> None:
        """Add, pause, resume or retire lists of arms, and change settings: all or none."""
        self._change(Change(**changes))

    def add_arm(self, arm: str, features: Mapping[str, Any] | None = None) -> None:
        """Add an arm. With `features`, it starts from similar arms if the policy can."""
        self.change(add=[arm], features=features and {arm: features})

    def pause_arm(self, arm: str) -> None:
        """It is not drawn until it is resumed. Its rewards still count."""
        self.change(pause=[arm])

    def resume_arm(self, arm: str) -> None:
        """Let a paused arm be drawn again."""
        self.change(resume=[arm])

    def retire_arm(self, arm: str) -> None:
        """It is never drawn again. Its pending decisions still settle."""
        self.change(retire=[arm])

    def stop(self) -> None:
        """No new decisions; rewards still count. `change(running=True)` starts it again."""
        self.change(running=False)

    def ship(self, arm: str) -> None:
        """End it for good: every caller gets `arm`, whatever else is set, and the results freeze.

        Shipping another arm later is a roll-back, which leaves the results as they are.
        """
        self._ship(Shipment(arm).arm)

    def log_page(
        self,
        after: int = 0,
        limit: int = LOG_PAGE,
        *,
        unit: Unit | None = None,
        since: Moment | None = None,
        until: Moment | None = None,
    ) -> list[dict[str, Any]]:
        """The next decisions whose `number` is above `after`. Fewer than `limit` are the last."""
        check_page(after, limit, LOG_PAGE)
        return self._log_page(after, limit, LogFilter.checked(unit, since, until))

    def log_frames(
        self, *, unit: Unit | None = None, since: Moment | None = None, until: Moment | None = None
    ) -> Iterator["pl.DataFrame"]:
        """The decisions made so far, a page at a time. There is always at least one frame."""
        from manchot.live.log_frames import frames

        page = functools.partial(self._log_frame, wanted=LogFilter.checked(unit, since, until))
        return frames(self.status(), self.events(), page, LOG_FRAME)

    def log(
        self, *, unit: Unit | None = None, since: Moment | None = None, until: Moment | None = None
    ) -> "pl.DataFrame":
        """One row per decision. `reward` is null until it is reported or the decision settles.

        Or only a `unit`'s, from `since` and before `until`. Each is seconds since 1970, a date or
        datetime, or ISO 8601 text; in UTC unless it names a zone.
        """
        import polars as pl

        return pl.concat(self.log_frames(unit=unit, since=since, until=until))


class Store(ABC):
    """Experiments in a database or behind a service. `connect` opens one."""

    @abstractmethod
    def _create(self, name: str, creation: Creation) -> None: ...

    @abstractmethod
    def experiment(self, name: str) -> Experiment:
        """Open one that exists, or raise `NotFoundError`."""

    @abstractmethod
    def experiments(self) -> list[str]:
        """Their names, in alphabetical order."""

    @abstractmethod
    def delete(self, name: str) -> None:
        """Delete an experiment and its log for good, or raise `NotFoundError`."""

    @abstractmethod
    def _copy_to(self, path: Path) -> None: ...

    def backup(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Copy the store as it is at one moment, while it stays in use, to a private SQLite file.

        `connect` opens that file, and `restore` copies it into another store.
        """
        from manchot.live.backups import write_backup

        write_backup(self._copy_to, Path(path).expanduser(), overwrite)

    @abstractmethod
    def summaries(self, within: float | None = None) -> list[dict[str, Any]]:
        """Each experiment's `name`, `state`, `winner`, `sentence` and `alerts`, or its `error`.

        After about `within` seconds, the rest are given as they were last seen, or as "unread".
        """

    @abstractmethod
    def close(self) -> None:
        """Release its connections, as the end of a `with` block does."""

    def create(
        self, name: str, arms: Iterable[str] = (), policy: Any = None, **settings: Any
    ) -> Experiment:
        """Repeating the call that created an experiment changes nothing, so every worker may.

        A repeat that leaves a setting out accepts the stored one. The default policy is `auto`.
        With `start`, a `Bandit` or its JSON, it goes on from what that has learnt, with its arms.
        """
        if isinstance(arms, set | frozenset):  # its order differs from one process to the next
            arms = sorted(arms, key=str)
        if policy is not None:
            settings["policy"] = policy
        self._create(checked_name(name), Creation(arms=arms, **settings))
        return self.experiment(name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
