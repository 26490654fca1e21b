"""How many of each item's counted ratings fall in the trend window.

Time is cut into periods, `PERIODS` to a window, from the epoch. A rating is recent while it lies in
the period of "now" or in one of the `PERIODS - 1` before it. So no rating is revisited as it ages.
"""

from ..bundles import Bundle
from ..compiled import Array, Record, inline, kernel
from ..storage.rows import record
from .entries import enqueue

PERIODS = 28
# `by_period` is a ring, indexed by the period's number modulo its length.
RECENT = record(("count", "i4"), ("queued", "?"), ("by_period", f"({PERIODS},)i4"))
# In microseconds: the length of a period, and the earliest time that is recent.
WINDOW = record(("period", "i8"), ("since", "i8"))


class Recent(Bundle):
    items: Array  # RECENT
    changed: Record  # the items whose count, or number of raters, may have changed
    window: Record  # WINDOW


@inline
def tally(recent: Recent, entry: Record, step: int) -> None:
    if entry.time >= recent.window.since:
        own = recent.items[entry.item]
        own.by_period[entry.time // recent.window.period % PERIODS] += step
        own.count += step
        enqueue(recent.changed, own, entry.item)


@kernel
def retire(recent: Recent, first: int, periods: int) -> None:
    """Take so many periods, from the one numbered `first`, out of the counts."""
    for item, own in enumerate(recent.items):
        if own.count:
            for period in range(first, first + periods):
                own.count -= own.by_period[period % PERIODS]
                own.by_period[period % PERIODS] = 0
            enqueue(recent.changed, own, item)
