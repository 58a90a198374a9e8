"""Stored catalogues, through SQLite, PostgreSQL and the service."""

import json
import math
import re
import runpy
from collections import Counter

import numpy as np
import pytest
from support import ROOT

import manchot
from manchot.errors import ConflictError, InputError, NotFoundError

ITEMS = {f"i{n}": {"topic": "abc"[n % 3], "words": 100.0 * n} for n in range(6)}


@pytest.fixture
def front(create):
    return create(ITEMS, features=ITEMS, payloads={name: {"title": name} for name in ITEMS})


def arms_of(experiment):
    return {arm["name"]: arm for arm in experiment.status()["arms"]}


def test_a_page_is_logged_slot_by_slot(front):
    page = front.rank(3, context={"segment": "s", "taste": np.array([0.5, 1])}, unit="u")
    lone = front.decide()
    assert [slot.position for slot in (*page, lone)] == [1, 2, 3, 1]
    assert len({slot.arm for slot in page}) == 3
    assert len(page[0]) == 4
    assert [slot.payload for slot in page] == [{"title": slot.arm} for slot in page]
    assert front.reward(page[1].id) == "recorded"
    assert front.reward(page[1].id) == "duplicate"
    log = front.log()
    assert log["id", "arm", "probability"].rows() == [slot[:3] for slot in (*page, lone)]
    assert log["position", "ranking"].rows() == [(1, 1), (2, 1), (3, 1), (1, 4)]
    assert log["reward"].to_list() == [None, 1.0, None, None]
    assert log["context"].to_list() == ['{"segment":"s","taste":[0.5,1.0]}'] * 3 + [None]
    assert json.loads(log["changes"][0]) == {"step": 1, "add": ITEMS, "remove": []}


def test_a_key_gets_its_page_again(front):
    page = front.rank(3, key="k", unit="u")
    front.retire_arm(page[0].arm)
    again = front.rank(3, key="k", unit="u")
    assert [(*s[:3], s.position) for s in again] == [(*s[:3], s.position) for s in page]
    assert all(slot.repeat for slot in again)
    assert front.status()["decisions"] == 3
    for wrong, cause in ({"size": 2, "unit": "u"}, "page of 3"), ({"size": 3}, "another unit"):
        with pytest.raises(ConflictError, match=cause):
            front.rank(key="k", **wrong)


def test_only_what_is_on_offer_is_shown(front):
    front.change(pause=["i0"], retire=["i1"], add=["new"], features={"new": {"v": [1, 2]}})
    assert {s.arm for s in front.rank(5)} == {"i2", "i3", "i4", "i5", "new"}
    assert {s.arm for s in front.rank(2, among=["i0", "i1", "i2", "new"])} == {"i2", "new"}
    brought = {"i0": {}, "i1": None, "i2": {"km": 3}, "ad": {"v": [0.0, 1.0]}}
    assert {s.arm for s in front.rank(2, candidates=brought)} == {"i2", "ad"}
    assert json.loads(front.log()["candidates"][-1]) == brought | {"i1": {}}
    assert json.loads(front.log()["active"][0]) == ["i2", "i3", "i4", "i5", "new"]
    front.change(resume=["i0"], add=["i1", "ad"])
    assert len(front.rank(8)) == 8
    assert arms_of(front)["ad"]["decisions"] == 2


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda e: e.rank(0), "from 1 to 100"),
        (lambda e: e.rank(True), "from 1 to 100"),
        (lambda e: e.rank(7), "only 6"),
        (lambda e: e.rank(1, among=["i7"]), "unknown arm"),
        (lambda e: e.rank(1, among=["i1"], candidates={}), "among"),
        (lambda e: e.rank(1, candidates={}), "none of the eligible"),
        (lambda e: e.rank(1, candidates={"a": {"v": [[1]]}}), "flat list"),
        (lambda e: e.rank(1, {f"f{n}": n for n in range(300)}), "limit is 256"),
        (lambda e: e.change(add=["x"], holdout=0.1), "catalogue"),
        (lambda e: e.change(add=["x"], shares={"i1": {"min": 0.1}}), "catalogue"),
        (lambda e: e.change(add=["x"], public=True), "flag"),
        (lambda e: e.change(add=["x"], sticky=True), "has ranked pages"),
        (lambda e: e.change(add=["x"], policy="thompson"), "has ranked pages"),
        (lambda e: e.change(add=["x"], retire=["y"]), "unknown arm"),
        (lambda e: e.ship("i7"), "unknown arm"),
        (lambda e: e.change(add=["x"], catalogue=False), "has ranked pages"),
        (lambda e: e.change(catalogue=True, sticky=True), "needs separate arms"),
        (lambda e: e.reward_unit("u"), "page of several"),
    ],
)
def test_a_refusal_changes_nothing(front, call, cause):
    front.rank(2, unit="u")
    before = front.status() | {"now": 0}
    with pytest.raises(InputError, match=cause):
        call(front)
    assert front.status() | {"now": 0} == before
    assert {slot.arm for slot in front.rank(6)} == set(ITEMS)


