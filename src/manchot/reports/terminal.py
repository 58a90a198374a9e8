"""Tables and progress for a terminal."""

import contextlib
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any, TextIO

from manchot._jit import debugging
from manchot.reports.layout import Grid, printable

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BEFORE_A_BAR = 0.5
_SECONDS_BETWEEN_LINES = 5.0
_WIDTH_OF_A_PIPE = 200


def show(heading: str, grid: Grid, summary: str = "", file: TextIO | None = None) -> None:
    """On standard output, or as plain text in `file`."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    plain: dict[str, Any] = {"force_terminal": False, "force_jupyter": False} if file else {}
    console = Console(file=file, highlight=False, markup=False, emoji=False, **plain)
    if not console.is_terminal:
        console.width = _WIDTH_OF_A_PIPE
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True, show_edge=False)
    for place, title in enumerate(grid.header):
        is_text = place in grid.text_columns
        table.add_column(
            Text(printable(title)), justify="left" if is_text else "right", overflow="fold"
        )
    for row in grid.rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console.print(Text(printable(heading), "bold"))
    if summary:
        console.print(Text(printable(summary)), soft_wrap=not console.is_terminal)
    console.print("", table, sep="\n")
    if grid.note:
        console.print(
            "", Text(printable(grid.note), "dim"), sep="\n", width=min(console.width, 100)
        )


def show_all(tables: Iterable[tuple[str, Grid]], file: TextIO | None = None) -> None:
    for place, (heading, grid) in enumerate(tables):
        print(end="\n" * bool(place), file=file)
        show(heading, grid, file=file)


@contextlib.contextmanager
def progress(
    total: int, wanted: bool | None, doing: str = "Simulating"
) -> Iterator[Callable[[int], None]]:
    """A function to call with the work done. Short work shows nothing.

    A terminal or a notebook gets a bar; a log gets an occasional line, if that is `wanted`.
    """
    due = time.monotonic() + _SECONDS_BEFORE_A_BAR
    bar: Progress | None = None

    def report(done: int) -> None:
        nonlocal bar, due
        if wanted is False or time.monotonic() < due or debugging():  # a bar would hide a prompt
            return
        if bar is None:
            bar = _new_bar(total, doing)
            if _is_watched(bar):
                stack.enter_context(bar)
            else:
                due += _SECONDS_BETWEEN_LINES
        elif _is_watched(bar):
            bar.update(bar.task_ids[0], completed=done)
        elif wanted and done:  # nothing is done while kernels compile
            bar.console.print(f"manchot: {done / total:.0%} done", highlight=False)
            due = time.monotonic() + _SECONDS_BETWEEN_LINES

    with contextlib.ExitStack() as stack:
        yield report


def _is_watched(bar: "Progress") -> bool:
    return bar.console.is_terminal or bar.console.is_jupyter


def _new_bar(total: int, doing: str) -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    bar.add_task(doing, total=total)
    return bar
