"""Requests for decisions and rewards. They are checked when they are made, before they queue.

A field added here is an argument of the Python method, a key that the service accepts and the
client sends, and a property in the OpenAPI document.
"""

import json
import numbers
import operator
from collections.abc import Collection, Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, Literal, NamedTuple, SupportsIndex

import numpy as np
from pydantic import Field, WithJsonSchema

from manchot.context import LARGEST, MAX_VALUES, Context, checked_context, checked_fields
from manchot.errors import InputError, NotFoundError, Option, within
from manchot.live.names import MAX_TEXT, checked_arm, checked_identifier, checked_text
from manchot.live.schema import Check, Request, each_checked

MAX_ARMS, MAX_ITEMS = 1_000, 100_000  # that are not retired: of an experiment, and of a catalogue
MAX_SLOTS = 100
MAX_CANDIDATES_TEXT = 4 * 2**20  # characters, as JSON
OFFER_PREFIX = "offer-"  # of the id that a flag has in a bulk evaluation
SHIPPED_PREFIX = "shipped-"  # of any id that is given after the experiment has ended
MAX_BATCH = 1_000
RETRY_KEY = "manchot-retry:"  # starts the keys that the client gives to rewards that have none
MAX_CONTEXT = 16_384  # characters, as JSON, without its vectors
_VECTORS = list, tuple, np.ndarray
_encode = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode

# What the checks allow, as JSON Schema. A test holds the two together.
TEXT_SCHEMA = {"type": "string", "minLength": 1, "maxLength": MAX_TEXT, "pattern": r"^[^\x00]*$"}
_SCALAR = {"type": ["string", "number", "boolean", "null"], "minimum": -LARGEST, "maximum": LARGEST}
ARM_SCHEMA = TEXT_SCHEMA | {"pattern": r"^[^\s\x00]([^\x00]*[^\s\x00])?$"}
_NUMBER = _SCALAR | {"type": ["number", "boolean"]}
_VECTOR = {"type": "array", "items": _NUMBER, "minItems": 1, "maxItems": MAX_VALUES}
CONTEXT_SCHEMA = {"type": "object", "additionalProperties": {"anyOf": [_SCALAR, _VECTOR]}}

RewardStatus = Literal["recorded", "duplicate", "late", "unknown"]


class _Drawn(NamedTuple):
    id: str
    arm: str
    probability: float
    repeat: bool = False


class Decision(_Drawn):
    """The `arm` that was drawn, its `probability`, and the `id` under which to report a reward.

    `repeat` marks an earlier decision, given again for its key or its sticky unit.
    `position` is its place on a page, from 1, and `payload` is the arm's, or None. Neither is part
    of the tuple, which stays hashable.
    """

    position: int = 1
    payload: Any = None

    def _asdict(self) -> dict[str, Any]:
        which, arm, probability, repeat = self
        return {"id": which, "arm": arm, "probability": probability, "repeat": repeat, **vars(self)}


class EncodedContext(dict[str, Any]):
    """A checked context, with the JSON `text` that is logged."""

    __slots__ = "has_vectors", "text"

    def __init__(self, context: Any) -> None:
        vectors = {}
        try:
            plain = checked_context(context)
        except InputError:
            if not (isinstance(context, Mapping) and any(map(_is_vector, context.values()))):
                raise
            fields = checked_fields(context).items()
            vectors = {name: value.tolist() for name, value in fields if _is_vector(value)}
            plain = {name: value for name, value in fields if name not in vectors}
        self.text, self.has_vectors = _encode(plain), bool(vectors)
        if len(self.text) > MAX_CONTEXT:
            raise InputError(f"should take up to {MAX_CONTEXT:,} characters as JSON")
        self.update(plain)
        if vectors:
            self.update(vectors)
            self.text = _encode(self)


def _is_vector(value: Any) -> bool:
    return isinstance(value, _VECTORS)


class EncodedCandidates(dict[str, EncodedContext]):
    """Checked candidates, each with its features."""

    def __init__(self, given: Any) -> None:
        if not isinstance(given, Mapping) or len(given) > MAX_ITEMS:
            raise InputError(f"should be a mapping of up to {MAX_ITEMS:,} arms to their features")
        size = 0
        for name, features in given.items():
            try:
                encoded = EncodedContext({} if features is None else features)
            except InputError:
                with within(f"arm {name!r:.60}:"):
                    raise
            self[checked_arm(name)] = encoded
            if (size := size + len(name) + len(encoded.text)) > MAX_CANDIDATES_TEXT:
                raise InputError(f"should take up to {MAX_CANDIDATES_TEXT:,} characters as JSON")

    def text(self) -> str:
        return "{" + ",".join(f"{_encode(name)}:{self[name].text}" for name in self) + "}"


def _page_size(size: Any) -> int:
    if (
        isinstance(size, bool)
        or not isinstance(size, numbers.Integral)
        or not 0 < int(size) <= MAX_SLOTS
    ):
        raise InputError(f"should be a whole number from 1 to {MAX_SLOTS}; got {size!r:.60}")
    return int(size)


def _eligible_arms(among: Any) -> tuple[str, ...]:
    if not isinstance(among, (list, tuple, set, frozenset, np.ndarray)) or len(among) > MAX_ITEMS:
        raise InputError(f"should be a list of up to {MAX_ITEMS:,} arms")
    return tuple(sorted(set(map(checked_arm, among))))


