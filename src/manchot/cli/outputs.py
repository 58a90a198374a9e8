"""Where a command's result goes."""

from collections.abc import Collection
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

from manchot.cli.options import AsJson, Csv, Group, Plot, Report, Text, option
from manchot.cli.running import say
from manchot.errors import InputError

if TYPE_CHECKING:
    from manchot.reports.presentable import Presentable

Inputs = Collection[str | Path | None]


def check_output(path: Path | None, suffixes: Collection[str], inputs: Inputs) -> None:
    """Before any work: the file can be written, and is not one that is being read."""
    from manchot.files.writing import check_target

    if path:
        check_target(path, suffixes)
        read = (each for each in inputs if each and Path(each).exists())
        if path.exists() and any(map(path.samefile, read)):
            raise InputError(f"cannot write {path}: it is also being read")


class Outputs(NamedTuple):
    as_json: bool
    report: Path | None = None
    csv: Path | None = None
    plot: Path | None = None
    table: str | None = None
    chart: str | None = None
    log: str | None = None
    style: str | None = None
    latex: Path | None = None
    history: Path | None = None

    def check(self, inputs: Inputs) -> None:
        from manchot.reports.presentable import CHART_SUFFIXES, TABLE_SUFFIXES, check_looks

        check_output(self.report, [".html"], inputs)
        check_output(self.csv, [".csv"], inputs)
        check_output(self.plot, CHART_SUFFIXES, inputs)
        check_output(self.latex, [".tex"], inputs)
        check_output(self.history, TABLE_SUFFIXES, inputs)
        if self.csv and self.history and self.csv.resolve() == self.history.resolve():
            raise InputError(f"--csv and --history would both write {self.csv}")
        check_looks(self.log, self.style)
        for choice, name, path, needed in (
            (self.table, "--table", self.csv, "--csv"),
            (self.chart, "--chart", self.plot, "--plot"),
            (self.log, "--log", self.plot, "--plot"),
            (self.style, "--style", self.plot, "--plot"),
        ):
            if choice and not path:
                raise InputError(f"{name} needs {needed} FILE")

    def deliver(self, result: "Presentable") -> None:
        from manchot.reports import terminal

        # Files first: printing ends early when the output is piped into `head`.
        try:
            for path, which, looks in (
                (self.report, None, {}),
                (self.csv, self.table, {}),
                (self.latex, None, {}),
                (self.history, "history", {}),
                (self.plot, self.chart, {"log": self.log, "style": self.style}),
            ):
                if path:
                    result.save(path, which, **looks)
                    say(f"wrote {path}")
        finally:
            if self.as_json:
                print(result.to_json())
            else:
                terminal.show_all(result.printout())


_COMMON = {"as_json": AsJson, "report": Report, "csv": Csv}
OutputOptions = Annotated[Outputs, Group(Outputs, **_COMMON, plot=Plot)]


def choosing(tables: str, charts: str) -> Group:
    """`OutputOptions` for a result with several tables and charts, which the help lists."""
    table = Annotated[Text, option(f"Which: {tables}.", "NAME")]
    chart = Annotated[Text, option(f"Which: {charts}.", "NAME")]
    log = Annotated[Text, option("Its axes to put on a log scale: x, y or xy.", "AXES")]
    style = Annotated[
        Text, option("screen, or print, which reads in greyscale (print for a PDF).", "NAME")
    ]
    latex = Annotated[Path | None, option("Write the main table as LaTeX.", "FILE")]
    drawing = {"plot": Plot, "chart": chart, "log": log, "style": style}
    return Group(Outputs, **_COMMON, table=table, latex=latex, **drawing)
