"""Many lists as arrays, which become Python objects only when they are asked for."""

from collections.abc import Iterator
from functools import partial
from itertools import count, repeat
from typing import Any

from ..compiled import Array
from ..results import Contribution, Recommendation
from .search import Answers

_NO_REASONS = repeat(())
# Three times as quick as the named tuple's own constructor.
_recommendation = partial(tuple.__new__, Recommendation)


def _as_list(
    summary: Any, ids: list[str], scores: list[float], because: Iterator[Any]
) -> list[Recommendation]:
    _, size, similar = summary
    entries = list(map(_recommendation, zip(ids[:similar], scores, repeat("similar"), because)))
    if size > similar:
        entries += [_recommendation((item, 0.0, "popular", ())) for item in ids[similar:size]]
    return entries


class OneList:
    """Reads the answers for one user, which each search writes over, sooner than `Lists` can."""

    def __init__(self, answers: Answers) -> None:
        self.answers, self._is_plain = answers, answers.reasons.size == 0
        self._items, self._scores = answers.entries["item"][0], answers.entries["score"][0]

    def read(self, ids: Array) -> list[Recommendation]:
        if not self._is_plain:
            return Lists(self.answers, ids)[0]
        summary = self.answers.summaries.item(0)
        return _as_list(summary, ids.take(self._items).tolist(), self._scores.tolist(), _NO_REASONS)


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
        return _as_list(self._answers.summaries.item(n), self._ids[n].tolist(), scores, because)

    def _because(self, n: int, at: int) -> tuple[Contribution, ...]:
        assert self._reason_ids is not None
        scores = self._answers.reasons["score"][n, at].tolist()
        pairs = zip(self._reason_ids[n, at], scores, strict=True)
        return tuple(Contribution(item, score) for item, score in pairs if item is not None)
