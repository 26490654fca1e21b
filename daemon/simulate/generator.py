"""Ratings with skewed activity, skewed popularity and taste clusters, from a seed."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy.special import ndtr, ndtri

START = np.datetime64("2024-01-01", "us")
YEAR_MICROS = 365 * 86_400 * 1_000_000
# Of a user's draws, these shares come from their first and second taste; the rest from anywhere.
FIRST_TASTE, SECOND_TASTE = 0.4, 0.15


@dataclass(frozen=True)
class Shape:
    """How many ratings, users and items there are, and how unevenly the ratings fall.

    A user has `least` ratings plus a log-normal number, whose logarithm has the deviation
    `activity_spread` and which is cut off at `busiest` times its median. The item a share r of
    the way down the popularity order is drawn with weight (r + `head`)^−`skew` × (1 − r)^`tail`.
    """

    ratings: int
    users: int
    items: int
    tastes: int = 20
    least: int = 1
    activity_spread: float = 1.1
    busiest: float = 100.0
    head: float = 0.01
    skew: float = 1.0
    tail: float = 1.0

    def __post_init__(self) -> None:
        if not 1 <= self.tastes <= self.items:
            raise ValueError(f"{self.items} items cannot form {self.tastes} tastes")
        fewest, most = max(self.users, self.items), self.users * self.items // 2
        if self.users < 1 or not fewest <= self.ratings <= most:
            raise ValueError(
                f"{self.users:,} users and {self.items:,} items take {fewest:,} to {most:,}"
                f" ratings, not {self.ratings:,}"
            )

    def scaled(self, *, ratings: float = 1, users: float = 1, items: float = 1) -> "Shape":
        """The same skew with each count multiplied by its factor."""
        item_count = round(self.items * items)
        return replace(
            self,
            ratings=round(self.ratings * ratings),
            users=round(self.users * users),
            items=item_count,
            tastes=min(self.tastes, item_count),
        )


SHAPES = {
    # Fitted to MovieLens 1M's median and greatest counts, and its share of co-rated pairs.
    "1m": Shape(
        1_000_000,
        6_040,
        3_706,
        least=20,
        activity_spread=1.175,
        busiest=30.2,
        head=0.0022,
        skew=0.705,
        tail=1.87,
    ),
    "netflix": Shape(100_000_000, 480_000, 17_770, tastes=40, head=0.02, skew=1.8, tail=0.3),
    "long-tail": Shape(
        10_000_000, 1_000_000, 500_000, 2_000, activity_spread=1.0, head=0.0001, skew=1.15, tail=0.5
    ),
}


class Simulated(NamedTuple):
    """Columns in time order, as `Recommender.rate_many` takes them.

    Every user and item appears, numbered from 0, and no pair appears twice. Item i belongs to
    taste i % `Shape.tastes`. Ratings are whole stars from 1 to 5.
    """

    users: NDArray[np.int32]
    items: NDArray[np.int32]
    ratings: NDArray[np.float32]
    timestamps: NDArray[np.datetime64]


class _Shelves(NamedTuple):
    """Items grouped by taste: a uniform draw between two edges picks from one taste."""

    items: NDArray[np.int32]
    running_weight: NDArray[np.float64]
    edges: NDArray[np.float64]
    quality: NDArray[np.float64]  # by item


def generate(shape: Shape | str, seed: int = 0) -> Simulated:
    """A year of ratings of a `Shape`, or of the one that `SHAPES` names."""
    shape = SHAPES[shape] if isinstance(shape, str) else shape
    random = np.random.default_rng(seed)
    counts = random.permutation(_activity(shape))
    users = np.repeat(np.arange(shape.users, dtype=np.int32), counts)
    # Each item is planted once, since the draws alone would miss much of a long tail.
    items = np.full(shape.ratings, -1, np.int32)
    items[random.choice(shape.ratings, shape.items, replace=False)] = np.arange(shape.items)
    ratings = np.empty(shape.ratings, np.float32)
    _draw(counts, _shelve(shape, random), items, ratings, random.integers(2**32))
    _shuffle(users, items, ratings)
    micros = np.arange(shape.ratings, dtype=np.int64)
    micros *= YEAR_MICROS // shape.ratings // 1000 * 1000  # whole milliseconds
    micros += START.astype(np.int64)
    return Simulated(users, items, ratings, micros.view("datetime64[us]"))


def _activity(shape: Shape) -> NDArray[np.int64]:
    """Ratings per user, adding up to exactly `shape.ratings`."""
    quantiles = np.arange(1, shape.users + 1) / shape.users
    cut = min(ndtr(np.log(shape.busiest) / shape.activity_spread), 1 - 1e-12)
    weights = np.exp(shape.activity_spread * ndtri(quantiles * cut))
    least = max(1, min(shape.least, shape.ratings // shape.users // 2))
    spare = shape.ratings - least * shape.users
    # Nobody rates the whole catalogue: finding its last, rarest items would take for ever.
    room = max(0.7 * shape.items, shape.ratings / shape.users) - least
    # With the n busiest users held at `room`, the others' weights are multiplied by factors[n].
    held = np.arange(shape.users)
    factors = (spare - held * room) / np.cumsum(weights)[::-1]
    extra = np.minimum(weights * factors.max(), room)
    running = np.rint(np.cumsum(extra)).astype(np.int64)
    running[-1] = spare
    return least + np.diff(running, prepend=0)


def _shelve(shape: Shape, random: np.random.Generator) -> _Shelves:
    rank = (np.arange(shape.items) + 0.5) / shape.items
    weights = random.permutation((rank + shape.head) ** -shape.skew * (1 - rank) ** shape.tail)
    taste = np.arange(shape.items) % shape.tastes
    items = np.argsort(taste, kind="stable").astype(np.int32)
    running = np.cumsum(weights[items])
    edges = np.concatenate([[0], running[np.cumsum(np.bincount(taste)) - 1]])
    # As in real data, popular items are rated somewhat higher.
    fame = np.log(weights / np.median(weights))
    quality = random.normal(0, 0.35, shape.items) + 0.25 * np.tanh(fame / 2)
    return _Shelves(items, running, edges, quality)


@njit(cache=True)
def _draw(
    counts: NDArray[np.int64],
    shelves: _Shelves,
    items: NDArray[np.int32],
    ratings: NDArray[np.float32],
    seed: int,
) -> None:
    """Fill each user's stretch of `items` with distinct items, and rate them."""
    np.random.seed(seed)
    tastes = len(shelves.edges) - 1
    last_rater = np.full(len(shelves.items), -1, np.int32)
    end = 0
    for user in range(len(counts)):
        start, end = end, end + counts[user]
        first, second = _taste(shelves), _taste(shelves)
        generosity = np.random.normal(3.1, 0.4)
        for at in range(start, end):
            if items[at] >= 0:
                last_rater[items[at]] = user
        for at in range(start, end):
            while items[at] < 0:
                item = _pick(shelves, first, second)
                if last_rater[item] != user:
                    last_rater[item], items[at] = user, item
            taste = items[at] % tastes
            liking = 0.9 if taste == first else 0.6 if taste == second else 0.0
            stars = np.random.normal(generosity + shelves.quality[items[at]] + liking, 0.8)
            ratings[at] = min(5.0, max(1.0, np.rint(stars)))


@njit(cache=True)
def _taste(shelves: _Shelves) -> int:
    """A taste, in proportion to its items' weight, so that tastes leave popularity as it is."""
    return int(np.searchsorted(shelves.edges[1:], np.random.random() * shelves.edges[-1]))


@njit(cache=True)
def _pick(shelves: _Shelves, first: int, second: int) -> int:
    low, high = 0.0, shelves.edges[-1]
    roll = np.random.random()
    if roll < FIRST_TASTE + SECOND_TASTE:
        taste = first if roll < FIRST_TASTE else second
        low, high = shelves.edges[taste], shelves.edges[taste + 1]
    at = np.searchsorted(shelves.running_weight, np.random.uniform(low, high))
    return shelves.items[min(at, len(shelves.items) - 1)]


@njit(cache=True)
def _shuffle(
    users: NDArray[np.int32], items: NDArray[np.int32], ratings: NDArray[np.float32]
) -> None:
    """Fisher-Yates on three columns at once, without the memory of a permutation."""
    for at in range(len(users) - 1, 0, -1):
        other = int(np.random.random() * (at + 1))
        users[at], users[other] = users[other], users[at]
        items[at], items[other] = items[other], items[at]
        ratings[at], ratings[other] = ratings[other], ratings[at]
