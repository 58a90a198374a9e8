import contextlib
import os
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import pytest
from support import ROOT
from support.serving import serving

import manchot


def connected(served):
    return manchot.connect(served.url, api_key=served.key, timeout=120, retries=0)


def decide_until_refused(experiment, acknowledged):
    with contextlib.suppress(manchot.UnavailableError):
        for _ in range(20_000):
            acknowledged.append(experiment.decide().id)


@pytest.mark.parametrize("how", [signal.SIGTERM, signal.SIGINT, signal.SIGKILL], ids=str)
def test_stopping_under_load_loses_nothing(tmp_path, how):
    acknowledged = []
    with (
        (tmp_path / "errors").open("w") as errors,
        serving(tmp_path / "a.db", "--workers", 2, stderr=errors) as served,
        connected(served) as store,
        ThreadPoolExecutor(8) as threads,
    ):
        experiment = store.create("x", ["a", "b"])
        calls = [threads.submit(decide_until_refused, experiment, acknowledged) for _ in range(8)]
        while len(acknowledged) < 300 and not calls[0].done():
            time.sleep(0.01)
        # A service manager signals the main process, and a terminal the whole group.
        (os.kill if how == signal.SIGTERM else os.killpg)(served.process.pid, how)
        status = served.process.wait(60)
    with manchot.connect(tmp_path / "a.db") as store:
        logged = store.experiment("x").log()["id"]
    assert len(acknowledged) >= 300
    assert set(acknowledged) <= set(logged)
    if how != signal.SIGKILL:
        assert (status, (tmp_path / "errors").read_text()) == (0, "")
        assert len(logged) == len(acknowledged)


def test_a_stop_waits_for_a_request_under_way_but_not_for_an_idle_connection(tmp_path):
    with (
        serving(tmp_path / "a.db") as served,
        connected(served) as store,
        connected(served) as idle,
    ):
        experiment = store.create("x", ["a", "b"])
        idle.experiments()
        with ThreadPoolExecutor() as threads:
            with contextlib.closing(sqlite3.connect(tmp_path / "a.db")) as rival:
                rival.execute("BEGIN IMMEDIATE")
                waiting = threads.submit(experiment.decide)
                time.sleep(1)
                assert httpx.get(f"{served.url}/health").is_success
                served.process.terminate()
                time.sleep(0.5)
                assert not waiting.done()
            assert waiting.result().arm in ("a", "b")
        assert served.process.wait(20) == 0


def test_workers_follow_a_killed_main_process(tmp_path):
    with serving(tmp_path / "a.db") as served:
        served.process.kill()
        with pytest.raises(httpx.TransportError):  # noqa: PT012
            for _ in range(200):
                httpx.get(f"{served.url}/health")
                time.sleep(0.1)


def test_the_operator_can_offer_a_policy(tmp_path):
    own = f"{ROOT}/examples/own_policy.py:Hopeful"
    with serving(tmp_path / "a.db", "--policy", own) as served, connected(served) as store:
        assert store.create("x", ["a"], "Hopeful:hope=0.5").decide().arm == "a"


def test_it_outlives_its_database(postgres):
    with serving(postgres.new_database()) as served, connected(served) as store:
        experiment = store.create("x", ["a", "b"])
        before = experiment.decide(key="kept")
        postgres.crash()
        try:
            with pytest.raises(manchot.UnavailableError):
                experiment.decide()
            time.sleep(2)
            assert httpx.get(f"{served.url}/health").status_code == 503
        finally:
            postgres.start()
        assert experiment.decide(key="kept").id == before.id
        time.sleep(2)
        assert httpx.get(f"{served.url}/health").is_success


def test_a_port_in_use_is_refused_even_if_it_could_be_shared(cli):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as other:
        assert "in use" in cli.refusal("serve --port", other.getsockname()[1])
    assert not Path("bandits.db").exists()


def test_what_cannot_start_gets_one_line(cli, monkeypatch):
    assert "no/such" in cli.refusal("serve --port 0 --store no/such/folder.db")
    assert "FILE.py:NAME" in cli.refusal("serve --port 0 --policy ucb1")
    assert "cannot read" in cli.refusal("serve --port 0 --policy none.py:Mine")
    Path("notes.db").write_text("not a database\n" * 100)
    done = cli("serve --port 0 --store notes.db")
    assert done.exit_code in (1, 2)
    assert len(done.stderr.splitlines()) == 1
    monkeypatch.setitem(sys.modules, "granian", None)
    assert '-m pip install "manchot[server]"' in cli.refusal("serve")


def test_the_example_runs():
    command = [sys.executable, ROOT / "examples" / "visitors.py", "0.5"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=200, check=True)
    assert "Dashboard: http://127.0.0.1:" in done.stdout
    assert "25%" in done.stdout
