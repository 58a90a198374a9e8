import json

import polars as pl
import pytest
from support.logs import fixed_log, offered_in, one

import manchot
from manchot.files.decision_logs.exported import write_log
from manchot.files.sources import read_table
from manchot.offpolicy.readers.logs import LogLayout, read_log


def rows_of(path, text):
    path.write_text(text, encoding="utf-8")
    log, _ = read_log(path, LogLayout(), [], with_context=True)
    columns = [log.names[arm] for arm in log.arms], log.rewards, log.propensities, log.contexts()
    return list(zip(*columns, strict=True)), log


def test_cb_lines(tmp_path):
    text = "2:-1:0.4 | a b:2\n\n1:0.5:0.6 'tag|user:2 age:3 |page home\n"
    rows, _ = rows_of(tmp_path / "log", text)
    assert rows == [
        ("2", 1, 0.4, {"a": 1, "b": 2}),
        ("1", -0.5, 0.6, {"user.age": 6, "page.home": 1}),
    ]


def test_cb_features_add_up_however_they_are_spaced(tmp_path):
    text = '1:0:0.5 ||N\ta:2  a|N:3 a q"\r\n2:0:0.5 | N.a b:-1e-7|N a:\r\n1:0:0.5 |'
    contexts = [row[3] for row in rows_of(tmp_path / "log", text)[0]]
    assert contexts == [{"N.a": 6, 'N.q"': 3}, {"N.a": 2, "b": -1e-7}, {}]


def test_batches_change_nothing(tmp_path, monkeypatch):
    cb = "".join(f"{1 + at % 3}:{-at}:0.5 |U n{at % 4}:{at} c={at % 5}\n" for at in range(30))
    adf = "".join(f"shared |U c={at}\n0:{-at}:0.5 | i={at % 4}\n| j:2\n\n" for at in range(30))
    dsjson = "".join(event(_label_cost=-at, c={"n": at}) + "{}\n" * (at % 9) for at in range(30))
    whole = [rows_of(tmp_path / "log", text)[0] for text in (cb, adf, dsjson)]
    monkeypatch.setattr("manchot.files.decision_logs.vowpal_lines._BYTES_AT_ONCE", 40)
    monkeypatch.setattr("manchot.files.decision_logs.vowpal_json._EVENTS_AT_ONCE", 4)
    assert [rows_of(tmp_path / "log", text)[0] for text in (cb, adf, dsjson)] == whole
    assert all([row[1] for row in rows] == list(range(30)) for rows in whole)


def test_a_dsjson_feature_that_python_wrote_as_nan_is_left_out(tmp_path):
    (path := tmp_path / "log").write_text(event(c={"x": float("nan"), "y": "NaN"}) + event() * 9)
    assert one(path, "arm:2").snips == 1


def event(**fields):
    usual = {"_label_cost": -1, "_label_Action": 2, "_labelIndex": 1, "a": [2, 1], "p": [0.8, 0.2]}
    return json.dumps(usual | {"c": {"User": [{"age": 30}]}} | fields) + "\n"


def test_dsjson_events(tmp_path):
    described = {"_multi": [{"_tag": "shoes"}, {"i": {"id": "hats"}}]}
    text = event() + event(_skipLearn=True) + '{"RewardValue": 1, "EventId": "x"}\n'
    text += event(_label_cost=0, _label_Action=1, _labelIndex=0) + event(c=described)
    rows, log = rows_of(tmp_path / "log", text)
    user = {"User.age": 30}
    assert rows == [("2", 1, 0.8, user), ("1", 0, 0.2, user), ("hats", 1, 0.8, {})]
    assert offered_in(log)[2] == ["hats", "shoes"]


def test_cb_lines_that_are_not_decisions_are_left_out(tmp_path, caplog):
    text = "| a\n1 2 | b\n0:-1:0.4 | a\n1:0:0.6 12:30:05| b\n'id7 | c\nsave_model\nid8| d\n"
    rows, _ = rows_of(tmp_path / "log", text)
    assert rows == [("0", 1, 0.4, {"a": 1}), ("1", 0, 0.6, {"b": 1})]
    assert "without a label (4, first in row 1)" in caplog.text


def test_the_cb_label_with_a_probability_is_the_logged_one(tmp_path):
    rows, log = rows_of(tmp_path / "log", "3:2 1:0:0.5 | a\n1:5:0 2:1:0.25 4 | a\n1 3:1:0.5| a")
    assert [row[:3] for row in rows] == [("1", 0, 0.5), ("2", -1, 0.25), ("3", -1, 0.5)]
    offered = list(map("".join, offered_in(log)))
    assert offered == ["13", "124", "13"]


def test_the_action_before_an_eval_label_is_a_policy_and_no_menu(tmp_path):
    (path := tmp_path / "log").write_text("2 2:-1:0.25 | a\n2 1:-1:0.5 | a\n1 3:0:0.25 | a\n")
    assert one(path, "uniform").ips == pytest.approx((4 / 3 + 2 / 3) / 3)
    assert one(path, "column:eval").ips == pytest.approx(4 / 3)


