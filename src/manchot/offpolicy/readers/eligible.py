"""The columns that say which arms each row could play, read many cells at a time."""

import json
import reprlib
from collections.abc import Collection, Sequence
from typing import NamedTuple, cast

import numpy as np
import polars as pl

from manchot.errors import InputError
from manchot.files import limits
from manchot.files.decision_logs.repeated_lists import REFERENCE, distinct_lists, lists_by_reference
from manchot.files.export import unmarked, unmarked_names
from manchot.files.labels import factorised, labels_of
from manchot.files.similar_names import spelled_as
from manchot.files.tables import Table
from manchot.offpolicy.arm_sets import ArmSets, Indices, batches, starts_of
from manchot.offpolicy.features import JSON_TEXT
from manchot.offpolicy.logged import NO_CODES, Codes, Descriptions
from manchot.offpolicy.readers.contexts import Restore, as_json, parsed

_CHARACTERS_AT_ONCE, _FEW_LISTS = 1 << 22, 10_000
_ARM = rf"(?:{JSON_TEXT}|-?\d+)"
_PLAIN_ARM = r'(?:"[^"\\,]*"|-?\d+)'
_CANDIDATE = rf'{JSON_TEXT}\s*:\s*(?:null|\{{(?:{JSON_TEXT}|[^{{}}"])*\}})'
_LIST = rf"^\s*\[\s*(?:{_ARM}\s*(?:,\s*{_ARM}\s*)*)?\]\s*$"
_OBJECT = rf"^\s*\{{\s*(?:{_CANDIDATE}\s*(?:,\s*{_CANDIDATE}\s*)*)?\}}\s*$"


class _Lists(NamedTuple):
    """A column's distinct lists. A word is an arm, or a candidate with its features."""

    codes: Codes  # by row
    is_blank: np.ndarray  # by list
    lengths: Indices
    words: Indices  # end to end
    arms: list[str]  # by word
    features: list[str]  # by word, for candidates

    def row_of(self, code: int) -> int:
        return int(np.argmax(self.codes == code))

    def row_with(self, word: int) -> int:
        entry = np.argmax(self.words == word)
        return self.row_of(int(np.searchsorted(starts_of(self.lengths), entry, "right")) - 1)


class Eligible(NamedTuple):
    names: list[str]  # the logged arms, and then those that were only listed
    sets: ArmSets
    set_of_row: Codes
    descriptions: Descriptions
    last_active: list[str] | None


def _written_out(table: Table, whole: Table, column: str) -> tuple[pl.Series, Codes]:
    """The distinct cells, each reference replaced by its list, which a pending row may hold."""
    cells = table.cells(column)
    if cells.dtype == pl.Struct:  # one struct for all rows: a candidate that is null is not there
        rows = (row and {k: v for k, v in row.items() if v is not None} for row in cells)
        cells = pl.Series([row and json.dumps(row, default=str) for row in rows], dtype=pl.String)
    elif cells.dtype.is_nested():
        cells = cells.to_frame("list").to_struct().struct.json_encode()
        cells = cells.str.strip_prefix('{"list":').str.strip_suffix("}")
    texts, codes = as_json(cells).fill_null(""), np.arange(len(cells), dtype=np.uint32)
    # Where most lists are distinct, finding the repeats costs more than it saves.
    if column == "active" or cast(int, texts.approx_n_unique()) < max(len(texts) / 2, _FEW_LISTS):
        texts, codes = distinct_lists(texts, column)
    if not (is_reference := texts.str.starts_with(REFERENCE)).any():
        return texts, codes
    lists = lists_by_reference(whole.cells(column))
    for code in is_reference.arg_true():
        if texts[code].strip() not in lists:
            raise table.error(
                int(np.argmax(codes == code)),
                column,
                f"{texts[code]!r:.40} stands for a list of arms in another row, which has been"
                " deleted or changed; keep the rows that hold a list, or filter a Parquet export"
                " instead",
            )
    texts, merged = factorised(texts.str.strip_chars().replace(lists))
    return texts, merged[codes]


