"""The client's connections, against a small server that notes what it is sent."""

import contextlib
import http.server
import shutil
import ssl
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support import missing

import manchot


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version, wbufsize = "HTTP/1.1", -1

    def do_GET(self):
        self.server.seen.append((self.client_address[1], self.path))
        self.send_response(200)
        self.send_header("content-length", len(body := b'{"experiments":["a"]}'))
        self.end_headers()
        self.wfile.write(body)
        self.close_connection = self.server.hangs_up  # without having said so


class Server(http.server.ThreadingHTTPServer):
    hangs_up = False

    def shutdown_request(self, request):
        super().shutdown_request(request)
        self.has_hung_up.set()


@contextlib.contextmanager
def listening(tls=None):
    with Server(("127.0.0.1", 0), Handler) as server:
        server.seen, server.has_hung_up = [], threading.Event()
        server.url = f"http{'s' * bool(tls)}://127.0.0.1:{server.server_port}"
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            yield server
        finally:
            server.shutdown()


@pytest.fixture(autouse=True)
def _no_proxy(monkeypatch):
    for name in "http_proxy", "https_proxy", "all_proxy", "no_proxy":
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)


def connected(url):
    return manchot.connect(url, api_key="key", retries=0)


def test_connections_are_kept_and_threads_share_them():
    with listening() as server, connected(f"{server.url}/under/") as store:
        store.experiments(), store.experiments()
        assert server.seen == [(server.seen[0][0], "/under/v1/experiments")] * 2
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(lambda _: store.experiments(), range(60))) == [["a"]] * 60
        assert len(set(server.seen)) <= 4


def test_a_connection_that_was_hung_up_costs_no_retry():
    with listening() as server, connected(server.url) as store:
        server.hangs_up = True
        store.experiments()
        server.has_hung_up.wait()
        assert store.experiments() == ["a"]


@pytest.mark.parametrize("is_exempt", [False, True])
def test_the_environments_proxy_is_used(monkeypatch, is_exempt):
    with listening() as server, listening() as proxy:
        monkeypatch.setenv("HTTP_PROXY", proxy.url)
        monkeypatch.setenv("NO_PROXY", "127.0.0.1" * is_exempt)
        with connected(server.url) as store:
            assert store.experiments() == ["a"]
    assert len(server.seen) == is_exempt
    assert [path for _, path in proxy.seen] == [f"{server.url}/v1/experiments"] * (not is_exempt)


def test_a_certificate_is_checked(tmp_path, monkeypatch):
    if not shutil.which("openssl"):
        missing("openssl is not on the PATH")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -keyout key"
        " -out certificate -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "certificate", tmp_path / "key")
    with listening(tls) as server:
        with connected(server.url) as store, pytest.raises(manchot.UnavailableError, match="CERT"):
            store.experiments()
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "certificate"))
        with connected(server.url) as store:
            assert store.experiments() == store.experiments() == ["a"]
    assert len(server.seen) == 2 * len(set(server.seen))
