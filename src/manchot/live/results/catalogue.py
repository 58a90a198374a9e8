"""A catalogue's results: its leading items with position allowed for, and no winner.

Each item is shown to the visitors it suits, at its own time, so rates prove no item the best.
"""

import math
from collections.abc import Sequence
from typing import Any

from manchot.live.requests import MAX_ARMS
from manchot.live.results.alerts import Alert
from manchot.live.results.facts import Event
from manchot.live.results.rates import rates_over_time
from manchot.live.results.wording import state_of
from manchot.reports.layout import count

_Z = 1.96
MIN_REWARDS = 10  # of an item that is said to lead
_NOT_JUDGED = "winner", "shipped", "verdict_from", "forecast", "control", "against_holdout"
_NO_GAIN = "gain", "gain_low", "gain_high"
_NOT_COMPARED = "probability_best", "lift", "lift_low", "lift_high"


def _figures(arm: dict[str, Any], usual_reward: float, top: float) -> dict[str, Any]:
    """A score interval for a Poisson count of rewards, each of the arm's usual size."""
    exposure = arm["exposure"] * arm["settled"] / max(arm["decisions"], 1)
    rate = low = high = None
    if exposure:
        total = max(arm["total"], 0.0)
        size = (total and arm["squares"] > 0 and arm["squares"] / total) or usual_reward
        middle = total + size * _Z**2 / 2
        reach = _Z * math.sqrt(size * total + (size * _Z / 2) ** 2)
        rate, low, high = (
            min(max(each, 0.0) / exposure, top) for each in (total, middle - reach, middle + reach)
        )
    return {
        "arm": arm["name"],
        **dict.fromkeys(_NOT_COMPARED),
        **{"rate": rate, "low": low, "high": high, "counted": arm["settled"], "comparable": False},
    }


def _leading(status: dict[str, Any]) -> list[tuple[dict[str, Any], dict[str, Any]]]:
    """By the interval's low end, so that luck leads nothing. Retired and little known ones last."""
    overall = status["catalogue"]
    usual = overall["total"] / overall["received"] if overall["total"] > 0 else 1.0
    top = (status["reward_range"] or [math.inf])[-1]
    sizes = (1.0, 1.0) if _are_clicks(status) else (usual, top)
    arms = [(arm, _figures(arm, *sizes)) for arm in status["arms"]]
    arms.sort(
        key=lambda pair: (
            pair[0]["status"] == "retired",
            pair[0]["received"] < MIN_REWARDS,
            -(pair[1]["low"] or 0.0),
        )
    )
    return arms[:MAX_ARMS]


def _are_clicks(status: dict[str, Any]) -> bool:
    return status["rewards"] in ("bounded", "bernoulli") and not status["reward_range"]


def _sentence(status: dict[str, Any], leader: str | None) -> str:
    overall = status["catalogue"]
    if not status["decisions"]:
        return f"A catalogue of {count(overall['active'], 'active item')}; no page has been ranked."
    start = "A catalogue names no winner, as each visitor gets the items that suit them."
    found = "Too few rewards have been counted to say which items do well."
    if leader is not None:
        found = (
            f"With position allowed for, “{leader}” has the best record so far, among the"
            " visitors it was shown to."
        )
    way_out = " For a verdict on one arm for all, turn off its setting “catalogue”."
    return f"{start} {found}{way_out * overall['separable']}"


def overview(
    status: dict[str, Any], alerts: list[Alert], snapshots: Sequence[Event] = ()
) -> dict[str, Any]:
    """With the keys of any experiment's. Its `rates` are those of all items together."""
    arms = _leading(status)
    best, figures = arms[0] if arms else ({}, {})
    leads = figures.get("low") and best["received"] >= MIN_REWARDS and best["status"] != "retired"
    leader = best["name"] if leads else None
    return {
        **status,
        "sentence": _sentence(status, leader),
        **dict.fromkeys([*_NOT_JUDGED, *_NO_GAIN, "traffic"]),
        "earning": False,
        "counted": status["settled"],
        "clicks": _are_clicks(status),
        "alerts": alerts,
        "arms": [own | more | {"best": None} for own, more in arms],
        "state": state_of(status),
        "leader": leader,
        "rates": _overall_rates(status, snapshots),
    }


def results(found: dict[str, Any]) -> dict[str, Any]:
    """The part of an `overview` that `Experiment.results` gives."""
    keys = "sentence", *_NOT_JUDGED, *_NO_GAIN, "earning", "counted", "rate_per", "clicks", "alerts"
    of_arm = "arm", *_NOT_COMPARED, "rate", "low", "high", "counted", "comparable"
    arms = [{key: arm[key] for key in of_arm} for arm in found["arms"]]
    return {key: found[key] for key in (*keys, "leader", "catalogue")} | {"arms": arms}


def in_brief(event: Event) -> Event:
    """For a history. The features and payloads of many items would make it megabytes long."""
    detail = event["detail"]
    large = "features", "payloads", "caps", "counts"
    left_out = large if event["kind"] == "created" or detail.get("add") else ()
    return event | {"detail": {key: detail[key] for key in detail if key not in left_out}}


def _overall_rates(status: dict[str, Any], snapshots: Sequence[Event]) -> list[dict[str, Any]]:
    """Snapshots from before it was a catalogue have a figure for each arm."""
    summed = [
        each | {"detail": {name: [sum(values)] for name, values in each["detail"].items()}}
        for each in snapshots
    ]
    overall = status["catalogue"] | {"settled": status["settled"]}
    return rates_over_time(status | {"arms": [overall]}, summed, [0])
