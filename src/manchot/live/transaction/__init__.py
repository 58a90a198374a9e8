"""The rules of deciding, rewarding and settling, in one transaction that holds the experiment.

The state is saved with the log entries that led to it, so the two cannot disagree.
"""

from collections.abc import Iterable, Sequence
from typing import Any

from manchot.errors import InputError
from manchot.live.requests import DecisionRequest
from manchot.live.state import ExperimentState
from manchot.live.transaction.deciding import Deciding
from manchot.live.transaction.log import DecisionLog
from manchot.live.transaction.rewarding import Rewarding
from manchot.live.transaction.settling import Settling
from manchot.live.transaction.showing import Showing, with_offers_resolved

# Enough to outpace the traffic, and few enough that a backlog never stalls a decision.
_SETTLED_ANYWAY, _SETTLED_PER_REQUEST = 128, 4

Call = Sequence[Any]  # requests for decisions, or else rewards
Answer = list[Any] | InputError


class Transaction:
    def __init__(self, log: DecisionLog, state: ExperimentState, now: float) -> None:
        self.log, self.state, self.now = log, state, now

    def serve(self, calls: Sequence[Call], ranker: Deciding | None = None) -> list[Answer]:
        """Rewards first, then what they let settle, then decisions. A bad call fails alone.

        A catalogue's decisions are made by its `ranker`.
        """
        rewarding = Rewarding(self.log, self.state, self.now)
        decisions = {
            at: call
            for at, call in enumerate(calls)
            if call and isinstance(call[0], DecisionRequest)
        }
        rewards = {at: call for at, call in enumerate(calls) if at not in decisions}
        rewards = with_offers_resolved(self.log, self.state, rewards)
        has_flags = any(call[0].is_flag for call in decisions.values())
        deciding = ranker or (Showing if has_flags else Deciding)(self.log, self.state, self.now)
        named = (
            request
            for call in decisions.values()
            for request in call
            if request.key or deciding.repeats.sticks(request)
        )
        self.log.fetch(
            {alias for request in named for alias in deciding.repeats.aliases_of(request) if alias},
            (r.decision_id for call in rewards.values() for r in call if r.decision_id),
        )
        answers: dict[int, Answer] = {at: rewarding.reward_all(c) for at, c in rewards.items()}
        if rewarding.has_sped_up:
            self.state.progress.look_again(self.now)
        slots = sum(call[0].size for call in decisions.values()) if ranker else 0
        self.settle(_SETTLED_ANYWAY + _SETTLED_PER_REQUEST * (sum(map(len, calls)) + slots))
        answers |= {at: deciding.decide_all(call) for at, call in decisions.items()}
        if self.log.made:
            deciding.count_traffic(self.log.made)
        return [answers[at] for at in range(len(calls))]

    def settle(self, most: int) -> bool:
        return Settling(self.log, self.state, self.now).settle(most)

    def split_queue(self, changes: Iterable[dict[str, Any]]) -> None:
        Settling(self.log, self.state, self.now).split_queue(changes)

    def add_event(self, kind: str, detail: Any) -> None:
        self.log.add_event(self.now, self.state.progress.decisions, kind, detail)
