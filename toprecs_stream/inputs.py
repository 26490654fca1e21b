"""What the engine accepts as an id, a time and a rating, and their exact inner forms."""

from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Id: TypeAlias = str | int | np.integer
Time: TypeAlias = float | str | datetime | np.datetime64
Column: TypeAlias = Sequence[Any] | NDArray[Any]

MAX_ID_LENGTH = 1024
MILLISECONDS_FROM = 1e11
MICROS = 1_000_000
NO_TIME = int(np.iinfo(np.int64).min)  # also NumPy's NaT
_NUMBER = (int, float, np.integer, np.floating)
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
EARLIEST, LATEST = -62_135_596_800 * MICROS, 253_402_300_800 * MICROS  # years 1 to 9999


def to_id(value: Any) -> str:
    """An id as text. An integer means its decimal text."""
    if type(value) is str and value.isascii() and 0 < len(value) <= MAX_ID_LENGTH:
        return value
    if not isinstance(value, str):
        if isinstance(value, bool) or not isinstance(value, (int, np.integer)):
            raise ValueError(
                f"an id is text or an integer, not {type(value).__name__} {value!r:.40}"
            )
        value = str(value)
    if not 0 < len(value) <= MAX_ID_LENGTH:
        raise ValueError(f"an id has 1 to {MAX_ID_LENGTH} characters, not {len(value)}")
    if not value.isascii():
        value.encode()  # a lone surrogate could be neither ordered nor published
    return str(value)


def to_micros(value: Any) -> int:
    """Epoch microseconds of epoch seconds, epoch milliseconds, ISO 8601 text or a datetime."""
    if type(value) is float or type(value) is int:
        return _in_range(value * (1000 if value >= MILLISECONDS_FROM else MICROS), value)
    if isinstance(value, str):
        try:
            value = float(value)
        except ValueError:
            value = _parse_iso(value)
    if isinstance(value, datetime):
        aware = value if value.tzinfo else value.replace(tzinfo=UTC)
        return _in_range((aware - _EPOCH) // timedelta(microseconds=1), value)
    if isinstance(value, np.datetime64):
        return _in_range(int(value.astype("datetime64[us]").astype(np.int64)), value)
    if isinstance(value, bool) or not isinstance(value, _NUMBER):
        raise ValueError(f"a timestamp is a number or ISO 8601 text, not {value!r:.40}")
    return to_micros(float(value) if isinstance(value, float | np.floating) else int(value))


def _in_range(micros: float, value: Any) -> int:
    if not EARLIEST <= micros < LATEST:
        raise ValueError(
            f"timestamp {value!s:.40} is not in epoch seconds or milliseconds, "
            "or a date from the years 1 to 9999"
        )
    return round(micros)


def _parse_iso(text: str) -> datetime:
    try:
        return datetime.fromisoformat(text)
    except ValueError:
        raise ValueError(f"timestamp {text!r:.40} is neither a number nor ISO 8601") from None


def to_micros_many(values: Column) -> NDArray[np.int64]:
    """`to_micros` of each value. None, NaN and NaT give `NO_TIME`."""
    array = np.asarray(values)
    if array.dtype.kind == "M":
        times = array.astype("datetime64[us]").view(np.int64)
        for wrong in array[(times != NO_TIME) & ((times < EARLIEST) | (times >= LATEST))][:1]:
            to_micros(wrong)  # raises, naming the value
        return times
    if array.dtype.kind not in "iuf":
        return np.array([NO_TIME if v is None or v != v else to_micros(v) for v in values], "i8")
    missing = np.isnan(array)
    numbers = np.where(missing, 0, array).astype(np.float64)
    micros = numbers * np.where(numbers >= MILLISECONDS_FROM, 1000, MICROS)
    for wrong in array[(micros < EARLIEST) | (micros >= LATEST)][:1]:
        to_micros(wrong.item())  # raises, naming the value
    return np.where(missing, NO_TIME, np.rint(micros).astype(np.int64))


def to_hundredths(rating: Any, scale: tuple[float, float]) -> int:
    """A rating as a whole number of hundredths, so that sums of ratings never drift."""
    if isinstance(rating, bool) or not isinstance(rating, _NUMBER):
        raise ValueError(f"a rating is a number, not {rating!r:.40}")
    if not scale[0] <= rating <= scale[1]:
        raise ValueError(f"rating {rating!s:.40} is off the scale {scale[0]:g} to {scale[1]:g}")
    return round(float(rating) * 100)


def to_hundredths_many(values: Column, scale: tuple[float, float]) -> NDArray[np.float64]:
    """`to_hundredths` of each value. None and NaN give NaN."""
    array = np.asarray(values)
    if array.dtype.kind not in "iuf":
        return np.array(
            [np.nan if v is None or v != v else to_hundredths(v, scale) for v in values]
        )
    # Compared in the array's own precision, in which the end of a scale such as 0.1 is on it.
    for wrong in array[(array < scale[0]) | (array > scale[1])][:1]:
        to_hundredths(wrong.item(), scale)  # raises, naming the value
    return np.rint(array.astype(np.float64) * 100)
