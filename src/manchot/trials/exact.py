"""Every way in which a trial of two arms and a binary outcome can go, with its probability.

After n patients, a state is the first arm's patients and each arm's successes. States less likely
than NEGLIGIBLE are left out; what they add up to is checked to be below 10⁻⁶.
"""

from typing import NamedTuple

import numpy as np

from manchot._jit.compilation import Floats, Integers, kernel
from manchot._jit.references import by_reference
from manchot.engine.binding import BoundPolicy, initial_moment, prepare
from manchot.engine.single_run import CHANCES_HOLD, LEARNT, SingleRun, new_single_run
from manchot.execution.tasks import NaNScoreError
from manchot.execution.threads import STOP
from manchot.optimal.tables import triangle_place, triangle_states
from manchot.policies.base.policy import Policy
from manchot.trials.design import Design
from manchot.trials.look import begin, hold_final_test, hold_look
from manchot.trials.periods import periods_of
from manchot.trials.plan import CONCLUSION, NONE, POLICY, WINNER, Trial, TrialPlan, new_trial
from manchot.trials.shares import allocate
from manchot.trials.simulation import FinalStates
from manchot.trials.truth import Truth

NEGLIGIBLE, MAX_PATIENTS = 1e-14, 400


def obstacle(design: Design) -> str | None:
    """Why the recursion cannot handle this design, if it cannot."""
    rule, start = design.allocation.rule, design.allocation.start
    obstacles = {
        "two arms and a binary outcome": len(design.arms) > 2 or not design.is_binary,
        f"at most {MAX_PATIENTS} patients": design.size > MAX_PATIENTS,
        "outcomes that do not lag enrolment": design.enrolled() != design.looks,
        "no strata, covariates or dropout": bool(
            design.strata or design.covariates or (design.accrual and design.accrual.dropout)
        ),
        "an equal start that ends at a look": start > design.looks[0] and start not in design.looks,
        "a look after every patient for this rule": (rule == "blocked" or isinstance(rule, Policy))
        and design.setting().delayed,
        "a policy that depends on counts alone": isinstance(rule, Policy)
        and not rule.follows_from_counts(),
        'a pooled analysis: put the line analysis = "pooled" at the top of the design. It does not'
        " resist drift": periods_of(design)[-1] > 0,
    }
    return next((f"exact figures need {need}" for need, unmet in obstacles.items() if unmet), None)


def follows_drift(design: Design, truth: Truth) -> bool:
    """The recursion needs a drift that changes only at looks."""
    return not any(np.ptp(block) for block in np.split(truth.shifts, design.looks[:-1]))


def policy_records(design: Design) -> Floats:
    """The policy's state of an arm for every count of successes and failures."""
    if not isinstance(design.allocation.rule, Policy):
        return np.zeros((1, 1))
    setting = design.setting()
    policy, now = prepare(design.allocation.rule, setting), initial_moment(setting)
    counts = zip(*(each.tolist() for each in triangle_states(design.size + 1)), strict=True)
    arms = [policy.summarised(s + f, s, now) if s + f else policy.fresh_arm(now) for s, f in counts]
    return np.array(arms, float)


class _States(NamedTuple):
    first_patients: Integers
    first_successes: Integers
    second_successes: Integers
    probability: Floats


@kernel
def _judge(
    plan: TrialPlan,
    trial: Trial,
    run: SingleRun,
    records: Floats,
    look: int,
    states: _States,
    verdicts: Floats,
) -> bool:
    """verdicts[state] is its conclusion, its winner, the first arm's next share, and whether the
    arm that is not the control passed a test. The start is look −1."""
    patients, is_last = plan.looks[look] if look >= 0 else 0, look == plan.look_count - 1
    for state in range(len(verdicts)):
        begin(plan, trial)
        first = states.first_patients[state]
        counts = (
            (first, states.first_successes[state]),
            (patients - first, states.second_successes[state]),
        )
        for arm, (seen, successes) in enumerate(counts):
            trial.assigned[arm] = trial.counts.pulls[arm] = run.rewards[arm] = seen
            trial.counts.total[arm] = trial.by_cell.total[arm] = successes
            trial.by_cell.pulls[arm], trial.by_cell.squares[arm] = seen, successes
            trial.places[arm] = -seen
            for field in range(run.fields if plan.rule == POLICY else 0):
                record = triangle_place(successes, seen - successes)
                run.block.state[field * run.block.stride + arm] = records[record, field]
        run.clock[LEARNT], run.clock[CHANCES_HOLD] = patients, 0
        if patients:
            hold_look(plan, trial, look)
        if is_last:
            hold_final_test(plan, trial)
        if not (trial.status[CONCLUSION] or is_last or allocate(plan, trial, run, patients > 0, 0)):
            return False
        verdicts[state, 0], verdicts[state, 1] = trial.status[CONCLUSION], trial.status[WINNER]
        verdicts[state, 2], verdicts[state, 3] = trial.shares[0], trial.passed[0] + trial.passed[1]
    return True


