"""Brings an experiment's evidence up to date from its log, without holding the experiment.

The saved sums hold the first `counted` decisions, with exactly the first `rewards_seen` rewards.
Any process may carry them further, and saves only if no other has in the meantime. So every look
starts from the same sums, and reads only what is newer.
"""

import contextlib
import math
import operator
import struct
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import sqlalchemy as sql
from sqlalchemy.exc import IntegrityError

from manchot.inference import verdict
from manchot.inference.pairs import Draws, PairSums
from manchot.live.results.facts import Evidence, Facts, Unanswered
from manchot.live.sql.connection.database import Database
from manchot.live.sql.results import draws
from manchot.live.sql.schema import decisions, evidence, rewards

# Less than this is quicker to read again than to commit, and a look then writes nothing.
SAVED_EVERY = 1_000
_SAVED_AT_LEAST_EVERY = 200_000  # so that a long catch-up that is cut short is not lost
_FIRST_PAGE, _MAX_PAGE = 64, 4_096  # it doubles while every decision in it counts
_UNANSWERED = struct.Struct("<2d")
d, r, s, given = decisions.c, rewards.c, evidence.c, sql.bindparam
# Building a query takes far longer than running it, so a look builds none.
_OWN: Any = given("own")
_SAVED = sql.select(evidence).where(s.experiment == _OWN)
_STEPS = sql.select(s.counted + s.rewards_seen).where(s.experiment == _OWN)
_LATEST = sql.select(sql.func.max(r.sequence)).where(r.experiment == _OWN)
_CHANCES = sql.select(draws.chances_at(_OWN, given("number")))
_HOLDOUT = d.holdout, sql.type_coerce(d.held_out, sql.Integer)
# One statement sees one moment, so it also tells which rewards its rows hold.
_PAGE = draws.between(
    _OWN, given("after"), given("last"), d.number, d.arm, d.reward, d.chances, d.uncompared
).add_columns(*_HOLDOUT, d.time, d.deadline, _LATEST.scalar_subquery())
_NEW_REWARD = sql.func.coalesce(r.new_reward, d.reward)  # schema 0002 had one reward at most
_ITS_CHANCES = sql.case((d.number > given("without_chances"), draws.chances_at(_OWN, d.number)))
_CORRECTIONS = (
    sql.select(d.number, d.arm, _NEW_REWARD, _ITS_CHANCES, r.new_uncompared, *_HOLDOUT)
    .add_columns(r.old_reward, r.old_uncompared)
    .join_from(rewards, decisions, (d.experiment == r.experiment) & (d.number == r.number))
    .where(r.experiment == _OWN, r.number + 0 <= given("counted"))  # + 0: go by `sequence`
    .where(r.sequence > given("after"), r.sequence <= given("last"))
    .where(sql.func.coalesce(r.old_reward, given("default", type_=sql.Double)) != _NEW_REWARD)
)


def saved_steps(database: Database, own: int) -> int:
    """How many decisions and rewards the saved sums hold, together."""
    with database.read() as connection:
        return int(connection.scalar(_STEPS, {"own": own}) or 0)


def load(database: Database, own: int) -> Any:
    """The experiment's row of saved sums, or None."""
    with database.read() as connection:
        return connection.execute(_SAVED, {"own": own}).first()


def basis(saved: Any, facts: Facts) -> tuple[Any, ...]:
    """All that a look's evidence depends on, apart from the time."""
    received = sum(arm["received"] for arm in facts.status["arms"])
    log = facts.status["decisions"], received, facts.without_chances, len(facts.changes)
    terms = facts.rivals.tobytes(), facts.control, facts.scale, facts.outcome_limits, facts.wait
    return saved and (saved.counted, saved.rewards_seen), *log, *terms


class KeptEvidence(NamedTuple):
    """A look's, which the next one uses if reading the log again would give the same."""

    basis: tuple[Any, ...]
    time: float
    evidence: Evidence

    def holds(self, basis: tuple[Any, ...], facts: Facts) -> bool:
        sums, _, waiting = self.evidence
        is_whole = sums.counted == facts.status["decisions"]
        until = math.inf if is_whole else waiting.counts_from(facts.wait)
        return bool(basis == self.basis and self.time <= facts.status["now"] < until)


