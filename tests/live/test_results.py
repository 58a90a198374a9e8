import functools
import json
import threading
from dataclasses import replace

import numpy as np
import pytest
import sqlalchemy as sql
from support.verdicts import EARN, EQUAL, LEARN, Site, watch_store

from manchot.live.outages import surprising_gap
from manchot.live.results.traffic import MAX_PERIODS, MAX_SERIES, shares_over_time
from manchot.live.sql import schema
from manchot.live.sql.results.snapshots import TrafficSnapshots
from manchot.live.sql.store import SqlStore

DAY = 86_400


class World:
    """A store whose clock moves only when told to."""

    def __init__(self, address):
        self.address, self.now, self.rng = address, 1e9, np.random.default_rng(0)
        self.store = self.connect()

    def connect(self):
        return SqlStore(self.address, clock=lambda: self.now)

    def visit(self, experiment, requests, reward, wait=601):
        """`reward` takes an arm, and gives None for no reward."""
        values = [(made.id, reward(made.arm)) for made in experiment.decide_many(requests)]
        experiment.reward_many([pair for pair in values if pair[1] is not None])
        self.now += wait

    def clicks(self, **rates):
        return lambda arm: 1 if self.rng.random() < rates[arm] else None

    def execute(self, statement):
        with self.store.database.write() as connection:
            result = connection.execute(statement)
            return result.all() if result.returns_rows else None


@pytest.fixture
def world(tmp_path, seeded):
    world = World(tmp_path / "store.db")
    with world.store:
        yield world


@pytest.fixture
def either_world(address, seeded):
    """On each kind of database."""
    world = World(address)
    with world.store:
        yield world


def seen(experiment):
    return json.loads(json.dumps(experiment.overview(), allow_nan=False))


def warned(experiment):
    return [alert["kind"] for alert in experiment.results()["alerts"]]


def figures_of(results):
    """Those that do not depend on the centres, which are fixed when a decision is first counted."""
    return [arm[name] for arm in results["arms"] for name in ("counted", "rate", "lift")]


@pytest.mark.parametrize(
    ("settings", "poor", "good"),
    [
        ({}, 0, 1),
        ({"rewards": "bernoulli"}, 0, 1),
        ({"default_reward": 1}, 0, 1),
        ({"reward_range": (-10, 90)}, -2.5, 40),
        ({"reward_range": (1e9, 1e9 + 1), "default_reward": 1e9}, 1e9 + 0.1, 1e9 + 0.9),
        ({"rewards": "normal", "sd": 2}, -5, -1),
        ({"rewards": "poisson"}, 2, 7),
        ({"rewards": "exponential", "default_reward": 1}, 10, 70),
    ],
)
def test_each_kind_of_reward_is_shown_in_its_own_units(world, settings, poor, good):
    experiment = world.store.create("e", ["poor", "good"], "uniform", **settings)
    empty = seen(experiment)
    assert (empty["winner"], empty["gain"], empty["traffic"], empty["alerts"]) == (*[None] * 3, [])
    world.visit(experiment, 600, {"poor": poor, "good": good}.get)
    assert experiment.results()["winner"] == "good"
    experiment.add_arm("new")
    first, second, new = (figures := seen(experiment))["arms"]
    assert [first["rate"], second["rate"]] == pytest.approx([poor, good], abs=1e-6)
    assert first["low"] <= poor <= first["high"] < second["low"] <= good <= second["high"]
    assert second["best"] == second["probability_best"] > 0.999
    assert second["lift"] == (pytest.approx((good - poor) / abs(poor), rel=1e-5) if poor else None)
    assert (new["low"], new["high"], new["best"], new["lift"]) == (None,) * 4
    assert figures["clicks"] == (good == 1)
    assert figures["gain"]["low"] < figures["gain"]["estimate"] == 0 < figures["gain"]["high"]
    assert figures["winner"] is None
    assert "“new” has not been tried" in figures["sentence"]


