"""What manchot writes, `evaluate` reads back."""

from pathlib import Path

import polars as pl
import pytest
from support.logs import one

import manchot
from manchot.live import interface

OLD_EXPORT = Path(__file__).with_name("export-d49e276.csv")


def play(experiment, requests):
    made = experiment.decide_many(requests)
    experiment.reward_many((each.id, float(each.arm.endswith("0"))) for each in made)


@pytest.fixture
def store(tmp_path):
    with manchot.connect(tmp_path / "store.db") as store:
        yield store


@pytest.fixture
def catalogue(store, monkeypatch):
    """Its lists of arms are long, and change."""
    monkeypatch.setattr(interface, "LOG_FRAME", 70)
    arms = [f"item;-{number}" for number in range(40)]
    experiment = store.create("catalogue", arms, "uniform")
    for added in "new 0", "new 1":
        play(experiment, [{"context": {"x": 1}}, {"context": {"x": -1}, "among": arms[:30]}] * 100)
        experiment.add_arm(added)
    return experiment


def exported(experiment, folder):
    manchot.export(experiment, folder / "log.csv")
    return pl.read_csv(folder / "log.csv", infer_schema=False)


def from_csv(rows, folder, *target):
    rows.write_csv(folder / "edited.csv")
    return manchot.evaluate(folder / "edited.csv", *target)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_row_costs_the_same_however_many_arms_there_are(store, tmp_path, suffix):
    costs = []
    for count in 2, 400:
        arms = [f"headline {number}" for number in range(count)]
        experiment, sizes = store.create(f"of-{count}", arms, "uniform"), []
        for _ in range(2):
            experiment.decide_many([{}, {"among": arms}] * 400)
            manchot.export(experiment, path := tmp_path / f"log{suffix}")
            sizes.append(path.stat().st_size)
        costs.append((sizes[1] - sizes[0]) / 800)
    assert costs[1] < costs[0] + 60  # a list of the 400 is over 6,000 bytes


def test_long_lists_are_read_back_in_any_order_of_rows(catalogue, tmp_path):
    targets = ["uniform", "arm:new 0", "column:probability", "linucb"]
    rows = exported(catalogue, tmp_path)
    assert rows["active"].str.starts_with("same as").mean() > 0.9
    wanted = manchot.evaluate(catalogue, targets)
    assert (wanted.estimates["uniform"].ips, wanted.estimates["arm:new 0"].rows) == (
        pytest.approx(catalogue.log()["reward"].mean()),
        100,
    )
    for edited in rows, rows.reverse(), rows.sort("reward", "arm"):
        found = from_csv(edited, tmp_path, targets)
        for target in targets:
            assert found.estimates[target][:12] == pytest.approx(wanted.estimates[target][:12])
        assert not found.notes


def test_a_part_of_an_export_is_read_rightly_or_refused(catalogue, tmp_path):
    rows = exported(catalogue, tmp_path)
    found = from_csv(rows[105:305], tmp_path).estimates["uniform"]
    assert found[:12] == pytest.approx(one(catalogue.log()[105:305])[:12])
    with pytest.raises(manchot.InputError, match=r"row 2, column 'active'.*deleted or changed"):
        from_csv(rows[1:10], tmp_path)
    assert (
        "lacks 10 of the decisions"
        in from_csv(pl.concat([rows[:90], rows[100:]]), tmp_path).notes[0]
    )
    with pytest.raises(manchot.InputError, match=r"row 402.*decision 8 is here twice"):
        from_csv(pl.concat([rows, rows[7]]), tmp_path)


def test_arms_that_differ_by_an_apostrophe_stay_apart(store, tmp_path):
    experiment = store.create("twins", ["=y", "'=y", "''=y", "'tis"], "uniform")
    made = experiment.decide_many(200)
    experiment.reward_many((each.id, len(each.arm) / 10) for each in made)
    manchot.export(experiment, log := tmp_path / "log.csv")
    assert [one(log, f"arm:{arm}").snips for arm in ("=y", "'=y")] == pytest.approx([0.2, 0.3])
    counts = pl.DataFrame({"arm": ["=y", "'=y"], "trials": 10, "successes": [4, 6]})
    advice = manchot.allocate(counts)
    advice.save(shares := tmp_path / "shares.csv")
    wanted = one(experiment, dict(advice.summary().select("arm", "share").rows()))
    assert one(log, f"shares:{shares}").snips == pytest.approx(wanted.snips)
    shares.write_text("arm,share\n=y,1\n'=y,0\n")
    assert one(log, f"shares:{shares}").snips == pytest.approx(0.2)


def test_an_export_of_the_first_release():
    """Arm c joined after 12 decisions and always paid; 2 more are pending."""
    found = manchot.evaluate(OLD_EXPORT, ["arm:c", "arm:-10%", "arm:'=y"])
    assert (found.rows, found.pending, found.reward_range) == (24, 2, (0, 5))
    assert [(each.rows, round(each.snips, 9)) for each in found.estimates.values()] == [
        (12, 5),
        (24, 1),
        (24, 0),
    ]


def test_an_old_export_in_which_two_arms_became_one_is_refused(tmp_path):
    text = OLD_EXPORT.read_text().replace("-10%", "=y")
    (tmp_path / "old.csv").write_text(text)
    with pytest.raises(manchot.InputError, match="cannot be told apart"):
        manchot.evaluate(tmp_path / "old.csv")


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_allocate_and_simulate_read_an_export_under_the_arms_own_names(store, tmp_path, suffix):
    arms = ["-10%", "'-10%", "=A1", "a;+b", "'tis"]
    play(experiment := store.create("x", arms, "uniform"), [{}] * 100)
    manchot.export(experiment, path := tmp_path / f"log{suffix}")
    assert list(manchot.read_observed(path).arms) == experiment.log()["arm"].to_list()
    assert set(manchot.allocate(path).summary()["arm"]) == set(arms)


def test_an_apostrophe_stays_in_a_table_that_is_no_export(tmp_path):
    (path := tmp_path / "own.csv").write_text("arm,reward\n'-10%,1\nb,0\n")
    assert list(manchot.read_observed(path).arms) == ["'-10%", "b"]
