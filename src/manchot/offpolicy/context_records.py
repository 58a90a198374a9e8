"""A log's contexts as the shared model's records, made many at a time."""

import itertools
from collections.abc import Iterator

import numpy as np

from manchot.catalogue.records import FIELDS, SIZE, VALUES, WORD, context_record
from manchot.context import MAX_FIELDS
from manchot.live.catalogue import encoded_context
from manchot.offpolicy.arm_sets import spread, starts_of
from manchot.offpolicy.logged_contexts import UNREAD, LoggedContexts

_EMPTY = np.frombuffer(context_record({}))
_FIELD_WORDS = VALUES + 1  # of a number or a category


def context_records(contexts: LoggedContexts) -> Iterator[bytes]:
    """Each kind of cell is encoded once, and a row's numbers are then written into its copy."""
    for rows in contexts.batches():
        starts, stops, kind, value, kinds = contexts.cells(rows)
        owners, at = spread(np.column_stack([starts, stops]).ravel(), 2 * np.arange(len(starts)))
        is_unread = np.bincount(owners, kind[at] == UNREAD, len(starts)) > 0
        is_unread |= stops - starts > MAX_FIELDS
        fields, is_there = np.zeros((len(kinds), _FIELD_WORDS)), np.zeros(len(kinds), bool)
        for place, (name, example) in enumerate(kinds):
            if example is not None:
                fields[place] = np.frombuffer(context_record({name: example}))[len(_EMPTY) :]
                is_there[place] = True
        owners, at = owners[is_there[kind[at]]], at[is_there[kind[at]]]
        ranks = {name: rank for rank, name in enumerate(sorted({name for name, _ in kinds}))}
        by_name = np.array([ranks[name] for name, _ in kinds])[kind[at]]
        at = at[np.argsort(owners * len(ranks) + by_name, kind="stable")]
        cells = fields[kind[at]]
        cells[:, VALUES] = np.where(np.isnan(value[at]), cells[:, VALUES], value[at])
        counts, heads = (
            np.bincount(owners, minlength=len(starts)),
            np.tile(_EMPTY, (len(starts), 1)),
        )
        heads[:, SIZE] += counts * _FIELD_WORDS
        heads[:, FIELDS] = counts
        body, edges = cells.tobytes(), (starts_of(counts) * _FIELD_WORDS * WORD).tolist()
        parts = heads.view(f"V{_EMPTY.nbytes}").ravel().tolist(), itertools.pairwise(edges)
        for row, (head, (start, stop), alone) in enumerate(
            zip(*parts, is_unread.tolist(), strict=True), rows.start
        ):
            yield encoded_context(contexts.at(row)) if alone else head + body[start:stop]
