"""Compiled kernels on disk: a folder per version of the source, and a file per signature."""

import contextlib
import dataclasses
import functools
import hashlib
import os
import pickle
import re
import secrets
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextvars import ContextVar
from pathlib import Path
from typing import Any

import llvmlite
import numba
import platformdirs
from numba.core import caching, compiler, serialize, utils
from numba.core.runtime import rtsys

from manchot._jit.targets import portable_target

MAX_BYTES = 500 * 10**6
MAX_IDLE_SECONDS = 30 * 86_400
# A kernel can be built from the core, its own job, and the two folders that jobs borrow loops from.
_CORE = "version", "context", "_jit", "numerics", "inference", "optimal", "policies", "engine"
_SHARED_BY_JOBS = "problems", "execution", "simulation"
_CHECKSUM_BYTES = hashlib.sha256().digest_size
_OWN_FOLDER = re.compile("[0-9a-f]{16}")
# Earlier releases wrote Numba's .nbi and .nbc files. A killed process can leave a .tmp one.
_OWN_FILE = re.compile(r"manchot\..+-[0-9a-f]{16}\.(kernel|nbi|\d+\.nbc)(\.tmp\.[0-9a-f]+)?")
_KEEP = "manchot.keep"  # marks a folder that was filled ahead


class NotCompiledError(Exception):
    """A kernel was needed inside `only_loading`, and the cache lacks it."""


@dataclasses.dataclass
class Record:
    """What a process has done with the cache since `start_record`. Kernels go by file name."""

    takes_portable: bool
    used: set[str] = dataclasses.field(default_factory=set)
    compiled: dict[str, bytes] = dataclasses.field(default_factory=dict)
    unwritten: OSError | None = None  # why a kernel could not be saved


_record: Record | None = None
_may_compile = ContextVar("may_compile", default=True)
_offered: ContextVar[Mapping[str, bytes] | None] = ContextVar("offered", default=None)


def start_record(takes_portable: bool) -> Record:
    """Unless it `takes_portable` code, the process then compiles its own beside that."""
    global _record
    _record = Record(takes_portable)
    return _record


@contextlib.contextmanager
def _holding(variable: ContextVar[Any], value: object) -> Iterator[None]:
    token = variable.set(value)
    try:
        yield
    finally:
        variable.reset(token)


def only_loading() -> contextlib.AbstractContextManager[None]:
    """Inside, this thread raises NotCompiledError where it would start to compile."""
    return _holding(_may_compile, False)


def offering(kernels: Mapping[str, bytes]) -> contextlib.AbstractContextManager[None]:
    """Inside, this thread also loads from what another process's `Record` has `compiled`."""
    # There a user's file had no module, so Numba gave it this one, which loading imports.
    sys.modules.setdefault(utils._dynamic_modname, utils._dynamic_module)
    return _holding(_offered, kernels)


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


def current_folder() -> Path:
    """Of this version's kernels."""
    root = os.environ.get("MANCHOT_CACHE_DIR") or platformdirs.user_cache_dir("manchot")
    versions = sys.version, numba.__version__, llvmlite.__version__
    return Path(root, _short_digest(versions, source_digest(*_CORE)))


def keep_current_folder() -> None:
    """Exempt it from the limit on size. Raises OSError if it cannot be written."""
    current_folder().mkdir(parents=True, exist_ok=True)
    _write(current_folder() / _KEEP, b"")


