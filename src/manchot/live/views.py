"""Stored experiments as tables."""

from collections.abc import Iterator
from typing import Any

from manchot.live.results.wording import state_of
from manchot.live.visits import MAX_VISITS_COUNTED
from manchot.reports.layout import Grid, chance, count, decimals_for

_UNKNOWN = "–"
_MAX_ITEMS_SHOWN = 20
_SHARE_ENDS = ("min", 0), ("max", 1)
_CAP_USES = ("shown_today", "per_day", "today"), ("shown", "total", "in all")


def listing(statuses: list[dict[str, Any]]) -> Grid:
    """One that could not be read has only a `name` and an `error`."""
    rows = [
        [s["name"], "unreadable", *[_UNKNOWN] * 4]
        if "error" in s
        else [
            s["name"],
            state_of(s),
            s["policy"],
            f"{sum(arm['status'] == 'active' for arm in s['arms']):,}",
            f"{s['decisions']:,}",
            f"{s['pending']:,}",
        ]
        for s in statuses
    ]
    header = ["Experiment", "State", "Policy", "Active arms", "Decisions", "Pending"]
    errors = (f"{s['name']}: {s['error']}" for s in statuses if "error" in s)
    return Grid(header, rows, frozenset({0, 1, 2}), " ".join(errors))


def summaries(found: list[dict[str, Any]]) -> Grid:
    rows = [
        [s["name"], s["state"], s["error"], _UNKNOWN]
        if "error" in s
        else [s["name"], s["state"], _verdict(s), ", ".join(a["kind"] for a in s["alerts"])]
        for s in found
    ]
    return Grid(["Experiment", "State", "Verdict", "Alerts"], rows, frozenset(range(4)))


def _verdict(summary: dict[str, Any]) -> str:
    for key in "shipped", "winner", "leader":
        if summary[key] is not None:
            return f"{key}: {summary[key]}"
    if summary.get("catalogue"):
        return "a catalogue"
    return "no arm is ahead" if summary["decisions"] else "no decisions"


def heading(status: dict[str, Any]) -> str:
    return (
        f"{status['name']}: {state_of(status)}, {status['policy']},"
        f" {count(status['decisions'], 'decision')}"
    )


def _estimate(value: float | None, low: float | None, high: float | None, form: str) -> str:
    """With its interval in brackets, and ? for an end that is open."""
    if value is None:
        return _UNKNOWN
    ends = ("?" if end is None else format(end, form) for end in (low, high))
    return f"{value:{form}} ({' to '.join(ends)})"


def page(slots: list[dict[str, Any]]) -> Grid:
    rows = [[str(s["position"]), s["arm"], f"{s['probability']:.3g}", s["id"]] for s in slots]
    return Grid(["Position", "Arm", "Probability", "Decision"], rows, frozenset({1, 3}))


def _items(overview: dict[str, Any], rate: str) -> Grid:
    shown, overall = overview["arms"][:_MAX_ITEMS_SHOWN], overview["catalogue"]
    rows = [
        [
            _named(arm),
            *(f"{arm[name]:,}" for name in ("decisions", "received")),
            _estimate(arm["rate"], arm["low"], arm["high"], rate),
        ]
        for arm in shown
    ]
    notes = [
        f"{count(overall['active'], 'item')} active, {overall['items']:,} ever seen;"
        f" {count(overall['pages'], 'page')}."
    ]
    if len(shown) < overall["items"]:
        notes.append(f"These are the leading {len(shown)}.")
    if len(overall["positions"]) > 1 and overall["received"]:
        learnt = ", ".join(f"{each['attention']:.0%}" for each in overall["positions"])
        notes.append(f"Attention by position, as learnt: {learnt}.")
    notes.append(
        "Each figure is as if the item had been first, among the visitors it was shown to."
        " Brackets hold rough 95% intervals."
    )
    notes += _limits(overview | {"arms": shown})
    measure = "Rate" if overview["clicks"] else "Mean"
    return Grid(
        ["Item", "Showings", "Rewards", f"{measure} when first"], rows, note=" ".join(notes)
    )


def _named(arm: dict[str, Any]) -> str:
    return f"{arm['name']}" + ("" if arm["status"] == "active" else f" ({arm['status']})")


def arms(overview: dict[str, Any]) -> Grid:
    decimals = decimals_for([arm["rate"] or 0.0 for arm in overview["arms"]])
    rate = ".2%" if overview["clicks"] else f",.{decimals}f"
    if overview.get("catalogue"):
        return _items(overview, rate)
    rows = [
        [
            _named(arm),
            f"{arm['probability']:.1%}",
            *(f"{arm[name]:,}" for name in ("decisions", "received")),
            _estimate(arm["rate"], arm["low"], arm["high"], rate) + "*" * (not arm["comparable"]),
            "control"
            if arm["name"] == overview["control"]
            else _estimate(arm["lift"], arm["lift_low"], arm["lift_high"], "+,.1%"),
            _UNKNOWN if arm["best"] is None else chance(arm["best"]),
        ]
        for arm in overview["arms"]
    ]
    header = ["Arm", "Next draw", "Decisions", "Rewards", "Rate" if overview["clicks"] else "Mean"]
    return Grid([*header, "Lift", "P(best)"], rows, note=_note(overview))


def _limits(overview: dict[str, Any]) -> Iterator[str]:
    if lift := overview["against_holdout"]:
        shown = _estimate(lift["lift"], lift["lift_low"], lift["lift_high"], "+,.1%")
        yield (
            f"Holdout {overview['holdout'] * 100:.3g}%, {count(overview['held_out'], 'decision')}"
            f" so far; lift of the rest over it: {shown}."
        )
    for name, limits in overview["shares"].items():
        low, high = (f"{limits.get(end, usual) * 100:.4g}%" for end, usual in _SHARE_ENDS)
        yield f"“{name}” gets {low} to {high} of draws."
    for arm in overview["arms"]:
        if cap := arm["cap"]:
            uses = [
                f"{cap[shown]:,} of {cap[limit]:,} {when}"
                for shown, limit, when in _CAP_USES
                if cap[limit] is not None
            ]
            yield from [f"“{arm['name']}” has had {' and '.join(uses)}."] * bool(uses)


def _note(overview: dict[str, Any]) -> str:
    notes = []
    if gain := overview["gain"]:
        form = f"+z,.{0 if overview['clicks'] else decimals_for([gain['high'] - gain['low']])}f"
        shown = _estimate(gain["estimate"], gain["low"], gain["high"], form)
        notes.append(f"Gain over an even split: {shown}.")
    notes.append(
        f"The figures count {count(overview['counted'], 'decision')}, and compare arms only while"
        " both could be shown. Brackets hold 95% intervals, valid however often you look."
    )
    if overview["contextual"]:
        notes.append("Next draw is for a visitor without a context.")
    if overview["returns"]:
        notes.append(
            f"Rates are per visitor, over all of their visits, up to"
            f" {MAX_VISITS_COUNTED} full rewards each."
        )
    notes += _limits(overview)
    if not all(arm["comparable"] for arm in overview["arms"]):
        notes.append("* Shown to other visitors than the most shown arm, so not comparable.")
    days, seconds = divmod(overview["reward_window"], 86_400)
    window = f"{overview['reward_window']:,.10g} s" if seconds else count(int(days), "day")
    notes.append(
        f"Reward window {window}, floor {overview['floor'] * 100:.3g}%"
        f"{', sticky' * overview['sticky']}."
    )
    return " ".join(notes)
