"""The plans of recent pages. Until the model learns, visitors with one context can share one.

A plan takes a score for every item on offer, and drawing a page from it takes far less.
"""

from manchot.catalogue.items import Candidates
from manchot.catalogue.pages import PagePlan, new_plan

_MAX_PLANS, _MAX_CANDIDATES = 32, 200_000  # in all plans together, at up to 80 bytes each


class RecentPlans:
    """It keeps those of the first contexts that come. Later ones take turns with one more."""

    def __init__(self) -> None:
        self._plans: dict[int, PagePlan] = {}  # by place
        self._places: dict[bytes, int] = {}  # by context
        self._candidates: Candidates | None = None
        self._terms: object = None

    def forget(self) -> None:
        self._candidates = None

    def find(self, candidates: Candidates, terms: object, context: bytes) -> tuple[PagePlan, int]:
        """With 1 if it is filled in already for these very `candidates`, or 0 if it is to be."""
        if candidates is not self._candidates or terms != self._terms:
            self._candidates, self._terms, self._places = candidates, terms, {}
        elif (known := self._places.get(context)) is not None:
            return self._plans[known], 1
        place, count = len(self._places), len(candidates.names)
        if (plan := self._plans.get(place)) is None or len(plan.means) < count:
            plan = self._plans[place] = new_plan(2 * count)
        return plan, 0

    def keep(self, context: bytes, count: int) -> None:
        """The last plan that was found, now that it is filled in for so many candidates."""
        if (place := len(self._places)) < _MAX_PLANS and place * count < _MAX_CANDIDATES:
            self._places.setdefault(context, place)
