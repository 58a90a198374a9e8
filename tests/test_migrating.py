"""manchot's column of the table for users of other tools runs, from top to bottom."""

import re

from support import ROOT


def test_each_of_our_calls_runs():
    page = (ROOT / "docs" / "migrating.md").read_text(encoding="utf-8")
    rows = [line.split(" | ") for line in page.splitlines() if line.startswith("| ")][1:]
    assert len({row[0] for row in rows}) == 6
    names = {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    for _, _, ours, _ in rows:
        exec(re.fullmatch("`([^`]+)`", ours)[1], names)
