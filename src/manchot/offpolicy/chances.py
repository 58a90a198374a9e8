"""What a target policy would have done on a log's rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from manchot._jit.compilation import Floats
from manchot.offpolicy.arm_sets import ENTRIES_AT_ONCE, Indices, batches, spread, starts_of
from manchot.offpolicy.features import one_hot
from manchot.offpolicy.logged import LoggedDecisions
from manchot.offpolicy.reward_model import RewardModel


class TargetChances(NamedTuple):
    """Its chance of each row's logged arm, and what DR needs of the other arms."""

    by_arm: Floats = np.zeros(0)  # if they are the same on every row
    by_row: Floats = np.zeros(0)  # or else
    playable: NDArray[np.bool_] = np.zeros(0, bool)  # by row; empty if it can play on all of them
    pulls: Floats | None = None  # [fold, arm], summed over rows, if there is no `RewardModel`
    modelled: Floats | None = None  # by position, the sum of the rewards that one expects of it
    rounds: int | None = None  # the rewards that a replayed policy learnt from

    def weights(self, log: LoggedDecisions) -> Floats:
        return (self.by_row if len(self.by_row) else self.by_arm[log.arms]) / log.propensities


class ChanceSums:
    """Adds up a target's chances a part at a time, so that rows × arms of them are never held."""

    def __init__(self, log: LoggedDecisions, folds: int, model: RewardModel | None) -> None:
        self.log, self._folds, self._model = log, log.folds(folds), model
        self._pulls = np.zeros((folds, len(log.names)))
        self._modelled = np.zeros(int(log.positions.max(initial=0)) + 1)
        self._waiting: list[tuple[int, Floats]] = []
        self._size = 0

    def add(self, rows: Indices, groups: Indices, chances: sparse.csr_array) -> None:
        """On each of the rising `rows`, it plays its group's row of `chances` [group, entry]."""
        for fold, stretch in enumerate(self._folds):
            some = slice(*np.searchsorted(rows, [stretch.start, stretch.stop]))
            if some.start == some.stop:
                continue
            if self._model:
                slots, totals = self._model.expected(fold, rows[some], groups[some], chances)
                self._modelled += np.bincount(slots, totals, len(self._modelled))
            else:
                visited, visits = np.unique(groups[some], return_counts=True)
                own = chances[visited]
                pulls = own.data * np.repeat(visits, np.diff(own.indptr))
                arms = self.log.arm_sets.arms[own.indices]
                self._pulls[fold] += np.bincount(arms, pulls, len(self.log.names))

    def add_stretches(self, edges: Indices, chances: Floats) -> None:
        """The rows between two `edges` have one set. `chances` are of its entries, end to end."""
        self.add_groups(
            np.arange(edges[0], edges[-1]),
            np.repeat(np.arange(len(edges) - 1), np.diff(edges)),
            self.log.sets[edges[:-1]],
            chances,
        )

    def add_groups(self, rows: Indices, groups: Indices, sets: Indices, chances: Floats) -> None:
        """As `add`, where each group has a set, and `chances` are of their entries, end to end."""
        arm_sets = self.log.arm_sets
        parts = chances, spread(arm_sets.starts, sets)[1], starts_of(arm_sets.sizes[sets])
        self.add(rows, groups, sparse.csr_array(parts, (len(sets), len(arm_sets.arms))))

    def add_rows(self, first: int, chances: Floats) -> None:
        """Later rows than the last, which have one set. `chances` are [row, entry]."""
        self._waiting.append((first, chances))
        self._size += chances.size + 20  # an array itself takes about 20 words
        if self._size > ENTRIES_AT_ONCE:
            self._flush()

    def _flush(self) -> None:
        if self._waiting:
            firsts, parts = zip(*self._waiting, strict=True)
            lengths = np.array(list(map(len, parts)))
            groups = np.arange(lengths.sum())
            rows = groups + np.repeat(firsts - starts_of(lengths)[:-1], lengths)
            self.add_groups(rows, groups, self.log.sets[rows], np.concatenate(parts, axis=None))
            self._waiting, self._size = [], 0

    def result(self, chances: TargetChances) -> TargetChances:
        self._flush()
        if self._model:
            return chances._replace(modelled=self._modelled)
        return chances._replace(pulls=self._pulls)

    def of_shares(self, shares: Floats) -> TargetChances:
        """A share for each entry of the log's sets. They are rescaled to add up to 1 in each."""
        log, sets = self.log, self.log.arm_sets
        parts = shares, np.arange(len(shares), dtype=np.int32), sets.starts.astype(np.int32)
        chances = sparse.csr_array(parts, (len(sets), len(shares)))
        totals = chances.sum(axis=1)
        for some in batches(sets.sizes):
            divisors = np.repeat(np.where(totals[some] > 0, totals[some], 1), sets.sizes[some])
            chances.data[sets.starts[some.start] : sets.starts[some.stop]] /= divisors
        if len(sets) > 1:
            self.add(np.arange(len(log)), log.set_of_row, chances)
            by_row, playable = chances.data[log.entries], totals[log.set_of_row] > 0
            return self.result(TargetChances(by_row=by_row, playable=playable))
        by_arm = np.bincount(sets.arms, chances.data, len(log.names)).astype(float)
        if self._model:
            self.add(np.arange(len(log)), log.sets, chances)
        else:
            self._pulls = np.outer([fold.stop - fold.start for fold in self._folds], by_arm)
        return self.result(TargetChances(by_arm))

    def of_ranking(self, arms: list[int]) -> TargetChances:
        """These arms in order. Where one is not on offer, those below it move up."""
        log, sets = self.log, self.log.arm_sets
        ranks = np.full(len(log.names), len(arms), np.int32)
        ranks[arms] = np.arange(len(arms))
        entries = np.flatnonzero(ranks[sets.arms] < len(arms))
        owners = np.searchsorted(sets.starts, entries, "right") - 1
        entries = entries[np.lexsort((ranks[sets.arms[entries]], owners))]
        counts = np.bincount(owners, minlength=len(sets))
        playable = log.slots < counts[log.sets]
        groups = (starts_of(counts)[log.sets] + log.slots)[playable]
        self.add(np.flatnonzero(playable), groups, one_hot(entries, len(sets.arms)))
        by_row = np.zeros(len(log))
        by_row[playable] = entries[groups] == log.entries[playable]
        return self.result(TargetChances(by_row=by_row, playable=playable))
