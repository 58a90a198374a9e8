"""When the licensed users leave their channels free.

Channels are a problem's arms, so a study's tables and charts apply. In a `Case`, `layout` holds
rows of chances that each channel is free, and `noise` a Markov chain's transitions.
"""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, PlainValidator, model_validator

from manchot._jit.compilation import Floats
from manchot.errors import InputError, Option
from manchot.numerics.families import Family
from manchot.problems.contract import Begin, Case, Problem
from manchot.problems.tabular import OptionalLabels, as_numbers
from manchot.validation import Converted, Values

MAX_CHANNELS = 10_000
MAX_USER_ROWS = 256
Chance = Annotated[float, Field(ge=0, le=1)]
_Row = Annotated[tuple[Chance, ...], Field(min_length=1, max_length=MAX_CHANNELS)]
Chances = Converted[Values[float], _Row]
_NO_CHAIN = np.zeros(0)


class Channels(Problem):
    """A model of when each channel is free."""

    label: ClassVar[str]
    benchmark = "the best channels with one user on each"

    def reward_family(self) -> Family:
        return Family.BERNOULLI

    def begin_kernel(self) -> Begin:
        raise InputError("channels are played by simulate_radio")

    def arm_names(self) -> list[str]:
        return [str(channel + 1) for channel in range(self.cases()[0].arms)]

    def fixed_means(self) -> Floats | None:
        return self.cases()[0].layout

    def slots_per_row(self, horizon: int) -> int:
        return horizon

    def by_user(self) -> Floats | None:
        """The chances as [user, channel], if they differ by user."""
        return None


def availabilities(case: Case, slots_per_row: int, horizon: int) -> Floats:
    """The share of the horizon for which each channel is free, on average."""
    rows = case.layout.reshape(-1, case.arms)
    slots = np.clip(horizon - np.arange(len(rows)) * slots_per_row, 0, slots_per_row)
    means: Floats = (rows * (slots / horizon)[:, None]).sum(axis=0)
    return means


class Independent(Channels):
    """Channel i is free with probability free[i], independently in each slot."""

    kind = label = "independent"
    free: Chances
    """Each channel's chance of being free."""

    def cases(self) -> list[Case]:
        return [Case(len(self.free), np.array(self.free), _NO_CHAIN)]


class PerUser(Channels):
    """Channel i is free for user u with probability free[u][i], independently in each slot."""

    kind = label = "per-user"
    benchmark = "the best matching of users to channels"
    free: Converted[
        ArrayLike, Annotated[tuple[_Row, ...], Field(min_length=1, max_length=MAX_USER_ROWS)]
    ]
    """A row for each user, with each channel's chance of being free."""
    names: OptionalLabels = Field(None, validate_default=True)
    """The channels' names."""
    origin: dict[str, Any] | None = None
    """The file and the options that it was read with."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        width = len(self.free[0])
        for user, row in enumerate(self.free):
            if len(row) != width:
                raise ValueError(
                    f"each user needs the same channels; user 1 has {width}, and user {user + 1}"
                    f" has {len(row)}"
                )
        if self.names is not None and len(self.names) != width:
            raise ValueError(f"{len(self.names)} names were given for {width} channels")
        return self

    def by_user(self) -> Floats:
        return np.array(self.free)

    def cases(self) -> list[Case]:
        return [Case(len(self.free[0]), self.by_user().mean(axis=0), _NO_CHAIN)]

    def arm_names(self) -> list[str]:
        return list(self.names or super().arm_names())

    def file(self) -> str | None:
        return (self.origin or {}).get("file")

    def describe(self) -> dict[str, Any]:
        return {"kind": self.kind, **self.origin} if self.origin else super().describe()


class GilbertElliott(Channels):
    """Each channel is a two-state Markov chain, which starts in its steady state."""

    kind, label = "gilbert-elliott", "Gilbert–Elliott"
    become_free: Chances  # after a busy slot
    """The chance that a busy channel is free in the next slot."""
    stay_free: Chances  # after a free one
    """The chance that a free channel is still free in the next slot."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        sizes = len(self.become_free), len(self.stay_free)
        if sizes[0] != sizes[1] and min(sizes) > 1:
            cause = f"should have one value, or {sizes[0]} like ", Option("become_free")
            raise InputError(*cause, f"; got {sizes[1]}", field="stay_free")
        become, stay = self._transitions()
        if (stuck := np.flatnonzero((become == 0) & (stay == 1))).size:
            raise ValueError(f"channel {stuck[0] + 1} never changes, so it has no steady state")
        return self

    def _transitions(self) -> Floats:
        return np.array(np.broadcast_arrays(self.become_free, self.stay_free))

    def cases(self) -> list[Case]:
        become, stay = chain = self._transitions()
        return [Case(become.size, become / (become + 1 - stay), chain.ravel())]


def _as_recordings(given: Any) -> dict[str, Floats]:
    named = given if isinstance(given, Mapping) else {"": given}
    return {str(name): as_numbers(rows, dimensions=2) for name, rows in named.items()}


class Trace(Channels):
    """free[row][channel] is 1 if free, 0 if busy, or a chance. A row lasts `hold` slots.

    Several recordings by name, such as a network's links, are played apart and averaged.
    """

    kind, label = "trace", "recorded"
    free: Converted[
        ArrayLike | Mapping[str, ArrayLike],
        Annotated[dict[str, Floats], PlainValidator(_as_recordings)],
    ]
    """A recording, or several by name."""
    names: OptionalLabels = Field(None, validate_default=True)
    """The channels' names."""
    hold: int = Field(1, ge=1, le=10**9)
    """How many slots a row lasts."""
    origin: dict[str, Any] | None = None
    """The file and the options that it was read with."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        widths = {rows.shape[1] for rows in self.free.values()}
        if len(widths) != 1 or not all(map(len, self.free.values())):
            raise ValueError("each recording needs at least one row, and the same channels")
        if (width := widths.pop()) > MAX_CHANNELS:
            raise ValueError(f"{width:,} channels are above the limit of {MAX_CHANNELS:,}")
        if self.names is not None and len(self.names) != width:
            raise ValueError(f"{len(self.names)} names were given for {width} channels")
        for rows in self.free.values():
            if (faulty := np.argwhere(~((rows >= 0) & (rows <= 1)))).size:
                row, channel = faulty[0]
                raise ValueError(
                    f"channel {channel + 1} in row {row + 1} should be from 0 to 1;"
                    f" got {rows[row, channel]:g}"
                )
        return self

    def cases(self) -> list[Case]:
        return [
            Case(rows.shape[1], rows.ravel(), _NO_CHAIN, len(rows) * self.hold, name)
            for name, rows in self.free.items()
        ]

    def check_horizon(self, horizon: int) -> None:
        if horizon > (slots := max(map(len, self.free.values())) * self.hold):
            raise ValueError(
                f"the horizon is {horizon:,}, but the trace lasts {slots:,} slots;"
                " shorten it, or hold each row for longer"
            )

    def slots_per_row(self, horizon: int) -> int:
        return self.hold

    def arm_names(self) -> list[str]:
        return list(self.names or super().arm_names())

    def fixed_means(self) -> Floats:
        means: Floats = np.mean([rows.mean(axis=0) for rows in self.free.values()], axis=0)
        return means

    def file(self) -> str | None:
        return (self.origin or {}).get("file")

    def describe(self) -> dict[str, Any]:
        rows = sum(map(len, self.free.values()))
        return {"kind": self.kind, **(self.origin or {}), "rows": rows, "hold": self.hold}
