"""The manual as a site: `make docs` builds it into build/docs."""

import sys
from pathlib import Path

from manchot.version import __version__

sys.path.insert(0, str(Path(__file__).parent / "_site"))

project = "manchot"
release = __version__

extensions = ["myst_parser", "api", "commands", "folder_links"]
myst_heading_anchors = 4
toc_object_entries_show_parents = "hide"

smartquotes = False  # or the two dashes of an option would become one
highlight_language = "text"
html_theme = "furo"
html_title = f"manchot {release}"
html_static_path = ["_site/manual.css"]
html_css_files = ["manual.css"]
html_show_copyright = False
html_copy_source = False


def setup(app):
    from pygments.lexers.special import TextLexer

    app.add_lexer("csv", TextLexer)
