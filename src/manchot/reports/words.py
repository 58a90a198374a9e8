"""Names and lists in a report's sentences."""

from collections.abc import Sequence

from manchot.reports.layout import printable

_MAX_NAMED = 4


def quoted(name: str) -> str:
    return f'"{printable(name)}"'


def in_words(items: Sequence[object]) -> str:
    """Such as "a, b and c", or "a, b, c and 9 more"."""
    shown = list(map(str, items))
    if len(shown) > _MAX_NAMED:
        shown[_MAX_NAMED - 1 :] = [f"{len(shown) - _MAX_NAMED + 1:,} more"]
    return " and ".join(filter(None, [", ".join(shown[:-1]), shown[-1]]))
