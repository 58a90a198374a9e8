"""A file's bytes and its text, within the limit on size."""

import gzip
import io
import os
import zlib
from pathlib import Path

import charset_normalizer

from manchot.files import limits
from manchot.validation import InputError

BLOCK_BYTES = 1 << 20


def path_of(name: str) -> Path:
    return Path(os.path.expanduser(name))  # noqa: PTH111 (Path's raises on Excel's ~$ files)


def load_bytes(name: str) -> bytes:
    path = path_of(name)
    try:
        if path.is_dir():
            raise InputError(f"{name} is a folder; name a file in it")
        limits.check_bytes(name, path.stat().st_size)
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            # Block by block, because neither gzip nor a pipe tells its size beforehand.
            content = io.BytesIO()
            while block := stream.read(BLOCK_BYTES):
                limits.check_bytes(name, content.tell() + len(block))
                content.write(block)
            return content.getvalue()
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{name} is a damaged or incomplete gzip file") from None
    except OSError as error:
        raise InputError(f"cannot read {name}: {error.strerror}") from None


def decode(name: str, content: bytes, expected: str) -> str:
    # With a one-byte sample, the first encoding that fits the whole file wins. A longer one is
    # scored as prose, and valid UTF-8 that is full of symbols can lose to Windows-1252.
    match = charset_normalizer.from_bytes(
        content,
        cp_isolation=["utf_8", "utf_16", "cp1252"],
        steps=1,
        chunk_size=1,
        preemptive_behaviour=False,
    ).best()
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{name} is not {expected}")
    if not text or text.isspace():
        raise InputError(f"{name} is empty")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
