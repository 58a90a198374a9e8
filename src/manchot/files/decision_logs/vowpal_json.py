"""Vowpal Wabbit's DSJSON: an event a line, with its actions in `a` and their chances in `p`.

An action's features are parsed once for each distinct text, and the rest is read by columns.
"""

import collections
import functools
import itertools
import json
import operator
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl
from pydantic_core import from_json, to_json

from manchot.errors import InputError
from manchot.files.decision_logs.vowpal_lines import (
    Array,
    Decisions,
    bracketed,
    coded,
    has_repeats,
    quoted,
)

_LABELS: dict[str, Any] = {"_label_cost": float, "_label_probability": float}
_LABELS |= {"_label_action": int, "_labelindex": int}
_NOT_FINITE = re.compile(r'("(?:[^"\\]|\\.)*")|NaN|Infinity')  # as Python writes them
_EVENTS_AT_ONCE, _CACHED_ACTIONS = 5_000, 1 << 16
_UNSET, _UNUSABLE = msgspec.UNSET, "unusable DSJSON event: "
_actions_in = msgspec.json.Decoder(list[msgspec.Raw]).decode
_chained = itertools.chain.from_iterable
_Fault = tuple[Array, str]  # the events that have it


class _Event(msgspec.Struct, gc=False):
    """A class made for each file adds its labels, however they are spelt there."""

    a: tuple[int, ...] | msgspec.UnsetType = _UNSET
    p: tuple[float, ...] = ()
    c: dict[str, msgspec.Raw] | msgspec.UnsetType = _UNSET
    pdrop: Any = 0
    is_skipped: Any = msgspec.field(default=False, name="_skipLearn")  # never shown to a visitor
    outcomes: Any = msgspec.field(default=_UNSET, name="_outcomes")


class _EventBatch(NamedTuple):
    events: pl.DataFrame  # one row for each decision
    a: Array  # these three are end to end
    p: Array
    described: pl.DataFrame  # `_multi`: each action's id, if it has one, and its features
    unlabelled: list[int]


def read_decisions(name: str, lines: pl.DataFrame, with_context: bool) -> Decisions:
    lines = lines.filter(pl.col("line").str.contains(r"^[ \t]*\{"))  # as Vowpal Wabbit does
    reader = _Reader(name, lines["line"], with_context)
    batches = [reader.batch(some) for some in lines.iter_slices(_EVENTS_AT_ONCE)]
    unlabelled = [row for batch in batches for row in batch.unlabelled]
    if not (batches := [batch for batch in batches if batch.events.height]):
        return Decisions(pl.DataFrame(), unlabelled)
    # Not every event shows whether actions count from 0 or from 1.
    shown = [_first_action(batch) for batch in batches]
    first, pdrop = int(not any((each == 0).any() for each in shown)), batches[0].events["pdrop"][0]
    frames = []
    for batch, own in zip(batches, shown, strict=True):
        faults = [
            (
                (batch.events["pdrop"] != pdrop).to_numpy(),
                f"{_UNUSABLE}pdrop changes, so the rows are not an even sample",
            ),
            (batch.events["_label_cost"].is_null().to_numpy(), _lacks("_label_cost")),
            (
                own == 1 - first,
                f"{_UNUSABLE}its actions count from 1, and those of another event from 0",
            ),
        ]
        frames.append(_decisions(name, batch, first, faults))
    frame = pl.concat(frames)
    return Decisions(frame if frame["candidates"].count() else frame.drop("candidates"), unlabelled)


def _lacks(key: str) -> str:
    return f"the DSJSON event has no {key!r}"