def test_every_way_of_asking_gives_the_same_results(cli, place, store, name):
    experiment = store.create(name, ["a", "b"], "uniform", control="b")
    rewards = [(d.id, 0.75 if d.arm == "a" else 0.5) for d in experiment.decide_many(1_000)]
    experiment.reward_many(rewards)
    results, shown = experiment.results(), cli.json(f"experiment show {name} --store", place)
    assert (results["winner"], [arm["lift"] for arm in results["arms"]]) == ("a", [0.5, 0])
    assert results["sentence"].startswith("“a” is the winner: it does about 50% better than “b” (")
    assert results["sentence"] in cli(f"experiment show {name} --store", place).stdout
    for own, joined in zip(results.pop("arms"), shown["arms"], strict=True):
        assert own.items() <= joined.items()
    assert results.pop("gain") == shown["gain"]["estimate"]
    assert results.items() <= shown.items()


def test_an_arm_that_joins_on_a_good_day_does_not_look_better(world):
    experiment = world.store.create("e", ["old", "other"], "uniform")
    for _ in range(6):
        world.visit(experiment, 1_000, world.clicks(old=0.1, other=0.05))
    experiment.add_arm("new")
    for _ in range(6):
        world.visit(experiment, 1_000, world.clicks(old=0.4, other=0.2, new=0.3))
    old, _, new = (figures := seen(experiment))["arms"]
    assert new["total"] / new["settled"] > old["total"] / old["settled"]
    assert figures["winner"] == "old"
    assert new["lift_low"] < -0.25 < new["lift_high"] < 0
    assert new["low"] < 0.75 * old["rate"] < new["high"]
    assert new["rate"] < old["rate"]


def test_the_gain_counts_what_choosing_by_context_earned(world):
    experiment, matched = world.store.create("e", ["a", "b"], "linucb", floor=0.2), 0
    for _ in range(20):
        likes = world.rng.choice(["a", "b"], 300).tolist()
        made = experiment.decide_many([{"context": {"likes": arm}} for arm in likes])
        fits = np.array([each.arm for each in made]) == likes
        paid = world.rng.random(300) < np.where(fits, 0.5, 0.1)
        experiment.reward_many([(each.id, int(r)) for each, r in zip(made, paid, strict=True)])
        world.now, matched = world.now + 601, matched + fits.sum()
    error = (6_000 * 0.16) ** 0.5  # of Σ g x, whose terms have the variance 0.16 at these chances
    assert experiment.results()["gain"] == pytest.approx((matched - 3_000) * 0.4, abs=3.5 * error)


def test_the_gain_is_what_the_shares_earned(world):
    experiment = world.store.create("e", ["a", "b"], "thompson", floor=0.2)
    for _ in range(20):
        world.visit(experiment, 300, world.clicks(a=0.1, b=0.5))
    figures = seen(experiment)
    truth, gain = (figures["arms"][1]["decisions"] - 3_000) * 0.4, figures["gain"]
    assert 0 < gain["low"] < truth < gain["high"]
    assert gain["estimate"] == pytest.approx(truth, abs=(gain["high"] - gain["low"]) / 2)
    assert gain["relative"] == pytest.approx(truth / 1_800, abs=0.1)
    experiment.change(floor=0)
    assert experiment.results()["gain"] is None


@pytest.mark.parametrize("arms", [3, 20])
def test_rewards_for_counted_decisions_are_put_right(either_world, arms):
    world, names = either_world, [str(arm) for arm in range(arms)]
    experiment = world.store.create("e", names[:-1], "uniform", reward_window=30 * DAY)
    made = experiment.decide_many([{}, {"among": names[:2]}, {}] * 300)
    experiment.add_arm(names[-1])
    made += experiment.decide_many(600)
    world.now += 2 * DAY
    assert experiment.results()["counted"] == 1_500
    paid = [one for one in made if world.rng.random() < 0.7]
    for part in paid[::2], paid[1::2]:
        experiment.reward_many([(one.id, 1) for one in part])
        results = experiment.results()
    log = experiment.log()
    others = log.filter(log["among"].is_null() & (log["number"] > 900))
    with world.connect() as other:
        assert other.experiment("e").results() == results
    assert world.execute(sql.select(schema.evidence.c.counted)) == [(1_500,)]

    world.now += 30 * DAY
    world.execute(schema.evidence.delete())
    assert figures_of(results) == pytest.approx(figures_of(experiment.results()))
    rates = [others.filter(arm=arm)["reward"].fill_null(0).mean() for arm in (names[0], names[-1])]
    assert results["arms"][-1]["lift"] == pytest.approx(rates[1] / rates[0] - 1)