@pytest.mark.parametrize(("first", "first_in_label"), [(0, 0), (0, 1), (1, 0), (1, 1)])
def test_dsjson_actions_count_from_0_or_1_and_an_id_may_be_0(tmp_path, first, first_in_label):
    described = {"_multi": [{"i": {"id": 1}}, {"i": {"id": 0}}, {"_tag": 2}]}
    text = "".join(
        event(
            a=[first + (place + step) % 3 for step in range(3)],
            p=[0.8, 0.1, 0.1],
            c=described,
            _labelIndex=place,
            _label_Action=first_in_label + place,
        )
        for place in range(3)
    )
    rows, log = rows_of(tmp_path / "log", text)
    assert [row[:3] for row in rows] == [("1", 1, 0.8), ("0", 1, 0.8), ("2", 1, 0.8)]
    assert set(log.arm_sets.sizes) == {len(log.names)}


def test_dsjson_that_shows_only_later_that_it_counts_from_0(tmp_path):
    usual = {"_label_Cost": 0, "_label_Probability": 0.5, "c": {"_multi": [{"_tag": "x"}, {}]}}
    text = "\n".join(json.dumps(usual | {"_label_Action": action}) for action in (1, 0))
    assert [row[0] for row in rows_of(tmp_path / "log", text)[0]] == ["1", "x"]


def test_dsjson_lines_that_are_not_decisions_are_left_out(tmp_path, caplog):
    others = '[{"checkpoint": 3}]\n{"EventId": "x", "o": [{"v": 1}]}\n{"a": [1], "p": [1]}\n'
    assert rows_of(tmp_path / "log", others + event())[0] == [("2", 1, 0.8, {"User.age": 30})]
    assert "without a label (1, first in row 3)" in caplog.text


def test_an_id_that_dsjson_lists_twice_has_both_chances(tmp_path):
    described = {"_multi": [{"_tag": "x"}, {"_tag": "x"}, {"_tag": "y"}]}
    rows, _ = rows_of(tmp_path / "log", event(a=[2, 1, 3], p=[0.5, 0.25, 0.25], c=described))
    assert rows[0][:3] == ("x", 1, 0.75)


