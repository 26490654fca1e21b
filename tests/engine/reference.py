"""The model from scratch, by its definitions. It shares no code with the engine."""

from collections import defaultdict
from fractions import Fraction

import numpy as np
import pytest

KINDS = {"view": 0.5, "cart": 0.75, "purchase": 1.0, None: 1.0}


class Reference:
    """Events are tuples of a `Recommender` method's name and its arguments, each with a time."""

    def __init__(
        self, events, similarity="blend", scoring="affinity", neighbors=20, scale=(0, 5), **more
    ):
        self.scoring, self.neighbors, self.scale, self.more = scoring, neighbors, scale, more
        self._survive(events)
        self.items = sorted({i for held in self.held.values() for i in held} | set(self.catalogue))
        self.column = {item: n for n, item in enumerate(self.items)}
        self.users = sorted(self.held)
        self.rated = np.zeros((len(self.users), len(self.items)), np.int64)
        self.hundredths = np.zeros_like(self.rated)
        for row, user in enumerate(self.users):
            for item, (rating, _) in self.counted[user].items():
                self.rated[row, self.column[item]] = 1
                self.hundredths[row, self.column[item]] = round(rating * 100)
        self.raters = self.rated.sum(axis=0)
        self.by_ratings = getattr(self, f"_{similarity}")()
        self.trend = self._trend()
        self.diagonal = self.by_ratings.diagonal().copy()
        np.fill_diagonal(self.by_ratings, 0)
        self.similarities = self._with_categories(more.get("category_weight", 0))

    def _survive(self, events):
        low, high = self.scale
        deleted = defaultdict(lambda: -np.inf)
        for name, *ids, time in (e for e in events if e[0] not in ("rate", "set_item")):
            deleted[name, *ids] = max(deleted[name, *ids], time)
        now = self.now = max((e[4] if e[0] == "rate" else e[-1] for e in events), default=0)
        horizon = now - self.more.get("window", np.inf)
        found = defaultdict(lambda: defaultdict(list))
        for _, user, item, rating, time, kind in (e for e in events if e[0] == "rate"):
            covers = ("unrate", user, item), ("forget_user", user), ("remove_item", item)
            if time >= horizon and all(time > deleted[key] for key in covers):
                found[user][item].append((rating, time, kind))
        self.held, self.counted, self.kept_off = {}, {}, {}
        repeatable = self.more.get("repeatable", ())
        for user, by_item in found.items():
            held = self.held[user] = {}
            for item, seen in by_item.items():
                stated = [(time, rating) for rating, time, _ in seen if rating is not None]
                implied = [(round(low + KINDS[k] * (high - low), 2), t) for _, t, k in seen]
                held[item] = max(stated)[::-1] if stated else max(implied)
            latest = sorted(held, key=lambda i: (held[i][1], i), reverse=True)
            limit = self.more.get("max_ratings_per_user", 10_000)
            self.counted[user] = {item: held[item] for item in latest[:limit]}
            self.kept_off[user] = {
                item
                for item, seen in by_item.items()
                if any(r is not None or (k or "plain") not in repeatable for r, _, k in seen)
            }
        self.catalogue = {}
        described = (e[1:] for e in events if e[0] == "set_item")
        for item, title, categories, available, time in described:
            if time > deleted["remove_item", item]:
                fields = self.catalogue.setdefault(item, defaultdict(list))
                if title is not None:
                    fields["title"].append((time, title))
                if categories is not None:
                    fields["categories"].append((time, sorted(set(categories))))
                if available is not None:
                    fields["unavailable"].append((time, not available))

    def field(self, item, name, default=None):
        return max(self.catalogue.get(item, {}).get(name, []), default=(0, default))[1]

    def sums(self, item, other):
        """E, A, Bᵢⱼ, Bⱼᵢ, Dᵢⱼ, Dⱼᵢ of Eq. 10."""
        i, j = self.column[item], self.column[other]
        both = self.rated[:, i] * self.rated[:, j] == 1
        a, b = self.hundredths[both, i], self.hundredths[both, j]
        return both.sum(), a @ b, a.sum(), b.sum(), a @ a, b @ b

    def _means(self):
        totals = self.hundredths.sum(axis=0).tolist()
        return [Fraction(t, n or 1) for t, n in zip(totals, self.raters.tolist(), strict=True)]

    def _pearson(self):
        """Eq. 9. Deviations are scaled to whole numbers, which keeps their zeros exact."""
        tops, bottoms = (
            np.array([m.as_integer_ratio() for m in self._means()], int).reshape(-1, 2).T
        )
        deviations = (self.hundredths * bottoms - tops) * self.rated
        deviations = deviations.astype(float)
        spread = (deviations**2).T @ self.rated
        return _ratio(deviations.T @ deviations, np.sqrt(spread * spread.T))

    def _cosine(self):
        values = self.hundredths.astype(float)
        norms = np.linalg.norm(values, axis=0)
        return _ratio(values.T @ values, np.outer(norms, norms))

    def _co_raters(self):
        return self.rated.T.astype(float) @ self.rated

    def _jaccard(self):
        both = self._co_raters()
        return _ratio(both, self.raters[:, None] + self.raters - both)

    def _blend(self):
        low, high = self.scale
        both = self._co_raters()
        liked = (
            self.rated.T.astype(float)
            @ (self.hundredths - 100 * low * self.rated)
            / (100 * (high - low))
        )
        sizes = np.array([round(n**0.5) ** 2 for n in self.raters])
        agreement = (1 + self._pearson_among_co_raters() * both / (both + 10)) / 2
        jaccard = _ratio(both, np.maximum(sizes[:, None] + sizes - both, both))
        share = liked / (sizes[:, None] + 10) * np.maximum(sizes, 1) ** -0.1
        return np.minimum(agreement * (jaccard + 0.05) / 1.05 * share, 1)

    def _pearson_among_co_raters(self):
        """In whole numbers, which keeps its zeros exact."""
        both, values = self._co_raters().astype(np.int64), self.hundredths.astype(float)
        products, totals, squares = (
            (left.T @ right).astype(np.int64)
            for left, right in ((values, values), (values, self.rated), (values**2, self.rated))
        )
        spread = (both * squares - totals**2).astype(float)
        return _ratio(both * products - totals * totals.T, np.sqrt(spread * spread.T))

    def _trend(self):
        period = self.more.get("trend_window", 7 * 86_400) / 28
        recent = np.zeros(len(self.items))
        for counted in self.counted.values():
            for item, (_, time) in counted.items():
                recent[self.column[item]] += self.now // period - time // period < 28
        return (1 + 8 * np.maximum(recent - 1, 0) / (self.raters + 10)) ** 2

    def _with_categories(self, weight):
        if not weight:
            return self.by_ratings
        sets = [set(self.field(item, "categories", ())) for item in self.items]
        shared = [[len(a & b) / (len(a | b) or 1) * (a is not b) for b in sets] for a in sets]
        shared = np.array(shared).reshape(self.by_ratings.shape)
        return (1 - weight) * self.by_ratings + weight * shared

    def _weights(self, counted, scoring):
        if scoring != "affinity":
            return np.ones(len(counted))
        low, high = self.scale
        ratings, times = np.array([counted[item] for item in sorted(counted)]).T
        ages = (times > times[:, None]).sum(axis=1)
        liking = np.maximum(((ratings - low) / (high - low) - 0.25) / 0.75, 0)
        return liking**2 / (1 + ages / 5) * (1 + (times.max() - times) / 3600) ** -0.25

    def contributions(self, counted, scoring=None):
        """A matrix with a row for each rated item, in order of id, whose columns sum to scores."""
        scoring = scoring or self.scoring
        rated = sorted(counted)
        terms = self.similarities[[self.column[item] for item in rated]]
        terms = np.maximum(terms * self._weights(counted, scoring)[:, None], 0)
        # Rounding lets values that are equal on paper tie, and then the smaller id comes first.
        order = np.argsort(-terms.astype(np.float32), axis=0, kind="stable")
        np.put_along_axis(terms, order[self.neighbors :], 0, axis=0)
        if scoring != "rating":
            return terms * (self.trend if scoring == "affinity" else 1), terms.any(axis=0)
        ratings = np.array([counted[item][0] for item in rated])
        return _ratio(terms * ratings[:, None], terms.sum(axis=0)), terms.any(axis=0)

    def scores(self, counted, scoring=None):
        if not counted:
            return {}
        parts, scored = self.contributions(counted, scoring)
        totals = parts.sum(axis=0)
        return {self.items[n]: totals[n] for n in np.flatnonzero(scored)}

    def is_listed(self, item):
        named = item in self.catalogue or not self.more.get("catalogue_only")
        return named and not self.field(item, "unavailable")

    def check(self, got, counted, kept_off, k, passes=lambda item: True, scoring=None):
        """Assert that `got` is the top k, with near ties in either order, and rightly filled."""
        open_items = [
            i for i in self.items if i not in kept_off and self.is_listed(i) and passes(i)
        ]
        scores = self.scores(counted, scoring)
        scores = {item: scores[item] for item in open_items if item in scores}
        best = sorted(scores.values(), reverse=True)[:k]
        similar, rest = got[: len(best)], got[len(best) :]
        close = {"rel": 2e-6, "abs": 1e-7 if self.more.get("category_weight") else 1e-15}
        if (scoring or self.scoring) == "rating":
            close = {"abs": 2e-6 * (self.scale[1] - self.scale[0])}
        assert [entry.score for entry in similar] == pytest.approx(best, **close)
        assert [scores.get(entry.item) for entry in similar] == pytest.approx(best, **close)
        assert similar == sorted(similar, key=lambda entry: (-entry.score, entry.item))
        assert len({entry.item for entry in got}) == len(got)
        if scoring:  # similar items are never filled
            assert rest == []
            return
        assert all(entry.reason == "similar" for entry in similar)
        fill = [i for i in open_items if i not in scores and self.raters[self.column[i]]]
        fill.sort(key=lambda item: (-self.raters[self.column[item]], item))
        assert [entry[:3] for entry in rest] == [(i, 0, "popular") for i in fill[: k - len(best)]]

    def check_user(self, got, user, k, passes=lambda item: True):
        self.check(got, self.counted.get(user, {}), self.kept_off.get(user, ()), k, passes)


def _ratio(top, bottom):
    return np.divide(top, bottom, out=np.zeros(np.broadcast(top, bottom).shape), where=bottom != 0)
