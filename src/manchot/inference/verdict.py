"""A winner, lifts, the gain and P(best), from sums over pairs of arms.

Between two equal arms, the difference of the two sides' weighted sums is a martingale. Every test
here holds it against Robbins's normal mixture boundary, so one may look any number of times. The
variance is estimated, which makes the error rates approximate:
docs/reference/results.md measures them.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from scipy.special import log_ndtr

from manchot._jit.compilation import Floats, inline, kernel
from manchot.errors import InputError
from manchot.inference.pairs import MAX_ROWS, OWN_SIDE, RIVAL_SIDE, Draws, PairSums
from manchot.inference.posteriors import Posteriors

ALPHA = 0.03  # under the promised 5%, to leave room for late arms, late rewards and `reward_size`
_PRIOR_REWARDS = 3.0  # the boundary's prior variance, in squares of `reward_size`
_REACH = 10.0  # a reward not yet seen may be this many times a usual one
_ADMISSION_PERIOD = 500  # decisions
_MAX_RATIO, _HALVINGS = 1e4, 40


class Estimate(NamedTuple):
    """A figure and its interval. NaN is not known, and an infinite end is no bound."""

    value: Any
    low: Any
    high: Any


class RewardLimits(NamedTuple):
    """The limits of a reward, which may be infinite, and what a decision without one earns."""

    low: float
    high: float
    default: float

    def is_one_sided(self) -> bool:
        """Whether the hour is best taken to multiply rewards, rather than to add to them."""
        return self.default in (self.low, self.high)


class Leads(NamedTuple):
    """Where the leading arm stands against each rival. The arrays go by `rivals`."""

    leader: int
    rivals: Any
    sums: Floats  # the difference of the two sides
    variances: Floats
    overlaps: Floats
    prior: float
    needed: float  # the logarithm of the mixture that names a winner


def reward_size(sums: PairSums, scale: RewardLimits) -> float:
    """Of a reward that may not have been seen yet.

    It keeps an arm with rare, large orders from losing before its first sale.
    """
    width, events = scale.high - scale.low, float(sums.overall["events"])
    if not events:
        return width
    usual = math.sqrt(max(sums.arms["squares"].sum(), 0) / events)
    if width < math.inf:
        return min(width, _REACH * usual)
    sd = math.sqrt(max(float(sums.overall["spread"]), 0) / sums.counted)
    return max(2 * sd, usual * (1 - events / sums.counted))


class Comparison:
    """One look at the sums. `rivals` marks the arms that a winner must beat."""

    def __init__(self, sums: PairSums, rivals: Any, scale: RewardLimits) -> None:
        self._sums, self._rivals, self._scale = sums, rivals, scale
        size = reward_size(sums, scale)
        self._has_scale = 0 < size * size < math.inf
        self._prior = _PRIOR_REWARDS * size * size if self._has_scale else math.inf
        own, rival = sums.pairs[..., OWN_SIDE], sums.pairs[..., RIVAL_SIDE]
        self._leads = own["lead"] - rival["lead"]
        self._overlaps = own["overlap"] + rival["overlap"]
        # The first holds when the arms' spreads differ, and the second when one arm is starved.
        self._variances = np.maximum(
            own["variance"] + rival["variance"], own["relabelled"] + rival["relabelled"]
        )
        self._scores = self._leads / np.sqrt(self._variances + self._prior)
        self._others = rivals & (np.arange(len(rivals)) != sums.row_arms[:, None])
        self._row = self._leading_row()
        self.leader = int(sums.row_arms[self._row])

    def _leading_row(self) -> int:
        """The one whose closest rival is furthest behind, of those that it has met."""
        met = self._others & (self._overlaps > 0)
        closest = np.where(met, self._scores, np.inf).min(axis=1)
        closest[~met.any(axis=1)] = -np.finfo(float).max
        return int(np.where(self._rivals[self._sums.row_arms], closest, -np.inf).argmax())

    def strangers(self) -> list[int]:
        """The rivals that never had a chance in the same decision as the leader."""
        return list(np.flatnonzero(self._others[self._row] & (self._overlaps[self._row] <= 0)))

    def winner(self) -> int | None:
        """The arm whose one-sided mixture has passed arms / `ALPHA` against every rival."""
        others = self._others[self._row]
        scores, variances = self._scores[self._row, others], self._variances[self._row, others]
        if not (self._rivals[self.leader] and others.any() and scores.min() > 0):
            return None
        evidence = (
            scores**2 / 2 + log_ndtr(scores) + math.log(2) - np.log1p(variances / self._prior) / 2
        )
        return self.leader if evidence.min() >= self._needed() else None

    def _needed(self) -> float:
        rows = len(self._sums.row_arms) + float(self._sums.overall["opened"])
        return math.log(max(len(self._rivals), rows) / ALPHA)

    def leads(self) -> Leads:
        """What a forecast of the verdict starts from."""
        rivals = np.flatnonzero(self._others[self._row] & self._rivals[self.leader])
        at = self._row, rivals
        sums, variances, overlaps = self._leads[at], self._variances[at], self._overlaps[at]
        return Leads(self.leader, rivals, sums, variances, overlaps, self._prior, self._needed())

    def lifts(self) -> Estimate:
        """Each arm's (mean − the control's) / |the control's|, while both had a chance."""
        return self._lifts(self._sums.pairs[0])

    def lift_over_holdout(self) -> Estimate:
        """Of the decisions that could have been held out and were not."""
        return Estimate(*(column[1] for column in self._lifts(self._sums.holdout[0])))

    def _lifts(self, pairs: Any) -> Estimate:
        default = self._scale.default
        low, high = np.full(len(pairs), -np.inf), np.full(len(pairs), np.inf)
        if self._has_scale:
            _bound_lifts(pairs, RewardLimits(*map(float, self._scale)), self._prior, low, high)
        with np.errstate(divide="ignore", invalid="ignore"):
            control, arm = (default + pairs["total"] / pairs["weight"]).T
            # Unlike the interval's middle, this is the ratio of plain rates under steady shares.
            value = np.where(control != 0, (arm - control) / np.abs(control), np.nan)
        return Estimate(value, np.minimum(low, value), np.maximum(high, value))

    def gain(self, by_context: bool = False) -> Estimate:
        """The reward earned beyond an even split's, in the counted decisions.

        The range assumes nothing. The value assumes that the arms keep their ratios, which makes it
        far steadier than the range's middle. A policy that chooses `by_context` gains precisely
        where they do not, so there the value is that middle.
        """
        sums, overall, met = self._sums, self._sums.overall, self._overlaps[self._row] > 0
        if not (self._has_scale and met.any()):
            return Estimate(math.nan, math.nan, math.nan)
        # A starved arm's rewards weigh more, and so would one that has not been seen.
        weight = 1 + 2 * float(overall["imbalance"] / (sums.counted - overall["alone"]))
        radius = _radius(float(overall["gain_variance"]), self._prior * weight * weight)
        surplus = sums.arms["surplus"][met] / self._overlaps[self._row, met]
        if self._scale.is_one_sided():
            levels = sums.pairs["level"][self._row, met].sum(axis=1)
            np.divide(sums.arms["surplus_level"][met], levels, out=surplus, where=levels != 0)
        low, high = float(overall["gain"]) - radius, float(overall["gain"]) + radius
        value = float(
            overall["gain"] if by_context else 0.0 - self._leads[self._row, met] @ surplus
        )
        return Estimate(min(max(value, low), high), low, high)

    def probability_best(self) -> Floats:
        """From normal curves that give each contrast with the leader its variance.

        NaN for an arm that is no rival, or has not met the leader.
        """
        row, chances = self._row, np.full(len(self._rivals), np.nan)
        met = self._others[row] & (self._overlaps[row] > 0)
        if not (self._has_scale and self._rivals[self.leader] and met.any()):
            return chances
        overlaps, variances, prior = (
            self._overlaps[row, met],
            self._variances[row, met],
            self._prior,
        )
        # Widened for repeated looks, so that 99% comes about when a winner does.
        doubts = (1 + np.log1p(variances / prior) / 4) * (variances + prior) / overlaps**2
        own, rival = self._sums.pairs["variance"][row, met].T
        leaders = (doubts * (own + prior / 2) / (own + rival + prior)).min()
        leaders = min(leaders, prior / _PRIOR_REWARDS / 2)
        means = np.append(-self._leads[row, met] / overlaps, 0.0)
        sds = np.sqrt(np.append(doubts - leaders, leaders))
        try:
            ranked = Posteriors("normal", means, sds).probability_best()
        except InputError:  # scales too far apart; the other figures still stand
            return chances
        chances[met], chances[self.leader] = ranked[:-1], ranked[-1]
        return chances

    def admit(self) -> None:
        """With more arms than rows, the leader's strongest rival may take the weakest row."""
        row_arms, scores = self._sums.row_arms, self._scores[self._row]
        outside = self._rivals.copy()
        outside[row_arms] = False
        if not outside.any():
            return
        challenger = int(np.where(outside, scores, np.inf).argmin())
        behind = np.where(self._rivals[row_arms], scores[row_arms], np.inf)
        behind[[0, self._row]] = -np.inf
        weakest, score = int(behind.argmax()), scores[challenger]
        if behind[weakest] == np.inf or (score < 0 and behind[weakest] > score + 1):
            self._sums.replace_row(weakest, challenger)


