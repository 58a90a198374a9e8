import shutil
from pathlib import Path

import pytest
from support import ROOT, real_data

import manchot
from manchot.trials.readers.designs import write_design

TWO = "trials/two-arms.toml"


@pytest.fixture(autouse=True)
def examples(cli):
    shutil.copytree(ROOT / "examples" / "trials", "trials")


def test_json_has_the_design_as_written_under_results(cli):
    printed = cli.json("trial simulate trials/with-control.toml --runs 200 --seed 3 --threads 1")
    assert [row["scenario"] for row in printed["results"]] == ["null", "one_works"]
    assert sum(printed["results"][0]["patients_per_arm"].values()) == pytest.approx(
        printed["results"][0]["patients"]
    )
    assert (
        printed["results"]
        == manchot.simulate_trial("trials/with-control.toml", runs=200, seed=3).to_dict()["results"]
    )


def test_designs_compare_side_by_side_and_report(cli):
    hostile = Path(TWO).read_text().replace('"old"', '"<script>x</script>"')
    Path("other.toml").write_text(hostile.replace("power = 0.5", "power = 1"))
    done = cli(
        f"trial simulate {TWO} other.toml --runs 100 --report r.html --csv arms.csv --table arms"
    )
    assert all(title in done.stdout for title in ("two-arms, equal", "other, equal", "With drift"))
    page = Path("r.html").read_text(encoding="utf-8")
    assert "raised to the power 0.5" in page
    assert "not a validated randomisation system" in page
    assert (page.count("<figure"), page.count("<script")) == (4, 1)


@pytest.mark.parametrize(
    "example", sorted((ROOT / "examples" / "trials").glob("*.toml")), ids=lambda path: path.stem
)
def test_a_design_is_written_back_as_it_was_read(example):
    write_design(manchot.read_design(example), Path("again.toml"))
    assert manchot.read_design("again.toml") == manchot.read_design(example)


def test_calibration_saves_its_design(cli):
    printed = cli.json(
        f"trial calibrate {TWO} --alpha 0.1 --runs 1000 --null-rates 0.2,0.5 --save c.toml"
        " --report c.html"
    )
    assert manchot.read_design("c.toml").stopping.superiority == printed["superiority"]
    assert max(row["false_positives"] for row in printed["results"]) <= 0.1


def test_the_indomethacin_trial_would_have_stopped(cli):
    data = real_data("indo_rct.csv")
    printed = cli.json("trial analyse trials/indomethacin.toml --outcome pancreatitis", data)
    assert (printed["decision"], printed["winner"]) == ("superiority", "indomethacin")
    assert [(arm["patients"], arm["patients"] - arm["successes"]) for arm in printed["arms"]] == [
        (307, 52),
        (295, 27),
    ]


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("1,new,0", "row 4, column 'patient': patient '1' is already in the table"),
        ("3,nwe,0", "row 4, column 'arm': unknown arm 'nwe'; did you mean 'new'"),
        ("3,new,maybe", "row 4, column 'outcome': 'maybe' is not a number"),
        ("3,new,2", "row 4, column 'outcome': a binary outcome is 0 or 1, or 'lost'; got 2"),
    ],
)
def test_a_bad_patient_stops_the_analysis(cli, row, message):
    Path("p.csv").write_text(f"patient,arm,outcome\n1,old,1\n2,new,\n{row}\n")
    assert message in cli.refusal(f"trial analyse {TWO} p.csv")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("simulate unsaid.toml", "A wrong guess would favour the harmful arm"),
        ("simulate trials/with-control.toml --exact", "exact figures need two arms"),
        (f"simulate {TWO} --exact", 'the line analysis = "pooled"'),
        (f"simulate {TWO} --runs 1e9", "runs should be at most"),
        (f"calibrate {TWO} --alpha 5", "alpha should be less than 0.5"),
        (f"calibrate {TWO} --alpha 0.0001", "needs at least 500,000 runs"),
        (f"calibrate {TWO} --power 0.8 --scenario null", "has no single best arm"),
        (f"calibrate {TWO} --save {TWO}", "also being read"),
        (f"analyse {TWO} trials/patients.csv --dropped old", "has already stopped"),
    ],
)
def test_bad_input_gets_one_line(cli, arguments, message):
    Path("unsaid.toml").write_text(Path(TWO).read_text().replace('better = "higher"', ""))
    assert message in cli.refusal(f"trial {arguments}")
