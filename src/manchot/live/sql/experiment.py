"""One experiment in a database: what each call does."""

import contextlib
import functools
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any, cast

import sqlalchemy as sql

from manchot.catalogue.model import SharedModel
from manchot.errors import ConflictError, InputError, NotFoundError, UnavailableError
from manchot.live import results, shipping
from manchot.live.catalogue_state import refuse_unsuited
from manchot.live.changing import changed, refuse_once_shipped
from manchot.live.flags.evaluation import Flag
from manchot.live.flags.offers import Offers
from manchot.live.interface import Experiment
from manchot.live.log_filters import LogFilter
from manchot.live.policy_settings import learn_alike, policy_of
from manchot.live.requests import Decision, DecisionRequest, RewardRequest, RewardStatus
from manchot.live.results import catalogue as catalogue_results
from manchot.live.settings import Change
from manchot.live.sql import documents, models
from manchot.live.sql.cached_state import NOT_TRAFFIC, OF_THE_WINDOW, CachedState
from manchot.live.sql.catalogue import changing, converting
from manchot.live.sql.catalogue.looks import StatusReader
from manchot.live.sql.catalogue.ranking import Ranker
from manchot.live.sql.data import deleting, scrubbing
from manchot.live.sql.data.erasing import Erasure
from manchot.live.sql.data.retention import ROWS_PER_STEP
from manchot.live.sql.log import SqlLog
from manchot.live.sql.reading import LogReader
from manchot.live.sql.rebuild import rebuild
from manchot.live.sql.showings import draws_between
from manchot.live.state import ExperimentState
from manchot.live.status import status_of
from manchot.live.transaction import Answer, Call, Transaction
from manchot.live.transaction.pages import fault_of_separate_arms, obstacle_to_a_catalogue

if TYPE_CHECKING:
    import polars as pl

_SETTLED_PER_TRANSACTION = 10_000
_PRUNED_WHILE_SETTLING, _PRUNED_PER_REQUEST = 200_000, 8  # rows; enough to outpace the traffic


