"""A bound on Eq. 1 for every candidate, a tile at a time, to narrow the field.

Eq. 1 is not monotone, so no reading of the lists' heads can bound it. This looks at everything that
Naive-1 does, but a vector of candidates to an instruction, and keeps each one's N greatest *keys*.

A key is a similarity with its last bits replaced by the user's rating. Near ties thus go to the
higher rating, which is why the result is a bound. Ties at exactly 1 are far too common for that, so
those keys go on above 1, in order of id.
"""

import numpy as np

from ..compiled import Array, f32, i64, inline, routine, u64, viewer
from ..similarity.matrix import items_at, values_of
from ..storage.ranking import to_starts
from ..storage.rows import prefetch, record, reserve, view
from ..vectors import (
    LANES,
    Vector,
    convert,
    full,
    how_many,
    load,
    load_some,
    packed,
    reinterpret,
    store,
    where,
)
from . import network
from .network import STRIDE, sift_eight
from .shortlist import ALL, clear_excess, score_selected, select, select_likeliest
from .state import Model, Work

TILE = 512  # candidates: a long stretch of each row, whose N greatest still stay in the cache
ROWS = 2 * STRIDE  # rated items at a step
RATING_BITS = 10
RATING_MASK = (1 << RATING_BITS) - 1
ONE, MOST_TIES = 0x3F800000, (1 << 20) - 1  # the bits of 1.0, and the room that is left above them
# A similarity from a hashed row, and its place among the copies of the rows' tiles.
LOOSE = record(("place", "i4"), ("bits", "i4"))


