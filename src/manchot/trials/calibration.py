"""The threshold that holds false positives at α, and the size that gives a wanted power."""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Annotated, Any

from pydantic import Field
from scipy import special

from manchot.errors import InputError, unknown
from manchot.execution.threads import Threads
from manchot.problems.distributions import Number
from manchot.trials.characteristics import as_tested, sole_best
from manchot.trials.design import Design
from manchot.trials.design_keys import MAX_PATIENTS
from manchot.trials.nulls import USUAL_RATES, drifting, null_at, null_of, reference_mean
from manchot.trials.running import MAX_RUNS, TrialOptions, play
from manchot.trials.sections import Scenario
from manchot.trials.tasks import prepared
from manchot.trials.threshold_search import ThresholdSearch
from manchot.trials.truth import check_simulable
from manchot.trials.variants import at_level, at_size, at_threshold, least_size
from manchot.validation import MAX_SEED, Seed, Spec

_LOOSEST, _STRICTEST = 0.01, 14.0  # thresholds, as log-odds
_THRESHOLD_PRECISION, _SIZE_PRECISION = 0.01, 0.01
_MIN_FALSE_POSITIVES = 50  # in the runs, for α to be measured at all
_MAX_ATTEMPTS = 8

Estimate = tuple[float, float]  # with its standard error


class Goal(Spec):
    alpha: float = Field(0.05, gt=0, lt=0.5)
    null_rates: Annotated[tuple[Number, ...], Field(min_length=1, max_length=50)] | None = None
    power: float | None = Field(None, ge=0.5, le=0.999)
    scenario: str | None = None
    runs: int = Field(20_000, ge=1, le=MAX_RUNS)
    seed: Seed = 0


