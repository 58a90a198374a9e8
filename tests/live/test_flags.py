"""Offers and their showings, on a store whose clock the tests move."""

import itertools
import math
import secrets
import time

import numpy as np
import pytest
from support import assert_agrees

from manchot import ConflictError, InputError, NotFoundError
from manchot.live.flags.contexts import for_a_policy
from manchot.live.flags.evaluation import FlagRequest
from manchot.live.flags.offers import Offers
from manchot.live.sql.flags import AllFlags
from manchot.live.sql.store import SqlStore


class Site:
    """An application with one flag."""

    def __init__(self, store, name, arms="abc", *policy, **settings):
        self.experiment = store.create(name, list(arms), *policy, public=True, **settings)
        self.flags, self.name = AllFlags(store), name

    def offer(self, unit, **attributes):
        return self.flags.evaluate(str(unit), attributes, True, time.monotonic())[self.name]

    def offers(self, units):
        return {unit: self.offer(unit) for unit in units}

    def report(self, offers):
        """All in one commit. An offer of None stands for a single evaluation."""
        calls = [[FlagRequest(unit, offer=each and each.offer)] for unit, each in offers.items()]
        answers = self.experiment.serve(calls)
        return [each if isinstance(each, Exception) else each[0] for each in answers]

    def show(self, unit, offer=None):
        return self.report({unit: offer})[0]


@pytest.fixture(autouse=True)
def _fixed_luck(monkeypatch):
    count = itertools.count(1)
    monkeypatch.setattr(secrets, "token_hex", lambda size: f"{next(count):0{2 * size}x}")


@pytest.fixture
def site(address, clock, seeded):
    with SqlStore(address, clock=clock) as store:
        yield lambda *given, **settings: Site(store, "x", *given, **settings)


@pytest.fixture
def local(tmp_path, clock, seeded):
    with SqlStore(tmp_path / "local.db", clock=clock) as store:
        yield store


def test_a_bulk_call_only_reads(local):
    site, statements = Site(local, "x", caps={"a": {"total": 1}}), []
    with local.database.read() as connection:
        driver = connection.connection.driver_connection  # the only one in its pool
        driver.set_trace_callback(lambda text: statements.append(text.split()[0]))
    assert site.offers(range(20)) == site.offers(range(20))
    assert set(statements) == {"SELECT"}


@pytest.mark.parametrize("policy", ["auto", "ucb1", "exp3"])
def test_single_evaluations_give_what_bulk_gave(site, policy):
    site = site("abc", policy)
    for unit, offer in site.offers(range(40)).items():
        decision = site.show(unit)
        assert decision.arm == offer.arm
        assert site.experiment.reward(offer.decision_id, decision.arm == "a") == "recorded"


def test_an_old_offer_is_logged_once_with_its_own_chances(site, clock):
    site = site("ab", "thompson", reward_window=60)
    old = site.offers(range(100, 120))
    for decision in site.report(dict.fromkeys(range(60))):
        site.experiment.reward(decision.id, decision.arm == "a")
    clock.now += 100
    site.show("renews the chances")
    assert site.offers(old) != old
    first, again = site.report(old), site.report(old)
    assert [each.arm for each in first] == [each.arm for each in old.values()]
    assert [each.id for each in again] == [each.id for each in first]
    assert [each.id for each in site.report(dict.fromkeys(old))] == [each.id for each in first]
    assert [each.arm for each in site.offers(old).values()] == [each.arm for each in first]
    assert site.experiment.log()["probability"][61:].to_list() == pytest.approx([0.5] * 20, 1e-3)


def test_a_page_is_one_showing_and_a_return_visit_earns_again(site, clock):
    site = site("a", caps={"a": {"total": 2}})
    for _ in range(2):
        offer = site.offer("u")
        assert len({site.show("u", each).id for each in [offer, None] * 3}) == 1
        assert site.experiment.reward(offer.decision_id) == "recorded"
        assert site.experiment.reward(site.show("u").id) == "duplicate"
        clock.now += 61
    assert site.experiment.log()["reward"].to_list() == [2]
    assert site.offer("u") is None
    assert isinstance(site.show("u"), ConflictError)
    assert isinstance(site.show("u", offer), ConflictError)


def test_a_daily_cap_opens_again_with_no_write(site, clock):
    site = site("a", caps={"a": {"per_day": 1}})
    site.show("u")
    assert site.offer("v") is None
    clock.now += 86_400
    assert site.offer("v").arm == "a"


