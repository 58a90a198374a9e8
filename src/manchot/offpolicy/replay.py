"""Walk a learner along a log, on the kernels that would serve it."""

from collections.abc import Callable

import numpy as np

from manchot._jit.compilation import Floats, Integers
from manchot.engine.contextual import ContextualLearner
from manchot.engine.learner import Learner
from manchot.errors import InputError, Option
from manchot.offpolicy.arm_sets import ENTRIES_AT_ONCE, ArmSets, Indices, spread
from manchot.offpolicy.chances import ChanceSums, TargetChances
from manchot.offpolicy.logged import LoggedDecisions
from manchot.offpolicy.logged_contexts import LoggedContexts
from manchot.offpolicy.replay_loop import (
    ALLOWED_SET,
    ENTRIES,
    FAILED,
    NO_CONTEXT,
    ROUNDS,
    STRETCHES,
    Shown,
    Walk,
    walk_entry,
)
from manchot.offpolicy.shown_contexts import ShownContexts

_ROWS_AT_ONCE = 1 << 15
# It takes the edges of some stretches of rows, and the chances of their sets' entries.
Collector = Callable[[Integers, Floats], None]


def thresholds_of(log: LoggedDecisions, seed: int | None) -> Floats:
    """A policy learns from a row if its own chance of the logged arm is above the row's threshold.

    That happens with the chance c·π(arm)/propensity, where c is the smallest propensity. Each row
    is then kept with the same chance c, and a kept row is distributed as the policy's own pull
    would be: its history is a live run of c × rows rounds.
    """
    # A simulated log may have drawn its arms from default_rng(seed), and must not share that luck.
    random = np.random.default_rng([seed or 0, *b"replay"])
    return np.asarray(random.random(len(log)) * log.propensities / log.propensities.min())


def replay(
    sums: ChanceSums, learner: Learner, places: Integers, seed: int | None = None
) -> TargetChances:
    """Its probabilities row by row. `places` are its numbers for the log's arms, or −1.

    Given a `seed`, it learns from the rows that `thresholds_of` keeps.
    """
    log, thresholds = sums.log, np.full(len(sums.log), np.inf)
    if seed is not None:
        thresholds = thresholds_of(log, seed)
    walker = _Walker(learner, _contexts_for(log, learner))
    walker.offer(log.arm_sets, places, sums.add_stretches)
    offsets, by_row = log.entries - log.arm_sets.starts[log.sets], np.empty(len(log))
    rounds = walker.walk(log.sets, offsets, thresholds, log.rewards, by_row)
    return sums.result(TargetChances(by_row=by_row, rounds=None if seed is None else rounds))


def shares_in(arm_sets: ArmSets, sets: Indices, learner: Learner, places: Integers) -> Floats:
    """For each entry of these `sets`, its chance under a learner that takes no context."""
    shares, walker, zeros = (
        np.zeros(len(arm_sets.arms)),
        _Walker(learner, None),
        np.zeros(len(sets)),
    )

    def collect(edges: Integers, chances: Floats) -> None:
        shares[spread(arm_sets.starts, sets[edges[:-1]])[1]] = chances

    walker.offer(arm_sets, places, collect)
    walker.walk(sets, np.zeros_like(sets), zeros + np.inf, zeros, np.empty(len(sets)))
    return shares


def teach(log: LoggedDecisions, learner: Learner) -> None:
    """From every row. Its arms are the log's."""
    walker = _Walker(learner, _contexts_for(log, learner))
    walker.walk(log.sets, log.arms, np.zeros(len(log)), log.rewards, log.propensities.copy())
    learner.see(None)


def _contexts_for(log: LoggedDecisions, learner: Learner) -> LoggedContexts | None:
    if not learner.policy.contextual:
        return None
    if log.contexts is None:
        raise InputError(
            f"policy '{learner.policy}' needs context; name it with ", Option("context")
        )
    return log.contexts


