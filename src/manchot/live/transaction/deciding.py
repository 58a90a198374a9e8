"""Answers a request with an earlier decision, or draws a new one."""

import functools
import json
from collections.abc import Sequence
from typing import Any

from manchot._jit.compilation import Floats
from manchot.errors import ConflictError, InputError
from manchot.live.requests import Decision, DecisionRequest
from manchot.live.schema import each_checked
from manchot.live.state import ExperimentState
from manchot.live.transaction.limiting import CapRoom, LimitedDraws
from manchot.live.transaction.log import DecisionLog, Row
from manchot.live.transaction.pages import check_for_separate_arms
from manchot.live.transaction.sticky import Repeats

_MIN_SECONDS_BETWEEN_TRAFFIC, _TRAFFIC_EVENTS_PER_AGE = 1.0, 100


class Deciding:
    def __init__(self, log: DecisionLog, state: ExperimentState, now: float) -> None:
        self.log, self.state, self.now = log, state, now
        self.repeats = Repeats(log, state, now)
        self._is_contextual = state.learner.policy.contextual
        settings = state.settings
        self._caps = CapRoom(state, now) if settings.caps else None
        self._limited = LimitedDraws(state) if settings.holdout or settings.shares else None
        self._chances = b""  # of the last decision in this transaction

    def decide_all(self, requests: Sequence[DecisionRequest]) -> list[Decision] | InputError:
        try:
            self._check(requests)
        except InputError as error:
            return error
        return self.state.payloads.attach([self._decide(request) for request in requests])

    def _check(self, requests: Sequence[DecisionRequest]) -> None:
        """Refuse a call before any of it is done."""
        may_conflict = not self.state.progress.running
        for at, request in enumerate(requests):
            if request.key or request.among is not None:
                may_conflict = True
            if request.is_ranking or (request.context and request.has_vectors()):
                try:
                    check_for_separate_arms(self.state, request)
                except InputError as error:
                    raise error.changed(item=at if len(requests) > 1 else None) from None
        if self._is_contextual:
            texts = (request.context_json() for request in requests)
            try:
                self.state.learner.check(json.loads(text) for text in texts if text)
            except InputError as error:
                raise error.changed(field="context") from None
        if may_conflict:
            each_checked(functools.partial(self._check_one, {}), requests)
        if self._caps:
            self._caps.check(self._showing(requests), len(requests))

    def _showing(self, requests: Sequence[DecisionRequest]) -> dict[int, DecisionRequest]:
        """The requests that are no retries, by their places."""
        first: dict[Any, int] = {}
        for at, request in enumerate(requests):
            if not (request.key and self.repeats.retried(request)):
                first.setdefault((request.key,) if request.key else at, at)
        return {at: requests[at] for at in first.values()}

    def _eligible(self, request: DecisionRequest) -> Floats:
        caps = self._caps
        return caps.eligible(request) if caps else self.state.learner.mask(request.among)

    def _check_one(self, units: dict[str, Any], request: DecisionRequest) -> None:
        """`units` has the unit of each key that came earlier in the call."""
        earlier = None
        if request.key and (key := self.repeats.aliases_of(request)[0]):
            earlier = self.log.with_alias(key)
            if units.setdefault(key, earlier["unit"] if earlier else request.unit) != request.unit:
                raise ConflictError(
                    f"{request.key!r} was already used for another unit", field="key"
                )
        if earlier is None:
            if not self.state.progress.running:
                raise ConflictError("the experiment is stopped")
            if request.among is not None:
                self.state.learner.mask(request.among)
        elif request.among and (r := self.repeats.retried(request)) and r.arm not in request.among:
            raise ConflictError(f"{request.key!r} already got an arm outside among", field="key")

    def _decide(self, request: DecisionRequest) -> Decision:
        learner, repeats = self.state.learner, self.repeats
        if request.key and (retried := repeats.retried(request)):
            return retried
        sticks = repeats.sticks(request)
        if sticks and (returning := repeats.returning(request, self._eligible(request))):
            self.state.showings.add_return(arm := learner.numbers[returning.arm])
            if self._caps:
                self._caps.take(arm)
            return returning
        drawn = self._draw(request)
        if sticks or request.key:
            repeats.keep(request, drawn)
        return Decision(drawn["id"], str(learner.names[drawn["arm"]]), drawn["probability"])

    def _draw(self, request: DecisionRequest) -> Row:
        state, learner = self.state, self.state.learner
        among, caps = request.among, self._caps
        if among is not None:
            state.limited += bool(learner.mask(among).sum() < learner.mask(None).sum())
        if caps and caps.is_any_reached:  # so that an evaluation knows what could not be shown
            among = sorted(str(learner.names[arm]) for arm in caps.eligible(request).nonzero()[0])
        if among is not None:
            learner.allow(mask := self._eligible(request))
            self._share_evenly(mask, 1)
        context = None if request.context is None else request.context_json()
        if self._is_contextual:
            state.see(context)
        before, of_holdout = self._chances, None
        if self._limited:
            arm, self._chances, of_holdout = self._limited.pull(self._eligible(request))
        elif (arm := learner.pull(True)) >= 0:
            self._chances = learner.last_chances.tobytes()
        else:
            raise learner.failure()
        if caps:
            caps.take(arm)
        if among is not None:
            learner.allow(learner.mask(None))
        state.progress.decisions += 1
        state.tallies[arm].decisions += 1
        details = {
            "time": self.now,
            "deadline": self.now + state.settings.reward_window,
            "arm": arm,
            "probability": learner.propensity.item(),
            "unit": request.unit,
            "context": context,
            "among": among and json.dumps(among),
            "reward": None,
            "late_reward": None,
            "chances": None if self._chances == before else self._chances,
        }
        return self.log.add(
            state.progress.decisions, details | of_holdout if of_holdout else details
        )

    def _share_evenly(self, mask: Any, count: int) -> None:
        arms, tallies = mask.nonzero()[0].tolist(), self.state.tallies
        for arm in arms:
            tallies[arm].even_split += count / len(arms)

    def count_traffic(self, made: list[Row]) -> None:
        progress = self.state.progress
        self._share_evenly(self.state.learner.mask(None), sum(r["among"] is None for r in made))
        progress.last_decision = self.now
        progress.chances_from = progress.chances_from or made[0]["number"]
        if progress.due is None:
            is_early = self.state.learner.learns_at_once
            progress.due = self.now + self.state.wait() if is_early else made[0]["deadline"]
        # Ever more rarely, so that a year leaves under two thousand of these events.
        gap = (self.now - progress.created) / _TRAFFIC_EVENTS_PER_AGE
        if self.now >= progress.last_traffic_event + max(gap, _MIN_SECONDS_BETWEEN_TRAFFIC):
            progress.last_traffic_event = self.now
            counts = {
                "decisions": [tally.decisions for tally in self.state.tallies],
                "settled": [tally.settled for tally in self.state.tallies],
                "totals": [tally.total for tally in self.state.tallies],
            }
            self.log.add_event(self.now, progress.decisions, "traffic", counts)
