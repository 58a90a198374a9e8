"""manchot evaluate"""

from typing import Annotated

from manchot.cli.logs import ExperimentName, Layout, Log, LogOutputs, Method, opened
from manchot.cli.options import option, with_groups
from manchot.cli.reading import Reading, notes_shown
from manchot.cli.running import command, say

_TARGETS = (
    "uniform (the default), arm:NAME, shares:FILE, shares:a=0.2,b=0.8, ranking:a,b,c, column:NAME,"
    " bandit:FILE, or a policy to replay. Give it once for each."
)


@with_groups
def evaluate(
    log_file: Log,
    *,
    target: Annotated[
        list[str] | None, option(_TARGETS, "TARGET", "--target", "-t", "--policy", "-p")
    ] = None,
    experiment: ExperimentName = None,
    layout: Layout,
    reading: Reading,
    method: Method,
    floor: Annotated[
        float | None, option("The least chance of an arm in replay (0, or auto's own).", "P")
    ] = None,
    outputs: LogOutputs,
) -> None:
    """From a log: what other policies would have earned."""
    with command(), notes_shown():
        from manchot.offpolicy import api as evaluation
        from manchot.offpolicy.results import Evaluation

        targets = target or ["uniform"]
        files = (each.partition(":")[2] for each in targets if each.endswith(".csv"))
        outputs.check([log_file, layout.get("features"), *files])
        Evaluation.check_views(outputs.table, outputs.chart)
        with opened(log_file, experiment) as source:
            found = evaluation.evaluate(source, targets, **layout, **reading, **method, floor=floor)
        for warning in found.warnings:
            say("warning: ", warning)
        outputs.deliver(found)
