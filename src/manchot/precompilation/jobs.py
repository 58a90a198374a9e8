"""Tiny calls of each job's public functions, which compile whatever those functions do."""

import contextlib
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from manchot import optimal, radio
from manchot._jit import uncompiled_policies
from manchot.allocation.api import allocate
from manchot.errors import InputError
from manchot.identification.api import identify
from manchot.identification.rules import RULES as SAMPLING_RULES
from manchot.indices import api as indices
from manchot.offpolicy.api import evaluate, train
from manchot.policies.base.policy import Policy
from manchot.precompilation import live_calls
from manchot.precompilation.problems import small_problems
from manchot.precompilation.variants import HORIZON, variants, where_it_fits
from manchot.problems import Sampled
from manchot.radio.api import simulate_radio
from manchot.simulation.api import simulate
from manchot.trials.api.patients import analyse_trial, randomise_trial
from manchot.trials.api.simulation import simulate_trial
from manchot.trials.design import Design
from manchot.trials.sections import RULES as ALLOCATION_RULES
from manchot.trials.tasks import compile_ahead
from manchot.trials.views.design_words import design_in_words

_RUNS = 1, 64
_QUIET: dict[str, Any] = {"threads": 1, "progress": False}
_STUDIES: list[dict[str, Any]] = [
    {},
    {"delay": 2},
    {"plays": 2},
    {"plays": 2, "delay": 2},
    {"floor": 0.01, "history": True},
]
_FREE = [0.2, 0.5, 0.7]
_SCENARIOS: dict[str, dict[str, Any]] = {
    "binary": {"scenarios": {"some": [0.3, 0.5]}},
    "normal": {"scenarios": {"some": [0.3, 0.5]}, "sd": 1},
    "ordinal": {"scenarios": {"some": [[0.5, 0.3, 0.2]] * 2}, "levels": [0, 1, 2]},
    "survival": {"scenarios": {"some": [3, 5]}, "patients": 2 * HORIZON, "accrual": {"rate": 4}},
}


class Job(NamedTuple):
    shared: Sequence[Callable[[], None]]  # calls that are needed whatever the policy
    with_policy: Callable[[Policy], None] | None = None


class _Plain:
    """A policy or a rule in plain Python. All such classes are played by the same kernels."""

    def __init__(self, arms: int, rng: np.random.Generator) -> None:
        pass

    def choose(self) -> int:
        return 0

    def update(self, arm: int, reward: float, collided: bool = False) -> None:
        pass


def _on_each_problem(
    play: Callable[..., Any], policy: Any, runs: Sequence[int] = _RUNS, **options: Any
) -> None:
    options = {"horizon": HORIZON} | options | _QUIET
    for pair in zip(small_problems(3), small_problems(2), strict=True):
        for problem in pair:  # two arms are for the policies that take no more
            with where_it_fits():
                for count in runs:
                    play(problem, [policy], runs=count, **options)
                break


def _simulate_plain_python() -> None:
    _simulate(_Plain)
    drawn = Sampled([lambda rng: rng.random()] * 2, means=[0.5, 0.5])
    simulate(drawn, [_Plain], horizon=HORIZON, runs=1, **_QUIET)


def _simulate(policy: Any) -> None:
    for options in _STUDIES:
        _on_each_problem(simulate, policy, **options)


def _identify(policy: Any) -> None:
    _on_each_problem(lambda *given, **named: identify(*given, **named).summary(), policy)


def _identify_by_rules() -> None:
    for rule in *SAMPLING_RULES, _Plain:
        _identify(rule)


def _share_channels() -> None:
    exported = (getattr(radio, name) for name in radio.__all__)
    kinds = [kind for kind in exported if isinstance(kind, type) and "name" in vars(kind)]
    channels: list[Any] = [_FREE, [_FREE, _FREE[::-1]], radio.GilbertElliott(_FREE, _FREE)]
    rules = [_Plain, *itertools.chain.from_iterable(map(variants, kinds))]
    for rule, model, users, runs in itertools.product(rules, channels, (1, 2), _RUNS):
        with where_it_fits():
            simulate_radio(model, [rule], users=users, horizon=HORIZON, runs=runs, **_QUIET)


