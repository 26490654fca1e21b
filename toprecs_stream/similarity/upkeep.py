"""All that the intermediate layer keeps, as its kernels see it."""

from ..bundles import Bundle
from ..compiled import Array, Record, inline
from ..storage.rows import push, record
from .heads import Lists
from .pairs import Statistics

# An item's state, from its first change until the end of the repair. If it is *nudged*, only the
# pairs whose sums changed are computed again; if *touched*, all of its pairs. A *relisted* item's
# entries are also put back at their true levels in every list.
UNCHANGED, NUDGED, TOUCHED, RELISTED = range(4)
# `span` is above every item number. `epoch` tells one repair from the next, and `turns` counts
# its items that are touched or relisted. `due` estimates the similarities that wait for it.
CLOCK = record(("span", "i8"), ("epoch", "i8"), ("turns", "i8"), ("due", "i8"))


class Upkeep(Bundle):
    clock: Record  # CLOCK
    measure: Record  # MEASURE
    statistics: Statistics
    lists: Lists
    names: Array
    popular: Array  # see popularity.py
    marked: Record  # the items to repair
    changed: Record  # after a repair: those, and the items whose trend factor has moved
    # By item:
    sides: Array  # SIDE
    states: Array
    drifts: Array  # how many ratings have come or gone since it was last relisted
    factors: Array  # see trend.py
    listed_lifts: Array  # the lifts that the lists reflect, which lag until the end of a repair
    extremes: Array  # EXTREMES of each row
    row_moments: Array  # MOMENTS of each row, if `measure.by_row`


@inline
def mark(upkeep: Upkeep, item: int, state: int) -> None:
    if upkeep.states[item] == UNCHANGED:
        push(upkeep.marked, item)
    if upkeep.states[item] < TOUCHED <= state:
        upkeep.clock.due += upkeep.lists.rows[item].size
    upkeep.states[item] = max(upkeep.states[item], state)
