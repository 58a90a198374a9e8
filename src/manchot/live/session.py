"""The rules of deciding, rewarding and settling, in one transaction that holds the experiment.

The state is saved with the log entries that led to it, so the two cannot disagree.
"""

import json
from collections.abc import Sequence
from typing import Any

from manchot.live.errors import ConflictError
from manchot.live.log import Log, Row
from manchot.live.requests import Ask, Decision, Report, RewardStatus
from manchot.live.state import State
from manchot.validation import InputError

_FIRST_LOOK = 64  # rows to read when settling; it doubles while all of them are ready
# Enough to outpace the traffic, and few enough that a backlog never stalls a decision.
_SETTLED_ANYWAY, _SETTLED_PER_REQUEST = 128, 4
_LEAST_SECONDS_BETWEEN_TRAFFIC, _TRAFFIC_EVENTS_PER_AGE = 1.0, 100

Call = Sequence[Any]  # all Asks, or all Reports
Answer = list[Any] | InputError


class Session:
    def __init__(self, log: Log, state: State, now: float) -> None:
        self.log, self.state, self.now = log, state, now

    def serve(self, calls: Sequence[Call]) -> list[Answer]:
        """Rewards first, then what they let settle, then decisions. A bad call fails alone."""
        asking = {at: call for at, call in enumerate(calls) if call and isinstance(call[0], Ask)}
        reporting = {at: call for at, call in enumerate(calls) if at not in asking}
        named = (ask for call in asking.values() for ask in call if ask.key or ask.unit)
        self.log.fetch(
            {alias for ask in named for alias in self._aliases_of(ask) if alias},
            (report.decision_id for call in reporting.values() for report in call),
        )
        answers = {at: self._reward_all(reports) for at, reports in reporting.items()}
        self.settle(_SETTLED_ANYWAY + _SETTLED_PER_REQUEST * sum(map(len, calls)))
        answers |= {at: self._decide_all(asks) for at, asks in asking.items()}
        if self.log.made:
            self._count_traffic(self.log.made)
        return [answers[at] for at in range(len(calls))]

    def _reward_all(self, reports: Sequence[Report]) -> Answer:
        try:
            values = [self.state.learner.rewards.checked(report.value) for report in reports]
        except InputError as error:
            return error
        return [self._reward(r.decision_id, v) for r, v in zip(reports, values, strict=True)]

    def _reward(self, decision_id: str, value: float) -> RewardStatus:
        row, progress = self.log.with_id(decision_id), self.state.progress
        if row is None:
            return "unknown"
        if row["reward"] is not None:
            return "duplicate"
        if row["late_reward"] is not None:
            return "late"
        tally = self.state.tallies[row["arm"]]
        if self.now >= row["deadline"] or row["number"] <= progress.settled:
            self.log.reward(row, "late_reward", value)
            tally.late += 1
            return "late"
        self.log.reward(row, "reward", value)
        tally.received += 1
        progress.last_reward, progress.decisions_at_last_reward = self.now, progress.decisions
        if row["number"] == progress.settled + 1:
            progress.due = self.now
        return "recorded"

    def settle(self, most: int) -> bool:
        """Fold in up to `most` decisions, strictly in order. True if more may be ready.

        One is ready when its reward has come or its window has closed. Since none overtakes
        another, quick clicks wait for the non-clicks around them, and delay favours no arm.
        """
        progress, look = self.state.progress, _FIRST_LOOK
        while most > 0 and progress.due is not None and progress.due <= self.now:
            until = min(progress.settled + min(look, most), progress.decisions)
            for arm, reward, probability, context, deadline in self.log.outcomes(
                progress.settled, until
            ):
                if reward is None and deadline > self.now:
                    progress.due = deadline
                    return False
                self.state.settle(arm, reward, probability, context)
            if progress.settled == progress.decisions:
                progress.due = None
            most, look = most - look, 2 * look
        return progress.due is not None and progress.due <= self.now

    def _decide_all(self, asks: Sequence[Ask]) -> Answer:
        try:
            self._check(asks)
        except InputError as error:
            return error
        return [self._decide(ask) for ask in asks]

    def _aliases_of(self, ask: Ask) -> tuple[str | None, str | None]:
        sticks = ask.unit and self.state.settings.sticky
        return f"key:{ask.key}" if ask.key else None, f"unit:{ask.unit}" if sticks else None

    def _check(self, asks: Sequence[Ask]) -> None:
        """Refuse a call before any of it is done."""
        units: dict[str, str | None] = {}
        for ask in asks:
            earlier = None
            if key := ask.key and self._aliases_of(ask)[0]:
                earlier = self.log.behind(key)
                if units.setdefault(key, earlier["unit"] if earlier else ask.unit) != ask.unit:
                    raise ConflictError(f"the key {ask.key!r} was already used for another unit")
            if earlier is None:
                if not self.state.progress.running:
                    raise ConflictError("the experiment is stopped")
                if ask.among is not None:
                    self.state.learner.mask(ask.among)
            elif ask.among and str(self.state.learner.names[earlier["arm"]]) not in ask.among:
                raise ConflictError(f"the key {ask.key!r} already got an arm outside among")

    def _decide(self, ask: Ask) -> Decision:
        log, learner = self.log, self.state.learner
        key, unit = self._aliases_of(ask)
        row, repeat = log.behind(key) if key else None, True
        if row is None:
            row = log.behind(unit) if unit else None
            if row is None or not learner.mask(ask.among)[row["arm"]]:
                row, repeat = self._draw(ask), False
                if unit:
                    log.name(row, unit)
            if key:
                log.name(row, key)
        return Decision(row["id"], str(learner.names[row["arm"]]), row["probability"], repeat)

    def _draw(self, ask: Ask) -> Row:
        state, learner = self.state, self.state.learner
        if ask.among is not None:
            learner.allow(mask := learner.mask(ask.among))
            self._share_evenly(mask, 1)
        state.see(ask.context)
        if (arm := learner.pull(True)) < 0:
            raise learner.failure()
        if ask.among is not None:
            learner.allow(learner.mask(None))
        state.progress.decisions += 1
        state.tallies[arm].decisions += 1
        details = {
            "time": self.now,
            "deadline": self.now + state.settings.reward_window,
            "arm": arm,
            "probability": learner.propensity.item(),
            "unit": ask.unit,
            "context": ask.context,
            "among": ask.among and json.dumps(ask.among),
            "reward": None,
            "late_reward": None,
        }
        return self.log.add(state.progress.decisions, details)

    def _share_evenly(self, mask: Any, count: int) -> None:
        shares = (mask * (count / mask.sum())).tolist()
        for tally, share in zip(self.state.tallies, shares, strict=True):
            tally.even_split += share

    def _count_traffic(self, made: list[Row]) -> None:
        progress = self.state.progress
        self._share_evenly(self.state.learner.mask(None), sum(r["among"] is None for r in made))
        progress.last_decision = self.now
        progress.due = made[0]["deadline"] if progress.due is None else progress.due
        # Ever more rarely, so that a year leaves under two thousand of these events.
        gap = (self.now - progress.created) / _TRAFFIC_EVENTS_PER_AGE
        if self.now >= progress.last_traffic_event + max(gap, _LEAST_SECONDS_BETWEEN_TRAFFIC):
            progress.last_traffic_event = self.now
            self.note("traffic", [tally.decisions for tally in self.state.tallies])

    def note(self, kind: str, detail: Any) -> None:
        self.log.note(self.now, self.state.progress.decisions, kind, detail)
