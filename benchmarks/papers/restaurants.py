"""The second paper's experiment: visits are binary, and recall is hits over users."""

from collections.abc import Callable, Iterator
from functools import partial
from statistics import mean, median
from typing import Any

import numpy as np

from benchmarks import datasets
from benchmarks.results import Figure, seconds
from toprecs_stream import Recommender, UserBasedRecommender

K, SPLITS = 10, 20
MODELS: dict[str, Callable[[], Any]] = {
    "item-based, Jaccard": partial(Recommender, "jaccard", "sum"),
    "item-based, cosine": partial(Recommender, "cosine", "sum"),
    "user-based, Jaccard": partial(UserBasedRecommender, "jaccard"),
    "user-based, cosine": partial(UserBasedRecommender, "cosine"),
}


def _visit(model: Any, user: str, item: str) -> None:
    model.rate(user, item)
    model.recommend(user, K)


def _split(data: datasets.Data, make: Callable[[], Any], seed: int) -> tuple[float, ...]:
    """Hide one random visit of each user. Returns the recall, a list's time and a visit's."""
    data = data[np.random.default_rng(seed).permutation(len(data))]
    hidden = np.unique(data.users, return_index=True)[1]
    model = make()
    model.rate_many(np.delete(data.users, hidden), np.delete(data.items, hidden))
    visits = [event[:2] for event in data[hidden].events()]
    hits = [item in [entry.item for entry in model.recommend(user, K)] for user, item in visits]
    listing = median(seconds(model.recommend, user, K) for user, _ in visits)
    return mean(hits), listing, median(seconds(_visit, model, *visit) for visit in visits)


def figures() -> Iterator[Figure]:
    data = datasets.load("restaurants")
    for name, make in MODELS.items():
        splits = (_split(data, make, seed) for seed in range(SPLITS))
        recalls, listing, visiting = zip(*splits, strict=True)
        yield Figure("Restaurants: recall", name, mean(recalls), "")
        yield Figure("Restaurants: its standard error", name, np.std(recalls) / SPLITS**0.5, "")
        yield Figure("Restaurants: one list", name, median(listing))
        yield Figure("Restaurants: a visit and its list", name, median(visiting))
