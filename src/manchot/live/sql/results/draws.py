"""Decisions from the log, each with every arm's chance."""

import bisect
import json
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import sqlalchemy as sql

from manchot.errors import DamagedLogError
from manchot.inference.pairs import Draws
from manchot.live.history import active_arms
from manchot.live.results.facts import Facts
from manchot.live.sql.schema import decisions
from manchot.live.visits import uncompared_by_rival

_MIN_BLOCK, _BLOCK_PER_ARM = 40, 20
d = decisions.c


def between(own: Any, after: Any, last: Any, *columns: Any) -> Any:
    """A query for a span of an experiment's decisions, in order."""
    query = sql.select(*columns).where(d.experiment == own, d.number > after, d.number <= last)
    return query.order_by(d.number)


def chances_at(own: Any, number: Any) -> Any:
    """A subquery that looks back no further than the start of the decision's commit."""
    e = decisions.alias().c
    query = sql.select(e.chances).where(
        e.experiment == own, e.number <= number, e.chances.is_not(None)
    )
    return query.order_by(e.number.desc()).limit(1).scalar_subquery()


def require_all(rows: Sequence[Any], count: int) -> None:
    """Refuse a span of the log that has holes."""
    if len(rows) < count:
        raise DamagedLogError("decisions that the results need have been deleted from the log")


def _values(rewards: Any, facts: Facts) -> Any:
    capped = np.clip(np.array(rewards, float), *facts.outcome_limits)
    return np.where(np.isnan(capped), 0.0, capped - facts.scale.default)


def logged_draws(rows: Sequence[Any], facts: Facts, earlier: bytes | None = None) -> Draws:
    """Rows start with (number, arm, reward, chances, uncompared, holdout, held_out).

    `earlier` stands in for the first's chances.
    """
    numbers, arms, rewards, chances, uncompared, holdout, held_out, *_ = zip(*rows, strict=True)
    chances = (chances[0] or earlier, *chances[1:])
    width = 8 * len(facts.rivals)  # arms that joined later had no chance
    table = b"".join(bytes(line).ljust(width, b"\0") for line in chances if line is not None)
    lines = np.cumsum([line is not None for line in chances]) - 1
    matrix = np.frombuffer(table, "<f8").reshape(-1, len(facts.rivals)).astype(float)
    draws = Draws(np.array(numbers), np.array(arms), _values(rewards, facts), lines, matrix)
    if facts.had_a_holdout():
        draws = draws._replace(holdout=np.nan_to_num(np.array([holdout, held_out], float).T))
    return _with_compared(draws, rewards, uncompared, facts)


def _with_compared(
    draws: Draws, rewards: Sequence[float | None], uncompared: Sequence[str | None], facts: Facts
) -> Draws:
    """Leaves a sticky unit's visits out of the comparisons with arms that were out meanwhile."""
    if not any(uncompared):
        return draws
    totals = np.repeat(np.array(rewards, float)[:, None], len(facts.rivals), axis=1)
    for at, text in enumerate(uncompared):
        if text:
            totals[at] -= uncompared_by_rival(
                text, draws.arms[at], draws.chances[draws.lines[at]] > 0
            )
    return draws._replace(compared=_values(totals, facts))


def block_size(arms: int) -> int:
    return max(_MIN_BLOCK, _BLOCK_PER_ARM * arms)


class RealisedShares:
    """Stands in for the chances of decisions that schema 0001 logged without them.

    They are the arms' shares in a short block, among the decisions with the same `among`. A policy
    can switch within a long block, and a block never spans a change of arms.
    """

    def __init__(self, connection: sql.Connection, own: int, facts: Facts) -> None:
        self._connection, self._own, self._facts = connection, own, facts
        self._starts, self._active = active_arms(facts.changes)
        self._places = {arm["name"]: place for place, arm in enumerate(facts.status["arms"])}

    def draws(self, rows: Sequence[Any]) -> Iterator[Draws]:
        """Rows start with (number, arm, reward, chances, uncompared), and are in order."""
        numbers, arms, rewards, _, uncompared, *_ = zip(*rows, strict=True)
        values, at = _values(rewards, self._facts), 0
        while at < len(numbers):
            after, last, active = self._block_of(numbers[at])
            end = bisect.bisect_right(numbers, last, at)
            wanted = np.array(numbers[at:end])
            lines, shares, eligible, logged = self._read(after, last, active)
            places = wanted - after - 1
            some = wanted, np.array(arms[at:end]), values[at:end], lines[places]
            draws = Draws(*some, shares, eligible, logged[places])
            yield _with_compared(draws, rewards[at:end], uncompared[at:end], self._facts)
            at = end

    def _block_of(self, number: int) -> tuple[int, int, list[str]]:
        period = bisect.bisect_left(self._starts, number) - 1
        start, active = self._starts[period], self._active[period]
        size = block_size(len(active))
        after = number - 1 - (number - 1 - start) % size
        ends = after + size, self._facts.without_chances, *self._starts[period + 1 : period + 2]
        return after, min(ends), active

    def _read(self, after: int, last: int, active: list[str]) -> tuple[Any, Any, Any, Any]:
        query = between(self._own, after, last, d.arm, d.probability, d.among, d.context)
        require_all(rows := self._connection.execute(query).all(), last - after)
        # A contextual policy's shares say nothing of its chances for any one visitor.
        by_context = self._facts.status["contextual"]
        groups: dict[Any, int] = {}
        lines = np.array(
            [groups.setdefault((r.among, by_context and r.context), len(groups)) for r in rows]
        )
        shares = np.zeros((len(groups), len(self._places)))
        np.add.at(shares, (lines, [row.arm for row in rows]), 1)
        eligible = np.zeros(shares.shape, bool)
        for (among, _), line in groups.items():
            names = set(active).intersection(json.loads(among)) if among else active
            eligible[line, [self._places[name] for name in names]] = True
        shares /= shares.sum(axis=1, keepdims=True)
        return lines, shares, eligible, np.array([row.probability for row in rows])
