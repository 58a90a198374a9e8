"""Pending decisions that are kept in memory give what the database would."""

import random

import pytest

import manchot
from manchot.live.sql import log, tail


def play(experiment, clock, seed):
    """Decisions, return visits and rewards, which settle as time passes."""
    chance, ids, answers = random.Random(seed), [], []
    for _ in range(80):
        unit = f"user-{chance.randrange(40)}"
        among = ["a"] if chance.random() < 0.1 else None
        ids += [experiment.decide(unit=unit, among=among).id, experiment.decide().id]
        answers += experiment.reward_many([(chance.choice(ids[-30:]), 1) for _ in range(2)])
        answers += experiment.reward_many([{"unit": unit, "value": 0}] * chance.randrange(2))
        clock.now += chance.random()
    clock.now += 100
    status = experiment.status()
    rows = experiment.log().drop("id").rows()
    return answers, rows, status["settled"], status["arms"][0]


@pytest.mark.parametrize("settings", [{}, {"sticky": True}, {"combine": "sum"}])
def test_any_length_of_tail_gives_what_none_does(timed_store, clock, name, monkeypatch, settings):
    found, start = [], clock.now
    for most in 0, 7, 1_000:
        monkeypatch.setattr(tail, "MAX_ROWS", most)
        clock.now = start
        experiment = timed_store.create(f"{name}-{most}", ["a", "b"], reward_window=5, **settings)
        experiment.change(pause=["b"])
        found.append(play(experiment, clock, 1))
    assert {"recorded", "late"} <= set(found[0][0])
    assert found[0] == found[1] == found[2]


def test_a_reward_reads_no_decision_until_another_process_writes(address, monkeypatch):
    read, rows = [], log._DRAWS.rows
    monkeypatch.setattr(log._DRAWS, "rows", lambda *given: read.extend(given[2]) or rows(*given))
    with manchot.connect(address) as one, manchot.connect(address) as other:
        experiment = one.create("x", ["a", "b"])
        _, first, second = experiment.decide_many(3)  # which wait behind an unrewarded one
        assert experiment.reward(first.id, 1) == "recorded"
        assert experiment.reward(first.id, 1) == "duplicate"
        assert not read
        assert other.experiment("x").reward(second.id, 1) == "recorded"
        experiment.status()
        assert experiment.reward(second.id, 1) == "duplicate"
        assert read == [3, 3]


def test_a_failed_commit_leaves_no_reward_in_memory(address, monkeypatch):
    with manchot.connect(address) as store:
        experiment = store.create("x", ["a", "b"])
        decision = experiment.decide()
        with monkeypatch.context() as patch:
            patch.setattr(store.database, "last_writes", lambda _: 1 / 0)
            with pytest.raises(ZeroDivisionError):
                experiment.reward(decision.id, 1)
        assert experiment.reward(decision.id, 1) == "recorded"


def test_a_forgotten_unit_does_not_stay_in_memory(address):
    with manchot.connect(address) as store:
        experiment = store.create("x", ["a", "b"])
        experiment.decide(unit="someone")
        rows = experiment._tail.rows
        assert rows
        experiment.forget("someone")
        assert not rows


def test_experiments_share_one_limit(address, monkeypatch):
    monkeypatch.setattr(tail, "MAX_ROWS", 10)
    with manchot.connect(address) as store:
        first, second = (store.create(name, ["a", "b"]) for name in "xy")
        oldest = first.decide_many(8)[0]
        second.decide_many(8)
        assert (list(first._tail.rows), len(second._tail.rows)) == ([7, 8], 8)
        assert first.reward(oldest.id, 1) == "recorded"
