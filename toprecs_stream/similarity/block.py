"""The similarities of one item with a block of its partners, computed in vectors.

A block is laid out field by field, `BLOCK` values to one.
"""

import numpy as np

from ..bundles import Bundle
from ..compiled import Array, Record, f64, i64, inline, routine, u64
from ..vectors import Vector, lane
from .heads import Room
from .matrix import VACANT, ZERO
from .measures import BLEND, COSINE, JACCARD, PEARSON, Blending, Side, side_of, similarity
from .pairs import SUMS, pair_sums
from .upkeep import Upkeep

BLOCK = 128
OUT, BACK, OLD_OUT, OLD_BACK = range(0, 4 * BLOCK, BLOCK)  # s(i → j) and s(j → i)


class Desk(Bundle):
    """One thread's room."""

    partners: Array  # of the item in hand
    slots: Array  # theirs in its row; nudge.py first keeps their ratings here
    sums: Array  # 6 × BLOCK integers
    sides: Array  # the partners', 4 × BLOCK floats
    values: Array  # 4 × BLOCK 32-bit floats
    flagged: Array  # BLOCK + LANES positions in the block
    moves: Array  # 2 × BLOCK of MOVE; see rewrite.py
    moments: Record  # this thread's part of the whole matrix's MOMENTS
    room: Room


@inline
def put(desk: Desk, n: int, sums: Vector, partner_first: bool, partner: Record) -> None:
    """Put a pair's cell, and the partner's SIDE, in the block."""
    for field in range(SUMS):
        place = field ^ i64(partner_first) if field >= 2 else field
        desk.sums[u64(n + place * BLOCK)] = lane(sums, field)
    side = side_of(partner)
    for field in range(4):
        desk.sides[u64(n + field * BLOCK)] = side[field]


@inline
def _as_stored(value: float, co_raters: float) -> float:
    return VACANT if co_raters == 0 else ZERO if value == 0 else value


@inline
def _compute(kind: int, blending: Blending, own: Side, desk: Desk, count: int) -> int:
    """Returns how many pairs need exact arithmetic."""
    b, c, values, unusual = desk.sums, desk.sides, desk.values, 0
    for n in range(min((count + 7) // 8 * 8, BLOCK)):
        sums = (
            f64(b[n]),
            f64(b[n + BLOCK]),
            f64(b[n + 2 * BLOCK]),
            f64(b[n + 3 * BLOCK]),
            f64(b[n + 4 * BLOCK]),
            f64(b[n + 5 * BLOCK]),
        )
        other = Side(c[n], c[n + BLOCK], c[n + 2 * BLOCK], c[n + 3 * BLOCK])
        out, back = similarity(kind, blending, sums, own, other, False)
        values[n + OUT], values[n + BACK] = _as_stored(out, sums[0]), _as_stored(back, sums[0])
        unusual += (n < count) & (sums[0] > 0) & (out != out)
    return unusual


@routine
def compute(upkeep: Upkeep, desk: Desk, i: int, partners: Array) -> None:
    kind, sides, count = upkeep.measure.kind, upkeep.sides, len(partners)
    blending, own = Blending(upkeep.measure.shrinkage, upkeep.measure.low), side_of(sides[i])
    # A loop for each measure, since only a loop without branches is vectorised.
    if kind == BLEND:
        unusual = _compute(BLEND, blending, own, desk, count)
    elif kind == PEARSON:
        unusual = _compute(PEARSON, blending, own, desk, count)
    elif kind == COSINE:
        unusual = _compute(COSINE, blending, own, desk, count)
    else:
        unusual = _compute(JACCARD, blending, own, desk, count)
    for n in range(count if unusual else 0):
        if np.isnan(desk.values[n + OUT]):
            j = partners[n]
            sums = pair_sums(upkeep.statistics.pairs, i, j)
            out, back = similarity(kind, blending, sums, own, side_of(sides[j]), True)
            desk.values[n + OUT], desk.values[n + BACK] = _as_stored(out, 1), _as_stored(back, 1)
