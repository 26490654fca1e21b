"""Scores of lists and of predictions, with their uncertainty."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from .events import Mask, Numbers

Values = NDArray[np.float64]


class Estimate(NamedTuple):
    """A value and its 95% confidence interval, which takes at least two users."""

    value: float
    low: float | None
    high: float | None


def ndcg(hits: Mask, targets: Numbers) -> Values:
    """For each list: gains of 1, discounted by log2(rank + 1), as a share of the best possible.

    `hits` has a row for each list and a column for each rank; `targets` counts the relevant items.
    """
    discounts = 1 / np.log2(np.arange(hits.shape[1]) + 2)
    return hits @ discounts / np.cumsum(discounts)[np.minimum(targets, hits.shape[1]) - 1]


def recall(hits: Mask, targets: Numbers) -> Values:
    return hits.sum(axis=1) / targets


def hit_rate(hits: Mask, targets: Numbers) -> Values:
    return hits.any(axis=1).astype(float)


RANKING = {"ndcg": ndcg, "recall": recall, "hit_rate": hit_rate}


def mean(values: Values, users: Numbers, least: float = 0, most: float = 1) -> Estimate:
    """The mean. One user's values move together, so the interval takes users as the sample."""
    value = float(values.mean())
    residuals = np.bincount(np.unique(users, return_inverse=True)[1], values - value)
    if (count := len(residuals)) < 2:
        return Estimate(value, None, None)
    error = np.sqrt(count / (count - 1) * (residuals**2).sum()) / len(values)
    margin = float(stdtrit(count - 1, 0.975) * error)
    return Estimate(value, max(value - margin, least), min(value + margin, most))


def mae(errors: Values, users: Numbers) -> Estimate:
    return mean(np.abs(errors), users, most=np.inf)


def rmse(errors: Values, users: Numbers) -> Estimate:
    value, low, high = mean(errors**2, users, most=np.inf)
    return Estimate(value**0.5, low and low**0.5, high and high**0.5)
