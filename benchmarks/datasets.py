"""The data that the benchmarks run on, in the one form that every contender is given."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from toprecs_daemon.files import read_ratings
from toprecs_daemon.simulate import SHAPES, Shape, generate
from toprecs_stream import Recommender

FOLDER = Path(os.environ.get("TOPRECS_DATA", "../shared/data"))
FILES = {
    "ml-latest-small": FOLDER / "ml-latest-small/ratings.csv",
    "movietweetings": FOLDER / "movietweetings/ratings.dat",
    "online-retail": FOLDER / "online-retail/online_retail.csv.gz",
    "restaurants": FOLDER / "restaurants/rating_final.csv",
}
GENERATED = SHAPES | {"netflix-tenth": SHAPES["netflix"].scaled(ratings=0.1, users=0.1)}
HELP = f"a ratings file; {', '.join(FILES)}; or {', '.join(GENERATED)}, with an optional :SEED"


@dataclass(frozen=True)
class Data:
    """In time order, with one row for each user and item. Both are numbered from 0."""

    name: str
    users: NDArray[np.integer]
    items: NDArray[np.integer]
    ratings: NDArray[np.floating] | None
    timestamps: NDArray[np.datetime64]
    scale: tuple[float, float]

    def __len__(self) -> int:
        return len(self.users)

    def __getitem__(self, rows: Any) -> "Data":
        users, items, ratings, timestamps = (
            None if column is None else column[rows] for column in self.columns
        )
        return Data(self.name, users, items, ratings, timestamps, self.scale)

    @property
    def columns(self) -> tuple[Any, ...]:
        """The arguments of `Recommender.rate_many`."""
        return self.users, self.items, self.ratings, self.timestamps

    def events(self) -> list[tuple[str, str, float | None, float]]:
        """The arguments of `Recommender.rate`, for each row."""
        ratings = [None] * len(self) if self.ratings is None else self.ratings.tolist()
        seconds = (self.timestamps.astype(np.int64) / 1e6).tolist()
        return list(zip(text(self.users), text(self.items), ratings, seconds, strict=True))

    def model(self, **settings: Any) -> Recommender:
        """A model of these ratings, with no work left over for the first read."""
        model = Recommender(scale=self.scale, **settings)
        model.rate_many(*self.columns)
        model.settle()
        return model

    def hold_back(self, count: int, seed: int = 0) -> tuple["Data", "Data"]:
        """A history, and a random sample of the ratings, stamped as the events that follow it.

        The very last ratings of a real set would not do: they are a few users' bursts.
        """
        held = np.random.default_rng(seed).choice(len(self), min(count, len(self) // 5), False)
        kept = np.ones(len(self), bool)
        kept[held] = False
        later = self.timestamps[-1] + np.arange(1, len(held) + 1) * np.timedelta64(1, "s")
        return self[kept], replace(self[held], timestamps=later)

    def typical_users(self, count: int) -> NDArray[np.intp]:
        """Users at even steps through the order of profile sizes."""
        sizes = np.bincount(self.users)
        order = np.argsort(sizes, kind="stable")[np.count_nonzero(sizes == 0) :]
        count = min(count, len(order))
        return order[((np.arange(count) + 0.5) * len(order) / count).astype(int)]

    def users_between(self, least: int, most: float, count: int) -> NDArray[np.intp]:
        """A seeded sample of the users with so many ratings."""
        sizes = np.bincount(self.users)
        users = np.flatnonzero((least <= sizes) & (sizes <= most))
        return np.random.default_rng(0).permutation(users)[:count]


def text(numbers: NDArray[np.integer]) -> list[str]:
    return list(map(str, numbers.tolist()))


def generated(name: str, shape: Shape, seed: int = 0) -> Data:
    return Data(name, *generate(shape, seed), scale=(1, 5))


def load(name: str) -> Data:
    shape, _, seed = name.partition(":")
    if shape in GENERATED:
        return generated(name, GENERATED[shape], int(seed or 0))
    file = read_ratings(FILES.get(name, name))
    users, items = (np.unique(ids, return_inverse=True)[1] for ids in (file.users, file.items))
    ratings = None if file.scale is None else np.nan_to_num(file.ratings, nan=file.scale[1])
    data = Data(Path(name).name, users, items, ratings, file.timestamps, file.scale or (0, 5))
    data = data[np.argsort(data.timestamps, kind="stable")]
    firsts = np.unique(data.users * (items.max() + 1) + data.items, return_index=True)[1]
    return data[np.sort(firsts)]
