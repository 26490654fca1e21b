"""Keeps one batch from taking the process past its memory budget.

Memory follows pairs of items, so one small message can be large: a basket of 10,000 items makes 50
million pairs. Checking the process's size between batches would come too late.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from toprecs_stream import Recommender
from toprecs_stream.inputs import Column

from ..stream import Batch, Ratings, Source

#: About twice the average, since a row that fills up is doubled.
_BYTES_PER_PAIR = 128
#: Users with no more ratings than this are not kept track of, and are assumed to have as many.
_LIGHT = 200
_FEWEST_ROWS = 8
_RECOUNT_AFTER_USERS = 10_000
_NEGLIGIBLE_BYTES = 8 << 20


def _rows(ratings: Ratings, part: slice) -> Ratings:
    users, items, *optional = ratings
    return Ratings(users[part], items[part], *(None if c is None else c[part] for c in optional))


class RationedSource:
    """Passes a source's batches on, in pieces if the most that one could cost would not fit."""

    def __init__(
        self,
        source: Source,
        model: Recommender,
        room: Callable[[], int],
        before_settling: Callable[[int], None],
    ) -> None:
        """`room` gives the bytes that are left. `before_settling` is told of so many ratings."""
        self._source, self._model = source, model
        self._room, self._before_settling = room, before_settling
        self._held = Ratings()
        self._heavy: dict[str, int] = {}
        self._new_pairs = 0  # at most, from the ratings in `_added`
        self._recount(model.users())

    @property
    def holding(self) -> bool:
        """Whether part of the source's last batch has not been passed on."""
        return len(self._held.users) > 0

    @property
    def lag(self) -> int:
        return self._source.lag + len(self._held.users)

    @property
    def behind(self) -> bool:
        return self._source.behind or self.holding

    @property
    def finished(self) -> bool:
        return self._source.finished and not self.holding

    def poll(self, timeout: float) -> Batch:
        if len(self._added) > _RECOUNT_AFTER_USERS and not self.behind:
            self._recount(self._added)  # cheap now, since the loop keeps the model settled
        batch = Batch(self._held) if self.holding else self._source.poll(timeout)
        ratings, count = batch.ratings, len(batch.ratings.users)
        if not count:
            return batch
        self._items.update(ratings.items)
        while not self._admit(ratings.users[:count]):
            if self._added:  # learn what the earlier ones really took
                self._before_settling(self._added.total())
                self._recount(self._added)
                self._items.update(ratings.items)
            else:
                count //= 2
        self._held = _rows(ratings, slice(count, None))
        return replace(batch, ratings=_rows(ratings, slice(count))) if self.holding else batch

    def _admit(self, users: Column) -> bool:
        """Count in a rating by each of these users, unless the new pairs might not fit."""
        new, cap = Counter(users), self._model.settings.max_ratings_per_user
        heavy, added = self._heavy.get, self._added.get
        pairs = self._new_pairs + sum(
            n * min(heavy(user, _LIGHT) + added(user, 0) + n // 2, cap) for user, n in new.items()
        )
        most = min(pairs, len(self._items) ** 2 // 2 - self._pairs) * _BYTES_PER_PAIR
        unavoidable = not self._added and len(users) <= _FEWEST_ROWS
        if most > _NEGLIGIBLE_BYTES and most > self._room() and not unavoidable:
            return False
        self._added.update(new)
        self._new_pairs = pairs
        return True

    def _recount(self, users: Iterable[str]) -> None:
        """Settle the model, and start again from what it has."""
        users = [*users, *self._heavy]
        counts = zip(users, self._model.rating_counts(users).tolist(), strict=True)
        self._heavy = {user: count for user, count in counts if count > _LIGHT}
        self._items, self._pairs = set(self._model.items()), self._model.size().pairs
        self._added: Counter[str] = Counter()
        self._new_pairs = 0