def test_orders_and_refunds_by_unit(create):
    shop = create(ITEMS, features=ITEMS, reward_range=(0, 100), combine="sum")
    first, second, _ = shop.rank(3, unit="u")
    assert shop.reward_unit("u", 30, key="o", arm=second.arm) == "recorded"
    assert shop.reward_unit("u", 30, key="o", arm=second.arm) == "duplicate"
    shop.reward(first.id, 5)
    shop.reward_unit("u", -10, key="back")
    assert shop.log()["reward"].to_list() == [5, 20, None]
    with pytest.raises(NotFoundError, match="no recent decision of 'x'"):
        shop.reward_unit("u", 1, arm="x")


def test_caps_hold_and_a_day_resets_them(timed_store, name, clock):
    caps = {"i0": {"per_day": 3}, "i1": {"total": 4}, "i2": {"total": 0}}
    ads = timed_store.create(name, list(ITEMS), features=ITEMS, caps=caps)

    def shown(pages):
        return Counter(slot.arm for _ in range(pages) for slot in ads.rank(3))

    today = shown(60)
    assert (today["i0"], today["i1"], today["i2"]) == (3, 4, 0)
    assert arms_of(ads)["i0"]["cap"]["reached"] == "per_day"
    with pytest.raises(ConflictError, match="reached their caps"):
        ads.rank(4)
    assert all(json.loads(row[0]).count(row[1]) for row in ads.log()["active", "arm"].rows())
    assert json.loads(ads.log()["active"][-1]) == ["i3", "i4", "i5"]
    ads.change(timezone="Europe/Paris")
    assert shown(10)["i0"] == 0
    clock.now += 86_400
    assert ads.probabilities()["i0"] > 0
    with pytest.raises(ConflictError, match="room for 3"):
        ads.decide_many([{"among": ["i0"]}] * 4)
    ads.change(caps={"i1": {"total": 6}})
    today = shown(60)
    assert (today["i0"], today["i1"], today["i2"]) == (3, 2, 0)


def play(experiment, rates, pages, rng, attention=(1.0, 0.4), clock=None):
    for _ in range(pages):
        page = experiment.rank(len(attention), {"segment": "s"})
        won = [s for s in page if rng.random() < rates[s.arm] * attention[s.position - 1]]
        experiment.reward_many([(slot.id, 1.0) for slot in won])
        if clock:
            clock.now += 1


