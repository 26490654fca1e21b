"""Eq. 1 for all candidates, a tile at a time, to narrow the field.

Eq. 1 is not monotone, so no reading of the lists' heads can bound it. This looks at everything that
Naive-1 does, but a vector of candidates to an instruction. It works in 32 bits, so its scores serve
as bounds, and the few candidates that they leave are scored exactly.
"""

import numpy as np

from ..compiled import Array, bits_of, f32, i64, inline, routine, u64, viewer
from ..similarity.matrix import values_of
from ..storage import table
from ..storage.rows import prefetch, record, reserve, view
from ..vectors import LANES, Vector, full, load, reinterpret, store, where
from . import network
from .network import STRIDE, four_at, sift
from .shortlist import ALL, clear_excess, score_selected, select, select_likeliest
from .state import Model, Work

TILE = 256  # candidates; their N greatest stay in the first-level cache
ROUNDING = 2.0**-22  # for each term of a 32-bit sum
# A similarity from a hashed row, and its place among the copies of the rows' tiles.
LOOSE = record(("place", "i4"), ("bits", "i4"))
# The N-th greatest, the ties still to take, and the sums of Eq. 1 below and above the line.
Weighing = tuple[Vector, Vector, Vector, Vector]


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
    profile, scratch = work.profile[: work.search.size], work.scratch
    for tile in range(len(ends)):
        ends[tile] = 0
    for rated in profile:
        row = model.rows[rated.item]
        for slot, value in enumerate(values_of(row) if row.hashed else values_of(row)[:0]):
            ends[u64(max(table.key_at(row, slot), 0) // TILE)] += value > 0
    total = 0
    for tile in range(len(ends)):
        total, ends[tile] = total + ends[tile], total
    copies = 4 * TILE * (len(profile) + STRIDE)
    reserve(scratch, (copies + 8 * total) // 64 + 1, 64)
    loose = view(scratch.address + copies, total, LOOSE)
    for position, rated in enumerate(profile):
        row = model.rows[rated.item]
        for slot, value in enumerate(values_of(row) if row.hashed else values_of(row)[:0]):
            if value > 0:
                item = u64(table.key_at(row, slot))
                entry = loose[u64(ends[item // u64(TILE)])]
                entry.place, entry.bits = position * TILE + i64(item % u64(TILE)), bits_of(value)
                ends[item // u64(TILE)] += 1
    return scratch.address + copies


@routine
def _locate(model: Model, work: Work, start: int, loose: Array) -> None:
    """Put in `entries` the address of each row's tile: in the row if it can be, or else a copy."""
    size, copies = work.search.size, work.scratch.address
    for position in range(size + STRIDE - 1):
        row = model.rows[work.profile[min(position, size - 1)].item]
        held = 0 if row.hashed or position >= size else min(max(row.capacity - start, 0), TILE)
        work.entries[position] = row.address + 4 * start
        if held < TILE:
            own, copy = _tile_at(work.entries[position]), _tile_at(copies + 4 * TILE * position)
            for lane in range(0, TILE, LANES):
                store(copy, lane, full(np.int32(0)))
            for lane in range(held):
                copy[lane] = own[lane]
            work.entries[position] = copies + 4 * TILE * position
    every = view(copies, TILE * size, np.int32)
    for entry in loose:
        every[u64(entry.place)] = entry.bits


@routine
def _find_greatest(work: Work, ranks: int) -> None:
    size, tiles = work.search.size, work.entries
    for lane in range(0, TILE, LANES):
        network.reset(_greatest(work, ranks, lane), ranks)
    for first in range(0, size, STRIDE):
        a, b = _tile_at(tiles[first]), _tile_at(tiles[first + 1])
        c, d = _tile_at(tiles[first + 2]), _tile_at(tiles[first + 3])
        # The next rows, or else the first rows of the next tile.
        coming, onward = (first + STRIDE, 0) if first + STRIDE < size else (0, 4 * TILE)
        w, x, y, z = tiles[coming], tiles[coming + 1], tiles[coming + 2], tiles[coming + 3]
        for lane in range(0, TILE, LANES):
            for address in (w, x, y, z):
                prefetch(address + onward + 4 * lane)
            terms = (
                load(a, lane, LANES),
                load(b, lane, LANES),
                load(c, lane, LANES),
                load(d, lane, LANES),
            )
            sift(_greatest(work, ranks, lane), ranks, first, terms)


@inline
def _start_weighing(work: Work, lane: int) -> Weighing:
    nth = ties = full(np.int32(0))
    ranks = work.search.neighbors
    if work.search.size > ranks:
        greatest = _greatest(work, ranks, lane)
        nth = load(greatest, (ranks - 1) * LANES, LANES)
        for rank in range(ranks):
            ties = where(load(greatest, rank * LANES, LANES) == nth, ties + 1, ties)
    return nth, ties, full(f32(0)), full(f32(0))


@inline
def _weigh(weighing: Weighing, bits: Vector, rating: float) -> Weighing:
    """Take what lies above the N-th greatest, and as many ties as belong."""
    (nth, ties, total, weighted), values = weighing, reinterpret(bits, np.float32)
    taken = bits >= where(ties > 0, nth, nth + 1)
    ties = where(bits == nth, ties - 1, ties)
    return (
        nth,
        ties,
        where(taken, total + values, total),
        where(taken, weighted + values * rating, weighted),
    )


@inline
def _excess(weighing: Weighing) -> Vector:
    """The score above the lowest rating, and one hundredth more so that it is never 0."""
    return where(weighing[2] > 0, weighing[3] / weighing[2] + 1, 0)


@routine
def _score_tile(work: Work, start: int, ratings: Array) -> None:
    for lane in range(0, TILE, 4 * LANES):  # four vectors abreast, so that no sum waits
        a, b = _start_weighing(work, lane), _start_weighing(work, lane + LANES)
        c, d = _start_weighing(work, lane + 2 * LANES), _start_weighing(work, lane + 3 * LANES)
        for position in range(len(ratings) - 1, -1, -1):  # the smaller id first
            bits, rating = (
                four_at(_tile_at(work.entries[u64(position)]), lane),
                ratings[u64(position)],
            )
            a, b = _weigh(a, bits[0], rating), _weigh(b, bits[1], rating)
            c, d = _weigh(c, bits[2], rating), _weigh(d, bits[3], rating)
        for n, weighing in enumerate((a, b, c, d)):
            store(work.excess, start + lane + n * LANES, _excess(weighing))


@inline
def _is_barren(model: Model, work: Work, start: int) -> bool:
    """Whether a tile's candidates are like no item, as by Pearson those with one rater are."""
    for head in model.heads[start : start + TILE]:
        if head.top:
            return False
    return work.search.symmetric


@routine
def sweep(model: Model, work: Work) -> None:
    search, span = work.search, work.search.span
    after = i64(_greatest(work, search.neighbors, TILE).ctypes.data)
    ends = view(after, (span + TILE - 1) // TILE, np.int32)
    loose = view(_sort_loose(model, work, ends), 1 << 31, LOOSE)
    ratings, highest = view(work.ranks.ctypes.data, search.size, np.float32), search.low
    for position, rated in enumerate(work.profile[: search.size]):
        ratings[position], highest = rated.rating - search.low, max(highest, rated.rating)
    for tile in range(len(ends)):
        if not _is_barren(model, work, tile * TILE):
            _locate(model, work, tile * TILE, loose[ends[tile - 1] if tile else 0 : ends[tile]])
            if search.size > search.neighbors:
                _find_greatest(work, search.neighbors)
            _score_tile(work, tile * TILE, ratings)
    slack = (2 * min(search.neighbors, search.size) + 2) * ROUNDING * (search.high - search.low + 1)
    search.base, search.gain, search.cap = (search.low - 1 + slack) / 100, 1 / 100, highest / 100
    search.reached = ALL
    search.looked_up += span * search.size
    score_selected(model, work, select_likeliest(model, work))
    score_selected(model, work, select(model, work, span, 0.0))
    clear_excess(work)
