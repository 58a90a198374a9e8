"""Many contexts laid out as a learner's columns, so that compiled code can show them to it."""

import math

import numpy as np

from manchot.engine.contextual import ContextualLearner, RegressionLearner
from manchot.offpolicy.logged_contexts import UNREAD, ContextCells
from manchot.offpolicy.replay_loop import CODE, CODE_PLACE, IS_KNOWN, KIND_WIDTH, Shown
from manchot.policies.base.scaling import PRESENT


class ShownContexts:
    """The learner places each kind of cell once. What is new to it is left to `Learner.see`."""

    def __init__(self, learner: ContextualLearner, cells: ContextCells) -> None:
        self._learner, self._cells = learner, cells
        self._is_regression = isinstance(learner, RegressionLearner)
        self._kinds = np.zeros((len(cells.kinds), KIND_WIDTH))
        self._codes_at = learner._shape.columns
        for kind in range(UNREAD + 1, len(cells.kinds)):
            self._place(kind)

    def arrays(self) -> Shown:
        width, blank = self._learner._shape.width, math.nan if self._is_regression else 0.0
        return Shown(width, blank, *self._cells[:4], self._kinds.reshape(-1))

    def catch_up(self, row: int) -> None:
        """After the learner has had this row, from which it may have taken new columns."""
        cells, kinds = self._cells, self._kinds
        if shift := self._learner._shape.columns - self._codes_at:
            kinds[kinds[:, CODE_PLACE] >= 0, CODE_PLACE] += shift
            self._codes_at += shift
        for kind in cells.kind[cells.starts[row] : cells.stops[row]].tolist():
            if kind != UNREAD and not kinds[kind, IS_KNOWN] and self._place(kind):
                name, value = cells.kinds[kind]
                if isinstance(value, float):  # from now on, text such as "3" is a number there
                    for other, (field, _) in enumerate(cells.kinds):
                        if field == name and other != UNREAD:
                            self._place(other)

    def _place(self, kind: int) -> bool:
        name, value = self._cells.kinds[kind]
        places, values, codes, is_known = self._learner._columns.locate({name: value})
        place, constant = (places[0], values[0]) if len(values) else (-1, 0.0)
        if constant == PRESENT and not self._is_regression:
            constant = 1.0
        self._kinds[kind] = place, -1, 0, constant, is_known
        for field, code in codes:
            self._kinds[kind, CODE_PLACE], self._kinds[kind, CODE] = self._codes_at + field, code
        return is_known
