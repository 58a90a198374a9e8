"""Rows that total other rows. docs/reference/files.md has the rule as a table.

A row is left out only where both its label and its figures say that it is a total. Either alone
proves nothing: an arm may be called Total, and a control with half the traffic may match the sums
of the other arms.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from manchot._jit.compilation import Floats
from manchot.errors import InputError, Option
from manchot.files import total_words
from manchot.files.labels import factorised
from manchot.files.notes import listed_rows
from manchot.files.row_sums import Flags, RowSums
from manchot.files.tables import Table

_MAX_ROWS_SEARCHED = 100_000  # a longer table is searched if a row at either end is suspect
_ROWS_AT_AN_END = 10
_MAX_SUBTOTALS_OF_A_NAME = 1_000
_MAX_COLUMNS_COMPARED = 8


class _Labels(NamedTuple):
    """What each row's text says of it."""

    text: pl.Series  # the cell that calls the row a total, or else its name
    is_total: Flags
    is_unnamed: Flags

    def match(self, pattern: str) -> Flags:
        return self.text.str.contains(pattern).to_numpy()


def without_totals_of_arms(
    table: Table,
    arm: str | None,
    counts: Sequence[str],
    *,
    group: str | None = None,
    mean: str | None = None,
    arms_repeat: bool = False,
) -> Table:
    """For a table with one row per arm. `counts` add up in a total, and `mean` is averaged.

    If `arms_repeat`, each `group` is a period that has the same arms again.
    """
    labels = _labels(table, [column for column in (arm, group) if column])
    aside = labels.is_total | labels.is_unnamed
    values = np.column_stack([_figures(table, column, aside, whole=True) for column in counts])
    means = _figures(table, mean, aside) if mean else None
    sums = RowSums(values, aside, means)
    groups = factorised(table.cells(group))[1] if group else None
    is_sum = sums.find(~aside, groups)
    if arms_repeat and arm and groups is not None:
        is_sum |= sums.find(np.zeros_like(aside), factorised(table.cells(arm))[1])
        is_sum = _sums_among_periods(labels, values, groups, is_sum)
    is_sum_or_more = is_sum | sums.cover_the_rest(is_sum)

    # Beside a "Total: Campaigns" that adds up, "Total: Search" is a total whatever its figures.
    prefixes = labels.text.str.extract(r"^([^:：]+)[:：]")
    is_alike = prefixes.is_in(prefixes.filter(is_sum).implode()).fill_null(False).to_numpy()
    is_alike = is_alike & (labels.is_total | is_sum_or_more)
    settled = is_sum & (aside | labels.match(total_words.ALL))
    settled |= labels.is_total & (labels.is_unnamed | is_alike)
    if arms_repeat and group:
        has_no_period = _as_text(table.cells(group)).str.contains(total_words.NO_NAME)
        settled |= labels.is_total & has_no_period.to_numpy()
    settled |= labels.match(total_words.WIDER_TOTAL) & is_sum_or_more
    doubtful = is_sum | is_alike | labels.is_total
    is_suspect = aside | labels.match(f"{total_words.BEFORE_OR_AFTER}|{total_words.ALL}")
    doubtful |= is_suspect & (is_sum_or_more | _outweighs(values, ~is_suspect))
    doubtful |= sums.are_averages(labels.match(total_words.AVERAGE), is_sum)
    return _resolve(table, labels, settled, doubtful & ~settled)


def _outweighs(values: Floats, others: Flags) -> Flags:
    """Whether a row is larger than each of the others, as a total that counts a user once is."""
    if others.sum() < 2:
        return np.zeros(len(values), bool)
    largest = np.nan_to_num(values[others]).max(axis=0)
    return np.asarray((values[:, 0] > largest[0]) & (values >= largest).all(axis=1))


def _sums_among_periods(
    labels: _Labels, values: Floats, periods: NDArray[np.uint32], is_sum: Flags
) -> Flags:
    """Over many periods, an arm now and then matches the others' sum. A subtotal mostly does."""
    names = factorised(labels.text)[1]
    is_usual = (np.bincount(names, is_sum) > np.bincount(names) / 2)[names]
    is_suspect = is_usual | labels.is_total | labels.is_unnamed
    # `RowSums` wants two terms, but a period in which one arm ran has its subtotal too.
    known = np.nan_to_num(values)
    sums = np.column_stack([np.bincount(periods, column * ~is_suspect) for column in known.T])
    found: Flags = is_suspect & (is_sum | (known == sums[periods]).all(axis=1))
    return found


