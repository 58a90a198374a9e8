"""What the round loop is told of a task."""

from typing import NamedTuple

import numpy as np

from manchot._jit.signatures import type_of


class RoundPlan(NamedTuple):
    seed: np.uint64
    case: int
    first_run: int
    runs: int
    horizon: int
    origin: float
    unit: float
    floor: float
    proportional: bool
    reads_codes: bool
    opening: int  # rounds that pull each arm once
    # The kernels' addresses:
    score: int = 0
    update: int = 0
    name_best: int = 0  # or 0
    begin: int = 0
    advance: int = 0  # or 0
    pay: int = 0
    fused: int = 0  # or 0. It takes the place of `score`, `update` and `pay`.


PLAN = type_of(RoundPlan(np.uint64(0), 0, 0, 0, 0, 0.0, 0.0, 0.0, False, False, 0))
