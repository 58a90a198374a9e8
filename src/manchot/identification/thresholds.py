"""The evidence β(t, δ) that a run needs before it stops."""

import enum
import math
from typing import Literal

from manchot._jit.compilation import inline
from manchot.numerics.families import Family

ThresholdName = Literal["heuristic", "proved"]


class StoppingThreshold(enum.IntEnum):
    HEURISTIC = 0  # ln((ln t + 1)/δ), from Garivier and Kaufmann's experiments
    INFORMATIONAL = 1  # ln(2t(K − 1)/δ), which they prove for Bernoulli rewards
    UNION = 2  # for rewards that obey their Chernoff bound; see docs/reference/identify.md


def threshold_for(name: ThresholdName, family: Family) -> StoppingThreshold:
    if name == "heuristic":
        return StoppingThreshold.HEURISTIC
    return (
        StoppingThreshold.INFORMATIONAL if family == Family.BERNOULLI else StoppingThreshold.UNION
    )


@inline
def evidence_needed(threshold: int, t: int, arms: int, log_delta: float) -> float:
    """After t pulls, for t ≥ 2."""
    if threshold == StoppingThreshold.HEURISTIC.value:
        return math.log(math.log(t) + 1) - log_delta
    rivals = max(arms - 1, 1)
    if threshold == StoppingThreshold.INFORMATIONAL.value:
        return math.log(2.0 * t * rivals) - log_delta
    level = math.log(2 * rivals * (t * math.log(t)) ** 2) - log_delta
    return level + math.log(2 + 2 * level)
