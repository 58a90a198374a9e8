"""How often the 95% intervals of `trial analyse` hold the true effect, in simulated trials.

python benchmarks/trial_coverage.py [RUNS [WORD ...]]   # words pick cases by name
"""

import math
import sys
from collections.abc import Iterator

import numpy as np

from manchot import Design
from manchot._jit.references import by_reference
from manchot.engine.single_run import new_single_run
from manchot.trials import interim, simulation
from manchot.trials.effects.table import effects
from manchot.trials.follow_up import new_calendar
from manchot.trials.inflation import inflation_of
from manchot.trials.plan import new_trial, policy_of
from manchot.trials.records import PatientRecords
from manchot.trials.sections import Scenario
from manchot.trials.tasks import prepared

LOOKS = {"looks": [40, 80, 120, 160, 200]}
LEVELS = [0.2, 0.3, 0.3, 0.2]
# Each outcome's keys, its scenario for an effect, and no effect and a typical one.
OUTCOMES = {
    "binary": (LOOKS, lambda gain: Scenario([0.3, 0.3 + gain], 0.25), (0, 0.2)),
    "normal": (LOOKS | {"sd": 1}, lambda gain: Scenario([0, gain], 0.5), (0, 0.4)),
    "ordinal": (
        LOOKS | {"levels": [1, 2, 3, 4]},
        lambda odds: Scenario(drift=1, probabilities=LEVELS, odds_ratios=[1, odds]),
        (1, 2),
    ),
    "survival": (
        {"looks": [30, 60, 90, 120, 150], "patients": 200, "accrual": {"rate": 3}},
        lambda hazard: Scenario([10, 10 / hazard], math.log(2)),
        (1, 0.65),
    ),
}
DESIGNS = {
    "blocks": {"allocation": {"rule": "blocked"}, "analysis": "stratified"},
    "bounded": {"allocation": {"rule": "thompson", "power": 0.5, "minimum": 0.2}},
    "thompson": {"allocation": {"rule": "thompson"}},
    "pocock": {
        "allocation": {"rule": "blocked"},
        "analysis": "stratified",
        "stopping": {"spending": "pocock", "alpha": 0.025},
    },
    "thresholds": {
        "allocation": {"rule": "thompson", "power": 0.5, "minimum": 0.2},
        "stopping": {"superiority": 0.99, "inferiority": 0.01},
    },
}


def trials(design: Design, scenario: Scenario, runs: int) -> Iterator[PatientRecords]:
    """The simulator's own patients, one trial at a time."""
    plan, _, truth = prepared(design, scenario)
    plan, policy = plan._replace(inflation=inflation_of(design)), policy_of(design)
    signals = np.zeros(64, np.int64)
    final = simulation.Batch(plan, policy, truth, 0, 0, 1).run(signals)
    trial, calendar = new_trial(plan), new_calendar(design.size)
    run = new_single_run(policy, plan.arms)
    *state, ended = by_reference(plan, trial, run, truth, calendar, final)
    for number in range(runs):
        key = np.uint64(0), np.array([number]), np.empty(1, np.uint64)
        simulation._run_trials(*state, policy.block_spec.fresh_arm, *key, ended, signals)
        arms, strata, outcomes, events, covariates, _ = trial.patients
        baseline = covariates.reshape(len(arms), plan.covariates)
        found = PatientRecords(arms, outcomes, arms[:0], events, strata, baseline, np.zeros(0))
        yield found.first(int(final.patients.sum()))


def measure(design: Design, scenario: Scenario, truth: float, runs: int) -> str:
    """Of the first measure. A trial with no interval is counted apart."""
    rows = [
        effects(design, patients, interim.analyse(design, patients))[0]
        for patients in trials(design, scenario, runs)
    ]
    words = []
    for kind in "", "stagewise_":
        ends = np.array([(row[f"{kind}low"], row[f"{kind}high"]) for row in rows], float)
        ends = ends[~np.isnan(ends[:, 0])]
        if len(ends):
            above, below = np.mean(ends[:, 0] > truth), np.mean(ends[:, 1] < truth)
            words.append(
                f"{kind[:-1] or 'plain'} {1 - above - below:.1%} (above {above:.1%},"
                f" below {below:.1%}, none {1 - len(ends) / runs:.1%})"
            )
    return "; ".join(words)


def main(runs: str = "1000", *words: str) -> None:
    for outcome, (keys, scenario_of, truths) in OUTCOMES.items():
        for name, rules in DESIGNS.items():
            for truth in truths if {*words} <= {outcome, name} else ():
                scenario = scenario_of(truth)
                design = Design(["old", "new"], outcome, "higher", control="old", **keys, **rules)
                print(outcome, name, truth, measure(design, scenario, truth, int(runs)), flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