LINE = '{"arm": "a", "reward": 1, "propensity": 0.5}\n'
REFUSED = {
    "row 3, column 'propensity': 50 is not": "1:0:0.5 | a\n\n2:0:50 | a\n",
    "row 2: a Vowpal Wabbit line is": "1:0:0.5 | a\n1:0:0.5 2:1:0.5 | a\n",
    "row 3: a Vowpal Wabbit line is": "1:0:0.5 | a\n2:0:0.5 | b\n2:1 | a\n",
    "row 1: .* count from 1": event() + event(a=[1, 0], _label_Action=1),
    "row 2: .* _labelIndex": event() + event(_labelIndex=2),
    "row 2: a Vowpal Wabbit line": "1:0:0.5 | a\n1:0:0.5 | a:x\n",
    "row 3: .* got `null` .*_label_cost": event() + "{}\n" + event(_label_cost=None),
    "row 2: .* a and p differ": event() + event(p=[1]),
    "row 2: .* action 2 is not in a": event() + event(a=[3, 1]),
    "row 1: .* not an object": event(c={"_multi": [1, 2]}),
    "row 2: .* pdrop": event() + event(pdrop=0.5),
    "row 2: the line is not one whole": event() + event()[:30],
    "row 3: the line is not one whole": LINE * 2 + LINE[:20],
    "row 3, column 'propensity': 'NaN'": LINE + "\n" + LINE.replace("0.5", "NaN"),
    "row 2, column 'arm': there is no value": LINE + LINE.replace('"a"', "null"),
    "row 3, column 'arm': there is no value": "arm,reward,propensity\na,1,1\n ,0,1\n",
    "row 2, column 'among': it lacks": LINE + LINE.replace("}", ', "among": ["b"]}'),
    "row 1, column 'among': 'a;b' is not": LINE.replace("}", ', "among": "a;b"}'),
    "no decision has settled": "arm,reward,probability,settled\na,1,0.5,false\n",
    "uniform_log=True": "arm,reward\na,1\n",
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_row(message, tmp_path):
    with pytest.raises(manchot.InputError, match=message):
        rows_of(tmp_path / "log", REFUSED[message])


def test_every_form_gives_the_same(tmp_path):
    import pandas as pd

    log = fixed_log([0.1, 0.4, 0.6], [0.5, 0.25, 0.25], 300)
    log.write_csv(tmp_path / "a")
    log.write_parquet(tmp_path / "b")
    log.write_ndjson(tmp_path / "c")
    log.cast({"arm": pl.String}).write_parquet(tmp_path / "d")
    forms = [*tmp_path.iterdir(), pd.DataFrame(log.to_dict(as_series=False))]
    forms += [log.with_columns(pl.col("arm").cast(pl.Float32), among=pl.lit([0, 1, 2]))]
    forms += [log.with_columns(pl.col("arm").cast(pl.String).cast(pl.Categorical))]
    for form in forms:
        assert one(form, "arm:1")[:12] == pytest.approx(one(log, "arm:1")[:12])


@pytest.mark.parametrize("values", [(3, 5, 4), (3, 9, 6), (-1, 2**40, 0), ("b", "b ", "a")])
def test_codes_agree_with_labels_even_for_a_value_seen_once(values):
    cells = [values[0], values[1]] * 40_000
    cells[40_001] = values[2]
    table = read_table(pl.DataFrame({"arm": cells}), ["arm"])
    names, codes = table.coded_labels("arm")
    assert [names[code] for code in codes] == table.labels("arm")
    assert len(set(names)) == len(names)


@pytest.mark.parametrize("kind", [pl.String, pl.Categorical, pl.Enum(["z", "b", "unused", "a"])])
def test_stored_codes_give_the_labels_in_the_order_that_text_does(tmp_path, kind):
    cells = ["z", "b"] * 40_000
    cells[40_001] = "a"
    frame = pl.DataFrame({"arm": cells}, {"arm": kind})
    frame.write_parquet(tmp_path / "log.parquet", row_group_size=5_000)
    for source in frame, tmp_path / "log.parquet":
        names, codes = read_table(source, ["arm"], coded="arm").coded_labels("arm")
        assert (names, [names[code] for code in codes]) == (["a", "b", "z"], cells)


def test_a_uniform_log_is_even_among_the_eligible_arms():
    log = pl.DataFrame({"arm": list("abc"), "reward": [1, 0, 1], "among": [["a", "b"], None, None]})
    assert one(log, "arm:a", uniform_log=True).ips == pytest.approx(2 / 3)


@pytest.fixture
def experiment(tmp_path):
    """It plays uniformly while its arms change, and ends with clicks that have not settled."""
    with manchot.connect(tmp_path / "store") as store:
        shop = store.create("shop", ["a", "-10%"], "uniform")
        for change in {"floor": 0}, {"add": ["c"]}, {"pause": ["a"]}, {"resume": ["a"]}:
            shop.change(**change)
            made = shop.decide_many([{}] * 150 + [{"among": ["a", "-10%"]}] * 50)
            shop.reward_many([(each.id, float(each.arm != "a")) for each in made])
        shop.reward_many([(each.id, 1.0) for each in shop.decide_many(300)[1:]])
        yield shop


@pytest.mark.parametrize("form", ["store", "log.csv", "log.parquet"])
def test_an_experiment_is_judged_on_settled_rows_and_the_arms_of_the_time(
    form, experiment, tmp_path
):
    source = experiment if form == "store" else tmp_path / form
    if form != "store":
        write_log(experiment.log_frames(), source)
    result = manchot.evaluate(source, ["uniform", "arm:c", "arm:-10%"])
    uniform, late, discount = result.estimates.values()
    assert (result.rows, result.pending) == (800, 300)
    assert uniform.effective_rows == pytest.approx(800)
    assert uniform.ips == pytest.approx(experiment.log()["reward"][:800].mean())
    assert (late.rows, late.snips, discount.snips) == (450, 1, 1)
    assert "on offer in 450 of 800 rows" in late.warnings[0]


def test_a_store_its_frame_and_its_export_give_the_same_interval(tmp_path):
    with manchot.connect(tmp_path / "a.db") as store:
        experiment = store.create("x", ["Basic", "Total"], "uniform", reward_range=(0, 50))
        for among in None, ["Total"]:
            made = experiment.decide_many([{"among": among}] * 200)
            experiment.reward_many((each.id, 0.5) for each in made)
            experiment.add_arm("new")
        manchot.export(experiment, tmp_path / "log.csv")
        found = [
            manchot.evaluate(log) for log in (experiment, experiment.log(), tmp_path / "log.csv")
        ]
    assert {each.reward_range for each in found} == {(0, 50)}
    assert {each.estimates["uniform"].mean_weight for each in found} == {1}
    assert len({each.estimates["uniform"] for each in found}) == 1


@pytest.mark.parametrize(
    ("arms", "among", "message"),
    [
        (["1.0", "NaN", "2.0"], None, "row 2, column 'arm': there is no arm"),
        (["a", "b", "Total"], None, "row 3 .* may be a total"),
        (["a", "a ", "b"], '["a", "a ", "b"]', "two of its arms differ only in their spaces"),
    ],
)
def test_a_log_whose_arms_are_not_what_they_seem_is_refused(arms, among, message):
    log = pl.DataFrame({"arm": arms, "reward": 1, "propensity": 1 / 3, "among": among})
    with pytest.raises(manchot.InputError, match=message):
        manchot.evaluate(log)
