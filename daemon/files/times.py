"""Epoch microseconds from a column of epoch numbers or of dates. With no zone, a time is UTC."""

import calendar
import re
import time
from datetime import date, timedelta
from typing import get_args

import polars as pl

from toprecs_stream.inputs import MICROS, MILLISECONDS_FROM

from .cells import numbers
from .reading import DateOrder, FileError

_ISO_FORMATS = ("%Y-%m-%d %H:%M:%S", "%Y-%m-%dT%H:%M:%SZ", "%Y-%m-%dT%H:%M:%S")
_SHEET_1970 = 25_569
_COMPACT = r"^((?:19|20)\d\d)(0[1-9]|1[0-2])([0-3]\d)(?:T?(\d\d)(\d\d)(\d\d)Z?)?$"
_PARTS = (
    r"(?i)^(?<day>.{6,40}?)"
    r"(?:(?:[T,\s]+|\sat\s)(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]\d)"
    r"(?::(?<second>[0-5]\d(?:[.,]\d+)?))?\s*(?:(?<half>[ap])\.?m\.?)?\s*(?:Z|UTC|GMT)?"
    r"\s*(?:(?<sign>[+-])(?<zone_hours>\d\d):?(?<zone_minutes>\d\d)?)?)?$"
)
_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), start=1)
    for spelling in (name, name[:3], name[:4])
}
_WEEKDAY_OR_ORDINAL = re.compile(r"\b(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b")


def to_micros(texts: pl.Series, order: DateOrder | None) -> pl.Series:
    """The time of each cell, or null where there is none to be read."""
    if texts.head(1000).str.contains(_COMPACT).all() and texts.str.contains(_COMPACT).all():
        texts = texts.str.replace(_COMPACT, "$1-$2-$3 $4:$5:$6").str.strip_suffix(" ::")
    micros = _epoch(texts.cast(pl.Float64, strict=False))
    # Each way reads only what the quicker ones before it could not.
    for iso in _ISO_FORMATS:
        left = texts.filter(micros.is_null())
        if left.str.contains(r"^\d{4}-\d\d-\d\d[ T]").all():
            parsed = left.str.to_datetime(iso, time_unit="us", strict=False).cast(pl.Int64)
            micros = _fill(micros, parsed)
    if micros.null_count():
        left = texts.filter(micros.is_null())
        distinct = left.unique(maintain_order=True)
        parsed = _spelled(distinct, order).fill_null(_epoch(numbers(distinct)))
        micros = _fill(micros, left.replace_strict(distinct, parsed, return_dtype=pl.Int64))
    return micros


def _fill(micros: pl.Series, parsed: pl.Series) -> pl.Series:
    return micros.scatter(micros.is_null().arg_true(), parsed) if len(parsed) else micros


def _epoch(values: pl.Series) -> pl.Series:
    """The rule of `toprecs_stream.inputs.to_micros`, with null in place of an error."""
    value = pl.lit(values)
    # A spreadsheet counts days. As seconds, all of these would fall on 1 January 1970.
    if values.is_between(_SHEET_1970, _SHEET_1970 + time.time() / 86_400 + 1).all():
        value = ((value - _SHEET_1970) * 86_400).round()
    micros = value * pl.when(value >= MILLISECONDS_FROM).then(1000).otherwise(MICROS)
    return pl.select(
        pl.when(value > -1e10).then(micros.round().cast(pl.Int64, strict=False))
    ).to_series()


def _spelled(texts: pl.Series, order: DateOrder | None) -> pl.Series:
    parts = texts.str.extract_groups(_PARTS).struct.unnest()
    days = _days(parts["day"].drop_nulls().unique(maintain_order=True).to_list(), order)

    def number(name: str) -> pl.Expr:
        return pl.col(name).str.replace(",", ".").cast(pl.Float64, strict=False).fill_null(0)

    afternoon = pl.col("half").str.to_lowercase() == "p"
    hour = (number("hour") % 12 + 12 * afternoon).fill_null(number("hour"))
    zone = number("zone_hours") * 60 + number("zone_minutes")
    minutes = (
        hour * 60 + number("minute") - pl.when(pl.col("sign") == "-").then(-zone).otherwise(zone)
    )
    clock = ((minutes * 60 + number("second")) * MICROS).round().cast(pl.Int64)
    midnight = pl.col("day").replace_strict(days, default=None, return_dtype=pl.Int64)
    return parts.select(midnight + clock).to_series()


def _days(texts: list[str], order: DateOrder | None) -> dict[str, int]:
    """The midnight of each date that can be read. One order of day and month serves them all."""
    orders = [order] if order else get_args(DateOrder)
    readings = {
        each: {text: day for text in texts if (day := _day(text, each, stated=bool(order)))}
        for each in orders
    }
    best, days = max(readings.items(), key=lambda pair: len(pair[1]))
    for other, rival in readings.items():
        # Either both orders fit every date, or each fits some date that the other does not.
        doubtful = [text for text in rival if rival[text] != days.get(text)]
        if doubtful and (len(rival) == len(days) or rival.keys() - days.keys()):
            raise FileError(
                f"cannot tell the order of day, month and year in dates such as {doubtful[0]};"
                f" say which with --date-order {best} or --date-order {other}"
            )
    return {text: calendar.timegm(day.timetuple()) * MICROS for text, day in days.items()}


def _day(text: str, order: str, *, stated: bool) -> date | None:
    words = re.findall(r"[0-9]+|[^\W\d]+", _WEEKDAY_OR_ORDINAL.sub("", text.lower()))
    if len(words) != 3:
        return None
    if len(words[0]) == 4 and words[0].isdecimal():
        order = "ymd"
    elif words[0] in _MONTHS:
        order = "mdy"
    elif not stated and (words[1] in _MONTHS or "." in text):
        order = "dmy"  # nobody writes the month first between points
    year, month, day = (words[order.index(part)] for part in "ymd")
    if len(year) not in (2, 4) or len(day) > 2:
        return None
    try:
        century = 0 if len(year) == 4 else 1900 if int(year) >= 69 else 2000  # as POSIX has it
        found = date(century + int(year), _MONTHS.get(month) or int(month), int(day))
    except (ValueError, OverflowError):
        return None
    # 31/12/10 is not a day in 2031.
    return None if century and found > date.today() + timedelta(days=1) else found