class _Walker:
    """Feeds the compiled loop. Unless it is told what is on offer, the learner only learns."""

    def __init__(self, learner: Learner, contexts: LoggedContexts | None) -> None:
        self._learner, self._contexts, self._entry = learner, contexts, walk_entry()
        self._collect: Collector | None = None
        self._starts = self._offered = np.zeros(0, np.int64)
        self._chances, self._counts = np.zeros(0), np.zeros(ROUNDS + 1, np.int64)
        self._first_rows, self._counts[ALLOWED_SET] = np.empty(_ROWS_AT_ONCE, np.int64), -1

    def offer(self, sets: ArmSets, places: Integers, collect: Collector) -> None:
        is_active = np.append(self._learner.mask(None), 0)[places] > 0
        self._offered = np.where(is_active, places, -1).astype(np.int64)[sets.arms]
        self._starts, self._collect = sets.starts.astype(np.int64), collect
        self._chances = np.empty(ENTRIES_AT_ONCE + int(sets.sizes.max()))

    def walk(
        self, sets: Indices, offsets: Indices, thresholds: Floats, rewards: Floats, chance: Floats
    ) -> int:
        """Each is by row, as in `Walk`. It returns the number of rows that were learnt from."""
        origin, unit = self._learner.rewards.standard_units()
        plain = (
            slice(first, first + _ROWS_AT_ONCE) for first in range(0, len(sets), _ROWS_AT_ONCE)
        )
        for rows in self._contexts.batches(_ROWS_AT_ONCE) if self._contexts else plain:
            walk = Walk(
                self._collect is not None,
                sets[rows].astype(np.int64),
                offsets[rows].astype(np.int64),
                thresholds[rows],
                (rewards[rows].astype(float) - origin) / unit,
                chance[rows],
                self._starts,
                self._offered,
                self._counts,
                self._first_rows,
                self._chances,
                ENTRIES_AT_ONCE,
            )
            self._walk_batch(walk, rows, rewards[rows])
        return int(self._counts[ROUNDS])

    def _walk_batch(self, walk: Walk, rows: slice, rewards: Floats) -> None:
        learner, counts, row, stop = self._learner, self._counts, 0, len(rewards)
        shown = None
        if self._contexts and isinstance(learner, ContextualLearner):
            shown = ShownContexts(learner, self._contexts.cells(rows))
        while row < stop:
            row = self._advance(walk, shown.arrays() if shown else NO_CONTEXT, row, stop, True)
            if row < stop and counts[ENTRIES] <= walk.room:
                assert shown
                self._meet(walk, rows.start, row, rewards.item(row))
                shown.catch_up(row)
                row += 1
            if self._collect and (row == stop or counts[ENTRIES] > walk.room):
                edges = np.append(walk.first_rows[: counts[STRETCHES]], row) + rows.start
                self._collect(edges, walk.chances[: counts[ENTRIES]])
                counts[STRETCHES] = counts[ENTRIES] = 0

    def _meet(self, walk: Walk, first: int, row: int, reward: float) -> None:
        """A row whose context may need new columns, which only Python can make room for."""
        assert self._contexts
        learner, arm = self._learner, walk.offsets.item(row)
        learner.see(self._contexts.at(first + row))
        if walk.is_judged:
            self._advance(walk, NO_CONTEXT, row, row + 1, False)
            arm = walk.offered.item(walk.set_starts[walk.sets[row]] + arm)
        if walk.thresholds[row] < walk.chance[row]:
            if walk.is_judged and learner.policy.learns_at_once:
                learner.count(arm)
            learner.learn(arm, reward, walk.chance.item(row))
            self._counts[ROUNDS] += 1

    def _advance(self, walk: Walk, shown: Shown, start: int, stop: int, learns: bool) -> int:
        if (row := self._entry(self._learner._run, walk, shown, start, stop, learns)) == FAILED:
            raise self._learner.failure()
        return row
