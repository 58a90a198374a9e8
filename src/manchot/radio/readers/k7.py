"""k7 connectivity traces: a row per burst of packets, receiver and channel."""

import contextlib
from datetime import UTC, datetime
from typing import Any, Unpack

import numpy as np

from manchot._jit.compilation import Floats
from manchot.errors import InputError, Option, unknown
from manchot.files import limits
from manchot.files.notes import note
from manchot.files.reading import Reading, ReadingOptions
from manchot.files.sources import Source, in_table, origin_of, read_table
from manchot.files.tables import Table
from manchot.problems.tabular import rows_by_label
from manchot.radio.channels import Trace
from manchot.radio.readers.traces import chances_in, keeping_notes

_PACKETS_PER_BURST = 100
# ISO 8601, as the format asks, or as a spreadsheet saves it again.
_DAYS = ("%d/%m/%Y", "%m/%d/%Y", "%d.%m.%Y", "%Y/%m/%d", "%Y-%m-%d", "%d %b %Y")
_HOURS = ("%H:%M:%S", "%H:%M", "%I:%M:%S %p", "%I:%M %p")
_TIME_FORMS = (None, *(f"{day} {hour}" for day in _DAYS for hour in _HOURS))
_ALL = "*"  # a blank end of a link: the ratio was measured over all neighbours


@keeping_notes
def read_k7(
    file: Source,
    *,
    link: str | None = None,
    hold: int = _PACKETS_PER_BURST,
    **options: Unpack[ReadingOptions],
) -> Trace:
    """Delivery ratios from a k7 file, for one `link`, such as "48-28", or for each.

    A row of the trace is one sweep of the sender over the channels. A burst that others heard and
    this receiver did not counts as lost. A blank sender or receiver is called `*`.
    """
    columns = ["datetime", "src", "dst", "channel", "pdr"]
    table = _on_known_channels(read_table(file, columns, reading=Reading(**options)))
    ratios, times = chances_in(table, "pdr"), _times(table)
    numbers, channels = np.unique(table.counts("channel"), return_inverse=True)
    senders, receivers = _nodes(table, "src"), _nodes(table, "dst")
    is_pooled = (senders == _ALL) | (receivers == _ALL)
    # A pooled ratio is no burst, so it says nothing of what another receiver missed.
    groups = np.where(is_pooled, senders + "-" + receivers, senders)
    links: dict[str, Floats] = {}
    pooled = set()
    for unordered in rows_by_label(groups.tolist()).values():
        rows = unordered[np.argsort(times[unordered], kind="stable")]
        sweeps = _sweeps(channels[rows].tolist(), receivers[rows].tolist())
        heard = rows_by_label(receivers[rows].tolist())
        limits.check_cells(
            table.name, sum(map(len, links.values())) + len(heard) * (sweeps[-1] + 1), numbers.size
        )
        # Where nobody heard a burst, it may never have been sent: the last one stands.
        latest = np.zeros((sweeps[-1] + 1, numbers.size), np.int64)
        latest[sweeps, channels[rows]] = sweeps
        latest = np.maximum.accumulate(latest)
        for receiver, own in heard.items():
            free = np.zeros(latest.shape)
            free[sweeps[own], channels[rows[own]]] = ratios[rows[own]]
            links[name := f"{senders[rows[0]]}-{receiver}"] = np.take_along_axis(free, latest, 0)
            if is_pooled[rows[0]]:
                pooled.add(name)
    with in_table(table):
        if link is not None:
            if link not in links:
                raise unknown("link", str(link), links)
            links = {link: links[link]}
        elif 0 < len(pooled) < len(links):  # the same packets would count twice
            note(
                f"{table.name}: left out the rows with a blank src or dst, which pool links; to"
                " play them, give one, as in ",
                Option("link", min(pooled)),
            )
            links = {name: free for name, free in links.items() if name not in pooled}
        return Trace(links, numbers, hold, origin_of(file, link=link, **table.reading.given()))


def _is_filled(table: Table, column: str) -> Any:
    return table.text_or_missing(column, ()).is_not_null().to_numpy()


def _on_known_channels(table: Table) -> Table:
    if (known := _is_filled(table, "channel")).all():
        return table
    if not known.any():
        raise InputError("no row names its channel, so there are none to compare", file=table.name)
    note(
        f"{table.name}: left out the rows whose channel is unknown ({(~known).sum():,} of"
        f" {len(table):,})"
    )
    return table.where(known)


def _nodes(table: Table, column: str) -> Any:
    nodes = np.full(len(table), _ALL, object)
    if (known := _is_filled(table, column)).any():
        # Beside blanks, pandas writes node 7 as 7.0.
        nodes[known] = [node.removesuffix(".0") for node in table.where(known).labels(column)]
    return nodes


def _times(table: Table) -> Floats:
    """As text, 9:00 would come after 10:00. Only their order matters."""
    texts, codes = table.coded_labels("datetime")
    if all(each.replace(".", "", 1).isdigit() for each in texts):
        return table.numbers("datetime")
    readings, furthest = [], 0
    for form in _TIME_FORMS:
        times: list[float] = []
        with contextlib.suppress(ValueError):
            times.extend(_seconds(text, form) for text in texts)
            readings.append(np.array(times))
        furthest = max(furthest, len(times))
    if len({reading.argsort(kind="stable").tobytes() for reading in readings}) == 1:
        return readings[0][codes]
    fault = "may have the day or the month first" if readings else "is not a time like the others"
    raise table.error(
        0 if readings else int(np.argmax(codes == furthest)),
        "datetime",
        f"{texts[codes[0] if readings else furthest]!r:.60} {fault}; write times in ISO 8601, such"
        " as 2018-01-11 16:33:07",
    )


def _seconds(text: str, form: str | None) -> float:
    time = datetime.strptime(text, form) if form else datetime.fromisoformat(text)
    return time.replace(tzinfo=time.tzinfo or UTC).timestamp()


def _sweeps(channels: list[int], receivers: list[str]) -> Any:
    """Each row's sweep. The next begins when the sender comes back to a channel."""
    sweeps, sweep, last, visited, heard = [], 0, -1, set[int](), set[str]()
    for channel, receiver in zip(channels, receivers, strict=True):
        if channel != last or receiver in heard:
            if channel in visited:
                sweep, visited = sweep + 1, set()
            last, heard = channel, set()
        visited.add(channel)
        heard.add(receiver)
        sweeps.append(sweep)
    return np.array(sweeps)
