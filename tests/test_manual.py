"""Every Python and shell example in the manual runs, in the order of its page.

A `text` block right after an example is what the example prints; `...` stands for any text. With
MANCHOT_UPDATE_MANUAL=1, outputs that differ are rewritten, and so is each picture in docs/images
that an example saves under the same name.

A `toml` or `csv` block is saved under the last such name that the page has in backticks before it,
or else as study.toml.
"""

import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
from support import ROOT

DOCS = ROOT / "docs"
PAGES = [ROOT / "README.md", *sorted(DOCS.rglob("*.md"))]
BLOCK = re.compile(
    r"^```(?P<language>\w+)\n(?P<code>.*?)^```\n(\n```text\n(?P<shown>.*?)^```)?",
    re.MULTILINE | re.DOTALL,
)
UPDATING = os.environ.get("MANCHOT_UPDATE_MANUAL") == "1"


def name_of(page):
    return page.relative_to(ROOT).with_suffix("").as_posix().removeprefix("docs/")


def matches(shown, printed):
    """Spacing and the lengths of rules depend on the terminal's width, so they are ignored."""
    shown, printed = (re.sub(r"[\s─━═╌]+", "", text) for text in (shown, printed))
    return re.fullmatch(".*".join(map(re.escape, shown.split("..."))), printed) is not None


def run_commands(code, cli, monkeypatch):
    printed = ""
    for line in code.replace("\\\n", " ").splitlines():
        program, *arguments = shlex.split(line, comments=True)
        with monkeypatch.context() as environment:
            if "=" in program:
                environment.setenv(*program.split("="))
                program, *arguments = arguments
            done = cli("", *arguments)
        assert (program, done.exit_code) == ("manchot", 0), f"{line}\n{done.stderr}"
        printed += done.stdout
    return printed


def update(page, text, outdated):
    for block, printed in reversed(outdated):
        tidy = "".join(f"{line.rstrip()}\n" for line in printed.strip("\n").splitlines())
        text = text[: block.start("shown")] + tidy + text[block.end("shown") :]
    page.write_text(text, encoding="utf-8")
    for name in re.findall(r"\]\([^)]*images/([^)]+)\)", text):
        if Path(name).exists():
            shutil.copy(name, DOCS / "images")


@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```" in page.read_text(encoding="utf-8")], ids=name_of
)
def test_the_examples_run_and_print_what_is_shown(page, cli, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.setenv("COLUMNS", "88")
    text, names, outdated = page.read_text(encoding="utf-8"), {"__name__": "__main__"}, []
    for block in BLOCK.finditer(text):
        if block["language"] in ("toml", "csv"):
            named = re.findall(rf"`([\w-]+\.{block['language']})`", text[: block.start()])
            Path(["study.toml", *named][-1]).write_text(block["code"], encoding="utf-8")
        if block["language"] == "python":
            exec(compile(block["code"], page.name, "exec"), names)
            printed = capsys.readouterr().out
        elif block["language"] == "sh":
            printed = run_commands(block["code"], cli, monkeypatch)
        else:
            continue
        if block["shown"] is not None and not matches(block["shown"], printed):
            assert UPDATING, f"{block['code']}\nprints:\n{printed}"
            outdated.append((block, printed))
    if UPDATING:
        update(page, text, outdated)


def test_a_wrong_output_is_found_out():
    assert matches("regret  12.5\n...\nend", "regret 12.5\nmore\nend\n")
    assert not matches("regret 12.5\n...", "regret 12.6\nmore")
    assert not matches("regret 12.5", "regret 12.5\nmore")


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    """The site's build checks anchors too, but not the README's links."""
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
