"""Files that are replaced whole or not at all."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from manchot.live.errors import UnavailableError
from manchot.validation import InputError


def check_target(path: Path, suffixes: Collection[str] = ()) -> None:
    """Refuse, before any work is done, a file that could not be written afterwards."""
    if suffixes and path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {path}: its name should end in {' or '.join(suffixes)}")
    if path.is_dir():
        raise InputError(f"cannot write {path}: it is a folder")
    if not path.parent.is_dir():
        raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise InputError(f"cannot write {path}: permission denied")


@contextlib.contextmanager
def replacing(path: Path, private: bool = False) -> Iterator[Path]:
    """A draft, alone in a private folder, that replaces the file if the block ends well."""
    try:
        target = path.resolve()
        is_stream = target.exists() and not target.is_file()  # a pipe or a device
        beside = None if is_stream else target.parent
        with tempfile.TemporaryDirectory(dir=beside, prefix=".manchot-") as folder:
            draft = Path(folder, "draft")
            yield draft
            if is_stream:
                with draft.open("rb") as source, path.open("wb") as stream:
                    shutil.copyfileobj(source, stream)
                return
            if private or target.exists():
                draft.chmod(0o600 if private else target.stat().st_mode)
            draft.replace(target)
    except UnavailableError:  # the source's fault, not the file's
        raise
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from None


def write_whole(path: Path, content: bytes) -> None:
    """The file is replaced whole or not at all."""
    with replacing(path) as draft:
        draft.write_bytes(content)
