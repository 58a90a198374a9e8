"""A policy's chances under a holdout, and under each arm's least and greatest share."""

import numpy as np

from manchot._jit.compilation import Floats
from manchot.engine.learner import Learner
from manchot.errors import InputError
from manchot.live.settings import ExperimentSettings
from manchot.numerics.shares import share_out_arrays

# The changes after which the limits are checked. A pause must never be refused, so it is not one.
BEAR_ON_SHARES = {
    "shares",
    "holdout",
    "control",
    "floor",
    "policy",
    "goal",
    "add",
    "resume",
    "retire",
}
_ROUNDING = 1e-9


class Shares:
    def __init__(self, settings: ExperimentSettings, learner: Learner) -> None:
        self._learner, self._holdout = learner, settings.holdout
        self.control = learner.numbers[settings.control] if settings.control else 0
        self._least, self._most = np.zeros(len(learner.names)), np.ones(len(learner.names))
        self._has_limits = bool(settings.shares)
        for name, limits in settings.shares.items():
            arm = learner.numbers[name]
            self._least[arm], self._most[arm] = limits.min or 0, limits.max or 1

    def holdout(self, eligible: Floats) -> float:
        """Nothing is held out while the control cannot be shown."""
        return self._holdout if eligible[self.control] else 0.0

    def chances(self, policy: Floats, eligible: Floats) -> Floats:
        """The holdout, and the rest split as near to the `policy` as the limits allow."""
        holdout = self.holdout(eligible)
        rest = (1 - holdout) * policy
        if self._has_limits and eligible.sum() > 1:
            low, high = self._bounds(eligible, eligible)
            rest = projected(rest, low, high, 1 - holdout)
        rest[self.control] += holdout
        return rest

    def _bounds(self, eligible: Floats, floored: Floats) -> tuple[Floats, Floats]:
        """Of the part that is not held out. A greatest share overrules the floor."""
        low, high, holdout = self._least * eligible, self._most * eligible, self.holdout(eligible)
        low[self.control] -= holdout
        high[self.control] -= holdout
        return np.maximum(
            low, np.minimum((1 - holdout) * self._learner.floor * floored, high)
        ), high

    def check(self) -> None:
        """Paused arms count as if they were back."""
        learner = self._learner
        kept = np.array([status != "retired" for status in learner.statuses], float)
        holdout, (low, high) = self.holdout(kept), self._bounds(kept, learner.mask(None))
        if holdout > self._most[self.control]:
            cause = (
                f"the control {learner.names[self.control]!r} may have at most"
                f" {self._most[self.control]:g}, which is less than the holdout, {holdout:g}"
            )
        elif (most := holdout + high.sum()) < 1 - _ROUNDING:
            cause = f"the greatest shares of the arms that are not retired add up to only {most:g}"
        elif (least := holdout + low.sum()) > 1 + _ROUNDING:
            cause = f"the least shares add up to {(asked := self._least @ kept):g}"
            if asked <= 1 + _ROUNDING:
                others = "the holdout and " * bool(holdout) + f"the floor of {learner.floor:g}"
                cause += f", and to {least:g} with {others}"
            cause += ", which is above 1"
        else:
            return
        raise InputError(cause, field="shares")


def projected(weights: Floats, low: Floats, high: Floats, total: float) -> Floats:
    """Shares of `total` within the bounds. Those that touch none keep the ratios of their weights.

    Bounds that cannot be met are all scaled alike until they can.
    """
    if high.sum() <= total:
        return high * float(total / high.sum())
    if low.sum() >= total:
        return low * float(total / low.sum())
    shares = weights.copy()
    share_out_arrays(shares, np.where(high > 0, np.nan, 0.0), low, high, float(total))
    return shares


def load_kernel() -> None:
    """So that the first decision need not, while it holds the experiment."""
    projected(np.ones(2), np.zeros(2), np.ones(2), 1.0)
