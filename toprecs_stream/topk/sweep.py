"""Eq. 1 for all candidates at once, without a branch, to narrow the field.

Eq. 1 is not monotone, so no reading of the lists' heads can bound it. This looks at everything that
Naive-1 does, but eight candidates to an instruction. It works in 32 bits, so its scores serve as
bounds, and the few candidates that they leave are scored exactly.

Similarities are compared by their bits: positive floats order as integers do, and the rest are at
most 0.
"""

import numpy as np

from ..compiled import Array, Record, bits_of, f32, float_of, i64, inline, routine, u64, viewer
from ..similarity.matrix import values_of
from ..storage import table
from ..storage.rows import view
from .shortlist import ALL, clear_excess, score_selected, select
from .state import Model, Work

TILE = 128  # candidates; a tile's N greatest stay in the first-level cache
STRIDE = 4  # rated items, and ranks, that one step holds in registers
ROUNDING = 2.0**-22  # for each term of a 32-bit sum


def spare_words(span: int, neighbors: int) -> int:
    return (span + TILE) * (neighbors + 3 * STRIDE) // 2 + STRIDE * TILE


@viewer
def _plane(spare: Array, start: int, length: int) -> Array:
    return view(i64(spare.ctypes.data) + 4 * start, length, np.int32)


@inline
def _spread(row: Record, out: Array) -> int:
    """The address of a row laid out by item number: its own if it can be, or else `out`."""
    if not row.hashed and row.capacity >= len(out):
        return row.address
    for item in range(len(out)):
        out[item] = 0
    for slot, value in enumerate(values_of(row)):
        if value > 0:
            out[table.key_at(row, slot)] = bits_of(value)
    return i64(out.ctypes.data)


@inline
def _exchange(kept: int, passing: int) -> tuple[int, int]:
    return max(kept, passing), min(kept, passing)


@inline
def _load(plane: Array, j: int) -> tuple[int, int, int, int]:
    return plane[j], plane[j + TILE], plane[j + 2 * TILE], plane[j + 3 * TILE]


@inline
def _store(plane: Array, j: int, a: int, b: int, c: int, d: int) -> None:
    plane[j], plane[j + TILE], plane[j + 2 * TILE], plane[j + 3 * TILE] = a, b, c, d


@inline
def _merge_pairs(a: int, b: int, c: int, d: int) -> tuple[int, int, int, int]:
    """Two descending pairs as one descending four."""
    a, c = _exchange(a, c)
    b, d = _exchange(b, d)
    b, c = _exchange(b, c)
    return a, b, c, d


@routine
def _order(passing: Array) -> None:
    """Sort the STRIDE values of each candidate of a tile."""
    for j in range(TILE):
        a, b, c, d = _load(passing, j)
        (a, b), (c, d) = _exchange(a, b), _exchange(c, d)
        a, b, c, d = _merge_pairs(a, b, c, d)
        _store(passing, j, a, b, c, d)


@routine
def _sift(passing: Array, ranks: Array) -> None:
    """Batcher's odd-even merge: the greater four of each candidate stay, and the rest pass on."""
    for j in range(TILE):
        kept, new = _load(ranks, j), _load(passing, j)
        first, c, e, g = _merge_pairs(kept[0], kept[2], new[0], new[2])
        b, d, f, last = _merge_pairs(kept[1], kept[3], new[1], new[3])
        (b, c), (d, e), (f, g) = _exchange(b, c), _exchange(d, e), _exchange(f, g)
        _store(ranks, j, first, b, c, d)
        _store(passing, j, e, f, g, last)


@routine
def _find_greatest(model: Model, work: Work, greatest: Array, depth: int, free: int) -> None:
    """Fill each tile of `greatest` with its candidates' `depth` greatest similarities."""
    span, size = work.search.span, work.search.size
    passing, addresses = _plane(work.spare, free + STRIDE * span, STRIDE * TILE), work.entries
    for n in range(len(greatest)):
        greatest[n] = 0
    for first in range(0, size, STRIDE):
        rows = min(STRIDE, size - first)
        for r in range(rows):
            out = _plane(work.spare, free + r * span, span)
            addresses[r] = _spread(model.rows[work.profile[first + r].item], out)
        for start in range(0, span, TILE):
            for r in range(STRIDE):
                width = min(TILE, span - start) if r < rows else 0
                source, target = (
                    view(addresses[r] + 4 * start, width, np.int32),
                    passing[r * TILE :],
                )
                for j in range(width):
                    target[j] = source[j]
                for j in range(width, TILE):
                    target[u64(j)] = 0
            _order(passing)
            for rank in range(0, min(depth, first + STRIDE), STRIDE):
                _sift(passing, greatest[start * depth + rank * TILE :])


@routine
def _add_row(row: Array, rating: float, nth: Array, ties: Array, weighted: Array) -> None:
    for j in range(len(row)):
        tied = (row[j] == nth[j]) & (ties[j] > 0)
        ties[j] -= tied
        bits = row[j] if (row[j] > nth[j]) | tied else 0
        weighted[j] += float_of(bits) * rating


@routine
def sweep(model: Model, work: Work) -> None:
    search, span = work.search, work.search.span
    terms = min(search.neighbors, search.size)
    depth = (terms + STRIDE - 1) // STRIDE * STRIDE
    free = (span + TILE - 1) // TILE * TILE * depth
    greatest = _plane(work.spare, 0, free)
    _find_greatest(model, work, greatest, depth, free)

    # The second pass takes what lies above the N-th greatest, and as many ties as belong, by id.
    nth, ties = _plane(work.spare, free, span), _plane(work.spare, free + span, span)
    weighted = view(_plane(work.spare, free + 2 * span, span).ctypes.data, span, np.float32)
    total = view(_plane(work.spare, free + 3 * span, span).ctypes.data, span, np.float32)
    for start in range(0, span, TILE):
        width = min(TILE, span - start)
        last, own_ties, own_total = nth[start:], ties[start:], total[start:]
        for j in range(width):
            last[j] = greatest[start * depth + (terms - 1) * TILE + j]
            own_ties[j] = own_total[j] = weighted[start + j] = 0
        for rank in range(terms):
            values = greatest[start * depth + rank * TILE :]
            for j in range(width):
                own_ties[j] += values[j] == last[j]
                own_total[j] += float_of(values[j])
    highest = search.low
    for position in range(search.size - 1, -1, -1):
        rated = work.profile[position]
        row = _spread(model.rows[rated.item], _plane(work.spare, free + 4 * span, span))
        rating = f32(rated.rating - search.low)
        _add_row(view(row, span, np.int32), rating, nth, ties, weighted)
        highest = max(highest, rated.rating)

    for item in range(span):  # one hundredth more, so that the lowest rating has an excess
        work.excess[item] = weighted[item] / total[item] + f32(1) if total[item] > 0 else f32(0)
    slack = (terms + 2) * ROUNDING * (search.high - search.low + 1)
    search.base, search.gain, search.cap = (search.low - 1 + slack) / 100, 1 / 100, highest / 100
    search.reached = ALL
    search.looked_up += span * search.size
    score_selected(model, work, select(model, work, search.k))
    score_selected(model, work, select(model, work, span))
    clear_excess(work)