class KernelCache(caching.FunctionCache):  # type: ignore[misc]
    """Machine code in the user's cache folder, keyed on the package's source.

    Numba's own cache looks at the defining file alone, so it would serve stale code after an
    edit to an inlined helper. A file that is missing or fails its checksum is compiled again and
    replaced, so any process may delete any file at any time.
    """

    def __init__(self, function: Callable[..., Any], *, on_disk: bool, wrapped: bool) -> None:
        """A kernel that is not `wrapped` cannot be called from Python."""
        self._py_func, self.on_disk, self._wrapped = function, on_disk, wrapped
        self._cache_path = str(current_folder())

    def _file(self, signature: Any, target: tuple[str, ...]) -> Path:
        folder = self._py_func.__module__.partition(".")[2].partition(".")[0]
        job = "" if folder in _CORE else source_digest(folder, *_SHARED_BY_JOBS)
        key = _short_digest(signature, target, job, self._wrapped)
        name = f"{self._py_func.__module__}.{self._py_func.__name__}-{key}.kernel"
        return Path(self._cache_path, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        # Numba would refresh the whole context here, which takes a quarter of a short run.
        targets = [context.codegen().magic_tuple()]
        if (not _record or _record.takes_portable) and (portable := portable_target(targets[0])):
            targets.append(portable)
        for target in targets:
            file = self._file(signature, target)
            if code := (_offered.get() or {}).get(file.name) or (self.on_disk and _read(file)):
                if _record:
                    _record.used.add(file.name)
                if b"NRT_" in code:  # it calls Numba's runtime, which has to be compiled first
                    rtsys.initialize(context)
                return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        if not _may_compile.get():
            raise NotCompiledError(self._py_func.__name__)
        return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        # Code that holds addresses, as of a user's large array, runs in this process alone.
        if not (self.on_disk or _record) or compiled.library.has_dynamic_globals:
            return
        file = self._file(signature, compiled.codegen.magic_tuple())
        code = serialize.dumps(compiled._reduce())
        if _record:
            _record.used.add(file.name)
            _record.compiled[file.name] = code
        if self.on_disk:
            try:
                file.parent.mkdir(parents=True, exist_ok=True)
                _prune_once(file.parent)
                _write(file, _checksum(file, code) + code)
            except OSError as error:  # it costs time at the next start, and nothing else
                if _record:
                    _record.unwritten = error


def _read(file: Path) -> bytes:
    """Its code, or nothing if it is missing or damaged."""
    try:
        stored = file.read_bytes()
    except OSError:
        return b""
    checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
    if checksum != _checksum(file, code):
        return b""
    with contextlib.suppress(OSError):
        os.utime(file.parent)  # the folder's time is its last use
    return code


def _write(file: Path, content: bytes) -> None:
    draft = file.with_name(f"{file.name}.tmp.{secrets.token_hex(8)}")
    try:
        draft.write_bytes(content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


def _checksum(file: Path, code: bytes) -> bytes:
    """It covers the name too, so that sound code for another kernel or version is not run."""
    return hashlib.sha256(f"{file.parent.name}/{file.name}".encode() + code).digest()


def prune(current: Path) -> None:
    """Delete other versions' kernels: those long unused, then the least recently used.

    A folder that was filled ahead has no size here, so it goes only once it is long unused.
    """
    folders = []
    with contextlib.suppress(OSError):
        for folder in current.parent.iterdir():
            if _OWN_FOLDER.fullmatch(folder.name):
                with contextlib.suppress(OSError):  # another process may be pruning too
                    if not folder.is_symlink() and (files := _own_files(folder)):
                        counted = [] if folder / _KEEP in files else files
                        size = sum(file.lstat().st_size for file in counted)
                        folders.append((folder.stat().st_mtime, size, folder, files))
    total = sum(size for _, size, _, _ in folders)
    for last_use, size, folder, files in sorted(folders):
        is_idle = time.time() - last_use > MAX_IDLE_SECONDS
        if folder != current and (is_idle or (size and total > MAX_BYTES)):
            with contextlib.suppress(OSError):
                for file in files:
                    file.unlink(missing_ok=True)
                total -= size
                folder.rmdir()  # which fails if it holds anything else


def _own_files(folder: Path) -> list[Path]:
    return [
        file for file in folder.iterdir() if file.name == _KEEP or _OWN_FILE.fullmatch(file.name)
    ]


_prune_once = functools.cache(prune)