def test_a_look_reads_only_what_is_new(world):
    experiment = world.store.create("e", ["a", "b"], "uniform")
    for _ in range(2):
        world.visit(experiment, 1_000, world.clicks(a=0.1, b=0.3))
    experiment.settle()
    experiment.count_evidence()
    before = experiment.results()
    world.execute(schema.decisions.delete().where(schema.decisions.c.number.between(2, 2_000)))
    assert experiment.results() == before
    world.visit(experiment, 10, {}.get)
    assert experiment.results()["counted"] == 2_010


def test_processes_that_look_while_rewards_come_count_each_once(either_world):
    world, done = either_world, threading.Event()
    experiment = world.store.create("e", ["a", "b"], "uniform", reward_window=30 * DAY)

    def look():
        with world.connect() as store:
            while not done.wait(0.001):
                store.experiment("e").results()

    lookers, earlier = [threading.Thread(target=look) for _ in range(2)], []
    for looker in lookers:
        looker.start()
    try:
        for _ in range(12):
            made = experiment.decide_many(500)
            world.now += 5 * DAY
            experiment.reward_many([(one.id, 1) for one in made[::3] + earlier[1::3]])
            earlier = made
    finally:
        done.set()
        for looker in lookers:
            looker.join()
    world.now += 30 * DAY
    for arm in seen(experiment)["arms"]:
        assert arm["rate"] == pytest.approx(arm["received"] / arm["decisions"])


def test_quick_rewards_bring_a_verdict_in_minutes_despite_a_long_window(world):
    experiment = world.store.create("e", ["a", "b"], "uniform", reward_window=30 * DAY)
    experiment.decide_many(3)
    first = experiment.results()
    assert (first["verdict_from"], first["counted"]) == (1e9 + DAY, 0)
    assert "a verdict can first come at 2001-09-10 01:47 UTC" in first["sentence"]
    for _ in range(12):
        world.visit(experiment, 100, world.clicks(a=0.05, b=0.3), wait=5)
    assert (experiment.results()["winner"], experiment.results()["verdict_from"]) == ("b", None)


def test_an_arm_whose_rewards_are_slow_is_waited_for(world):
    experiment = world.store.create("e", ["quick", "slow"], "uniform", reward_window=30 * DAY)
    made = experiment.decide_many(1_000)
    paying = {arm: [(d.id, 1) for d in made[::2] if d.arm == arm] for arm in ("quick", "slow")}
    experiment.reward_many(paying["quick"])
    world.now += 3_600
    assert "“slow” has had no reward" in experiment.results()["sentence"]
    experiment.reward_many(paying["slow"][:3])
    world.now += 600
    assert (experiment.results()["winner"], experiment.results()["verdict_from"]) == (
        None,
        1e9 + 8_192,
    )


def test_a_winner_is_withdrawn_when_rewards_turn_out_slower(world):
    experiment = world.store.create("e", ["a", "b"], "uniform", reward_window=30 * DAY)
    made = experiment.decide_many(1_000)
    paying = {arm: [(d.id, 1) for d in made[::2] if d.arm == arm] for arm in "ab"}
    experiment.reward_many(paying["a"] + paying["b"][:5])
    world.now += 1_000
    assert experiment.results()["winner"] == "a"
    experiment.reward_many(paying["b"][5:10])
    assert (experiment.results()["winner"], experiment.results()["verdict_from"]) == (
        None,
        1e9 + 2_048,
    )


