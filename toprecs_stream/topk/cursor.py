"""Reading a rated item's neighbour list from the top."""

import numpy as np

from ..compiled import Array, Record, i64, inline, u64, viewer
from ..similarity.heads import MAX_DEPTH, level_of, scan
from ..storage.rows import view
from .state import Model, Work

EVERYTHING = 1  # a cut below every positive level


@inline
def cut_at(similarity: float) -> int:
    return max(level_of(similarity), EVERYTHING)


@inline
def item_of(entry: int) -> int:
    return u64(entry & 0xFFFFFFFF)


@inline
def _scan_past_head(model: Model, work: Work, rated: Record, cut: int) -> None:
    """Scan the row, and ask for a head that would have been deep enough."""
    needed = scan(model.rows[rated.item], model.lifts, cut, work.entries)
    if cut > EVERYTHING and needed <= MAX_DEPTH and work.search.shallow < len(work.shallow):
        wish = work.shallow[work.search.shallow]
        wish.item, wish.depth = rated.item, min(needed + needed // 2, MAX_DEPTH)
        work.search.shallow += 1


@inline
def read_down_to(model: Model, work: Work, rated: Record, cut: int) -> int:
    """Where `entries_at` finds the entries from the level `cut` up, and then one below it.

    `rated.frontier` must be at least `cut`. Call `advance` afterwards.
    """
    head = model.heads[rated.item]
    if cut > head.floor:
        return head.address
    _scan_past_head(model, work, rated, cut)
    return i64(work.entries.ctypes.data)


@viewer
def entries_at(address: int) -> Array:
    return view(address, 1 << 31, np.int64)


@inline
def advance(work: Work, rated: Record, entries: Array, count: int) -> None:
    rated.frontier = entries[count] >> 32
    work.search.listed += count