class _Reader:
    def __init__(self, name: str, lines: pl.Series, with_context: bool) -> None:
        self._name, self._with_context = name, with_context
        keys = lines.str.extract_all(r'"_label[^"\\]{0,20}"').explode().drop_nulls().unique().sort()
        self._labels = {f"label{at}": key[1:-1] for at, key in enumerate(keys)}
        fields: list[Any] = [
            (field, _LABELS.get(key.lower(), Any), _UNSET) for field, key in self._labels.items()
        ]
        kind = msgspec.defstruct("Event", fields, bases=(_Event,), rename=self._labels, gc=False)
        self._decode: Any = msgspec.json.Decoder(kind, strict=False).decode
        self._action = functools.lru_cache(_CACHED_ACTIONS)(self._described)
        self._pdrops: dict[Any, int] = {}

    def batch(self, lines: pl.DataFrame) -> _EventBatch:
        try:
            return self._batch(lines["row"], list(map(self._decode, lines["line"].to_list())))
        except (ValueError, TypeError, OverflowError, RecursionError):
            return self._batch(lines["row"], list(itertools.starmap(self._alone, lines.rows())))

    def _alone(self, row: int, line: str) -> Any:
        """For a line of a batch that failed. What is no decision need not be sound."""
        try:
            found = json.loads(line)
        except (ValueError, RecursionError):
            problem = "the line is not one whole JSON object"
            raise InputError(problem, file=self._name, row=row) from None
        if found.get("_skipLearn"):
            return self._decode("{}")
        if not any(key.startswith("_label") or key == "_outcomes" for key in found):
            return self._decode('{"a": []}' if "a" in found or "c" in found else "{}")
        try:
            event = self._decode(_NOT_FINITE.sub(lambda match: match[1] or "1e999", line))
            np.array(event.a or (), np.int64), hash(event.pdrop)
            for text in self._texts_of_actions(event):
                self._action(bytes(text))
            if self._with_context:
                _context(event)
        except (ValueError, TypeError, OverflowError, RecursionError) as error:
            raise InputError(f"{_UNUSABLE}{error}", file=self._name, row=row) from None
        return event

    def _batch(self, rows: pl.Series, events: list[Any]) -> _EventBatch:
        def column(field: str) -> Iterator[Any]:
            return map(operator.attrgetter(field), events)

        def has(field: str) -> Array:
            return np.array([value is not _UNSET for value in column(field)], bool)

        is_shown = ~np.fromiter(map(bool, column("is_skipped")), bool)
        has_label = np.any([has(field) for field in ("outcomes", *self._labels)], axis=0)
        # With neither `a` nor `c` it is no decision at all, such as a stray reward.
        unlabelled = rows.filter(is_shown & ~has_label & (has("a") | has("c"))).to_list()
        events = list(itertools.compress(events, is_shown & has_label))
        actions, chances = [each or () for each in column("a")], list(column("p"))
        texts = list(map(self._texts_of_actions, events))
        found = {"row": rows.filter(is_shown & has_label)}
        for name, lists in ("actions", actions), ("chances", chances), ("described", texts):
            found[name] = pl.Series(list(map(len, lists)), dtype=pl.Int64)
        pdrops = [self._pdrops.setdefault(each, len(self._pdrops)) for each in column("pdrop")]
        found["pdrop"] = pl.Series(pdrops, dtype=pl.Int64)
        for label, kind in _LABELS.items():
            values: list[Any] = [None] * len(events)
            for field in (field for field, key in self._labels.items() if key.lower() == label):
                pairs = zip(values, column(field), strict=True)
                values = [old if new is _UNSET else new for old, new in pairs]
            found[label] = pl.Series(values, dtype=kind)
        contexts = list(map(_context, events)) if self._with_context else [None] * len(events)
        found["context"] = pl.Series(contexts, dtype=pl.Binary).cast(pl.String)
        places: dict[bytes, int] = collections.defaultdict(itertools.count().__next__)
        codes = np.fromiter(map(places.__getitem__, map(bytes, _chained(texts))), np.int64)
        distinct = list(map(self._action, places))
        described = pl.DataFrame(distinct, {"id": pl.String, "features": pl.String}, orient="row")
        a, p = np.fromiter(_chained(actions), np.int64), np.fromiter(_chained(chances), float)
        return _EventBatch(pl.DataFrame(found), a, p, described[codes], unlabelled)

    @staticmethod
    def _texts_of_actions(event: Any) -> list[msgspec.Raw]:
        return _actions_in(event.c["_multi"]) if event.c and "_multi" in event.c else []

    def _described(self, text: bytes) -> tuple[str | None, str | None]:
        """Its id where it has one, since an action's place may change from event to event."""
        if not isinstance(about := from_json(text), dict):
            raise TypeError("an action in _multi is not an object")
        inner = about["i"].get("id") if isinstance(about.get("i"), dict) else None
        own = next(
            (str(each) for each in (about.get("_tag"), inner) if each not in (None, "")), None
        )
        features = _flattened(about, "", {}) if self._with_context else None
        return own, to_json(features).decode() if features else None


def _context(event: Any) -> bytes:
    found: dict[str, Any] = {}
    for key, text in (event.c or {}).items():
        if not key.startswith("_"):
            _flattened(from_json(bytes(text)), key, found)
    return to_json(found)


def _flattened(value: Any, path: str, found: dict[str, Any]) -> dict[str, Any]:
    if type(value) is dict:
        prefix = path and path + "."
        for key, inner in value.items():
            if key[:1] == "_":
                continue
            if type(inner) in (dict, list):
                _flattened(inner, prefix + key, found)
            else:
                found[prefix + key] = inner
    elif type(value) is list:
        for place, inner in enumerate(value):
            _flattened(inner, path if type(inner) is dict else f"{path}.{place}", found)
    else:
        found[path] = value
    return found


def _first_action(batch: _EventBatch) -> Array:
    """Whether each event numbers its actions from 0 or from 1, or −1 if it does not show."""
    sizes, events = batch.events["actions"].to_numpy(), batch.events
    owners, largest = np.repeat(np.arange(len(sizes)), sizes), np.zeros(len(sizes), np.int64)
    np.maximum.at(largest, owners, batch.a)
    differ = (events["_label_action"] != events["_labelindex"]).cast(pl.Int64)
    signs: list[tuple[Array, Any]] = [
        (np.bincount(owners[batch.a == 0], minlength=len(sizes)) > 0, 0),
        ((largest == sizes) & (sizes > 1), 1),
        (differ.is_not_null().to_numpy(), differ.fill_null(0).to_numpy()),
        (events["_label_action"].eq_missing(0).to_numpy(), 0),
    ]
    return np.asarray(np.select([shows for shows, _ in signs], [first for _, first in signs], -1))


