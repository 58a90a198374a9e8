"""What results are worked out from."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from manchot.engine.rewards import Rewards
from manchot.inference.pairs import PairSums
from manchot.inference.verdict import RewardLimits
from manchot.live.visits import outcome_limits
from manchot.problems.contract import LARGEST

Event = dict[str, Any]


class Facts:
    """An experiment at one moment, apart from its log."""

    def __init__(
        self,
        status: dict[str, Any],
        wait: float,
        first_decision: float,
        without_chances: int,
        changes: Sequence[Event],
        pace: float = 0.0,
    ) -> None:
        """Schema 0001 logged the first `without_chances` decisions. `changes` start at creation.

        The `pace` is in decisions a second, lately.
        """
        self.status, self.wait, self.first_decision = status, wait, first_decision
        self.without_chances, self.changes, self.pace = without_chances, changes, pace
        self.names = [arm["name"] for arm in status["arms"]]
        self.rivals = np.array([arm["status"] != "retired" for arm in status["arms"]])
        reached = [(arm["cap"] or {}).get("reached") for arm in status["arms"]]
        self.lasting = self.rivals & [each != "total" for each in reached]  # may be shown again
        self.control = self.names.index(status["control"] or self.names[0])
        self.rewards = Rewards(status["rewards"], status["reward_range"], status["sd"])
        low, high = self.rewards.limits()
        if self.rewards.range is None:
            low, high = (end * math.inf if abs(end) == LARGEST else end for end in (low, high))
        self.outcome_limits = outcome_limits(low, high, status["default_reward"])
        # A visitor's total is of no declared kind.
        if status["total_range"] and high - low < math.inf:
            low, high = np.clip(status["total_range"], *self.outcome_limits).tolist()
            self.rewards = Rewards("bounded", (low, high))
        elif status["returns"] and status["rewards"] in ("poisson", "exponential"):
            low = (status["total_range"] or [low])[0]
            self.rewards = Rewards("normal", None, 1.0)
        self.scale = RewardLimits(low, high, status["default_reward"])

    def probably_ready(self) -> int:
        """About how many decisions are old enough to count."""
        status = self.status
        are_old = (status["last_decision"] or 0) + self.wait <= status["now"]
        return int(status["decisions" if are_old else "settled"])

    def had_a_holdout(self) -> bool:
        return any(change["detail"].get("holdout") for change in self.changes)

    def always_had_a_floor(self) -> bool:
        """Without one, a chance of 0 does not tell whether an even split would show the arm."""
        return all(change["detail"].get("floor") != 0 for change in self.changes)


class Unanswered(NamedTuple):
    """A decision that had no reward. The default stands for no decision."""

    time: float = -math.inf
    deadline: float = -math.inf

    def counts_from(self, wait: float) -> float:
        """When it is old enough to count."""
        return min(self.time + wait, self.deadline)


class Evidence(NamedTuple):
    """The sums, and where they stop."""

    sums: PairSums
    assumed: Unanswered  # the latest that was counted while its reward could still come
    waiting: Unanswered  # the first that is not counted
