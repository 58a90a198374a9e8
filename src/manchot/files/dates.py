"""Dates and times as people and spreadsheets save them, as seconds that put rows in order.

>>> [each.tolist() for each in readings(pl.Series(["2 Jan 1970", "1970-01-02T01:00+01:00"]))]
[[86400.0, 86400.0]]
>>> [(each / DAY).tolist() for each in readings(pl.Series(["02/01/1970"]))]
[[1.0], [31.0]]
"""

from typing import Literal

import numpy as np
import polars as pl

from manchot._jit.compilation import Floats
from manchot.files.labels import factorised

DateOrder = Literal["dmy", "mdy", "ymd"]
DAY = 86_400.0

_MONTHS = (  # English, German, French, Spanish, Italian, Portuguese and Dutch
    "jan|jän|ene|gen",
    "feb|fév|fev",
    "mar|mär|mrz|mrt",
    "apr|avr|abr",
    "may|mai|mag|mei",
    "jun|juin|giu",
    "jul|juil|lug",
    "aug|aoû|ago",
    "sep|set",
    "oct|okt|ott|out",
    "nov",
    "dec|dez|déc|dic",
)
_MONTH = rf"(?:{'|'.join(_MONTHS)})\p{{L}}*\.?"
_WEEKDAY = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? *| *\(\p{L}+\)"
_CLOCK = (
    r"(?<hour>[0-9]{1,2})(?::(?<minute>[0-9]{2})(?::(?<second>[0-9]{2}(?:[.,][0-9]+)?))?)?"
    r" ?(?<half>[ap])?(?:\.?m\.?)?"
    r" ?(?:z|utc|gmt|[a-z]{1,3}t)? ?(?:(?<ahead>[-+][0-9]{1,2}):?(?<ahead_minutes>[0-9]{2})?)?"
)
_CLOCK_AT_END = r"[0-9]{1,2}:[0-9]{2}.*$"
_THEN_CLOCK = rf"\.?(?:(?:t|,? (?:at )?){_CLOCK})?$"
_GAP, _NAME_GAP = r"(?:[-/.年月] ?)", r"(?:st|nd|rd|th)?(?: de |[-/., ]*)"
_DAY, _YEAR = r"(?<day>[0-9]{1,2})", r"(?<year>[0-9]{4}|[0-9]{2})"
_NUMBERED, _NAMED = r"(?<month>[0-9]{1,2})", rf"(?<month>{_MONTH})"
_PLAIN_FORMS = (
    rf"(?<year>[0-9]{{4}}){_GAP}{_NUMBERED}(?:{_GAP}{_DAY})?[月日]?",
    r"(?<year>(?:19|20)[0-9]{2})(?<month>[0-9]{2})(?<day>[0-9]{2})",
    rf"(?:{_DAY}{_NAME_GAP})?{_NAMED}{_NAME_GAP}(?<year>[0-9]{{4}})",
    rf"{_DAY}{_NAME_GAP}{_NAMED}(?:{_NAME_GAP}{_YEAR})?",
    rf"{_NAMED}{_NAME_GAP}{_DAY}(?:(?:st|nd|rd|th)?[-/., ]+{_YEAR})?",
)
_OPEN_FORMS: dict[DateOrder, str] = {
    "dmy": rf"{_DAY}{_GAP}{_NUMBERED}{_GAP}{_YEAR}",
    "mdy": rf"{_NUMBERED}[-/.]{_DAY}[-/.]{_YEAR}",
    "ymd": rf"(?<year>[0-9]{{2}}){_GAP}{_NUMBERED}{_GAP}{_DAY}",
}
_ISO = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([T ][0-9]{2}:[0-9]{2}:[0-9]{2})?"
_LEAP_YEAR = 2000  # for dates without a year
_LONGEST_TEST = 4 * 366 * DAY
_SPREADSHEET_DAYS, _SPREADSHEET_1970 = (30_000, 80_000), 25_569  # from 1982 to 2119
_EPOCH_SECONDS = 9e8, 4.2e9  # from 1998 to 2103


def readings(cells: pl.Series, order: DateOrder | None = None) -> list[Floats]:
    """Seconds since 1970, NaN where there is no date, in each order of day and month that fits.

    Where none fits every cell, the only reading is the one that fits the most.
    """
    if cells.dtype == pl.Date or isinstance(cells.dtype, pl.Datetime):
        return [_seconds(cells)]
    if cells.dtype.is_numeric():
        return [_from_numbers(cells.cast(pl.Float64))]
    text = cells.cast(pl.String).str.strip_chars()
    if (quick := _from_iso(text)) is not None:
        return [quick]
    if (numbers := text.cast(pl.Float64, strict=False)).null_count() == text.null_count():
        return [_from_numbers(numbers)]
    # A long table has few distinct days, and few distinct times of day.
    days, places = factorised(text.str.replace(_CLOCK_AT_END, "0"))
    clocks = times_of_day(text.str.extract(_CLOCK_AT_END, 0).fill_null("0"))
    return [each[places] + clocks for each in _from_text(_tidied(days), order)]


