"""What other policies would have earned on a log, and a policy that is trained on one."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, NamedTuple, Unpack

import numpy as np
import polars as pl
from pydantic import Field

from manchot.addresses import has_password
from manchot.errors import InputError, Option
from manchot.files.reading import Reading, ReadingOptions
from manchot.files.sources import Source, origin_of
from manchot.files.tables import Table
from manchot.live.bandit import Bandit
from manchot.live.interface import Experiment
from manchot.offpolicy.absences import absences
from manchot.offpolicy.estimators import TargetEstimate, estimate, lacks_weight, no_estimate
from manchot.offpolicy.logged import LoggedDecisions
from manchot.offpolicy.readers.contexts import Features, read_features
from manchot.offpolicy.readers.logs import LogLayout, read_log
from manchot.offpolicy.readers.targets import (
    Target,
    TargetInputs,
    TargetLike,
    UnanswerableError,
    as_target,
)
from manchot.offpolicy.results import Evaluation, Provenance, Training
from manchot.offpolicy.reward_model import model_of
from manchot.offpolicy.training import trained, trained_target
from manchot.policies.base.policy import Policy
from manchot.policy_files import PolicyLike, labelled_policies
from manchot.reports.inputs import InputFile, Supplied
from manchot.reports.reproduction import Call, changed_fields, labels_without_folders
from manchot.validation import Seed, Spec, one_or_more

_Estimates = tuple[TargetEstimate, dict[int, TargetEstimate]]


class LogOptions(ReadingOptions, total=False):
    """How to read a log: `LogLayout`'s fields and the arms' `features`, as keywords."""

    arm: str
    reward: str
    propensity: str | None
    uniform_log: bool
    estimate_propensities: bool
    among: str | None
    candidates: str | None
    position: str | None
    ranking: str | None
    context: str | Sequence[str]
    reward_range: tuple[float, float] | None
    features: Features | None


class Method(Spec):
    level: Annotated[float, Field(ge=0.5, lt=1)]
    folds: Annotated[int, Field(ge=1, le=100)]
    seed: Seed
    floor: Annotated[float, Field(ge=0, le=1)] | None


class TrainingMethod(Method):
    holdout: Annotated[float, Field(gt=0, lt=1)]


class _LogSettings(NamedTuple):
    layout: LogLayout
    reading: Reading
    features: Features | None

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "_LogSettings":
        rest = dict(options)
        features = rest.pop("features", None)
        layout = {name: rest.pop(name) for name in LogLayout.model_fields if name in rest}
        if isinstance(layout.get("context"), str):
            layout["context"] = [layout["context"]]
        return cls(LogLayout(**layout), Reading(**rest), features)

    def read(
        self, log: Source | Experiment, columns: list[str], with_context: bool
    ) -> tuple[LoggedDecisions, Table, dict[str, Any]]:
        """Also what a result keeps of how it was read."""
        layout, reading, given = self
        if isinstance(log, Experiment):
            if not log.status()["settled"]:
                raise InputError(f"no decision of {log.name!r} has settled yet")
            origin, events = {"experiment": log.name}, log.events()
            if given is None:
                changes = (e["detail"] for e in events if e["kind"] in ("created", "changed"))
                described = (change.get("features") or {} for change in changes)
                given = {arm: each for some in described for arm, each in some.items()}
            log = pl.concat(frame.drop("id", "time", "unit") for frame in log.log_frames())
        elif isinstance(log, str) and has_password(log):
            raise InputError(
                "to evaluate a store, give connect(address).experiment(name) as the log"
            )
        else:
            origin = origin_of(log)
        features = None
        if given is not None:
            features = read_features(given, layout.arm, reading)
            if not isinstance(given, Mapping):
                origin |= {"features": origin_of(given).get("file", "a table")}
        with_context |= layout.estimate_propensities
        logged, table = read_log(log, layout, columns, with_context, reading, features)
        spec = origin | layout.model_dump(exclude_defaults=True, mode="json") | reading.given()
        return logged, table, spec

    def call(
        self, function: str, log: Source | Experiment, subject: Any, method: Method
    ) -> tuple[Call, list[InputFile]]:
        """The call that reads `log` in this way again, and the tables that it needs."""
        source: InputFile | Supplied
        if isinstance(log, Experiment):
            stored = (
                f"as manchot.connect(STORE).experiment({log.name!r}) opens it (decisions and"
                " rewards since this report will change the figures)"
            )
            source = Supplied("experiment", stored)
        else:
            source = InputFile.of(log, "log")
        options = changed_fields(self.layout) | self.reading.given()
        if isinstance(self.features, Mapping):
            options["features"] = dict(self.features)
        elif self.features is not None:
            options["features"] = InputFile.of(self.features, "features")
        options |= method.model_dump(exclude_none=True)
        files = [each for each in (source, options.get("features")) if isinstance(each, InputFile)]
        return Call(f"manchot.{function}", source, subject, **options), files


def _as_argument(target: Target) -> Any:
    if target.file:
        kind = target.given.partition(":")[0]
        return InputFile.of(target.file, kind, f"{kind}:")
    if isinstance(target.given, Bandit):
        return Supplied("bandit", f"the {target.given.policy} Bandit, as it stood then")
    return target.given


def _names_a_policy(value: object) -> bool:
    """A mapping goes from arm to share, or from label to target."""
    is_name = isinstance(value, str) and value[:1].isalpha()
    return is_name or isinstance(value, Policy | Bandit | Mapping | type)


def _targets(given: Any, reading: Reading) -> list[Target]:
    targets: dict[str, Target] = {}
    if isinstance(given, Mapping) and given and all(map(_names_a_policy, given.values())):
        return [as_target(each, reading)._replace(label=str(key)) for key, each in given.items()]
    for each in one_or_more(given, str | Mapping | Policy):
        target = as_target(each, reading)
        if target.label in targets:
            if isinstance(each, str):
                raise InputError(f"target {each!r} is given twice")
            target = target._replace(label=f"{target.label} #{len(targets) + 1}")
        targets[target.label] = target
    if not targets:
        raise InputError("give at least one target, such as uniform")
    return list(targets.values())


def _estimate(target: Target, inputs: TargetInputs, alpha: float) -> _Estimates:
    """On the rows in which none of the target's arms is plainly absent."""
    log, table = inputs.log, inputs.table
    found, parts = estimate(log, play := target.play(inputs), inputs.folds, inputs.model, alpha)
    if not (lacks_weight(found) and (absent := absences(log, play))):
        return found, parts
    kept = np.ones(len(log), bool)
    for _, start, stop in absent:
        kept[start:stop] = False
    arm, start, stop = absent[0]
    sign = (
        f"arm {log.names[arm]!r} was plainly not on offer from row {table.row_numbers[start]:,} to"
        f" {table.row_numbers[stop - 1]:,}"
    )
    if kept.sum() < inputs.folds:
        advice = "; name a column of each row's eligible arms with ", Option("among")
        return no_estimate(f"{sign}, and no rows offered all of its arms", *advice), {}
    model = model_of(rest := log.where(kept), inputs.folds)
    inputs = inputs._replace(log=rest, table=table.where(kept), model=model)
    found, parts = estimate(rest, target.play(inputs), inputs.folds, model, alpha)
    scope = f"its figures are for the {kept.sum():,} of {len(log):,} rows that offered all its arms"
    return found._replace(warnings=(f"{sign}; {scope}", *found.warnings)), parts