def without_totals_of_records(
    table: Table, arm: str | None, figures: Sequence[str] | None = None
) -> Table:
    """For a table with a row per visitor, patient or round.

    Where the caller knows which `figures` would add up, they can give away a total that no known
    word marks.
    """
    if table.has_exact_names or len(table) < 2:
        return table
    names = [arm] if arm else []
    labels = _labels_of_records(table, names)
    if figures is None and not labels.is_total.any():
        return table
    is_open, codes = np.zeros(len(table), bool), np.zeros(0, np.uint32)
    if figures and arm:
        codes = factorised(table.cells(arm))[1]
        is_open = (np.bincount(codes) <= min(_MAX_SUBTOTALS_OF_A_NAME, len(table) // 3))[codes]
    elif figures:
        is_open[[0, -1]] = True
    aside = labels.is_total | labels.is_unnamed
    if not (aside | is_open).any():
        return table
    is_sum = np.zeros(len(table), bool)
    compared = figures or [column for column in table.columns() if column != arm]
    columns = [_figures(table, column, aside) for column in compared[:_MAX_COLUMNS_COMPARED]]
    if columns := [values for values in columns if not np.isnan(values[~aside]).all()]:
        is_sum = RowSums(np.column_stack(columns), aside).find(is_open & ~aside, in_runs=bool(arm))

    # A name with a row that is no sum is an arm's, such as Total. Its other rows match by chance.
    is_repeated = np.zeros(len(table), bool)
    if (rows := np.flatnonzero(aside | is_open if arm else aside)).size:
        own = factorised(labels.text.gather(rows))[1]
        is_sum[rows] &= (np.bincount(own, ~is_sum[rows]) == 0)[own]
        is_repeated[rows] = (np.bincount(own) > 1)[own]
    is_unnamed = labels.is_unnamed if arm else _lacks_caption(table)
    settled = is_sum & (labels.is_total | is_unnamed) | (labels.is_total & labels.is_unnamed)
    doubtful = is_sum | (labels.is_total & ~is_repeated)
    return _resolve(table, labels, settled, doubtful & ~settled)


def _labels_of_records(table: Table, names: list[str]) -> _Labels:
    if len(table) > _MAX_ROWS_SEARCHED:
        ends = np.r_[:_ROWS_AT_AN_END, len(table) - _ROWS_AT_AN_END : len(table)]
        found = _labels(table.take(ends), names, averages=True)
        if not (found.is_total | found.is_unnamed).any():
            nowhere = np.zeros(len(table), bool)
            text = table.cells(names[0]) if names else pl.repeat("", len(table), eager=True)
            return _Labels(text, nowhere, nowhere)
    return _labels(table, names, averages=True)


def _labels(table: Table, names: Sequence[str], *, averages: bool = False) -> _Labels:
    named = [table.cells(column) for column in names]
    named = [_as_text(cells) for cells in named if not cells.dtype.is_nested()]
    text = named[0] if named else pl.repeat("", len(table), eager=True)
    is_total, is_unnamed = np.zeros((2, len(table)), bool)
    pattern = f"{total_words.TOTAL}|{total_words.AVERAGE}" if averages else total_words.TOTAL
    captions = [_as_text(cells) for cells in table.captions]
    for cells in [*named, *(each for each in captions if not each.equals(text))]:
        distinct = cells.unique()  # few, as a rule, and none of them suspect
        if named and cells is named[0] and distinct.str.contains(total_words.NO_NAME).any():
            is_unnamed |= cells.str.contains(total_words.NO_NAME).to_numpy()
        if not distinct.str.contains(f"{pattern}|{total_words.BEFORE_OR_AFTER}").any():
            continue
        found = cells.str.contains(pattern) | _are_subtotals(cells)
        if found.any() and not found.all():  # "Segment: Total" on every row marks none of them
            text = cells.zip_with(found, text)
            is_total |= found.to_numpy()
    return _Labels(text, is_total, is_unnamed)


def _as_text(cells: pl.Series) -> pl.Series:
    try:
        return cells.cast(pl.String).fill_null("")
    except pl.exceptions.PolarsError:  # which reading the column explains
        return pl.repeat("?", len(cells), eager=True)


def _are_subtotals(cells: pl.Series) -> pl.Series:
    """Such as "North Total" in a column that has "North"."""
    has_word = cells.str.contains(total_words.BEFORE_OR_AFTER)
    if not has_word.any():
        return has_word
    rest = cells.str.replace(total_words.BEFORE_OR_AFTER, "")
    return has_word & rest.is_in(cells.unique().implode())


def _lacks_caption(table: Table) -> Flags:
    """The one row that has nothing in a first column of dates or round numbers."""
    for cells in table.captions[:1]:
        if (is_blank := _as_text(cells).str.contains(total_words.NO_NAME)).sum() == 1:
            return is_blank.to_numpy()
    return np.zeros(len(table), bool)


def _figures(table: Table, column: str, aside: Flags, *, whole: bool = False) -> Floats:
    """NaN where there is no number. Faults are reported later, in the rows that stay."""
    values = np.full(len(table), np.nan)
    try:
        filled = table.text_or_missing(column, ()).str.contains(r"\d|(?i)^(y|yes|n|no|true|false)$")
    except InputError:
        return values
    is_filled = filled.fill_null(False).to_numpy()
    for rows in is_filled, is_filled & ~aside:
        part = table.where(rows)
        for read in (part.counts, part.numbers)[not whole :] if rows.any() else ():
            try:
                values[rows] = read(column)
            except InputError:
                continue
            return values
    return values


def _resolve(table: Table, labels: _Labels, settled: Flags, doubtful: Flags) -> Table:
    def described(rows: NDArray[np.intp]) -> str:
        names = (str(labels.text[int(row)] or "").strip() for row in rows[:10])
        numbers = table.row_numbers.gather(rows[:10])
        shown = [
            f"{number} ({name!r:.60})" if name else str(number)
            for number, name in zip(numbers, names, strict=True)
        ]
        return listed_rows(shown, len(rows))

    if (rows := np.flatnonzero(doubtful)).size and table.reading.totals is None:
        raise InputError(
            f"{described(rows)} may be a total of other rows, but label and figures"
            " do not both say so; give ",
            Option("totals", "drop"),
            " to leave it out, or ",
            Option("totals", "keep"),
            " if it is data",
            file=table.name,
        )
    dropped = settled | doubtful if table.reading.totals == "drop" else settled
    if not dropped.any():
        return table
    if dropped.all():
        raise InputError(f"{table.name} has no rows but totals")
    rows = np.flatnonzero(dropped)
    table.note(f"left out {described(rows)} as {'totals' if rows.size > 1 else 'a total'}")
    return table.where(~dropped)
