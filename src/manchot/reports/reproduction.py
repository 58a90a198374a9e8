"""A report's "To reproduce": a Python script, and the files that it needs.

The script is written from the objects that were played, so it does not matter whether they came
from Python, a file or the command line. Users' text enters it only as string literals.
"""

import enum
import functools
import importlib
import inspect
import keyword
import math
import re
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from manchot.own_code import is_built_in, is_users
from manchot.reports.inputs import InputFile, Supplied
from manchot.reports.layout import Step
from manchot.validation import Spec
from manchot.version import __version__

SCRIPT, REPORT = "reproduce.py", "reproduced.html"
MAX_VALUES = 10_000  # in one argument; the reader supplies a larger one
_OWN = "supplied"  # the module in which the reader defines what cannot be written down
_PUBLIC = "manchot", "manchot.policies", "manchot.problems", "manchot.radio"
_WIDTH = 76
_FOLDER_OF_CODE = re.compile(r"(?:^|(?<==))(?:[A-Za-z]:)?[/\\][^=]*?(?=[^/\\]*\.py:)")


class Call:
    """A function's full name and its arguments, which may hold files and further calls."""

    def __init__(self, function: str, /, *values: Any, **named: Any) -> None:
        self.function, self.values, self.named = function, values, named


def changed_fields(spec: Spec) -> dict[str, Any]:
    """Those that were given, and differ from their defaults."""
    fields = type(spec).model_fields
    return {
        name: value
        for name, value in spec
        if name in spec.model_fields_set
        and not (type(value) is type(fields[name].default) and value == fields[name].default)
    }


def labels_without_folders(
    labels: Iterable[str], files: Sequence[InputFile] = ()
) -> dict[str, str]:
    """What a report shows for each label, such as `mine.py:Mine` for `/home/me/mine.py:Mine`."""
    shown = {label: label for label in labels}
    for label in shown:
        short = _FOLDER_OF_CODE.sub("", label)
        for file in files:
            short = file.prefix + file.name if label == file.prefix + file.given else short
        while short != label and short in shown.values():
            short += "′"
        shown[label] = short
    return shown


def steps(call: Call) -> list[Step]:
    """What must be at hand, then the script that makes the report again."""
    script = _Script()
    made = script.write(call)
    lines = [
        *(f"import {module}" for module in sorted(script.imports)),
        "",
        f"result = {made}",
        f"result.save({_literal(REPORT)})",
    ]
    needs = script.needs()
    where = "beside what is listed above" if needs else "in any folder"
    how = (
        f"With manchot {__version__} installed, save this script as {SCRIPT} {where}, and run"
        f" python {SCRIPT} there. It writes {REPORT}, with the same figures as this report."
    )
    return [*map(Step, needs), Step(how, "\n".join(lines))]


def _literal(text: str) -> str:
    """Python's own quoting, which spells out line breaks and characters that do not show."""
    quoted = str.__repr__(text)
    return quoted if {"'", '"'} & set(text) else f'"{quoted[1:-1]}"'


def _is_name(text: str) -> bool:
    return text.isascii() and text.isidentifier() and not keyword.iskeyword(text)


def _bracketed(start: str, items: Sequence[str], end: str) -> str:
    line = start + ", ".join(items) + end
    if len(line) <= _WIDTH and "\n" not in line:
        return line
    body = ",\n".join(items) + ","
    if re.fullmatch(r"[-+.,e\d\n]*", body):  # numbers share lines
        body = textwrap.fill(body, _WIDTH, break_on_hyphens=False)
    return f"{start}\n{textwrap.indent(body, '    ')}\n{end}"


def _size(value: Any) -> int:
    if isinstance(value, np.ndarray):
        return value.size
    if isinstance(value, Spec | Mapping):
        return sum(map(_size, dict(value).values()))
    return sum(map(_size, value)) if isinstance(value, list | tuple) else 1


