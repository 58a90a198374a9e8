"""Kernels that pay for a pull.

A round's luck belongs to the run, not to the arm: whichever arm a policy pulls, it meets the same
random numbers. Only one arm is pulled, so its rewards are still independent.
"""

import math
from collections.abc import Callable

import numpy as np

from manchot._jit.compilation import Floats, Integers, inline, kernel
from manchot.numerics import sampling
from manchot.numerics.elementary import log
from manchot.numerics.families import Family
from manchot.numerics.streams import Effort, Noise, noise_at, uniform
from manchot.problems.contract import Pay, World

Draw = Callable[[World, int, float, Noise], float]
DRAWS: dict[Pay, Draw] = {}  # what each kernel of `paying` draws


def family_of(possible: Floats) -> Family:
    """What policies are told of rewards that can take these values only."""
    return Family.BERNOULLI if ((possible == 0) | (possible == 1)).all() else Family.BOUNDED


def units_of(possible: Floats) -> tuple[float, float]:
    if family_of(possible) == Family.BERNOULLI:
        return 0.0, 1.0
    return float(possible.min()), float(np.ptp(possible)) or 1.0


@inline
def arm_of(world: World, cell: int) -> int:
    # Floating point, because integer division does not vectorise. Exact for any cell that fits.
    return int(np.int32((np.int32(cell) + 0.5) * (1 / world.lanes)))


@inline
def settle_pull(world: World, lane: int, mean: float, paid: float) -> None:
    world.paid[lane], world.loss[lane] = paid, world.best[lane] - mean
    world.on_best[lane] = 1.0 if mean >= world.best[lane] else 0.0


def paying(draw: Draw) -> Pay:
    """The kernel that pays `draw(world, cell, mean, noise)` in every lane."""
    draw = inline(draw)

    def pay(world: World, pulled: Integers, t: int) -> None:
        unsettled = False
        for lane in range(world.lanes):
            mean = world.means[pulled[lane]]
            paid = draw(
                world, pulled[lane], mean, noise_at(world.reward_keys[lane], t, Effort.QUICK)
            )
            settle_pull(world, lane, mean, paid)
            unsettled |= math.isnan(paid)
        for lane in range(world.lanes if unsettled else 0):
            if math.isnan(world.paid[lane]):
                noise = noise_at(world.reward_keys[lane], t, Effort.EXACT)
                world.paid[lane] = draw(world, pulled[lane], world.means[pulled[lane]], noise)

    pay.__name__ = pay.__qualname__ = draw.__name__
    compiled = kernel(pay)
    DRAWS[compiled] = draw
    return compiled


@paying
def pay_bernoulli(world: World, cell: int, mean: float, noise: Noise) -> float:
    return 1.0 if uniform(noise, 0) < mean else 0.0


@paying
def pay_normal(world: World, cell: int, mean: float, noise: Noise) -> float:
    sd: float = world.noise[arm_of(world, cell)]
    return mean + sd * sampling.normal(noise)


@paying
def pay_poisson(world: World, cell: int, mean: float, noise: Noise) -> float:
    return sampling.poisson(mean, noise)


@paying
def pay_exponential(world: World, cell: int, mean: float, noise: Noise) -> float:
    return -mean * log(uniform(noise, 0))


@paying
def pay_bounded(world: World, cell: int, mean: float, noise: Noise) -> float:
    low: float = world.noise[0]
    span: float = world.noise[1] - low
    concentration, share = world.noise[2], (mean - low) / span
    odds = sampling.beta_odds(concentration * share, concentration * (1 - share), noise)
    return low + span * (odds / (1 + odds))


@paying
def pay_resampled(world: World, cell: int, mean: float, noise: Noise) -> float:
    """`world.noise` holds where each arm's rewards start, where the last end, then the rewards."""
    arm = arm_of(world, cell)
    start, end = world.noise[arm], world.noise[arm + 1]
    reward: float = world.noise[int(start) + int((end - start) * uniform(noise, 0))]
    return reward
