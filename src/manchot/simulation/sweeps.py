"""The same study at several values of one parameter."""

import functools
from collections.abc import Callable, Collection, Sequence
from typing import Any, NamedTuple, Protocol, Self, TypeVar, runtime_checkable

import polars as pl

from manchot._jit.compilation import Floats
from manchot.errors import InputError, unknown, within
from manchot.simulation.findings import Findings, Reproducible
from manchot.simulation.study import Study
from manchot.simulation.tasks import check_fits
from manchot.validation import Spec
from manchot.version import __version__

MAX_VALUES = 200
_OF_POLICY = "policy."
Changed = TypeVar("Changed", bound=Spec)


class Sweep(NamedTuple):
    study: Study
    parameter: str
    values: list[Any]
    studies: list[Study]  # one per value, then one for any policies that the parameter leaves alone


class SweepAxes(NamedTuple):
    """What a sweep may change in one kind of study, besides its policies' options."""

    settings: Collection[str]
    problem: str  # the prefix of the problem's options
    check: Callable[[Any], object]  # refuses a study whose policies do not fit it


SIMULATION_AXES = SweepAxes(("horizon", "delay", "batch", "floor", "plays"), "problem.", check_fits)


@runtime_checkable
class HasOptions(Protocol):
    """A policy or rule whose options are not just its fields."""

    def option_values(self, only_set: bool = False) -> dict[str, Any]: ...
    def with_option(self, name: str, value: Any) -> Self: ...


def _changed(spec: Changed, **changes: Any) -> Changed:
    return type(spec)(**{**dict(spec), **changes})


def _options(policy: Spec, only_set: bool = False) -> dict[str, Any]:
    if isinstance(policy, HasOptions):
        return policy.option_values(only_set)
    return {k: v for k, v in policy if not only_set or k in policy.model_fields_set}


def _with_option(policy: Changed, name: str, value: Any) -> Changed:
    if isinstance(policy, HasOptions):
        return policy.with_option(name, value)
    return _changed(policy, **{name: value})


def plan_sweep(study: Study, parameter: str, values: Sequence[Any], axes: SweepAxes) -> Sweep:
    """`parameter` is one of the `axes`, or `[policy.]NAME` for an option."""
    if isinstance(values, str) or not 1 <= len(values) <= MAX_VALUES:
        raise InputError(f"a sweep takes a list of 1 to {MAX_VALUES} values")
    options = [name for policy in study.policies.values() for name in _options(policy)]
    of_problem = [axes.problem + name for name, value in study.problem if _is_scalar(value)]
    if parameter not in (
        known := [*options, *axes.settings, *of_problem, *(_OF_POLICY + name for name in options)]
    ):
        raise unknown("parameter to sweep", parameter, known)
    if parameter not in axes.settings:
        _refuse_if_set(study, parameter)
    studies, checked = [], []
    for value in values:
        with within(f"sweep of {parameter}:"):
            varied, value = _vary(study, parameter, value, axes)
            axes.check(varied)
        if value in checked:
            raise InputError(f"sweep of {parameter}: the value {value} is given twice")
        studies.append(varied)
        checked.append(value)
    if rest := {k: v for k, v in study.policies.items() if k not in studies[0].policies}:
        studies.append(_changed(study, policies=rest))
    axes.check(studies[-1])
    return Sweep(study, parameter, checked, studies)


def _refuse_if_set(study: Study, parameter: str) -> None:
    """A label such as `ucb1:c=2` would otherwise name a value that was never played."""
    option = parameter.removeprefix(_OF_POLICY)
    for label, policy in study.policies.items():
        if option in _options(policy, only_set=True):
            raise InputError(f"{option} is swept, so policy {label!r} cannot also set it")


def _is_scalar(value: Any) -> bool:
    return isinstance(value, int | float) or (isinstance(value, tuple) and len(value) == 1)


def _vary(study: Study, parameter: str, value: Any, axes: SweepAxes) -> tuple[Study, Any]:
    """The study at `value`, and that value as validation read it."""
    if parameter in axes.settings:
        varied = _changed(study, **{parameter: value})
        return varied, getattr(varied, parameter)
    if parameter.startswith(axes.problem):
        name = parameter.removeprefix(axes.problem)
        problem = _changed(study.problem, **{name: value})
        read = getattr(problem, name)
        return _changed(study, problem=problem), read[0] if isinstance(read, tuple) else read
    parameter = parameter.removeprefix(_OF_POLICY)
    policies = {
        label: _with_option(policy, parameter, value)
        for label, policy in study.policies.items()
        if parameter in _options(policy)
    }
    read = _options(next(iter(policies.values())))[parameter]
    return _changed(study, policies=policies), str(read) if isinstance(read, Spec) else read


class SweepFindings(Reproducible):
    study: Study

    def __init__(self, sweep: Sweep, findings: Sequence[Findings]) -> None:
        self.study, self.parameter, self.values, _ = sweep
        self._findings = findings

    @functools.cached_property
    def spec(self) -> dict[str, Any]:
        """The sweep, with the keys of a study file."""
        return self.study.describe() | {
            "sweep": {"parameter": self.parameter, "values": self.values}
        }

    def summary(self) -> pl.DataFrame:
        """`Result.summary` at each value, which is in the column `value`."""
        return self._at_each_value("summary")

    def curves(self) -> pl.DataFrame:
        """`Result.curves` at each value."""
        return self._at_each_value("curves")

    def runs(self) -> pl.DataFrame:
        """`Result.runs` at each value."""
        return self._at_each_value("runs")

    def history(self) -> pl.DataFrame:
        """`Result.history` at each value."""
        history = self._at_each_value("history")
        places = [name for name in ("slot", "play") if name in history.columns]  # one play has none
        pull = pl.col(r"^(arm|arm_name|reward)$")
        history = history.with_columns(pl.col(places).fill_null(1))
        return history.select(pl.exclude(*history.select(pull).columns), pull)

    def regrets_at(self, value: Any) -> dict[str, Floats]:
        """Each policy's final regrets at one of the values, as [group, run]."""
        played = self._findings[self.values.index(value)], *self._findings[len(self.values) :]
        return {label: each.regrets(label) for each in played for label in each.study.policies}

    def swept_policies(self) -> list[str]:
        """The labels of the policies that were played at each value; the others lack the option."""
        return list(self._findings[0].study.policies)

    def _at_each_value(self, table: str) -> pl.DataFrame:
        frames: list[pl.DataFrame] = [getattr(findings, table)() for findings in self._findings]
        varied, repeated = frames[: len(self.values)], frames[len(self.values) :]
        return pl.concat(
            (
                frame.select("policy", pl.lit(value).alias("value"), pl.exclude("policy"))
                for value, own in zip(self.values, varied, strict=True)
                for frame in (own, *repeated)
            ),
            how="diagonal_relaxed",
        )

    def to_dict(self) -> dict[str, Any]:
        """The version, the seed, the spec and the summary, as plain values."""
        results = self.summary().to_dicts()
        return {"version": __version__, "seed": self.seed, "spec": self.spec, "results": results}
