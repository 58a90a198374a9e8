"""The service's guide, followed in a shell from top to bottom."""

import contextlib
import re
import shlex
import shutil
import subprocess
import sys

from support import ROOT, missing
from support.serving import MAIN

from manchot.live.sql.store import SqlStore

GUIDE = ROOT / "docs" / "guides" / "service.md"
BLOCK = re.compile(r"^```(console|py)\n(.*?)^```", re.MULTILINE | re.DOTALL)
STEP = re.compile(r"^\$ (.*)\n((?:[^$].*\n)*)", re.MULTILINE)
ID = re.compile(r"\b[0-9a-f]{36}\b")
DRAW = re.compile(r'"arm":"(plain|bold)","probability":0\.\d+')
ADDRESS = "http://127.0.0.1:8000"


def assert_shown(shown, printed):
    """But for the luck of the draw; `...` stands for any text."""
    shown, printed = (DRAW.sub("DRAW", text.strip()) for text in (shown, printed))
    pattern = ".*".join(map(re.escape, shown.split("...")))
    assert re.fullmatch(pattern, printed, re.DOTALL), f"{printed}\nis not\n{shown}"


@contextlib.contextmanager
def started(command, shown):
    """On a free port, in place of the guide's."""
    arguments = [sys.executable, "-c", MAIN, *shlex.split(command)[1:], "--port", "0"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        try:
            printed = process.stdout.readline() + process.stdout.readline()
            url = re.search(r"http://\S+", printed)[0]
            assert_shown(shown.replace(ADDRESS, url), printed)
            yield url
        finally:
            process.terminate()


def shell(command):
    script = f'manchot() {{ {shlex.quote(sys.executable)} -m manchot "$@"; }}; {command}'
    return subprocess.check_output(["bash", "-c", script], text=True)


def test_the_guide_prints_what_it_shows(tmp_path, monkeypatch):
    if not shutil.which("curl"):
        missing("curl is not on the PATH")
    monkeypatch.chdir(tmp_path)
    for name in "MANCHOT_API_KEY", "MANCHOT_STORE":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    (_, first), *blocks = BLOCK.findall(GUIDE.read_text(encoding="utf-8"))
    with started(*STEP.match(first).groups()) as url:
        real = {ADDRESS: url}  # each id on the page joins it when the service gives its own

        def as_run(text):
            return re.sub(f"{ADDRESS}|{ID.pattern}", lambda found: real[found[0]], text)

        for language, code in blocks:
            if language == "py":
                exec(as_run(code), {})
            for command, shown in STEP.findall(code):
                if exported := re.fullmatch(r"export (\w+)=(.*)", as_run(command)):
                    monkeypatch.setenv(exported[1], shell(f"echo {exported[2]}").strip())
                    continue
                printed = shell(as_run(command))
                real = dict(zip(ID.findall(shown), ID.findall(printed), strict=True)) | real
                assert_shown(as_run(shown), printed)

    with SqlStore("bandits.db") as store:
        rows = store.experiment("headline").log().select("unit", "reward").rows()
    assert rows == [("user-17", 1), ("user-18", None), ("user-19", 1)]