def _logged_actions(batch: _EventBatch, first: int, faults: list[_Fault]) -> Array:
    sizes, named, place = batch.events["actions", "_label_action", "_labelindex"]
    logged = (place + first).fill_null(named)  # a place in `_multi` is always from 0
    actions = logged.fill_null(0).to_numpy()
    # Some loggers number only `_label_Action` the other way. The first of `a` is the one played.
    leads = np.append(batch.a, 0)[(sizes.cum_sum() - sizes).to_numpy()] == actions
    agrees = (named == logged) | ((named - place).is_between(0, 1) & (sizes > 0) & pl.Series(leads))
    faults += [
        (logged.is_null().to_numpy(), _lacks("_label_action")),
        (
            (~agrees & place.is_not_null()).fill_null(False).to_numpy(),
            f"{_UNUSABLE}_label_Action and _labelIndex name different actions",
        ),
    ]
    return actions


def _decisions(name: str, batch: _EventBatch, first: int, faults: list[_Fault]) -> pl.DataFrame:
    events, count = batch.events, batch.events.height
    logged, sizes = _logged_actions(batch, first, faults), events["actions"].to_numpy()
    faults.append((sizes != events["chances"].to_numpy(), f"{_UNUSABLE}a and p differ in length"))
    if faults[-1][0].any():
        _refuse(name, events, faults, logged)
    owners, actions, chances = np.repeat(np.arange(count), sizes), batch.a, batch.p
    if not (is_last := _is_last(owners, coded(pl.Series(actions))[1])).all():
        owners, actions, chances = owners[is_last], actions[is_last], chances[is_last]
    is_logged, listed = actions == logged[owners], np.full(count, np.nan)
    listed[owners[is_logged]] = chances[is_logged]
    propensities = events["_label_probability"].fill_null(pl.Series(listed, nan_to_null=True))
    faults += [
        ((sizes > 0) & np.isnan(listed), _UNUSABLE + "action {} is not in a"),
        (propensities.is_null().to_numpy(), _lacks("_label_probability")),
    ]
    _refuse(name, events, faults, logged)
    owners, actions, chances = (each[chances > 0] for each in (owners, actions, chances))
    about = _described(
        batch, np.append(np.arange(count), owners), np.append(logged, actions), first
    )
    names, codes = coded(about["id"])
    arms, codes, features = codes[:count], codes[count:], about["features"][count:]
    is_twin = (codes == arms[owners]) & (actions != logged[owners])  # an id may be listed twice
    once, texts = np.flatnonzero(_is_last(owners, codes)), quoted(names)
    ranks = texts.rank("ordinal").to_numpy()
    ordered = once[np.argsort(owners[once] * (len(names) + 1) + ranks[codes[once]], kind="stable")]
    has_features = np.bincount(owners[once], features[once].is_not_null(), count) > 0
    once = once[has_features[owners[once]]]
    pairs = (texts + ":")[codes[once]] + features[once].fill_null("{}")
    return events.select(
        "row",
        "context",
        arm=names[arms],
        reward=pl.Series(0.0 - events["_label_cost"].to_numpy()),
        propensity=propensities + pl.Series(np.bincount(owners, chances * is_twin, count)),
        among=bracketed(owners[ordered], texts[codes[ordered]], count, "[]"),
        candidates=bracketed(owners[once], pairs, count, "{}"),
    )


def _is_last(owners: Array, codes: Array) -> Array:
    keys = owners * (codes.max(initial=0) + 1) + codes
    return pl.Series(keys).is_last_distinct().to_numpy() if has_repeats(keys) else keys >= 0


def _described(batch: _EventBatch, owners: Array, actions: Array, first: int) -> pl.DataFrame:
    """The id, or else the number, and the features of each of these actions."""
    sizes = batch.events["described"].to_numpy()
    is_there = (first <= actions) & (actions < sizes[owners] + first)
    places = pl.Series((sizes.cumsum() - sizes)[owners] + actions - first)
    about = batch.described.select(pl.all().gather(places.set(pl.Series(~is_there), None)))
    if about["id"].has_nulls():
        about = about.with_columns(pl.col("id").fill_null(pl.Series(actions).cast(pl.String)))
    return about


def _refuse(name: str, events: pl.DataFrame, faults: list[_Fault], logged: Array) -> None:
    """The first fault of the first event that has any."""
    if found := [(int(has.argmax()), problem) for has, problem in faults if has.any()]:
        at, problem = min(found, key=operator.itemgetter(0))
        raise InputError(problem.format(logged[at]), file=name, row=events["row"][at])
