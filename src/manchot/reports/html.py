"""One self-contained page: its charts are inline SVG, and its one script only adds to them."""

import base64
import hashlib
import json

import jinja2
from markupsafe import Markup

from manchot.reports import paging, palette
from manchot.reports.figures import figure
from manchot.reports.layout import Page
from manchot.version import __version__


def render(page: Page) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("manchot.reports"), autoescape=True, trim_blocks=True
    )
    lines = (
        f"  {json.dumps(key)}: {json.dumps(value, ensure_ascii=False)}"
        for key, value in page.spec.items()
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = templates.get_template("report.js").render()
    return templates.get_template("report.html").render(
        page=page,
        spec="{\n" + ",\n".join(lines) + "\n}",
        version=__version__,
        figure=figure,
        paging=paging,
        palette=palette,
        script=Markup(script),
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