def _or_null(*schemas: dict[str, Any]) -> WithJsonSchema:
    return WithJsonSchema({"anyOf": [*schemas, {"type": "null"}]})


Identifier = Annotated[
    str | int | None, Check(checked_identifier), _or_null(TEXT_SCHEMA, {"type": "integer"})
]


@dataclass
class DecisionRequest(Request):
    """A request for one decision."""

    path, batch_key, answers_key = "decisions", "requests", "decisions"
    is_flag = is_ranking = False
    if TYPE_CHECKING:
        size: int = field(default=1, init=False)
        candidates: Any = field(default=None, init=False)
    else:
        size, candidates = 1, None

    unit: Annotated[Identifier, Field(description="Who it is for, such as a user's id.")] = None
    context: Annotated[Context | None, Check(EncodedContext), _or_null(CONTEXT_SCHEMA)] = None
    _: KW_ONLY
    key: Annotated[Identifier, Field(description="The same key gets the same decision.")] = None
    among: Annotated[
        Collection[str] | None,
        Check(_eligible_arms),
        _or_null({"type": "array", "items": ARM_SCHEMA, "maxItems": MAX_ITEMS}),
    ] = None

    def context_json(self) -> str | None:
        return self.context.text if isinstance(self.context, EncodedContext) else None

    def has_vectors(self) -> bool:
        return isinstance(self.context, EncodedContext) and self.context.has_vectors


_SIZE_SCHEMA = {"type": "integer", "minimum": 1, "maximum": MAX_SLOTS}
_CANDIDATES_SCHEMA = {
    "type": "object",
    "propertyNames": ARM_SCHEMA,
    "additionalProperties": {"anyOf": [CONTEXT_SCHEMA, {"type": "null"}]},
    "maxProperties": MAX_ITEMS,
}


@dataclass
class RankingRequest(DecisionRequest):
    """A request for a page of different arms."""

    path, is_ranking = "rankings", True

    size: Annotated[int, Check(_page_size), WithJsonSchema(_SIZE_SCHEMA)] = field(kw_only=True)
    candidates: Annotated[
        Any,
        Check(EncodedCandidates),
        _or_null(_CANDIDATES_SCHEMA),
        Field(description="The arms to choose from, added or not, with their features."),
    ] = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        Request.__post_init__(self)
        if self.candidates is not None and self.among is not None:
            raise InputError("cannot be given with ", Option("among"), field="candidates")


@dataclass
class RewardRequest(Request):
    """A reward for a decision, or for a unit's latest. The experiment checks the value."""

    path, batch_key, answers_key = "rewards", "rewards", "statuses"
    one_of = "decision_id", "unit"

    decision_id: Annotated[str | None, Check(checked_text), _or_null(TEXT_SCHEMA)] = None
    value: Annotated[float, WithJsonSchema({"type": ["number", "boolean"]})] = 1.0
    _: KW_ONLY
    unit: Annotated[Identifier, Field(description="In place of decision_id.")] = None
    key: Annotated[Identifier, Field(description="Such as an order's id. It counts once.")] = None
    arm: Annotated[
        str | None,
        Check(checked_arm),
        _or_null(ARM_SCHEMA),
        Field(description="With unit: the reward is for its latest decision of this arm."),
    ] = None

    def __post_init__(self) -> None:
        Request.__post_init__(self)
        if (self.decision_id is None) == (self.unit is None):
            cause = "cannot be given with " if self.unit else "is required, or else "
            raise InputError(cause, Option("unit"), field="decision_id")
        if self.arm is not None and self.unit is None:
            raise InputError("can be given only with ", Option("unit"), field="arm")

    def refuse_if_unknown(self, status: RewardStatus) -> RewardStatus:
        """In a batch, "unknown" is an answer; for a single reward, it is an error."""
        if status == "unknown" and self.unit:
            which = f"no recent decision of {self.arm!r}" if self.arm else "no decision"
            raise NotFoundError(f"{self.unit!r} has had {which}", field="unit")
        if status == "unknown" and str(self.decision_id).startswith(OFFER_PREFIX):
            cause = "is an offer that was not reported as shown; report that, then reward it again"
            raise NotFoundError(cause, field="decision_id")
        if status == "unknown":
            raise NotFoundError(f"there is no decision {self.decision_id!r}", field="decision_id")
        return status


def _check_size(size: int, field: str) -> None:
    if not 0 <= size <= MAX_BATCH:
        raise InputError(f"should hold from 0 to {MAX_BATCH:,} items; got {size:,}", field=field)


def batch_of(kind: type[Request], items: Any, read: Any = None) -> list[Any]:
    """A request for each mapping in `items`, or each item that `read` takes.

    Decisions can also be asked for by their number.
    """
    takes_count = kind is DecisionRequest
    if isinstance(items, Collection) and not isinstance(items, (str, dict)):
        _check_size(len(items), kind.batch_key)
        return each_checked(read or kind.from_mapping, items)
    if takes_count and isinstance(items, SupportsIndex) and not isinstance(items, bool):
        _check_size(count := operator.index(items), kind.batch_key)
        return [kind()] * count
    raise InputError(
        "should be a list" + ", or a number of decisions" * takes_count, field=kind.batch_key
    )