def _estimates(
    log: LoggedDecisions, table: Table, targets: list[Target], method: Method
) -> tuple[dict[str, TargetEstimate], dict[str, dict[int, TargetEstimate]]]:
    # In a sorted log, each fold's model would be fitted on quite other rows.
    folds = 1 if log.is_sorted else method.folds
    model = model_of(log, folds) if any(not target.column for target in targets) else None
    inputs = TargetInputs(log, table, folds, method.seed, method.floor, model)
    in_all, by_position = {}, {}
    for target in targets:
        try:
            found = _estimate(target, inputs, 1 - method.level)
        except UnanswerableError as reason:
            found = no_estimate(str(reason)), {}
        in_all[target.label], by_position[target.label] = found
    return in_all, by_position


def evaluate(
    log: Source | Experiment,
    targets: TargetLike | Iterable[TargetLike] = "uniform",
    *,
    level: float = 0.95,
    folds: int = 5,
    seed: int = 0,
    floor: float | None = None,
    **options: Unpack[LogOptions],
) -> Evaluation:
    """Estimate the mean reward that each target would have had on the rows of `log`.

    `log` is a file, a frame or a stored experiment. A target is "uniform", "arm:NAME",
    "shares:FILE" or a dict of shares, "ranking:A,B,C", "column:NAME", "bandit:FILE" or a `Bandit`,
    or a policy, which is replayed with `seed` and `floor`.

    `arm`, `reward`, `propensity`, `among`, `candidates`, `position`, `ranking` and `context` name
    columns. `features` describe the arms, as a mapping or a table. For a log without propensities,
    `uniform_log` states that it chose evenly, or `estimate_propensities` fits them. The doubly
    robust estimate is cross-fitted over `folds`; with 1, its model is each arm's mean in the log.

    >>> log = pl.DataFrame({"arm": list("abab"), "reward": [1, 0, 1, 1], "propensity": 0.5})
    >>> found = evaluate(log, "arm:a").estimates["arm:a"]
    >>> found.snips, found.logged
    (1.0, 0.75)
    """
    reader, method = _LogSettings.of(options), Method(level, folds, seed, floor)
    chosen = _targets(targets, reader.reading)
    if method.floor and not any(target.learns for target in chosen):
        raise InputError("is for a policy that is replayed, and no target is one", field="floor")
    columns = [target.column for target in chosen if target.column]
    with_context = method.folds > 1 or any(each.is_contextual for each in chosen)
    logged, table, spec = reader.read(log, columns, with_context)
    found = _estimates(logged, table, chosen, method)
    given = {target.label: _as_argument(target) for target in chosen}
    files = [each for each in given.values() if isinstance(each, InputFile)]
    labels = labels_without_folders(given, files)
    call, tables = reader.call("evaluate", log, {labels[k]: v for k, v in given.items()}, method)
    provenance = Provenance(call, tables + files, labels)
    return Evaluation(logged, *found, spec | method.model_dump(), table.notes, provenance)


