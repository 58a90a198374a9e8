"""Results from a real scheduler and worker processes equal the local ones, digit for digit."""

import shutil
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
from support import ROOT
from support.cluster import SOURCE, Pool, wait_until

import manchot
from manchot.errors import UnavailableError
from manchot.execution import cluster, packing
from manchot.execution.backend import Backend
from manchot.execution.threads import Threads
from manchot.problems import Bernoulli, Counts, RewardTable
from manchot.simulation import tasks
from manchot.simulation.api import plan_study
from manchot.simulation.outcome import play, total_pulls

TWO = Bernoulli([0.5, 0.6])
OWN = """
import math
from manchot.numerics import inline
from manchot.policies import IndexPolicy

SCALE = 0.7

@inline
def bonus(log_t, pulls):
    return SCALE * math.sqrt(log_t / pulls)

class Mine(IndexPolicy):
    hope: float = 1.0

    def index(self, arm, now):
        return arm.mean + self.hope * bonus(now.log_t, arm.pulls)
"""


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with Pool(tmp_path_factory.mktemp("cluster")) as pool:
        yield pool.start(workers=2)


@pytest.fixture(autouse=True)
def small_tasks(monkeypatch):
    monkeypatch.setattr(tasks, "_SCORES_PER_TASK", 1)


def same(function, pool, *arguments, **options):
    there = function(*arguments, cluster=pool.client, **options)
    assert there.to_json() == function(*arguments, **options).to_json()


def test_studies_and_sweeps(pool):
    groups = Counts([90, 80, 70, 60, 50], [9, 20, 7, 30, 5], list("aabbb"))
    same(manchot.simulate, pool, groups, ["ucb1", "thompson"], runs=300, seed=3)
    same(manchot.sweep, pool, TWO, "ucb1", "horizon", [50, 80], runs=300)
    same(manchot.simulate, pool, manchot.problems.Linear(3, 2), "linucb", horizon=50, runs=9)


def test_users_plain_python_and_problems(pool, cli):
    patient = f"{ROOT}/examples/own_policy.py:Patient"
    sampled = manchot.problems.Sampled(["beta(2, 5)", lambda rng: rng.random()], draws=100)
    testbed = manchot.problems.Gymnasium("river.bandit.envs:river_bandits/KArmedTestbed-v0")
    tiring = {"kind": f"{ROOT}/examples/own_problem.py:Tiring"}
    for problem in sampled, testbed, tiring:
        same(manchot.simulate, pool, problem, [patient, "ucb1"], horizon=20, runs=9)
    with pytest.raises(manchot.InputError, match=r"raised TypeError.*own_policy.py, line"):
        manchot.simulate(TWO, f"{patient}:patience=a", horizon=5, runs=2, cluster=pool.client)


def test_radio_with_a_users_own_index_and_a_checkpoint(pool, cli, monkeypatch):
    Path("mine.py").write_text(OWN)
    monkeypatch.setattr("manchot.radio.tasks._SCORES_PER_TASK", 1)
    line = "radio --channels 0.2,0.5,0.8 --users 2 --horizon 99 --runs 200 -p symmetric"
    line += " -p mctopm:index=mine.py:Mine,hope=2"
    here = cli.json(line)
    assert cli.json(line, "--cluster", pool.address, "--checkpoint", "kept") == here
    monkeypatch.delattr("manchot.radio.tasks._run")
    assert cli.json(line, "--checkpoint", "kept") == here
    assert "differs in its miss" in cli.refusal(line, "--checkpoint", "kept", "--miss", "0.1")


@pytest.mark.parametrize("exact", [False, True])
def test_trials(pool, exact):
    design = manchot.Design(
        arms=["a", "b"],
        outcome="binary",
        better="higher",
        looks=list(range(1, 21)),
        allocation={"rule": "ucb1"},
    )
    same(manchot.simulate_trial, pool, design, runs=30_000, exact=exact)


def test_the_commands_take_an_address_and_a_file_that_workers_lack(pool, cli):
    Path("mine.py").write_text(OWN)
    for line in (
        "simulate --bernoulli 0.5,0.6 -p mine.py:Mine:hope=2 --horizon 200",
        f"trial simulate {ROOT}/examples/trials/two-arms.toml --runs 50",
    ):
        assert cli.json(line, "--cluster", pool.address) == cli.json(line)


def test_a_class_from_a_notebook(pool):
    names = {"__name__": "__main__"}
    exec(OWN, names)
    same(manchot.sweep, pool, TWO, names["Mine"], "hope", [0.5, 2], horizon=100, runs=200)