def _split(texts: pl.Series, word: str) -> pl.Series:
    """Lists as programs write them are cut at their commas, which is three times as quick."""
    for comma in (",", ", ") if word == _ARM else ():
        if texts.str.contains(rf"^\[{_PLAIN_ARM}(?:{comma}{_PLAIN_ARM})*\]$").all():
            return texts.str.strip_prefix("[").str.strip_suffix("]").str.split(comma)
    return texts.str.extract_all(word)


def _places_of(words: pl.Series, places: dict[str, int]) -> Codes:
    """New words are added. Soon there are none, and one look-up is enough."""
    if 0 < len(places) < len(words) // 10:
        known = words.cast(pl.Enum(list(places)), strict=False).to_physical()
        if not known.has_nulls():
            return known.to_numpy().astype(np.uint32)
    distinct, own = factorised(words)
    found = [places.setdefault(each, len(places)) for each in distinct.to_list()]
    return np.array(found, np.uint32)[own]


def _lists_in(
    table: Table, whole: Table, column: str, are_candidates: bool, restore: Restore
) -> _Lists:
    texts, codes = _written_out(table, whole, column)
    shape, word = (_OBJECT, _CANDIDATE) if are_candidates else (_LIST, _ARM)
    example = 'object of arms, such as {"a": {"price": 3}}' if are_candidates else ""
    example = example or 'list of arms, such as ["a", "b"]'
    is_blank = texts.str.contains(r"^\s*(null\s*)?$")
    if not (is_sound := is_blank | texts.str.contains(shape)).all():
        at = int(np.argmin(is_sound.to_numpy()[codes]))
        problem = f"{reprlib.repr(parsed(texts[int(codes[at])], str))} is not a JSON {example}"
        raise table.error(at, column, problem)
    places: dict[str, int] = {}
    lengths, words = [], []
    for some in batches(texts.str.len_bytes().to_numpy(), _CHARACTERS_AT_ONCE):
        found = _split(texts[some].filter(~is_blank[some]), word)
        lengths.append(np.zeros(some.stop - some.start, np.int64))
        lengths[-1][~is_blank[some].to_numpy()] = found.list.len().to_numpy()
        if lengths[-1].any():
            words.append(_places_of(found.explode().drop_nulls(), places))
    sizes, joined = np.concatenate(lengths), np.concatenate([NO_CODES, *words])
    lists = _Lists(codes, is_blank.to_numpy(), sizes, joined, [], [])
    decoder = json.JSONDecoder()
    for place, text in enumerate(map(restore, places)):
        try:
            arm, end = decoder.raw_decode(text)
        except ValueError:
            problem = f"{text!r:.60} does not belong in a JSON {example}"
            raise table.error(lists.row_with(place), column, problem) from None
        lists.arms.append(str(arm))
        if are_candidates:
            lists.features.append(text[end:].lstrip(": \t\r\n"))
    return lists


def _labelled(table: Table, column: str, lists: _Lists, names: list[str]) -> _Lists:
    """With its arms spelt as in the column of arms."""
    spellings = list(dict.fromkeys(lists.arms))
    label = dict(zip(spellings, labels_of(spellings), strict=True))
    if len(set(label.values())) < len(label):
        sizes = [
            ArmSets.of(lists.lengths, factorised(pl.Series(arms))[1][lists.words]).sizes
            for arms in (lists.arms, [label[arm] for arm in lists.arms])
        ]
        if (differ := sizes[0] != sizes[1]).any():
            problem = "two of its arms differ only in their spaces or in how accents are encoded"
            raise table.error(lists.row_of(int(differ.argmax())), column, problem)
    if table.reading.similar_names == "join" and not table.has_exact_names:
        label = dict(zip(label, spelled_as(names, list(label.values())), strict=True))
    return lists._replace(arms=[label[arm] for arm in lists.arms])


