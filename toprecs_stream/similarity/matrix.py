"""The similarity matrix, with running statistics of each row.

Row x holds s(x → j) for each j that shares a rater with x. A similarity of zero is stored as −0.0,
which reads as zero and yet keeps the cell from being vacant.
"""

import math

import numpy as np

from ..compiled import Array, Record, bits_of, f32, f64, i64, inline, kernel, routine, u64, viewer
from ..storage import table
from ..storage.rows import record, view

# The sums are in units of 1 / ONE, so that removing a value undoes adding it. `logs` sums
# log(1 + s / 2). `least` and `greatest` are bounds, which `tighten` makes exact.
MOMENTS = record(
    ("total", "i8"), ("squares", "i8"), ("logs", "i8"), ("least", "f4"), ("greatest", "f4")
)
ONE = 2.0**40
AHEAD = 16  # how many steps early a row's memory is asked for
VACANT, ZERO = f32(0.0), f32(-0.0)


@viewer
def values_of(row: Record) -> Array:
    return view(row.address, row.capacity, np.float32)


@inline
def is_vacant(value: float) -> bool:
    return bits_of(value) == 0


@inline
def lookup(row: Record, item: int) -> float:
    slot = table.find(row, item)
    return values_of(row)[u64(slot)] if slot >= 0 else VACANT


@inline
def _link_one(row: Record, item: int, span: int) -> None:
    slot = table.claim(row, item, span, 1)
    if is_vacant(values_of(row)[slot]):
        values_of(row)[slot] = ZERO
        row.size += 1


@kernel
def link(rows: Array, fresh: Array, arrivals: Array, span: int) -> None:
    """Make room for new pairs, in both directions.

    `fresh` lists each pair's larger item, in runs that end with the complement of the smaller.
    `arrivals` counts the new pairs of each item, and is left zero.
    """
    start = 0
    for end, value in enumerate(fresh):
        item = max(value, ~value)
        if arrivals[item]:
            table.make_room(rows[item], i64(arrivals[item]), span, 1)
            arrivals[item] = 0
        if value < 0:
            for n in range(start, end):
                table.expect(rows[fresh[min(n + AHEAD, end - 1)]], item)
                _link_one(rows[item], fresh[n], span)
                _link_one(rows[fresh[n]], item, span)
            start = end + 1


@inline
def _fixed(value: float) -> int:
    """A value within ±2048 in units of 1 / ONE, plus a constant: the bits of a shifted float."""
    return i64(np.float64(value + 6144.0).view(np.int64))


@inline
def write(row: Record, slot: int, moments: Record, logs: bool, value: float) -> float:
    """Replace the value in a linked slot, and return the old one. `VACANT` unlinks it."""
    values = values_of(row)
    replaced, values[u64(slot)] = values[u64(slot)], value
    old, new = f64(replaced), f64(value)
    if is_vacant(value):
        row.size -= 1
    moments.total += _fixed(new) - _fixed(old)
    moments.squares += _fixed(new * new) - _fixed(old * old)
    if logs:
        moments.logs += _fixed(math.log1p(new / 2)) - _fixed(math.log1p(old / 2))
    if value < moments.least:
        moments.least = value
    if value > moments.greatest:
        moments.greatest = value
    return replaced


@routine
def tighten(row: Record, moments: Record) -> None:
    least, greatest = f32(np.inf), f32(-np.inf)
    for value in values_of(row):
        if not is_vacant(value):
            least, greatest = min(least, value), max(greatest, value)
    moments.least, moments.greatest = least, greatest


@kernel
def extremes(rows: Array, moments: Array) -> tuple[float, float]:
    """The least and the greatest stored value. Reads only rows whose bounds could beat them."""
    least, greatest = np.inf, -np.inf
    for item in range(len(rows)):
        own = moments[item]
        if rows[item].size and (own.least < least or own.greatest > greatest):
            tighten(rows[item], own)
            least, greatest = min(least, own.least), max(greatest, own.greatest)
    return least, greatest


@kernel
def histogram(rows: Array, low: float, high: float, counts: Array) -> None:
    """Count these rows' stored values into equal bins."""
    for row in rows:
        for value in values_of(row):
            if not is_vacant(value):
                counts[min(int((value - low) / (high - low) * len(counts)), len(counts) - 1)] += 1
