import contextlib
import http.server
import math
import subprocess
import sys
import threading
import time

import httpx
import numpy as np
import pytest

import manchot

FORKING = """
import os, sys, manchot
experiment = manchot.connect(sys.argv[1], api_key=sys.argv[2], timeout=120).experiment(sys.argv[3])
child = os.fork()
for number in range(30):
    key = f"{child}-{number}"
    assert experiment.decide(key=key).id == experiment.decide(key=key).id
if not child:
    os._exit(0)
assert os.wait()[1] == 0
assert not {"numba", "sqlalchemy", "polars"} & sys.modules.keys()
"""


@contextlib.contextmanager
def flaky(url, faults):
    """Passes requests on, then spoils one answer for each item of `faults`."""

    class Relay(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["content-length"]))
            headers = {"authorization": self.headers["authorization"]}
            answer = httpx.post(url + self.path, content=body, headers=headers, timeout=120)
            fault = faults.pop() if faults else None
            if fault == "silence":
                time.sleep(1)
            elif fault != "hang up":
                self.send_response(fault or answer.status_code)
                self.end_headers()
                self.wfile.write(b"Bad gateway" if fault else answer.content)

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay) as relay:
        threading.Thread(target=relay.serve_forever, args=[0.01]).start()
        try:
            yield f"http://127.0.0.1:{relay.server_port}"
        finally:
            relay.shutdown()


def test_a_retried_decision_is_made_once(served, http, name, path):
    faults = []
    with flaky(served.url, faults) as url, manchot.connect(url, api_key=served.key) as store:
        experiment = store.experiment(name)
        faults += ["hang up", 502, "hang up"]
        decision = experiment.decide()
    assert not faults
    assert not decision.repeat
    assert [row["id"] for row in http.get(f"{path}/log").json()["log"]] == [decision.id]


def test_it_gives_up_after_its_retries(served, name):
    faults = ["silence"] * 3
    with (
        flaky(served.url, faults) as url,
        manchot.connect(url, api_key=served.key, timeout=0.5, retries=1) as store,
        pytest.raises(manchot.UnavailableError, match="timed out"),
    ):
        store.experiment(name)
    assert len(faults) == 1


@pytest.mark.parametrize(
    "mistake",
    [
        lambda e: e.reward("none"),
        lambda e: e.reward(e.decide().id, math.nan),
        lambda e: e.reward(e.decide().id, "1"),
        lambda e: e.reward(e.decide(key=1).id, np.True_) and e.decide("another", key=1),
        lambda e: e.decide(among=[]),
        lambda e: e.pause_arm("c"),
        lambda e: e.log_page(-1),
        lambda e: e.reward_many([(e.decide().id, 1), (e.decide().id, None)]),
        lambda e: e.decide_many([{}, {"among": ["c"]}]),
        lambda e: e.change(policy="epsilon-greedy:epsilon=2"),
        lambda e: e.change(add=["c"], floor=0.5),
        lambda e: e.stop() or e.decide(),
    ],
)
def test_errors_are_those_of_a_local_store(served, address, name, mistake):
    raised = []
    for where in served.url, address:
        with manchot.connect(where, api_key=served.key, timeout=120) as store:
            with pytest.raises(manchot.InputError) as error:
                mistake(store.experiment(name))
            raised.append((error.type, str(error.value), vars(error.value)))
    assert raised[0] == raised[1]


def test_it_survives_a_fork_and_loads_nothing_heavy(served, http, name, path):
    subprocess.run([sys.executable, "-c", FORKING, served.url, served.key, name], check=True)
    assert http.get(path).json()["decisions"] == 60


@pytest.mark.parametrize(
    "options", [{"api_key": None}, {"api_key": "a\nb"}, {"timeout": 0}, {"retries": -1}]
)
def test_bad_options(served, options, monkeypatch):
    monkeypatch.delenv("MANCHOT_API_KEY", raising=False)
    with pytest.raises(manchot.InputError):
        manchot.connect(served.url, **{"api_key": "key"} | options)


def test_a_body_that_is_too_large_gets_its_cause(served, name):
    with manchot.connect(served.url, api_key=served.key, timeout=120, retries=0) as store:
        experiment = store.experiment(name)
        with pytest.raises(manchot.InputError, match="body may take up to"):
            experiment.decide_many([{"context": {"text": "x" * 16_000}}] * 1_000)
        assert experiment.decide().arm in ("a", "b")
