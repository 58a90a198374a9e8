"""Vowpal Wabbit's `--cb` text: [evaluated action] action[:cost[:probability]] … | features."""

from typing import NamedTuple

import numpy as np
import polars as pl

from manchot.errors import InputError
from manchot.files.decision_logs.vowpal_features import as_numbers
from manchot.files.decision_logs.vowpal_lines import (
    SAVE,
    Array,
    Decisions,
    bracketed,
    has_repeats,
    words_of,
)

_LOGGED = r"\d+:[^\s:]+:[^\s:]+"
line, head = pl.col("line"), pl.col("head")


class _LabelWords(NamedTuple):
    # By word:
    owners: Array
    actions: Array
    is_logged: Array
    costs: Array
    chances: Array
    # By line:
    has_label: Array
    is_bad: Array


def read_decisions(name: str, lines: pl.DataFrame, with_context: bool) -> Decisions:
    lines = lines.filter(line.str.contains(r"\S") & ~line.str.contains(SAVE))
    heads, bodies = lines["line"].str.splitn("|", 2).struct.unnest()
    labels = _labels(heads)
    is_bad, has_label = labels.is_bad | bodies.is_null().to_numpy(), labels.has_label
    found = {"row": lines["row"].filter(has_label)}
    if with_context:
        found["context"] = as_numbers(bodies.filter(has_label).fill_null(""))
        is_bad[has_label] |= found["context"].is_null().to_numpy()
    if is_bad.any():
        row, text = lines.row(int(is_bad.argmax()))
        raise InputError(
            "a Vowpal Wabbit line is action:cost:probability | features, with a"
            f" probability for one numbered action; got {text[:60]!r}",
            file=name,
            row=row,
        )
    owners, actions, is_logged, costs, chances = (
        each[has_label[labels.owners]] for each in labels[:5]
    )
    frame = pl.DataFrame(found).with_columns(
        arm=pl.Series(actions[is_logged]).cast(pl.String),
        reward=0.0 - costs[is_logged],
        propensity=chances[is_logged],
    )
    frame = frame.with_columns(**_offers(owners, actions, is_logged))
    return Decisions(frame, lines["row"].filter(~has_label).to_list())


def _without_tags(heads: pl.Series) -> pl.Series:
    """A tag starts with an apostrophe, or touches the bar. So may the logged action."""
    if not heads.str.contains(r"'|\S$").any():
        return heads
    bare = head.str.replace(r"(^|\s)'\S*\s*$|\S+$", "")
    is_label = head.str.contains(rf"(^|\s){_LOGGED}$") & ~bare.str.contains(rf"(^|\s){_LOGGED}\s")
    return heads.to_frame("head").select(pl.when(is_label).then(head).otherwise(bare)).to_series()


def _labels(heads: pl.Series) -> _LabelWords:
    """The logged action is the one with a probability. The others were only on offer."""
    owners, (action, cost, chance, rest) = words_of(_without_tags(heads), 4)

    def count(flags: pl.Series | Array) -> Array:
        return np.bincount(owners[np.asarray(flags)], minlength=len(heads))

    actions = action.cast(pl.Int64, strict=False)
    costs, chances = (part.cast(pl.Float64, strict=False) for part in (cost, chance))
    has_label, is_full = count(cost.is_not_null()) > 0, chance.is_not_null().to_numpy()
    is_logged = is_full & ((count(is_full) == 1)[owners] | chances.ne_missing(0).to_numpy())
    is_unread = is_logged & (costs.is_null() | chances.is_null() | rest.is_not_null()).to_numpy()
    numbers = actions.fill_null(0).to_numpy()
    is_bad = has_label & ((count(is_logged) != 1) | (count(is_unread | (numbers < 0)) > 0))
    is_bad |= count(actions.is_null()) > 0
    by_word = owners, numbers, is_logged, costs.to_numpy(), chances.to_numpy()
    return _LabelWords(*by_word, has_label, is_bad)


def _offers(owners: Array, actions: Array, is_logged: Array) -> dict[str, pl.Series]:
    """`among`, and under `--eval` whether the evaluated action is the logged one.

    Nothing marks `--eval`, but a list of the actions on offer would not name one twice.
    """
    if is_logged.all():
        return {}
    is_first, found = np.diff(owners, prepend=-1) > 0, {}
    owners, (distinct, codes) = is_first.cumsum() - 1, np.unique(actions, return_inverse=True)
    keys = owners * len(distinct) + codes
    if has_repeats(keys) and not (is_first & is_logged).any() and not has_repeats(keys[~is_first]):
        found["eval"] = pl.Series(actions[is_first] == actions[is_logged]).cast(pl.Float64)
        owners, keys = owners[~is_first], keys[~is_first]
    sizes = np.bincount(owners)
    owners, codes = np.divmod(
        pl.Series(keys[sizes[owners] > 1]).sort().unique(maintain_order=True).to_numpy(),
        len(distinct),
    )
    names = pl.Series(distinct).cast(pl.String)[codes]
    return found | {"among": bracketed(owners, names, len(sizes), "[]")}
