"""What a result was made from, and a report can name but not hold."""

import contextlib
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

from manchot.files.contents import path_of


@dataclass(frozen=True)
class Supplied:
    """An object that the reader must define in Python, under a name such as `problem`."""

    name: str
    what: str


@dataclass(frozen=True)
class InputFile:
    """A file that the reader must have. A report shows its name, and never its folder."""

    name: str
    what: str
    given: str = ""  # the path as the user wrote it
    prefix: str = ""  # what stands before the name in an argument, such as "shares:"
    path: Path | None = None
    state: tuple[int, int] | None = None  # when it was read

    @classmethod
    def of(cls, source: object, role: str, prefix: str = "") -> "InputFile":
        """For a file that has just been read, or a data frame. `role` is a noun, such as "log"."""
        if not isinstance(source, str | os.PathLike):
            how = "the data frame that was given, saved as Parquet"
            return cls(f"{role}.parquet", f"the {role}: {how}")
        path = path_of(given := os.fspath(source)).absolute()
        if path.exists() and (not path.is_file() or path.is_relative_to("/dev")):
            return cls(f"{role}.csv", f"the {role}: what was piped in, saved", given, prefix)
        return cls(path.name, f"the {role}", given, prefix, path, _state(path))

    def identity(self) -> str:
        """A sentence by which to know the file. It is read again only now, for a report."""
        if self.path is None:
            return ""
        with contextlib.suppress(OSError), self.path.open("rb") as file:
            if _state(self.path) == self.state:
                return f" Its SHA-256 is {hashlib.file_digest(file, 'sha256').hexdigest()}."
        return " It has changed or moved since it was read; the earlier version is needed."

    def without_folder(self, text: str) -> str:
        return text.replace(self.given, self.name) if self.given else text


def _state(path: Path) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        found = path.stat()
        return found.st_size, found.st_mtime_ns
    return None
