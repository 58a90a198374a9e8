"""The model of the doubly robust estimate, for a log with context, positions or features.

For each fold it is a blend of each arm's mean and of ridge regressions on `Crosses`, all fitted on
the other folds. The blend is the one that best predicts rows that its parts did not see, so a
useless context gets no say. Rewards are scaled to lie from 0 to 1.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy import sparse
from scipy.optimize import nnls
from scipy.sparse.linalg import LinearOperator, cg

from manchot._jit.compilation import Floats, kernel
from manchot.execution.threads import thread_count
from manchot.offpolicy.arm_sets import Indices, batches, spread
from manchot.offpolicy.crosses import Crosses
from manchot.offpolicy.features import one_hot
from manchot.offpolicy.logged import LoggedDecisions

_PENALTIES = (1000.0, 70.0, 5.0)  # the noise's variance over that of a weight
_MAX_TERMS = 4_000_000  # the regressions take a sample of a log that has more
_MIN_ROWS, _MAX_IMPORTANCE = 50, 10
_STEPS, _TOLERANCE = 25, 3e-3  # a rough solution adds a little noise, and no bias


class RewardModel:
    """`predictions` are those for each row's logged arm."""

    def __init__(self, log: LoggedDecisions, folds: int) -> None:
        self._log, self._folds, self._crosses = log, log.folds(folds), Crosses(log)
        self._slots, items = log.slots, log.arm_sets.items[log.entries]
        rewards = (log.rewards - log.reward_range[0]) / np.ptp(log.reward_range)
        fold_of_row = np.repeat(np.arange(folds), [f.stop - f.start for f in self._folds])
        self._by_arm, overall = _arm_means(log, rewards, self._folds)
        self._weights: list[tuple[Indices, Floats]] = []
        if folds > 1 and len(log) >= _MIN_ROWS:
            rows = self._crosses.sample(_MAX_TERMS)
            self._regress(rows, items[rows], rewards[rows], fold_of_row[rows], overall)
        self.predictions = self._by_arm[fold_of_row, log.arms]
        self._table = -1, np.zeros(0)
        for fold, stretch in enumerate(self._folds if self._weights else ()):
            rows = np.arange(stretch.start, stretch.stop)
            self.predictions[stretch] += self._crosses.scores(
                self._table_of(fold), self._crosses.own_side, rows, items[stretch]
            )

    def _regress(
        self, rows: Indices, items: Indices, rewards: Floats, folds: Indices, overall: Floats
    ) -> None:
        design, places = self._crosses.design(rows, items)
        squares, count = design.copy(), len(self._folds)
        squares.data **= 2

        def fit(fold: int) -> Floats:
            return _ridges(design, squares, rewards - overall[fold], folds != fold)

        with ThreadPoolExecutor(thread_count(None)) as pool:
            solutions = list(pool.map(fit, range(count)))
        unseen = np.vstack([design[folds == fold] @ solutions[fold] for fold in range(count)])
        means = self._by_arm[folds, self._log.arms[rows]]
        gains, errors = unseen + (overall[folds] - means)[:, None], rewards - means
        weights = _importance(self._log.arms[rows], self._log.propensities[rows])
        gains, errors = gains * weights[:, None], errors * weights
        for fold in range(count):
            shares, others = np.zeros(len(_PENALTIES)), folds != fold
            if others.any():
                shares = nnls(gains[others], errors[others])[0]
                shares /= max(shares.sum(), 1)
            self._by_arm[fold] += shares.sum() * (overall[fold] - self._by_arm[fold])
            self._weights.append((places, solutions[fold] @ shares))

    def _table_of(self, fold: int) -> Floats:
        if self._table[0] != fold:
            table, (places, weights) = np.zeros(self._crosses.size), self._weights[fold]
            table[places] = weights
            self._table = fold, table
        return self._table[1]

    def expected(
        self, fold: int, rows: Indices, groups: Indices, chances: sparse.csr_array
    ) -> tuple[Indices, Floats]:
        """Positions, and parts of Σπ(a)q(a) over `rows` that belong to them.

        `chances` are [group, entry]. The model is linear, so a group's rows are added up first.
        """
        sets, slots = self._log.arm_sets, self._slots[rows]
        keys = pl.Series(groups.astype(np.int64) << 32 | slots)
        cells = keys.rank("dense").to_numpy() - 1
        counts, example = np.bincount(cells), np.zeros(cells.max() + 1, np.int64)
        example[cells] = np.arange(len(rows))
        groups, totals = groups[example], np.zeros(len(counts))
        side = self._crosses.side((one_hot(cells).T @ self._crosses.rows[rows]).tocsr())
        for some in batches(np.diff(chances.indptr)[groups]):
            owners, at = spread(chances.indptr, groups[some])
            entries, cell = chances.indices[at], owners + some.start
            values = counts[cell] * self._by_arm[fold, sets.arms[entries]]
            if self._weights:
                table = self._table_of(fold)
                values += self._crosses.scores(table, side, cell, sets.items[entries])
            totals[some] = np.bincount(owners, values * chances.data[at], some.stop - some.start)
        return slots[example], totals