def times_of_day(cells: pl.Series) -> Floats:
    """Seconds since midnight, from 14, 14:30 or 2:30 PM; NaN for anything else."""
    distinct, places = factorised(cells.cast(pl.String))
    text = _tidied(distinct).str.replace(r"^1899-12-3[01] |\.0$", "")  # as a workbook has them
    parts = text.str.extract_groups(f"^{_CLOCK}$").struct.unnest()
    seconds = parts.select(pl.when(pl.col("hour").is_not_null()).then(_clock())).to_series()
    return seconds.gather(places).to_numpy()


def _seconds(moments: pl.Series) -> Floats:
    return (moments.dt.epoch("us") / 1e6).to_numpy()


def _from_iso(text: pl.Series) -> Floats | None:
    """What programs write, and so what long tables have. Polars reads it fastest."""
    if not text.head(1).str.contains(_ISO).any():
        return None
    try:
        zoneless = text.str.strip_suffix(" UTC") if text[0].endswith(" UTC") else text
        moments = zoneless.str.to_datetime(time_zone="UTC", strict=False)
    except pl.exceptions.PolarsError:
        return None
    is_whole = moments.null_count() == text.null_count() and text.str.contains(_ISO).all()
    return _seconds(moments) if is_whole else None


def _from_numbers(numbers: pl.Series) -> Floats:
    """20260301, with or without the hour and minute; a spreadsheet's days; or Unix time."""
    digits = numbers.cast(pl.Int64, strict=False)
    for scale in 10**6, 10**4, 10**2, 1:
        if ((padded := digits * scale) // 10**12 == 20).all() and padded.abs().max() is not None:
            moments = padded.cast(pl.String).str.to_datetime("%Y%m%d%H%M%S", strict=False)
            if moments.null_count() == numbers.null_count():
                return _seconds(moments)
    if numbers.is_between(*_SPREADSHEET_DAYS).all():
        return ((numbers - _SPREADSHEET_1970) * DAY).to_numpy()
    for per_second in 1, 1e3, 1e6, 1e9:
        if (numbers / per_second).is_between(*_EPOCH_SECONDS).all():
            return (numbers / per_second).to_numpy()
    return np.full(len(numbers), np.nan)


def _tidied(text: pl.Series) -> pl.Series:
    plain = text.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"\s+", " ")
    return plain.str.strip_chars(" '").str.replace_all(_WEEKDAY, "")


def _from_text(text: pl.Series, order: DateOrder | None) -> list[Floats]:
    plain = np.full(len(text), np.nan)
    for form in _PLAIN_FORMS:
        if not (unread := np.isnan(plain)).any():
            break
        plain[unread] = _in_form(text.filter(unread), form)
    if not (unread := np.isnan(plain)).any():
        return [plain]
    found = []
    for form in [_OPEN_FORMS[order]] if order else _OPEN_FORMS.values():
        found.append(plain.copy())
        found[-1][unread] = _in_form(text.filter(unread), form)
    faults = [np.isnan(each).sum() for each in found]
    if min(faults):
        return [found[np.argmin(faults)]]
    fitting = [each for each, count in zip(found, faults, strict=True) if not count]
    # Read with the year first, 30/03/26 and 01/04/26 are 29 years apart.
    return [each for each in fitting if np.ptp(each) < _LONGEST_TEST] or fitting


def _in_form(text: pl.Series, form: str) -> Floats:
    parts = text.str.extract_groups(f"^{form}{_THEN_CLOCK}").struct.unnest()
    month, year = pl.col("month"), pl.col("year").cast(pl.Int32).fill_null(_LEAP_YEAR)
    named = (
        pl.when(month.str.contains(f"^(?:{names})")).then(number)
        for number, names in enumerate(_MONTHS, 1)
    )
    date = pl.format(
        "{}-{}-{}",
        pl.when(year < 100).then(year + 2000).otherwise(year),
        pl.coalesce(month.cast(pl.Int32, strict=False), *named),
        pl.col("day").fill_null("1"),
    ).str.to_date("%Y-%m-%d", strict=False)
    return parts.select(date.dt.epoch("s") + _clock()).to_series().to_numpy()


def _clock() -> pl.Expr:
    """Seconds after midnight in UTC, from the groups of `_CLOCK`; null past the day's end."""
    hour, minute, second, ahead, ahead_minutes = (
        pl.col(name).str.replace(",", ".").cast(pl.Float64).fill_null(0)
        for name in ("hour", "minute", "second", "ahead", "ahead_minutes")
    )
    half = pl.col("half")
    is_valid = (hour <= 24) & (minute < 60) & (second < 61)
    hour = pl.when(half.is_null()).then(hour).otherwise(hour % 12 + 12 * (half == "p"))
    minutes = (hour - ahead) * 60 + minute - ahead.sign() * ahead_minutes
    return pl.when(is_valid).then(minutes * 60 + second)