def test_a_unit_has_a_stand_in_during_a_pause_and_draws_afresh_after_a_retirement(site):
    site = site()
    units = [
        unit for unit, each in enumerate(site.report(dict.fromkeys(range(45)))) if each.arm == "a"
    ]
    stale = site.offer(units[0])
    site.experiment.pause_arm("a")
    assert "paused" in str(site.show(units[0], stale))
    stand_ins = [each.arm for each in site.offers(units).values()]
    assert set(stand_ins) == {"b", "c"}
    assert [each.arm for each in site.report(dict.fromkeys(units))] == stand_ins
    assert [each.arm for each in site.offers(units).values()] == stand_ins
    site.experiment.resume_arm("a")
    assert {each.arm for each in site.offers(units).values()} == {"a"}
    assert site.experiment.status()["decisions"] == 45
    site.experiment.retire_arm("a")
    offers = site.offers(units)
    assert [each.arm for each in site.report(offers)] == [each.arm for each in offers.values()]
    assert site.experiment.status()["decisions"] == 45 + len(units)


def test_a_reward_for_an_offer_that_was_not_shown_is_refused_aloud(site):
    site = site()
    offer, experiment = site.offer("u"), site.experiment
    with pytest.raises(NotFoundError, match="not reported as shown"):
        experiment.reward(offer.decision_id)
    assert experiment.status()["decisions"] == 0
    assert [alert["kind"] for alert in experiment.results()["alerts"]] == ["unshown"]
    site.show("u", offer)
    assert experiment.reward(offer.decision_id) == "recorded"


def test_an_offer_holds_only_for_its_unit_and_flag(local):
    site, other = Site(local, "x"), Site(local, "y")
    offer = site.offer("u")
    changed = [offer.offer[:30] + "B" + offer.offer[31:], offer.offer[:-12], "é", "x"]
    answers = [site.show("u", offer._replace(offer=text)) for text in changed]
    for answer in *answers, site.show("v", offer), other.show("u", offer):
        assert (type(answer), answer.field) == (InputError, "offer")
    assert site.experiment.status()["decisions"] == 0


def test_shipping_gives_everyone_the_winner_and_fails_no_call(site):
    site = site("ab", payloads={"b": False})
    before = site.offers(range(10))
    site.report(dict.fromkeys(range(5)))
    site.experiment.ship("b")
    assert {(each.arm, each.payload, each.offer) for each in site.offers(before).values()} == {
        ("b", False, None)
    }
    assert {each.arm for each in site.report(before)} == {"b"}
    assert site.experiment.reward(before[9].decision_id) == "late"
    assert site.experiment.status()["decisions"] == 5
    assert site.experiment.reward(site.offer(0).decision_id) == "late"
    assert site.experiment.reward(before[0].decision_id) == "recorded"


def test_a_refund_by_offer_finds_its_order_after_a_return(site, clock):
    site = site(combine="sum", reward_range=(0, 100), reward_window=1_000)
    site.show("u", offer := site.offer("u"))
    site.experiment.reward(offer.decision_id, 100, key="order")
    clock.now += 200
    site.show("u")
    site.experiment.reward(offer.decision_id, 20, key="next order")
    answers = [site.experiment.reward(offer.decision_id, -100, key="refund") for _ in range(2)]
    assert answers == ["recorded", "duplicate"]
    assert site.experiment.log()["reward"].to_list() == [20]


def test_sums_reach_a_flag_by_unit_and_by_offer(site):
    site = site(combine="sum", reward_range=(0, 100))
    site.show("u", offer := site.offer("u"))
    site.experiment.reward(offer.decision_id, 30, key="order")
    site.experiment.reward_unit("u", -10, key="refund")
    assert site.experiment.reward(offer.decision_id, 30, key="order") == "duplicate"
    assert site.experiment.log()["reward"].to_list() == [20]


@pytest.mark.parametrize("policy", ["auto", "linucb"])
def test_only_a_contextual_policy_logs_the_context(site, policy):
    site, attributes = site("ab", policy), {"user": {"plan": "pro", "mail": "a@b.example"}}
    offer = site.offer("u", **attributes)
    assert site.offer("u", **attributes) == offer
    site.experiment.serve([[FlagRequest("u", attributes=attributes, offer=offer.offer)]])
    (row,) = site.experiment.log_page()
    assert row["context"] == ('{"user.plan":"pro"}' if policy == "linucb" else None)


def test_any_context_becomes_one_that_a_policy_takes():
    given = {"targetingKey": "u", "n": 2, "on": False, "tags": ["new", 3, {}], "none": None}
    given |= {"at": "2026-01-02T03:04:05Z", "ip": "192.0.2.1", "ip6": "2001:db8::1", "big": 1e200}
    given |= {"nan": math.nan, "long": "x" * 101, "a": {"b": {"c": {"d": {"e": {"f": 1}}}}}}
    assert for_a_policy(given) == {"n": 2, "on": False, "tags.new": True}
    assert len(for_a_policy({str(number): number for number in range(5_000)})) == 64
    assert for_a_policy({str(number): "😀" * 100 for number in range(64)})


