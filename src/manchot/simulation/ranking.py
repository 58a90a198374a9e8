"""Playing a `Catalogue` problem, through the very calls that a `Bandit` makes."""

from collections import deque
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from manchot._jit.compilation import Floats, Integers
from manchot.catalogue.items import Items
from manchot.catalogue.model import SharedModel
from manchot.catalogue.periods import Periods
from manchot.catalogue.records import context_record, item_record
from manchot.errors import InputError
from manchot.execution.threads import STEPS_DONE, STOP
from manchot.policies import Auto, Uniform
from manchot.problems.catalogue import Catalogue
from manchot.simulation.history import Pulls
from manchot.simulation.moments import RunMoments
from manchot.simulation.plan import RoundPlan
from manchot.simulation.recorder import BEST_FOUND, BEST_SHARE, REGRET, REWARD
from manchot.simulation.site import CatalogueSite
from manchot.simulation.study import Study
from manchot.simulation.tasks import SimulationSummary
from manchot.validation import MAX_SEED

POLICIES = ("auto", "uniform")


def cut_rankings(study: Study) -> Iterator["RankingTask"]:
    """One task for each run. A policy that cannot rank is refused before any is made."""
    for label, policy in study.policies.items():
        if type(policy) not in (Auto, Uniform):
            raise InputError(
                f"policy {label!r} learns neither positions nor items that come and go; a"
                " catalogue takes 'auto' and 'uniform'"
            )
    return (RankingTask(study, label, run) for label in study.policies for run in range(study.runs))


class RankingTask(NamedTuple):
    study: Study
    label: str
    number: int  # of the run

    def run(self, signals: Integers) -> SimulationSummary | None:
        study, (setting,) = self.study, self.study.settings()
        rounds = study.spacing().rounds(setting.horizon)
        run, totals, page = _RankingRun(self), np.zeros((3, len(rounds))), 0
        for point, end in enumerate(rounds.tolist()):
            while page < end:
                if signals[STOP]:
                    return None
                run.play(page)
                page = signals[STEPS_DONE] = page + 1
            totals[:, point] = run.totals
        finals = np.zeros((BEST_FOUND + 1, 1))
        finals[:BEST_FOUND, 0] = run.totals
        finals[BEST_SHARE] /= page
        recent = [REWARD, BEST_SHARE]
        totals[recent] = np.diff(totals[recent], prepend=0) / np.diff(rounds, prepend=0)
        plan = RoundPlan._make([0] * len(RoundPlan._fields))._replace(
            seed=np.uint64(study.seed), first_run=self.number, runs=1, horizon=page
        )
        shares = RunMoments.of(run.by_rank[None] / run.by_rank.sum())
        curves = RunMoments.of(totals[None])
        return SimulationSummary(self.label, plan, finals, curves, shares, run.pulls)


class _RankingRun:
    def __init__(self, task: RankingTask) -> None:
        study, policy = task.study, task.study.policies[task.label]
        assert isinstance(study.problem, Catalogue)
        self._study, self._problem = study, study.problem
        luck, self._random = np.random.default_rng([study.seed, task.number]).spawn(2)
        self._site, self._items = (
            CatalogueSite(study.problem, luck),
            Items(),
        )
        self._learns = isinstance(policy, Auto)
        floor = None if study.floor is None else study.floor * study.problem.arms
        self._model = SharedModel(1, getattr(policy, "goal", "earn"), floor if self._learns else 1)
        self._periods = Periods(self._model)
        self._attention = np.array(study.problem.attentions())
        self._ordered_attention = np.sort(self._attention)
        self._clicks: deque[tuple[int, list[bytes], int]] = deque()
        self.totals, self.by_rank = [0.0] * 3, np.zeros(study.problem.arms)
        shape = 1, study.settings()[0].horizon, study.problem.slots
        self.pulls = Pulls(np.empty(shape, np.int32), np.zeros(shape)) if study.history else None
        for item in range(study.problem.arms):
            self._publish(item, 0)

    def _publish(self, item: int, page: int) -> None:
        self._items.add(item, item_record(item, self._site.publish(item, page)))

    def play(self, page: int) -> None:
        problem, study = self._problem, self._study
        if page and problem.turnover and page % problem.turnover == 0:
            oldest = page // problem.turnover - 1
            self._items.remove(oldest)
            self._publish(oldest + problem.arms, page)
        context, chances, luck = self._site.visit(page)
        seed = int(self._random.integers(MAX_SEED))
        ranking = self._model.rank(problem.slots, context_record(context), self._items.all, seed)
        shown = chances[[int(name) % problem.arms for name in ranking.names]]
        clicked = (luck < self._attention * shown).nonzero()[0].tolist()
        self._record(chances, shown, len(clicked))
        if self.pulls:
            self.pulls.arms[0, page] = [int(name) for name in ranking.names]
            self.pulls.rewards[0, page, clicked] = 1
        if self._learns:
            period, first = self._periods.add(ranking.page)
            self._clicks.extend((page + study.delay, period, first + slot) for slot in clicked)
        while (page + 1) % study.batch == 0 and self._clicks and self._clicks[0][0] <= page:
            self._periods.reward(*self._clicks.popleft()[1:], 1.0)

    def _record(self, chances: Floats, shown: Floats, clicks: int) -> None:
        slots, ordered = len(shown), np.sort(chances)
        self.totals[REGRET] += self._ordered_attention @ ordered[-slots:] - self._attention @ shown
        self.totals[REWARD] += clicks
        for rank in (len(ordered) - ordered.searchsorted(shown, "right")).tolist():
            self.totals[BEST_SHARE] += (rank < slots) / slots
            self.by_rank[rank] += 1
