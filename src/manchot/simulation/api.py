"""Compare policies by simulation."""

from collections.abc import Callable, Collection, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, cast

from manchot.execution.backend import Backend, CheckpointLike, ClusterLike
from manchot.execution.threads import Runner
from manchot.policy_files import SimulatedPolicies
from manchot.problems.contract import Problem
from manchot.reports import terminal
from manchot.reports.layout import Grid, Marks, Page, Section
from manchot.reports.presentable import Presentable
from manchot.simulation.findings import Findings
from manchot.simulation.history import check_history_size
from manchot.simulation.outcome import play, total_pulls
from manchot.simulation.readers.studies import DEFAULT_POLICIES, plan_study
from manchot.simulation.study import Study
from manchot.simulation.sweeps import Sweep, SweepFindings
from manchot.simulation.views import tables as study_tables
from manchot.simulation.views.answers import ranking_answer, sweep_answer
from manchot.simulation.views.marks import mark_ranking, mark_sweep, mark_sweep_report
from manchot.simulation.views.reproduction import study_steps, without_folders

if TYPE_CHECKING:
    from manchot.reports.charts import Chart

Found = TypeVar("Found")


class Result(Findings, Presentable):
    """What `simulate` found."""

    tables = ("summary", "curves", "arms", "differences", "groups", "runs", "history", "bounds")
    charts = ("regret", "spread", "best-arm", "reward", "arms", "theory")

    def overview(self) -> tuple[str, Grid]:
        """The heading and the table that the command line prints."""
        return study_tables.heading(self.study), study_tables.ranking(self)

    def _marked(self, grid: Grid) -> tuple[Grid, Marks]:
        return mark_ranking(grid, {label: self.regrets(label) for label in self.study.policies})

    def _draw(self, chart: str) -> "Chart":
        from manchot.simulation.views.charts import CHARTS

        return CHARTS[chart](self)

    def _page(self) -> Page:
        from manchot.simulation.views.charts import all_charts

        shown = without_folders(self)
        heading, grid = shown.overview()
        sections = [Section("Ranking", "", grid, all_charts(shown), shown._marked(grid)[1])]
        answer = ranking_answer({label: shown.regrets(label) for label in shown.study.policies})
        again = study_steps("simulate", shown)
        return Page("Bandit policies compared", heading, sections, self.spec, answer, again)


class SweepResult(SweepFindings, Presentable):
    """What `sweep` found."""

    tables = ("summary", "curves", "runs", "history")
    charts = ("regret",)

    def overview(self) -> tuple[str, Grid]:
        """The heading and the table that the command line prints."""
        return study_tables.heading(self.study, self.parameter), study_tables.sweep_table(self)

    def _marked(self, grid: Grid) -> tuple[Grid, Marks]:
        return mark_sweep(grid, self)

    def _draw(self, chart: str) -> "Chart":
        from manchot.simulation.views import charts as study_charts

        return study_charts.sweep(self)

    def _page(self) -> Page:
        return self._sweep_page("Bandit policies", "reward", "sweep")

    def _sweep_page(self, subject: str, lost: str, function: str, reader: str = "") -> Page:
        shown = without_folders(self)
        heading, grid = shown.overview()
        sections = [Section("Final regret", "", grid, [shown.plot()], mark_sweep_report(shown))]
        answer, again = sweep_answer(shown, lost), study_steps(function, shown, reader)
        return Page(f"{subject} by {self.parameter}", heading, sections, self.spec, answer, again)