@kernel
def _spread(
    states: _States, shares: Floats, ways: Floats, first: Floats, second: Floats, reached: Floats
) -> None:
    """Add a block of patients. first[k, s] is the chance of s successes in k, on the first arm."""
    block = len(ways) - 1
    for state in range(len(shares)):
        for given in range(block + 1):
            split = ways[given] * shares[state] ** given * (1 - shares[state]) ** (block - given)
            weight = states.probability[state] * split
            for successes in range(given + 1):
                joint = weight * first[given, successes]
                if joint > NEGLIGIBLE / 1e4:
                    row = reached[
                        states.first_patients[state] + given,
                        states.first_successes[state] + successes,
                    ]
                    target = row[states.second_successes[state] :]
                    for more in range(block - given + 1):
                        target[more] += joint * second[block - given, more]


@kernel
def _collect(reached: Floats, patients: int, states: _States) -> int:
    """Move the states that matter out of `reached`, which is emptied. Returns their number."""
    count = 0
    for first in range(patients + 1):
        for successes in range(first + 1):
            row = reached[first, successes]
            for other in range(patients - first + 1):
                if row[other] > NEGLIGIBLE:
                    states.first_patients[count], states.first_successes[count] = first, successes
                    states.second_successes[count], states.probability[count] = other, row[other]
                    count += 1
                row[other] = 0
    return count


class Recursion(NamedTuple):
    plan: TrialPlan
    policy: BoundPolicy
    records: Floats
    truth: Truth

    def run(self, signals: Integers) -> tuple[FinalStates, Floats] | None:
        """The final states, and the probability of each."""
        plan, size = self.plan, len(self.truth.shifts)
        state = by_reference(plan, new_trial(plan), new_single_run(self.policy, 2))
        reached = np.zeros((size + 1,) * 3)
        most = (size + 1) * (size + 2) * (size + 3) // 6
        room = _States._make([*np.zeros((3, most), np.int64), np.ones(most)])
        count, ended = 1, []
        steps = zip([0, *plan.looks], [*plan.looks, None], strict=True)
        for look, (patients, until) in enumerate(steps, -1):
            if signals[STOP]:
                return None
            states = _States._make(column[:count] for column in room)
            verdicts = np.empty((count, 4))
            if not _judge(*state, self.records, look, states, verdicts):
                raise NaNScoreError
            stops = (verdicts[:, 0] > 0) | (until is None)
            first, *successes, probability = (column[stops] for column in states)
            tallies = first, patients - first, *successes
            ended.append(
                np.column_stack([verdicts[stops, :2], *tallies, probability, verdicts[stops, 3]])
            )
            if until is not None:
                going_on = _States._make(column[~stops] for column in states)
                _spread(going_on, verdicts[~stops, 2], *self._block(patients, until), reached)
                count = _collect(reached, until, room)
        table = np.concatenate(ended)
        assert abs(table[:, 6].sum() - 1) < 1e-6
        conclusion, winner, totals = table[:, 0].astype(int), table[:, 1].astype(int), table[:, 4:6]
        unbeaten = np.full((len(table), 2), NONE)
        passed = table[:, 7:].astype(int) * (np.arange(2) != plan.control)
        counts = table[:, 2:4]
        duration = counts.sum(axis=1) * self.truth.interval + self.truth.delay
        per_arm = unbeaten, passed, counts, counts, totals, totals, np.zeros_like(totals)
        return FinalStates(conclusion, winner, np.ones_like(winner), duration, *per_arm), table[
            :, 6
        ]

    def _block(self, start: int, end: int) -> tuple[Floats, Floats, Floats]:
        from scipy import stats  # slow to import

        counts = np.arange(end - start + 1)
        rates = np.clip(self.truth.means + self.truth.shifts[start], 0, 1)
        first, second = (stats.binom.pmf(counts, counts[:, None], rate) for rate in rates)
        return stats.binom.pmf(counts, end - start, 0.5) * 2.0 ** (end - start), first, second
