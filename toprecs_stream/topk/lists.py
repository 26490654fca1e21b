"""Many lists as arrays, which become Python objects only when they are asked for."""

from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from itertools import count, repeat
from typing import Any

from ..compiled import Array, u64
from ..results import Contribution, Recommendation
from ..storage.names import digest
from .search import ENTRY_POPULAR, ENTRY_SIMILAR, REASON, Answers, fold


class Lists:
    """`lists[n]` is the n-th list. Later writes to the model do not change it."""

    def __init__(self, answers: Answers, ids: Array) -> None:
        self._answers = answers
        # An unused place holds NOBODY, −1, and the last of `ids` is always None.
        self._ids = ids[answers.entries["item"]]
        self._reason_ids = ids[answers.reasons["item"]] if answers.reasons.size else None

    @property
    def fingerprints(self) -> Array:
        """Each list's `fingerprint`."""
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


def fingerprint(entries: Iterable[Sequence[Any]]) -> int:
    """A hash of a list's items, order and reasons, but not its scores. The same in any process.

    An entry is its item, its reason and, if it is explained, the ids of the explaining items.
    """
    value = 0
    for item, reason, *because in entries:
        steps = [(item, ENTRY_SIMILAR if reason == "similar" else ENTRY_POPULAR)]
        steps += [(rated, REASON) for rated in (because[0] if because else ())]
        for name, role in steps:
            value = fold(u64(value), u64(digest(name)), role)
    return value
