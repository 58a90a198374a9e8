"""What users can import is described, its examples run, and no two classes share a name."""

import ast
import doctest
import importlib
import inspect
import re
from collections import defaultdict

import pytest
from support import ROOT

import manchot

SOURCE = ROOT / "src"
FILES = sorted(SOURCE.rglob("*.py"))
MODULES = (
    manchot,
    manchot.numerics,
    manchot.optimal,
    manchot.policies,
    manchot.problems,
    manchot.radio,
)
PUBLIC = {
    f"{module.__name__}.{name}": thing
    for module in MODULES
    for name in module.__all__
    if callable(thing := getattr(module, name))
}
# A policy's, problem's or rule's methods are for the engine to call.
FOR_THE_ENGINE = ("manchot.policies.", "manchot.problems.", "manchot.radio.")
MAIN = [
    "simulate",
    "identify",
    "allocate",
    "evaluate",
    "connect",
    "simulate_trial",
    "simulate_radio",
    "Bandit",
]


def test_every_public_class_and_function_has_a_docstring():
    assert [name for name, thing in PUBLIC.items() if not thing.__doc__] == []


def test_every_method_that_users_call_has_a_docstring():
    bare = [
        f"{name}.{method}"
        for name, kind in PUBLIC.items()
        if inspect.isclass(kind) and not name.startswith(FOR_THE_ENGINE)
        for method, function in inspect.getmembers(kind, inspect.isfunction)
        if function.__module__.startswith("manchot.") and not method.startswith("_")
        if not inspect.getdoc(function)
    ]
    assert bare == []


@pytest.mark.parametrize("name", MAIN)
def test_a_main_entry_point_has_an_example(name):
    assert ">>>" in getattr(manchot, name).__doc__


@pytest.mark.parametrize(
    "module",
    [
        ".".join(file.relative_to(SOURCE).with_suffix("").parts).removesuffix(".__init__")
        for file in FILES
        if ">>>" in file.read_text(encoding="utf-8")
    ],
)
def test_the_examples_in_docstrings_run(module, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    failed, tried = doctest.testmod(importlib.import_module(module), optionflags=doctest.ELLIPSIS)
    assert tried
    assert not failed


def test_no_two_classes_share_a_name():
    homes = defaultdict(list)
    for file in FILES:
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ClassDef):
                homes[node.name.lstrip("_")].append(file.name)
    assert {name: files for name, files in homes.items() if len(files) > 1} == {}


def test_the_api_reference_has_every_public_name():
    page = (ROOT / "docs" / "reference" / "api.md").read_text(encoding="utf-8")
    listed = {
        f"{module}.{line.partition(':')[0]}"
        for module, lines in re.findall(r"```\{api\} (\S+)\n(.*?)```", page, re.DOTALL)
        for line in lines.splitlines()
    }
    in_prose = set(re.findall(r"`(manchot\.[\w.]+)`", page))
    public = {f"{module.__name__}.{name}" for module in MODULES for name in module.__all__}
    assert public - listed - in_prose - {module.__name__ for module in MODULES} == set()
