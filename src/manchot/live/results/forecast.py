"""About how long until a winner is named, if the arms and the traffic go on as they are.

The leader's lead over a rival is a random walk, whose drift is known only as well as the data so
far allow. So the lead after more decisions is normal, and a verdict needs every lead at its
boundary. docs/reference/results.md compares the forecasts with what then happened.
"""

import math
from typing import Any

import numpy as np
from scipy.special import ndtr

from manchot._jit.compilation import Floats
from manchot.inference.verdict import Leads
from manchot.live.results.facts import Facts

PACE_PERIOD = 7 * 86_400  # traffic is averaged over whole weeks, as it follows the weekday
_MIN_SCORE = 1.0  # a lead of under one standard error says nothing of its own size
_FURTHER = np.geomspace(0.01, 100, 121)[:, None]  # decisions, as multiples of those counted
_QUANTILES = 0.1, 0.5, 0.9


def is_earning(status: dict[str, Any]) -> bool:
    """Whether the policy starves the arms that are behind, which the goal "learn" would not."""
    if not status["running"] or status["policy"] == "uniform" or status["contextual"]:
        return False
    return bool(status["policy"] != "auto" or status["goal"] != "learn")


def forecast(facts: Facts, leads: Leads, counted: int) -> dict[str, Any] | None:
    """None if it cannot be told. While traffic goes to earning, it is for a switch to learning."""
    status = facts.status
    if not status["running"] or status["contextual"] or not facts.pace:
        return None
    if not _is_clear(leads):
        return None
    low, middle, high = decisions_needed(leads, _chances(status, leads), counted)
    if middle == math.inf:
        return None
    return {
        "decisions": math.ceil(middle),
        "seconds": middle / facts.pace,
        "seconds_low": low / facts.pace,
        "seconds_high": None if high == math.inf else high / facts.pace,
    }


def _is_clear(leads: Leads) -> bool:
    doubts = leads.variances + leads.prior
    return bool(len(doubts) and (leads.sums >= _MIN_SCORE * np.sqrt(doubts)).all())


def _chances(status: dict[str, Any], leads: Leads) -> Floats:
    if is_earning(status) or status["policy"] == "auto":
        return learning_chances(leads, np.array([a["status"] == "active" for a in status["arms"]]))
    return np.array([arm["probability"] for arm in status["arms"]])


def learning_chances(leads: Leads, active: Any) -> Floats:
    """Half for the leader, and the rest by how much each rival still lacks for a verdict."""
    lacking = np.maximum(_boundary(leads, leads.variances) ** 2 - leads.sums**2, 0)
    needs = lacking * leads.overlaps / np.maximum(leads.sums**2, 1e-300) * active[leads.rivals]
    chances = np.zeros(len(active))
    chances[leads.rivals] = needs / (needs.sum() or 1) / 2
    chances[leads.leader] = active[leads.leader] / 2
    return chances


def decisions_needed(leads: Leads, chances: Floats, counted: int) -> list[float]:
    """Within which a verdict has a chance of 10%, 50% and 90%; infinite if that is out of sight."""
    if not _is_clear(leads):
        return [math.inf] * len(_QUANTILES)
    doubts = leads.variances + leads.prior
    own, rival, further = chances[leads.leader], chances[leads.rivals], counted * _FURTHER
    overlaps = own * rival / np.maximum(own + rival, 1e-300)  # of one decision
    added = further * overlaps * leads.variances / leads.overlaps
    expected = leads.sums * (1 + added / doubts)
    sds = np.sqrt(added * (1 + added / doubts)) + 1e-100
    # The leads share the leader's luck, and traffic goes to the closest rival, so that one decides.
    named = ndtr((expected - _boundary(leads, leads.variances + added)) / sds).min(axis=1)
    return [float(further[named >= q].min(initial=math.inf)) for q in _QUANTILES]


def _boundary(leads: Leads, variances: Floats) -> Floats:
    """The lead that names a winner. So far out, the one-sided mixture is twice the two-sided."""
    level = 2 * (leads.needed - math.log(2)) + np.log1p(variances / leads.prior)
    return np.asarray(np.sqrt((variances + leads.prior) * level))