class Calibration:
    """Building one checks the request; `run` does the work.

    A search keeps one standard error on the safe side of its goal, so that fresh random numbers
    rarely overturn it.
    """

    def __init__(self, design: Design, goal: Goal) -> None:
        if not (design.stopping.superiority or design.alpha):
            raise InputError(
                "the design has no superiority threshold, spending or final test to calibrate"
            )
        check_simulable(design)
        self.has_threshold = design.stopping.superiority is not None
        if goal.alpha * goal.runs < _MIN_FALSE_POSITIVES:
            needed = math.ceil(_MIN_FALSE_POSITIVES / goal.alpha)
            raise InputError(f"an alpha of {goal.alpha:g} needs at least {needed:,} runs")
        self.design, self.goal = design, goal
        self.rates = self._rates()
        nulls = [null_of(design) if rate is None else null_at(design, rate) for rate in self.rates]
        # Each rate's steady null, and then its drifting one.
        self.nulls = [each for null in nulls for each in (null, drifting(design, null))]
        self.target = self._target() if goal.power or goal.scenario else None

    def _rates(self) -> Sequence[float | None]:
        """The control's mean under each null. An ordinal outcome has its own null only."""
        design, given = self.design, self.goal.null_rates
        if design.levels:
            if given:
                raise InputError("an ordinal outcome takes no null rates: its null is a scenario")
            return [None]
        usual = USUAL_RATES if design.is_binary else ()
        margin = (design.non_inferiority or 0) * (1 if design.better == "higher" else -1)
        rates = given or sorted({reference_mean(design), *(r for r in usual if 0 < r - margin < 1)})
        if design.is_binary and not 0 <= min(rates) <= max(rates) <= 1:
            raise InputError("null rates should lie from 0 to 1")
        if design.is_survival and min(rates) <= 0:
            raise InputError("null rates are median times here, and should be above 0")
        return rates

    def _target(self) -> str:
        if not self.goal.power:
            raise InputError("a scenario is used only together with a wanted power")
        scenarios = self.design.scenarios
        parts = {name: prepared(self.design, each) for name, each in scenarios.items()}
        bests = {
            name: sole_best(as_tested(plan, truth)) for name, (plan, _, truth) in parts.items()
        }
        # A test finds only for the other arms, where a threshold can find for the control too.
        control = self.design.control and self.design.arms.index(self.design.control)
        unfit = (None,) if self.has_threshold else (None, control)
        fitting = [name for name, best in bests.items() if best not in unfit]
        if self.goal.scenario is None and len(fitting) != 1:
            raise InputError(
                f"name the scenario to be powered for: {len(fitting)} have one best arm"
            )
        if (name := self.goal.scenario or fitting[0]) not in scenarios:
            raise unknown("scenario", name, scenarios)
        if name not in fitting:
            raise InputError(f"scenario {name!r} has no single best arm, and so no power")
        return name

    def _step(self) -> None:
        self._report(self._done)
        self._done += 1

    def _measure(
        self, design: Design, scenarios: Sequence[Scenario], figure: str, draw: int
    ) -> list[Estimate]:
        """Draw 0 is the search's. Later ones are fresh random numbers."""
        self._step()
        options = TrialOptions(self.goal.runs, (self.goal.seed + draw * 2**56) & MAX_SEED)
        claims = (
            each.claims() for each in play([(design, s) for s in scenarios], options, self._run)
        )
        return [(each[figure], each[f"{figure}_se"]) for each in claims]

    def _false_positives(
        self, design: Design, nulls: Sequence[Scenario], draw: int = 0
    ) -> list[Estimate]:
        """A test's α is one-sided, so there they are the claims against the control."""
        if not (draw or design.alpha):
            self._step()
            return self._thresholds.false_positives(design, nulls)
        figure = "false_positives" if self.has_threshold else "control_beaten"
        return self._measure(design, nulls, figure, draw)

    def _power(self, design: Design, draw: int = 0) -> Estimate:
        return self._measure(design, [design.scenarios[self.target or ""]], "power", draw)[0]

    def _with_threshold(self, design: Design, alpha: float) -> Design:
        """Bisects at the worst null known so far, then checks the others."""

        def at(log_odds: float) -> Design:
            digits = 3 + math.ceil(log_odds / math.log(10))
            return at_threshold(
                design, math.ceil(special.expit(log_odds) * 10**digits) / 10**digits
            )

        low, candidate = _LOOSEST, design
        for attempt in itertools.count():
            found = [sum(each) for each in self._false_positives(candidate, self.nulls)]
            if attempt and max(found) <= alpha:
                break
            if low >= _STRICTEST:
                raise InputError(
                    f"no superiority threshold holds false positives at {self.goal.alpha:g}: they"
                    " come from the inferiority threshold, the final test or the priors"
                )
            worst, high = self.nulls[found.index(max(found))], _STRICTEST
            while high - low > _THRESHOLD_PRECISION:
                middle = (low + high) / 2
                holds = sum(self._false_positives(at(middle), [worst])[0]) <= alpha
                low, high = (low, middle) if holds else (middle, high)
            low, candidate = high, at(high)
        return candidate

    def _with_power(self, design: Design, power: float, least: int = 0) -> Design:
        def suffices(size: int) -> bool:
            found, error = self._power(at_size(design, size))
            return found - error >= power

        low = max(least, least_size(design))
        high = max(design.looks[-1], low + 1)
        while not suffices(high):
            if 2 * at_size(design, high).size > min(MAX_PATIENTS // 2, 100 * self.design.size):
                raise InputError(
                    f"even {at_size(design, high).size:,} patients do not give a power of"
                    f" {self.goal.power:g}"
                )
            low, high = high, 2 * high
        while high - low > max(1, _SIZE_PRECISION * high):
            middle = (low + high) // 2
            low, high = (low, middle) if suffices(middle) else (middle, high)
        return at_size(design, high)

    def _search(self, alpha: float, power: float | None) -> Design:
        if not self.has_threshold:
            design = at_level(
                self.design, float(f"{alpha:.3g}") if alpha < self.goal.alpha else alpha
            )
            return self._with_power(design, power) if power else design
        design = self._with_threshold(self.design, alpha)
        least = 0
        while power:  # the threshold depends on the size, so each is found again until they agree
            design = self._with_threshold(self._with_power(design, power, least), alpha)
            found, error = self._power(design)
            if found - error >= power:
                break
            least = design.looks[-1]
        return design

    def run(self, threads: int, report: Callable[[int], None]) -> tuple[Design, dict[str, Any]]:
        """The calibrated design, and its figures on random numbers that the search did not see."""
        self._run, self._report, self._done = Threads(threads), report, 0
        self._thresholds = ThresholdSearch(TrialOptions(self.goal.runs, self.goal.seed), self._run)
        alpha, power = self.goal.alpha, self.goal.power
        for draw in range(1, _MAX_ATTEMPTS + 1):
            design = self._search(alpha, power)
            nulls = self._false_positives(design, self.nulls, draw)
            reached = self._power(design, draw) if power else None
            # A test is meant to use all of α, so it is tightened only if it clearly uses more.
            allowance = 0 if self.has_threshold else 3
            excess = max(value - allowance * error for value, error in nulls) - self.goal.alpha
            lack = (self.goal.power or 0) - reached[0] if reached else 0.0
            if excess <= 0 and lack <= 0:
                break
            if excess > 0 and self.has_threshold:
                alpha -= excess + nulls[0][1] / 2
            elif excess > 0:
                alpha *= self.goal.alpha / max(value for value, _ in nulls)
            if power and reached and lack > 0:
                power += lack + reached[1] / 2
        else:
            raise InputError("fresh random numbers kept overturning the search; use more runs")
        rows = zip(self.rates, self.nulls[1::2], nulls[::2], nulls[1::2], strict=True)
        return design, {
            "alpha": self.goal.alpha,
            "analysis": design.analysis_used,
            "test_alpha": design.alpha,
            "superiority": design.stopping.superiority,
            "inferiority": design.stopping.inferiority,
            "patients": design.size,
            "events": design.looks[-1] if design.is_survival else None,
            "results": [
                {
                    "null_rate": rate,
                    "false_positives": steady[0],
                    "false_positives_se": steady[1],
                    "drift": null.drift[0],
                    "drifting": drifted[0],
                    "drifting_se": drifted[1],
                }
                for rate, null, steady, drifted in rows
            ],
            "scenario": self.target,
            "power": reached and reached[0],
            "power_se": reached and reached[1],
        }

    def expected_steps(self) -> int:
        """About how many measurements `run` takes, for a progress bar."""
        if not self.has_threshold:
            return 12 if self.goal.power else 1
        return 80 if self.goal.power else 26
