"""Each report's "To reproduce", as a browser shows it, run beside only the files that it names."""

import hashlib
import re
import runpy
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
import scipy.stats
from support.browser import chromium
from support.trials import design, patients

import manchot
from manchot.policies import UCB1, EpsilonGreedy
from manchot.problems import Bernoulli, Catalogue, Observed, Sampled
from manchot.reports.inputs import InputFile
from manchot.reports.reproduction import MAX_VALUES, Call, labels_without_folders, steps

ODD = "it's \"b\"\\ $(touch x) `y`\n</pre>  \u202e'''"
TWO = Bernoulli([0.7, 0.4])
SMALL = {"horizon": 60, "runs": 8, "seed": 3}
OWN = """
class Sticky:
    def __init__(self, arms, rng, arm=0):
        self.arm = arm
    def choose(self):
        return self.arm
    def update(self, arm, reward):
        pass
"""
LOG = pl.DataFrame(
    {"shown": list("abba" * 30), "reward": [1, 0, 1, 1, 0] * 24, "propensity": 0.5, "who": "Zelda"}
)
FILES = {
    "it's $HOME.csv": "Name;n;won\na;100;30\nb;120;50\nTotal;220;80\n",
    "log.csv": LOG.write_csv(),
    "shares.csv": "arm,share\na,0.3\nb,0.7\n",
    "chain.csv": "state,reward,x,y\nx,1,0.5,0.5\ny,0,0.2,0.8\n",
    "trace.csv": "p;q\n" + "0,9;0,2\n0,5;1\n" * 30,
    "my-own.py": OWN,
    "patients.csv": patients(a=(20, 5), b=(20, 12)).rename({"arm": "group"}).write_csv(),
    "design.toml": 'arms = ["a", "b"]\noutcome = "binary"\nbetter = "higher"\nlooks = [20, 40]\n'
    "[stopping]\nsuperiority = 0.9\n[scenarios]\ngain = [0.3, 0.6]\n",
}
COMMANDS = [
    "simulate --bernoulli 0.7,0.4 -p ucb1 -p {}/my-own.py:Sticky:arm=1 --horizon 60 --runs 8",
    "simulate --bernoulli 0.7,0.4 -p epsilon-greedy -p ucb1 --sweep epsilon=0.1,0.9 --runs 8"
    " --horizon 60 --delay 2",
    "evaluate {0}/log.csv --arm shown -t uniform -t shares:{0}/shares.csv -t thompson --seed 4",
    "train {}/log.csv --arm shown -p thompson --holdout 0.5",
    "gittins --discount 0.8 --size 4 --alpha 2",
    "gittins --normal --horizon 4",
    "gittins --chain {}/chain.csv --discount 0.8",
    "trial simulate {}/design.toml --runs 50 --seed 2",
    "trial calibrate {}/design.toml --alpha 0.1 --runs 500 --null-rates 0.3",
    "trial analyse {0}/design.toml {0}/patients.csv --arm group",
]
COUNTS = {"arm": "Name", "trials": "n", "successes": "won"}
CALLS = {
    "labels": lambda _: manchot.simulate(
        TWO, {ODD: EpsilonGreedy(epsilon=0.3), "ucb1": "uniform"}, floor=0.1, record=[9], **SMALL
    ),
    "counts": lambda at: manchot.simulate(
        manchot.read_counts(at / "it's $HOME.csv", **COUNTS), [UCB1], **SMALL
    ),
    "catalogue": lambda _: manchot.simulate(Catalogue(), "uniform", horizon=20, runs=2),
    "identify": lambda _: manchot.identify(TWO, {ODD: "racing"}, delta=0.2, runs=8),
    "radio": lambda at: manchot.simulate_radio(
        manchot.read_trace(at / "trace.csv", columns=["p", "q"], decimal=",", hold=2),
        "hopping",
        stays=["1-40", (5, None)],
        **SMALL,
    ),
    "radio sweep": lambda _: manchot.sweep_radio([0.9, 0.3], "hopping", "users", [1, 2], **SMALL),
    "advice": lambda at: manchot.allocate(at / "it's $HOME.csv", **COUNTS, prior=(2, 3), batch=9),
    "advice in memory": lambda _: manchot.allocate(
        pl.DataFrame({"arm": [ODD, "b", "b"], "reward": [1, 0, 1], "who": "Zelda"}), better="lower"
    ),
    "list": lambda _: manchot.randomise_trial(
        design(["a'\"", "$b"], allocation={"rule": "blocked"})
    ),
}


@pytest.fixture(scope="module")
def tab():
    with chromium() as browser, browser.new_page() as page:
        yield page


