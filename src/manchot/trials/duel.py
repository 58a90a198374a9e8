"""The chance that one Beta exceeds another, carried from look to look without an integral.

With X ~ Beta(a, b), Y ~ Beta(c, d) and h = B(a + c, b + d)/(B(a, b) B(c, d)), adding 1 to a or d
raises P(X > Y) by h over that shape, and adding 1 to b or c lowers it so.
"""

import math

from manchot._jit.compilation import Floats, inline

DUEL_SIZE = 6  # the four shapes, and then:
CHANCE, _OVERLAP = 4, 5
MAX_STEPS = 32  # beyond which the integral is quicker
_LEAST = 1e-4  # for a chance to be far above the error of the integral that it started from

Shapes = tuple[float, float, float, float]


@inline
def end_duel(duel: Floats) -> None:
    duel[CHANCE] = 0.0


@inline
def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


@inline
def start_duel(duel: Floats, shapes: Shapes, chance: float) -> None:
    duel[0], duel[1], duel[2], duel[3] = shapes
    duel[CHANCE], duel[_OVERLAP] = chance, 0.0  # h is found when a step first needs it


@inline
def advance_duel(duel: Floats, shapes: Shapes) -> bool:
    """Update the chance for shapes that have grown by whole numbers. False if it cannot."""
    steps = 0.0
    for place in range(4):
        steps += shapes[place] - duel[place]
    if steps > MAX_STEPS or not _LEAST < duel[CHANCE] < 1 - _LEAST:
        return False
    if not duel[_OVERLAP]:
        a, b, c, d = duel[0], duel[1], duel[2], duel[3]
        duel[_OVERLAP] = math.exp(_log_beta(a + c, b + d) - _log_beta(a, b) - _log_beta(c, d))
    for place in range(4):
        while duel[place] < shapes[place] - 0.5:
            own, total = duel[place], duel[0] + duel[1] + duel[2] + duel[3]
            change = duel[_OVERLAP] / own
            duel[CHANCE] += change if place == 0 or place == 3 else -change
            duel[_OVERLAP] = change * (own + duel[place ^ 2]) * (own + duel[place ^ 1]) / total
            duel[place] += 1
    return bool(_LEAST < duel[CHANCE] < 1 - _LEAST)
