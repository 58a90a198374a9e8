"""What a view shows, apart from how: the terminal and the HTML report share these."""

import math
import unicodedata
from collections.abc import Collection, Iterable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

if TYPE_CHECKING:
    import altair as alt  # slow to import

Chart: TypeAlias = "alt.Chart | alt.LayerChart | alt.FacetChart | alt.VConcatChart"
_DIRECTION_MARKS = {"LRE", "RLE", "LRO", "RLO", "LRI", "RLI", "FSI"}


class Grid(NamedTuple):
    """A table whose cells are ready to show."""

    header: list[str]
    rows: list[list[str]]
    text_columns: frozenset[int] = frozenset({0})  # the others hold numbers
    note: str = ""


class Marks(NamedTuple):
    """A grid's cells that stand out, as (row, column)."""

    best: Collection[tuple[int, int]] = ()
    tied: Collection[tuple[int, int]] = ()
    note: str = ""


class Section(NamedTuple):
    title: str = ""
    text: str = ""
    grid: Grid | None = None
    charts: Sequence[Chart] = ()
    marks: Marks = Marks()  # of the grid


class Step(NamedTuple):
    """A part of "To reproduce": words, then any text that runs as shown."""

    text: str
    code: str = ""


class Page(NamedTuple):
    title: str
    subtitle: str
    sections: Sequence[Section]
    spec: dict[str, Any]
    answer: str = ""  # what was found, and how sure it is
    reproduction: Sequence[Step] = ()


def paragraphs(title: str, texts: Iterable[str]) -> list[Section]:
    return [Section("" if place else title, text) for place, text in enumerate(texts)]


def printable(text: str) -> str:
    """Users' text with control characters spelt out, so that it cannot steer a terminal."""
    return "".join(
        repr(character)[1:-1] if _is_control(character) else character for character in text
    )


def _is_control(character: str) -> bool:
    return (
        unicodedata.bidirectional(character) in _DIRECTION_MARKS
        or unicodedata.category(character) in {"Cc", "Cs"}
        or character in "\ufffe\uffff"
    )


def decimals_for(values: list[float], digits: int = 3) -> int:
    """Enough decimals to give the smallest value that is not zero `digits` digits."""
    sizes = [abs(value) for value in values if value]
    smallest = max(min(sizes, default=1.0), max(sizes, default=1.0) * 1e-4)
    return max(0, digits - 1 - math.floor(math.log10(smallest)))


def with_error(value: float, error: float | None, decimals: int, sign: str = "") -> str:
    shown = f"{value:{sign},.{decimals}f}"
    if error is None:
        return shown
    if error < 10.0 ** -(decimals + 6):  # rounding, in a figure that does not vary
        return f"{shown} ± 0"
    # A small error keeps one digit, so that it never reads as none.
    needed = decimals_for([float(f"{error:.0e}")], 1)
    return f"{shown} ± {error:,.{min(max(decimals, needed), decimals + 3)}f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def chance(probability: float, decimals: int = 1) -> str:
    """Never rounded to a certainty."""
    least = 10.0 ** -(decimals + 2)
    shown = f"{min(max(probability, least), 1 - least):.{decimals}%}"
    return ("<" if probability < least else ">" if probability > 1 - least else "") + shown
