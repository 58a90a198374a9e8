"""Cutting a study into tasks, and running one. The cut never depends on where they run."""

import contextlib
import functools
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from manchot._jit.calls import address_of
from manchot._jit.compilation import Floats, Integers
from manchot._jit.pointers import round_up
from manchot.engine.binding import BoundPolicy, bind, prepare
from manchot.engine.choice import PACK
from manchot.engine.plain import PlainPolicy, attached, bind_either
from manchot.engine.standings import new_standings
from manchot.errors import within
from manchot.execution.tasks import blaming, cut_runs, finished, python_runs_per_task
from manchot.plain_code import one_at_a_time
from manchot.policies.base.block import MAX_LANES, new_block
from manchot.policies.base.policy import Policy, Rule, Setting
from manchot.problems.contract import BEGIN, PAY, Begin, Case, Pay, Problem, new_world
from manchot.simulation.feedback import new_queue, slots_needed
from manchot.simulation.fused import MAX_RUNS_ALONE, can_fuse, fused_loop
from manchot.simulation.history import Pulls, recorded_pulls
from manchot.simulation.moments import RunMoments
from manchot.simulation.plan import RoundPlan
from manchot.simulation.plays import check_ranks_arms, new_slate
from manchot.simulation.recorder import REWARD, new_recorder
from manchot.simulation.rounds import round_loop
from manchot.simulation.spacing import Spacing
from manchot.simulation.study import Study

_CELLS_IN_CACHE = 16_384
_MAX_QUEUED = 4_000_000
_SCORES_PER_TASK = 30_000_000  # some milliseconds: long beside a task's set-up in Python
_MAX_ARM_RECORDS = 500_000


class SimulationTask(NamedTuple):
    """Consecutive runs of one policy on one case."""

    label: str
    policy: BoundPolicy
    case: Case
    plan: RoundPlan
    lanes: int
    delay: int
    batch: int
    plays: int
    spacing: Spacing
    kept_per_round: int  # pulls, for the history; 0 without one
    by_rank: bool
    source: tuple[Problem, Policy, Setting]

    @property
    def in_python(self) -> bool:
        return self.source[0].in_python() or isinstance(self.source[1], PlainPolicy)

    def run(self, signals: Integers) -> "SimulationSummary | None":
        with one_at_a_time() if self.in_python else contextlib.nullcontext():
            return _run(self, signals)

    def __reduce__(self) -> tuple[Any, ...]:
        """Kernels' addresses mean nothing in another process, so there it is bound anew."""
        return _rebound, tuple((self._asdict() | {"policy": None, "case": None}).values())


def _rebound(*fields: Any) -> SimulationTask:
    task = SimulationTask(*fields)
    problem, unbound, setting = task.source
    policy = _bound(unbound, setting, task.plan.floor, task.plays, bool(task.plan.fused))
    plan = task.plan._replace(**_addresses(problem, policy, task.lanes, task.plays))
    return task._replace(policy=policy, case=problem.cases()[plan.case], plan=plan)


def _bound(
    policy: Policy, setting: Setting, floor: float | None, plays: int, fuses: bool
) -> BoundPolicy:
    return bind(policy, setting, True) if fuses else bind_either(policy, setting, floor, plays)


def _addresses(problem: Problem, policy: BoundPolicy, lanes: int, plays: int) -> dict[str, Any]:
    """Compile all else that a task calls, and give the addresses for its plan."""
    round_loop(plays > 1, bool(policy.steps))
    if policy.steps:
        fused = fused_loop(policy.steps, problem.pay_kernel(), lanes == 1)
        own = {"fused": fused, "begin": _begin_address(problem.begin_kernel())}
    else:
        own = dict(zip(("begin", "advance", "pay"), kernels_of(problem), strict=True))
    return own | {"score": policy.score, "update": policy.update, "name_best": policy.name_best}


class SimulationSummary(NamedTuple):
    label: str
    plan: RoundPlan
    finals: Floats  # [figure, run]
    curves: RunMoments  # [figure, point]
    shares: RunMoments  # [arm]
    pulls: Pulls | None = None


def _in_pulls(study: Study) -> list[Setting]:
    """A policy counts time in pulls, of which a round may have several."""
    leaders_only = study.plays == 1 and not (study.delayed or study.floor)
    return [
        each._replace(horizon=each.horizon * study.plays, leaders_only=leaders_only)
        for each in study.settings()
    ]


def check_fits(study: Study) -> Setting:
    """Refuse any policy that does not fit, before anything is compiled. Gives the longest case."""
    settings = list(dict.fromkeys(_in_pulls(study)))
    for label, policy in study.policies.items():
        with within(f"policy {label!r}"):
            if study.plays > 1:
                check_ranks_arms(policy)
            for setting in settings:
                prepare(policy, setting)
    return max(settings, key=lambda setting: setting.horizon)


def cut(study: Study) -> Iterator[SimulationTask]:
    """The tasks, by policy, then case, then run. A misfit is refused before any is made."""
    longest = check_fits(study)

    @functools.lru_cache(len(study.policies))
    def bound(label: str, setting: Setting) -> BoundPolicy:
        fuses = can_fuse(study.problem, study.policies[label], setting)
        return _bound(study.policies[label], setting, study.floor, study.plays, fuses)

    for label in study.policies:
        with within(f"policy {label!r}"):
            bound(label, longest)
    return _tasks(study, _in_pulls(study), bound)