def test_rows_without_chances_are_judged_by_their_realised_shares(either_world):
    world = either_world
    experiment = world.store.create("e", ["old", "other"], "uniform", reward_window=30 * DAY)
    world.visit(experiment, 990, world.clicks(old=0.1, other=0.1))
    experiment.add_arm("new")
    for among in None, ["old", "new"]:
        world.visit(
            experiment, [{"among": among}] * 1_000, world.clicks(old=0.7, other=0.3, new=0.5)
        )
    pending = experiment.decide_many(10)
    state = json.loads(world.execute(sql.select(schema.experiments.c.state))[0][0])
    state["progress"] |= {"chances_from": None, "rewards": 0}
    world.execute(schema.experiments.update().values(state=json.dumps(state), stamp=1))
    world.execute(schema.decisions.update().values(chances=None))
    world.execute(schema.rewards.delete())
    world.now += 2 * DAY
    results = experiment.results()
    new = results["arms"][2]
    assert (results["winner"], results["counted"]) == ("old", 3_000)
    assert new["lift_low"] < 0.5 / 0.7 - 1 < new["lift_high"] < 0
    assert results["gain_low"] < 0 < results["gain_high"] < 10

    experiment.reward_many([(one.id, 1) for one in pending])
    world.visit(experiment, 100, {}.get, wait=40 * DAY)
    corrected = experiment.results()
    world.execute(schema.evidence.delete())
    assert figures_of(corrected) == pytest.approx(figures_of(experiment.results()))


def test_traffic_follows_changes_of_arms(world):
    experiment = world.store.create("e", ["old"], "uniform")
    for _ in range(3):
        world.visit(experiment, 100, {}.get)
    experiment.change(add=["new"], pause=["old"])
    for _ in range(2):
        world.visit(experiment, 100, {}.get)
    assert seen(experiment)["traffic"] == {
        "times": [1e9 + 601 * step for step in range(5)],
        "series": [{"arm": 0, "shares": [1, 1, 0, 0]}, {"arm": 1, "shares": [0, 0, 1, 1]}],
    }


def test_traffic_stays_small_with_many_arms_and_a_long_history():
    weights = np.array([1] * 99 + [101])
    events = [
        {"time": t, "decisions": 200 * t, "detail": {"decisions": (weights * t).tolist()}}
        for t in range(1, 2001)
    ]
    arms = [{"decisions": made} for made in events[-1]["detail"]["decisions"]]
    status = {"arms": arms, "decisions": 400_000, "last_decision": 2000}
    traffic = shares_over_time(status, events)
    shares = {series["arm"]: series["shares"] for series in traffic["series"]}
    assert MAX_PERIODS / 2 < len(shares[99]) <= MAX_PERIODS
    assert len(shares) == MAX_SERIES
    assert shares[99] == pytest.approx([101 / 200] * len(shares[99]))
    assert np.sum(list(shares.values()), axis=0) == pytest.approx(1)


def test_the_history_is_a_thinned_copy_of_the_events_that_keeps_up(world):
    world.visit(world.store.create("other", ["x"]), 5, {}.get)
    experiment, history = (
        world.store.create("e", ["a", "b"]),
        TrafficSnapshots(world.store.database, 2),
    )
    assert history.snapshots() == []
    for step in range(400):
        world.visit(experiment, 1, {}.get, wait=1.02**step)
        if step % 100 == 99:
            kept = [(one["time"], one["detail"]) for one in history.snapshots()]
            whole = [(one["time"], one["detail"]) for one in experiment.events()[1:]]
            assert all(snapshot in whole for snapshot in kept)
            assert (kept[0], kept[-20:]) == (whole[0], whole[-20:])
    assert len(kept) < len(whole) / 2


def is_silent(rewards, before, gap):
    return gap >= surprising_gap(rewards, rewards / before)


@pytest.mark.parametrize("rate", [0.0002, 0.01, 0.3])
def test_ordinary_gaps_raise_no_alarm_and_a_break_does(rate):
    rng = np.random.default_rng(3)
    for _ in range(20):
        gaps = rng.geometric(rate, 300)
        ends = gaps.cumsum()
        assert not any(is_silent(k, ends[k - 1], gaps[k] - 1) for k in range(1, 300))
        assert is_silent(300, ends[-1], round(35 / rate))


