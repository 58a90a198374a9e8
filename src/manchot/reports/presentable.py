"""What every result can do: become JSON, a table, a chart or a report.

Altair and Polars are slow to import, so they are imported when a chart or a table is asked for.
"""

from __future__ import annotations

import io
import json
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from manchot.errors import InputError
from manchot.files.documents import check_keys
from manchot.files.writing import check_target, write_whole
from manchot.reports import latex
from manchot.reports.layout import Chart, Grid, Marks, Page

if TYPE_CHECKING:
    import polars as pl

CHART_SUFFIXES = (".png", ".svg", ".pdf")
TABLE_SUFFIXES = (".csv", ".parquet")


def check_looks(log: str | None, style: str | None) -> None:
    """Refuse what no chart can be asked for."""
    for name, value, known in ("log", log, ("x", "y", "xy")), ("style", style, ("screen", "print")):
        if value is not None and value not in known:
            raise InputError(
                f"should be {' or '.join(map(repr, known))}; got {value!r}", field=name
            )


class Presentable(ABC):
    """A result, with named `tables` and `charts`."""

    tables: ClassVar[tuple[str, ...]] = ("summary",)  # methods that return a frame
    charts: ClassVar[tuple[str, ...]]  # the first of each is the default

    @classmethod
    def check_views(cls, table: str | None = None, chart: str | None = None) -> None:
        """Refuse the name of a table or a chart that this kind of result lacks."""
        check_keys([table] if table else [], cls.tables, "table")
        check_keys([chart] if chart else [], cls.charts, "chart")

    @abstractmethod
    def summary(self) -> pl.DataFrame:
        """The main table."""

    @abstractmethod
    def to_dict(self) -> dict[str, Any]:
        """All its figures as plain values, with the options that made them."""

    @abstractmethod
    def overview(self) -> tuple[str, Grid]:
        """Its heading, and its main table."""

    @abstractmethod
    def _draw(self, chart: str) -> Chart: ...

    @abstractmethod
    def _page(self) -> Page: ...

    def _marked(self, grid: Grid) -> tuple[Grid, Marks]:
        """The main table as a paper shows it, with its best entries and their ties."""
        return grid, Marks()

    def plot(
        self, chart: str | None = None, *, log: str | None = None, style: str | None = None
    ) -> Chart:
        """An Altair chart: one of `charts`, by default the first.

        `log` puts "x", "y" or "xy" on a log scale. The `style` "print" reads in greyscale.
        """
        self.check_views(chart=chart)
        check_looks(log, style)
        drawn = self._draw(chart or self.charts[0])
        from manchot.reports.charts import restyled

        return restyled(drawn, log or "", style == "print")

    def to_latex(self) -> str:
        """The main table in LaTeX. In a ranking, the best is bold and its ties are underlined."""
        heading, grid = self.overview()
        return latex.render(heading, *self._marked(grid))

    def to_html(self) -> str:
        """A self-contained report."""
        from manchot.reports.html import render

        return render(self._page())

    def printout(self) -> list[tuple[str, Grid]]:
        """All that the command line prints."""
        return [self.overview()]

    def to_json(self) -> str:
        """`to_dict` as JSON text."""
        return json.dumps(self.to_dict(), allow_nan=False)

    def table(self, name: str | None = None) -> pl.DataFrame:
        """One of `tables`, by default the first."""
        self.check_views(table=name)
        frame: pl.DataFrame = getattr(self, name or self.tables[0])()
        return frame

    def save(
        self,
        path: str | Path,
        which: str | None = None,
        *,
        log: str | None = None,
        style: str | None = None,
    ) -> None:
        """Write what the ending asks for: .html, .json, .tex, .csv, .parquet, .png, .svg or .pdf.

        `which` names the table for a CSV or Parquet file, or the chart for an image. An image takes
        `log` and `style` as in `plot`; a PDF has the style "print" unless told otherwise.
        """
        path = Path(path)
        texts = {".html": self.to_html, ".json": self.to_json, ".tex": self.to_latex}
        check_target(path, (*texts, *TABLE_SUFFIXES, *CHART_SUFFIXES))
        suffix = path.suffix.lower()
        if which and suffix in texts:
            holds = "the main table" if suffix == ".tex" else "everything"
            raise InputError(
                f"{path} holds {holds}; only a CSV or Parquet file or an image takes a name"
            )
        if suffix in CHART_SUFFIXES:
            from manchot.reports.charts import save_chart

            style = style or ("print" if suffix == ".pdf" else "screen")
            save_chart(self.plot(which, log=log, style=style), path)
        elif log or style:
            raise InputError(f"{path} is no image, so it has no axes or style to set")
        elif suffix in TABLE_SUFFIXES:
            from manchot.files.export import write_csv, write_parquet

            (write_csv if suffix == ".csv" else write_parquet)(self.table(which), path)
        else:
            write_whole(path, texts[suffix]().encode())

    def __repr__(self) -> str:
        from manchot.reports import terminal

        terminal.show_all(self.printout(), text := io.StringIO())
        return text.getvalue().rstrip()