@functools.cache
def _begin_address(begin: Begin) -> int:
    return address_of(begin, BEGIN)


@functools.cache
def _pay_address(pay: Pay | None) -> int:
    return address_of(pay, PAY) if pay else 0


def kernels_of(problem: Problem) -> tuple[int, int, int]:
    begin = _begin_address(problem.begin_kernel())
    return begin, _pay_address(problem.advance_kernel()), _pay_address(problem.pay_kernel())


def _tasks(
    study: Study,
    settings: list[Setting],
    bound: Callable[[str, Setting], BoundPolicy],
) -> Iterator[SimulationTask]:
    problem = study.problem
    recording = study.spacing(), study.history * study.pulls_per_round, problem.arm_names() is None
    for label in study.policies:
        for index, (case, setting) in enumerate(zip(problem.cases(), settings, strict=True)):
            policy = bound(label, setting)
            is_plain = isinstance(study.policies[label], PlainPolicy)
            source = problem, study.policies[label], setting
            room = policy.block_spec.memory_rows + case.room
            # With a window, each run's rewards come at their own times.
            alone = policy.one_lane or problem.one_lane or problem.reward_window()
            lanes = 1 if alone else _lanes(study, setting, room)
            if policy.steps and (study.runs <= MAX_RUNS_ALONE or lanes < PACK):
                lanes = 1
            addresses = _addresses(problem, policy, lanes, study.plays)
            floor = study.floor_of(study.policies[label], case.arms)
            may_open = not (study.delayed or floor)  # or even the first pulls must be scored
            affordable = (
                _SCORES_PER_TASK // setting.horizon // study.policies[label].effort(setting)
            )
            wanted = min(affordable, _MAX_ARM_RECORDS) // case.arms
            if is_plain or problem.in_python():
                wanted = min(wanted, python_runs_per_task(study.runs, setting.horizon))
            for first, runs in cut_runs(study.runs, wanted, lanes):
                plan = RoundPlan(
                    np.uint64(study.seed),
                    index,
                    first,
                    runs,
                    setting.horizon // study.plays,
                    *((0.0, 1.0) if is_plain else (setting.origin, setting.unit)),
                    floor,
                    policy.rule == Rule.PROPORTIONAL,
                    study.policies[label].reads_codes,
                    case.arms if policy.opens_with_each_arm and may_open else 0,
                    **addresses,
                )
                yield SimulationTask(
                    label,
                    policy,
                    case,
                    plan,
                    lanes,
                    study.delay,
                    study.batch,
                    study.plays,
                    *recording,
                    source,
                )


def lanes_in_cache(arms: int) -> int:
    """In whole packs."""
    return min(MAX_LANES, max(_CELLS_IN_CACHE // arms & -PACK, PACK))


def _lanes(study: Study, setting: Setting, memory_rows: int) -> int:
    """As many as fit the cache, in whole packs, with few left spare in the last block."""
    queued = slots_needed(study.delay, study.batch, setting.horizon) * study.plays + memory_rows
    most = min(lanes_in_cache(setting.arms), _MAX_QUEUED // queued)
    if most < PACK or study.runs <= PACK // 4:
        return max(min(most, study.runs, PACK // 4), 1)
    most -= most % PACK
    blocks = -(-study.runs // most)
    return round_up(-(-study.runs // blocks), PACK)


def _run(task: SimulationTask, signals: Integers) -> SimulationSummary | None:
    """The task's summary, or None if it was told to stop."""
    policy, plan, arms, lanes = task.policy, task.plan, task.case.arms, task.lanes
    rounds, kept = task.spacing.rounds(plan.horizon), task.kept_per_round * plan.horizon
    recorder = new_recorder(arms, lanes, plan.runs, rounds * task.plays, kept)
    block = new_block(arms, lanes, policy.block_spec)
    block = attached(task.label, *task.source[1:], task.plays, block)
    world = new_world(task.case, lanes, plan.horizon, task.delay + task.batch, task.plays)
    run_keys = np.empty(lanes, np.uint64)
    window, at_once = task.source[0].reward_window(), (policy.count_pull, policy.credit)
    late = task.delay, task.batch, plan.horizon, lanes, window, at_once, task.plays
    queue = None if plan.fused else new_queue(*late)
    order = np.empty(block.cells if plan.opening else 0, np.int64)
    fresh_arm, play = policy.block_spec.fresh_arm, round_loop(task.plays > 1, bool(plan.fused))
    state = block, world, queue, new_slate(task.plays, lanes), recorder, new_standings(lanes)
    with blaming(f"policy {task.label!r}", lambda: task.source[0].culprit(world)):
        answer = play(plan, fresh_arm, *state, run_keys, order, signals)
        if not finished(answer):
            return None
    pulls = recorder.arm_pulls
    if task.by_rank:
        pulls = np.take_along_axis(pulls, np.argsort(-recorder.arm_means, kind="stable"), axis=1)
    recorder.curves[:, REWARD] *= [[task.plays], [task.plays], [task.plays**2]]  # to per round
    curves = RunMoments.about(plan.runs, *recorder.curves)
    history = recorded_pulls(recorder, plan.runs, plan.horizon)
    return SimulationSummary(
        task.label,
        plan,
        recorder.finals,
        curves,
        RunMoments.of(pulls / (plan.horizon * task.plays)),
        history,
    )
