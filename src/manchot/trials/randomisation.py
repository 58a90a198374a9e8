"""Randomisation lists, drawn by the code that allocates simulated patients."""

import math

import numpy as np

from manchot._jit.compilation import Integers, kernel
from manchot._jit.references import by_reference
from manchot.engine.single_run import NO_POLICY, SingleRun, new_single_run
from manchot.errors import InputError
from manchot.numerics.streams import derive, run_key
from manchot.trials.design import Design
from manchot.trials.design_keys import Count
from manchot.trials.look import begin
from manchot.trials.plan import Scale, Trial, TrialPlan, new_trial, plan_of
from manchot.trials.simulation import randomise
from manchot.validation import Seed, Spec

MAX_ROWS = 2_000_000
LIST_COLUMNS = "number", "block", "arm"


class ListOptions(Spec):
    seed: Seed
    patients: Count | None = None


@kernel
def _draw_lists(
    plan: TrialPlan, trial: Trial, run: SingleRun, seed: np.uint64, arms: Integers
) -> None:
    """Each stratum has its own stream, so a longer list starts with the shorter one."""
    for stratum in range(plan.strata):
        begin(plan, trial)
        key = derive(run_key(seed, 0, stratum), -2)
        for patient in range(arms.shape[1]):
            trial.patients.strata[patient] = stratum
        randomise(plan, trial, run, 0, arms.shape[1], False, True, key)
        for patient in range(arms.shape[1]):
            arms[stratum, patient] = trial.patients.arms[patient]


def block_size(design: Design) -> int | None:
    return design.block if design.allocation.rule == "blocked" else None


def _check(design: Design) -> None:
    if design.allocation.rule not in ("equal", "blocked"):
        raise InputError(
            f"the rule '{design.allocation.rule}' depends on the patients so far, so it has no"
            ' list; only "equal" and "blocked" do'
        )
    if design.opens:
        raise InputError(
            "a list cannot tell when an arm opens; make one for each set of open arms, from a"
            " design without opens and with another seed"
        )
    for name, factor in design.strata.items():
        if name in LIST_COLUMNS:
            raise InputError(f"the list has a column {name!r} of its own; rename that factor")
        if factor.levels is None:
            raise InputError(
                f"for a list, the factor {name!r} needs its levels: under [strata], write"
                f" {name} = {{ levels = [...] }}"
            )


def draw_lists(design: Design, options: ListOptions) -> Integers:
    """[stratum, patient]: each one's arm, in whole blocks."""
    _check(design)
    block = block_size(design) or 1
    length = math.ceil((options.patients or design.size) / block) * block
    plan = plan_of(design, Scale.of(design, 0.0), length)
    if plan.strata * length > MAX_ROWS:
        raise InputError(
            f"{plan.strata} lists of {length:,} are over {MAX_ROWS:,} rows; ask for fewer",
            field="patients",
        )
    arms, run = np.empty((plan.strata, length), np.int64), new_single_run(NO_POLICY, plan.arms)
    _draw_lists(*by_reference(plan, new_trial(plan), run), np.uint64(options.seed), arms)
    return arms
