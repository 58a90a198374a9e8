"""Vowpal Wabbit's `--cb_adf` text, read by whole columns.

A decision is an optional `shared` line, a line for each action, and a blank line. The action that
was played has the label action:cost:probability, whose first number means nothing.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import polars as pl

from manchot.errors import InputError
from manchot.files.decision_logs.vowpal_features import with_categories
from manchot.files.decision_logs.vowpal_lines import (
    SAVE,
    Array,
    Decisions,
    bracketed,
    coded,
    has_repeats,
    quoted,
)

_LABEL = r"[^\s:']+:[^\s:]+:[^\s:]+"
_HEAD = r"^\s*(?:\d+(?::[^\s:]+){0,2}(?:\s+|$))?(?:'\S*\s*|[^\s:']\S*)?$"
_MAX_NAMES = 100_000  # more than these are features that change, not actions
line, row, head, event, body = map(pl.col, ("line", "row", "head", "event", "body"))


def is_multi_line(lines: pl.DataFrame) -> bool:
    """Without `shared` lines, the sign is that no run of lines has more than one label."""
    is_shared = line.str.contains(r"^\s*((ccb|slates)\s+)?shared[\s|]").any()
    if any(some.select(is_shared).item() for some in (lines.head(), lines)):
        return True
    for some in lines.head(100), lines:  # the first few show that most logs are not
        some = some.with_columns(event=(~line.str.contains(r"\S")).cum_sum())
        some = some.filter(line.str.contains("|", literal=True) & ~line.str.contains(SAVE))
        has_label = line.str.contains(r"^[^|]*\d:[^\s:|]+:")
        runs = some.group_by("event").agg(labels=has_label.sum(), lines=pl.len())
        if (runs["labels"] > 1).any():
            return False
    return bool(((runs["labels"] == 1) & (runs["lines"] > 1)).any())


class _File(NamedTuple):
    name: str
    lines: pl.Series

    def refuse(self, rows: pl.Series, problem: str) -> None:
        if len(rows):
            text = self.lines[rows[0] - 1]
            raise InputError(f"{problem}; got {text[:60]!r}", file=self.name, row=rows[0])

    def as_json(self, rows: pl.Series, bodies: pl.Series, codes: Array | None = None) -> pl.Series:
        """Of each of the `bodies`. With `codes`, the rows have `bodies[codes]`."""
        if (found := with_categories(bodies)).has_nulls():
            is_bad = found.is_null() if codes is None else found.is_null()[codes]
            self.refuse(rows.filter(is_bad), "a feature is name or name:number")
        return found


def read_decisions(name: str, lines: pl.DataFrame, with_context: bool) -> Decisions:
    file = _File(name, lines["line"])
    shared, actions, starts = _split(lines)
    heads = actions.filter((head != "") | body.is_null())  # few lines have one
    _check_heads(file, heads)
    found = _played(file, heads)
    is_played = np.zeros(starts["event"].to_numpy().max(initial=0) + 1, bool)
    is_played[found["event"].to_numpy()] = True
    unlabelled = starts["row"].filter(~is_played[starts["event"].to_numpy()]).to_list()
    if found.is_empty():
        return Decisions(found, unlabelled)
    actions = actions.filter(is_played[actions["event"].to_numpy()])
    decision = is_played.cumsum() - 1  # by event
    owners, (bodies, body_codes) = decision[actions["event"].to_numpy()], coded(actions["body"])
    names, codes = _arms(actions["head"], owners, bodies, body_codes)
    played = np.searchsorted(actions["row"].to_numpy(), found["row"].to_numpy())
    found = found.with_columns(arm=names[codes[played]])
    if with_context:
        features = file.as_json(actions["row"], bodies, body_codes)
        pairs = (quoted(names) + ":")[codes] + features[body_codes]
        context = file.as_json(shared["row"], shared["body"].fill_null(""))
        shared = shared.select("event", context=context)
        found = found.join(shared, "event", how="left", maintain_order="left")
        found = found.with_columns(candidates=bracketed(owners, pairs, len(found), "{}"))
    else:
        found = found.with_columns(among=bracketed(owners, quoted(names)[codes], len(found), "[]"))
    return Decisions(found.drop("event"), unlabelled)


def _split(lines: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
    """The shared lines, those of actions, and the first of each event."""
    heads, bodies = lines["line"].str.splitn("|", 2).struct.unnest()
    is_gap, is_shared = np.zeros((2, len(lines)), bool)
    at = ((heads != "") | bodies.is_null()).arg_true().to_numpy()
    is_gap[at] = lines["line"][at].str.contains(rf"^\s*$|{SAVE}").to_numpy()
    is_shared[at] = heads[at].str.contains(r"^\s*shared(\s|$)").to_numpy()
    lines = lines.select(row, head=heads, body=bodies, event=(is_gap | is_shared).cumsum())
    is_start = is_shared | (~is_gap & np.append(True, is_gap[:-1]))
    return lines.filter(is_shared), lines.filter(~(is_shared | is_gap)), lines.filter(is_start)


def _check_heads(file: _File, heads: pl.DataFrame) -> None:
    file.refuse(
        heads.filter(head.str.contains(r"^\s*(ccb|slates)\s"))["row"],
        "ccb and slates logs are not read, since they lack each action's chance of being in a slot",
    )
    file.refuse(
        heads.filter(body.is_null() | ~head.str.contains(_HEAD))["row"],
        "an action's line is [action:cost:probability] [tag]| features",
    )


def _played(file: _File, heads: pl.DataFrame) -> pl.DataFrame:
    heads = heads.filter(head.str.contains(":", literal=True))
    # With a space on each side, the label needs no group, which is far slower to extract.
    label = (" " + head + " ").str.extract(rf"\s{_LABEL}\s", 0).str.strip_chars()
    _, cost, chance = heads.select(label).to_series().str.splitn(":", 3).struct.unnest()
    heads = heads.with_columns(
        reward=0.0 - cost.cast(pl.Float64, strict=False),
        propensity=chance.cast(pl.Float64, strict=False),
    )
    is_bad = cost.is_not_null() & (heads["reward"] + heads["propensity"]).is_null()
    file.refuse(heads["row"].filter(is_bad), "a label is action:cost:probability, all numbers")
    is_played = heads["propensity"].fill_null(0) != 0
    played = heads.filter(is_played).select(row, event, "reward", "propensity")
    # A cost that has no chance beside it would make its decision look unlabelled.
    costs = heads.filter(~is_played).filter(head.str.contains(r"^\s*\d+:"))
    file.refuse(
        costs.join(played, "event", how="anti", maintain_order="left")["row"],
        "the action that was played needs a probability above 0",
    )
    file.refuse(
        played.filter(event.diff() == 0)["row"],
        "a decision has one label; is a blank line missing?",
    )
    return played


def _arms(
    heads: pl.Series, owners: Array, bodies: pl.Series, body_codes: Array
) -> tuple[pl.Series, Array]:
    """The first kind of name that tells a decision's actions apart. Their order may change."""

    def kinds() -> Iterator[tuple[pl.Series, Array]]:
        if (heads != "").all():
            distinct, codes = coded(heads)
            tags = distinct.str.extract(r"(?:^|\s)(?:'(\S+)\s*|([^\s:'][^\s:]*))$", 0)
            yield tags.str.strip_chars().str.strip_prefix("'").fill_null(""), codes
        words = ("|" + bodies).str.replace_all(r"\|\S*", " ")
        for text in words.str.replace_all(r"\S+:\S*", ""), words, bodies:
            yield text.str.extract_all(r"\S+").list.join(" "), body_codes

    for texts, codes in kinds():
        names, own = coded(texts)
        is_usable = len(names) <= _MAX_NAMES and (names != "").all()
        if is_usable and not has_repeats(owners * len(names) + own[codes]):
            return names, own[codes]
    places = np.arange(len(owners)) - np.searchsorted(owners, owners)
    return pl.Series(np.arange(places.max() + 1)).cast(pl.String), places
