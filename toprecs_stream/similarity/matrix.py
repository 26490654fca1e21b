"""The similarity matrix, with its running statistics.

Row x holds s(x → j) for each j that shares a rater with x. A similarity of zero is stored as −0.0,
which reads as zero and yet keeps the cell from being vacant.
"""

import math
from typing import Any

import numpy as np

from ..compiled import Array, Record, bits_of, f32, f64, i64, inline, kernel, routine, u64, viewer
from ..storage import table
from ..storage.rows import record, view
from ..vectors import (
    LANES,
    Vector,
    counting,
    full,
    gather,
    greatest_of,
    least_of,
    load_some,
    reinterpret,
    where,
)

# The sums of s, of s² and of log(1 + s / 2), in units of 1 / ONE so that removing a value undoes
# adding it. Each is `high << 32` plus `low`, since a large matrix's would overflow one word.
MOMENTS = record(("high", "(3,)i8"), ("low", "(3,)i8"))
ONE = 2.0**40
# Bounds on a row's values, which `tighten` makes exact.
EXTREMES = record(("least", "f4"), ("greatest", "f4"))
VACANT, ZERO = f32(0.0), f32(-0.0)


@viewer
def values_of(row: Record) -> Array:
    return view(row.address, row.capacity, np.float32)


@inline
def is_vacant(value: float) -> bool:
    return bits_of(value) == 0


@inline
def are_filled(values: Vector) -> Vector:
    return reinterpret(values, np.int32) != 0


@inline
def lookup(row: Record, item: int) -> float:
    slot = table.find(row, item)
    return values_of(row)[u64(slot)] if slot >= 0 else VACANT


@inline
def items_at(row: Record, slot: int) -> Vector:
    """The items of `LANES` slots. That of a vacant slot may be any number from 0."""
    return max(load_some(table.keys_of(row), slot) - 1, 0) if row.hashed else counting(slot)


@inline
def pick(by_item: Array, row: Record, slot: int) -> Vector:
    """The elements of an array for the items of `LANES` slots."""
    return gather(by_item, items_at(row, slot)) if row.hashed else load_some(by_item, slot)


@inline
def link(row: Record, item: int, span: int) -> None:
    """Give a pair that has had its first co-rater a cell, which reads as zero."""
    slot = u64(table.claim(row, item, span, 1))
    if is_vacant(values_of(row)[slot]):
        values_of(row)[slot] = ZERO
        row.size += 1


@inline
def _fixed(value: float) -> int:
    """A value within ±2048 in units of 1 / ONE, plus a constant: the bits of a shifted float."""
    return i64(np.float64(value + 6144.0).view(np.int64))


@inline
def _add(moments: Record, which: int, amount: int) -> None:
    low = moments.low[which] + amount
    moments.high[which] += low >> 32
    moments.low[which] = low & 0xFFFFFFFF


@routine
def account(moments: Record, logs: bool, olds: Array, news: Array) -> None:
    """Replace some values by others in the running sums."""
    total = squares = logarithms = 0
    for n in range(len(news)):
        old, new = f64(olds[n]), f64(news[n])
        total += _fixed(new) - _fixed(old)
        squares += _fixed(new * new) - _fixed(old * old)
    for n in range(len(news) if logs else 0):
        logarithms += _fixed(math.log1p(f64(news[n]) / 2)) - _fixed(math.log1p(f64(olds[n]) / 2))
    _add(moments, 0, total)
    _add(moments, 1, squares)
    _add(moments, 2, logarithms)


def sums_of(moments: Any) -> Array:
    """The three sums of each MOMENTS record, as floats."""
    return (moments["high"] * 2.0**32 + moments["low"]) / ONE


@inline
def widen(extremes: Record, value: float) -> None:
    if (value < extremes.least) | (value > extremes.greatest):
        extremes.least, extremes.greatest = (
            min(extremes.least, value),
            max(extremes.greatest, value),
        )


@routine
def tighten(row: Record, extremes: Record) -> None:
    """Make the row's extremes exact."""
    least, greatest = full(f32(np.inf)), full(f32(-np.inf))
    for slot in range(0, row.capacity, LANES):
        values = load_some(values_of(row), slot)
        filled = are_filled(values)
        least = where(filled, min(least, values), least)
        greatest = where(filled, max(greatest, values), greatest)
    extremes.least, extremes.greatest = least_of(least), greatest_of(greatest)


@kernel
def range_of(rows: Array, extremes: Array) -> tuple[float, float]:
    """The least and the greatest stored value. Reads only rows whose bounds could beat them."""
    least, greatest = np.inf, -np.inf
    for item in range(len(rows)):
        own = extremes[item]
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
