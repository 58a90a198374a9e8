"""The first run, with nothing compiled, and the second. Each is a process of its own."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.timing import table

ROOT = Path(__file__).parents[1]
SIMULATE = "simulate --bernoulli 0.9,0.8,0.6 -p thompson -p ucb1 --horizon 10000 --runs 1000"
BANDIT = "import manchot; b = manchot.Bandit(['a', 'b', 'c']{}); b.update(b.choose(), 1.0)"
JOBS = {
    "The README's `manchot simulate`": ["-m", "manchot", *SIMULATE.split()],
    "`manchot trial simulate`, two arms": [
        *("-m", "manchot", "trial", "simulate"),
        str(ROOT / "examples" / "trials" / "two-arms.toml"),
    ],
    "A first `Bandit`, which plays `thompson`": ["-c", BANDIT.format("")],
    "The same with `auto`": ["-c", BANDIT.format(", 'auto'")],
}


def seconds_of(arguments, cache):
    # Python keeps its bytecode, as it does for an installed package.
    environment = os.environ | {"MANCHOT_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
    began = time.perf_counter()
    subprocess.run([sys.executable, *arguments], env=environment, check=True, capture_output=True)
    return time.perf_counter() - began


def rows():
    for name, arguments in JOBS.items():
        with tempfile.TemporaryDirectory() as cache:
            numba = sorted(seconds_of(["-c", "import numba"], cache) for _ in range(3))[1]
            cold, warm = seconds_of(arguments, cache), seconds_of(arguments, cache)
        yield name, numba, cold, f"{cold / numba:.1f}×", warm


def main():
    header = ["Job", "`import numba`, s", "Nothing compiled, s", "Times the import", "Again, s"]
    table("Start-up", header, rows())
