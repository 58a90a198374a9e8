"""The keys of a design, and what follows from them."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BeforeValidator, Field, StrictStr

from manchot._jit.compilation import Floats
from manchot.numerics.families import Family
from manchot.policies.base.policy import Setting
from manchot.problems.distributions import Number, Positive
from manchot.trials.codes import Codes
from manchot.trials.sections import (
    EVERY_ARM,
    Accrual,
    AllocationRule,
    Covariate,
    Factor,
    FinalTest,
    Levels,
    Prior,
    Scenario,
    Stopping,
    is_list_of_lists,
)
from manchot.validation import Spec

MAX_ARMS, MAX_PATIENTS, MAX_SCENARIOS = 10, 1_000_000, 50
_MIN_FOR_WALD = 60  # patients per arm
Count = Annotated[int, Field(ge=1, le=MAX_PATIENTS)]


class _Regular(Spec):
    every: Count
    last: Count
    first: Count | None = None


def _looks(given: Any) -> Any:
    if not isinstance(given, Mapping):
        return given
    regular = _Regular(**given)
    return (*range(regular.first or regular.every, regular.last, regular.every), regular.last)


def _scenario(given: Any) -> Any:
    if isinstance(given, Mapping | Scenario):
        return given
    return {"probabilities" if is_list_of_lists(given) else "means": given}


def _by_name(given: Any) -> Any:
    """A list of columns stands for a table that says nothing more of them."""
    names = [given] if isinstance(given, str) else given
    is_list = isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)
    return {name: {} for name in names} if is_list else given


class DesignKeys(Spec):
    """Each key, checked by itself."""

    arms: Annotated[tuple[StrictStr, ...], Field(min_length=2, max_length=MAX_ARMS)]
    """The arms' names."""
    outcome: Literal["binary", "normal", "ordinal", "survival"]
    """`"binary"`, `"normal"`, `"ordinal"` or `"survival"`."""
    better: Literal["higher", "lower"]
    """Whether a `"higher"` or a `"lower"` outcome is better."""
    looks: Annotated[tuple[Count, ...], BeforeValidator(_looks), Field(min_length=1)]
    """Patients with an outcome at each analysis, or events for survival."""
    control: str | None = None
    """The arm that the others are compared with."""
    randomised: tuple[Count, ...] | None = None
    """Patients enrolled by each look."""
    lag: Annotated[int, Field(ge=0)] | None = None
    """How many more patients are enrolled than have an outcome."""
    sd: Positive | None = None
    """The expected standard deviation of a normal outcome."""
    prior: Prior = Prior()
    """What is believed of each arm before the trial."""
    allocation: AllocationRule = AllocationRule()
    """How patients are assigned to arms."""
    stopping: Stopping = Stopping()
    """When an arm or the trial stops."""
    analysis: Literal["pooled", "stratified"] | None = None
    """`"pooled"`, or `"stratified"` by period of enrolment."""
    final_test: FinalTest | None = None
    """A test of each arm against the control, at the end."""
    scenarios: Annotated[
        dict[str, Annotated[Scenario, BeforeValidator(_scenario)]], Field(max_length=MAX_SCENARIOS)
    ] = Field(default_factory=dict)
    """The truths to simulate, by name."""
    outcome_range: Annotated[tuple[Number, ...], Field(min_length=2, max_length=2)] | None = None
    """The lowest and highest possible normal outcome."""
    levels: Levels | None = None
    """An ordinal outcome's values, from low to high."""
    patients: Count | None = None
    """The most patients that a survival trial enrols."""
    accrual: Accrual | None = None
    """Enrolment in calendar time."""
    non_inferiority: Positive | None = None
    """The margin by which an arm may be worse than the control."""
    opens: dict[str, Count] = Field(default_factory=dict)
    """For each late arm, the patients enrolled before it opens."""
    strata: Annotated[dict[str, Factor], BeforeValidator(_by_name), Field(max_length=7)] = Field(
        default_factory=dict
    )
    """Baseline factors within which arms are compared."""
    covariates: Annotated[dict[str, Covariate], BeforeValidator(_by_name), Field(max_length=20)] = (
        Field(default_factory=dict)
    )
    """Baseline measurements for which comparisons are adjusted."""
    codes: Codes = Codes()
    """What the codes in a table of patients stand for."""

    @property
    def is_binary(self) -> bool:
        """Whether an outcome is 0 or 1."""
        return self.outcome == "binary"

    @property
    def is_survival(self) -> bool:
        """Whether an outcome is a time to an event, so that looks count events."""
        return self.outcome == "survival"

    @property
    def has_means(self) -> bool:
        """Whether effects are differences of means. Else they are odds ratios or hazard ratios."""
        return self.outcome in ("binary", "normal")

    @property
    def is_adaptive(self) -> bool:
        """Whether outcomes steer the allocation."""
        return self.allocation.rule not in ("equal", "blocked", "minimisation")

    @property
    def has_limits(self) -> bool:
        """Whether some arm's share is fixed or bounded."""
        rule = self.allocation
        return bool(rule.minimum or rule.maximum or rule.fixed or rule.control_share)

    @property
    def ratio(self) -> tuple[int, ...]:
        """Each arm's part, in lowest terms, of an allocation that is fixed or in blocks."""
        given = self.allocation.ratio or (1,) * len(self.arms)
        return tuple(part // math.gcd(*given) for part in given)

    @property
    def block(self) -> int:
        """The size of a block, with all arms in it."""
        return self.allocation.block or 2 * sum(self.ratio)

    @property
    def is_uneven(self) -> bool:
        """Whether a ratio or limits may set the arms' shares apart."""
        return self.has_limits or max(self.ratio) > 1

    @property
    def has_equal_shares(self) -> bool:
        """Whether the arms in the trial always have the same share."""
        return not (self.is_adaptive or self.is_uneven)

    @property
    def shares_change(self) -> bool:
        """Whether two arms' shares can change in ratio, so that a drift could mislead."""
        may_drop = len(self.arms) > 2 and len(self.looks) > 1 and self.stopping != Stopping()
        return self.is_adaptive or bool(self.opens) or (may_drop and self.has_limits)

    @property
    def analysis_used(self) -> str:
        """`analysis`, or by default: stratified if shares change, and else pooled."""
        return self.analysis or ("stratified" if self.shares_change else "pooled")

    @property
    def alpha(self) -> float | None:
        """The one-sided level of the final test or of the spending, if there is either."""
        return self.final_test.alpha if self.final_test else self.stopping.alpha

    @property
    def correction(self) -> str:
        """How `alpha` is shared among the arms."""
        return (self.final_test or self.stopping).correction

    @property
    def tests_by_score(self) -> bool:
        """Whether the test is a score test. Else it is Wald's or Welch's, on all patients."""
        # With unequal shares or few patients, Wald's test of two rates is far from its level.
        is_small = self.size < _MIN_FOR_WALD * len(self.arms)
        is_unsafe = self.is_binary and self.analysis is None and (self.is_uneven or is_small)
        is_plain = self.has_means and not (self.strata or self.covariates or self.non_inferiority)
        is_stratified = self.analysis_used == "stratified"
        return bool(self.stopping.spending) or is_stratified or is_unsafe or not is_plain

    @property
    def always_scored(self) -> bool:
        """Whether arms are compared by a score even within one period of enrolment."""
        return bool(self.strata or self.covariates or self.opens or not self.has_means)

    @property
    def size(self) -> int:
        """The most patients that the trial enrols."""
        return self.enrolled()[-1]

    def enrolled(self) -> tuple[int, ...]:
        """The patients randomised by each look. For survival, that is at most all of them."""
        if self.is_survival:
            return (self.patients or 0,) * len(self.looks)
        lag = self.lag or 0
        if self.accrual:
            lag = math.floor(min(self.accrual.rate * self.accrual.delay, MAX_PATIENTS) + 1e-9)
        return self.randomised or tuple(min(look + lag, self.looks[-1]) for look in self.looks)

    def setting(self) -> Setting:
        """What a policy is told. It gets each outcome before the next patient only if looks do."""
        prompt = self.enrolled() == self.looks == tuple(range(1, self.size + 1))
        family = Family.BERNOULLI if self.is_binary else Family.NORMAL
        return Setting(family, len(self.arms), self.size, delayed=not prompt, single_run=True)

    def per_arm(self, given: Mapping[str, float], default: float) -> Floats:
        """A value for each arm, from a table that may name some arms, or all by `*`."""
        return np.array([given.get(arm, given.get(EVERY_ARM, default)) for arm in self.arms], float)

    def fixed_shares(self) -> Floats:
        """Each arm's fixed share while all are in the trial, or NaN."""
        fixed, share = self.per_arm(self.allocation.fixed, np.nan), self.allocation.control_share
        if share and self.control:
            root = 1 / (1 + (len(self.arms) - 1) ** 0.5)
            fixed[self.arms.index(self.control)] = root if share == "sqrt" else share
        return fixed

    def shifts(self, scenario: Scenario) -> Floats:
        """What the drift adds to the mean of each patient, in order of enrolment."""
        patients, ends = np.arange(self.size), sorted(set(self.enrolled()))
        if len(scenario.drift) > 1:
            return np.array(scenario.drift)[patients * len(scenario.drift) // self.size]
        steps = np.searchsorted(ends, patients, "right") if len(ends) > 1 else patients
        return scenario.drift[0] * steps / max(int(steps[-1]), 1)
