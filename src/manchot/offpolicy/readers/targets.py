"""The policies that a log can be asked about, as users name them."""

import contextlib
import difflib
import math
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from manchot.engine.contextual import unstored_learner
from manchot.engine.learner import Learner
from manchot.engine.registry import registered
from manchot.engine.rewards import Rewards
from manchot.errors import InputError, Option, nearest, unknown, within
from manchot.files.export import unmarked_names
from manchot.files.labels import labels_of
from manchot.files.reading import Reading
from manchot.files.sources import check_one_row_each, read_table
from manchot.files.tables import Table
from manchot.live.bandit import Bandit
from manchot.live.catalogue import CatalogueInMemory
from manchot.live.saved import load
from manchot.offpolicy.chances import ChanceSums, TargetChances
from manchot.offpolicy.logged import LoggedDecisions
from manchot.offpolicy.ranking_replay import new_catalogue, replay_rankings, shares_a_model
from manchot.offpolicy.readers.logs import probabilities_in
from manchot.offpolicy.replay import replay, shares_in
from manchot.offpolicy.reward_model import RewardModel
from manchot.policies import Auto
from manchot.policies.base.policy import Policy
from manchot.policy_files import PolicyLike, labelled_policies
from manchot.validation import refuse_repeats

TargetLike = PolicyLike | Bandit | Mapping[Any, float]
_ROUNDING_IN_SHARES = 0.011


class UnanswerableError(Exception):
    """The log cannot answer for this target, though it may for others."""


class TargetInputs(NamedTuple):
    log: LoggedDecisions
    table: Table
    folds: int
    seed: int
    floor: float | None
    model: RewardModel | None

    def sums(self) -> ChanceSums:
        return ChanceSums(self.log, self.folds, self.model)


class Target(NamedTuple):
    label: str
    play: Callable[[TargetInputs], TargetChances]
    column: str | None = None  # of the log, if it needs one
    is_contextual: bool = False
    learns: bool = False
    given: Any = None  # the text, shares, bandit or policy that it was made from
    file: str | None = None  # that the text names


def as_target(given: TargetLike, reading: Reading | None = None) -> Target:
    target = _target(given, reading)
    return target if target.learns else target._replace(given=given)


def _target(given: TargetLike, reading: Reading | None) -> Target:
    if isinstance(given, Bandit):
        return saved_target(repr(given), *load(given.to_json(), [type(given.policy)]))
    if isinstance(given, Mapping):
        listed = ",".join(f"{arm}={share}" for arm, share in given.items())
        return _shares(f"shares:{listed}", given.items())
    if not isinstance(given, str):
        return _learning(*labelled_policies([given]).popitem())
    kind, _, rest = given.partition(":")
    if given == "uniform":
        return Target(
            given, lambda inputs: inputs.sums().of_shares(np.ones(len(inputs.log.arm_sets.arms)))
        )
    if kind in ("arm", "shares", "ranking", "column", "bandit") and not rest.strip():
        raise InputError(f"target {given!r} needs a name after '{kind}:'")
    match kind:
        case "arm":
            return _shares(given, [(rest, 1.0)])
        case "shares" if "=" in rest and not os.path.isfile(rest):  # noqa: PTH113 (long text)
            return _shares(given, (part.rpartition("=")[::2] for part in rest.split(",")))
        case "shares":
            table = read_table(rest, ["arm", "share"], reading=reading)
            pairs = zip(table.labels("arm"), probabilities_in(table, "share"), strict=True)
            return _shares(given, pairs, from_file=True)._replace(file=rest)
        case "ranking" if "," in rest or not os.path.isfile(rest):  # noqa: PTH113
            return _ranking(given, labels_of(rest.split(",")))
        case "ranking":
            table = read_table(rest, ["arm"], reading=reading)
            check_one_row_each(table, "arm", listed_arms := table.labels("arm"))
            return _ranking(given, listed_arms)._replace(file=rest)
        case "column":
            return Target(
                given,
                lambda inputs: TargetChances(by_row=probabilities_in(inputs.table, rest)),
                rest,
            )
        case "bandit":
            try:
                with within(f"{rest}:"):
                    saved = load(Path(rest).expanduser().read_bytes())
            except OSError as error:
                raise InputError(f"cannot read {rest}: {error.strerror}") from None
            return saved_target(given, *saved)._replace(file=rest)
    name, policies = kind.strip().lower(), registered()
    if ".py" not in given and not difflib.get_close_matches(name, policies) and "," not in name:
        raise InputError(
            f"unknown target {given!r}; write uniform, arm:{given}, shares:FILE, ranking:A,B,"
            " column:NAME, bandit:FILE or a policy"
        )
    return _learning(*labelled_policies([given]).popitem())


def _check_logged(log: LoggedDecisions, arms: Iterable[str]) -> None:
    offered = {log.names[arm] for arm in np.flatnonzero(np.bincount(log.arm_sets.arms))}
    for arm in arms:
        if arm not in offered:
            hint = nearest(arm, sorted(offered))
            raise UnanswerableError(f"it plays {arm!r}, which the log never could; {hint}")


