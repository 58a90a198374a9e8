import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

import manchot
from manchot._jit import cache, targets

SOURCE = Path(manchot.__file__).parents[1]
DAY = 86_400
PROGRAM = """
import numpy as np
from manchot._jit.compilation import on_first_compile
from manchot.problems import contract, means
world = contract.new_world(contract.Case(1, np.array([0.0, 1.0]), np.zeros(0)), 1, 1)
with on_first_compile(lambda: print("compiled", end=" ")):
    means.draw_uniform_means(world)
print(world.means[0])
"""


def run(package_parent, cache, **more):
    environment = {**os.environ, "PYTHONPATH": str(package_parent), "MANCHOT_CACHE_DIR": str(cache)}
    return subprocess.check_output(
        [sys.executable, "-c", PROGRAM], env=environment | more, text=True
    ).split()


def test_code_is_reused_until_an_inlined_helper_changes(tmp_path):
    copy = shutil.copytree(Path(manchot.__file__).parent, tmp_path / "manchot")
    announced, value = run(tmp_path, tmp_path / "cache")
    assert announced == "compiled"
    assert run(tmp_path, tmp_path / "cache") == [value]
    helper = copy / "numerics" / "streams.py"
    helper.write_text(helper.read_text().replace("0x9E3779B97F4A7C15", "0x9E3779B97F4A7C17"))
    announced, changed = run(tmp_path, tmp_path / "cache")
    assert announced == "compiled"
    assert changed != value


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path):
    (tmp_path / "a-file").touch()
    assert run(SOURCE, tmp_path / "a-file" / "cache")[0] == "compiled"


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """A cache with one kernel, and the value that it computes."""
    folder = tmp_path_factory.mktemp("cache")
    return folder, run(SOURCE, folder)[1]


def flip_a_bit_of_machine_code(stored):
    place = stored.index(b"\x7fELF") + 80 if b"\x7fELF" in stored else len(stored) // 2
    return stored[:place] + bytes([stored[place] ^ 1]) + stored[place + 1 :]


@pytest.mark.parametrize(
    "damage",
    [lambda _: b"", lambda stored: stored[:-100], lambda s: s[::-1], flip_a_bit_of_machine_code],
    ids=["empty", "truncated", "garbage", "flipped"],
)
def test_a_damaged_file_is_compiled_again_and_replaced(sound, tmp_path, damage):
    folder, value = shutil.copytree(sound[0], tmp_path / "cache"), sound[1]
    (file,) = folder.glob("*/*")
    file.write_bytes(damage(file.read_bytes()))
    assert run(SOURCE, folder) == ["compiled", value]
    assert run(SOURCE, folder) == [value]


def version(root, number, days_idle, *more, ending="kernel"):
    folder = root / f"{number:016x}"
    folder.mkdir()
    for name in f"manchot.engine.entry_points._pull-{'a' * 16}.{ending}", *more:
        (folder / name).write_bytes(bytes(100))
    os.utime(folder, (time.time() - days_idle * DAY,) * 2)
    return folder


def test_loading_counts_as_use(sound, tmp_path):
    root = shutil.copytree(sound[0], tmp_path / "cache")
    (used,) = root.iterdir()
    os.utime(used, (0, 0))
    run(SOURCE, root)
    cache.prune(root / "another")
    assert used.exists()


def test_compiling_deletes_idle_versions_and_nothing_of_anyone_elses(tmp_path):
    root = tmp_path / "cache"
    root.mkdir()
    idle = [version(root, n, 31, ending=e) for n, e in enumerate(["kernel", "nbi", "1.nbc"])]
    recent, shared = version(root, 3, 29), version(root, 4, 31, "notes.txt", "other.f-1.py3.nbi")
    renamed, linked = version(root, 5, 31).rename(root / "backup"), version(tmp_path, 6, 31)
    (root / linked.name).symlink_to(linked)
    (empty := root / ("e" * 16)).mkdir()
    os.utime(empty, (0, 0))
    run(SOURCE, root)
    assert not any(folder.exists() for folder in idle)
    assert [len(list(kept.iterdir())) for kept in (recent, renamed, linked, empty)] == [1, 1, 1, 0]
    assert {file.name for file in shared.iterdir()} == {"notes.txt", "other.f-1.py3.nbi"}


def test_over_the_size_limit_the_least_recently_used_versions_go(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 300)
    folders = [version(tmp_path, n, days) for n, days in enumerate([99, 1, 4, 2, 3])]
    cache.prune(folders[0])
    assert [folder.exists() for folder in folders] == [True, True, False, True, False]


def test_a_folder_that_was_filled_ahead_goes_only_once_it_is_idle(tmp_path, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 50)
    kept, idle = (version(tmp_path, n, days, "manchot.keep") for n, days in enumerate([29, 31]))
    plain = version(tmp_path, 2, 1)
    cache.prune(tmp_path / "another")
    assert [folder.exists() for folder in (kept, idle, plain)] == [True, False, False]


def test_portable_code_is_loaded_only_by_a_processor_that_can_run_it(sound, tmp_path):
    if (portable := targets.portable_environment()) is None:
        pytest.skip("this processor has no AVX2")
    assert run(SOURCE, tmp_path, **portable) == ["compiled", sound[1]]
    assert run(SOURCE, tmp_path) == [sound[1]]
    if portable["NUMBA_CPU_FEATURES"]:
        older = {"NUMBA_CPU_NAME": "nehalem", "NUMBA_CPU_FEATURES": "+sse4.2"}
        assert run(SOURCE, tmp_path, **older)[0] == "compiled"
