"""The compiled walk, against a learner that is asked about one row at a time."""

import json
from typing import ClassVar, NamedTuple

import numpy as np
import polars as pl
import pytest

import manchot
from manchot.engine.contextual import unstored_learner
from manchot.engine.registry import parse_policy
from manchot.engine.rewards import Rewards
from manchot.live.catalogue import encoded_context
from manchot.offpolicy import replay
from manchot.offpolicy.chances import ChanceSums
from manchot.offpolicy.context_records import context_records
from manchot.offpolicy.readers.logs import LogLayout, read_log
from manchot.policies.base.policy import Policy

ROWS, ARMS = 900, list("abcde")


@pytest.fixture(autouse=True)
def _small_batches(monkeypatch):
    monkeypatch.setattr(replay, "_ROWS_AT_ONCE", 200)
    monkeypatch.setattr(replay, "ENTRIES_AT_ONCE", 40)


def awkward_log(as_json):
    """Fields come late, go missing, change their type, and outgrow their columns."""
    random, rows = np.random.default_rng(0), []
    for row in range(ROWS):
        if row % 7 == 0:
            among = random.choice(ARMS, random.integers(1, 5), replace=False).tolist()
        context = {
            "x": None if row % 11 == 3 else random.normal(),
            "town": None if row % 13 == 5 else f"t{random.integers(90)}",
        }
        if as_json:
            context["size"] = "3" if row < 330 or row % 2 else row % 5
            context |= {f"late{row // 100}": [True, False, 0, 1][row % 4]}
            context = {"context": json.dumps(context) if row % 17 else None}
        played = {"arm": str(random.choice(among)), "reward": 4 * random.random() - 1}
        rows.append(played | {"propensity": 1 / len(among), "among": among} | context)
    layout = LogLayout(context=() if as_json else ("x", "town"))
    return read_log(pl.DataFrame(rows), layout, [], with_context=True)[0]


class Weighted(NamedTuple):
    total: float


class ByColumns(Policy):
    """A user's own, whose every score and update depends on every column."""

    contextual: ClassVar[bool] = True
    max_columns: ClassVar[int] = 128

    def fresh_arm(self, now):
        return Weighted(0.0)

    def score(self, block, now):
        mixed = 0.0
        for column in range(block.columns):
            mixed += (column + 1) * block.context[column]
        for cell in range(block.cells):
            block.scores[cell] = (self.arm_at(block, cell, now).total + mixed * (cell + 1)) % 7
        return 0.3

    def update(self, block, now):
        total = self.arm_at(block, block.pulled[0], now).total
        for column in range(block.columns):
            total += (column + 1) * block.context[column] * block.reward[0]
        self.set_arm(block, block.pulled[0], Weighted(total))


def new_learner(log, policy):
    policy = ByColumns() if policy == "own" else parse_policy(policy)
    learner = unstored_learner(policy, Rewards("bounded", log.reward_range))
    learner.start(log.names)
    learner.reseed(1)
    return learner


CASES = [(policy, False) for policy in ("ucb1", "exp3", "auto", "linucb")]
CASES += [("linucb", True), ("squarecb", True), ("own", True)]


@pytest.mark.parametrize(("policy", "as_json"), CASES)
def test_replay_is_the_walk_row_by_row(policy, as_json):
    log = awkward_log(as_json)
    plain, thresholds = new_learner(log, policy), replay.thresholds_of(log, 1)
    by_row, pulls = [], np.zeros(len(ARMS))
    for row, (arm, context) in enumerate(zip(log.arms.tolist(), log.contexts(), strict=True)):
        offered = log.arm_sets.arms[log.arm_sets.entries(log.sets[row])]
        plain.allow(plain.mask([log.names[each] for each in offered]))
        plain.see(context)
        pulls += (chances := plain.chances())
        by_row.append(chances[arm])
        if thresholds[row] < chances[arm]:
            if plain.policy.learns_at_once:
                plain.count(arm)
            plain.learn(arm, log.rewards[row], chances[arm])
    found = replay.replay(ChanceSums(log, 1, None), new_learner(log, policy), np.arange(5), 1)
    assert found.by_row.tolist() == by_row
    assert found.pulls[0] == pytest.approx(pulls, rel=1e-12)
    assert found.rounds == (thresholds < by_row).sum() > 100


@pytest.mark.parametrize(("policy", "as_json"), CASES)
def test_teaching_is_learning_row_by_row(policy, as_json):
    log = awkward_log(as_json)
    plain, taught = new_learner(log, policy), new_learner(log, policy)
    for row, context in enumerate(log.contexts()):
        plain.see(context)
        plain.learn(int(log.arms[row]), log.rewards[row], log.propensities[row])
    replay.teach(log, taught)
    np.testing.assert_equal(taught.state(), plain.state())


@pytest.mark.parametrize("as_json", [False, True])
def test_records_made_together_are_those_made_one_by_one(as_json):
    contexts = awkward_log(as_json).contexts
    assert list(context_records(contexts)) == list(map(encoded_context, contexts()))


@pytest.mark.parametrize(
    "bad", ['{"x": NaN}', '{"x": 1e200}', f'{{"x": {10**400}}}', '{"x": {"y": 1}}', "[1]", "{x"]
)
def test_a_bad_context_is_refused_with_its_row(bad):
    contexts = ['{"x": 1}'] * 250 + [bad] + ['{"x": 2}'] * 49
    log = pl.DataFrame({"arm": list("ab" * 150), "reward": [0, 1, 1] * 100, "context": contexts})
    with pytest.raises(manchot.InputError) as refusal:
        manchot.evaluate(log, "linucb", uniform_log=True)
    assert (refusal.value.row, refusal.value.column) == (251, "context")