@pytest.fixture
def home(tmp_path):
    (folder := tmp_path / "private").mkdir()
    for name, text in FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder


@pytest.fixture
def again(tab, home, tmp_path, monkeypatch):
    """Follows a report's instructions, and compares the report that they give."""

    def figures(report):
        tab.goto(report.as_uri())
        return tab.locator(".answer, table").all_text_contents()

    def follow(report, in_new_process=False):
        assert not re.search("private|Zelda", report.read_text(encoding="utf-8"))
        first, script = figures(report), tab.locator("pre.runnable").inner_text()
        (empty := tmp_path / "empty").mkdir()
        for line in tab.locator("p").all_inner_texts():
            if named := re.search(r'You need (?:the|to write a) file "(.+?)"', line):
                renamed = re.search(r'\("(.+)", renamed\)', line)
                content = (home / (renamed or named)[1]).read_bytes()
                assert "SHA" not in line or hashlib.sha256(content).hexdigest() in line
                (empty / named[1]).write_bytes(content)
        (empty / "reproduce.py").write_text(script, encoding="utf-8")
        monkeypatch.chdir(empty)
        if in_new_process:
            subprocess.run([sys.executable, "reproduce.py"], check=True)
        else:
            monkeypatch.syspath_prepend(empty)
            monkeypatch.delitem(sys.modules, "supplied", raising=False)
            runpy.run_path("reproduce.py")
        assert len(first) > 1
        assert figures(empty / "reproduced.html") == first

    return follow


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_report_is_reproduced(cli, home, again, command):
    done = cli(command.format(home), "--report", home / "report.html")
    assert done.exit_code == 0, done.stderr
    again(home / "report.html", in_new_process="my-own" in command)


@pytest.mark.parametrize("name", CALLS)
def test_a_report_from_python_is_reproduced(home, again, name):
    CALLS[name](home).save(home / "report.html")
    again(home / "report.html")


def test_a_frame_is_asked_for_as_a_file(home, again):
    LOG.write_parquet(home / "log.parquet")
    manchot.evaluate(LOG, {ODD: {"a": 0.2, "b": 0.8}}, arm="shown").save(home / "report.html")
    again(home / "report.html")


def test_rows_and_a_notebooks_class_are_asked_for_by_name(home, again):
    code = f"import manchot\n{OWN}\nproblem = manchot.problems.Observed('abab', [1, 0, 0.123, 1])"
    (home / "supplied.py").write_text(code.replace("'abab'", "list('abab')"))
    exec(OWN, cell := {"__name__": "__main__"})
    problem = Observed(list("abab"), [1, 0, 0.123, 1])
    manchot.simulate(problem, [cell["Sticky"]], **SMALL).save(home / "report.html")
    assert "0.123" not in (home / "report.html").read_text().partition("To reproduce")[2]
    again(home / "report.html")


def test_scipys_distributions_are_written_out():
    (step,) = steps(Call("manchot.simulate", Sampled([scipy.stats.beta(2, b=6), "uniform(0, 2)"])))
    assert "scipy.stats.beta(2, b=6)" in step.code


def test_long_data_and_lambdas_are_asked_for():
    need, step = steps(Call("manchot.f", means=np.zeros(MAX_VALUES + 1), draw=lambda: 0))
    assert "means, the 10,001 values" in need.text
    assert "means=supplied.means, draw=supplied.function" in step.code


def test_files_of_one_name_stay_apart_and_a_changed_one_gets_no_checksum(home, tmp_path):
    (tmp_path / "log.csv").write_text("other")
    files = [InputFile.of(folder / "log.csv", "log") for folder in (home, tmp_path)]
    (tmp_path / "log.csv").write_text("changed since")
    first, second, step = steps(Call("manchot.f", *files))
    assert '("log.csv", "other_log.csv")' in step.code
    assert ("SHA" in first.text, "SHA" in second.text) == (True, False)
    assert "has changed" in second.text


def test_labels_lose_their_folders_and_stay_apart():
    labels = ["/a/m.py:M", "/b/m.py:M", r"selfish:index=C:\me\m.py:M:c=1", "a/b"]
    shown = ["m.py:M", "m.py:M′", "selfish:index=m.py:M:c=1", "a/b"]
    assert list(labels_without_folders(labels).values()) == shown


def test_a_stores_address_and_rows_stay_out(home):
    with manchot.connect(home / "store.db") as store:
        experiment = store.create("banner", ["a", "b"])
        for _ in range(5):
            experiment.reward(experiment.decide().id, 1)
        page = manchot.evaluate(experiment).to_html()
    assert "supplied.experiment" in page
    assert not re.search(r"private|store\.db", page)
