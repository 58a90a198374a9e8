"""A bandit that has learnt from a log."""

from collections.abc import Sequence

import numpy as np

from manchot.context import Context
from manchot.engine.rewards import Rewards
from manchot.live.bandit import Bandit
from manchot.live.saved import load
from manchot.offpolicy.logged import LoggedDecisions
from manchot.offpolicy.ranking_replay import (
    lasting_features,
    new_catalogue,
    shares_a_model,
    teach_catalogue,
)
from manchot.offpolicy.readers.targets import Target, catalogue_target, saved_target
from manchot.offpolicy.replay import teach
from manchot.policies import Auto
from manchot.policies.base.policy import Policy


def _is_for_one_model(log: LoggedDecisions, policy: Policy) -> bool:
    is_described = log.has_features or len(log.positions) or log.context_columns is not None
    return shares_a_model(policy, log) and bool(is_described)


def trained_target(label: str, log: LoggedDecisions, policy: Policy, seed: int) -> Target:
    """To judge on later rows. A shared model may meet more arms there than a bandit can hold."""
    if isinstance(policy, Auto) and _is_for_one_model(log, policy):
        rewards = Rewards("bounded", log.reward_range)
        teach_catalogue(log, catalogue := new_catalogue(log, rewards, policy.goal, with_arms=True))
        return catalogue_target(label, catalogue, False)
    return saved_target(label, *load(trained(log, policy, seed).to_json(), [type(policy)]), False)


def trained(
    log: LoggedDecisions, policy: Policy, seed: int | None, active: Sequence[str] | None = None
) -> Bandit:
    """Its arms are the log's, and only the `active` ones can be chosen."""
    limits = None if log.reward_range == (0, 1) else log.reward_range
    if _is_for_one_model(log, policy):
        features = lasting_features(log)
        arms = log.names if active is None else active
        own: dict[str | int, Context] = {arm: features[arm] for arm in arms}
        bandit = Bandit(arms, policy, seed=seed, reward_range=limits, features=own)
        assert bandit._catalogue
        teach_catalogue(log, bandit._catalogue)
        return bandit
    if policy.takes_counts() and not policy.contextual:
        bandit = Bandit(log.names, policy, seed=seed, reward_range=limits, counts=_counts(log))
    else:
        bandit = Bandit(log.names, policy, seed=seed, reward_range=limits)
        with bandit._learner.fast_path:
            teach(log, bandit._learner)
    for arm in () if active is None else set(log.names) - set(active):
        bandit.pause_arm(arm)
    return bandit


def _counts(log: LoggedDecisions) -> dict[str | int, tuple[float, float]]:
    """Each arm's effective rows and SNIPS, since it may have been given the best visitors."""
    weights, (low, high) = 1 / log.propensities, log.reward_range
    sums, squares, totals = (
        np.bincount(log.arms, terms, len(log.names))
        for terms in (weights, weights**2, weights * log.rewards)
    )
    counts: dict[str | int, tuple[float, float]] = {}
    for arm in np.flatnonzero(sums):
        pulls = round(sums[arm] ** 2 / squares[arm])
        counts[log.names[arm]] = pulls, pulls * min(max(totals[arm] / sums[arm], low), high)
    return counts