def test_every_process_has_the_model_that_the_log_gives(address, clock, seeded, monkeypatch):
    monkeypatch.setattr("manchot.live.sql.catalogue.opened.SAVED_EVERY", 40)
    rates, rng = dict.fromkeys(ITEMS, 0.2) | {"i4": 0.8}, np.random.default_rng(0)
    stores = [manchot.connect(address, clock=clock) for _ in range(3)]
    one, other = (
        s.create("front", list(ITEMS), features=ITEMS, reward_window=5) for s in stores[:2]
    )
    for turn in range(40):
        play((one, other)[turn % 2], rates, 10, rng, clock=clock)
    other.add_arm("new", ITEMS["i4"])
    clock.now += 10
    chances = one.probabilities()
    assert max(chances, key=chances.get) in ("i4", "new")
    assert chances == pytest.approx(other.probabilities(), abs=1e-9)
    assert chances == pytest.approx(stores[2].experiment("front").probabilities(), abs=1e-9)
    results = one.results()
    best, second = results["arms"][0], results["catalogue"]["positions"][1]
    assert results["winner"] is None
    assert results["leader"] == best["arm"] == "i4"
    assert abs(best["rate"] - 0.8) < 4 * math.sqrt(0.8 / best["counted"])
    assert 0.25 < second["attention"] < 0.65
    assert second["shown"] == 400
    assert stores[2].summaries()[0]["leader"] == "i4"
    assert one.overview()["rates"]
    for store in stores:
        store.close()


@pytest.mark.parametrize("size", [5, 1_100])
def test_a_summary_names_the_leader_that_the_whole_overview_does(timed_store, clock, size):
    names = [f"i{number}" for number in range(size)]
    front = timed_store.create(f"of-{size}", names, catalogue=True, reward_window=5)

    def leader_after(arm, rewards, showings):
        made = [front.rank(1, candidates={arm: {}})[0] for _ in range(showings)]
        front.reward_many([(slot.id, 1) for slot in made[:rewards]])
        clock.now += 10
        summary, overview = front.summary(), front.overview()
        assert summary == {key: overview[key] for key in summary} | {"catalogue": True}
        return summary["leader"]

    assert leader_after("i1", 9, 9) is None
    assert leader_after("i0", 10, 20) == "i0"
    assert leader_after("never added", 10, 14) == "never added"
    assert leader_after("i1", 1, 1) == "i1"
    front.retire_arm("i1")
    assert leader_after("i2", 1, 1) == "never added"


def test_an_experiment_without_features_relearns_its_log(create):
    plain = create("abcd", payloads={"c": 1}, caps={"d": {"total": 1_000}})
    for arm in "abcd":
        made = plain.decide_many([{"among": [arm]}] * 8)
    for _ in range(3):
        made = plain.decide_many([{"among": [arm]} for arm in "abcd" * 20])
        plain.reward_many([(each.id, 1.0) for each in made if each.arm == "c"])
    plain.change(catalogue=True)
    page = plain.rank(4)
    assert plain.probabilities()["c"] > 0.9
    assert [slot.payload for slot in page if slot.arm == "c"] == [1]
    assert arms_of(plain)["d"]["cap"]["shown_today"] == 69
    assert plain.reward(made[0].id) == "recorded"
    assert len(plain.rank(2)) == 2
    assert plain.log()["position"].null_count() == 272


@pytest.mark.parametrize(
    "settings",
    [
        {"rewards": "normal", "sd": 1},
        {"reward_range": (-1, 1)},
        {"default_reward": 0.5},
        {"rewards": "exponential", "default_reward": 1},
        {"sticky": True},
        {"policy": "thompson"},
    ],
)
def test_features_never_stop_separate_arms(create, settings):
    plain = create(ITEMS, features=ITEMS, **settings)
    assert plain.reward(plain.decide().id, 1.0) == "recorded"
    assert [slot.position for slot in plain.rank(1)] == [1]
    with pytest.raises(ConflictError, match="cannot rank"):
        plain.rank(2)
    with pytest.raises(InputError, match="only in a catalogue"):
        plain.decide(context={"v": [1]})
    assert plain.results()["forecast"] is None