class EvidenceReader:
    """For one look. `saved` must have been loaded before the facts were."""

    def __init__(
        self, database: Database, own: int, facts: Facts, saved: Any, before: float = math.inf
    ) -> None:
        """It counts only decisions that were made `before` a time."""
        self._before = before
        self._database, self._own, self._facts = database, own, facts
        self._saved = (saved.counted, saved.rewards_seen) if saved else (0, 0)
        self._seen, self._waiting = self._saved[1], Unanswered()
        self._has_lost = False  # a race to save
        if saved:
            self._assumed = Unanswered(*_UNANSWERED.unpack_from(saved.sums))
            self._sums = PairSums.from_bytes(saved.sums[_UNANSWERED.size :])
        else:
            self._assumed, self._sums = Unanswered(), PairSums.empty(0, facts.control)

    def catch_up(self, most: float, saved_every: int = SAVED_EVERY) -> Evidence:
        """Count what is ready, or about `most` decisions of it."""
        self._sums.extend_to(len(self._facts.rivals))
        if self._sums.row_arms[0] != self._facts.control:
            self._sums.put_first(self._facts.control)
        ready = max(self._facts.probably_ready() - self._sums.counted, 0)
        size = int(min(ready + _FIRST_PAGE, max(most, _FIRST_PAGE), _MAX_PAGE))
        until, more = self._sums.counted + most, True
        while more and self._sums.counted < until:
            with self._database.read() as connection:
                more = self._read_page(connection, size)
            size = min(2 * size, _MAX_PAGE)
            self._save_after(_SAVED_AT_LEAST_EVERY)
        self._save_after(saved_every)
        return Evidence(self._sums, self._assumed, self._waiting)

    def is_behind(self) -> bool:
        """Whether another process has saved sums since this one loaded its own."""
        return self._has_lost or saved_steps(self._database, self._own) != sum(self._saved)

    def _read_page(self, connection: sql.Connection, size: int) -> bool:
        """True if more decisions may be ready."""
        facts, after = self._facts, self._sums.counted
        end = facts.without_chances if after < facts.without_chances else facts.status["decisions"]
        last = min(after + size, end)
        values = {"own": self._own, "after": after, "last": last}
        rows = connection.execute(_PAGE, values).all() if last > after else []
        draws.require_all(rows, last - after)
        self._correct(
            connection, (rows[0][-1] if rows else connection.scalar(_LATEST, values)) or 0
        )
        if ready := self._ready(rows):
            for some in self._draws(connection, ready):
                verdict.count(self._sums, some, facts.rivals, facts.scale)
        return len(ready) == len(rows) and last < facts.status["decisions"]

    def _ready(self, rows: Sequence[Any]) -> Sequence[Any]:
        """None overtakes another, so quick rewards wait for the silent decisions around them."""
        now = self._facts.status["now"]
        oldest, youngest, ready = now - self._facts.wait, None, rows
        for place, (_, _, reward, _, _, _, _, time, deadline, _) in enumerate(rows):
            if time >= self._before:
                ready = rows[:place]
                break
            if reward is None and deadline > now:
                if time > oldest:
                    self._waiting, ready = Unanswered(time, deadline), rows[:place]
                    break
                youngest = time, deadline
        if youngest:
            self._assumed = Unanswered(*map(max, youngest, self._assumed))
        return ready

    def _correct(self, connection: sql.Connection, latest: int) -> None:
        """Put in the rewards that have come for decisions already counted."""
        facts, counted = self._facts, self._sums.counted
        values = {"own": self._own, "counted": counted, "default": facts.scale.default}
        values["without_chances"] = facts.without_chances
        for after in range(self._seen, latest if counted else 0, _MAX_PAGE):
            span = {"after": after, "last": min(after + _MAX_PAGE, latest)}
            rows = connection.execute(_CORRECTIONS, values | span).all()
            rows = sorted(rows, key=operator.itemgetter(0))
            self._put_in(connection, rows, 1.0)
            replaced = [
                (number, arm, reward, chances, uncompared, *holdout)
                for number, arm, _, chances, _, *holdout, reward, uncompared in rows
                if reward is not None
            ]
            self._put_in(connection, replaced, -1.0)
        self._seen = max(latest, self._seen)  # retention may have removed them all

    def _put_in(self, connection: sql.Connection, rows: Sequence[Any], sign: float) -> None:
        old = sum(row[0] <= self._facts.without_chances for row in rows)
        for part in filter(None, (rows[:old], rows[old:])):
            for some in self._draws(connection, part):
                self._sums.correct(some, sign)

    def _draws(self, connection: sql.Connection, rows: Sequence[Any]) -> Iterator[Draws]:
        number, _, _, chances, *_ = rows[0]
        if number <= self._facts.without_chances:
            yield from draws.RealisedShares(connection, self._own, self._facts).draws(rows)
        else:
            earlier = chances or connection.scalar(_CHANCES, {"own": self._own, "number": number})
            yield draws.logged_draws(rows, self._facts, earlier)

    def _save_after(self, steps: int) -> None:
        (counted, seen), now = self._saved, (self._sums.counted, self._seen)
        if sum(now) - counted - seen < steps:
            return
        sums = _UNANSWERED.pack(*self._assumed) + self._sums.to_bytes()
        row = {"experiment": self._own, "counted": now[0], "rewards_seen": now[1], "sums": sums}
        unchanged = s.experiment == self._own, s.counted == counted, s.rewards_seen == seen
        write = evidence.update().where(*unchanged) if counted or seen else evidence.insert()
        if self._has_lost:  # another process was first, and its sums are as good as these
            return
        self._has_lost = True
        with contextlib.suppress(IntegrityError), self._database.write() as connection:
            self._has_lost = connection.execute(write, row).rowcount == 0
        self._saved = now
