"""A change of many arms at once leaves what the same changes do one by one."""

import json

import pytest

from manchot import ConflictError
from manchot.live.changing import changed
from manchot.live.settings import Change, Creation
from manchot.live.state import ExperimentState


def learnt(state):
    return json.loads(state.dump()[0]), state.learner.memory().tolist()


@pytest.mark.parametrize("features", [None, {"e": {"size": 2}, "f": {"size": 9}}])
@pytest.mark.parametrize("policy", ["auto", "exp3", "sliding-window-ucb:window=9", "linucb"])
def test_many_arms_change_as_they_do_one_by_one(policy, features):
    known = features and {"a": {"size": 1}, "b": {"size": 8}}
    creation = Creation(arms=list("abc"), policy=policy, features=known, catalogue=False)
    state = ExperimentState.create(creation, 0.0, ())
    state.see('{"hour": 3}')
    for turn in range(40):
        state.learner.learn(state.learner.pull(True), turn % 3 / 2, 0.5)
    state = singly = changed(state, Change(pause=["c"]), ())
    moves = {"add": "daef", "resume": "c", "pause": "ad", "retire": "be"}
    for move, arms in moves.items():
        for arm in arms:
            own = {arm: features[arm]} if move == "add" and arm in (features or ()) else None
            singly = changed(singly, Change(**{move: [arm]}, features=own), ())
    at_once = Change(**{move: list(arms) for move, arms in moves.items()}, features=features)
    assert learnt(changed(state, at_once, ())) == learnt(singly)
    assert singly.learner.statuses == ["paused", "retired", "active", "paused", "retired", "active"]
    with pytest.raises(ConflictError, match="at least one arm must stay active"):
        changed(state, Change(retire=["a", "b"]), ())
