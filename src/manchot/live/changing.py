"""What a change of settings or arms makes of an experiment's state."""

import copy
from collections.abc import Mapping
from typing import Any

from manchot.engine.contextual import new_learner
from manchot.engine.learner import Learner, Name, Status
from manchot.errors import ConflictError
from manchot.inference.pairs import MAX_ROWS
from manchot.live.policy_settings import OwnPolicies, learn_alike, updated
from manchot.live.progress import Progress, Tally
from manchot.live.requests import MAX_ARMS
from manchot.live.settings import Change
from manchot.live.state import ExperimentState, learner_for

_CHANGEABLE_ONCE_SHIPPED = {"payloads", "retention", "public"}


def changed(earlier: ExperimentState, change: Change, own: OwnPolicies) -> ExperimentState:
    """A new state; the `earlier` one stays as it is."""
    given = change.model_dump(exclude_none=True)
    refuse_once_shipped(earlier.progress, change)
    default_window = earlier.progress.default_window and "reward_window" not in given
    settings = updated(vars(earlier.settings), given, own, default_window)
    # The new floor may suit only the new arms, so it comes last.
    draft = new_learner(earlier.learner.policy, earlier.learner.rewards)
    draft.restore(earlier.learner.state())
    tallies, progress = list(map(copy.copy, earlier.tallies)), copy.deepcopy(earlier.progress)
    kept = {name for name, arm in draft.numbers.items() if draft.statuses[arm] != "retired"}
    if (
        len(kept.union(change.add).difference(change.retire)) > MAX_ARMS
        or len(change.add) > MAX_ARMS
    ):
        raise ConflictError(
            f"an experiment has at most {MAX_ARMS:,} arms that are not retired, unless it is a"
            " catalogue"
        )
    active = {name for name, arm in draft.numbers.items() if draft.statuses[arm] == "active"}
    # An arm that is active already is passed over, so that a retry is safe.
    new: dict[Name, Any] = {
        arm: (change.features or {}).get(arm) for arm in change.add if arm not in active
    }
    if new:
        draft.add_many(new)
        tallies += [Tally() for _ in new]
    moves: dict[Status, tuple[str, ...]] = {
        "active": change.resume,
        "paused": change.pause,
        "retired": change.retire,
    }
    for status, arms in moves.items():
        for arm in arms:
            if arm in draft.numbers and draft.statuses[draft.numbers[arm]] == "active":
                progress.out_after[arm] = progress.decisions
        if arms:
            draft.set_statuses(arms, status)
    learner, learnt = learner_for(settings, own), draft.state()
    if not learn_alike(learner.policy, draft.policy):
        learnt = starting_afresh(learner, learnt, _counts_for(learner, draft.names, tallies))
    learner.restore(learnt)
    progress.model_epoch, progress.default_window = 0, default_window
    progress.early_until, progress.held_chances = earlier.last_early(), None
    progress.was_contextual |= earlier.learner.policy.contextual and progress.decisions > 0
    progress.running = given.get("running", progress.running)
    delays = copy.deepcopy(earlier.delays)
    state = ExperimentState(settings, learner, tallies, progress, earlier.limited, delays)
    state.showings, state.catalogue = copy.deepcopy((earlier.showings, earlier.catalogue))
    state.take_controls(change, earlier.payloads)
    was, control = (each.control or learner.names[0] for each in (earlier.settings, settings))
    if control != was and progress.decisions and len(tallies) > MAX_ROWS:
        raise ConflictError(
            f"cannot change once an experiment of over {MAX_ROWS} arms has made decisions,"
            f" since only {was!r} has been compared with every other arm",
            field="control",
        )
    return state


def refuse_once_shipped(progress: Progress, change: Change) -> None:
    if progress.shipped is None:
        return
    for name, value in change.model_dump(exclude_defaults=True).items():
        if name not in _CHANGEABLE_ONCE_SHIPPED and (name, value) != ("running", False):
            raise ConflictError(
                f"the experiment has ended with {progress.shipped!r} shipped, so only its"
                " payloads, retention and public can change; you can also ship another arm",
                field=name,
            )


def _counts_for(learner: Learner, names: list[Name], tallies: list[Tally]) -> dict[Name, Any]:
    """The counts so far, if its policy can use them."""
    if not learner.policy.takes_counts():
        return {}
    (low, high), counts = learner.rewards.limits(), {}
    for name, tally in zip(names, tallies, strict=True):
        pulls, total = tally.counts()
        # To a policy that starts from counts, a return visit is a pull.
        pulls, total = pulls + tally.returns, total + tally.returns * (learner.rewards.default or 0)
        # Rounding in a long sum must not look like a reward out of range.
        counts[name] = pulls, min(max(total, low * pulls), high * pulls)
    return counts


def starting_afresh(
    learner: Learner, learnt: dict[str, Any], counts: Mapping[Name, Any]
) -> dict[str, Any]:
    """A state for `learner` that has the arms of `learnt`, and knows nothing but `counts`."""
    started = learner.opening_state([arm["name"] for arm in learnt["arms"]], counts)
    for old, new in zip(learnt["arms"], started["arms"], strict=True):
        new.update(status=old["status"], pending=old["pending"], features=old["features"])
    return started
