"""The directive `api`: public names, described by their docstrings.

Its argument is a module, and each line a name. A class shows its options and its methods, inherited
ones too. `Name: a b` shows only the members a and b, and `Name: -a` all but a.
"""

import dataclasses
import enum
import functools
import importlib
import inspect
import re
import typing

from pydantic import BaseModel
from pydantic_core import PydanticUndefined
from sphinx.pycode import ModuleAnalyzer
from sphinx.util import logging
from sphinx.util.docutils import SphinxDirective

_FOR_THE_COMMAND_LINE = {"check_views", "printout"}


def _block(kind, title, *parts):
    body = "\n\n".join(filter(None, parts))
    fence = "`" * (1 + max(map(len, re.findall("`+", body + " ``"))))
    return f"{fence}{{py:{kind}}} {title}\n\n{body}\n{fence}"


def _prose(thing):
    """Its docstring as Markdown."""
    paragraphs = (inspect.getdoc(thing) or "").split("\n\n")
    return "\n\n".join(f"```pycon\n{p}\n```" if p.startswith(">>>") else p for p in paragraphs)


def _parameters(thing):
    """Without annotations, whose unions run to many lines. Typed `**options` are spelt out."""
    shown = []
    for each in inspect.signature(thing).parameters.values():
        if typing.get_origin(each.annotation) is typing.Unpack:
            keys = typing.get_args(each.annotation)[0].__annotations__
            shown += [inspect.Parameter(key, each.KEYWORD_ONLY, default=...) for key in keys]
        elif each.name != "self":
            is_made = isinstance(each.default, BaseModel) or each.default is PydanticUndefined
            default = ... if is_made else each.default
            shown.append(each.replace(annotation=each.empty, default=default))
    text = str(inspect.Signature(shown, __validate_parameters__=False))
    return text.replace("=Ellipsis", "=...")


def _own_classes(kind):
    return [base for base in kind.__mro__ if base.__module__.startswith("manchot.")]


def _attribute_doc(kind, name):
    """The docstring under an attribute, which Python does not keep."""
    for base in _own_classes(kind):
        docs = ModuleAnalyzer.for_module(base.__module__).find_attr_docs()
        if lines := docs.get((base.__qualname__, name)):
            return " ".join(lines).strip()
    return ""


def _models_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for part in typing.get_args(annotation) for model in _models_in(part)]


def _options(kind, prefix=""):
    """A row for each field, and for the fields of the sections within it."""
    for name, field in kind.model_fields.items():
        said = field.description or _attribute_doc(kind, name)
        if not said:
            logging.getLogger(__name__).warning(f"{kind.__name__}.{name} has no description")
        default = field.get_default(call_default_factory=True)
        shown = f"`{default!r}`"
        if field.is_required() or isinstance(default, BaseModel):
            shown = "required" if field.is_required() else ""
        yield f"| `{prefix}{name}` | {shown} | {said[:1].upper()}{said[1:].removesuffix('.')} |"
        for section in _models_in(field.annotation)[:1]:
            inner = ".NAME." if typing.get_origin(field.annotation) is dict else "."
            yield from _options(section, prefix + name + inner)


def _member(kind, name):
    member = inspect.getattr_static(kind, name)
    if isinstance(member, property | functools.cached_property):
        return _block("property", name, _prose(member))
    if name in ("charts", "tables"):  # the names that `plot` and `table` take
        return member and _block("attribute", name, ", ".join(f'`"{each}"`' for each in member))
    if inspect.isroutine(function := getattr(kind, name)):
        is_of_class = isinstance(member, classmethod)
        title = name + _parameters(function)
        return _block("classmethod" if is_of_class else "method", title, _prose(function))
    return ""


def _class(name, kind, wanted):
    is_spec = issubclass(kind, BaseModel)
    parts = [_prose(kind)]
    if is_spec:
        label = vars(kind).get("name") or vars(kind).get("kind")
        parts.append(label and f"Its name in text and files is `{label}`.")
        if rows := list(_options(kind)):
            parts.append("\n".join(["| Option | Default | Meaning |", "|---|---|---|", *rows]))
    elif issubclass(kind, enum.Enum):
        parts.append("Values: " + ", ".join(f"`{each.name}`" for each in kind))
    elif issubclass(kind, tuple) or dataclasses.is_dataclass(kind):
        fields = getattr(kind, "_fields", None) or [f.name for f in dataclasses.fields(kind)]
        parts.append("Fields: " + ", ".join(f"`{f}`" for f in fields if not f.startswith("_")))
    members = [each for each in wanted if not each.startswith("-")]
    if not members and not is_spec:  # a spec's methods are for the engine
        own = {each for base in _own_classes(kind) for each in vars(base) if each[0] != "_"}
        members = sorted(own - _FOR_THE_COMMAND_LINE - {each[1:] for each in wanted})
    parts += [_member(kind, each) for each in members]
    is_made_by_users = is_spec or name == "Bandit"
    return _block("class", name + (_parameters(kind) if is_made_by_users else ""), *parts)


class Api(SphinxDirective):
    required_arguments, has_content = 1, True

    def run(self):
        module, blocks = importlib.import_module(self.arguments[0]), []
        for line in self.content:
            name, _, wanted = line.partition(":")
            if inspect.isclass(thing := getattr(module, name)):
                blocks.append(_class(name, thing, wanted.split()))
            else:
                blocks.append(_block("function", name + _parameters(thing), _prose(thing)))
        # A result's class is named without the module, from which users never import it.
        is_public = module.__name__.count(".") < 2
        self.env.ref_context["py:module"] = module.__name__ if is_public else None
        return self.parse_text_to_nodes("\n\n".join(blocks))


def setup(app):
    app.add_directive("api", Api)