def model_of(log: LoggedDecisions, folds: int) -> RewardModel | None:
    """None where each arm's mean is all that there is to fit."""
    is_described = log.context_columns is not None or log.has_features
    return RewardModel(log, folds) if len(log.positions) or (is_described and folds > 1) else None


def _arm_means(log: LoggedDecisions, rewards: Floats, folds: list[slice]) -> tuple[Floats, Floats]:
    """[fold, arm] and [fold], from the other folds."""
    arms = len(log.names)
    sums = np.array(
        [
            [np.bincount(log.arms[rows], values, arms) for values in (None, rewards[rows])]
            for rows in folds
        ],
        float,
    )
    counts, totals = (sums.sum(axis=0) - sums if len(folds) > 1 else sums).swapaxes(0, 1)
    overall = totals.sum(axis=1) / np.maximum(counts.sum(axis=1), 1)
    return np.where(counts > 0, totals / np.maximum(counts, 1), overall[:, None]), overall


def _importance(arms: Indices, propensities: Floats) -> Floats:
    """1/propensity, relative to its arm's mean: DR's noise comes from where an arm is rare."""
    weights = 1 / propensities
    means = np.bincount(arms, weights)[arms] / np.bincount(arms)[arms]
    return np.asarray(np.minimum(weights / means, _MAX_IMPORTANCE))


@kernel
def _add_normal(
    starts: NDArray[np.uint32],
    columns: NDArray[np.uint32],
    values: Floats,
    is_used: NDArray[np.bool_],
    weights: Floats,
    total: Floats,
) -> None:
    """Add XᵀXw over the rows that are used, in one pass through X."""
    for row in range(len(is_used)):
        if is_used[row]:
            first, end, score = np.uint64(starts[row]), np.uint64(starts[row + 1]), 0.0
            for term in range(first, end):
                score += values[term] * weights[columns[term]]
            for term in range(first, end):
                total[columns[term]] += values[term] * score


def _ridges(
    design: sparse.csr_array, squares: sparse.csr_array, targets: Floats, is_used: np.ndarray
) -> Floats:
    """[column, penalty], by conjugate gradients, each from the solution before it."""
    transposed, size = design.T, design.shape[1]
    right, diagonal = transposed @ (targets * is_used), squares.T @ is_used.astype(float)
    starts, columns = (each.astype(np.uint32) for each in (design.indptr, design.indices))
    solutions = [np.zeros(size)]
    for penalty in _PENALTIES:

        def normal(weights: Floats, penalty: float = penalty) -> Floats:
            _add_normal(starts, columns, design.data, is_used, weights, total := np.zeros(size))
            return total + penalty * weights

        operator = LinearOperator((size, size), normal, dtype=float)
        scales = sparse.diags_array(1 / (diagonal + penalty))
        found, _ = cg(operator, right, solutions[-1], rtol=_TOLERANCE, maxiter=_STEPS, M=scales)
        solutions.append(found)
    return np.column_stack(solutions[1:])
