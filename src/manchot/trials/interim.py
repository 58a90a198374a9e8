"""An interim analysis: the checks before it, and its findings in the outcome's own terms."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from manchot._jit.compilation import Integers
from manchot._jit.references import by_reference
from manchot.engine.single_run import new_single_run
from manchot.errors import InputError, unknown
from manchot.execution.tasks import NaNScoreError
from manchot.trials.arm_estimates import arm_estimates
from manchot.trials.boundaries import boundaries
from manchot.trials.design import Design
from manchot.trials.final_test import significant
from manchot.trials.inflation import inflation_of
from manchot.trials.outcome_checks import check_outcomes
from manchot.trials.periods import adaptation_remedy
from manchot.trials.plan import (
    CONCLUSION,
    CONTROL,
    NONE,
    WAITING,
    WINNER,
    Conclusion,
    Scale,
    Trial,
    TrialPlan,
    blaming_policy,
    new_trial,
    plan_of,
    policy_of,
)
from manchot.trials.records import PatientRecords, as_at_look, finished
from manchot.trials.replay import EARLIER, replay
from manchot.trials.scores.comparison import inflation_now
from manchot.trials.scores.survival import MAX_FOLLOWED

_FIGURES = tuple(f"probability_{name}" for name in ("best", "better", "futile", "equivalent"))
_COLUMNS = "estimate", "low", "high", *_FIGURES, "z", "boundary"
_MAX_LOOKS_REPLAYED = 1_000
_REASONS = {
    EARLIER: "dropped earlier",
    Conclusion.SUPERIORITY: "inferior",
    Conclusion.EQUIVALENCE: "equivalent",
    Conclusion.FUTILITY: "futile",
}


class History(NamedTuple):
    """What earlier looks decided."""

    dropped: Collection[str] = ()
    control: str | None = None
    passed: Collection[str] = ()  # those of the dropped arms that left by crossing their boundary
    left_at: Mapping[str, Any] = {}  # each one's look, status and z, if the table showed them


def strata_of(design: Design) -> list[dict[str, Any]]:
    """Each stratum's level of every factor."""
    levels = itertools.product(*(factor.levels or () for factor in design.strata.values()))
    return [dict(zip(design.strata, each, strict=True)) for each in levels]


def _place(design: Design, kind: str, arm: str) -> int:
    if arm not in design.arms:
        raise unknown(kind, arm, design.arms)
    return design.arms.index(arm)


def _history(design: Design, dropped: Collection[str], control: str | None) -> tuple[Integers, int]:
    out = {_place(design, "dropped arm", arm) for arm in dropped}
    if control is not None and design.control is None:
        raise InputError("the design has no control to replace")
    current = (
        NONE if design.control is None else _place(design, "control arm", control or design.control)
    )
    if design.control is not None and design.arms[current] != design.control:
        out.add(design.arms.index(design.control))
    if current in out:
        raise InputError("the control cannot be dropped without naming the arm that replaced it")
    if len(design.arms) - len(out) < 2:
        raise InputError("fewer than two arms would be left, so the trial has already stopped")
    return np.array(sorted(out), np.int64), current


def analyse(
    design: Design,
    patients: PatientRecords,
    dropped: Collection[str] = (),
    control: str | None = None,
) -> dict[str, Any]:
    """`dropped` and `control` are what earlier looks decided. By default, the patients show it."""
    if design.is_survival and len(patients.arms) > MAX_FOLLOWED:
        raise InputError(f"a survival table may have at most {MAX_FOLLOWED:,} patients")
    check_outcomes(design, patients.outcomes)
    size = finished(design, patients)
    look, history = int(np.searchsorted(design.looks, size, "right")), History(dropped, control)
    is_replayed = (
        not dropped and control is None and (not design.is_survival or patients.entries.size > 0)
    )
    if is_replayed:
        history = _earlier_decisions(design, patients, look)
    found = _at_look(design, patients, history, [*design.looks[:look][:-1], size][:look])
    out = _history(design, history.dropped, history.control)[0]
    return found | {
        "on_schedule": size in design.looks,
        "replayed": is_replayed,
        "dropped": [design.arms[arm] for arm in out],
        "earlier_looks": dict(history.left_at),
    }


