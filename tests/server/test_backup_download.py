"""The copy that a download of the store is sent from is not left in the temporary folder."""

import os
import tempfile
from pathlib import Path

import pytest

import manchot
from manchot.server.data_routes import _backup


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    (folder := tmp_path / "temporary").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


def test_it_has_no_name_while_it_is_sent(temporary):
    with manchot.connect(temporary.parent / "shop.db") as store:
        parts = _backup(store)
        assert next(parts).startswith(b"SQLite")
        assert list(temporary.iterdir()) == []
        parts.close()


def test_it_goes_afterwards_where_an_open_file_cannot_be_deleted(temporary, monkeypatch):
    opened, plain_open, plain_unlink = [], Path.open, os.unlink

    def noting_open(path, *arguments, **options):
        opened.append(plain_open(path, *arguments, **options))
        return opened[-1]

    def unlink_as_on_windows(path, **options):
        if any(not file.closed and Path(file.name).name == Path(path).name for file in opened):
            raise OSError("the file is in use")
        plain_unlink(path, **options)

    with manchot.connect(temporary.parent / "shop.db") as store, monkeypatch.context() as windows:
        windows.setattr(Path, "open", noting_open)
        windows.setattr(os, "unlink", unlink_as_on_windows)
        assert b"".join(_backup(store)).startswith(b"SQLite")
    assert list(temporary.iterdir()) == []
