"""A ratings file as a stream in time order, with ids as numbers."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray

from toprecs_stream import ModelSettings
from toprecs_stream.settings import PLAIN_EVENT

from ..files import RatingsFile
from ..stream import Ratings

Numbers = NDArray[np.integer]
Mask = NDArray[np.bool_]

RELEVANT_FROM = 0.75  # of the scale


@dataclass(frozen=True)
class Events:
    """Columns of equal length. Users and items are positions in `user_ids` and `item_ids`."""

    users: Numbers
    items: Numbers
    ratings: NDArray[np.float64]  # NaN where none is stated
    kinds: NDArray[Any]  # `PLAIN_EVENT` where none is stated
    micros: Numbers
    first: Mask  # whether this is the user's first event for the item
    relevant: Mask
    user_ids: NDArray[Any]
    item_ids: NDArray[Any]  # in order as text, which is how the engine breaks ties

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: slice | Numbers | Mask) -> Self:
        columns = ("users", "items", "ratings", "kinds", "micros", "first", "relevant")
        return replace(self, **{name: getattr(self, name)[rows] for name in columns})

    def columns(self) -> Ratings:
        """The arguments of `Recommender.rate_many`."""
        plain = self.kinds == PLAIN_EVENT
        return Ratings(
            self.user_ids[self.users],
            self.item_ids[self.items],
            self.ratings,
            self.micros.view("datetime64[us]"),
            None if plain.all() else np.where(plain, np.array(None), self.kinds),
        )


def in_time_order(
    file: RatingsFile, settings: ModelSettings, *, repeats: bool = False, seed: int = 0
) -> Events:
    """The file's events, with equal times in a seeded random order.

    The order of the file's rows plays no part: within an invoice it often follows the item's id,
    which would leak. Unless `repeats`, an event that only restates an earlier one is dropped.
    """
    user_ids, users = _numbered(file.users)
    item_ids, items = _numbered(file.items)
    stated = [None] * len(file) if file.events is None else file.events.tolist()
    frame = pl.DataFrame(
        {
            "micros": file.timestamps.astype("datetime64[us]").view(np.int64),
            "user": users,
            "item": items,
            "rating": file.ratings,
            "kind": pl.Series(stated, dtype=pl.String).fill_null(PLAIN_EVENT),
        }
    )
    frame = frame.unique().sort(frame.columns)
    if not repeats:
        frame = frame.filter(pl.struct("user", "item", "rating", "kind").is_first_distinct())
    frame = (
        frame.with_columns(lot=np.random.default_rng(seed).random(len(frame)))
        .sort("micros", "lot")
        .with_columns(first=pl.struct("user", "item").is_first_distinct())
    )
    kind_names, kinds = _numbered(frame["kind"])
    return Events(
        frame["user"].to_numpy(),
        frame["item"].to_numpy(),
        frame["rating"].to_numpy(),
        kind_names[kinds],
        frame["micros"].to_numpy(),
        frame["first"].to_numpy(),
        _relevant(frame, settings),
        user_ids,
        item_ids,
    )


def _numbered(ids: NDArray[Any] | pl.Series) -> tuple[NDArray[Any], Numbers]:
    texts = ids if isinstance(ids, pl.Series) else pl.Series(ids.tolist(), dtype=pl.String)
    distinct = texts.unique().sort()
    numbers = texts.cast(pl.Enum(distinct)).to_physical().cast(pl.Int64)
    return np.array(distinct.to_list(), object), numbers.to_numpy()


def _relevant(frame: pl.DataFrame, settings: ModelSettings) -> Mask:
    """A rating in the top quarter of the scale, or any event of a file that has no ratings."""
    if frame["rating"].is_nan().all():
        return np.ones(len(frame), bool)
    low, high = settings.scale
    worth = {PLAIN_EVENT: high, **settings.event_ratings}
    values = frame["rating"].fill_nan(None).fill_null(frame["kind"].replace_strict(worth))
    return values.to_numpy() >= low + RELEVANT_FROM * (high - low) - 1e-9
