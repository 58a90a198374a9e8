"""A package that only comes along with another can go away in that one's next release."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[1]


def normalised(requirement):
    return re.sub("[-_.]+", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported_modules():
    for source in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(source.read_bytes())):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom) and not node.level:
                yield node.module


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    optional = project["optional-dependencies"]
    extras = [needs for name, needs in optional.items() if name not in ("dev", "docs")]
    declared = {normalised(need) for needs in [project["dependencies"], *extras] for need in needs}
    imported = {module.partition(".")[0] for module in imported_modules()}
    assert "numba" in imported
    providers = packages_distributions()
    undeclared = {
        module
        for module in imported - sys.stdlib_module_names - {"manchot"}
        if declared.isdisjoint(map(normalised, providers.get(module, [module])))
    }
    assert not undeclared
