"""A study as the call that plays it again."""

import copy
import functools
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from manchot.engine.plain import PlainCode
from manchot.own_code import is_built_in
from manchot.policies.base.policy import Policy
from manchot.problems import Labelled, Observed
from manchot.problems.contract import Problem
from manchot.reports.inputs import InputFile, Supplied
from manchot.reports.layout import Step
from manchot.reports.reproduction import Call, changed_fields, labels_without_folders, steps
from manchot.simulation.findings import Reproducible
from manchot.simulation.sweeps import SweepFindings

Found = TypeVar("Found", bound=Reproducible)
_NO_OPTIONS = "kind", "file", "rows", "sha256", "notes"  # in a problem's description


def study_steps(function: str, found: Reproducible, reader: str = "") -> list[Step]:
    """`reader` is the function that read the problem's file, if its kind does not say."""
    study, options = found.study, changed_fields(found.study)
    del options["problem"], options["policies"]
    swept = (found.parameter, found.values) if isinstance(found, SweepFindings) else ()
    given = _problem(study.problem, reader), _policies(study.policies), *swept
    return steps(Call(f"manchot.{function}", *given, **options | {"seed": study.seed}))


def _problem(problem: Problem, reader: str) -> Any:
    if file := problem.file():
        options = {k: v for k, v in problem.describe().items() if k not in _NO_OPTIONS}
        reader = reader or f"read_{problem.kind.replace('-', '_')}"
        # No checksum: the file may have been read long before the study was played.
        table = InputFile(Path(file).name, "the table of the problem, as it was read", file)
        return Call(f"manchot.{reader}", table, **options)
    if isinstance(problem, Observed | Labelled):  # a row may be a person's
        made = f"the {type(problem).__name__} problem that was made from {problem.rows():,} rows"
        return Supplied("problem", made)
    return problem


def _policies(policies: Mapping[str, Any]) -> Any:
    def is_name(label: str, policy: Any) -> bool:
        is_ours = isinstance(policy, Policy) and is_built_in(type(policy))
        is_text = isinstance(policy, str) or (is_ours and not isinstance(policy, PlainCode))
        return is_text and str(policy) == label

    def as_given(policy: Any) -> Any:
        if not isinstance(policy, PlainCode):
            return policy
        return functools.partial(policy.make, **policy.options) if policy.options else policy.make

    if all(is_name(*each) for each in policies.items()):
        return list(policies)
    return {label: as_given(policy) for label, policy in policies.items()}


def without_folders(found: Found) -> Found:
    """A copy for a report, in which no label says where a file of code lies."""
    return _relabelled(found, labels_without_folders(found.study.policies))


def _relabelled(found: Found, labels: Mapping[str, str]) -> Found:
    def renamed(value: Any) -> Any:
        if isinstance(value, dict) and value.keys() <= labels.keys():
            return {labels[label]: each for label, each in value.items()}
        if isinstance(value, list):  # a sweep's findings
            return [_relabelled(x, labels) if isinstance(x, Reproducible) else x for x in value]
        return value

    twin = copy.copy(found)
    vars(twin).update({name: renamed(value) for name, value in vars(found).items()})
    twin.study = found.study.model_copy(update={"policies": renamed(dict(found.study.policies))})
    return twin
