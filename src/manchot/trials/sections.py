"""The parts of a design, each checked by itself."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, PlainSerializer, StrictInt, StrictStr, model_validator

from manchot.engine.registry import as_policy, registered
from manchot.errors import unknown
from manchot.policies.base.policy import Policy
from manchot.problems.distributions import Number, OneOrMore, Positive
from manchot.validation import Spec, refuse_repeats

RULES = ("equal", "blocked", "thompson", "play-the-winner", "minimisation")
Share = Annotated[float, Field(ge=0, le=1)]
Chance = Annotated[float, Field(gt=0, lt=1)]
Shape = Annotated[float, Field(ge=0.01, le=1e9)]
Alpha = Annotated[float, Field(gt=0, lt=0.5)]
Correction = Literal["bonferroni", "dunnett", "none"]
Levels = Annotated[tuple[StrictInt | StrictStr, ...], Field(min_length=2, max_length=100)]
EVERY_ARM = "*"
# One number for every arm, or a table with a number for some.
PerArm = Annotated[
    dict[str, Share],
    BeforeValidator(lambda given: given if isinstance(given, Mapping) else {EVERY_ARM: given}),
    PlainSerializer(lambda shares: shares[EVERY_ARM] if set(shares) == {EVERY_ARM} else shares),
]


def _rule(given: Any) -> str | Policy:
    if isinstance(given, str):
        if (name := given.strip().lower()) in RULES:
            return name
        if name.partition(":")[0] not in registered():
            raise unknown("rule", given, [*RULES, *registered()])
    return as_policy(given)


def _rule_text(rule: str | Policy) -> str:
    """A colon keeps the policy `thompson` from being read back as the rule of that name."""
    return f"{rule}:" if isinstance(rule, Policy) and str(rule) in RULES else str(rule)


def _word_or_number(word: str, low: float, high: float) -> BeforeValidator:
    def check(given: Any) -> Any:
        if given != word and not (isinstance(given, int | float) and low <= given <= high):
            raise ValueError(
                f"should be {word!r} or a number from {low:g} to {high:g}; got {given!r}"
            )
        return given

    return BeforeValidator(check)


class AllocationRule(Spec):
    rule: Annotated[Any, BeforeValidator(_rule), PlainSerializer(_rule_text)] = "equal"
    """`"equal"`, `"blocked"`, `"minimisation"`, `"thompson"`, `"play-the-winner"` or a policy."""
    power: Annotated[float | Literal["growing"], _word_or_number("growing", 0, 100)] = 1.0
    """The power of P(best) that `"thompson"` follows, or `"growing"`."""
    start: int = Field(0, ge=0)
    """Patients randomised before outcomes steer anything."""
    block: int | None = Field(None, ge=2, le=1_000)
    """Patients in each permuted block."""
    minimum: PerArm = Field(default_factory=dict)
    """The least share, for every arm or by arm."""
    maximum: PerArm = Field(default_factory=dict)
    """The greatest share, for every arm or by arm."""
    fixed: dict[str, Share] = Field(default_factory=dict)
    """Shares that never change, by arm."""
    control_share: (
        Annotated[float | Literal["sqrt"], _word_or_number("sqrt", 0.01, 0.99)] | None
    ) = None
    """The control's share: a number, or `"sqrt"`."""
    ratio: tuple[Annotated[int, Field(ge=1, le=100)], ...] | None = None
    """A whole number for each arm, such as [1, 2]."""

    @model_validator(mode="after")
    def _refuse_what_has_no_effect(self) -> Self:
        if self.power != 1 and self.rule != "thompson":
            raise ValueError('power applies to rule = "thompson" only')
        if self.block and self.rule != "blocked":
            raise ValueError('block applies to rule = "blocked" only')
        if self.ratio and self.rule not in ("equal", "blocked"):
            raise ValueError('ratio applies to rule = "equal" or "blocked" only')
        is_limited = self.minimum or self.maximum or self.fixed or self.control_share or self.start
        if is_limited and self.rule == "minimisation":
            raise ValueError("minimisation gives equal shares, so it takes no limits and no start")
        if is_limited and (self.ratio or self.rule == "blocked"):
            raise ValueError(
                "blocks and ratios take no limits and no start; for unequal shares, give only a"
                " ratio, such as ratio = [1, 2]"
            )
        return self


class Margin(Spec):
    margin: Annotated[Number, Field(ge=0)]
    """The smallest difference that matters."""
    probability: Annotated[float, Field(ge=0.5, lt=1)]
    """How sure the trial must be."""
    against: Literal["first-control", "any-control"] = "first-control"
    """`"first-control"`, or `"any-control"` for later controls too."""


