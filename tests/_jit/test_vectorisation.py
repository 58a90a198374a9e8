"""The main loops are vectorised on a processor with AVX2 and no AVX-512, whatever this one has."""

import json
import os
import platform
import re
import subprocess
import sys

import pytest
from support import ROOT

pytestmark = pytest.mark.skipif(
    platform.machine().lower() not in ("x86_64", "amd64"), reason="it compiles for x86"
)


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    environment = os.environ | {
        "NUMBA_CPU_NAME": "haswell",
        "NUMBA_CPU_FEATURES": "+avx2,+fma",
        "MANCHOT_CACHE_DIR": str(tmp_path_factory.mktemp("cache")),  # a stored kernel has no IR
        "MANCHOT_DEBUG": "0",
    }
    script = ROOT / "tests" / "support" / "vector_code.py"
    return json.loads(subprocess.check_output([sys.executable, "-P", script], env=environment))


def widest_loop(code, *operations):
    """The most values at a time in a loop that has all these operations. 1 if none is a vector."""
    widths = {1}
    for block in code.split("\n\n"):
        if re.search(rf"label %{re.escape(block.partition(':')[0])}\b(?!\.)", block):
            found = [re.findall(rf"\b{each} [a-z ]*<(\d+) x ", block) for each in operations]
            widths |= set.intersection(*({*map(int, each)} for each in found))
    return max(widths)


@pytest.mark.parametrize(
    ("kernel", "operations", "width"),
    [
        ("ucb1", ["fadd", "store"], 32),
        ("thompson", ["mul", "fdiv", "store"], 32),  # its loop of second tries has a width of 8
        ("own", ["fdiv", "store"], 4),
        ("choose", ["fcmp", "fsub"], 16),  # finding the leaders
        ("choose", ["mul", "icmp", "store"], 8),  # exploring
        ("fused", ["mul", "fdiv", "store"], 8),  # paying and learning
        ("screened", ["mul", "fdiv", "ashr", "store"], 16),  # Thompson's draws
        ("screened", ["mul", "fdiv", "ashr", "insertelement", "store"], 8),  # its second tries
        ("pay", ["mul", "fcmp", "store"], 4),
    ],
)
def test_the_loop_is_vectorised(code, kernel, operations, width):
    assert widest_loop(code[kernel], *operations) >= width


def test_a_scalar_loop_is_found_out(code):
    assert "fdiv" in code["scalar"]
    assert widest_loop(code["scalar"], "fdiv") == widest_loop(code["scalar"], "store") == 1
