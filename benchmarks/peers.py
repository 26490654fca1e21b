"""Other recommenders behind one small interface, each through its own public one.

They live in an environment of their own (`make peers`), so each is imported when first used.
Users and items are whole numbers from 0, and a list is an array of items, the best first.
"""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import linalg, sparse

Items = NDArray[np.integer]


class Interactions(NamedTuple):
    """At most one row for each user and item. Pass ones as `ratings` for implicit feedback."""

    users: NDArray[np.integer]
    items: NDArray[np.integer]
    ratings: NDArray[np.floating]
    seconds: NDArray[np.floating]

    def matrix(self) -> sparse.csr_matrix:
        return sparse.csr_matrix((self.ratings.astype(np.float64), (self.users, self.items)))


class Peer:
    """`model` is the library's own object, once `fit` has run."""

    name: str
    model: Any

    def fit(self, data: Interactions) -> None:
        raise NotImplementedError

    def recommend(self, user: int, k: int = 10) -> Items:
        """The top k unrated items of a user whom `fit` saw. It may be short."""
        raise NotImplementedError

    def recommend_for(self, ratings: Mapping[int, float], k: int = 10) -> Items:
        """The list of someone with these ratings, whom `fit` need not have seen. Item-kNN only."""
        raise NotImplementedError

    def recommend_many(self, users: Sequence[int], k: int = 10) -> list[Items]:
        return [self.recommend(user, k) for user in users]


class ImplicitKnn(Peer):
    """`implicit`'s item-kNN, which keeps `neighbors` (its K) similarities for each item."""

    WEIGHTINGS = ("Cosine", "TFIDF", "BM25")

    def __init__(self, weighting: str = "Cosine", neighbors: int = 20, threads: int = 1) -> None:
        from implicit import nearest_neighbours

        self.name = f"implicit {weighting}, K={neighbors}"
        recommender = getattr(nearest_neighbours, f"{weighting}Recommender")
        self.model = recommender(K=neighbors, num_threads=threads)

    def fit(self, data: Interactions) -> None:
        self._matrix = data.matrix()
        with warnings.catch_warnings(action="ignore"):  # it warns of its own COO matrices
            self.model.fit(self._matrix, show_progress=False)

    def recommend(self, user: int, k: int = 10) -> Items:
        return self._top(self._matrix[user], k)

    def recommend_for(self, ratings: Mapping[int, float], k: int = 10) -> Items:
        width = self._matrix.shape[1]
        known = np.array([item for item in ratings if item < width], int)
        row = (np.array([ratings[item] for item in known], float), known, [0, len(known)])
        return self._top(sparse.csr_matrix(row, shape=(1, width)), k)

    def _top(self, row: sparse.csr_matrix, k: int) -> Items:
        items, scores = self.model.recommend(0, row, N=k)
        return items[scores > 0]  # it filters rated items by giving them a score of 0


class _LensKit(Peer):
    def fit(self, data: Interactions) -> None:
        import pandas as pd
        from lenskit import topn_pipeline
        from lenskit.data import from_interactions_df
        from lenskit.training import TrainingOptions

        frame = pd.DataFrame({"user_id": data.users, "item_id": data.items, "rating": data.ratings})
        self.model = topn_pipeline(self._scorer())
        self.model.train(from_interactions_df(frame), TrainingOptions(rng=0))

    def _scorer(self) -> Any:
        raise NotImplementedError

    def recommend(self, user: int, k: int = 10) -> Items:
        from lenskit import recommend

        return recommend(self.model, user, k).ids()


class LensKitKnn(_LensKit):
    """LensKit's ItemKNNScorer. `feedback` is "implicit" (a sum of cosines) or "explicit"."""

    def __init__(self, neighbors: int = 20, feedback: str = "implicit") -> None:
        self.name = f"LensKit ItemKNN {feedback}, N={neighbors}"
        self._options = {"max_nbrs": neighbors, "feedback": feedback}

    def _scorer(self) -> Any:
        from lenskit.knn import ItemKNNScorer

        return ItemKNNScorer(**self._options)

    def recommend_for(self, ratings: Mapping[int, float], k: int = 10) -> Items:
        from lenskit import recommend
        from lenskit.data import ItemList, RecQuery

        items, values = np.array(list(ratings), int), np.array(list(ratings.values()), float)
        history = ItemList(item_ids=items, rating=values)
        return recommend(self.model, RecQuery(history_items=history), k).ids()


