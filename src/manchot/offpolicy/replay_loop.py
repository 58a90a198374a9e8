"""The compiled loop that takes a learner through a log's rows."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from manchot._jit.calls import entry_point
from manchot._jit.compilation import Floats, Integers, inline, kernel
from manchot._jit.pointers import with_pointers
from manchot._jit.signatures import signature
from manchot.engine.single_run import (
    CHANCES_HOLD,
    NO_POLICY,
    SingleRun,
    find_chances,
    learn,
    new_single_run,
    note_pull,
)

FAILED = -1
ALLOWED_SET, STRETCHES, ENTRIES, ROUNDS = range(4)  # places in `Walk.counts`
PLACE, CODE_PLACE, CODE, CONSTANT, IS_KNOWN, KIND_WIDTH = range(6)  # in `Shown.kinds`


@with_pointers
class Walk(NamedTuple):
    """Some rows, and the chances found for them. Rows with the same chances form a stretch."""

    is_judged: bool  # or else it only learns, from every row
    # By row:
    sets: Integers
    offsets: Integers  # of the logged arm in its set; if it is not judged, the arm itself
    thresholds: Floats
    rewards: Floats  # in standard units
    chance: Floats  # of the logged arm; given if it is not judged
    # By set, and by entry:
    set_starts: Integers
    offered: Integers  # the learner's arm, or −1 if it cannot play that one
    # What it has found:
    counts: Integers
    first_rows: Integers  # by stretch
    chances: Floats  # of each stretch's entries, end to end
    room: int  # for `chances`, before one more set


@with_pointers
class Shown(NamedTuple):
    """`ContextCells`, with what each kind of cell writes in the policy's row of columns."""

    width: int
    blank: float
    starts: Integers
    stops: Integers
    kind: Integers
    value: Floats
    kinds: Floats  # [kind, KIND_WIDTH]; a place of −1 is none


_INTEGERS, _FLOATS = np.zeros(1, np.int64), np.zeros(1)
NO_CONTEXT = Shown(-1, 0.0, _INTEGERS, _INTEGERS, _INTEGERS, _FLOATS, _FLOATS)


@inline
def _show(run: SingleRun, shown: Shown, row: int) -> bool:
    """False if the learner has yet to meet some part of the context."""
    context = run.block.context
    for place in range(shown.width):
        context[place] = shown.blank
    for cell in range(shown.starts[row], shown.stops[row]):
        at, value = shown.kind[cell] * KIND_WIDTH, shown.value[cell]
        if not shown.kinds[at + IS_KNOWN]:
            return False
        if shown.kinds[at + PLACE] >= 0:
            value = shown.kinds[at + CONSTANT] if math.isnan(value) else value
            context[int(shown.kinds[at + PLACE])] = value
        if shown.kinds[at + CODE_PLACE] >= 0:
            context[int(shown.kinds[at + CODE_PLACE])] = shown.kinds[at + CODE]
    run.clock[CHANCES_HOLD] = 0
    return True


@inline
def _allow(run: SingleRun, walk: Walk, arm_set: int) -> None:
    for arm in range(run.block.arms):
        run.allowed[arm] = 0.0
    for entry in range(walk.set_starts[arm_set], walk.set_starts[arm_set + 1]):
        if walk.offered[entry] >= 0:
            run.allowed[walk.offered[entry]] = 1.0
    walk.counts[ALLOWED_SET], run.clock[CHANCES_HOLD] = arm_set, 0


@kernel
def _walk(run: SingleRun, walk: Walk, shown: Shown, start: int, stop: int, learns: bool) -> int:
    """The row that it has reached: `stop`, unless it is out of room or meets a new context."""
    counts, latest = walk.counts, -1  # where the chances of this stretch begin
    for row in range(start, stop):
        if shown.width >= 0 and not _show(run, shown, row):
            return row
        arm = walk.offsets[row]
        if walk.is_judged:
            arm_set = walk.sets[row]
            first, end = walk.set_starts[arm_set], walk.set_starts[arm_set + 1]
            if arm_set != counts[ALLOWED_SET]:
                _allow(run, walk, arm_set)
            if latest < 0 or not run.clock[CHANCES_HOLD]:
                if counts[ENTRIES] > walk.room:
                    return row
                if not find_chances(run):
                    return FAILED
                latest, walk.first_rows[counts[STRETCHES]] = counts[ENTRIES], row
                for entry in range(first, end):
                    own = walk.offered[entry]
                    walk.chances[latest + entry - first] = run.chances[own] if own >= 0 else 0.0
                counts[STRETCHES] += 1
                counts[ENTRIES] += end - first
            walk.chance[row], arm = walk.chances[latest + arm], walk.offered[first + arm]
        if learns and walk.thresholds[row] < walk.chance[row]:
            if walk.is_judged and run.count_pull:
                note_pull(run, arm, 1.0)
            learn(run, arm, walk.rewards[row], walk.chance[row])
            counts[ROUNDS] += 1
            latest = -1
    return stop


@functools.cache
def walk_entry() -> Callable[[SingleRun, Walk, Shown, int, int, bool], int]:
    i, f = _INTEGERS, _FLOATS
    walk = Walk(True, i, i, f, f, f, i, i, i, i, f, 0)
    run = new_single_run(NO_POLICY, 1)
    return entry_point(_walk, signature(run, walk, NO_CONTEXT, int, int, bool, returns=int))
