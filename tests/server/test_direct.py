"""A body of known length is answered directly, and one in chunks on the event loop."""

import json
import socket

import httpx
import pytest


@pytest.fixture
def kept(served, path):
    """One connection, so one worker, which has opened the experiment."""
    headers = {"authorization": f"Bearer {served.key}"}
    with httpx.Client(base_url=served.url + path, headers=headers, timeout=120) as client:
        client.post("decisions", json={"key": "first", "unit": "u"})
        yield client


def test_both_ways_give_the_same_answers(kept):
    statuses = set()
    for call, body in [
        ("decisions", {"key": "first", "unit": "u"}),
        ("decisions/", {"key": "first", "unit": "another"}),
        ("decisions", {"units": 1}),
        ("decisions", []),
        ("decisions/batch", {"requests": [{"key": "first", "unit": "u"}] * 2}),
        ("decisions/batch", {"requests": [{}, {"among": ["c"]}]}),
        ("rewards", {"decision_id": "none"}),
        ("rewards", {"unit": "u", "value": "1"}),
        ("rewards/batch", {"rewards": [{"unit": "nobody"}]}),
        ("rewards/batch", {"rewards": []}),
        ("rankings", {"size": 0}),
    ]:
        content = json.dumps(body).encode()
        direct, looped = (kept.post(call, content=each) for each in (content, iter([content])))
        assert (direct.status_code, direct.text) == (looped.status_code, looped.text)
        assert direct.headers.keys() == looped.headers.keys()
        statuses.add(direct.status_code)
    assert statuses == {200, 400, 404, 409}


def test_an_open_experiment_still_needs_a_key_and_the_right_method(kept):
    assert kept.post("decisions", json={}, headers={"authorization": "Bearer x"}).status_code == 401
    assert kept.post("decisions", json={}, headers={"authorization": ""}).status_code == 401
    assert kept.put("decisions", json={}).status_code == 405
    assert kept.post("decisions?unit=1", json={}).status_code == 400


def test_a_request_that_is_cut_short_makes_no_decision(served, http, path):
    head = f"POST {path}/decisions HTTP/1.1\r\nhost: x\r\nx-api-key: {served.key}\r\n"
    with socket.create_connection(("127.0.0.1", httpx.URL(served.url).port), 120) as caller:
        caller.sendall(f"{head}content-length: 2\r\n\r\n{{}}".encode())
        assert caller.recv(4096).startswith(b"HTTP/1.1 200")
        caller.sendall(f"{head}content-length: 9\r\n\r\n{{}}".encode())
        caller.shutdown(socket.SHUT_WR)
        while caller.recv(4096):
            pass
    assert http.get(path).json()["decisions"] == 1
