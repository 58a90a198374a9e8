"""Find the best arm with a given confidence, and count the pulls that it takes."""

import contextlib
from pathlib import Path

from manchot._jit.compilation import Floats
from manchot.execution.backend import Backend, CheckpointLike, ClusterLike
from manchot.identification.findings import IdentificationFindings
from manchot.identification.readers import plan_study
from manchot.identification.study import IdentificationStudy
from manchot.identification.tasks import PULLS, STOPS, cut
from manchot.identification.thresholds import ThresholdName
from manchot.identification.views import tables as identification_tables
from manchot.identification.views.answers import answer
from manchot.policy_files import SimulatedPolicies
from manchot.problems.contract import Problem
from manchot.reports import terminal
from manchot.reports.layout import Chart, Grid, Marks, Page, Section
from manchot.reports.presentable import Presentable
from manchot.simulation.views.marks import mark_ranking
from manchot.simulation.views.reproduction import study_steps, without_folders


class Identification(IdentificationFindings, Presentable):
    """What `identify` found."""

    tables = ("summary", "curves", "arms", "differences", "runs")
    charts = ("pulls", "stopped")

    def overview(self) -> tuple[str, Grid]:
        """The heading and the table that the command line prints."""
        return identification_tables.heading(self.study), identification_tables.ranking(self)

    def _pulls(self) -> tuple[dict[str, Floats], list[str]]:
        """Each policy's pulls, and the policies with a run that never stopped."""
        pulls = {label: finals[PULLS] for label, finals in self._finals.items()}
        cut_short = [label for label, finals in self._finals.items() if not finals[STOPS].all()]
        return pulls, cut_short

    def _marked(self, grid: Grid) -> tuple[Grid, Marks]:
        return mark_ranking(grid, *self._pulls())

    def _draw(self, chart: str) -> Chart:
        from manchot.identification.views.charts import CHARTS

        return CHARTS[chart](self)

    def _page(self) -> Page:
        shown = without_folders(self)
        (heading, grid), charts = shown.overview(), list(map(shown.plot, self.charts))
        sections = [Section("Ranking", "", grid, charts, shown._marked(grid)[1])]
        found, again = answer(shown, *shown._pulls()), study_steps("identify", shown)
        return Page("Finding the best arm", heading, sections, self.spec, found, again)

    def __repr__(self) -> str:
        return "\n".join([super().__repr__(), *self.notes])


def identify(
    problem: Problem | str | Path,
    policies: SimulatedPolicies | None = None,
    *,
    delta: float | None = None,
    threshold: ThresholdName | None = None,
    horizon: int | None = None,
    runs: int | None = None,
    seed: int | None = None,
    threads: int | None = None,
    cluster: ClusterLike = None,
    checkpoint: CheckpointLike = None,
    progress: bool | None = None,
) -> Identification:
    """Let each policy pull until it can name the best arm, with a chance `delta` (0.05) of error.

    `problem` may be the path of a study file, whose values the other arguments replace. The
    policies are "track-and-stop", "kl-lucb", "racing" and "top-two" unless given; any policy of
    `simulate` can also sample, and is stopped by Chernoff's rule. `threshold` is "heuristic" or
    "proved". A run is given up after `horizon` pulls. The result depends on the seed, never on
    `threads` or `cluster`. With a `checkpoint` file, the same call resumes after an interruption.

    >>> from manchot.problems import Bernoulli
    >>> result = identify(Bernoulli([0.7, 0.5, 0.4]), ["track-and-stop", "kl-lucb"], runs=100)
    >>> result.summary().sort("pulls")["policy"].to_list()
    ['track-and-stop', 'kl-lucb']
    """
    options = {"policies": policies, "delta": delta, "threshold": threshold, "horizon": horizon}
    options |= {"runs": runs, "seed": seed}
    if isinstance(problem, str | Path):
        study = plan_study(options, Path(problem))
    else:
        study = plan_study({"problem": problem, **options})
    return run_planned(study, Backend(threads, cluster, checkpoint), progress)


def run_planned(
    study: IdentificationStudy, backend: Backend, progress: bool | None
) -> Identification:
    runs = len(study.policies) * len(study.problem.cases()) * study.runs
    with (
        backend.open(vars(study)) as run,
        terminal.progress(runs, progress) as report,
        contextlib.closing(run(cut(study), report)) as summaries,
    ):
        return Identification(study, summaries)
