"""The argument and the options of the commands that read a log of decisions."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from manchot.cli.options import (
    Given,
    Group,
    RewardRange,
    Seed,
    Text,
    given,
    option,
    split_items,
    switch,
)
from manchot.cli.outputs import Outputs, choosing
from manchot.errors import InputError

Log = Annotated[
    str,
    typer.Argument(
        help="A table, a Vowpal Wabbit log, or a store with --experiment.", metavar="LOG"
    ),
]
ExperimentName = Annotated[Text, option("The experiment, if LOG is a store.", "NAME")]
LogOutputs = Annotated[Outputs, choosing("summary or positions", "values")]


def _column(help_text: str) -> Any:
    return Annotated[Text, option(help_text, "COLUMN")]


def _layout(context: Text, **options: Any) -> Given:
    return given(context=split_items(context) if context else None, **options)


_LAYOUT = Group(
    _layout,
    arm=_column("The column of arms (arm)."),
    reward=_column("The column of rewards (reward)."),
    propensity=_column("The chance of the logged arm (propensity, or probability)."),
    uniform_log=Annotated[
        bool, switch("State that every arm had the same chance.", "--uniform-log")
    ],
    estimate_propensities=Annotated[
        bool, switch("Fit them, if the logger used only what is logged.", "--estimate-propensities")
    ],
    among=_column("JSON lists of the eligible arms (among)."),
    candidates=_column("JSON objects of the eligible arms and their features."),
    position=_column("Each row's position on its page."),
    ranking=_column("What the rows of one page share (ranking)."),
    context=Annotated[Text, option("The visitor's features, separated by commas.", "COLUMNS")],
    features=Annotated[Text, option("A table of the arms' features, with a row each.", "FILE")],
    reward_range=RewardRange,
)
Layout = Annotated[Given, _LAYOUT]
Method = Annotated[
    Given,
    Group(
        level=Annotated[float | None, option("For the intervals (0.95).", "P")],
        folds=Annotated[int | None, option("For cross-fitting; 1 turns it off (5).", "N")],
        seed=Seed,
    ),
]


@contextlib.contextmanager
def opened(log: str, experiment: Text) -> Iterator[Any]:
    """The file's name, or an experiment of the store."""
    if experiment is None and not _is_store(log):
        yield log
        return
    from manchot.live.api import connect

    with connect(log, create=False) as store:
        if experiment is None and len(names := store.experiments()) != 1:
            raise InputError(f"give --experiment; the store has {', '.join(names) or 'none'}")
        yield store.experiment(names[0] if experiment is None else experiment)


def _is_store(address: str) -> bool:
    from manchot.addresses import is_address

    with contextlib.suppress(OSError):
        if Path(address).is_file():
            with Path(address).open("rb") as file:
                return file.read(16) == b"SQLite format 3\0"
    return is_address(address)
