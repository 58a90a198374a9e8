"""Bayes-UCB (Kaufmann, Cappé and Garivier 2012)."""

import math
from typing import NamedTuple

from manchot.inference.conjugate import BETA, GAMMA, INVERSE_GAMMA, NORMAL
from manchot.numerics.divergence import LIMIT
from manchot.numerics.elementary import exp, expm1
from manchot.numerics.families import in_unit_interval
from manchot.numerics.quantiles import beta_tilt, log_peak, normal_quantile
from manchot.numerics.streams import Effort
from manchot.policies.base.bayesian import BayesianPolicy
from manchot.policies.base.policy import Now
from manchot.policies.base.rising import RisingIndexPolicy


class Density(NamedTuple):
    pulls: float
    total: float
    log_peak: float


class BayesUCB(BayesianPolicy, RisingIndexPolicy):
    """The posterior's quantile of order 1 − 1/t, and its median while t < 2."""

    name = "bayes-ucb"

    def anticipate(self, arm: Density, pending: float, now: Now) -> Density:
        kind, a, b, _ = self.posterior(arm.pulls, arm.total, now)
        mean = a / (a + b) if kind == BETA else arm.total / arm.pulls
        return self.summarised(arm.pulls + pending, arm.total + pending * mean, now)

    def summarised(self, pulls: float, total: float, now: Now) -> Density:
        a, b = self.shapes(pulls, total, now)
        return Density(pulls, total, log_peak(a, b))

    def shapes(self, pulls: float, total: float, now: Now) -> tuple[float, float]:
        """The two gamma posteriors are limits of a beta. A normal one needs no shapes."""
        pulls = pulls if in_unit_interval(now.family) else max(pulls, 1.0)
        kind, first, second, _ = self.posterior(pulls, total, now)
        if kind == GAMMA:
            return first, LIMIT * first
        if kind == INVERSE_GAMMA:
            return LIMIT * first, first
        return (first, second) if kind == BETA else (1.0, 1.0)

    def log_tail(self, now: Now) -> float:
        return -max(now.log_t, math.log(2))

    def per_round(self, now: Now) -> float:
        return normal_quantile(self.log_tail(now))

    def index(self, arm: Density, now: Now) -> float:
        kind, first, second, _ = self.posterior(arm.pulls, arm.total, now)
        if kind == NORMAL:
            return float(first + now.shared * second)
        a, b = self.shapes(arm.pulls, arm.total, now)
        exact = now.noise.effort == Effort.EXACT
        v = beta_tilt(a, b, arm.log_peak, self.log_tail(now), now.shared, exact)
        if kind == INVERSE_GAMMA:
            return float(second / first * exp(v))
        return float((a - b * expm1(-v)) / (second if kind == GAMMA else a + b))