def test_draws_follow_the_chances_and_few_move_with_them():
    offers, count = Offers(b"secret"), 20_000

    def draws(*chances, salt=0):
        return np.array([offers.draw(str(unit), salt, chances) for unit in range(count)])

    def check(events, expected):
        assert_agrees(events.mean(), math.sqrt(expected * (1 - expected) / count), expected)

    arms = draws(0.7, 0, 0.29, 0.01)
    for arm, chance in enumerate([0.7, 0, 0.29, 0.01]):
        check(arms == arm, chance)
    check(draws(0.5, 0.5) != draws(0.6, 0.4), 0.1)
    check(draws(0.5, 0.5) != draws(0.5, 0.5, salt=7), 0.5)


def visit(site, clock, rates, units, random):
    """Offers are reported a round after they were made, and a third are never shown."""
    waiting = {}
    for batch in np.array_split(units, len(units) // 100):
        flag = site.experiment.flag({})
        fresh = {str(unit): flag.evaluate(str(unit), None, clock.now) for unit in batch}
        shown = [each for each in site.report(waiting) if not isinstance(each, Exception)]
        site.experiment.reward_many([(d.id, 1) for d in shown if random.random() < rates[d.arm]])
        waiting = {unit: offer for unit, offer in fresh.items() if random.random() > 1 / 3}
        clock.now += 61
        yield


def test_propensities_stay_true_under_a_holdout_a_cap_and_a_new_arm(local, clock):
    limits = {"floor": 0.05, "holdout": 0.2, "caps": {"c": {"total": 150}}, "reward_window": 60}
    site = Site(local, "x", "abc", "thompson", **limits)
    rates = {"a": 0.2, "b": 0.3, "c": 0.6, "d": 0.3}
    for step, _ in enumerate(visit(site, clock, rates, range(6_000), np.random.default_rng(1))):
        if step == 30:
            site.experiment.add_arm("d")
    log = site.experiment.log()
    assert (log["arm"] == "c").sum() == 150
    assert log["probability"].max() > 0.6
    for arm in "ab":  # which every draw could give, so their inverse propensities average 1
        weights = ((log["arm"] == arm) / log["probability"]).to_numpy()
        assert_agrees(weights.mean(), weights.std() / math.sqrt(len(log)), 1)
    assert_agrees(log["held_out"].mean(), math.sqrt(0.16 / len(log)), log["holdout"].mean())


def test_offers_that_outlive_an_arm_have_the_chances_among_the_rest(site):
    site = site("abcd", "uniform")
    offers = site.offers(range(20))
    site.experiment.change(pause=["a", "b"], add=["e"])
    for offer, answer in zip(offers.values(), site.report(offers), strict=True):
        assert isinstance(answer, ConflictError) == (offer.arm in "ab")
    logged = {(row["probability"], row["among"]) for row in site.experiment.log_page()}
    assert logged == {(0.5, '["c", "d"]')}


def test_equal_arms_give_no_winner_and_a_better_one_wins(local, clock):
    random = np.random.default_rng(2)

    def winners(name, **rates):
        site = Site(local, name, rates, goal="learn")
        steps = visit(site, clock, rates, range(1_500), random)
        return {site.experiment.results()["winner"] for _ in steps} - {None}

    # At 5% each, three or more of 12 would have a chance of 2%.
    assert sum(bool(winners(f"equal-{run}", a=0.3, b=0.3)) for run in range(12)) < 3
    assert winners("unequal", a=0.2, b=0.45) == {"b"}


def test_a_sticky_decision_is_the_units_flag_too(site):
    site = site(sticky=True)
    decision, offer = site.experiment.decide("u"), site.offer("u")
    assert (offer.arm, site.show("u", offer).id) == (decision.arm, decision.id)
    assert site.experiment.reward(offer.decision_id) == "recorded"


def test_a_forgotten_units_offer_leads_nowhere(site):
    site = site()
    site.show("u")
    offer = site.offer("u")
    assert site.experiment.forget("u")
    assert site.experiment.reward_many([(offer.decision_id, 1)]) == ["unknown"]
    assert "out of date" in str(site.show("u", offer))
    assert site.experiment.log()["unit"].to_list() == [None]


def test_retention_keeps_a_returning_unit_and_gives_an_expired_one_a_new_draw(site, clock):
    site = site("ab", "uniform", retention=3_600, reward_window=600)
    first = site.offers(range(100))
    site.report(first)
    for _ in range(4):
        clock.now += 1_500
        assert site.show(0, site.offer(0)).arm == first[0].arm
        site.experiment.settle()
        assert site.experiment.reward(first[0].decision_id) == "recorded"
    assert (site.experiment.status()["decisions"], len(site.experiment.log())) == (100, 0)
    assert "out of date" in str(site.show(1, first[1]))
    same = [offer.arm == first[unit].arm for unit, offer in site.offers(range(1, 100)).items()]
    assert_agrees(np.mean(same), 0.05, 0.5)
