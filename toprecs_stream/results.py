"""What the engine returns."""

from typing import Literal, NamedTuple


class Contribution(NamedTuple):
    """A rated item, and the part of a recommendation's score that it gave."""

    item: str
    score: float


class Recommendation(NamedTuple):
    item: str
    score: float
    reason: Literal["similar", "popular"]
    because: tuple[Contribution, ...] = ()


class Neighbor(NamedTuple):
    item: str
    score: float


class Rating(NamedTuple):
    item: str
    rating: float
    timestamp: float  # epoch seconds
    event: str | None  # None for a stated rating; "plain" for an event with no rating and no kind


class ItemInfo(NamedTuple):
    item: str
    title: str | None
    categories: tuple[str, ...]
    available: bool
    ratings: int


class Changes(NamedTuple):
    """What has happened since the changes were last taken."""

    users: list[str]  # written to, or left with fewer ratings; some may be gone
    items: list[str]  # whose ratings, trend or listing changed; some may be gone
    withdrawn: list[str]  # made unavailable, or removed
    moved: bool  # whether the list of any other user may have changed


class Size(NamedTuple):
    users: int
    items: int
    ratings: int
    pairs: int  # co-rated pairs of items
    markers: int  # deletions remembered
    capped_users: int  # with more ratings than are counted
    bytes: int  # of the arrays; ids and the catalogue are extra
