"""What a person wants to know of an experiment. Every value is plain JSON, and None is unknown."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from manchot._jit.compilation import Floats
from manchot.inference.rates import adjusted_rates
from manchot.inference.verdict import Comparison, Estimate
from manchot.live.results import estimates
from manchot.live.results.alerts import Alert
from manchot.live.results.facts import Event, Evidence, Facts
from manchot.live.results.forecast import forecast, is_earning
from manchot.live.results.rates import rates_over_time
from manchot.live.results.traffic import shares_over_time
from manchot.live.results.wording import leader_of, sentence, spent_caps, state_of

_UNKNOWN = Estimate(math.nan, math.nan, math.nan)
_STATUS_IN_SUMMARY = "name", "now", "decisions", "last_decision"
_RESULTS_IN_SUMMARY = (
    "winner",
    "sentence",
    "alerts",
    "counted",
    "verdict_from",
    "forecast",
    "earning",
)


def results(facts: Facts, evidence: Evidence, alerts: list[Alert]) -> dict[str, Any]:
    """As `Experiment.results` gives them."""
    found, sums = verdict(facts, evidence, alerts), evidence.sums
    rates, pulls = adjusted_rates(sums, facts.rivals, facts.scale), sums.arms["pulls"]
    columns = _where_counted(pulls, rates.means, *estimates.intervals(facts, rates))
    columns += pulls.astype(int).tolist(), (rates.comparable | (pulls == 0)).tolist()
    for arm, rate, low, high, counted, comparable in zip(found["arms"], *columns, strict=True):
        arm.update(rate=rate, low=low, high=high, counted=counted, comparable=comparable)
    return found


def verdict(facts: Facts, evidence: Evidence, alerts: list[Alert]) -> dict[str, Any]:
    """The results without the arms' rates, whose intervals take longer than all the rest."""
    comparison, spent = _comparison(facts, evidence)
    # If rewards turn out slower than was thought, some that were counted as none may yet come.
    is_withheld = evidence.assumed.counts_from(facts.wait) > facts.status["now"]
    winner = None if is_withheld else comparison.winner()
    gain = comparison.gain(facts.status["contextual"]) if facts.always_had_a_floor() else _UNKNOWN
    verdict_from = _verdict_from(facts, evidence, is_withheld) if winner is None else None
    is_open = winner is None and verdict_from is None and not (spent and facts.lasting.sum() < 2)
    found = {
        "winner": None if winner is None else facts.names[winner],
        "shipped": None,
        "verdict_from": verdict_from,
        "forecast": forecast(facts, comparison.leads(), evidence.sums.counted) if is_open else None,
        "earning": is_earning(facts.status),
        "control": facts.names[facts.control],
        "counted": evidence.sums.counted,
        "rate_per": facts.status["rate_per"],
        "clicks": estimates.are_clicks(facts, evidence.sums),
        **dict(zip(("gain", "gain_low", "gain_high"), map(_known, gain), strict=True)),
        "against_holdout": _against_holdout(comparison) if facts.had_a_holdout() else None,
        "alerts": alerts,
        "arms": _arms(facts, evidence, comparison),
    }
    stranger = next(iter(comparison.strangers()), None)
    return {"sentence": sentence(facts, found, stranger) + spent_caps(facts, spent), **found}


def summary(status: dict[str, Any], found: dict[str, Any]) -> dict[str, Any]:
    """One of `Store.summaries`, from the status and the verdict."""
    return {
        **{key: status[key] for key in _STATUS_IN_SUMMARY},
        "state": state_of(status),
        "shipped": status["shipped"],
        "leader": leader_of(found),
        **({"catalogue": True} if status.get("catalogue") else {}),
        **{key: found[key] for key in _RESULTS_IN_SUMMARY},
    }


def overview(
    facts: Facts, evidence: Evidence, alerts: list[Alert], snapshots: Sequence[Event]
) -> dict[str, Any]:
    """The status and the results in one, with `traffic`, `rates`, and `gain` as a mapping."""
    status, found = facts.status, results(facts, evidence, alerts)
    traffic = shares_over_time(status, snapshots)
    named = (
        [each["arm"] for each in traffic["series"] if each["arm"] is not None] if traffic else []
    )
    arms = zip(status["arms"], found["arms"], strict=True)
    return {
        **status,
        **found,
        "arms": [own | more | {"best": more["probability_best"]} for own, more in arms],
        "gain": None if found["gain"] is None else _gain(facts, evidence, found),
        "state": state_of(status),
        "leader": leader_of(found),
        "traffic": traffic,
        "rates": rates_over_time(status, snapshots, named),
    }


def _comparison(facts: Facts, evidence: Evidence) -> tuple[Comparison, list[str]]:
    """An arm that has used up its cap may have won. If not, it must not keep the others from it.

    Also gives the names of such arms.
    """
    of_all = Comparison(evidence.sums, facts.rivals, facts.scale)
    spent = [facts.names[arm] for arm in np.flatnonzero(facts.rivals & ~facts.lasting)]
    if not spent or of_all.winner() is not None:
        return of_all, []
    if facts.lasting.sum() < 2:
        return of_all, spent
    return Comparison(evidence.sums, facts.lasting, facts.scale), spent


def _against_holdout(comparison: Comparison) -> dict[str, float | None]:
    figures = map(_known, comparison.lift_over_holdout())
    return dict(zip(("lift", "lift_low", "lift_high"), figures, strict=True))


def _verdict_from(facts: Facts, evidence: Evidence, is_withheld: bool) -> float | None:
    """None once decisions count as they age, and only more evidence is needed."""
    if is_withheld:
        return evidence.assumed.counts_from(facts.wait)
    # A few decisions count at once if the first ones happen to be rewarded.
    is_early = facts.status["now"] < facts.first_decision + facts.wait
    if is_early and 2 * evidence.sums.counted < facts.status["decisions"]:
        return _known(evidence.waiting.counts_from(facts.wait))
    return None


def _arms(facts: Facts, evidence: Evidence, comparison: Comparison) -> list[dict[str, Any]]:
    lifts = comparison.lifts()
    for column in lifts:
        column[facts.control] = 0.0
    columns = _where_counted(evidence.sums.arms["pulls"], comparison.probability_best(), *lifts)
    return [
        {"arm": name, "probability_best": best, "lift": lift, "lift_low": low, "lift_high": high}
        for name, best, lift, low, high in zip(facts.names, *columns, strict=True)
    ]


def _where_counted(pulls: Floats, *columns: Floats) -> list[list[Any]]:
    """With None for an arm without pulls, and for a figure that is not finite."""
    table = np.array(columns)
    figures = table.astype(object)
    figures[(pulls <= 0) | ~np.isfinite(table)] = None
    return list(figures.tolist())


def _gain(facts: Facts, evidence: Evidence, found: dict[str, Any]) -> dict[str, float | None]:
    # Where only one arm could be shown, nothing was there to gain.
    sums, overall = evidence.sums, evidence.sums.overall
    earned = sums.arms["total"].sum() - overall["alone_total"]
    earned += (sums.counted - overall["alone"]) * facts.scale.default
    even = earned - found["gain"]
    return {
        "estimate": found["gain"],
        "low": found["gain_low"],
        "high": found["gain_high"],
        "relative": _known(found["gain"] / even) if even > 0 and facts.scale.low >= 0 else None,
    }


def _known(value: Any) -> float | None:
    return float(value) if math.isfinite(value) else None
