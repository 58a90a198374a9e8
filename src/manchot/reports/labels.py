"""Short labels for long names, which keep the words that tell the names apart."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable
from itertools import accumulate

# A word or a number, or part of a long one
_PIECE = re.compile(r"\(?[^\W_]{1,12}(?:\.\d{1,6})?[\W_]? ?|.", re.DOTALL)


def text_width(text: str) -> int:
    """In ordinary characters: a Chinese one takes the room of two."""
    return sum(2 if unicodedata.east_asian_width(each) in "WF" else 1 for each in text)


def short_labels(names: Iterable[str], width: int) -> dict[str, str]:
    """A different label for each name, of about `width` characters at most.

    >>> names = [f"Save {n} percent on all that you order before Friday" for n in (10, 20)]
    >>> list(short_labels(names, 24).values())
    ['Save 10 percent…Friday', 'Save 20 percent…Friday']
    """
    pieces = {name: _PIECE.findall(name) for name in names}
    starts = {
        name: list(accumulate(parts, lambda start, part: hash((start, part)), initial=0))
        for name, parts in pieces.items()
    }
    sharing = Counter(start for each in starts.values() for start in each)
    labels = {}
    for name, parts in pieces.items():
        alike = [sharing[start] for start in starts[name]]
        forks = [at for at in range(len(parts)) if alike[at + 1] < alike[at]]
        labels[name] = name if text_width(name) <= width else _cut(parts, forks, width)
    uses = Counter(labels.values())
    return {
        name: label if uses[label] == 1 or label == name else f"{label} #{place + 1}"
        for place, (name, label) in enumerate(labels.items())
    }


def _cut(parts: list[str], forks: list[int], width: int) -> str:
    """Keeps first the pieces at which the name leaves the others, then its ends."""

    def joined(kept: set[int]) -> str:
        text = ""
        for at in sorted(kept):
            text = text + parts[at] if at == 0 or at - 1 in kept else f"{text.rstrip()}…{parts[at]}"
        return text if len(parts) - 1 in kept else f"{text.rstrip()}…"

    kept = set(forks[-1:])
    for at in [*reversed(forks), 0, *(max(fork - 1, 0) for fork in forks[-1:]), len(parts) - 1]:
        if text_width(joined(kept | {at})) <= width:
            kept.add(at)
    for at in range(len(parts)):
        if kept and text_width(joined(kept | {at})) > width:
            break
        kept.add(at)
    return joined(kept)
