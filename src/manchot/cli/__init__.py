"""The command line. Each command imports what it needs when it runs, so `--help` is quick."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from manchot.cli import (
    allocate,
    compile,
    data,
    evaluate,
    experiment,
    gittins,
    identify,
    keys,
    memory,
    policies,
    radio,
    rank,
    reward,
    serve,
    ship,
    simulate,
    summaries,
    train,
    trial,
)
from manchot.cli.running import UNAVAILABLE, Strict, group
from manchot.cli.stores import StoreCommand
from manchot.version import __version__

app = group("A multi-armed bandit engine.")
app.command(cls=Strict)(simulate.simulate)
app.command(cls=Strict)(identify.identify)
app.command(cls=Strict)(allocate.allocate)
app.command(cls=StoreCommand)(evaluate.evaluate)
app.command(cls=StoreCommand)(train.train)
experiment.app.command(cls=StoreCommand)(ship.ship)
experiment.app.command(cls=StoreCommand)(rank.rank)
experiment.app.command(cls=StoreCommand)(reward.reward)
experiment.app.command(cls=StoreCommand)(summaries.summaries)
app.add_typer(experiment.app, name="experiment")
app.command(cls=Strict)(policies.policies)
app.command(cls=Strict)(gittins.gittins)
app.add_typer(trial.app, name="trial")
app.command(cls=Strict)(radio.radio)
app.command(cls=StoreCommand)(serve.serve)
app.add_typer(keys.app, name="keys")
app.command(cls=StoreCommand)(data.backup)
app.command(cls=StoreCommand)(data.restore)
app.command("compile", cls=Strict)(compile.compile_ahead)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(__version__)
        raise typer.Exit


@app.callback()
def _manchot(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Both save processor time at the start: imports make many objects and little garbage, and
    # OpenBLAS's idle threads would spin for 2^28 cycles.
    gc.set_threshold(100_000)
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    # The workers of a service write their log for as long as it runs, so it cannot be held back.
    with memory.watched(UNAVAILABLE, may_fork=sys.argv[1:2] != ["serve"]):
        try:
            app(prog_name="manchot")
        finally:
            gc.freeze()  # or the exit would search all of Numba's objects for cycles, five times
