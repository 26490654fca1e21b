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


@inline
def link(rows: Array, i: int, j: int, span: int) -> None:
    """Make room for a new pair, in both directions."""
    _link_one(rows[i], j, span)
    _link_one(rows[j], i, span)


@inline
def write(row: Record, slot: int, moments: Record, logs: bool, value: float) -> None:
    """Replace the value in a linked slot. `VACANT` unlinks it."""
    old, new = f64(values_of(row)[slot]), f64(value)
    values_of(row)[slot] = value
    row.size -= is_vacant(value)
    moments.total += i64(new * ONE) - i64(old * ONE)
    moments.squares += i64(new * new * ONE) - i64(old * old * ONE)
    if logs:
        moments.logs += i64(math.log1p(new / 2) * ONE) - i64(math.log1p(old / 2) * ONE)
    moments.least, moments.greatest = min(moments.least, value), max(moments.greatest, value)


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
