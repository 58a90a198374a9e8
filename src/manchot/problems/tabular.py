"""Problems made from data: a table of counts, or observed rewards."""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PlainSerializer, PlainValidator, PrivateAttr, model_validator

from manchot._jit.compilation import Floats, Integers
from manchot.errors import InputError, Part
from manchot.numerics.families import Family
from manchot.problems import rewards
from manchot.problems.assumptions import family_named
from manchot.problems.contract import LARGEST, MAX_ARMS, Begin, Case, Pay, Problem
from manchot.problems.means import copy_means
from manchot.validation import Converted

MAX_GROUPS = 200_000
_MAX_ROWS_RECORDED = 1_000
FamilyName = Literal["bernoulli", "bounded", "normal", "gaussian", "poisson", "exponential"]


def as_numbers(values: Any, dimensions: int = 1) -> Floats:
    try:
        numbers = np.array(values, dtype=np.float64, order="C")
    except (TypeError, ValueError):
        numbers = np.zeros(())
    if numbers.ndim != dimensions:
        raise ValueError(
            f"should be a list of {'equally long lists of ' * (dimensions - 1)}numbers"
        )
    numbers.flags.writeable = False
    return numbers


def _as_labels(values: Any) -> tuple[str, ...]:
    if isinstance(values, str) or not np.iterable(values):
        raise ValueError("should be a list with one label per row")
    return tuple(map(str, values))


_AS_LISTS = PlainSerializer(np.ndarray.tolist)
_Labels = Annotated[tuple[str, ...], PlainValidator(_as_labels), PlainSerializer(list)]
Numbers = Converted[ArrayLike, Annotated[Floats, PlainValidator(as_numbers), _AS_LISTS]]
Rows = Converted[
    ArrayLike, Annotated[Floats, PlainValidator(lambda rows: as_numbers(rows, 2)), _AS_LISTS]
]
Labels = Converted[Iterable[object], _Labels]
OptionalLabels = Converted[Iterable[object] | None, _Labels | None]


def refuse_rows(faulty: Any, field: str, values: Floats, *rule: Part) -> None:
    if faulty.any():
        row = int(faulty.argmax())
        raise InputError(*rule, f"; got {values[row]:.15g}", field=field, item=row)


def rows_by_label(labels: Sequence[str]) -> dict[str, Integers]:
    """Each label's rows, in order of first appearance."""
    codes = {label: code for code, label in enumerate(dict.fromkeys(labels))}
    coded = np.fromiter(map(codes.__getitem__, labels), np.int64, len(labels))
    ends = np.cumsum(np.bincount(coded))[:-1]
    return dict(zip(codes, np.split(np.argsort(coded, kind="stable"), ends), strict=True))


class Tabular(Problem):
    _source: dict[str, Any] | None = PrivateAttr(None)

    def read_from(self, source: dict[str, Any]) -> Self:
        """A copy whose description names a file and its columns in place of the data."""
        copy = self.model_copy()
        copy._source = source
        return copy

    def file(self) -> str | None:
        return (self._source or {}).get("file")

    def begin_kernel(self) -> Begin:
        return copy_means

    def fixed_means(self) -> Floats | None:
        cases = self.cases()
        return cases[0].layout if len(cases) == 1 else None

    def describe(self) -> dict[str, Any]:
        if self._source is None and self.rows() <= _MAX_ROWS_RECORDED:
            return super().describe()
        return self.fingerprinted(self.model_dump_json().encode())

    def fingerprinted(self, data: bytes) -> dict[str, Any]:
        rows, digest = self.rows(), hashlib.sha256(data).hexdigest()
        return {"kind": self.kind, **(self._source or {}), "rows": rows, "sha256": digest}

    def rows(self) -> int:
        """Their number, which must be the same in every column."""
        columns = {k: len(v) for k, v in vars(self).items() if isinstance(v, tuple | np.ndarray)}
        if len(set(columns.values())) > 1:
            listed = ", ".join(f"{name} {length}" for name, length in columns.items())
            raise ValueError(f"the columns differ in length: {listed}")
        return max(columns.values())


def check_arm_count(arms: int) -> None:
    if not 2 <= arms <= MAX_ARMS:
        raise ValueError(f"a problem needs from 2 to {MAX_ARMS:,} arms; this one has {arms:,}")


