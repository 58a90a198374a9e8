"""KL-UCB (Garivier and Cappé 2011)."""

import math

from pydantic import Field

from manchot.numerics.divergence import upper_mean
from manchot.policies.base.index import Mean, MeanPolicy
from manchot.policies.base.policy import Now
from manchot.policies.base.rising import RisingIndexPolicy


class KLUCB(MeanPolicy, RisingIndexPolicy):
    """The largest q with n·KL(x̄, q) ≤ ln t + c·ln ln t, in the family of the rewards."""

    name = "kl-ucb"
    c: float = Field(0.0, ge=0, le=100, description="the weight of ln ln t")

    def per_round(self, now: Now) -> float:
        return now.log_t + self.c * math.log(max(now.log_t, 1.0))

    def index(self, arm: Mean, now: Now) -> float:
        return upper_mean(now.family, arm.mean, now.shared * arm.width * arm.width)
