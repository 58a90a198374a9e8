"""The shares of pulls that tell the best arm soonest (Garivier and Kaufmann 2016).

Let arm a get x pulls for each pull of the best arm, and let m be their pooled mean. With
A = KL(μ*, m) and B = KL(μₐ, m), the optimal ratios give every arm the same evidence g = A + xB, and
make ΣA/B = 1. Newton's method solves these together, in ln x, where they are nearly linear. From
the last round's ratios it needs a step or two.
"""

import functools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from manchot._jit.compilation import Floats, inline, kernel, vectorised
from manchot._jit.pointers import aligned_zeros, with_pointers
from manchot.numerics.bits import select
from manchot.numerics.divergence import divergence
from manchot.numerics.elementary import exp, log
from manchot.numerics.families import Family, in_unit_interval
from manchot.numerics.lanes import higher

_MAX_STEPS = 100
_LONGEST_RISE, _LONGEST_FALL = 1.5, 6.0  # in ln x; g levels off as x grows, so rises overshoot
_SMALLEST_RATIO = 1e-150
_NEAR = 1e-4


@with_pointers
class Solver(NamedTuple):
    # One value per cell:
    ratios: Floats  # x, and 1 for the best arm
    log_evidence: Floats  # ln g
    slopes: Floats  # of ln x against ln g
    # One value per lane:
    unsolved: Floats  # above the tolerance while the lane needs more steps
    balance: Floats  # ΣA/B
    weight: Floats  # its slope against ln g
    level: Floats  # the ln g that all arms are to share
    longest: Floats  # of the last steps


def new_solver(arms: int, lanes: int) -> Solver:
    solver = Solver(*aligned_zeros(*[arms * lanes] * 3, *[lanes] * 5))
    solver.ratios[:] = 1
    return solver


@inline
def _variance(family: Family, mean: float) -> float:
    if in_unit_interval(family):
        return mean * (1 - mean)
    return 1.0 if family == Family.NORMAL else mean if family == Family.POISSON else mean * mean


@inline
def _divergence(family: Family, mean: float, pooled: float, gap: float) -> float:
    """KL(mean, pooled), given their difference. Close together, the usual formula cancels."""
    series = gap * gap / (2 * _variance(family, pooled + gap * (1 / 3)))
    if family == Family.NORMAL:
        return series
    room = min(pooled, 1 - pooled) if in_unit_interval(family) else pooled
    return series if abs(gap) < _NEAR * room else divergence(family, mean, pooled)


@inline
@vectorised(width=8)
def _linearise(
    family: Family, arms: int, lanes: int, means: Floats, best: Floats, solver: Solver
) -> None:
    for lane in range(lanes):
        solver.balance[lane] = solver.weight[lane] = solver.level[lane] = 0.0
    for arm in range(arms):
        for lane in range(lanes):
            cell = arm * lanes + lane
            mean, ratio = means[cell], solver.ratios[cell]
            share = 1 / (1 + ratio)
            below = (best[lane] - mean) * share
            pooled = mean + below
            of_best = _divergence(family, best[lane], pooled, below * ratio)
            of_arm = _divergence(family, mean, pooled, -below)
            evidence, per_arm = of_best + ratio * of_arm, 1 / of_arm
            log_evidence, scaled = log(evidence), evidence * per_arm
            weight = below * below * share * scaled * scaled * per_arm / _variance(family, pooled)
            solver.log_evidence[cell], solver.slopes[cell] = log_evidence, scaled / ratio
            is_rival = mean < best[lane]
            solver.balance[lane] += of_best * per_arm if is_rival else 0.0
            solver.weight[lane] += weight if is_rival else 0.0
            solver.level[lane] += weight * log_evidence if is_rival else 0.0
    for lane in range(lanes):
        excess = solver.balance[lane] * log(solver.balance[lane])
        solver.level[lane] = (solver.level[lane] - excess) / solver.weight[lane]
        solver.longest[lane] = 0.0


@inline
@vectorised(width=8)
def _step(
    arms: int, lanes: int, means: Floats, best: Floats, solver: Solver, tolerance: float
) -> bool:
    """True if a lane needs another. Solved lanes stand still, so no run depends on the others."""
    for arm in range(arms):
        for lane in range(lanes):
            cell = arm * lanes + lane
            step = (solver.level[lane] - solver.log_evidence[cell]) * solver.slopes[cell]
            step = step if step > -_LONGEST_FALL else -_LONGEST_FALL
            step = step if step < _LONGEST_RISE else _LONGEST_RISE
            is_rival, ratio = means[cell] < best[lane], solver.ratios[cell]
            moved = max(ratio * exp(step), _SMALLEST_RATIO) if is_rival else 1.0
            solver.ratios[cell] = select(solver.unsolved[lane] > tolerance, moved, ratio)
            solver.longest[lane] = higher(solver.longest[lane], abs(step) if is_rival else 0.0)
    again = False
    for lane in range(lanes):
        solver.unsolved[lane] = solver.longest[lane] if solver.unsolved[lane] > tolerance else 0.0
        again |= solver.unsolved[lane] > tolerance
    return again


@inline
def solve(
    family: Family,
    arms: int,
    lanes: int,
    means: Floats,
    best: Floats,
    solver: Solver,
    tolerance: float,
) -> None:
    """Find the `ratios` of the `unsolved` lanes, to about the square of the tolerance."""
    for _ in range(_MAX_STEPS):
        _linearise(family, arms, lanes, means, best, solver)
        if not _step(arms, lanes, means, best, solver, tolerance):
            break


@functools.cache
def _solving(family: Family) -> Callable[..., None]:
    def solve_all(arms: int, lanes: int, means: Floats, best: Floats, solver: Solver) -> None:
        solve(family, arms, lanes, means, best, solver, 1e-6)

    solve_all.__name__ = solve_all.__qualname__ = f"solve_{family.name}"
    return kernel(solve_all)


def optimal_shares(family: Family, means: Floats) -> tuple[Floats, Floats]:
    """For means[arm, run] in standard units: w*[arm, run], and the characteristic time T*[run].

    Where arms tie for best, T* is infinite and w* is NaN.

    >>> shares, time = optimal_shares(Family.NORMAL, np.array([[1.0], [0.0]]))
    >>> shares.ravel().round(6).tolist(), time.round(6).tolist()
    ([0.5, 0.5], [8.0])
    """
    (arms, runs), best = means.shape, means.max(axis=0)
    solver, alone = new_solver(arms, runs), (means == best).sum(axis=0) == 1
    solver.unsolved[:] = alone
    _solving(family)(arms, runs, means.ravel(), best, solver)
    ratios = solver.ratios.reshape(arms, runs)
    time = ratios.sum(axis=0) * np.exp(-solver.level) if arms > 1 else 0.0
    return np.where(alone, ratios / ratios.sum(axis=0), np.nan), np.where(alone, time, np.inf)
