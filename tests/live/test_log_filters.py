from datetime import UTC, date, datetime

import numpy as np
import polars as pl
import pytest

import manchot
from manchot import InputError
from manchot.live import interface


@pytest.fixture(autouse=True)
def _small_pages(monkeypatch):
    monkeypatch.setattr(interface, "LOG_FRAME", 7)


@pytest.mark.parametrize("least_step", [0, -2], ids=["forward", "back-and-forth"])
def test_filters_select_what_a_pass_over_the_log_would(timed_store, clock, name, least_step):
    experiment, luck, made = timed_store.create(name, ["a", "b"]), np.random.default_rng(1), []
    for step in range(25):
        clock.now += int(luck.integers(least_step if step < 15 else 0, 4))
        units = luck.integers(3, size=3).tolist()
        decisions = experiment.decide_many([{"unit": unit} for unit in units])
        made += [(each.id, unit, clock.now) for each, unit in zip(decisions, units, strict=True)]
    times = [time for *_, time in made]
    for unit in [None, 0, 2, 7] * 6:
        since, until = sorted(luck.integers(min(times) - 2, max(times) + 3, size=2).tolist())
        expected = [i for i, u, time in made if unit in (None, u) and since <= time < until]
        assert experiment.log(unit=unit, since=since, until=until)["id"].to_list() == expected


def test_filters_work_everywhere(create, place, cli, tmp_path):
    experiment, unit = create(), "a+b &c=é/%"
    experiment.decide_many([{"unit": unit}, {"unit": "other"}, {}] * 10)
    between = experiment.status()["now"]
    last = experiment.decide(unit)
    assert experiment.log(unit=unit)["number"].to_list() == list(range(1, 32, 3))
    assert [row["number"] for row in experiment.log_page(4, 2, unit=unit)] == [7, 10]
    for since in between, str(between), datetime.fromtimestamp(between, UTC).isoformat():
        assert experiment.log(since=since)["id"].to_list() == [last.id]
    assert experiment.log(until=date(2001, 1, 1)).columns == experiment.log().columns
    assert manchot.export(experiment, tmp_path / "part.parquet", unit=unit, until=between) == 10
    options = "--store", place, "--unit", "other", "--since", "2001-01-01"
    assert cli("experiment export", experiment.name, "part.csv", *options).exit_code == 0
    assert pl.read_csv("part.csv")["unit"].to_list() == ["other"] * 10


@pytest.mark.parametrize(
    "given",
    [
        {"unit": ""},
        {"since": "yesterday"},
        {"since": "20260301"},
        {"since": True},
        {"until": float("nan")},
        {"since": 2, "until": 1},
    ],
)
def test_a_bad_filter_is_named(tmp_path, given):
    with manchot.connect(tmp_path / "bandits.db") as store, pytest.raises(InputError) as caught:
        store.create("filtered", ["a"]).log(**given)
    assert caught.value.field == list(given)[-1]