def count(sums: PairSums, draws: Draws, rivals: Any, scale: RewardLimits) -> None:
    """Add the next decisions. Rows change hands at fixed numbers, however the log is paged."""
    if len(rivals) <= MAX_ROWS:
        sums.count(draws)
        return
    periods = (draws.numbers - 1) // _ADMISSION_PERIOD
    for period in np.unique(periods):
        sums.count(draws.part(periods == period))
        if sums.counted % _ADMISSION_PERIOD == 0:
            Comparison(sums, rivals, scale).admit()


@inline
def _radius(variance: float, prior: float) -> float:
    """The two-sided boundary."""
    return math.sqrt((variance + prior) * math.log((variance + prior) / (prior * ALPHA**2)))


@inline
def _fits(control: Any, arm: Any, level: float, ratio: float, prior: float) -> bool:
    """Whether the arm's mean may be `ratio` times the control's."""
    lead = arm["lead"] + level - ratio * (control["lead"] + level)
    variance = max(
        arm["variance"] + ratio**2 * control["variance"],
        abs(ratio) * (arm["relabelled"] + control["relabelled"]),
    )
    return bool(abs(lead) < _radius(variance, prior * max(1.0, abs(ratio))))


@inline
def _edge(control: Any, arm: Any, level: float, prior: float, ends: tuple[float, float]) -> float:
    """Bisection from a ratio that fits towards one that does not. It errs outwards."""
    inside, outside = ends
    for _ in range(_HALVINGS):
        middle = (inside + outside) / 2
        if _fits(control, arm, level, middle, prior):
            inside = middle
        else:
            outside = middle
    return outside


