"""Ridge regression, one observation at a time.

A model of d features is d weights, then a d × d matrix S whose product SSᵀ is their covariance.
Potter's update of S keeps that product positive, however many or collinear the observations.
S is stored less the prior's `spread`·I, so that a model of zeros is one that has seen nothing.
"""

import math

from manchot.numerics.compilation import Floats, inline, reordering
from manchot.numerics.memory import onward


@inline
def model_size(features: int) -> int:
    return features * (features + 1)


@reordering
def dot(left: Floats, right: Floats, size: int) -> float:
    total = 0.0
    for place in range(size):
        total += left[place] * right[place]
    return total


@inline
def uncertainty(model: Floats, x: Floats, size: int, spread: float, root: Floats) -> float:
    """The variance of the prediction at x, in units of the noise's. It leaves Sᵀx in `root`."""
    for column in range(size):
        root[column] = spread * x[column] + dot(onward(model, (1 + column) * size), x, size)
    return dot(root, root, size)


@inline
def observe(
    model: Floats, x: Floats, size: int, spread: float, reward: float, work: Floats
) -> float:
    """Returns the squared surprise, scaled to estimate the noise. `work` holds 2·size values."""
    root, gain = work, onward(work, size)
    share = 1 / (1 + uncertainty(model, x, size, spread, root))
    surprise = reward - dot(model, x, size)
    for row in range(size):
        gain[row] = spread * root[row]
    for column in range(size):
        entries, weight = onward(model, (1 + column) * size), root[column]
        for row in range(size):
            gain[row] += entries[row] * weight
    for row in range(size):
        model[row] += gain[row] * (share * surprise)
    for column in range(size):
        entries = onward(model, (1 + column) * size)
        weight = root[column] * share / (1 + math.sqrt(share))
        for row in range(size):
            entries[row] -= gain[row] * weight
    return surprise * surprise * share
