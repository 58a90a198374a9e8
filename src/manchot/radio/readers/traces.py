"""Recorded channels: a plain table, or an rtl_power sweep."""

import functools
import math
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ParamSpec, Unpack

import numpy as np

from manchot._jit.compilation import Floats
from manchot.errors import InputError, Option, Part, within
from manchot.files.notes import collected_notes, note
from manchot.files.reading import Reading, ReadingOptions
from manchot.files.sources import Source, in_table, one_column_each, origin_of
from manchot.files.tables import Table
from manchot.problems.tabular import refuse_rows
from manchot.radio.channels import MAX_CHANNELS, Trace
from manchot.radio.readers.spectra import read_sweeps

Arguments = ParamSpec("Arguments")


def keeping_notes(read: Callable[Arguments, Trace]) -> Callable[Arguments, Trace]:
    """Puts a reader's notes in its trace's origin, from where results take them."""

    @functools.wraps(read)
    def reader(*args: Arguments.args, **options: Arguments.kwargs) -> Trace:
        with collected_notes() as notes:
            trace = read(*args, **options)
        origin = (trace.origin or {}) | {"notes": notes}
        return trace.model_copy(update={"origin": origin}) if notes else trace

    return reader


def _below(levels: Floats, threshold: float) -> Any:
    if not isinstance(threshold, int | float | np.number) or not math.isfinite(threshold):
        raise InputError(f"should be a finite number; got {threshold!r}", field="threshold")
    if (free := levels < threshold).all() or not free.any():
        message = (
            f"no channel is ever {'above' if free.any() else 'below'} the threshold"
            f" {threshold:g}; the levels run from {levels.min():.4g} to {levels.max():.4g}"
        )
        if not free.any():
            raise InputError(message)
        note(message)  # a quiet band is a real result
    return free


def chances_in(table: Table, column: str, *advice: Part) -> Floats:
    values = table.numbers(column)
    with in_table(table, chance=column):
        refuse_rows((values < 0) | (values > 1), "chance", values, "should be from 0 to 1", *advice)
    return values


@keeping_notes
def read_trace(
    file: Source,
    *,
    columns: Sequence[str] = (),
    threshold: float | None = None,
    busy: bool = False,
    hold: int = 1,
    **options: Unpack[ReadingOptions],
) -> Trace:
    """Channels from a table with a row per slot, and one of `columns` per channel.

    A value is 1 for free (or, with `busy`, for busy), 0 for the opposite, or a chance. With a
    `threshold` it is a power, and a channel is free below it.
    """
    names, table = one_column_each(file, "channel", columns, Reading(**options))
    if threshold is None:
        advice = ", or come with ", Option("threshold")
        values = np.array([chances_in(table, name, *advice) for name in names]).T
        free = 1 - values if busy else values
    elif busy:
        raise InputError(
            "give ",
            Option("busy"),
            " or ",
            Option("threshold"),
            ", not both: a level above it is always busy",
        )
    else:
        free = _below(np.array([table.numbers(name) for name in names]).T, threshold)
    with in_table(table):
        origin = origin_of(file, columns=names, threshold=threshold, busy=busy)
        return Trace(free, names, hold, origin | table.reading.given())


@keeping_notes
def read_rtl_power(
    file: str | Path,
    *,
    threshold: float,
    band: tuple[float, float] | None = None,
    width: float | None = None,
    hold: int = 1,
    encoding: str | None = None,
) -> Trace:
    """Channels from rtl_power's CSV: free in a sweep if their mean power is below `threshold` dB.

    A channel is one bin, or `width` MHz, within `band`, a pair of frequencies in MHz.
    """
    hertz, levels = read_sweeps(str(file), Reading(encoding=encoding).encoding)
    with within(f"{file}:"):
        low, high = (round(edge * 1e6, 3) for edge in band) if band else (hertz[0], math.inf)
        if not (inside := (hertz >= low) & (hertz < high)).any():
            raise InputError(
                f"no bin is in the band; they start from {hertz[0] / 1e6:g} to"
                f" {hertz[-1] / 1e6:g} MHz"
            )
        hertz, levels = hertz[inside], levels[:, inside]
        if width is not None:
            if not 1e-6 <= width < math.inf:
                raise InputError(
                    f"should be a positive number of MHz; got {width!r}", field="width"
                )
            step = round(width * 1e6, 3)
            hertz, firsts = np.unique(low + (hertz - low) // step * step, return_index=True)
            levels = _mean_power(levels, firsts)
        if hertz.size > MAX_CHANNELS:
            raise InputError(
                f"{hertz.size:,} channels are above the limit of {MAX_CHANNELS:,}; give ",
                Option("band"),
                " or ",
                Option("width"),
            )
        hertz, levels = _without_gaps(str(file), hertz, levels)
        names = [f"{each / 1e6:.10g} MHz" for each in hertz]
        origin = origin_of(file, threshold=threshold, band=band, width=width, encoding=encoding)
        return Trace(_below(levels, threshold), names, hold, origin)


def _mean_power(levels: Floats, firsts: Any) -> Floats:
    """In dB, over the measured bins from each of `firsts` to the next."""
    measured = ~np.isnan(levels)
    with np.errstate(all="ignore"):
        power = np.add.reduceat(np.where(measured, 10 ** (levels / 10), 0), firsts, axis=1)
        return np.asarray(10 * np.log10(power / np.add.reduceat(measured, firsts, 1, np.int64)))


def _without_gaps(name: str, hertz: Floats, levels: Floats) -> tuple[Floats, Floats]:
    """A channel keeps its last level through a gap, or takes its first if it has had none."""
    if not (gaps := np.isnan(levels)).any():
        return hertz, levels
    if (unmeasured := gaps.all(axis=0)).all():
        raise InputError("no level is a number")
    if unmeasured.any():
        note(
            f"{name}: left out the channels that were never measured ({unmeasured.sum():,}, first"
            f" at {hertz[unmeasured][0] / 1e6:.10g} MHz)"
        )
    if filled := gaps[:, ~unmeasured].sum():
        note(f"{name}: where a level is NaN ({filled:,}), its channel keeps the last one")
    sweeps = np.where(gaps, gaps.argmin(axis=0), np.arange(len(levels))[:, None])
    levels = np.take_along_axis(levels, np.maximum.accumulate(sweeps), axis=0)
    return hertz[~unmeasured], levels[:, ~unmeasured]
