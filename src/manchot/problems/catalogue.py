"""A site that fills pages of several slots from items that come and go."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from manchot.context import ContextShape
from manchot.errors import InputError, Option
from manchot.numerics.families import Family
from manchot.problems.contract import MAX_ARMS, Case, Problem
from manchot.problems.distributions import Rate
from manchot.validation import Converted, Values

_ATTENTION_DECAY = 0.8
Spread = Annotated[float, Field(ge=0, le=10)]


class Catalogue(Problem):
    """Each round is a page of `slots` different items, out of `arms`, for one visitor.

    A slot is clicked with its position's `attention` times the item's chance. The log-odds of that
    chance are those of `rate`, plus the taste of the visitor's segment for the item's topic, an
    effect of its price, and its own quality. Each run draws these anew, with the standard
    deviations `taste` and `quality`. Every `turnover` pages a new item replaces the oldest.

    Policies see the segment, the topic, the price, and `useless` more fields on each side; or
    nothing of the items if they are not `described`. With `embedding`, segment and topic come as
    noisy vectors of that length. Items lose half their chance every `half_life` pages, and all
    chances `swing` as in `Traffic`.

    >>> Catalogue(slots=2, attention=[1, 0.5]).attentions()
    (1.0, 0.5)
    """

    kind = "catalogue"
    benchmark = "the best page for each visitor"
    arms: int = Field(40, ge=2, le=MAX_ARMS)
    """How many items are on offer at once."""
    slots: int = Field(3, ge=1, le=100)
    """How many items a page shows."""
    attention: Converted[Values[float] | None, tuple[Rate, ...] | None] = Field(
        None, validate_default=True
    )
    """Each position's chance of being looked at."""
    turnover: int = Field(100, ge=0, le=10**10)
    """Pages between new items; 0 for none."""
    rate: float = Field(0.05, gt=0, lt=1)
    """A typical item's chance of a click."""
    segments: int = Field(5, ge=1, le=1_000)
    """How many kinds of visitor there are."""
    topics: int = Field(10, ge=1, le=1_000)
    """How many kinds of item there are."""
    taste: Spread = 0.5
    """The standard deviation of a segment's taste for a topic, in log-odds."""
    quality: Spread = 0.4
    """The standard deviation of an item's own quality, in log-odds."""
    described: bool = True
    """Whether policies see the items' features."""
    useless: int = Field(0, ge=0, le=100)
    """How many fields without meaning each visitor and item has."""
    embedding: int = Field(0, ge=0, le=4_096)
    """The length of the vectors that stand for segment and topic; 0 for none."""
    half_life: int | None = Field(None, ge=1, le=10**10)
    """Pages after which an item has lost half its chance."""
    swing: Rate = 0.0
    """How far all chances rise and fall, as a fraction."""
    period: int = Field(2_000, ge=2, le=10**10)
    """Pages in one cycle of the swing."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.slots > self.arms:
            raise InputError(f"is {self.slots}, but there are only {self.arms} arms", field="slots")
        if self.attention is not None and len(self.attention) != self.slots:
            raise InputError(
                Option("attention"), f" has {len(self.attention)} values for {self.slots} slots"
            )
        return self

    def attentions(self) -> tuple[float, ...]:
        """Unless they are given, position j gets j to the power −0.8."""
        return self.attention or tuple((j + 1) ** -_ATTENTION_DECAY for j in range(self.slots))

    def cases(self) -> list[Case]:
        return [Case(self.arms, np.zeros(0), np.zeros(0), context=ContextShape(1))]

    def reward_family(self) -> Family:
        return Family.BERNOULLI
