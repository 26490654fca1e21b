"""The N greatest terms of `LANES` candidates at once, by a merging network with no branches.

`greatest` holds a vector for each rank, the first rank first. Terms are compared by their bits:
positive floats order as integers do, and the rest are at most 0.
"""

import numpy as np

from ..compiled import Array, inline
from ..vectors import LANES, Vector, full, how_many, load, reinterpret, store

STRIDE = 4  # terms of each candidate, and ranks, that one step holds in registers
Four = tuple[Vector, Vector, Vector, Vector]


def words(neighbors: int) -> int:
    """The length of `greatest`."""
    return (neighbors + STRIDE) * LANES


@inline
def reset(greatest: Array, ranks: int, nothing: int) -> None:
    """Empty the ranks. A term must be above `nothing` to enter."""
    for rank in range(ranks + STRIDE):
        store(greatest, rank * LANES, full(np.int32(nothing)))


@inline
def at_rank(greatest: Array, rank: int) -> Vector:
    return reinterpret(load(greatest, rank * LANES, LANES), np.float32)


@inline
def four_at(array: Array, at: int) -> Four:
    return (
        load(array, at, LANES),
        load(array, at + LANES, LANES),
        load(array, at + 2 * LANES, LANES),
        load(array, at + 3 * LANES, LANES),
    )


@inline
def _exchange(a: Vector, b: Vector) -> tuple[Vector, Vector]:
    return max(a, b), min(a, b)


@inline
def _merge_pairs(a: Vector, b: Vector, c: Vector, d: Vector) -> Four:
    """Two descending pairs as one descending four."""
    a, c = _exchange(a, c)
    b, d = _exchange(b, d)
    b, c = _exchange(b, c)
    return a, b, c, d


@inline
def _store_four(array: Array, at: int, four: Four) -> None:
    for n in range(STRIDE):
        store(array, at + n * LANES, four[n])


@inline
def _sorted(terms: Four) -> Four:
    (a, b), (c, d) = _exchange(terms[0], terms[1]), _exchange(terms[2], terms[3])
    return _merge_pairs(a, b, c, d)


@inline
def _merge_fours(kept: Four, new: Four) -> tuple[Four, Four]:
    """Batcher's odd-even merge: the greater four, and the rest."""
    first, c, e, g = _merge_pairs(kept[0], kept[2], new[0], new[2])
    b, d, f, last = _merge_pairs(kept[1], kept[3], new[1], new[3])
    (b, c), (d, e), (f, g) = _exchange(b, c), _exchange(d, e), _exchange(f, g)
    return (first, b, c, d), (e, f, g, last)


@inline
def _any_enters(greatest: Array, ranks: int, terms: Vector) -> bool:
    return how_many(terms > load(greatest, (ranks - 1) * LANES, LANES)) > 0


@inline
def _merge_in(greatest: Array, ranks: int, seen: int, new: Four) -> None:
    for at in range(0, min(ranks, seen + STRIDE) * LANES, STRIDE * LANES):
        kept, new = _merge_fours(four_at(greatest, at), new)
        _store_four(greatest, at, kept)


@inline
def sift(greatest: Array, ranks: int, seen: int, terms: Four) -> None:
    """Take in four more terms of each candidate, after `seen` earlier ones."""
    new = _sorted(terms)
    if _any_enters(greatest, ranks, new[0]):
        _merge_in(greatest, ranks, seen, new)


@inline
def sift_eight(greatest: Array, ranks: int, seen: int, some: Four, more: Four) -> None:
    """As `sift` twice. Where few terms are positive, the lesser four seldom enter."""
    greater, lesser = _merge_fours(_sorted(some), _sorted(more))
    if _any_enters(greatest, ranks, greater[0]):
        _merge_in(greatest, ranks, seen, greater)
        if _any_enters(greatest, ranks, lesser[0]):
            _merge_in(greatest, ranks, seen + STRIDE, lesser)
