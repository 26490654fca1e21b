"""The second paper's incremental user-based algorithm, for binary events."""

from collections import defaultdict
from typing import Literal

from .inputs import Column, Id, Time
from .recommender import Recommender
from .results import Recommendation


class UserBasedRecommender:
    """Recommends what a user's nearest neighbours have seen.

    An item's score is its activation weight: the similarities of the neighbours who saw it, over
    those of all the neighbours. The similarities are a `Recommender`'s, with users and items
    exchanged, so memory follows the pairs of users who share an item.
    """

    def __init__(
        self, similarity: Literal["cosine", "jaccard"] = "cosine", neighbors: int = 20
    ) -> None:
        # An item plays the user, and a popular one must not be cut off as a crawler would be.
        self._exchanged = Recommender(similarity, "sum", neighbors, max_ratings_per_user=2**31 - 1)

    def rate(self, user: Id, item: Id, timestamp: Time | None = None) -> None:
        self._exchanged.rate(item, user, None, timestamp)

    def rate_many(self, users: Column, items: Column, timestamps: Column | None = None) -> None:
        self._exchanged.rate_many(items, users, None, timestamps)

    def unrate(self, user: Id, item: Id, timestamp: Time | None = None) -> None:
        self._exchanged.unrate(item, user, timestamp)

    def forget_user(self, user: Id, timestamp: Time | None = None) -> None:
        self._exchanged.remove_item(user, timestamp)

    def remove_item(self, item: Id, timestamp: Time | None = None) -> None:
        self._exchanged.forget_user(item, timestamp)

    def similarity(self, user: Id, other: Id) -> float:
        return self._exchanged.similarity(user, other)

    def recommend(self, user: Id, k: int = 10) -> list[Recommendation]:
        """The k unseen items of greatest activation weight; fewer if the neighbours saw fewer."""
        model = self._exchanged
        activation: defaultdict[str, float] = defaultdict(float)
        with model.lock:
            neighbors = model.similar_items(user, model.settings.neighbors)
            for neighbor, similarity in neighbors:
                for item in model.raters(neighbor):
                    activation[item] += similarity
            unseen = activation.keys() - model.raters(user)
        total = sum(similarity for _, similarity in neighbors)
        best = sorted(unseen, key=lambda item: (-activation[item], item))[:k]
        return [Recommendation(item, activation[item] / total, "similar") for item in best]