def spare_words(span: int, neighbors: int) -> int:
    return (TILE // LANES * network.words(neighbors) + span // TILE + 4) // 2 + 1


@viewer
def _greatest(work: Work, ranks: int, lane: int) -> Array:
    """For the candidates of a tile from this one on."""
    size = (ranks + STRIDE) * LANES
    return view(i64(work.spare.ctypes.data) + 4 * size * (lane // LANES), size, np.int32)


@viewer
def _tile_at(address: int) -> Array:
    return view(address, TILE, np.int32)


@routine
def _sort_loose(model: Model, work: Work, ends: Array) -> int:
    """Sort the hashed rows' similarities by tile, after room for a copy of each row's tile.

    Returns their address, and leaves each tile's end in `ends`.
    """
    profile, scratch, most = work.profile[: work.search.size], work.scratch, LANES
    for rated in profile:
        most += model.rows[rated.item].size * model.rows[rated.item].hashed
    copies = 4 * TILE * (len(profile) + ROWS)
    reserve(scratch, (copies + 16 * most) // 64 + 1, 64)
    loose = view(scratch.address + copies, most, LOOSE)
    items = view(scratch.address + copies + 8 * most, most, np.int32)
    bits, count = view(scratch.address + copies + 12 * most, most, np.int32), 0
    for position, rated in enumerate(profile):
        row = model.rows[rated.item]
        for slot in range(0, row.capacity * row.hashed, LANES):
            values = reinterpret(load_some(values_of(row), slot), np.int32)
            store(items, count, packed(items_at(row, slot), values > 0))
            store(bits, count, packed(values, values > 0))
            count += how_many(values > 0)
        work.entries[position] = count
    for tile in range(len(ends)):
        ends[tile] = 0
    for item in items[:count]:
        ends[u64(item) // u64(TILE)] += 1
    to_starts(ends)
    start = 0
    for position, end in enumerate(work.entries[: len(profile)]):
        for n in range(start, end):
            own, lane = u64(items[n]) // u64(TILE), items[n] & TILE - 1
            entry = loose[u64(ends[own])]
            entry.place, entry.bits = position * TILE + lane, bits[n]
            ends[own] += 1
        start = end
    return scratch.address + copies


@routine
def _locate(model: Model, work: Work, start: int, width: int, loose: Array) -> None:
    """Put in `entries` the address of each row's tile: in the row if it can be, or else a copy."""
    size, copies = work.search.size, work.scratch.address
    for position in range(size + ROWS - 1):
        row = model.rows[work.profile[min(position, size - 1)].item]
        held = 0 if row.hashed or position >= size else min(max(row.capacity - start, 0), width)
        work.entries[position] = row.address + 4 * start
        if held < width:
            own, copy = _tile_at(work.entries[position]), _tile_at(copies + 4 * TILE * position)
            for lane in range(0, width, LANES):
                store(copy, lane, full(np.int32(0)))
            for lane in range(held):
                copy[lane] = own[lane]
            work.entries[position] = copies + 4 * TILE * position
    every = view(copies, TILE * size, np.int32)
    for entry in loose:
        every[u64(entry.place)] = entry.bits


@inline
def _keys(work: Work, codes: Array, position: int, lane: int) -> Vector:
    bits, code = (
        load(_tile_at(work.entries[u64(position)]), lane, LANES),
        full(codes[u64(position)]),
    )
    return where(bits == ONE, code, bits & ~RATING_MASK | code & RATING_MASK)


@inline
def _four_keys(work: Work, codes: Array, first: int, lane: int) -> network.Four:
    return (
        _keys(work, codes, first, lane),
        _keys(work, codes, first + 1, lane),
        _keys(work, codes, first + 2, lane),
        _keys(work, codes, first + 3, lane),
    )


@routine
def _find_greatest(work: Work, codes: Array, ranks: int, width: int) -> None:
    size, tiles = work.search.size, work.entries
    for lane in range(0, width, LANES):
        network.reset(_greatest(work, ranks, lane), ranks, RATING_MASK)
    last = (size - 1) // ROWS * ROWS
    # The smaller ids come first, so that later ties change nothing.
    for first in range(last, -1, -ROWS):
        # The next rows, or else the first rows of the next tile.
        coming, onward = (first - ROWS, 0) if first else (last, 4 * TILE)
        for lane in range(0, width, LANES):
            for n in range(ROWS):
                prefetch(tiles[u64(coming + n)] + onward + 4 * lane)
            some, more = (
                _four_keys(work, codes, first, lane),
                _four_keys(work, codes, first + STRIDE, lane),
            )
            sift_eight(_greatest(work, ranks, lane), ranks, last - first, some, more)


@inline
def _score_tile(work: Work, ranks: int, start: int, width: int) -> None:
    """Leave Eq. 1 as the excess: in the ratings' code, and 1 more so that it is never 0."""
    for lane in range(0, width, LANES):
        greatest, total, weighted = _greatest(work, ranks, lane), full(f32(0)), full(f32(0))
        for rank in range(ranks):
            keys = load(greatest, rank * LANES, LANES)
            similarities = reinterpret(min(keys & ~RATING_MASK, ONE), np.float32)
            total = total + similarities
            weighted = weighted + similarities * convert(keys & RATING_MASK, np.float32)
        store(work.excess, start + lane, where(total > 0, weighted / total + 1, 0))


@inline
def _width(model: Model, work: Work, start: int) -> int:
    """A tile's, less the last candidates if they are like no item, as those with one rater are."""
    end = min(start + TILE, work.search.span)
    while work.search.symmetric and end > start and model.heads[end - 1].top == 0:
        end -= 1
    return (end - start + LANES - 1) & -LANES


@routine
def sweep(model: Model, work: Work) -> None:
    search, span, size = work.search, work.search.span, work.search.size
    ranks, low, highest = min(search.neighbors, size), i64(search.low), i64(search.low)
    after = i64(_greatest(work, ranks, TILE).ctypes.data)
    ends = view(after, (span + TILE - 1) // TILE, np.int32)
    loose = view(_sort_loose(model, work, ends), 1 << 31, LOOSE)
    unit = (i64(search.high) - low) // RATING_MASK + 1  # hundredths to a step of the code
    codes = view(work.ranks.ctypes.data, size + ROWS, np.int32)  # each rating's key at 1
    for position, rated in enumerate(work.profile[:size]):
        order, highest = max(MOST_TIES - (size - position), 0), max(highest, rated.rating)
        codes[position] = ONE + (order << RATING_BITS) + (rated.rating - low + unit - 1) // unit
    for tile in range(len(ends)):
        start, width = tile * TILE, _width(model, work, tile * TILE)
        if width:
            _locate(model, work, start, width, loose[ends[tile - 1] if tile else 0 : ends[tile]])
            _find_greatest(work, codes, ranks, width)
            _score_tile(work, ranks, start, width)
    # For the similarities' lost bits, and for sums in 32 bits.
    slack = (2.0 ** (RATING_BITS - 23) / 2 + (ranks + 1) * 2.0**-21) * (
        search.high - low + 2 * unit
    )
    search.base, search.gain, search.cap = (low - unit + slack) / 100, unit / 100, highest / 100
    search.reached = ALL
    search.looked_up += span * search.size
    # With no lifts, the likeliest have the greatest bounds: if one cannot get in, no other can.
    if score_selected(model, work, select_likeliest(model, work)):
        score_selected(model, work, select(model, work, span, 0.0))
    clear_excess(work)