def train(
    log: Source | Experiment,
    policy: PolicyLike = "auto",
    *,
    holdout: float = 0.3,
    level: float = 0.95,
    folds: int = 5,
    seed: int = 0,
    **options: Unpack[LogOptions],
) -> Training:
    """Train a policy on `log`, which is read as by `evaluate`, and estimate its worth.

    It is judged on the last `holdout` of the rows, having seen only those before them. The result's
    `bandit` has learnt from all rows; use it, or give it to `Store.create` as `start`.

    >>> log = pl.DataFrame({"arm": list("ab" * 50), "reward": [1, 0] * 50, "propensity": 0.5})
    >>> training = train(log, "thompson")
    >>> training.bandit.choose(), round(training.estimate.snips, 2)
    ('a', 1.0)
    """
    reader, method = _LogSettings.of(options), TrainingMethod(level, folds, seed, None, holdout)
    if len(policies := labelled_policies([policy])) > 1:
        raise InputError("should be one policy", field="policy")
    label, chosen = policies.popitem()
    logged, table, spec = reader.read(log, [], True)
    if logged.is_sorted:
        raise InputError(f"{table.name} is sorted by arm or reward; put the oldest rows first")
    first = logged.page_start(round(len(logged) * (1 - method.holdout)))
    if not 0 < first < len(logged):
        raise InputError(f"{table.name} has too few rows to train on some and hold out others")
    is_held = np.arange(len(logged)) >= first
    target = trained_target(f"trained {label}", logged.where(~is_held), chosen, method.seed)
    held = logged.where(is_held)
    found = _estimates(held, table.where(is_held), [target], method)
    spec |= method.model_dump(exclude={"floor"})
    labels = {target.label: f"trained {labels_without_folders([label])[label]}"}
    provenance = Provenance(*reader.call("train", log, chosen, method), labels)
    training = Training(held, *found, spec, table.notes, provenance)
    training.trained_rows = first
    training.bandit = trained(logged, chosen, None, logged.last_active)
    return training