def simulate(
    problem: Problem,
    policies: SimulatedPolicies = DEFAULT_POLICIES,
    *,
    horizon: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    delay: int = 0,
    batch: int = 1,
    floor: float | None = None,
    plays: int = 1,
    record: str | Collection[int] = "even",
    history: bool = False,
    threads: int | None = None,
    cluster: ClusterLike = None,
    checkpoint: CheckpointLike = None,
    progress: bool | None = None,
) -> Result:
    """Play each policy on `problem` for `runs` independent runs of `horizon` rounds.

    The horizon is 10,000 unless the problem has its own. A reward is seen `delay` rounds after its
    pull, at the next multiple of `batch` rounds. Each arm keeps a chance of at least `floor`, as in
    a stored experiment; unless it is given, only `auto` has one. The result depends on the seed,
    never on `threads`, which defaults to every core, nor on `cluster`, a Dask client or a
    scheduler's address. With a `checkpoint` file, the same call resumes after an interruption.
    Long work shows progress in a terminal or notebook.

    `record` gives the rounds at which curves get a point: "even", "log" or a list. With `history`,
    the result keeps every pull, up to 50 million.

    With several `plays`, a round pulls that many arms, those with the highest scores, and regret is
    counted against as many of the best.

    >>> from manchot.problems import Bernoulli
    >>> result = simulate(Bernoulli([0.9, 0.6]), ["ucb1", "uniform"], horizon=500, runs=100)
    >>> result.summary().sort("regret")["policy"].to_list()
    ['ucb1', 'uniform']
    """
    sizes = {"horizon": horizon, "runs": runs, "seed": seed, "delay": delay, "batch": batch}
    kept = {"record": record, "history": history}
    study = plan_study(
        {"problem": problem, "policies": policies, "floor": floor, "plays": plays, **sizes, **kept}
    )
    return cast(Result, run_planned(study, Backend(threads, cluster, checkpoint), progress))


def sweep(
    problem: Problem,
    policies: SimulatedPolicies,
    parameter: str,
    values: Iterable[Any],
    *,
    threads: int | None = None,
    cluster: ClusterLike = None,
    checkpoint: CheckpointLike = None,
    progress: bool | None = None,
    **options: Any,
) -> SweepResult:
    """`simulate` at each value of a policy's option, horizon, delay, batch, floor or `problem.X`.

    >>> from manchot.problems import Bernoulli
    >>> sweep(Bernoulli([1, 0]), "ucb1", "horizon", [2, 3]).summary()["regret"].to_list()
    [1.0, 1.0]
    """
    swept = {"parameter": parameter, "values": list(values)}
    planned = plan_study({"problem": problem, "policies": policies, "sweep": swept, **options})
    return cast(SweepResult, run_planned(planned, Backend(threads, cluster, checkpoint), progress))


def run_study(
    path: str | Path,
    *,
    threads: int | None = None,
    cluster: ClusterLike = None,
    checkpoint: CheckpointLike = None,
    progress: bool | None = None,
    **overrides: Any,
) -> Result | SweepResult:
    """Play the study in a TOML file. Keywords such as `runs=100` replace the file's values."""
    return run_planned(
        plan_study(overrides, Path(path)), Backend(threads, cluster, checkpoint), progress
    )


def run_planned(
    planned: Study | Sweep, backend: Backend, progress: bool | None
) -> Result | SweepResult:
    if isinstance(planned, Study):
        check_history_size([planned], len(planned.policies))
    else:
        check_history_size(planned.studies[: len(planned.values)], len(planned.study.policies))
    results = play_each(
        planned, backend, progress, lambda study, *how: Result(study, play(study, *how))
    )
    return results[0] if isinstance(planned, Study) else SweepResult(planned, results)


def play_each(
    planned: Study | Sweep,
    backend: Backend,
    progress: bool | None,
    play_one: Callable[[Any, Runner, Callable[[int], None]], Found],
) -> list[Found]:
    """What `play_one` finds in each study, under one checkpoint and one progress bar."""
    studies = [planned] if isinstance(planned, Study) else planned.studies
    spec = {part: [vars(study)[part] for study in studies] for part in vars(studies[0])}
    results, done = [], 0
    with (
        backend.open(spec) as run,
        terminal.progress(sum(map(total_pulls, studies)), progress) as report,
    ):
        for study in studies:
            results.append(play_one(study, run, lambda pulls, done=done: report(done + pulls)))  # type: ignore[misc]
            done += total_pulls(study)
    return results
