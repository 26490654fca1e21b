"""Puts a split's questions to one contender, and scores the answers."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from . import metrics
from .contenders import Contender
from .events import Numbers
from .metrics import Estimate, Values
from .splits import Split

#: The metric that each protocol is about.
HEADLINE = {"holdout": "ndcg", "replay": "hit_rate"}


@dataclass(frozen=True)
class Outcome:
    users: Numbers  # of each list
    scores: dict[str, Values]  # by ranking metric, for each list
    headline: str
    coverage: float  # the share of all items that are on some list
    errors: Values  # of the predictions that were made
    error_users: Numbers
    predicted: float | None  # the share of hidden ratings that got a prediction

    def estimate(self, metric: str | None = None) -> Estimate:
        return metrics.mean(self.scores[metric or self.headline], self.users)

    def gain_over(self, other: "Outcome") -> Estimate:
        """The difference in the headline metric, list by list: tighter than two intervals."""
        gains = self.scores[self.headline] - other.scores[self.headline]
        return metrics.mean(gains, self.users, least=-1)


def run(
    split: Split,
    contender: Contender,
    k: int = 10,
    *,
    predict: bool = False,
    advance: Callable[[int], None] = lambda rows: None,
) -> Outcome:
    """`contender` must be new. `advance` is told how many more hidden rows are done."""
    hidden, targets = split.events[split.hidden], split.targets
    _, starts, list_of_target = np.unique(
        split.question[targets], return_index=True, return_inverse=True
    )
    asking = np.flatnonzero(targets)[starts]  # the first row of each list's question
    users = hidden.users[asking]
    lists = np.full((len(asking), k), -1)
    rated = ~np.isnan(hidden.ratings) & hidden.first & predict
    predictions = np.full(len(hidden), np.nan)

    learned = 0
    changes = np.flatnonzero(np.diff(split.known, prepend=-1))
    for start, end in pairwise([*changes.tolist(), len(hidden)]):
        contender.learn(split.events[learned : split.known[start]])
        learned = split.known[start]
        first, last = np.searchsorted(asking, [start, end])
        for n, items in enumerate(contender.lists(users[first:last], k), first):
            lists[n, : len(items)] = items
        for row in start + np.flatnonzero(rated[start:end]):
            predictions[row] = contender.predict(hidden.users[row], hidden.items[row])  # None: NaN
        advance(end - start)

    width = len(hidden.item_ids) + 1  # so that the −1 of a short list is nobody's item
    wanted = np.unique(list_of_target * width + hidden.items[targets])
    hits = np.isin(np.arange(len(lists))[:, None] * width + lists, wanted)
    counts = np.bincount(wanted // width)
    made = ~np.isnan(predictions)
    return Outcome(
        users,
        {name: metric(hits, counts) for name, metric in metrics.RANKING.items()},
        HEADLINE[split.protocol],
        len(np.unique(lists[lists >= 0])) / len(hidden.item_ids),
        (predictions - hidden.ratings)[made],
        hidden.users[made],
        float(made.sum() / rated.sum()) if rated.any() else None,
    )