def _share_channels_by(index: Policy) -> None:
    for kind, runs in itertools.product(
        (radio.SingleUser, radio.RhoRand, radio.Centralised), _RUNS
    ):
        with where_it_fits():
            simulate_radio(_FREE, [kind(index=index)], horizon=HORIZON, runs=runs, **_QUIET)


def _designs(rule: str | Policy) -> Iterator[Design]:
    """A policy's kernels differ where each outcome is known before the next patient comes."""
    schedules = [HORIZON // 2, HORIZON], range(1, HORIZON + 1)
    for (outcome, keys), looks in itertools.product(_SCENARIOS.items(), schedules):
        more = {"strata": {"site": {"levels": [1, 2]}}} if rule == "minimisation" else {}
        with contextlib.suppress(InputError):
            yield Design(
                ["a", "b"],
                outcome,
                "higher",
                list(looks),
                allocation={"rule": rule},
                **keys,
                **more,
            )


def _run_trials(rule: str | Policy) -> None:
    ten = {"patient": range(10), "arm": ["a", "b"] * 5, "site": 1, "time": range(1, 11), "event": 1}
    for design in _designs(rule):
        for exact in False, True:
            with where_it_fits():
                simulate_trial(design, runs=2, exact=exact, **_QUIET)
        with where_it_fits():
            analyse_trial(design, pl.DataFrame(ten | {"outcome": [0, 1, 1, 1, 0] * 2}))
        with where_it_fits():
            randomise_trial(design)


def _run_trials_by_rules() -> None:
    compile_ahead()
    design_in_words(Design(["a", "b"], "binary", "higher", [2], allocation={"minimum": 0.1}))
    for rule in ALLOCATION_RULES:
        _run_trials(rule)


def _allocate() -> None:
    rows = {"arm": ["a", "b"] * 2, "date": ["2026-01-01"] * 2 + ["2026-01-02"] * 2}
    totals: dict[str, Any] = {"trials": [50, 60, 90, 20], "successes": [5, 9, 12, 4]}
    amounts: dict[str, Any] = {
        "trials": [50, 60, 90, 20],
        "mean": [1.5, 2.5, 1.0, 3.0],
        "sd": [1.0] * 4,
    }
    for columns, pool in itertools.product((totals, amounts), (False, True)):
        allocate(pl.DataFrame({**rows, **columns}), pool=pool, margin=0.01, batch=10).to_dict()


def _evaluate() -> None:
    random, rows = np.random.default_rng(0), 300
    columns = {"arm": random.choice(["a", "b"], rows), "reward": random.integers(2, size=rows)}
    log = pl.DataFrame(columns | {"x": random.random(rows), "propensity": 0.5})
    with uncompiled_policies():
        evaluate(log, ["uniform", "ucb1"], context="x")
        evaluate(log, "arm:a", context="x", features={"a": {"y": 1}, "b": {"y": 2}})
        train(log, "ucb1")


def _tabulate_indices() -> None:
    for discount, horizon in (0.5, None), (None, 3):
        indices.bernoulli_indices(discount, horizon, None, 1.0, 1.0)
        indices.normal_indices(discount, horizon, None)
    optimal.gittins_bernoulli(1, 1, 0.5)
    optimal.whittle_bernoulli(1, 1, 3)
    optimal.bayes_optimal(3).under([0.3, 0.5])


_LIVE = *live_calls.OF_EVERY_STORE, live_calls.use_a_bandit
# By command. The longest come first, so that no core is left with one at the end.
JOBS = {
    "trial": Job([_run_trials_by_rules], _run_trials),
    "radio": Job([_share_channels], _share_channels_by),
    "identify": Job([_identify_by_rules], _identify),
    "live": Job(_LIVE, live_calls.play),
    "simulate": Job([_simulate_plain_python], _simulate),
    "evaluate": Job([*_LIVE, _evaluate], live_calls.play),
    "allocate": Job([_allocate]),
    "gittins": Job([_tabulate_indices]),
}


def call_with(kind: type[Policy], jobs: Sequence[str]) -> None:
    """Each form of a policy, in each of these jobs."""
    calls = dict.fromkeys(call for job in jobs if (call := JOBS[job].with_policy))
    for policy, call in itertools.product(variants(kind), calls):
        call(policy)