def test_a_bandit_keeps_separate_arms_where_it_must():
    bandit = manchot.Bandit(ITEMS, "auto", features=ITEMS, rewards="normal", sd=1)
    learnt = manchot.Bandit(["a", "b"], "auto")
    for each, reward in (bandit, -2.0), (learnt, 1.0):
        each.update(each.choose(), reward)
        each.add_arm("new", {"topic": "a"})
        assert each.probabilities()["new"] > 0


@pytest.mark.parametrize("change", [{"policy": "linucb"}, {"policy": "ucb1"}, {"sticky": True}])
def test_a_catalogue_that_only_decided_can_go_back(front, change):
    made = front.decide_many([{"context": {"x": 1}}] * 60)
    front.reward_many([(each.id, float(each.arm == "i1")) for each in made[:50]])
    front.change(retire=["i0"], caps={"i2": {"per_day": 500}})
    before = arms_of(front)
    front.change(**change)
    after = arms_of(front)
    for key in "status", "decisions", "settled", "total", "cap":
        assert [arm[key] for arm in after.values()] == [arm[key] for arm in before.values()]
    assert front.reward(made[-1].id) == "recorded"
    assert front.decide().payload
    assert front.results()["counted"] >= 50
    assert front.overview()["catalogue"] is None


def test_forgetting_keeps_what_was_learnt(address, seeded):
    with manchot.connect(address) as store, manchot.connect(address) as other:
        front = store.create("front", list(ITEMS), features=ITEMS)
        for _ in range(12):
            page = front.rank(2, {"age": 31}, unit="u", candidates={n: {"km": 3} for n in ITEMS})
            front.reward(page[0].id)
        assert front.forget("u", rewrite=False) == 24
        log = front.log()
        assert log["unit", "context"].null_count().row(0) == (24, 24)
        assert json.loads(log["candidates"][-1]) == {name: {} for name in ITEMS}
        chances = front.probabilities()
        assert chances == pytest.approx(other.experiment("front").probabilities())
        assert max(chances.values()) > 1.2 / 6


def test_retention_backup_and_delete(address, clock, seeded, tmp_path):
    with manchot.connect(address, clock=clock) as store:
        front = store.create("front", list(ITEMS), features=ITEMS, retention=100)
        rates = dict.fromkeys(ITEMS, 0.1) | {"i4": 0.9}
        play(front, rates, 150, np.random.default_rng(0), clock=clock)
        assert 150 < len(front.log()) < 220
        clock.now += 1_000
        assert front.status()["settled"] == 300
        assert front.log().is_empty()
        store.backup(tmp_path / "copy.db")
        with manchot.connect(tmp_path / "copy.db", clock=clock) as copy:
            chances = copy.experiment("front").probabilities()
        assert chances == pytest.approx(front.probabilities())
        assert chances["i4"] > 0.5
        store.delete("front")
        assert store.create("front", [], features={}).status()["arms"] == []


def test_retired_arms_do_not_count_towards_the_limit(address, monkeypatch):
    for module in "changing", "results.alerts":
        monkeypatch.setattr(f"manchot.live.{module}.MAX_ARMS", 3)
    with manchot.connect(address) as store:
        plain = store.create("plain", ["0", "1", "2"])
        for number in range(3, 8):
            plain.change(add=[str(number)], retire=[str(number - 3)])
        assert plain.decide().arm in "567"
        with pytest.raises(ConflictError, match="not retired"):
            plain.add_arm("x")
        assert [(each["kind"], each["count"]) for each in plain.results()["alerts"]] == [
            ("retired", 5)
        ]
        plain.change(catalogue=True, add=["x"])
        assert {slot.arm for slot in plain.rank(4)} == set("567x")
        assert plain.results()["alerts"] == []