@pytest.mark.parametrize(("window", "wait"), [(600, 601), (7 * 86_400, 3_601)])
def test_the_alarm_waits_for_slow_rewards_and_ends_when_they_return(world, window, wait):
    experiment = world.store.create("e", ["a", "b"], reward_window=window)
    world.visit(experiment, 500, lambda _: 1 if world.rng.random() < 0.2 else None, wait=86_400)
    assert warned(experiment) == []  # a day without visitors
    world.visit(experiment, 1000, {}.get, wait=60)
    assert warned(experiment) == []
    world.now += wait
    world.visit(experiment, 1, {}.get, wait=0)
    assert warned(experiment) == ["silent"]
    world.visit(experiment, 1, lambda _: 1)
    assert warned(experiment) == ["outage"]


def test_an_outage_leaves_the_verdict_right_and_stays_on_record(either_world):
    world = either_world
    experiment = world.store.create("e", ["a", "b"], "thompson", floor=0.25)
    for is_down in [False] * 4 + [True] * 20 + [False] * 6:
        world.visit(experiment, 200, {}.get if is_down else world.clicks(a=0.1, b=0.4))
        assert experiment.results()["winner"] != "a"
    results = experiment.results()
    (outage,) = results["alerts"]
    assert (outage["start"], outage["end"]) == (1e9 + 3 * 601, 1e9 + 24 * 601)
    assert "from 2001-09-09 02:16 UTC to 2001-09-09 05:47 UTC" in outage["message"]
    assert results["winner"] == "b"
    assert results["arms"][1]["lift_low"] < 3 < results["arms"][1]["lift_high"]


def test_a_nightly_batch_of_rewards_is_no_outage_until_nights_are_missed(world):
    experiment = world.store.create("e", ["a", "b"], "uniform", reward_window=30 * DAY)
    for days in [1] * 5 + [4]:
        assert days == 1 or warned(experiment) == []
        made = experiment.decide_many(200 * days)
        world.now += days * DAY
        experiment.reward_many([(one.id, 1) for one in made[::2]])
    assert [alert["end"] - alert["start"] for alert in experiment.results()["alerts"]] == [4 * DAY]


def test_pausing_the_arm_that_earned_the_rewards_raises_no_alarm(world):
    experiment = world.store.create("e", ["good", "poor"], "uniform")
    world.visit(experiment, 1000, {"good": 1}.get)
    experiment.pause_arm("good")
    world.visit(experiment, 200, {}.get)
    assert warned(experiment) == []


def test_rewards_that_never_came_differ_from_those_that_come_late(world):
    experiment = world.store.create("e", ["a", "b"], reward_window=600)
    made = experiment.decide_many(1000)
    world.now += 601
    assert warned(experiment) == ["none"]
    experiment.reward_many([(decision.id, 1) for decision in made[:20]])
    assert warned(experiment) == ["late"]


def test_clipped_rewards_are_counted_in_an_alert(world):
    experiment = world.store.create("e", ["a", "b"], "uniform", reward_range=(0, 100))
    experiment.reward_many(
        zip([d.id for d in experiment.decide_many(3)], (5, 250, 101), strict=True)
    )
    assert [(a["kind"], a["count"]) for a in experiment.results()["alerts"]] == [("clipped", 2)]


def test_arms_are_compared_among_the_visitors_who_may_see_both(world):
    experiment = world.store.create("offers", ["plain", "members"], "uniform")
    for _ in range(2):
        world.visit(experiment, 1_000, world.clicks(plain=0.6, members=0.4))
        world.visit(experiment, [{"among": ["plain"]}] * 1_000, world.clicks(plain=0.05))
    plain, members = (figures := seen(experiment))["arms"]
    assert plain["total"] / plain["settled"] < members["total"] / members["settled"]
    assert plain["rate"] > members["rate"]
    assert members["lift_low"] < -1 / 3 < members["lift_high"]
    assert figures["winner"] == "plain"
    assert "among visitors who could be shown either" in figures["sentence"]


def test_arms_that_never_met_are_not_compared(world):
    experiment = world.store.create("e", ["a", "b"], "uniform")
    for arm, count in ("a", 600), ("b", 400):
        world.visit(experiment, [{"among": [arm]}] * count, {"b": 1, "a": 0}.get)
    results = experiment.results()
    _, b = results["arms"]
    assert (results["winner"], results["gain"], b["lift"], b["probability_best"]) == (None,) * 4
    assert (b["rate"], b["comparable"]) == (1, False)


