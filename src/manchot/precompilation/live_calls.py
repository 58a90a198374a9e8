"""Tiny calls that reach the kernels of `Bandit` and of stored experiments."""

import itertools
import tempfile
import typing
from pathlib import Path
from typing import Any

from manchot._jit import uncompiled_policies
from manchot.catalogue.model import SharedModel
from manchot.context import ContextShape
from manchot.engine.binding import prepare
from manchot.engine.registry import registered
from manchot.engine.rewards import Rewards
from manchot.live.bandit import Bandit
from manchot.live.sql.store import SqlStore
from manchot.policies.base.policy import Policy
from manchot.precompilation.variants import variants, where_it_fits
from manchot.validation import RewardKind

_DECLARED: list[dict[str, Any]] = [
    {"rewards": kind, "sd": 1.0 if kind == "normal" else None}
    for kind in typing.get_args(RewardKind)
]


def play(policy: Policy) -> None:
    """A bandit binds a policy just as a store and a replay do."""
    for declared in _DECLARED:
        with where_it_fits():
            bandit = Bandit(["a", "b"], policy, **declared)
            bandit.update(bandit.choose(), 1)
            bandit.probabilities()


def use_a_bandit() -> None:
    with uncompiled_policies():
        bandit = Bandit(["a", "b", "c"], "auto")
    for _ in range(3):
        bandit.update_many(bandit.choose_many(2), [0, 1])
    bandit.choose_top(2)
    bandit.add_arm("d")


def use_a_store() -> None:
    """Its decisions, rewards, changes and results, without any policy's own kernels."""
    now = [0.0]
    kinds: list[dict[str, Any]] = [
        {"rewards": "bernoulli"},
        {"reward_range": (0, 9), "shares": {"a": {"min": 0.6}}, "holdout": 0.1},
    ]
    with (
        uncompiled_policies(),
        tempfile.TemporaryDirectory(prefix="manchot-") as folder,
        SqlStore(Path(folder, "store.db"), clock=lambda: now[0]) as store,
    ):
        for name, declared in enumerate(kinds):
            experiment = store.create(
                str(name), ["a", "b"], policy="uniform", reward_window=10, **declared
            )
            for policy in "auto", "uniform":  # a change to `auto` replays the log
                decisions = experiment.decide_many(8)
                experiment.reward_many([{"decision_id": d.id, "value": 1} for d in decisions[1:]])
                now[0] += 20
                experiment.decide()
                experiment.results()
                experiment.change(policy=policy)


def work_out_tables() -> None:
    """Python calls the kernels behind a policy's table, even where the policy runs uncompiled."""
    policies = [policy for kind in registered().values() for policy in variants(kind)]
    for declared, policy in itertools.product(_DECLARED, policies):
        setting = Rewards(declared["rewards"], sd=declared["sd"]).setting(2)
        setting = setting._replace(context=ContextShape(int(policy.contextual)))
        with where_it_fits():
            prepare(policy, setting).table(setting)


def use_a_catalogue() -> None:
    SharedModel()


# With these loaded, a store can play any policy uncompiled.
OF_EVERY_STORE = use_a_catalogue, use_a_store, work_out_tables
