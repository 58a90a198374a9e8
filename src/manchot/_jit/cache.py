"""Compiled kernels on disk: a folder per version of the source, and a file per signature."""

import contextlib
import functools
import hashlib
import os
import pickle
import re
import secrets
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import caching, compiler, serialize
from numba.core.runtime import rtsys

MAX_BYTES = 500 * 10**6
MAX_IDLE_SECONDS = 30 * 86_400
# A kernel can be built from the core, its own job, and the two folders that jobs borrow loops from.
_CORE = "version", "context", "_jit", "numerics", "inference", "optimal", "policies", "engine"
_SHARED_BY_JOBS = "problems", "execution", "simulation"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_OWN_FOLDER = re.compile("[0-9a-f]{16}")
# Earlier releases wrote Numba's .nbi and .nbc files. A killed process can leave a .tmp one.
_OWN_FILE = re.compile(r"manchot\..+-[0-9a-f]{16}\.(kernel|nbi|\d+\.nbc)(\.tmp\.[0-9a-f]+)?")


@functools.cache
def source_digest(*parts: str) -> str:
    """Of these folders and modules of the package, or of all. It is the same on every machine."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(source.relative_to(package).parts for source in package.rglob("*.py")):
        if not parts or path[0].removesuffix(".py") in parts:
            digest.update(package.joinpath(*path).read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


def _short_digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:16]


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Machine code in the user's cache folder, keyed on the package's source.

    Numba's own cache looks at the defining file alone, so it would serve stale code after an
    edit to an inlined helper. A file that is missing or fails its checksum is compiled again and
    replaced, so any process may delete any file at any time.
    """

    def __init__(self, function: Callable[..., Any], wrapped: bool = True) -> None:
        """A kernel that is not `wrapped` cannot be called from Python."""
        self._py_func, self._wrapped = function, wrapped
        root = os.environ.get("MANCHOT_CACHE_DIR") or platformdirs.user_cache_dir("manchot")
        versions = sys.version, numba.__version__, llvmlite.__version__
        self._cache_path = str(Path(root, _short_digest(versions, source_digest(*_CORE))))

    def _file(self, signature: Any, codegen: Any) -> Path:
        folder = self._py_func.__module__.partition(".")[2].partition(".")[0]
        job = "" if folder in _CORE else source_digest(folder, *_SHARED_BY_JOBS)
        target = _short_digest(signature, codegen.magic_tuple(), job, self._wrapped)
        name = f"{self._py_func.__module__}.{self._py_func.__name__}-{target}.kernel"
        return Path(self._cache_path, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would refresh the whole context here, which takes a quarter of a short run.
        file = self._file(signature, context.codegen())
        try:
            stored = file.read_bytes()
        except OSError:
            return None
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != _checksum(file, code):
            return None
        with contextlib.suppress(OSError):
            os.utime(file.parent)  # the folder's time is its last use
        if b"NRT_" in code:  # it calls Numba's runtime, which has to be compiled first
            rtsys.initialize(context)
        return compiler.CompileResult._rebuild(context, *pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        file, code = self._file(signature, compiled.codegen), serialize.dumps(compiled._reduce())
        draft = file.with_name(f"{file.name}.tmp.{secrets.token_hex(8)}")
        # A folder that cannot be written costs time at the next start, and nothing else.
        with contextlib.suppress(OSError):
            file.parent.mkdir(parents=True, exist_ok=True)
            _prune_once(file.parent)
            try:
                draft.write_bytes(_checksum(file, code) + code)
                draft.replace(file)
            finally:
                draft.unlink(missing_ok=True)


def _checksum(file: Path, code: bytes) -> bytes:
    """It covers the name too, so that sound code for another kernel or version is not run."""
    return hashlib.sha256(f"{file.parent.name}/{file.name}".encode() + code).digest()


def prune(current: Path) -> None:
    """Delete other versions' kernels: those long unused, then the least recently used."""
    folders = []
    with contextlib.suppress(OSError):
        for folder in current.parent.iterdir():
            if _OWN_FOLDER.fullmatch(folder.name):
                with contextlib.suppress(OSError):  # another process may be pruning too
                    if not folder.is_symlink() and (files := _own_files(folder)):
                        size = sum(file.lstat().st_size for file in files)
                        folders.append((folder.stat().st_mtime, size, folder, files))
    total = sum(size for _, size, _, _ in folders)
    for last_use, size, folder, files in sorted(folders):
        if folder != current and (total > MAX_BYTES or time.time() - last_use > MAX_IDLE_SECONDS):
            with contextlib.suppress(OSError):
                for file in files:
                    file.unlink(missing_ok=True)
                total -= size
                folder.rmdir()  # which fails if it holds anything else


def _own_files(folder: Path) -> list[Path]:
    return [file for file in folder.iterdir() if _OWN_FILE.fullmatch(file.name)]


_prune_once = functools.cache(prune)