def _earlier_decisions(design: Design, patients: PatientRecords, looks_passed: int) -> History:
    """An arm has left if the rules took it out at a look, and it has had no patient since."""
    history, tries = History(), 0
    last = {design.arms[arm]: row for row, arm in enumerate(patients.arms.tolist())}
    sizes = zip(design.looks[:looks_passed], design.enrolled(), strict=False)
    for look, (seen, enrolled) in enumerate(sizes, start=1):
        playing = [arm for arm in design.arms if arm not in history.dropped]
        is_now = enrolled >= len(patients.arms)
        if design.is_survival:
            seen = enrolled = len(as_at_look(design, patients, look).arms)
            is_now = look == looks_passed
        if len(playing) < 3 or is_now or tries == _MAX_LOOKS_REPLAYED:
            break
        idle = {
            arm
            for arm in playing
            if design.opens.get(arm, -1) < seen and last.get(arm, -1) < enrolled
        }
        if not idle:
            continue
        found = _at_look(design, as_at_look(design, patients, look), history, design.looks[:look])
        statuses, tries = {arm["arm"]: arm["status"] for arm in found["arms"]}, tries + 1
        left = sorted(arm for arm in idle if statuses[arm] not in ("active", "not yet open"))
        if found["decision"] == "continue" and left and len(playing) - len(left) > 1:
            history = History(
                [*history.dropped, *left],
                found["control"]
                if (history.control or design.control) in left
                else history.control,
                [*history.passed, *(arm for arm in left if statuses[arm] not in _REASONS.values())],
                {**history.left_at}
                | {
                    arm["arm"]: {"look": look, "status": arm["status"], "z": arm["z"]}
                    for arm in found["arms"]
                    if arm["arm"] in left
                },
            )
    return history


def _loaded(design: Design, patients: PatientRecords) -> tuple[TrialPlan, Trial, Scale]:
    """A trial that holds these patients, on the kernels' scales."""
    seen, count = ~np.isnan(patients.outcomes), len(patients.arms)
    scale = Scale.of(design, float(patients.outcomes[seen].mean()) if seen.any() else 0.0)
    plan = plan_of(design, scale, count)
    trial, covariates = new_trial(plan), patients.covariates
    outcomes = (patients.outcomes - scale.origin) / scale.unit
    trial.patients.outcomes[:count] = (
        abs(np.nan_to_num(outcomes)) if design.is_survival else outcomes
    )
    trial.patients.arms[:count], trial.patients.strata[:count] = patients.arms, patients.strata
    trial.patients.events[:count] = patients.events
    if covariates.size:
        spreads = np.where(np.ptp(covariates, axis=0) > 0, covariates.std(axis=0), np.inf)
        standard = (covariates - covariates.mean(axis=0)) / spreads
        trial.patients.covariates[: covariates.size] = standard.ravel()
    return plan, trial, scale


def _uncompared(plan: TrialPlan, trial: Trial) -> int:
    """The outcomes from cells that hold one arm only."""
    cells = trial.by_cell.pulls.reshape(-1, plan.arms)
    return int(cells[(cells > 0).sum(axis=1) == 1].sum()) if len(cells) > 1 else 0