def _shares(label: str, pairs: Iterable[tuple[Any, Any]], from_file: bool = False) -> Target:
    shares: dict[str, float] = {}
    for name, text in pairs:
        (arm,), share = labels_of([str(name)]), math.nan
        with contextlib.suppress(ValueError, TypeError):
            share = float(text)
        if not 0 <= share <= 1:
            raise InputError(f"target {label!r}: a share is from 0 to 1; got {text!r}")
        if arm in shares:
            raise InputError(f"target {label!r}: arm {arm!r} is given twice")
        shares[arm] = share
    if abs((total := sum(shares.values())) - 1) > _ROUNDING_IN_SHARES:
        raise InputError(f"target {label!r}: the shares add up to {total:g}, not to 1")

    def play(inputs: TargetInputs) -> TargetChances:
        known = dict.fromkeys(inputs.log.names)
        arms = unmarked_names(list(shares), known) if from_file else shares
        played = {arm: share for arm, share in zip(arms, shares.values(), strict=True) if share}
        for arm in played:
            if arm not in known:
                raise unknown("arm", arm, known).changed(places=(f"target {label!r:.80}:",))
        _check_logged(inputs.log, played)
        by_arm = np.array([played.get(arm, 0.0) for arm in known])
        return inputs.sums().of_shares(by_arm[inputs.log.arm_sets.arms])

    return Target(label, play)


def _ranking(label: str, arms: list[str]) -> Target:
    with within(f"target {label!r:.80}:"):
        refuse_repeats("arm", arms)

    def play(inputs: TargetInputs) -> TargetChances:
        places = {name: place for place, name in enumerate(inputs.log.names)}
        with within(f"target {label!r:.80}:"):
            for arm in arms:
                if arm not in places:
                    raise unknown("arm", arm, places)
            if not len(inputs.log.positions):
                raise InputError("name the log's column of positions with ", Option("position"))
        return inputs.sums().of_ranking([places[arm] for arm in arms])

    return Target(label, play)


def catalogue_target(label: str, catalogue: CatalogueInMemory, is_checked: bool) -> Target:
    """As `saved_target`."""

    def rank(inputs: TargetInputs) -> TargetChances:
        statuses = catalogue.statuses()
        own = dict(zip(labels_of(list(map(str, statuses))), statuses, strict=True))
        if is_checked and len(inputs.log.arm_sets) == 1:  # or else the rows' lists limit it
            _check_logged(inputs.log, (arm for arm in own if statuses[own[arm]] == "active"))
        return replay_rankings(inputs.sums(), catalogue, inputs.seed, own)

    return Target(label, rank, is_contextual=True)


def saved_target(
    label: str, learner: Learner, catalogue: CatalogueInMemory | None, is_checked: bool = True
) -> Target:
    """As it stands: it learns nothing from the log. If `is_checked`, the log must have its arms."""
    if catalogue:
        return catalogue_target(label, catalogue, is_checked)
    is_contextual = learner.policy.contextual

    def play(inputs: TargetInputs) -> TargetChances:
        log, own = inputs.log, labels_of([str(name) for name in learner.names])
        playing = learner.mask(None) if is_contextual else learner.chances()
        if is_checked:
            _check_logged(log, (arm for arm, chance in zip(own, playing, strict=True) if chance))
        numbers = {arm: number for number, arm in enumerate(own)}
        places, sets = np.array([numbers.get(arm, -1) for arm in log.names]), log.arm_sets
        active = np.append(learner.mask(None), 0)
        can_play = (
            np.maximum.reduceat(np.append(active[places][sets.arms], 0), sets.starts[:-1]) > 0
        )
        if is_contextual:
            if not can_play[log.sets].all():
                raise UnanswerableError("on some rows, none of its arms was on offer")
            return replay(inputs.sums(), learner, places)
        used = np.flatnonzero(can_play & (np.bincount(log.sets, None, len(sets)) > 0))
        return inputs.sums().of_shares(shares_in(sets, used, learner, places))

    return Target(label, play, is_contextual=is_contextual)


def _learning(label: str, policy: Policy) -> Target:
    def play(inputs: TargetInputs) -> TargetChances:
        log = inputs.log
        if log.is_sorted:
            raise UnanswerableError("the rows are sorted by arm or reward; put the oldest first")
        are_clicks = log.reward_range == (0, 1) and not (log.rewards % 1).any()
        rewards = Rewards("bernoulli") if are_clicks else Rewards("bounded", log.reward_range)
        if shares_a_model(policy, log) and (log.has_features or len(log.positions)):
            assert isinstance(policy, Auto)
            catalogue = new_catalogue(log, rewards, policy.goal)
            return replay_rankings(inputs.sums(), catalogue, inputs.seed, floor=inputs.floor)
        learner = unstored_learner(policy, rewards, inputs.floor)
        learner.start(log.names)
        learner.reseed(inputs.seed)
        return replay(inputs.sums(), learner, np.arange(len(log.names)), inputs.seed)

    is_contextual = policy.contextual or isinstance(policy, Auto)
    return Target(label, play, is_contextual=is_contextual, learns=True, given=policy)
