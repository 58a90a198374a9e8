"""The dashboard in Chromium, against a real service."""

import pytest
from playwright.sync_api import expect
from support.browser import chromium
from support.serving import serving

from manchot.live.sql.store import SqlStore

expect.set_options(timeout=60_000)  # the first experiment may have to compile its policy


@pytest.fixture(scope="package")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="package")
def address(tmp_path_factory):
    return tmp_path_factory.mktemp("dashboard") / "store.db"


@pytest.fixture(scope="package")
def service(browser, address):
    with serving(address) as served:
        yield served


@pytest.fixture
def store(service, address):
    with SqlStore(address) as store:
        yield store


@pytest.fixture
def page(browser, service):
    """Fails a test whose page threw, broke its security policy, or put the key in a URL."""
    with browser.new_context() as context:
        page, faults, urls = context.new_page(), [], []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda note: "Security Policy" in note.text and faults.append(note))
        page.on("request", lambda request: urls.append(request.url))
        yield page
    assert not faults
    assert all(url.startswith("http://127.0.0.1:") and service.key not in url for url in urls)
