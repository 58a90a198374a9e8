"""The directive `commands`: every command and its options, as `--help` gives them."""

import inspect
import re

import typer
from sphinx.util.docutils import SphinxDirective

from manchot.cli import app as manchot


def _escaped(text):
    return re.sub(r"([\\|*_<\[])", r"\\\1", text)


def _sections(command, words):
    if hasattr(command, "commands"):
        for name, each in command.commands.items():
            yield from _sections(each, f"{words} {name}")
        return
    context = typer.Context(command, show_default=command.context_settings.get("show_default"))
    usage = " ".join([words, *command.collect_usage_pieces(context)])
    yield f"### {words}\n\n{_escaped(inspect.cleandoc(command.help))}\n\n`{usage}`\n"
    yield "| Option | Meaning |\n|---|---|"
    for record in filter(None, (each.get_help_record(context) for each in command.params)):
        yield "| `{}` | {} |".format(record[0].replace("|", r"\|"), _escaped(record[1]))
    yield ""


class Commands(SphinxDirective):
    def run(self):
        text = "\n".join(_sections(typer.main.get_command(manchot), "manchot"))
        return self.parse_text_to_nodes(text, allow_section_headings=True)


def setup(app):
    app.add_directive("commands", Commands)
