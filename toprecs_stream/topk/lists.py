"""Many lists as arrays, which become Python objects only when they are asked for."""

from collections.abc import Iterator
from functools import partial
from itertools import count, repeat

from ..compiled import Array
from ..results import Contribution, Recommendation
from .search import Answers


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
        _, size, similar = self._answers.summaries[n].item()
        ids, scores = self._ids[n].tolist(), self._answers.entries["score"][n].tolist()
        new = tuple.__new__  # three times as quick as the named tuple's own constructor
        because = (
            repeat(()) if self._reason_ids is None else map(partial(self._because, n), count())
        )
        rows = zip(ids[:similar], scores, repeat("similar"), because)
        entries = [new(Recommendation, row) for row in rows]
        return entries + [
            new(Recommendation, (item, 0.0, "popular", ())) for item in ids[similar:size]
        ]

    def _because(self, n: int, at: int) -> tuple[Contribution, ...]:
        assert self._reason_ids is not None
        scores = self._answers.reasons["score"][n, at].tolist()
        pairs = zip(self._reason_ids[n, at], scores, strict=True)
        return tuple(Contribution(item, score) for item, score in pairs if item is not None)