class SqlExperiment(CachedState, Experiment):
    def serve(self, calls: Sequence[Call]) -> list[Answer]:
        """Many calls in one commit. Each is a list of requests for decisions, or of rewards."""
        if not any(calls):  # which is how a client asks whether the experiment exists
            self.check_exists()
            return [[] for _ in calls]
        answers = self._serve(calls)
        if (due := self._overdue) is not None:
            with contextlib.suppress(Exception):  # the calls are committed; `settle` reports it
                self._pruner.advance(
                    due, ROWS_PER_STEP + _PRUNED_PER_REQUEST * sum(map(len, calls))
                )
        return answers

    def _serve(self, calls: Sequence[Call]) -> list[Answer]:
        if self._is_shipped and not shipping.needs_the_log(calls):
            with self._current() as (state, _):
                if state.progress.shipped is not None:  # or it is a new one of this name
                    return [shipping.answer(state, call) for call in calls]
        if self._copy is None or self._copy.stored is None:
            self._load_the_model(calls)
        with self._transaction(with_tail=True) as (transaction, connection):
            if transaction.state.progress.shipped is not None:
                return shipping.serve(transaction, calls)
            if self._open is None and _calls_for_a_catalogue(transaction.state, calls):
                self._become_a_catalogue(transaction, connection)
            if self._open is None:
                cast(SqlLog, transaction.log).settles_from_tail = True
                return transaction.serve(calls)
            return transaction.serve(calls, Ranker(transaction.log, self._open, transaction.now))

    def _become_a_catalogue(self, transaction: Transaction, connection: sql.Connection) -> None:
        if cause := obstacle_to_a_catalogue(transaction.state):
            raise ConflictError(f"cannot be set: {cause}", field="catalogue")
        self._open = converting.from_arms(
            connection, self._number, transaction.state, transaction.log, transaction.now
        )
        self._copy, transaction.state = self._open.copy, self._open.state

    def _load_the_model(self, calls: Sequence[Call]) -> None:
        """A catalogue's, if the calls need it, while no other process has to wait."""
        is_plain = self._state is not None and self._state.catalogue is None
        for call in calls:
            if (
                call
                and isinstance(call[0], DecisionRequest)
                and (call[0].is_ranking or not is_plain)
            ):
                with self._current_catalogue() as (catalogue, state, _):
                    if catalogue:
                        catalogue.items()
                        catalogue.model()
                    elif _calls_for_a_catalogue(state, calls):
                        SharedModel()
                return

    def flag(self, attributes: Mapping[str, Any]) -> Flag:
        with self._current() as (state, _):
            if state.catalogue:
                raise NotFoundError("a catalogue is no flag")
            return Flag(state, Offers(self._secret), attributes)

    def _call(self, call: Call) -> list[Any]:
        self._belong_to_this_process()
        answer = self._group.submit(call)
        if isinstance(answer, InputError):
            raise answer
        return answer

    def _decide(self, requests: list[DecisionRequest]) -> list[Decision]:
        return self._call(requests)

    def _reward(self, requests: list[RewardRequest]) -> list[RewardStatus]:
        return self._call(requests)

    def _change(self, change: Change) -> None:
        wants_a_catalogue = getattr(change, "catalogue", None)
        if wants_a_catalogue:
            SharedModel()  # compiles it while no other process has to wait
        with self._current() as (state, _):
            saved = state.dump() if "policy" in change.model_fields_set else None
            trial = changing.without_items(change) if state.catalogue else change
        if saved:  # a trial run on a copy compiles a new policy while decisions go on
            draft = ExperimentState.load(*saved, self._policies)
            assert draft is not None
            changed(draft, trial.model_copy(update={"features": None}), self._policies)
        with self._transaction() as (transaction, connection):
            refuse_once_shipped(transaction.state.progress, change)
            if wants_a_catalogue and self._open is None:
                self._become_a_catalogue(transaction, connection)
            if self._open and (field := self._needs_separate_arms(transaction.state, change)):
                if wants_a_catalogue:
                    raise InputError("needs separate arms, which a catalogue lacks", field=field)
                arms = converting.to_arms(self._open, transaction.now, self._policies, field)
                rebuild(connection, self._number, arms, self._events(connection, NOT_TRAFFIC))
                transaction.state, self._open = arms, None
            earlier, catalogue = transaction.state, self._open
            if catalogue:
                refuse_unsuited(vars(change))
                items = changing.changed_items(catalogue, change)
                of_settings = changing.without_items(change)
                if of_settings.model_dump(exclude_defaults=True):
                    catalogue.state = changed(earlier, of_settings, self._policies)
            state = catalogue.state if catalogue else changed(earlier, change, self._policies)
            transaction.state = state
            given = change.model_dump(mode="json", exclude_defaults=True)
            if state.settings.reward_window != earlier.settings.reward_window:
                given["reward_window"] = state.settings.reward_window  # it may follow the policy
            transaction.add_event("changed", given)
            if catalogue:
                changing.save_items(catalogue, transaction, items)
                if "timezone" in given:
                    changing.move_day(catalogue, transaction)
                if state.progress.shipped is not None:
                    changing.keep_shipped_payload(catalogue, state.progress.shipped)
            elif "caps" in given or "timezone" in given:
                between = functools.partial(draws_between, connection, self._number)
                state.showings.recount(transaction.now, state.settings.timezone, between)
            if change.payloads and not catalogue:
                documents.write(connection, self._number, "payloads", state.payloads.texts)
            if not learn_alike(state.learner.policy, earlier.learner.policy):
                self._learn_the_past(connection, state)
            if "reward_window" in given:
                transaction.split_queue(self._events(connection, OF_THE_WINDOW))
            if "retention" in given:
                state.progress.prune_at = state.settings.retention and transaction.now
            state.progress.look_again(transaction.now)

    def _needs_separate_arms(self, state: ExperimentState, change: Change) -> str | None:
        """The field of a catalogue's change that does, if any."""
        if policy := getattr(change, "policy", None):
            asked = policy_of(state.settings.model_copy(update={"policy": policy}), self._policies)
            if not learn_alike(asked, state.learner.policy):
                return "policy"
        if getattr(change, "catalogue", None) is False:
            return "catalogue"
        return "sticky" if getattr(change, "sticky", None) else None

    def _forget(self, units: list[str], rewrite: bool) -> int:
        with self._current() as (state, _):
            erasure = Erasure(self._number, units)
            is_contextual = state.learner.policy.contextual
        if is_contextual:
            self._looks.save_evidence()  # that of schema 0001's decisions depends on contexts
            erasure.find_shared_categories(self._database)
        with self._transaction() as (transaction, connection):
            if self._open:
                self._open.save_all_rewards(for_all_to_reload=True)
            count = erasure.erase(connection, transaction.state, transaction.now)
        if rewrite:
            deleting.finish(self._database)
            scrubbing.rewrite(self._database)
        return count

    def _ship(self, arm: str) -> None:
        with self._current() as (state, _):
            if state.catalogue is None:
                state.learner.number_of(arm)
        self.settle()
        found = self._catalogue_overview(with_past=True)  # while decisions go on
        kept = {"overview": found | {"history": None}} if found else self._looks.to_keep()
        with self._transaction() as (transaction, connection):
            if bool(self._open) != bool(found):
                raise UnavailableError("the experiment has just changed its kind; ask again")
            if self._open:
                changing.keep_shipped_payload(self._open, arm)
            if transaction.state.progress.shipped is None:
                documents.write(connection, self._number, "results", kept)
            shipping.ship(transaction, arm)

    def _learn_the_past(self, connection: sql.Connection, state: ExperimentState) -> None:
        """For a new policy that can do better than start from the counts."""
        if state.learner.policy.contextual:
            models.learn_the_past(connection, self._number, state)
        elif state.learner.learns_at_once:
            rebuild(connection, self._number, state, self._events(connection, NOT_TRAFFIC))

    def settle(self) -> None:
        """Fold in all that is due, in transactions short enough to let decisions through."""
        with self._current() as (state, began):
            is_due = state.progress.is_due(began)
        while is_due:
            with self._transaction(with_tail=True) as (transaction, _):
                if not transaction.settle(_SETTLED_PER_TRANSACTION):
                    break
            deleting.pause()
        if (due := self._overdue) is not None:
            self._pruner.advance(due, _PRUNED_WHILE_SETTLING, deleting.pause)

    def status(self) -> dict[str, Any]:
        return self.status_of(None)

    def status_of(self, arms: Collection[str] | None, least_rewards: int = 0) -> dict[str, Any]:
        """The status. A large catalogue lists only these arms, and any only those so rewarded."""
        self.settle()
        with self._current_catalogue() as (catalogue, state, now):
            if catalogue is None:
                return {"name": self.name, "now": now, **status_of(state)}
            reader = StatusReader(catalogue, arms)
        with self._database.read() as connection:
            return {"name": self.name, "now": now, **reader.status(connection, least_rewards)}

    def _catalogue_overview(
        self, with_past: bool = False, least_rewards: int = 0
    ) -> dict[str, Any] | None:
        with self._current() as (state, _):
            if state.catalogue is None:
                return None
        status = self.status_of(None, least_rewards)
        return self._looks.of_catalogue(status, with_past) if status["catalogue"] else None

    def results(self) -> dict[str, Any]:
        found = self._catalogue_overview()
        return catalogue_results.results(found) if found else self._looks.results()

    def overview(self) -> dict[str, Any]:
        self.settle()
        return self._catalogue_overview(with_past=True) or self._looks.overview()

    def summary(self) -> dict[str, Any]:
        """Its entry in `Store.summaries`."""
        found = self._catalogue_overview(least_rewards=catalogue_results.MIN_REWARDS)  # to lead
        return results.summary(found, found) if found else self._looks.summary()

    def count_evidence(self) -> bool:
        """Work off some of any backlog, so that a look has little to do. True if none is left."""
        self._belong_to_this_process()
        return self._looks.keep_up()

    def events(self) -> list[dict[str, Any]]:
        self.check_exists()
        with self._database.read() as connection:
            return self._events(connection)

    def _log_page(self, after: int, limit: int, wanted: LogFilter) -> list[dict[str, Any]]:
        with self._current() as (state, _):
            reader = LogReader(self._number, state)
        with self._database.read() as connection:
            return reader.page(connection, after, limit, wanted)

    def _log_frame(self, after: int, limit: int, wanted: LogFilter) -> "pl.DataFrame":
        with self._current() as (state, _):
            reader = LogReader(self._number, state)
        with self._database.read() as connection:
            return reader.frame(connection, after, limit, wanted)


def _calls_for_a_catalogue(state: ExperimentState, calls: Sequence[Call]) -> bool:
    """Whether one of them asks for a page, and would get it from a catalogue."""
    return any(
        call
        and getattr(call[0], "is_ranking", False)
        and not fault_of_separate_arms(state, call[0])
        for call in calls
    )