def test_a_contextual_policy_that_sends_keen_visitors_one_way_names_no_winner(world):
    experiment = world.store.create("e", ["a", "b"], "linucb", floor=0.1)
    requests = [{"context": {"keen": keen}} for keen in ("yes", "no")] * 100
    # Only the first rounds differ, which teaches the policy to part the two kinds of visitor.
    for lesson in [0.1] * 2 + [0] * 15:
        pairs = zip(requests, experiment.decide_many(requests), strict=True)
        keen = [(made, request["context"]["keen"] == "yes") for request, made in pairs]
        experiment.reward_many(
            [(d.id, 0.2 + 0.6 * k + lesson * (k == (d.arm == "a"))) for d, k in keen]
        )
    a, b = (figures := seen(experiment))["arms"]
    assert a["total"] / a["settled"] > 1.5 * b["total"] / b["settled"]
    assert figures["winner"] is None
    assert b["lift_low"] < 0 < b["lift_high"]


@pytest.mark.parametrize(
    ("settings", "advice"),
    [({}, "the goal “learn” would"), ({"goal": "learn"}, None), ({"policy": "uniform"}, None)],
)
def test_the_sentence_points_to_learning_when_that_would_help(world, settings, advice):
    experiment = world.store.create("e", ["a", "b"], **settings)
    world.visit(experiment, 200, world.clicks(a=0.3, b=0.3))
    sentence = experiment.results()["sentence"]
    assert sentence.startswith("No winner yet")
    assert advice in sentence if advice else "learn" not in sentence


@pytest.mark.usefixtures("seeded")
def test_a_store_finds_the_best_arm_and_no_winner_among_equals(tmp_path):
    path, short = tmp_path / "store.db", {"steps": 60, "visitors": 50, "joins": 20}
    for site in list(EQUAL.values())[1:4]:
        run = watch_store(replace(site, **short), EARN, 0, path)
        assert (run.wrong_winner, run.lift_missed) == (False, False)
    site = Site((0.03, 0.05, 0.08), visitors=500, steps=30, seconds=10, delays=3)
    assert watch_store(site, LEARN, 0, path, stop=True).visitors <= 15_000


def test_the_widest_range_still_gives_intervals(world):
    experiment = world.store.create("e", ["a", "b"], "uniform", reward_range=(-1e15, 1e15))
    world.visit(experiment, 600, {"a": -1e15, "b": 1e15}.get)
    a, b = (figures := seen(experiment))["arms"]
    assert (figures["winner"], a["high"] < 0 < b["low"]) == ("b", True)


def test_the_sentence_tells_apart_long_names_that_differ_at_the_end(world):
    old, new = (f"{'A very long headline, ' * 5}number {k}" for k in (1, 2))
    experiment = world.store.create("e", [old, new], "uniform")
    made = experiment.decide_many(1_000)
    experiment.reward_many([(d.id, 0.9 if d.arm == new else 0.3) for d in made])
    sentence = experiment.results()["sentence"]
    assert sentence.startswith(f"“{new}” is the winner")
    assert f"better than “{old}”" in sentence


def test_a_look_that_keeps_its_evidence_gives_what_a_new_process_reads(either_world):
    """Each step changes one thing that the evidence depends on, and some only the time."""
    world = either_world
    experiment = world.store.create("e", list("abc"), holdout=0.2, combine="sum", sticky=True)
    made = []

    def decide():
        made.append(experiment.decide(unit=world.rng.integers(3).item()))
        made.extend(experiment.decide_many(60))

    def reward():
        some = world.rng.choice(len(made), 15)
        experiment.reward_many([(made[at].id, 0.5) for at in some])

    def wait(seconds):
        return lambda: setattr(world, "now", world.now + seconds)

    steps = [decide, wait(5), reward, reward, wait(3), decide, wait(9), wait(40), reward, decide]
    changes = {"control": "b"}, {"add": ["d"]}, {"retire": ["a"]}, {"reward_window": 50}
    for change in changes:
        for step in *steps, functools.partial(experiment.change, **change), wait(DAY), wait(-20):
            step()
            with world.connect() as other:
                assert experiment.results() == other.experiment("e").results()
