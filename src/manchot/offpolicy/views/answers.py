"""The sentences that open an evaluation's report."""

from collections.abc import Mapping
from statistics import NormalDist

from manchot.offpolicy.estimators import TargetEstimate
from manchot.reports.layout import decimals_for
from manchot.reports.words import quoted


def answer(estimates: Mapping[str, TargetEstimate], level: float, is_assumed: bool) -> str:
    """Of the target that gains most on the log. Targets are not tested against each other."""
    gains = {name: each.difference for name, each in estimates.items() if each.snips is not None}
    if not gains:
        who = "any of these targets" if len(estimates) > 1 else quoted(next(iter(estimates)))
        return f"This log cannot say what {who} would have earned. The warnings below say why."
    best = max(gains, key=lambda name: gains[name] or 0.0)
    found = estimates[best]
    value, logged, gain = found.snips or 0.0, found.logged or 0.0, found.difference or 0.0
    low, high = found.difference_low or 0.0, found.difference_high or 0.0
    decimals = decimals_for([value, logged])
    who = quoted(best)
    if len(gains) > 1:
        some = " that have an estimate" if len(gains) < len(estimates) else ""
        who = f"Of the {len(gains):,} targets{some}, none looks better than {who}, which"
    figures = (
        f"{who} would have earned about {value:,.{decimals}f} a row, where the log earned"
        f" {logged:,.{decimals}f}."
    )
    interval = f"{level * 100:g}% interval of the difference: {low:+,.{decimals}f} to"
    interval += f" {high:+,.{decimals}f}"
    # Bonferroni's correction for having picked the best, as a stretch of the interval.
    z = NormalDist().inv_cdf
    stretch = z((1 - level) / 2 / len(gains)) / z((1 - level) / 2)
    is_clear = gain - stretch * (gain - low) > 0 or high < 0
    if not is_clear:
        picked = f", once picking the best of {len(gains):,} is allowed for" if low > 0 else ""
        verdict = f"The log cannot tell whether that is a real gain or loss{picked}"
    else:
        sure = "appears to be" if found.warnings or is_assumed else "is clearly"
        verdict = f"That {sure} {'less' if high < 0 else 'more'} than the log earned"
    caveat = "; read the warnings below before relying on it" * bool(found.warnings or is_assumed)
    return f"{figures} {verdict} ({interval}){caveat}."
