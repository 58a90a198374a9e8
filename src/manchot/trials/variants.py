"""A design at another threshold or size."""

import itertools
import math

from manchot.trials.design import Design
from manchot.trials.sections import Stopping


def at_threshold(design: Design, threshold: float) -> Design:
    """An inferiority threshold that mirrors the superiority one moves with it."""
    stopping, changes = design.stopping, {"superiority": threshold}
    if math.isclose(stopping.inferiority or -1, 1 - (stopping.superiority or 0)):
        most = 0.5 if design.control else 0.999 / len(design.arms)
        changes["inferiority"] = min(round(1 - threshold, 12), most)
    return design.changed(stopping=Stopping(**dict(stopping) | changes))


def at_size(design: Design, size: int) -> Design:
    """Looks keep their share of the trial, or their spacing if that is under five patients."""
    gaps = {late - early for early, late in itertools.pairwise(design.looks)}
    if gaps and max(gaps) < 5:
        looks = [*range(design.looks[0], size, max(gaps)), size]
    else:
        looks = sorted({max(round(look * size / design.looks[-1]), 1) for look in design.looks})
    if design.randomised is None:
        return design.changed(looks=looks)
    lags = [enrolled - look for enrolled, look in zip(design.randomised, design.looks, strict=True)]
    lags = (lags[:-1] + lags[-2:-1] * len(looks))[: len(looks) - 1] + lags[-1:]
    enrolled = [min(look + lag, size + lags[-1]) for look, lag in zip(looks, lags, strict=True)]
    return design.changed(looks=looks, randomised=list(itertools.accumulate(enrolled, max)))