@inline
def _last_fit(control: Any, arm: Any, level: float, ratio: float, prior: float, way: int) -> float:
    """The furthest ratio that fits, going one way from one that does."""
    inside, step = ratio, 1e-9
    while _fits(control, arm, level, ratio + way * step, prior):
        inside, step = ratio + way * step, 4 * step
        if step > _MAX_RATIO:
            return way * math.inf
    return _edge(control, arm, level, prior, (inside, ratio + way * step))


@kernel
def _bound_lifts(pairs: Any, scale: RewardLimits, prior: float, low: Floats, high: Floats) -> None:
    for at in range(len(pairs)):
        control, arm = pairs[at, OWN_SIDE], pairs[at, RIVAL_SIDE]
        overlap = control["overlap"] + arm["overlap"]
        level = control["level"] + arm["level"] + scale.default * overlap
        base = control["lead"] + level
        ratio, least, most = _MAX_RATIO, -math.inf, math.inf
        if base * (control["total"] + scale.default * control["weight"]) > 0:  # of a clear sign
            ratio = (arm["lead"] + level) / base
            least = _last_fit(control, arm, level, ratio, prior, -1)
            most = _last_fit(control, arm, level, ratio, prior, 1)
        if scale.low >= 0:
            # The control's mean may be near 0, which leaves the ratio a lower bound all the same.
            if least < 0 < ratio and not _fits(control, arm, level, 0.0, prior):
                least = _edge(control, arm, level, prior, (ratio, 0.0))
            low[at], high[at] = max(least, 0.0) - 1, most - 1
        elif most - least < math.inf:
            low[at], high[at] = (least - 1, most - 1) if base > 0 else (1 - most, 1 - least)