def test_logged_chances_are_true(address, seeded):
    """Each item's inverse chances at a position add up to the number of pages."""
    with manchot.connect(address) as store:
        front = store.create("front", list(ITEMS), features=ITEMS, floor=0.05)
        play(front, dict.fromkeys(ITEMS, 0.1) | {"i4": 0.8}, 400, np.random.default_rng(0))
        log = front.log()
    assert log["probability"].min() >= 0.05
    for _, rows in log.group_by("arm", "position"):
        weights = 1 / rows["probability"].to_numpy()
        assert abs(weights.sum() - 400) < 4 * math.sqrt(400 * 19)
    assert log.group_by("arm", "position").len().height == 12


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_large_offer_is_exported_as_changes(tmp_path, clock, seeded, suffix):
    names = [f"n{number}" for number in range(150)]
    features = {name: {"kind": name[-1], "v": [1.0, len(name)]} for name in names}
    with manchot.connect(tmp_path / "s.db", clock=clock) as store:
        front = store.create(
            "front", names[:120], features=dict(list(features.items())[:120]), floor=0.5
        )
        for turn in range(30):
            front.reward(front.rank(2, {"s": "a"})[0].id)
            new = names[120 + turn]
            front.change(add=[new], features={new: features[new]}, retire=[names[turn]])
        clock.now += 10**7
        log, direct = front.log(), manchot.evaluate(front, "uniform").summary()
        manchot.export(front, path := tmp_path / f"log{suffix}")
    assert log["active"].null_count() == 60
    assert json.loads(log["changes"][2]) == {
        "step": 2,
        "add": {"n120": features["n120"]},
        "remove": ["n0"],
    }
    # Pages were uniform over 120 items, so every weight is 1 only if the offer is read rightly.
    assert manchot.evaluate(path, "uniform").summary()["ips"].unique().to_list() == [
        pytest.approx(0.5)
    ]
    assert direct["ips"].to_list() == [pytest.approx(0.5)]
    trained = manchot.train(path, "auto").bandit
    assert "n149" not in trained.arms
    assert '"kind"' in trained.to_json()
    with pytest.raises(InputError, match="has been deleted"):
        manchot.evaluate(log.filter(log["ranking"] != 5), "uniform")


def test_it_starts_from_a_trained_catalogue(store, name):
    bandit = manchot.Bandit(list(ITEMS), "auto", features=ITEMS, seed=0)
    for _ in range(200):
        for slot in bandit.rank(2):
            bandit.update(slot, float(slot.arm == "i4"))
    bandit.pause_arm("i0")
    front = store.create(name, start=bandit)
    chances = front.probabilities()
    assert chances == pytest.approx(bandit.probabilities(), abs=1e-3)
    assert (chances["i4"] > 0.8, chances["i0"]) == (True, 0)


def test_the_example_learns(seeded, capsys):
    runpy.run_path(str(ROOT / "examples" / "front_page.py"))["main"](1_500)
    rates = re.findall(r"([\d.]+) clicks a page", capsys.readouterr().out)
    assert np.mean(list(map(float, rates[2:]))) > 0.15 + 4 * math.sqrt(0.15 / 900)


def test_commands(cli, tmp_path):
    (table := tmp_path / "items.csv").write_text("arm,topic,words\na,x,10\nb,y,20\nc,x,30\n")

    def run(*arguments):
        done = cli("experiment", *arguments, "--store", str(tmp_path / "s.db"))
        assert done.exit_code == 0, done.stderr
        return done.stdout

    assert "3 items active" in run("create", "front", "--features", str(table))
    run("change", "front", "--features", '{"d": {"v": [1, 2]}}', "--retire", "a")
    asked = "--size", "3", "--context", '{"x": 1}', "--unit", "u", "--json"
    slots = json.loads(run("rank", "front", *asked))["decisions"]
    assert sorted(slot["arm"] for slot in slots) == ["b", "c", "d"]
    assert "Recorded" in run("reward", "front", "--unit", "u", "--arm", "d")
    assert " ad " in run("rank", "front", "--candidates", '{"ad": {}}')
    assert "Attention by position" in run("show", "front")
    assert "a catalogue" in run("summaries")
