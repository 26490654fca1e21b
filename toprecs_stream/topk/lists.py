"""Many lists as arrays, which become Python objects only when they are asked for."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import count, islice, repeat
from typing import Any

from ..compiled import Array
from ..results import Contribution, Recommendation
from .search import Answers

_NO_REASONS = repeat(())


def _as_list(
    size: int, similar: int, ids: Iterator[str], scores: Iterable[float], because: Iterator[Any]
) -> list[Recommendation]:
    # `tuple.__new__` is three times as quick as the named tuple's own constructor.
    fields = zip(ids, scores, repeat("similar"), because)
    entries = list(map(tuple.__new__, repeat(Recommendation, similar), fields))
    if size > similar:
        entries += [Recommendation(item, 0.0, "popular") for item in islice(ids, size - similar)]
    return entries


class OneList:
    """Reads the answers for one user, which each search writes over, sooner than `Lists` can."""

    def __init__(self, answers: Answers) -> None:
        self._answers, self._is_explained = answers, answers.reasons.size > 0
        summaries, entries = answers.summaries, answers.entries[0]
        self._size, self._similar = summaries["size"].data, summaries["similar"].data
        self._items, self._scores = entries["item"].data, entries["score"].data

    def read(self, ids: Array) -> list[Recommendation]:
        if self._is_explained:
            return Lists(self._answers, ids)[0]
        items = map(ids.item, self._items)
        return _as_list(self._size[0], self._similar[0], items, self._scores, _NO_REASONS)


class Lists:
    """`lists[n]` is the n-th list. Later writes to the model do not change it."""

    def __init__(self, answers: Answers, ids: Array) -> None:
        self._answers = answers
        # An unused place holds NOBODY, −1, and the last of `ids` is always None.
        self._ids = ids[answers.entries["item"]]
        self._reason_ids = ids[answers.reasons["item"]] if answers.reasons.size else None

    @property
    def fingerprints(self) -> Array:
        """A hash of each list's items, order and reasons, but not its scores.

        It is the same in any process, and covers the explaining items if there are any.
        """
        return self._answers.summaries["fingerprint"]

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[list[Recommendation]]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, n: int) -> list[Recommendation]:
        because = (
            _NO_REASONS if self._reason_ids is None else map(partial(self._because, n), count())
        )
        scores = self._answers.entries["score"][n].tolist()
        _, size, similar = self._answers.summaries.item(n)
        return _as_list(size, similar, iter(self._ids[n].tolist()), scores, because)

    def _because(self, n: int, at: int) -> tuple[Contribution, ...]:
        assert self._reason_ids is not None
        scores = self._answers.reasons["score"][n, at].tolist()
        pairs = zip(self._reason_ids[n, at], scores, strict=True)
        return tuple(Contribution(item, score) for item, score in pairs if item is not None)
