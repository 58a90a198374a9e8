"""Orders and refunds that add up, their keys, and rewards by unit."""

import itertools
import math
from collections import Counter

import numpy as np
import pytest

from manchot import ConflictError, InputError, NotFoundError
from manchot.inference.strata import running
from manchot.live.http_connections import Connections
from manchot.live.sql.results import evidence

SHOP = {"combine": "sum", "reward_range": (0, 500)}


def total(experiment, figure="total"):
    return sum(arm[figure] for arm in experiment.status()["arms"])


@pytest.mark.parametrize(
    ("values", "counted", "sent"),
    [([400, 300, -250], 450, None), ([0.1, 0.2, -0.3], 0, None), ([700, -50, 1], 500, 651)],
)
def test_the_range_bounds_the_sum_in_any_order(create, values, counted, sent):
    shop, orders = create(**SHOP), list(itertools.permutations(values))
    for decision, order in zip(shop.decide_many(len(orders)), orders, strict=True):
        assert [shop.reward(decision.id, value) for value in order] == ["recorded"] * 3
    assert set(shop.log()["reward", "sent_reward"].rows()) == {(counted, sent)}
    assert total(shop) == pytest.approx(6 * counted, abs=1e-9)
    assert total(shop, "clipped") == 6 * (sent is not None)


def test_a_key_counts_once_for_its_unit(create):
    shop = create(**SHOP)
    first, other = shop.decide("u"), shop.decide("v")
    assert shop.reward_unit("u", 30, key="order-7") == "recorded"
    second = shop.decide("u")
    again = [{"unit": "u"}, {"decision_id": first.id}, {"decision_id": second.id}]
    again += [{"decision_id": other.id}] * 2
    answers = shop.reward_many([each | {"value": 30, "key": "order-7"} for each in again])
    assert answers == ["duplicate"] * 3 + ["recorded", "duplicate"]
    with pytest.raises(ConflictError, match=r"item 2.*already used for the value 30"):
        shop.reward_many([(second.id, 5), {"unit": "u", "value": -30, "key": "order-7"}])
    assert shop.log()["reward"].to_list() == [30, 30, None]


def test_a_refund_by_unit_and_its_order_find_each_other(create):
    shop = create(**SHOP)
    for amount in 40, 90, None:
        shop.decide("u")
        if amount:
            shop.reward_unit("u", amount)
    shop.decide("early")
    shop.reward_many({"unit": u, "value": v} for u, v in [("u", -40), ("u", -10), ("early", -20)])
    shop.decide("early")
    shop.reward_unit("early", 50)
    assert shop.log()["reward"].to_list() == [0, 80, None, 30, None]


def test_refunds_by_unit_leave_nothing_in_whatever_order_they_match(create):
    shop = create(**SHOP)
    for amounts in (20, 10), (35.5,):
        shop.decide("u")
        shop.reward_many({"unit": "u", "value": amount} for amount in amounts)
    for amount, left in (10, 55.5), (35.5, 20), (20, 0):
        answers = [shop.reward_unit("u", -amount, key=str(amount)) for _ in range(2)]
        assert (answers, shop.log()["reward"].sum()) == (["recorded", "duplicate"], left)


def test_a_visitors_old_order_of_the_same_amount_makes_no_refund_late(timed_store, name, clock):
    shop = timed_store.create(name, ["a"], sticky=True, reward_window=100, **SHOP)
    for amounts in (20,), (20, 5):
        clock.now += 200
        shop.decide("u")
        shop.reward_many({"unit": "u", "value": amount} for amount in amounts)
    assert [shop.reward_unit("u", -20) for _ in range(2)] == ["recorded", "late"]
    assert shop.log()["reward"].to_list() == [25]


def test_a_unit_that_is_unknown_closed_or_rewarded(timed_store, name, clock):
    clicks = timed_store.create(name, ["a", "b"], reward_window=100)
    clicks.decide(17)
    clicks.change(reward_window=10)
    clicks.decide_many([{"unit": 17}, {"unit": "closed"}])
    clock.now += 50
    with pytest.raises(NotFoundError, match="'nobody' has had no decision"):
        clicks.reward_unit("nobody")
    rewards = [{"unit": unit} for unit in ("nobody", "closed", "17", 17)]
    assert clicks.reward_many(rewards) == ["unknown", "late", "recorded", "duplicate"]
    assert clicks.log()["reward", "late_reward"].rows() == [(1, None), (0, None), (0, 1)]