def _at_look(
    design: Design, patients: PatientRecords, history: History, looks: Sequence[int]
) -> dict[str, Any]:
    """`looks` are those held so far, the last being this one at its real size."""
    (plan, trial, scale), policy = _loaded(design, patients), policy_of(design)
    look, seen = len(looks), ~np.isnan(patients.outcomes)
    limits = np.full(plan.arms, np.inf)
    if look:
        held = boundaries(design, looks)
        plan.boundaries[: held.size], limits = held.ravel(), held[-1]
    stopping = design.stopping
    uses_z = bool(stopping.futility_z or (design.alpha and design.tests_by_score))
    # An inflation takes seconds to find, so z is left out until it matters.
    is_due = look == len(design.looks) or (look and (stopping.spending or stopping.futility_z))
    if uses_z := bool(uses_z and (is_due or adaptation_remedy(design) != "simulation")):
        successes = trial.patients.outcomes[: len(seen)][seen].sum() if design.is_binary else 0
        plan = plan._replace(inflation=inflation_of(design, at=successes / max(seen.sum(), 1)))
    # As in a simulation, the final test waits for those who were randomised beyond the last look.
    is_last, known = look == len(design.looks), finished(design, patients)
    is_early = not design.is_survival and known < min(len(seen), design.size)
    if waits := bool(is_last and design.final_test and is_early):
        plan = plan._replace(final_z=np.inf)
    if is_last:
        limits = np.minimum(limits, plan.final_z)
    figures, shares = (
        np.full((plan.arms, len(_FIGURES) + 1), np.nan),
        np.zeros((plan.strata, plan.arms)),
    )
    state = by_reference(plan, trial, new_single_run(policy, plan.arms))
    start = policy.block_spec.fresh_arm, np.zeros(1, np.uint64)
    dropped, control = _history(design, history.dropped, history.control)
    passed = np.array([design.arms.index(arm) for arm in history.passed], np.int64)
    with blaming_policy(design):
        if not replay(*state, *start, len(seen), dropped, passed, control, look, figures, shares):
            raise NaNScoreError

    conclusion, leading = Conclusion(trial.status[CONCLUSION]), trial.status[CONTROL]
    stops = conclusion != Conclusion.INCONCLUSIVE or (is_last and not waits)
    is_tested = bool(stops and conclusion == Conclusion.INCONCLUSIVE and design.final_test)
    passes = (trial.passed > 0) | (significant(design, trial.counts) & is_tested)
    better = list(itertools.compress(design.arms, passes))  # than the control, by a test
    if better:
        conclusion = (
            Conclusion.NON_INFERIORITY if design.non_inferiority else Conclusion.SUPERIORITY
        )
    superior = better or [arm for k, arm in enumerate(design.arms) if k == trial.status[WINNER]]
    enrols = not (stops or is_last) and len(seen) < design.size
    by_stratum = plan.strata > 1 and design.allocation.rule in ("blocked", "minimisation")
    if not uses_z:
        figures[:, -1] = np.nan
    limits = np.where(np.isnan(figures[:, -1]), np.nan, limits)
    values = np.column_stack([arm_estimates(plan, trial, scale), figures, limits])
    table = np.where(np.isfinite(values), values, np.array(None)).tolist()
    lost, unseen = (
        np.bincount(of, minlength=plan.arms) for of in (patients.lost, patients.arms[~seen])
    )
    statuses = _REASONS | {0: "active", WAITING: "not yet open"}
    claim = "non-inferior" if design.non_inferiority else "superior"
    arms = [
        {
            "arm": name,
            "status": claim if name in superior else statuses[left],
            "patients": int(trial.assigned[arm]),
            "pending": int(unseen[arm] - lost[arm]),
            "lost": int(lost[arm]),
            "successes": int(trial.counts.total[arm]) if design.is_binary else None,
            "events": int(trial.counts.total[arm]) if design.is_survival else None,
            **dict(zip(_COLUMNS, table[arm], strict=True)),
            "share": float(shares[0, arm]) if enrols and not by_stratum else None,
        }
        for arm, (name, left) in enumerate(zip(design.arms, trial.left.tolist(), strict=True))
    ]
    strata = [
        {"stratum": levels, "allocation": dict(zip(design.arms, own, strict=True))}
        for levels, own in zip(strata_of(design), shares.tolist(), strict=True)
    ]
    return {
        "analysis": design.analysis_used,
        "decision": conclusion.name.lower() if stops else "continue",
        "winner": superior[0] if stops and len(superior) == 1 else None,
        "control": None if leading == NONE else design.arms[leading],
        "compared_with": history.control or design.control,
        "inflation": inflation_now(plan, trial) if uses_z else None,
        "look": look,
        "patients": len(seen),
        "outcomes": int(seen.sum()),
        "events": int(patients.events.sum()) if design.is_survival else None,
        "uncompared": _uncompared(plan, trial),
        "allocation": {arm["arm"]: arm["share"] for arm in arms}
        if enrols and not by_stratum
        else None,
        "allocation_by_stratum": strata if enrols and by_stratum else None,
        "final_test": better if is_tested else None,
        "arms": arms,
    }
