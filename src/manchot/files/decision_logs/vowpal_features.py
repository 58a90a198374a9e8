"""Vowpal Wabbit's features as JSON. The text is namespace[:scale] name[:value] … | namespace …"""

from typing import NamedTuple

import numpy as np
import polars as pl

from manchot.files.decision_logs.vowpal_lines import (
    Array,
    bracketed,
    coded,
    has_repeats,
    in_batches,
    quoted,
    words_of,
)


class _Features(NamedTuple):
    """Each once in its text, with the sum of its values there."""

    keys: pl.Series  # the distinct ones: namespace.name
    owners: Array
    codes: Array
    numbers: Array
    is_plain: Array  # it had neither a value nor a scale
    is_bad: Array  # by text: it has a value or a scale that is no number


def as_numbers(texts: pl.Series) -> pl.Series:
    """Every feature is a number. Null for a text that cannot be read."""

    def convert(batch: pl.Series) -> pl.Series:
        found = _features(batch, numbers_the_nameless=False)
        values = pl.Series(found.numbers).cast(pl.String)
        if np.isinf(found.numbers).any():
            values = values.str.replace("inf", "Infinity")
        return _objects(found, (quoted(found.keys) + ":")[found.codes] + values, found.is_bad)

    return pl.concat(in_batches(convert, texts))


def with_categories(texts: pl.Series) -> pl.Series:
    """`topic=sport` is a category, and a bare word is true. Null for a text that cannot be read."""

    def convert(batch: pl.Series) -> pl.Series:
        found = keys, owners, codes, numbers, is_plain, is_bad = _features(batch, True)
        is_bad[owners[~np.isfinite(numbers)]] = True
        field, category = keys.str.splitn("=", 2).struct.unnest()
        is_plain = is_plain & (numbers == 1)
        is_category = is_plain & category.is_not_null().to_numpy()[codes]
        if has_repeats(in_text := owners * len(keys) + coded(field)[1][codes]):
            is_category &= pl.Series(in_text).is_unique().to_numpy()
        named = quoted(keys) + ":"
        forms = pl.concat([named, named + "true", quoted(field) + ":" + quoted(category)])
        values = pl.Series(np.where(is_plain, np.nan, numbers), nan_to_null=True).cast(pl.String)
        form = is_plain.astype(int) + is_category
        return _objects(found, forms[codes + len(keys) * form] + values.fill_null(""), is_bad)

    return pl.concat(in_batches(convert, texts))


def _objects(found: _Features, pairs: pl.Series, is_bad: Array) -> pl.Series:
    objects = bracketed(found.owners, pairs, len(is_bad), "{}").fill_null("{}")
    return objects.set(pl.Series(is_bad), None) if is_bad.any() else objects


def _features(texts: pl.Series, numbers_the_nameless: bool) -> _Features:
    """Features that are only a value, as in ":0.5", may be told apart by their order."""
    if texts.str.contains(r"(^|[^ ])\|").any():
        texts = texts.str.replace_all("|", " |", literal=True)
    owners, (words, values) = words_of("|" + texts, 2)
    names, name = coded(words)
    given = values.cast(pl.Float64, strict=False)
    is_unread = (given.is_null() & (values != "")).fill_null(False).to_numpy()
    numbers = given.fill_null(1.0).to_numpy()
    is_space = names.str.starts_with("|").to_numpy()[name]
    at = np.flatnonzero(~is_space)
    space = np.flatnonzero(is_space)[is_space.cumsum()[at] - 1]
    is_bad = np.zeros(len(texts), bool)
    is_bad[owners[at[is_unread[at] | is_unread[space]]]] = True
    is_plain = values.is_null().to_numpy()[at] & (numbers[space] == 1)
    with np.errstate(all="ignore"):
        numbers = numbers[at] * numbers[space] + 0.0
    owners, own, space = owners[at], name[at], name[space]
    if numbers_the_nameless and (is_nameless := (names == "").to_numpy()[own]).any():
        places = pl.DataFrame({"key": owners * len(names) + space})
        order = places.select(pl.int_range(pl.len()).over("key")).to_series().to_numpy()
        own = np.where(is_nameless, len(names) + order, own)
        names = pl.concat([names, pl.Series(np.arange(order.max() + 1)).cast(pl.String)])
    pairs, codes = coded(pl.Series(space * len(names) + own))
    prefix = names[pairs // len(names)].str.slice(1)
    keys, merged = coded((prefix + ".").set(prefix == "", "") + names[pairs % len(names)])
    codes = merged[codes]
    if has_repeats(in_text := owners * len(keys) + codes):
        distinct, group = coded(pl.Series(in_text))
        owners, codes = np.divmod(distinct.to_numpy(), len(keys))
        numbers, is_plain = np.bincount(group, numbers), np.bincount(group, ~is_plain) == 0
    return _Features(keys, owners, codes, numbers, is_plain, is_bad)
