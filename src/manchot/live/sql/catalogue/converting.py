"""A catalogue's start, from nothing or from separate arms; and its way back to separate arms."""

import base64
import dataclasses
import functools
import json
from typing import Any

import sqlalchemy as sql

from manchot.errors import ConflictError
from manchot.live.catalogue_state import CatalogueProgress, TallyChanges, obstacle_to_separating
from manchot.live.control.payloads import Payloads
from manchot.live.control_settings import payload_text
from manchot.live.policy_settings import OwnPolicies
from manchot.live.progress import Tally
from manchot.live.settings import Creation
from manchot.live.sql import documents
from manchot.live.sql.catalogue import tallies
from manchot.live.sql.catalogue.caps import ItemCaps, cap_of
from manchot.live.sql.catalogue.changing import features_text, has_vectors
from manchot.live.sql.catalogue.items import LIVE, Item, numbered_from, record_of
from manchot.live.sql.catalogue.opened import CatalogueCopy, OpenCatalogue
from manchot.live.sql.rebuild import MAX_REBUILT
from manchot.live.sql.schema import events, evidence, item_positions, item_tallies, items, models
from manchot.live.sql.showings import draws_between
from manchot.live.start import inactive_arms
from manchot.live.state import ExperimentState
from manchot.live.transaction.log import DecisionLog


def _item(arm: int, name: str, status: Any, features: Any, payload: str | None, cap: Any) -> Item:
    text = features_text(name, features)
    return Item(arm, name, status, text, payload, cap and cap.model_dump_json())


def _start_from_counts(catalogue: OpenCatalogue, first: list[Item], past: dict[int, Tally]) -> None:
    counts = {
        record_of(first[arm].name, first[arm].features): (tally.past_pulls, tally.past_total)
        for arm, tally in past.items()
        if tally.past_pulls
    }
    catalogue.stored_model().model.start_from(counts)


def create(
    connection: sql.Connection,
    own: int,
    state: ExperimentState,
    creation: Creation,
    log: DecisionLog,
) -> None:
    """The rows of a new catalogue."""
    catalogue, first = OpenCatalogue(CatalogueCopy(own, 0), connection, state), []
    paused = set(inactive_arms(creation.start) if creation.start else ())
    features, payloads, caps, counts = (
        getattr(creation, name) or {} for name in ("features", "payloads", "caps", "counts")
    )
    for arm, name in enumerate(creation.arms):
        payload = None if payloads.get(name) is None else payload_text(payloads[name])
        status = "paused" if name in paused else "active"
        first.append(_item(arm, name, status, features.get(name), payload, caps.get(name)))
        if name in counts:
            tally = state.changes.tallies[arm]
            tally.past_pulls, tally.past_total = counts[name]
    catalogue.items().save(connection, catalogue.progress, first)
    catalogue.progress.is_plain = not (creation.start or has_vectors(creation.features))
    ItemCaps(catalogue, log, state.progress.created).review(first)
    if creation.start:
        catalogue.stored_model().model.restore(base64.b64decode(creation.start["model"]))
    _start_from_counts(catalogue, first, state.changes.tallies)
    catalogue.stored_model().save(connection, catalogue.progress)
    tallies.save(connection, own, catalogue.take_changes(), state.showings.day_end)


def from_arms(
    connection: sql.Connection, own: int, arms: ExperimentState, log: DecisionLog, now: float
) -> OpenCatalogue:
    """The model learns the latest decisions, each as a page of one slot."""
    made, columns = arms.progress, arms.learner.arm_columns()
    progress = CatalogueProgress(pages=made.decisions, is_plain=not made.decisions)
    progress.shown = [made.decisions] * bool(made.decisions)
    progress.close_period(made.decisions, made.rewards)
    state = arms.as_catalogue(progress)
    catalogue = OpenCatalogue(CatalogueCopy(own, progress.identity), connection, state)
    first = [
        _item(arm, name, status, features, arms.payloads.texts.get(name), arms.cap_of(name))
        for arm, (name, status, features) in enumerate(
            zip(columns["name"], columns["status"], columns["features"], strict=True)
        )
    ]
    catalogue.items().save(connection, progress, first)
    changes, today = TallyChanges(), {}
    for arm, tally in enumerate(arms.tallies):
        changes.tallies[arm], changes.positions[arm, 1] = tally, tally.decisions
        today[arm] = arms.showings.counts(arm, tally.decisions)[1]
    tallies.add_up(state.tallies[0], changes)
    tallies.save(connection, own, changes, state.showings.day_end, today)
    log.add_event(now, made.decisions, "shared", {})
    ItemCaps(catalogue, log, now).review(first)
    if (after := max(made.decisions - MAX_REBUILT, made.pruned)) == 0:
        _start_from_counts(catalogue, first, changes.tallies)
    catalogue.stored_model().learn_the_past(connection, after, made.rewards)
    catalogue.stored_model().save(connection, progress)
    connection.execute(evidence.delete().where(evidence.c.experiment == own))
    documents.write(connection, own, "payloads", {})
    return catalogue


def to_arms(
    catalogue: OpenCatalogue, now: float, policies: OwnPolicies, field: str
) -> ExperimentState:
    """For a change of this `field`. Its learner knows the arms, and has yet to learn the log."""
    connection, own, earlier = catalogue.connection, catalogue.own, catalogue.state
    if cause := obstacle_to_separating(catalogue.progress, earlier.progress):
        raise ConflictError(
            f"cannot be changed, since this catalogue {cause}; create another experiment",
            field=field,
        )
    every = numbered_from(connection, own, 0)
    counted = tallies.read(connection, own, range(len(every)), earlier.showings.day_end)
    settings = earlier.settings.model_copy(
        update={"caps": {item.name: cap_of(item) for item in every if item.cap}, "catalogue": None}
    )
    creation = Creation(
        arms=[item.name for item in every],
        features={item.name: json.loads(item.features) for item in every if item.features},
    )
    state = ExperimentState.of_arms(
        settings, creation, policies, dataclasses.replace(earlier.progress)
    )
    state.learner.set_statuses((i.name for i in every if i.status == "paused"), "paused")
    state.learner.set_statuses((i.name for i in every if i.status not in LIVE), "retired")
    state.tallies = [counted[item.arm][0] for item in every]
    state.payloads = Payloads().changed({i.name: json.loads(i.payload) for i in every if i.payload})
    made = state.progress
    made.payloads_stamp, made.chances_from = state.payloads.stamp, None
    made.was_contextual = made.decisions > 0
    state.see_time(now)
    state.showings.recount(
        now, settings.timezone, functools.partial(draws_between, connection, own)
    )
    documents.write(connection, own, "payloads", state.payloads.texts)
    for table in items, item_tallies, item_positions, models, evidence:
        connection.execute(table.delete().where(table.c.experiment == own))
    connection.execute(
        events.delete().where(events.c.experiment == own, events.c.kind == "traffic")
    )
    return state