def test_a_worker_keeps_apart_the_versions_of_a_class():
    names, found = {"__name__": "__main__"}, []
    exec(OWN, names)
    for names["SCALE"] in 1, 2, 1:
        packer = packing.Packer()
        (policy,) = packing.unpack(packer.pack([names["Mine"]()])[0], packer.contents)
        found.append(type(policy))
    assert [kind.index.__globals__["bonus"](1, 1) for kind in found] == [1, 2, 1]


def test_large_data_is_sent_once(pool, monkeypatch):
    sent, submit = [], pool.client.submit

    def counting(function, *arguments, **options):
        sent.append(len(repr(arguments)))
        return submit(function, *arguments, **options)

    monkeypatch.setattr(pool.client, "submit", counting)
    table = RewardTable(np.random.default_rng(0).random((50_000, 2)))
    same(manchot.sweep, pool, table, "ucb1", "horizon", [50, 60], runs=1_000)
    *others, largest = sorted(sent)
    assert len(others) > 10
    assert sum(others) < table.rewards.nbytes < largest


def test_a_checkpoint_moves_from_the_cluster_to_threads_and_back(pool, tmp_path, monkeypatch):
    options = {"horizon": 100, "checkpoint": tmp_path / "study"}
    first = manchot.simulate(TWO, "ucb1", cluster=pool.client, **options).to_json()
    monkeypatch.delattr(tasks, "_run")
    monkeypatch.delattr(cluster.Cluster, "_submit")
    assert manchot.simulate(TWO, "ucb1", **options).to_json() == first
    assert manchot.simulate(TWO, "ucb1", cluster=pool.client, **options).to_json() == first


def test_an_interrupt_frees_the_workers(pool):
    """Days of work, which would hang the study after it."""

    def interrupt(_):
        if all(pool.client.run(lambda dask_worker: dask_worker.state.executing_count).values()):
            raise KeyboardInterrupt

    study = plan_study({"problem": TWO, "policies": ["ucb1"], "horizon": 10**10})
    with pytest.raises(KeyboardInterrupt), Backend(cluster=pool.client).open({}) as run:
        play(study, run, interrupt)
    wait_until(
        lambda: (
            not any(pool.client.run(lambda dask_worker: dask_worker.state.executing_count).values())
        ),
        30,
    )


def test_a_worker_killed_part_way(pool):
    table = RewardTable(np.random.default_rng(1).random((20_000, 2)))
    study = plan_study({"problem": table, "policies": ["ucb1"], "runs": 6_400})
    victim, killed_at = pool.workers[0], []

    def kill(pulls):
        if pulls > total_pulls(study) / 10 and not killed_at:
            victim.kill()
            killed_at.append(pulls)

    with Backend(cluster=pool.client).open({}) as run:
        there = play(study, run, kill)["ucb1"]
    here = play(study, Threads(2), lambda _: None)["ucb1"]
    assert killed_at[0] < total_pulls(study)
    np.testing.assert_array_equal(there.finals, here.finals)
    np.testing.assert_array_equal(there.curves.standard_error, here.curves.standard_error)


def test_a_late_worker_with_other_source_is_refused_and_a_lost_scheduler_reported(tmp_path, caplog):
    shutil.copytree(SOURCE / "manchot", tmp_path / "other/manchot")
    with (tmp_path / "other/manchot/policies/ucb.py").open("a") as file:
        file.write("# changed\n")
    with Pool(tmp_path) as pool:
        pool.start(workers=0).add_worker(tmp_path / "other")
        with pytest.raises(manchot.InputError, match=r"worker .* has manchot .* could differ"):
            manchot.simulate(TWO, "ucb1", cluster=pool.client)
        assert "waiting for the cluster's workers" in caplog.text
        pool.workers[0].kill()
        threading.Timer(0.5, pool.scheduler.terminate).start()
        with pytest.raises(UnavailableError, match="cluster was lost"):
            manchot.simulate(TWO, "ucb1", cluster=pool.address)


def test_bad_requests(cli, monkeypatch):
    line = "simulate --bernoulli 0.5,0.6 --cluster"
    assert "not both" in cli.refusal(line, "tcp://127.0.0.1:1", "--threads", 2)
    assert "write it as tcp://" in cli.refusal(line, "nonsense://127.0.0.1")
    assert "should be an address" in cli.refusal(line, "")
    monkeypatch.delitem(sys.modules, "manchot.execution.cluster")
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert '-m pip install "manchot[cluster]"' in cli.refusal(line, "tcp://127.0.0.1:1")
