"""Calibrate a design."""

from collections.abc import Sequence

from manchot.execution.threads import thread_count
from manchot.reports import terminal
from manchot.trials.calibration import Calibration, Goal
from manchot.trials.readers.designs import DesignLike, as_design
from manchot.trials.results.decisions import CalibrationResult


def calibrate_trial(
    design: DesignLike,
    *,
    alpha: float | None = None,
    null_rates: Sequence[float] | None = None,
    power: float | None = None,
    scenario: str | None = None,
    runs: int = 20_000,
    seed: int = 0,
    threads: int | None = None,
    progress: bool | None = None,
) -> CalibrationResult:
    """The superiority threshold that holds false positives at `alpha` at every null rate.

    Nulls are both steady and drifting. A design with a test and no threshold has that test's level
    checked instead; `alpha` is by default that level, and else 0.05.
    With `power`, also the number of patients that reaches it in `scenario`.
    """
    design = as_design(design)
    if alpha is None:
        alpha = 0.05 if design.stopping.superiority else design.alpha or 0.05
    goal, workers = Goal(alpha, null_rates, power, scenario, runs, seed), thread_count(threads)
    calibration = Calibration(design, goal)
    steps = calibration.expected_steps()
    with terminal.progress(steps, progress) as report:
        return CalibrationResult(
            *calibration.run(workers, lambda done: report(min(done, steps - 1))), goal, design
        )
