"""OpenFeature's own providers against a real service, with the manual's own examples."""

import functools
import http.server
import json
import re
import shutil
import subprocess
import threading
from pathlib import Path

import pytest
from openfeature import api
from openfeature.contrib.provider.ofrep import OFREPProvider
from openfeature.evaluation_context import EvaluationContext
from support import ROOT, missing
from support.browser import chromium
from support.serving import serving

from manchot.live.sql.keys import ApiKeys
from manchot.live.sql.store import SqlStore

PROVIDERS = Path(__file__).parent / "providers"
MODULES = {
    "core": "core/dist/esm/index.js",
    "web-sdk": "web-sdk/dist/esm/index.js",
    "ofrep-web-provider": "ofrep-web-provider/index.esm.js",
    "ofrep-core": "ofrep-web-provider/node_modules/@openfeature/ofrep-core/index.esm.js",
}
# Each flag with the caller's default, and the value and reason that it should get.
CASES = [
    ("name", "default", "only", "SPLIT"),
    ("false", True, False, "SPLIT"),
    ("zero", 7, 0, "SPLIT"),
    ("empty", "default", "", "SPLIT"),
    ("float", 0.5, 2.0, "SPLIT"),
    ("object", {}, {"size": [1, 2]}, "SPLIT"),
    ("shipped", "default", "b", "STATIC"),
    ("stopped", "default", "default", "DISABLED"),
    ("capped", "default", "default", "DISABLED"),
    ("unknown", "default", "default", "ERROR"),
]


def example(language):
    page = (ROOT / "docs" / "reference" / "openfeature.md").read_text(encoding="utf-8")
    return re.search(f"^```{language}\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[1]


def program(name):
    if not (path := shutil.which(name)):
        missing(f"{name} is not on the PATH")
    if not (PROVIDERS / "node_modules").exists():
        missing("run npm ci in tests/server/providers")
    return path


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Serves the page from another origin than the service's."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "modules").symlink_to(PROVIDERS / "node_modules" / "@openfeature")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=folder)
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield folder, server.server_port
        server.shutdown()


@pytest.fixture(scope="module")
def service(site, tmp_path_factory):
    address = tmp_path_factory.mktemp("providers") / "a.db"
    with SqlStore(address) as store:
        create = functools.partial(store.create, public=True)
        for flag, _, value, _ in CASES[1:6]:
            create(flag, ["only"], payloads={"only": value})
        create("name", ["only"])
        create("shipped", ["a", "b"]).ship("b")
        create("stopped", ["a"]).stop()
        create("capped", ["a"], caps={"a": {"total": 1}}).decide()
        for flag in "headline", "banner", "unseen":
            create(flag, ["plain", "bold"])
        with serving(address, "--allow-origin", f"http://127.0.0.1:{site[1]}") as served:
            yield served, store, ApiKeys(store.database).create("pages", "public")


def test_python(service):
    (url, key, _), store, _ = service
    provider = OFREPProvider(url, headers_factory=lambda: {"X-API-Key": key}, timeout=120)
    api.set_provider_and_wait(provider)
    client, context = api.get_client(), EvaluationContext("p", {"user": {"tags": ["a", None]}})
    kinds = {bool: "boolean", str: "string", int: "integer", float: "float", dict: "object"}
    for flag, default, value, reason in CASES:
        found = getattr(client, f"get_{kinds[type(default)]}_details")(flag, default, context)
        assert (found.value, found.reason) == (value, reason), flag
    assert found.error_code == "FLAG_NOT_FOUND"
    assert client.get_string_details("name", "x").error_code == "TARGETING_KEY_MISSING"
    provider.session.close()

    names = {"url": url, "key": key}
    exec(example("py"), names)
    api.shutdown()
    (row,) = store.experiment("headline").log(unit="user-17").to_dicts()
    assert (row["arm"], row["reward"]) == (names["flag"].value, 1)


def test_node(service):
    (url, key, _), store, _ = service
    asked = json.dumps({"url": url, "key": key, "flags": [case[:2] for case in CASES]})
    command = [program("node"), PROVIDERS / "server.js", asked]
    found = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert [each["value"] for each in found] == [case[2] for case in CASES]
    assert [each["reason"] for each in found[:7]] == [case[3] for case in CASES[:7]]
    assert found[-1]["errorCode"] == "FLAG_NOT_FOUND"
    assert store.experiment("name").reward(found[0]["flagMetadata"]["decision_id"]) == "recorded"


def test_a_browser_across_origins(service, site):
    (served, store, key), (folder, port) = service, site
    imports = {f"@openfeature/{name}": f"/modules/{path}" for name, path in MODULES.items()}
    (folder / "index.html").write_text(
        f'<script type="importmap">{json.dumps({"imports": imports})}</script>'
    )
    given = f"const [url, key, visitorId] = {json.dumps([served.url, key, 'w'])};"
    (folder / "app.js").write_text(f"{given}\n{example('js')}\nexport {{ flags, reward }};")
    start = "async () => { window.app = await import('/app.js') }"
    with chromium() as browser, browser.new_page() as page:
        page.goto(f"http://127.0.0.1:{port}/")
        page.evaluate(start)
        with page.expect_response(lambda answer: answer.request.method == "POST") as poll:
            page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
        assert poll.value.status == 304
        assert store.experiment("banner").status()["decisions"] == 0

        seen = {page.evaluate("app.flags.getStringValue('banner', 'default')") for _ in range(5)}
        clicked = page.evaluate("app.reward('banner').then(answer => answer.json())")
        (row,) = store.experiment("banner").log().to_dicts()
        assert clicked == {"status": "recorded"}
        assert (row["unit"], {row["arm"]}, row["reward"]) == ("w", seen, 1)
        assert row["probability"] == pytest.approx(0.5, abs=1e-3)

        kinds = {bool: "Boolean", str: "String", int: "Number", float: "Number", dict: "Object"}
        for flag, default, value, reason in CASES:
            call = f"given => app.flags.get{kinds[type(default)]}Details(...given)"
            found = page.evaluate(call, [flag, default])
            assert (found["value"], found["reason"]) == (value, reason), flag

        page.reload()  # the provider starts from its cache, with the offer that was reported
        page.evaluate(start)
        assert {page.evaluate("app.flags.getStringValue('banner', 'default')")} == seen
        assert page.evaluate("app.reward('banner').then(answer => answer.ok)")
        assert store.experiment("banner").status()["decisions"] == 1
        assert store.experiment("unseen").status()["decisions"] == 0

        page.goto(f"http://localhost:{port}/")  # an origin that was not named
        assert "request failed" in page.evaluate("import('/app.js').catch(error => error.message)")