def test_what_no_sum_could_hold_is_refused(create):
    shop, clicks = create(**SHOP), create(combine="sum")
    for value in math.nan, -math.inf, "-3":
        with pytest.raises(InputError, match="value"):
            shop.reward(shop.decide().id, value)
    with pytest.raises(InputError, match="reward_range"):
        clicks.reward(clicks.decide().id, -30)
    with pytest.raises(InputError, match="cannot be given with"):
        shop.reward(shop.decide("u").id, unit="u")


@pytest.mark.parametrize("place", ["http"], indirect=True)
def test_the_clients_own_retry_counts_once(create, monkeypatch):
    shop = create(**SHOP)
    decision, send, turns = shop.decide("u"), Connections.exchange, itertools.count()

    def lose_every_other_answer(*given, **named):
        answer = send(*given, **named)
        if next(turns) % 2 == 0:
            raise ConnectionResetError("lost")
        return answer

    with monkeypatch.context() as patch:
        patch.setattr(Connections, "exchange", lose_every_other_answer)
        assert shop.reward_many([(decision.id, 5)] * 2) == ["recorded"] * 2
        assert shop.reward_unit("u", 7) == "recorded"
    assert total(shop) == 17


def test_a_policy_that_waits_learns_the_whole_sum(timed_store, name, clock):
    shop = timed_store.create(name, ["a"], "thompson", reward_window=60, **SHOP)
    decision = shop.decide()
    shop.reward(decision.id, 100)
    assert shop.status()["settled"] == 0
    shop.reward(decision.id, -40)
    clock.now += 60
    assert [shop.reward(decision.id, 5, key="k") for _ in range(2)] == ["late"] * 2
    assert (total(shop), shop.log()["late_reward"][0]) == (60, 5)


def test_corrections_equal_a_recomputation(timed_store, name, clock, monkeypatch):
    monkeypatch.setattr(evidence, "SAVED_EVERY", 1)
    shop, made, sums = timed_store.create(name, ["a", "b"], **SHOP), [], Counter()
    luck = np.random.default_rng(1)
    for _ in range(12):
        made += shop.decide_many(60)
        for at, value in zip(
            luck.integers(len(made), size=50), luck.integers(-200, 400, 50), strict=True
        ):
            amount = -sums[at] if luck.random() < 0.3 else int(value)
            sums[at] += amount
            shop.reward(made[at].id, amount)
        clock.now += 3
        shop.results()
    clock.now += 1e5
    final = np.clip([sums[at] for at in range(len(made))], 0, 500)
    corrected = shop.results()
    assert corrected["counted"] == len(made)
    assert evidence.saved_steps(timed_store.database, shop._number) == len(made) + 600

    def check_the_policy():
        records = shop._state.learner.state()["memory"][running.HEADER :].reshape(2, -1)
        for arm, record in zip(shop.status()["arms"], records, strict=True):
            own = final[[decision.arm == arm["name"] for decision in made]]
            assert (arm["total"], arm["squares"]) == (own.sum(), (own**2).sum())
            assert record[running.EVENTS : running.AMOUNTS].sum() == np.count_nonzero(own)
            assert record[running.AMOUNTS : running.SQUARES].sum() == pytest.approx(own.sum() / 500)
            assert record[running.SQUARES] == pytest.approx((own**2).sum() / 500**2)

    check_the_policy()
    memory = shop._state.learner.state()["memory"]
    starts = memory[running.STARTS :][: int(memory[running.STRATA])].astype(int)
    events = memory[running.HEADER :].reshape(2, -1)[:, running.EVENTS :][:, : len(starts)]
    assert events.sum(axis=0).tolist() == np.add.reduceat(1 * (final > 0), starts).tolist()
    with timed_store.database.write() as connection:
        connection.exec_driver_sql(
            f"DELETE FROM manchot_evidence WHERE experiment = {shop._number}"
        )
    for kept, fresh in zip(corrected["arms"], shop.results()["arms"], strict=True):
        assert kept["lift"] == pytest.approx(fresh["lift"])
    shop.change(policy="ucb1")
    shop.change(policy="auto")
    check_the_policy()
