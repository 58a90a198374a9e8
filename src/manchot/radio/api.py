"""Compare the rules by which radios share channels."""

import contextlib
from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path
from typing import Any, cast

from numpy.typing import ArrayLike

from manchot.execution.backend import Backend, CheckpointLike, ClusterLike
from manchot.execution.threads import Runner
from manchot.radio.channels import Channels
from manchot.radio.findings import RadioFindings
from manchot.radio.network import Span
from manchot.radio.readers.rules import Rules
from manchot.radio.readers.studies import RADIO, reader_of
from manchot.radio.study import RadioStudy
from manchot.radio.tasks import cut
from manchot.radio.views import tables as radio_tables
from manchot.reports.layout import Chart, Grid, Marks, Page, Section
from manchot.reports.presentable import Presentable
from manchot.simulation.api import SweepResult, play_each
from manchot.simulation.readers.studies import plan_study
from manchot.simulation.study import Study
from manchot.simulation.sweeps import Sweep
from manchot.simulation.views.answers import ranking_answer
from manchot.simulation.views.marks import mark_ranking
from manchot.simulation.views.reproduction import study_steps, without_folders
from manchot.simulation.views.tables import sweep_table


class RadioResult(RadioFindings, Presentable):
    """What `simulate_radio` found."""

    tables = (
        "summary",
        "curves",
        "arms",
        "users",
        "seats",
        "schedule",
        "differences",
        "groups",
        "runs",
    )
    charts = ("regret", "seats", "throughput", "spread", "best-channels", "channels")

    def overview(self) -> tuple[str, Grid]:
        """The heading and the table that the command line prints."""
        return radio_tables.heading(self.study), radio_tables.ranking(self)

    def _marked(self, grid: Grid) -> tuple[Grid, Marks]:
        return mark_ranking(grid, {label: self.regrets(label) for label in self.study.policies})

    def _draw(self, chart: str) -> Chart:
        from manchot.radio.views.charts import CHARTS

        return CHARTS[chart](self)

    def _page(self) -> Page:
        shown = without_folders(self)
        (heading, grid), charts = shown.overview(), list(map(shown.plot, self.charts))
        sections = [Section("Ranking", "", grid, charts, shown._marked(grid)[1])]
        regrets = {label: shown.regrets(label) for label in shown.study.policies}
        answer = ranking_answer(regrets, "successes")
        again = study_steps("simulate_radio", shown, reader_of(self.study.problem))
        return Page("Channel access rules compared", heading, sections, self.spec, answer, again)


class RadioSweepResult(SweepResult):
    """What `sweep_radio` found."""

    tables = ("summary", "curves", "runs")  # type: ignore[assignment]
    study: RadioStudy

    def overview(self) -> tuple[str, Grid]:
        """The heading and the table that the command line prints."""
        note = f"Each cell is a regret. {radio_tables.explanation(self.study)}"
        grid = sweep_table(self)._replace(note=note)
        return radio_tables.heading(self.study, self.parameter), grid

    def _page(self) -> Page:
        reader = reader_of(self.study.problem)
        return self._sweep_page("Channel access rules", "successes", "sweep_radio", reader)


def simulate_radio(
    channels: Channels | ArrayLike,
    rules: Rules | None = None,
    *,
    users: int | None = None,
    stays: Sequence[str | Span] | None = None,
    collision: str = "all-lose",
    feedback: str = "full",
    false_alarm: float = 0.0,
    miss: float = 0.0,
    horizon: int | None = None,
    runs: int | None = None,
    seed: int = 0,
    record: str | Collection[int] = "even",
    threads: int | None = None,
    cluster: ClusterLike = None,
    checkpoint: CheckpointLike = None,
    progress: bool | None = None,
) -> RadioResult:
    """Let `users` radios share `channels` under each rule, for `runs` runs of `horizon` slots.

    `channels` are the chances that each is free, a row of them for each user, or a model from
    `manchot.radio`. A rule is a name, an object, or a plain class with `choose` and `update`.
    `stays` gives each user's first and last slot, such as "1-5000" or (2001, None). There is one
    user, unless rows or stays say otherwise. A collision is "all-lose" or "one-wins". With
    `feedback` "on-air", only a user that sends can notice one. The result depends on the seed,
    never on `threads` or `cluster`. With a `checkpoint` file, the same call resumes after an
    interruption. `record` gives the slots at which curves get a point, as in `simulate`.

    >>> result = simulate_radio([0, 1, 1], "centralised", users=2, horizon=100, runs=10)
    >>> result.summary().select("regret", "throughput").row(0)
    (0.0, 2.0)
    """
    options = {"channels": channels, "rules": rules, "users": users, "stays": stays}
    sensing = {"collision": collision, "feedback": feedback, "false_alarm": false_alarm}
    sizes = {"miss": miss, "horizon": horizon, "runs": runs, "seed": seed, "record": record}
    study = plan_study({**options, **sensing, **sizes}, kind=RADIO)
    return cast(RadioResult, run_radios(study, Backend(threads, cluster, checkpoint), progress))


def sweep_radio(
    channels: Channels | ArrayLike,
    rules: Rules,
    parameter: str,
    values: Iterable[Any],
    *,
    threads: int | None = None,
    cluster: ClusterLike = None,
    checkpoint: CheckpointLike = None,
    progress: bool | None = None,
    **options: Any,
) -> RadioSweepResult:
    """`simulate_radio` at each value of a setting, such as users, or of a rule's or index's option.

    >>> result = sweep_radio([1, 1], "centralised", "users", [1, 2], horizon=10, runs=2)
    >>> result.summary()["throughput"].to_list()
    [1.0, 2.0]
    """
    swept = {"parameter": parameter, "values": list(values)}
    planned = plan_study(
        {"channels": channels, "rules": rules, "sweep": swept, **options}, kind=RADIO
    )
    backend = Backend(threads, cluster, checkpoint)
    return cast(RadioSweepResult, run_radios(planned, backend, progress))


def run_radio_study(
    path: str | Path,
    *,
    threads: int | None = None,
    cluster: ClusterLike = None,
    checkpoint: CheckpointLike = None,
    progress: bool | None = None,
    **overrides: Any,
) -> RadioResult | RadioSweepResult:
    """Play the study of radios in a TOML file. Keywords such as `runs=100` replace its values."""
    planned = plan_study(overrides, Path(path), RADIO)
    return run_radios(planned, Backend(threads, cluster, checkpoint), progress)


def run_radios(
    planned: Study | Sweep, backend: Backend, progress: bool | None
) -> RadioResult | RadioSweepResult:
    results = play_each(planned, backend, progress, _play)
    return results[0] if isinstance(planned, Study) else RadioSweepResult(planned, results)


def _play(study: RadioStudy, run: Runner, report: Callable[[int], None]) -> RadioResult:
    with contextlib.closing(run(cut(study), report)) as summaries:
        return RadioResult(study, summaries)