class Counts(Tabular):
    """Each row is a Bernoulli arm whose observed rate is taken as its mean.

    Each group of rows is played by itself, for as many rounds as it had trials.
    """

    kind = "counts"
    trials: Numbers
    """How often each row's arm was shown."""
    successes: Numbers
    """How often it paid 1."""
    groups: OptionalLabels = Field(None, validate_default=True)
    """The group that each row belongs to."""
    arms: OptionalLabels = Field(None, validate_default=True)
    """Each row's name."""
    _cases: list[Case] = PrivateAttr()

    @model_validator(mode="after")
    def _split(self) -> Self:
        self.rows()
        trials, successes = self.trials, self.successes
        whole = (trials >= 0) & (trials <= LARGEST) & (trials == np.floor(trials))
        refuse_rows(~whole, "trials", trials, "should be a whole number from 0 to 10¹⁵")
        refuse_rows(~(successes >= 0), "successes", successes, "should be 0 or more")
        refuse_rows(trials == 0, "trials", trials, "an arm needs at least one trial to have a rate")
        refuse_rows(successes > trials, "successes", successes, "more successes than trials")
        if len(set(self.groups or ())) > MAX_GROUPS:
            raise ValueError(f"there are more than {MAX_GROUPS:,} groups")
        groups = rows_by_label(self.groups) if self.groups else {"": np.arange(trials.size)}
        check_arm_count(max(rows.size for rows in groups.values()))
        rates, no_noise = successes / trials, np.zeros(0)
        self._cases = [
            Case(rows.size, rates[rows], no_noise, int(trials[rows].sum()), name)
            for name, rows in groups.items()
        ]
        return self

    def cases(self) -> list[Case]:
        return self._cases

    def pay_kernel(self) -> Pay:
        return rewards.pay_bernoulli

    def reward_family(self) -> Family:
        return Family.BERNOULLI

    def arm_names(self) -> list[str] | None:
        if len(self._cases) > 1:
            return None
        return list(self.arms or (str(row + 1) for row in range(self.trials.size)))


class Observed(Tabular):
    """One row per observed reward. A pull pays one of that arm's rewards, drawn with replacement.

    `family` is what policies are told. If absent, rewards that are all 0 or 1 are Bernoulli, and
    any others are bounded by the least and the greatest of them.
    """

    kind = "observed"
    arms: Labels
    """Each row's arm."""
    rewards: Numbers
    """Each row's reward."""
    family: FamilyName | None = None
    """The kind of rewards that policies are told to expect."""
    _rows: dict[str, Integers] = PrivateAttr()
    _case: Case = PrivateAttr()

    @model_validator(mode="after")
    def _split(self) -> Self:
        self.rows()
        values = self.rewards
        refuse_rows(~(abs(values) <= LARGEST), "rewards", values, "should be within ±10¹⁵")
        check_arm_count(len(set(self.arms)))
        impossible = {
            "bernoulli": ((values != 0) & (values != 1), "0 or 1"),
            "poisson": ((values < 0) | (values != np.floor(values)), "whole and not negative"),
            "exponential": (values <= 0, "positive"),
        }
        if self.family in impossible:
            faulty, rule = impossible[self.family]
            refuse_rows(
                faulty, "rewards", values, f"{self.reward_family().label} rewards are {rule}"
            )
        self._rows = rows_by_label(self.arms)
        samples = [values[rows] for rows in self._rows.values()]
        starts = np.cumsum([len(samples) + 1, *map(len, samples)])
        means = np.array([sample.mean() for sample in samples])
        self._case = Case(len(samples), means, np.concatenate([starts, *samples]), values.size)
        return self

    def cases(self) -> list[Case]:
        return [self._case]

    def pay_kernel(self) -> Pay:
        return rewards.pay_resampled

    def reward_family(self) -> Family:
        if self.family:
            return family_named(self.family)
        return rewards.family_of(self.rewards)

    def standard_units(self) -> tuple[float, float]:
        family = self.reward_family()
        if family == Family.BOUNDED:
            return rewards.units_of(self.rewards)
        if family == Family.NORMAL:
            return 0.0, float(max(self.rewards[rows].std() for rows in self._rows.values())) or 1.0
        return 0.0, 1.0

    def arm_names(self) -> list[str]:
        return list(self._rows)
