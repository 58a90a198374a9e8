import csv
import json
import stat

import numpy as np
import polars as pl
import pytest
from support import files_limited_to

import manchot
from manchot import InputError, UnavailableError
from manchot.live import interface

SUFFIXES = [".csv", ".parquet"]


@pytest.fixture(autouse=True)
def _small_pages(monkeypatch):
    monkeypatch.setattr(interface, "LOG_FRAME", 7)


@pytest.fixture
def experiment(tmp_path_factory):
    with manchot.connect(tmp_path_factory.mktemp("store") / "bandits.db") as store:
        experiment = store.create("exported", ["a", "b"])
        experiment.decide_many(100)
        yield experiment


def test_parquet_is_exact_and_csv_holds_no_formula(create, tmp_path):
    experiment = create(["=1+1", 'say "é",\nthen'])
    made = experiment.decide_many(80) + experiment.decide_many([{"unit": "@u", "context": {}}])
    experiment.reward(made[0].id, 0.25)
    folder = tmp_path / "[all*]"
    folder.mkdir()
    for suffix in SUFFIXES:
        assert manchot.export(experiment, path := folder / f"log{suffix}") == 81
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert len(list(folder.iterdir())) == 2
    exact = pl.read_parquet((folder / "log.parquet").read_bytes())
    assert exact.select("id", "arm", "probability").rows() == [d[:3] for d in made]
    assert exact.equals(experiment.log())
    assert json.loads(exact["active"][0]) == ["=1+1", 'say "é",\nthen']
    with (folder / "log.csv").open(newline="", encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [(r["id"], float(r["probability"])) for r in rows] == [d[:3:2] for d in made]
    assert {row["arm"] for row in rows} == {"'=1+1", 'say "é",\nthen'}
    assert (rows[0]["reward"], rows[1]["reward"], rows[-1]["unit"]) == ("0.25", "", "'@u")


def as_pages_have_it(experiment):
    rows = experiment.log_page()
    frame = experiment.log().with_columns(pl.col("time").cast(pl.Int64))
    assert frame.select(list(rows[0])).to_dicts() == [
        row | {"time": int(row["time"] * 1e6)} for row in rows
    ]


def test_columns_hold_what_rows_do_to_the_last_bit(create):
    experiment, random = (
        create(["a", "b"], "ucb1", rewards="normal", sd=1),
        np.random.default_rng(0),
    )
    values = [0.0, 5e-324, 1e-310, 0.1, 2.0**40, -(2.0**49), 1e15, *[1e-305] * 7, *[0.0] * 7]
    values += [*random.normal(size=30) * 10.0 ** random.integers(-9, 9, 30), *random.random(30)]
    texts = ['"', "\\", "null", "[1]", "é🐧", "1e5"]
    asked = [{"unit": text, "context": {text: text + "\0\n"}} for text in texts]
    made = experiment.decide_many([{}] * len(values) + asked)
    experiment.reward_many([(each.id, value) for each, value in zip(made, values, strict=False)])
    assert experiment.log()["reward"].drop_nulls().to_list() == values
    as_pages_have_it(experiment)


def test_columns_hold_what_rows_do_in_a_catalogue(create):
    experiment = create(list("abcd"), catalogue=True)
    for page in range(6):
        made = experiment.rank(3, context={"page": page}, among=list("abc"))
        experiment.reward(made[page % 3].id, 1)
    as_pages_have_it(experiment)


def test_long_texts_make_frames_shorter(experiment, monkeypatch):
    monkeypatch.setattr("manchot.live.sql.frames.MAX_TEXT", 1000)
    experiment.decide_many([{"context": {"note": "x" * size}} for size in [400] * 9 + [2000, 1]])
    sizes = [(f["context"].str.len_chars().sum(), f.height) for f in experiment.log_frames()]
    assert all(text <= 1000 or rows == 1 for text, rows in sizes)
    as_pages_have_it(experiment)


def test_an_empty_log_has_its_columns(create, tmp_path):
    experiment = create()
    for suffix, read in (".csv", pl.read_csv), (".parquet", pl.read_parquet):
        assert manchot.export(experiment, tmp_path / f"log{suffix}") == 0
        assert read(tmp_path / f"log{suffix}").columns == experiment.log().columns


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_a_failed_export_leaves_the_old_file(experiment, tmp_path, monkeypatch, suffix):
    def failing(after, limit, wanted):
        if after > 20:
            raise UnavailableError("the store went away")
        return page(after, limit, wanted)

    path, page = tmp_path / f"log{suffix}", experiment._log_frame
    path.write_text("old")
    for room, cause in (1000, "too large"), (6000, ""):  # for no page, and for only some
        with files_limited_to(room), pytest.raises(InputError, match=f"cannot write.*{cause}"):
            manchot.export(experiment, path)
    monkeypatch.setattr(experiment, "_log_frame", failing)
    with pytest.raises(UnavailableError, match="went away"):
        manchot.export(experiment, path)
    assert [(each, each.read_text()) for each in tmp_path.iterdir()] == [(path, "old")]
