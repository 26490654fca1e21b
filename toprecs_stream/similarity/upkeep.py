"""All that the intermediate layer keeps, as its kernels see it."""

from ..bundles import Bundle
from ..compiled import Array, Record, inline
from ..storage.rows import push, record
from .heads import Lists
from .pairs import Statistics

# An item's state, from its first change until the end of the repair. A *relisted* item's entries
# are put back at their true levels in every list, and its own head is built again.
UNTOUCHED, TOUCHED, RELISTED = 0, 1, 2
# `span` is above every item number. `epoch` tells one repair from the next.
CLOCK = record(("span", "i8"), ("epoch", "i8"))


class Upkeep(Bundle):
    clock: Record  # CLOCK
    measure: Record  # MEASURE
    statistics: Statistics
    lists: Lists
    names: Array
    popular: Array  # see popularity.py
    touched: Record  # the items to repair
    changed: Record  # after a repair: those, and the items whose trend factor has moved
    # By item:
    states: Array
    drifts: Array  # how many ratings have come or gone since it was last relisted
    factors: Array  # see trend.py
    listed_lifts: Array  # the lifts that the lists reflect, which lag until the end of a repair
    extremes: Array  # EXTREMES of each row
    row_moments: Array  # MOMENTS of each row, if `measure.by_row`


@inline
def touch(upkeep: Upkeep, item: int) -> None:
    if upkeep.states[item] == UNTOUCHED:
        upkeep.states[item] = TOUCHED
        push(upkeep.touched, item)
