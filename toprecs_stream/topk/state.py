"""What a search reads, what it is asked, and the room that it works in."""

import numpy as np

from ..bundles import Bundle
from ..compiled import Array, Record, f32, inline
from ..ratings.catalogue import Shelves
from ..storage.rows import record, view

SCORINGS = ("rating", "sum", "affinity")
RATING, SUM, AFFINITY = range(3)
ALGORITHMS = ("auto", "naive1", "naive2", "hybrid", "two_phase", "approximate")
AUTO, NAIVE1, NAIVE2, HYBRID, TWO_PHASE, APPROXIMATE = range(6)

# One record holds the question and the search's running counts. Ratings are in hundredths.
SEARCH = record(
    ("scoring", "i8"),
    ("algorithm", "i8"),
    ("neighbors", "i8"),  # the paper's N
    ("k", "i8"),
    ("span", "i8"),  # the paper's m: item numbers are below it
    ("low", "f8"),
    ("high", "f8"),
    ("recency", "f8"),
    ("switch_over", "f8"),
    ("category_weight", "f8"),
    ("normalize_rows", "?"),
    ("catalogue_only", "?"),
    ("incoming", "?"),  # lists are ordered as Naive-2 reads them
    ("symmetric", "?"),  # s(x → j) is s(j → x)
    ("steep", "?"),  # scores fall off quickly, so that a looser bound lets few more through
    ("fill", "?"),
    ("allowed", "i8"),  # the address of a mask by item, or 0 to allow all
    ("passing", "i8"),  # the address of the allowed items' numbers if they are few, or else 0
    ("passing_count", "i8"),
    ("few", "i8"),  # `auto` scores every candidate if the user lacks only so many items
    ("size", "i8"),  # of the profile: the paper's μ
    ("seen", "i8"),
    ("reached", "i8"),
    ("base", "f8"),  # see shortlist.py
    ("gain", "f8"),
    ("cap", "f8"),
    ("found", "i8"),  # how many `best` holds
    ("shallow", "i8"),
    ("listed", "i8"),  # entries read in order from lists, since the start
    ("revised", "i8"),  # lists that needed no search
    ("looked_up", "i8"),  # similarities read one by one
)
# A rated item. Its term for candidate j is s(item → j) × weight. `peak` bounds this item's terms,
# and `reach` also those of all that follow it. `frontier` bounds the unread entries' levels.
RATED = record(
    ("item", "i4"),
    ("rating", "i4"),
    ("weight", "f4"),
    ("peak", "f4"),
    ("reach", "f4"),
    ("frontier", "i4"),
)
# `count` is the neighbours found, 0 until the item is in `seen`, and CLOSED if the user has the
# item or it is already scored. `position` is its place in the profile, plus one. `nth` is the last
# term of its score.
CANDIDATE = record(("count", "i4"), ("position", "i4"), ("nth", "f4"))
CLOSED = -1
SHALLOW = record(("item", "i4"), ("depth", "i4"))


class Model(Bundle):
    """Read only, so that searches can run side by side."""

    names: Array
    items: Array
    sides: Array
    rows: Array
    heads: Array
    lifts: Array
    factors: Array
    extremes: Array
    popular: Array
    shelves: Shelves


class Work(Bundle):
    search: Record  # SEARCH
    profile: Array  # RATED
    candidates: Array  # CANDIDATE, by item; zero between searches
    seen: Array  # the items whose `candidates` record is in use
    excess: Array  # 32-bit floats, by item; zero between searches
    reached: Array  # the items that have an excess
    best: Array  # RANK
    ranks: Array  # RANK
    nearest: Array  # one candidate's neighbours; see explore.py
    entries: Array  # what a scan found
    shallow: Array  # SHALLOW: heads that were too short
    lanes: Array  # a vector of items
    terms: Array  # a few vectors of their terms
    greatest: Array  # see network.py
    spare: Array  # words, laid out by each algorithm for itself
    scratch: Record  # a row, for what has no bound worth setting aside


@inline
def trend_factor(model: Model, work: Work, item: int) -> float:
    return model.factors[item] if work.search.scoring == AFFINITY else f32(1.0)


@inline
def close(work: Work, item: int) -> None:
    candidate = work.candidates[item]
    work.seen[work.search.seen] = item
    work.search.seen += candidate.count == 0
    candidate.count = CLOSED


@inline
def is_open(model: Model, work: Work, item: int) -> bool:
    """Whether the item may still be put on the list."""
    listing, allowed = model.shelves.listings[item], work.search.allowed
    return (
        work.candidates[item].count != CLOSED
        and not listing.unavailable
        and (listing.named or not work.search.catalogue_only)
        and (allowed == 0 or view(allowed + item, 1, np.bool_)[0])
    )