class Stopping(Spec):
    superiority: Annotated[float, Field(gt=0.5, lt=1)] | None = None
    """The probability above which an arm wins."""
    inferiority: Annotated[float, Field(gt=0, lt=0.5)] | None = None
    """The probability below which an arm is dropped."""
    equivalence: Margin | None = None
    """Stop when arms are probably within a margin."""
    futility: Margin | None = None
    """Drop an arm whose benefit is probably below a margin."""
    spending: Literal["obrien-fleming", "pocock"] | None = None
    """How α is shared among looks: `"obrien-fleming"` or `"pocock"`."""
    alpha: Alpha | None = None
    """The one-sided α to spend."""
    correction: Correction = "bonferroni"
    """How several arms share α: `"bonferroni"`, `"dunnett"` or `"none"`."""
    futility_z: Annotated[tuple[Number, ...], OneOrMore] | None = None
    """Drop an arm whose z is below this before the last look."""

    @model_validator(mode="after")
    def _check_spending(self) -> Self:
        if (self.spending is None) != (self.alpha is None):
            raise ValueError("spending and alpha, which is one-sided, go together")
        if self.spending and self.superiority:
            raise ValueError("give spending or a superiority threshold, not both")
        if self.correction != "bonferroni" and not self.spending:
            raise ValueError("correction applies to spending; a final test has its own")
        return self


class Prior(Spec):
    """One value, or one per arm: a Beta on the rate of outcome 1, or a normal on the mean."""

    alpha: Annotated[tuple[Shape, ...], OneOrMore] | None = None
    """The first shape of a binary outcome's Beta prior; 1 unless given."""
    beta: Annotated[tuple[Shape, ...], OneOrMore] | None = None
    """Its second shape; 1 unless given."""
    mean: Annotated[tuple[Number, ...], OneOrMore] | None = None
    """The centre of a normal outcome's prior."""
    sd: Annotated[tuple[Positive, ...], OneOrMore] | None = None
    """Its standard deviation; the prior is flat unless given."""


class FinalTest(Spec):
    """A one-sided test of each arm against the control. `alpha` is shared out by `correction`."""

    alpha: Alpha
    """The one-sided level of the test."""
    correction: Correction = "bonferroni"
    """How several arms share α: `"bonferroni"`, `"dunnett"` or `"none"`."""


class Dropout(Spec):
    """The chance that a patient is lost within the time `by`, at a constant hazard."""

    probability: Annotated[float, Field(ge=0, lt=1)]
    """The chance that a patient drops out."""
    by: Positive | None = None
    """The time within which that chance applies."""


class Accrual(Spec):
    """Patients come evenly, `rate` to a unit of time. An outcome is known after `delay`."""

    rate: Positive
    """Patients per unit of time."""
    delay: Annotated[Number, Field(ge=0)] = 0.0
    """The time from entry to an outcome."""
    dropout: Dropout | None = None
    """How patients are lost."""


class Covariate(Spec):
    """A baseline measurement. Simulation alone uses its `correlation` with the outcome."""

    correlation: Annotated[float, Field(gt=-1, lt=1)] = 0.0
    """Its correlation with the outcome, in simulation."""


class Factor(Covariate):
    """A baseline category. Simulation cuts it from a normal measurement, by `shares`."""

    levels: Annotated[tuple[StrictInt | StrictStr, ...], Field(min_length=1)] | None = None
    """The factor's values."""
    shares: tuple[Chance, ...] | None = None
    """The share of patients at each level; equal unless given."""

    @model_validator(mode="after")
    def _check_shares(self) -> Self:
        refuse_repeats("level", map(str, self.levels or ()))
        if self.shares is not None and (
            len(self.shares) != len(self.levels or ()) or abs(sum(self.shares) - 1) > 0.011
        ):
            raise ValueError("shares should have one value for each of the levels, and add up to 1")
        return self


def is_list_of_lists(given: Any) -> bool:
    return isinstance(given, list | tuple) and any(
        np.iterable(row) and not isinstance(row, str) for row in given
    )


def _rows(given: Any) -> Any:
    is_one_row = isinstance(given, list | tuple) and given and not is_list_of_lists(given)
    return [given] if is_one_row else given


class Scenario(Spec):
    """Each arm's true mean at the start. `drift` is added to all of them as the trial goes on.

    One number is the whole change, made in equal steps from one look's patients to the next's. A
    list gives the change so far in each of as many equal parts of the enrolment.

    For survival, the means are medians and the drift adds to their logarithms. An ordinal outcome
    has each level's `probabilities`: a list per arm, or one list and each arm's `odds_ratios` for a
    later level. Its drift adds to those log-odds.
    """

    means: tuple[Number, ...] = ()
    """Each arm's true mean, or its median for survival."""
    drift: Annotated[tuple[Number, ...], OneOrMore, Field(min_length=1, max_length=10_000)] = (0.0,)
    """What is added to all arms over the trial."""
    probabilities: Annotated[tuple[tuple[Share, ...], ...], BeforeValidator(_rows)] = ()
    """An ordinal outcome's chance of each level."""
    odds_ratios: tuple[Positive, ...] = ()
    """Each arm's odds ratio for a higher level."""

    def is_null(self) -> bool:
        return all(len(set(of)) < 2 for of in (self.means, self.probabilities, self.odds_ratios))

    def with_drift(self, drift: float) -> "Scenario":
        return Scenario(**dict(self) | {"drift": drift})

    def is_steady(self) -> bool:
        return not any(self.drift)