class _Script:
    """Writes values as Python, and keeps count of what they need."""

    def __init__(self) -> None:
        self.imports: set[str] = set()
        self._files: dict[str, InputFile] = {}
        self._packages: set[str] = set()
        self._supplied: dict[str, tuple[object, str]] = {}

    def needs(self) -> list[str]:
        needs = [
            f"You need the file {_literal(name)}, which holds {file.what}"
            + ("" if name == file.name else f" ({_literal(file.name)}, renamed)")
            + f".{file.identity()}"
            for name, file in self._files.items()
        ]
        needs += [f"You need the Python package {name}." for name in sorted(self._packages)]
        if self._supplied:
            listed = "; ".join(f"{name}, {what}" for name, (_, what) in self._supplied.items())
            needs.append(
                f"This report cannot hold all that it was made from. You need to write a file"
                f' "{_OWN}.py" that defines: {listed}.'
            )
        return needs

    def write(self, value: Any) -> str:
        match value:
            case Call():
                self.imports.add(value.function.rpartition(".")[0])
                return self._call(value.function, value.values, value.named)
            case InputFile():
                return _literal(value.prefix + self._file(value, value.name))
            case Supplied():
                return self._supply(value.name, value, value.what)
            case enum.Enum():
                return self.write(value.value)
            case np.ndarray() | np.generic():
                return self.write(value.tolist())
            case str():
                return _literal(value)
            case float() if not math.isfinite(value):
                return f'float("{value}")'
            case None | int() | float():
                return repr(value)
            case Spec():
                return self._spec(value)
            case Mapping():
                pairs = [f"{self.write(key)}: {self.write(each)}" for key, each in value.items()]
                return _bracketed("{", pairs, "}")
            case tuple() if len(value) == 1:
                return f"({self.write(value[0])},)"
            case tuple():
                return _bracketed("(", list(map(self.write, value)), ")")
            case list():
                return _bracketed("[", list(map(self.write, value)), "]")
            case functools.partial():
                return self.write(
                    Call("functools.partial", value.func, *value.args, **value.keywords)
                )
        if name := _scipy_name(value):
            return self.write(Call(name, *value.args, **value.kwds))
        if inspect.isclass(value) or inspect.isroutine(value):
            return self._definition(value)
        return self._supply("value", value, f"the {type(value).__name__} that was given")

    def _call(self, function: str, values: Sequence[Any], named: Mapping[str, Any]) -> str:
        items = [self._argument("data", each) for each in values]
        for name, each in named.items():
            text = self._argument(name if _is_name(name) else "data", each)
            items.append(f"{name}={text}" if _is_name(name) else f"**{{{_literal(name)}: {text}}}")
        return _bracketed(f"{function}(", items, ")")

    def _argument(self, name: str, value: Any) -> str:
        is_data = not isinstance(value, Spec)  # a spec's own fields are weighed one by one
        if is_data and (size := _size(value)) > MAX_VALUES:
            return self._supply(name, value, f"the {size:,} values that were given as {name}")
        return self.write(value)

    def _spec(self, spec: Spec) -> str:
        kind, fields = type(spec), changed_fields(spec)
        if not is_built_in(kind):
            if kind.__init__ is not Spec.__init__:  # its arguments need not be its fields
                return self._supply("value", spec, f"the {kind.__name__} that was given")
        elif not _public_module(kind):  # a section of a design, which is given as a dict
            return self.write(fields)
        return self._call(self._definition(kind), (), fields)

    def _definition(self, thing: Any) -> str:
        """A class or a function, by the module that has it."""
        name, module = thing.__name__, sys.modules.get(getattr(thing, "__module__", None) or "")
        file = getattr(module, "__file__", None)
        if not module or module.__name__ == "__main__" or vars(module).get(name) is not thing:
            what = "class" if inspect.isclass(thing) else "function"
            given = f"your {what} of that name" if _is_name(name) else "the lambda that was given"
            return self._supply(name, thing, given)
        home = module.__name__
        if is_built_in(thing):
            home = _public_module(thing) or home
        elif file and is_users(home) and not module.__package__:
            code = InputFile(Path(file).name, "your own code, with all that it imports", file)
            stem = re.sub(r"\W", "_", Path(file).stem, flags=re.ASCII)
            is_free = _is_name(stem) and stem not in {*sys.stdlib_module_names, "manchot"}
            home = self._file(code, f"{'' if is_free else 'own_'}{stem}.py").removesuffix(".py")
        elif (package := home.partition(".")[0]) not in sys.stdlib_module_names:
            self._packages.add(package)
        self.imports.add(home)
        return f"{home}.{name}"

    def _file(self, file: InputFile, name: str) -> str:
        """Its name in the reader's folder, where no two files can share one."""
        taken = SCRIPT, REPORT, f"{_OWN}.py"
        while name in taken or self._files.setdefault(name, file).given != file.given:
            name = f"other_{name}"
        return name

    def _supply(self, name: str, thing: object, what: str) -> str:
        name = name if _is_name(name) else "function"
        free, number = name, 1
        while self._supplied.setdefault(free, (thing, what))[0] is not thing:
            free = f"{name}_{(number := number + 1)}"
        self.imports.add(_OWN)
        return f"{_OWN}.{free}"


def _public_module(thing: Any) -> str | None:
    modules = (importlib.import_module(name) for name in _PUBLIC)
    found = (each for each in modules if getattr(each, thing.__name__, None) is thing)
    return next((each.__name__ for each in found), None)


def _scipy_name(value: Any) -> str | None:
    """Of one of SciPy's own frozen distributions."""
    family = getattr(value, "dist", None)
    name = str(getattr(family, "name", ""))
    known = getattr(sys.modules.get("scipy.stats"), name, None)
    return f"scipy.stats.{name}" if known is not None and type(known) is type(family) else None