def _exported_names(table: Table, names: list[str], listed: Collection[str]) -> list[str]:
    """Older exports did not mark a name that already began with an apostrophe."""
    restored = unmarked_names(names, listed)
    for name, plain in zip(names, restored, strict=True):
        if name != plain and name in listed and name not in restored:
            raise InputError(
                f"{table.name}: the rows of arms {plain!r:.60} and {name!r:.60} cannot be told"
                " apart; export the log again, as Parquet"
            )
    return restored


def _as_sets(lists: _Lists, arm_of_word: Codes, count: int) -> tuple[ArmSets, Codes]:
    """Blank cells share one set, of all `count` arms."""
    lengths, arms, codes = lists.lengths, arm_of_word[lists.words], lists.codes
    items = lists.words + count if lists.features else None
    if lists.is_blank.any():
        every, kept = np.arange(count, dtype=np.uint32), ~lists.is_blank
        codes = np.where(kept, kept.cumsum() - 1, kept.sum()).astype(np.uint32)[codes]
        lengths, arms = np.append(lengths[kept], count), np.append(arms, every)
        items = None if items is None else np.append(items, every)
    return ArmSets.of(lengths, arms, items), codes


def _blanked(lists: _Lists, rows: np.ndarray) -> _Lists:
    """With a blank, which allows every arm, on these rows."""
    return lists._replace(
        codes=np.where(rows, np.uint32(len(lists.lengths)), lists.codes),
        is_blank=np.append(lists.is_blank, True),
        lengths=np.append(lists.lengths, 0),
    )


def read_eligible(
    table: Table,
    whole: Table,
    columns: Sequence[str],
    candidates: str | None,
    logged: tuple[list[str], Codes],
    restore: Restore,
) -> Eligible:
    """Each row's set has the arms that all of `columns` and `candidates` allow.

    `table` has the settled rows of `whole`. Candidates need not have been added, so an export's
    `active` does not limit them.
    """
    (names, arms), read = logged, {}
    for column in filter(None, [*columns, candidates]):
        if table.cells(column).null_count() < len(table):
            lists = _lists_in(table, whole, column, column == candidates, restore)
            if not lists.is_blank.all():
                read[column] = _labelled(table, column, lists, names)
    listed = {arm: None for lists in read.values() for arm in lists.arms}
    if restore is unmarked:
        names = _exported_names(table, names, listed)
    places = {name: place for place, name in enumerate(dict.fromkeys([*names, *listed]))}
    found = Eligible(list(places), ArmSets.of_all(len(places)), NO_CODES, Descriptions(), None)
    for column, lists in read.items():
        arm_of_word = np.array([places[arm] for arm in lists.arms], np.uint32)
        sets, codes = _as_sets(lists, arm_of_word, len(places))
        if column == "active":
            last = sets.arms[sets.entries(codes[-1])]
            found = found._replace(last_active=[found.names[arm] for arm in last])
            if brought := read.get(candidates or ""):
                unlimited = _blanked(lists, ~brought.is_blank[brought.codes])
                sets, codes = _as_sets(unlimited, arm_of_word, len(places))
        if (lacks := sets.find(codes, arms) < 0).any():
            at = int(lacks.argmax())
            raise table.error(at, column, f"it lacks the logged arm, {names[arms[at]]!r}")
        if lists.features:
            found = found._replace(descriptions=Descriptions({}, arm_of_word, lists.features))
        if len(found.set_of_row):
            keys = pl.Series(found.set_of_row.astype(np.int64) * len(sets) + codes)
            pairs, codes = factorised(keys)
            earlier, own = np.divmod(pairs.cast(pl.Int64).to_numpy(), len(sets))
            mean = np.minimum(found.sets.sizes[earlier], sets.sizes[own]).mean()
            limits.check_cells(f"{table.name}, as lists of arms,", len(pairs), int(mean))
            sets = found.sets.shared_with(sets, earlier, own)
        found = found._replace(sets=sets, set_of_row=codes)
    return found
