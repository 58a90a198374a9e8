"""The shared model as Python calls it. `Bandit`, `simulate` and a store all go through here."""

import functools
import math
import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from manchot._jit.calls import entry_point
from manchot._jit.compilation import Floats
from manchot._jit.pointers import aligned_zeros
from manchot._jit.signatures import pointer_type, signature
from manchot.catalogue import learning, pages
from manchot.catalogue.crosses import CROSS_SLOTS, CROSS_WORDS
from manchot.catalogue.items import Candidates, Name
from manchot.catalogue.pages import MAX_SIZE, Exploration, new_plan
from manchot.catalogue.recent_plans import RecentPlans
from manchot.catalogue.records import MAX_RECORD, context_record, item_record, page_record, slots_of
from manchot.catalogue.scores import VALUES_WORDS
from manchot.catalogue.table import KEYS, ROWS, WIDTH
from manchot.catalogue.weights import STEP_WIDTH, STEPS, TOTALS, ModelState
from manchot.errors import InputError

RANDOM_PAGES, _RANDOM_PAGES_TO_LEARN = 0.01, 0.1
_ROTATED_PAGES = 0.1  # they tell positions from items, and give each item a chance at each
_SHARPEN = 0.45  # draws this much narrower than the beliefs earn more in a short life
_MAGIC = b"manchot catalogue 1\n"
_STORED = np.dtype([("number", "<u4"), ("key", "<f8"), ("row", "<f8", WIDTH)])
_LARGEST = 1e250  # in a snapshot; a scale's squares are the largest values that it can hold


def usual_random_share(goal: str) -> float:
    return _RANDOM_PAGES_TO_LEARN if goal == "learn" else RANDOM_PAGES


class RankedPage(NamedTuple):
    """One page, by position."""

    names: list[Name]
    chances: list[float]  # of that item being at that position
    page: bytes  # what `learn` needs to know of it


class SharedModel:
    """It is not thread-safe, and it trusts its input.

    Only `learn` changes it, and the same calls in the same order give the same model. It knows
    nothing of which items are on offer.
    """

    def __init__(self, top: float = 1.0, goal: str = "earn", random: float | None = None) -> None:
        """`top` is the largest reward, or 0 if there is none. `random` is the floor, in all."""
        self._top = float(top)
        self.explore(goal, random)
        self._state, self._plan = _new_state(), new_plan(1)
        self._rank, self._fill_chances, self._learn, self._start_from = _entries()
        self._last, self._plans = (0, 0), RecentPlans()

    def explore(self, goal: str, random: float | None = None) -> None:
        """How the pages that follow are drawn."""
        sharpen = 1.0 if goal == "learn" else _SHARPEN
        random = usual_random_share(goal) if random is None else random
        self._exploration = Exploration(float(random), _ROTATED_PAGES, sharpen, self._top)

    def rank(self, size: int, context: bytes, candidates: Candidates, seed: int) -> RankedPage:
        """A page for a `context_record`. Each page needs a `seed` of its own, below 2⁶³."""
        names, records, starts = candidates
        if not 1 <= size <= (most := min(len(names), MAX_SIZE)):
            limit = "the limit" if most == MAX_SIZE else "the number of arms on offer"
            raise InputError(f"should be from 1 to {most}, {limit}; got {size}", field="size")
        plan, is_planned = self._plans.find(candidates, (size, self._exploration), context)
        self._plan, self._last, seen = plan, (len(names), size), np.frombuffer(context)
        given = seen, records, starts, *self._last, seed, is_planned
        self._rank(self._state, plan, self._exploration, *given)
        self._plans.keep(context, len(names))
        chosen = plan.chosen[:size].tolist()
        return RankedPage(
            [names[candidate] for candidate in chosen],
            plan.chances[:size].tolist(),
            page_record(context, [candidates.record(candidate) for candidate in chosen]),
        )

    def chances(self) -> Floats:
        """Of the last `rank`: every candidate's chance, as [position, candidate]."""
        chances = np.empty(self._last[::-1])
        self._fill_chances(self._plan, self._exploration, *self._last, chances.reshape(-1))
        return chances

    def attention(self) -> list[float]:
        """Of the last `rank`: the attention that each position gets, relative to the first."""
        scores = self._plan.attention[: self._last[1]].tolist()
        return [math.exp(each - scores[0]) for each in scores]

    def attention_at(self, size: int) -> list[float]:
        """`attention` on a page of this size, whatever is on offer. It counts as a `rank`."""
        blanks = Candidates.of({name: item_record(name, {}) for name in range(size)})
        self.rank(size, context_record({}), blanks, 0)
        return self.attention()

    def learn(self, period: Sequence[bytes], showing: int, reward: float, was: float = 0) -> None:
        """A showing has now paid `reward` in all, and not `was`.

        `period` is the pages around it, whose showings count from 0: see `periods`. Rewards are 0
        or more, and one that stays 0 need not be told.
        """
        if reward != was:
            count, words = sum(map(slots_of, period)), np.frombuffer(b"".join(period))
            if not 0 <= showing < count:
                raise IndexError(f"the period has no showing {showing}")
            self._plans.forget()
            self._learn(self._state, words, np.empty(2 * count), count, showing, was, reward)

    def start_from(self, counts: Mapping[bytes, tuple[float, float]]) -> None:
        """Before any `learn`: each `item_record`'s past, as (pulls, total reward)."""
        self._plans.forget()
        unit = self._exploration.top or 1.0
        past = {record: (pulls, total / unit) for record, (pulls, total) in counts.items() if pulls}
        all_pulls, all_events = np.sum([(0, 0), *past.values()], axis=0)
        for record, (pulls, events) in past.items():
            log_ratio = math.log((events + 0.5) / (pulls * all_events / all_pulls + 0.5))
            self._start_from(self._state, np.frombuffer(record), events + 0.5, log_ratio)

    def snapshot(self) -> bytes:
        """All that it has learnt, exactly: at most 44 bytes for each weight in use."""
        keys, rows = self._keys_and_rows()
        used = np.flatnonzero(keys)
        stored = np.empty(len(used), _STORED)
        stored["number"], stored["key"], stored["row"] = used, keys[used], rows[used]
        body = self._state.totals.astype("<f8").tobytes() + stored.tobytes()
        return _MAGIC + zlib.compress(body, 1)

    def restore(self, snapshot: bytes) -> None:
        """Take on a `snapshot`. If it is damaged, nothing has changed."""
        totals, stored = _unpacked(snapshot)
        self._plans.forget()
        self._state = _new_state()
        self._state.totals[:] = totals
        keys, rows = self._keys_and_rows()
        keys[stored["number"]], rows[stored["number"]] = stored["key"], stored["row"]

    def _keys_and_rows(self) -> tuple[Floats, Floats]:
        return self._state.table[KEYS:], self._state.table[:KEYS].reshape(-1, WIDTH)


