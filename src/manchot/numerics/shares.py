"""Shares that keep the ratios of their weights, as far as each arm's limits allow."""

import math

from manchot._jit.compilation import Floats, inline, kernel


@inline
def share_out(
    shares: Floats, pinned: Floats, least: Floats, most: Floats, arms: int, total: float
) -> None:
    """Turn the weights in `shares` into shares of `total`. Weights that are all 0 count as equal.

    `pinned` has an arm's fixed share, or else NaN, and is overwritten. Each pass splits the rest by
    weight, and pins the arms that break a limit. Only the side with more to give up is pinned at
    once, since that may cure the other. If the limits cannot be met, the sum is not `total`.
    """
    short = over = 1.0
    while short + over > 0:
        room, weight, free = total, 0.0, 0
        for arm in range(arms):
            if math.isnan(pinned[arm]):
                weight, free = weight + shares[arm], free + 1
            else:
                room, shares[arm] = room - pinned[arm], pinned[arm]
        short = over = 0.0
        for arm in range(arms):
            if math.isnan(pinned[arm]):
                shares[arm] = max(room, 0.0) * (shares[arm] / weight if weight else 1 / free)
                short += max(least[arm] - shares[arm], 0.0)
                over += max(shares[arm] - most[arm], 0.0)
        for arm in range(arms):
            if math.isnan(pinned[arm]):
                if short >= over and shares[arm] < least[arm]:
                    pinned[arm] = least[arm]
                elif short < over and shares[arm] > most[arm]:
                    pinned[arm] = most[arm]


@kernel
def share_out_arrays(
    shares: Floats, pinned: Floats, least: Floats, most: Floats, total: float
) -> None:
    """`share_out`, for Python."""
    share_out(shares, pinned, least, most, len(shares), total)
