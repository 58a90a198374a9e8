"""Sphinx makes a download of a link to a file. This does the same for a folder, zipped."""

import os
import zipfile
from pathlib import Path

from sphinx import addnodes


def _zip_linked_folders(app, doctree):
    for link in list(doctree.findall(addnodes.pending_xref)):
        folder = Path(app.env.relfn2path(link["reftarget"])[1])
        if link["reftype"] != "myst" or not link["reftarget"] or not folder.is_dir():
            continue
        archive = Path(app.doctreedir, f"{folder.name}.zip")
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as zipped:
            for file in sorted(folder.rglob("*")):
                if "__pycache__" not in file.parts:
                    zipped.write(file, file.relative_to(folder.parent))
        # Sphinx reads a target that starts with a slash from the manual's folder.
        target = "/" + Path(os.path.relpath(archive, app.srcdir)).as_posix()
        link.replace_self(addnodes.download_reference("", "", *link.children, reftarget=target))


def setup(app):
    app.connect("doctree-read", _zip_linked_folders, priority=400)  # before downloads are collected