def _new_state() -> ModelState:
    """The large arrays take memory only as they are written to."""
    context, item, products = np.zeros((3, MAX_RECORD))
    return ModelState(
        table=aligned_zeros(KEYS + ROWS)[0],
        totals=np.zeros(TOTALS),
        context=context,
        values=np.zeros(VALUES_WORDS),
        item=item,
        products=products,
        crosses=np.zeros(CROSS_WORDS),
        cross_index=np.zeros(2 * CROSS_SLOTS, np.int64),
        steps=np.zeros(ROWS * STEP_WIDTH),
        step_of_row=np.zeros(ROWS, np.int32),
    )


def _unpacked(snapshot: bytes) -> tuple[Floats, np.ndarray]:
    if not snapshot.startswith(_MAGIC):
        raise InputError("the model is not one that this release of manchot can read")
    header, reader = TOTALS * 8, zlib.decompressobj()
    try:
        body = reader.decompress(snapshot[len(_MAGIC) :], header + ROWS * _STORED.itemsize + 1)
        totals, stored = np.frombuffer(body, "<f8", TOTALS), np.frombuffer(body[header:], _STORED)
    except (zlib.error, ValueError) as error:
        raise InputError(f"the model is damaged: {error}") from None
    in_range = (stored["number"] < ROWS).all() and all(
        (np.abs(stored[part]) < _LARGEST).all() for part in ("key", "row")
    )
    if not (reader.eof and in_range and ((totals >= 0) & (totals < _LARGEST)).all()):
        raise InputError("the model is damaged: it is cut short, or holds impossible values")
    return np.where(np.arange(TOTALS) == STEPS, 0.0, totals), stored


@functools.cache
def _entries() -> tuple[Callable[..., None], ...]:
    state, plan, exploration = _new_state(), new_plan(1), Exploration(0.0, 0.0, 0.0, 0.0)
    floats, integers = pointer_type(np.float64), pointer_type(np.int64)
    page = floats, floats, integers, int, int, int, int
    return (
        entry_point(pages.rank, signature(state, plan, exploration, *page)),
        entry_point(pages.fill_chances, signature(plan, exploration, int, int, floats)),
        entry_point(learning.learn, signature(state, floats, floats, int, int, float, float)),
        entry_point(learning.start_from, signature(state, floats, float, float)),
    )
