"""A single run's kernels as Python calls them, with one address in place of its arrays.

They keep the GIL, so no other thread runs during one. The two that `try` therefore need no lock,
which would double their cost: they decline whenever a longer job has closed the fast path.
"""

import functools
import math
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from manchot._jit import debugging
from manchot._jit.calls import address_of, caller, entry_point, pinning
from manchot._jit.compilation import Integers, inline, kernel
from manchot._jit.pointers import with_pointers
from manchot._jit.signatures import signature, type_of
from manchot.engine.binding import call_score
from manchot.engine.choice import choose_alone, exploration_with_floor
from manchot.engine.single_run import (
    LEARNT,
    NO_POLICY,
    PENDING,
    SingleRun,
    credit,
    find_chances,
    is_waiting,
    learn,
    new_single_run,
    note_pull,
    release,
)
from manchot.policies.base.block import Block, narrowed

FAILED = -1
_HAS_GIL = getattr(sys, "_is_gil_enabled", lambda: True)()


class FastPath:
    """Closed for the length of a `with` block. One that is not `usable` never opens."""

    def __init__(self, usable: bool) -> None:
        self._usable = usable and _HAS_GIL and not debugging()  # Python code lets go of the GIL
        self.is_open = np.array([self._usable], np.int64)
        self._flag = self.is_open.data  # much quicker to index than an array

    def __enter__(self) -> None:
        self._flag[0] = False

    def __exit__(self, *_: object) -> None:
        self._flag[0] = self._usable


@with_pointers
class PinnedRun(NamedTuple):
    """A single run, and the terms on which it takes rewards."""

    run: SingleRun
    find_chances: int  # that kernel's address, or 0 until it is compiled
    is_open: Integers
    low: float
    high: float
    whole: bool
    origin: float
    unit: float


PINNED_WORDS = 2 * len(Block._fields) + len(SingleRun._fields) + len(PinnedRun._fields)
_PINNED = type_of(
    PinnedRun(new_single_run(NO_POLICY, 1), 0, FastPath(False).is_open, 0.0, 1.0, False, 0.0, 1.0)
)
_pin, _recall = pinning(_PINNED)
_kernel = functools.partial(kernel, nogil=False)
_FIND_CHANCES = signature(int, returns=bool)
_call_find_chances = caller(_FIND_CHANCES)


@inline
def _all_in_play(run: SingleRun) -> bool:
    plain = True
    for arm in range(run.block.arms):
        plain &= bool(run.allowed[arm]) and not is_waiting(run, arm)
    return plain


@_kernel
def _pull(address: int, explicit: bool) -> int:
    """If `explicit`, the arm is drawn from `run.chances`, so that its propensity is known."""
    pinned: PinnedRun = _recall(address)
    run = pinned.run
    block, t = run.block, run.clock[LEARNT] + run.clock[PENDING]
    exploration, proportional = 0.0, True
    if explicit or not _all_in_play(run):
        if not (pinned.find_chances and _call_find_chances(pinned.find_chances, (address,))):
            return FAILED
        for arm in range(block.arms):
            block.scores[arm] = run.chances[arm]
    else:
        exploration = call_score(run.score, (block, t, run.clock[PENDING]))
        proportional = run.proportional
        if math.isnan(exploration):
            return FAILED
        exploration = exploration_with_floor(exploration, run.floor, block.arms)
    # Told that there is one lane, LLVM drops the loops over lanes.
    choose_alone(narrowed(block, block.arms), t, exploration, proportional)
    pulled = int(block.pulled[0])
    note_pull(run, pulled, block.propensity[0])
    return pulled


@_kernel
def _find_chances(address: int) -> bool:
    return find_chances(_recall(address).run)


@_kernel
def _learn(address: int, arm: int, reward: float, propensity: float) -> None:
    pinned: PinnedRun = _recall(address)
    learn(pinned.run, arm, (reward - pinned.origin) / pinned.unit, propensity)


@_kernel
def _count(address: int, arm: int) -> None:
    note_pull(_recall(address).run, arm, 1.0)


@_kernel
def _credit(address: int, arm: int, reward: float, since: int) -> None:
    pinned: PinnedRun = _recall(address)
    if pinned.run.credit:
        credit(pinned.run, arm, (reward - pinned.origin) / pinned.unit, since)


@_kernel
def _release(address: int, arm: int) -> None:
    release(_recall(address).run, arm)


@_kernel
def _try_pull(address: int) -> int:
    return _pull(address, False) if _recall(address).is_open[0] else FAILED


@_kernel
def _try_learn(address: int, arm: int, reward: float) -> bool:
    pinned: PinnedRun = _recall(address)
    fits = pinned.low <= reward <= pinned.high and not (pinned.whole and reward != np.floor(reward))
    if not (fits and pinned.is_open[0]):
        return False
    _learn(address, arm, reward, 0.0)
    return True


@_kernel
def _pin_run(address: int, pinned: PinnedRun) -> None:
    _pin(address, pinned)


@functools.cache
def pin_entry() -> Callable[[int, PinnedRun], None]:
    return entry_point(_pin_run, signature(int, _PINNED))


class Entries(NamedTuple):
    find_chances_address: int
    find_chances: Callable[[int], bool]
    pull: Callable[[int, bool], int]
    learn: Callable[[int, int, float, float], None]


@functools.cache
def entries() -> Entries:
    return Entries(
        address_of(_find_chances, _FIND_CHANCES, wrapped=True),
        entry_point(_find_chances, _FIND_CHANCES),
        entry_point(_pull, signature(int, bool, returns=int)),
        entry_point(_learn, signature(int, int, float, float)),
    )


@functools.cache
def at_once_entries() -> tuple[Callable[..., None], ...]:
    """`count`, `credit` and `release`, which only a policy that learns at once needs."""
    return (
        entry_point(_count, signature(int, int)),
        entry_point(_credit, signature(int, int, float, int)),
        entry_point(_release, signature(int, int)),
    )


@functools.cache
def lockless_entries() -> tuple[Callable[[int], int], Callable[[int, int, float], bool]]:
    """Apart from the others, so that a store does not compile them."""
    return (
        entry_point(_try_pull, signature(int, returns=int)),
        entry_point(_try_learn, signature(int, int, float, returns=bool)),
    )
