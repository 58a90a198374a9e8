"""manchot train"""

from pathlib import Path
from typing import Annotated

from manchot.cli.logs import ExperimentName, Layout, Log, LogOutputs, Method, opened
from manchot.cli.options import option, with_groups
from manchot.cli.outputs import check_output
from manchot.cli.reading import Reading, notes_shown
from manchot.cli.running import command, say


@with_groups
def train(
    log_file: Log,
    *,
    policy: Annotated[str, option("The policy (auto).", "POLICY", "--policy", "-p")] = "auto",
    save: Annotated[Path | None, option("Write the trained bandit as JSON.", "FILE")] = None,
    holdout: Annotated[float, option("The last share of rows, to judge it on (0.3).", "P")] = 0.3,
    experiment: ExperimentName = None,
    layout: Layout,
    reading: Reading,
    method: Method,
    outputs: LogOutputs,
) -> None:
    """From a log: a trained policy, and its worth on rows that it did not see."""
    with command(), notes_shown():
        from manchot.files.writing import write_whole
        from manchot.offpolicy import api as training
        from manchot.offpolicy.results import Training

        outputs.check(inputs := [log_file, layout.get("features")])
        check_output(save, [".json"], inputs)
        Training.check_views(outputs.table, outputs.chart)
        with opened(log_file, experiment) as source:
            found = training.train(source, policy, **layout, **reading, **method, holdout=holdout)
        for warning in found.warnings:
            say("warning: ", warning)
        if save:
            write_whole(save, found.bandit.to_json().encode())
            say(f"wrote {save}")
        outputs.deliver(found)