class LensKitAls(_LensKit):
    """LensKit's ImplicitMFScorer; `weight` is the confidence in an observed pair."""

    def __init__(self, weight: float = 40) -> None:
        self.name = f"LensKit implicit ALS, weight={weight:g}"
        self._weight = weight

    def _scorer(self) -> Any:
        from lenskit.als import ImplicitMFScorer

        return ImplicitMFScorer(weight=self._weight)


class RtrecSlim(Peer):
    """rtrec's SLIM. Its README suggests 50 `features`; its default, None, uses all items."""

    def __init__(self, features: int | None = 50) -> None:
        self.name = "rtrec SLIM"
        self._features = features

    def fit(self, data: Interactions) -> None:
        from rtrec.models import SLIM

        self.model = SLIM(nn_feature_selection=self._features)
        self.model.add_interactions(self._rows(data))
        with warnings.catch_warnings(action="ignore"):  # of each item that has not converged
            self.model.bulk_fit(parallel=False, progress_bar=False)

    def update(self, data: Interactions) -> None:
        """Its incremental fit, which trains the items of these rows again."""
        with warnings.catch_warnings(action="ignore"):
            self.model.fit(self._rows(data), update_interaction=True, progress_bar=False)

    @staticmethod
    def _rows(data: Interactions) -> list[tuple[int, int, float, float]]:
        columns = data.users, data.items, data.seconds, data.ratings
        return list(zip(*(column.tolist() for column in columns), strict=True))

    def recommend(self, user: int, k: int = 10) -> Items:
        return np.array(self.model.recommend(int(user), top_k=k), int)

    def recommend_many(self, users: Sequence[int], k: int = 10) -> list[Items]:
        lists = self.model.recommend_batch(list(map(int, users)), top_k=k)
        return [np.array(items, int) for items in lists]


class Ease(Peer):
    """EASE (Steck 2019) in closed form: B = I − P / diag(P), with P = (XᵀX + λI)⁻¹."""

    def __init__(self, regularization: float = 500) -> None:
        self.name = f"EASE, λ={regularization:g}"
        self._regularization = regularization

    def fit(self, data: Interactions) -> None:
        self._matrix = data.matrix().astype(np.float32)
        gram = (self._matrix.T @ self._matrix).toarray()
        gram[np.diag_indices_from(gram)] += self._regularization
        inverse = linalg.inv(gram, overwrite_a=True, assume_a="pos")
        self.model = np.ascontiguousarray(inverse / -np.diag(inverse))
        np.fill_diagonal(self.model, 0)

    def recommend(self, user: int, k: int = 10) -> Items:
        row = self._matrix[user]
        scores = (row @ self.model)[0]
        scores[row.indices] = -np.inf
        best = np.argpartition(-scores, min(k, len(scores) - 1))[:k]
        best = best[np.isfinite(scores[best])]
        return best[np.argsort(-scores[best], kind="stable")]


class Trending(Peer):
    """No recommender at all: the unrated items with the most ratings in the last few days."""

    def __init__(self, days: float = 7) -> None:
        self.name = f"most rated in {days:g} days"
        self._seconds = days * 86_400

    def fit(self, data: Interactions) -> None:
        self._matrix = data.matrix()
        recent = data.seconds > data.seconds.max() - self._seconds
        self.model = np.argsort(-np.bincount(data.items[recent]), kind="stable")

    def recommend(self, user: int, k: int = 10) -> Items:
        rated = self._matrix[user].indices
        head = self.model[: k + len(rated)]
        return head[~np.isin(head, rated)][:k]
