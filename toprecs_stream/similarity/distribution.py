"""A distribution fitted to the similarities (§5.3), to turn a probability into a threshold.

The population is every ordered pair of rated items. Those with no co-rater are not stored, and
count as zeros. A poor fit costs time and never changes a list.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..compiled import Array
from . import matrix
from .index import SimilarityIndex

GAMMA_SHIFT = 2  # not 1, because a similarity of exactly −1 is common and log 0 is not finite


@dataclass(frozen=True)
class Fit:
    """The running statistics of the similarities, and the maximum-likelihood fit to them."""

    name: str
    count: int = 0
    mean: float = 0.0
    variance: float = 0.0
    least: float = 0.0
    greatest: float = 0.0
    log_mean: float = 0.0  # of 1 + s / GAMMA_SHIFT; kept for `gamma` only

    @property
    def parameters(self) -> dict[str, float]:
        if self.name == "gaussian":
            return {"mean": self.mean, "deviation": math.sqrt(self.variance)}
        if self.name == "uniform":
            return {"low": self.least, "high": self.greatest}
        shape = _gamma_shape(math.log1p(self.mean / GAMMA_SHIFT) - self.log_mean)
        return {"shape": shape, "scale": (self.mean + GAMMA_SHIFT) / shape}

    def threshold(self, theta: Any) -> Array:
        """The similarity that a share θ of all similarities exceed: θ = 1 − CDF(s)."""
        from scipy import special  # slow to import, and unused by the default algorithm

        theta = np.asarray(theta, float)
        first, second = self.parameters.values()
        if self.name == "gaussian":
            value = first - second * special.ndtri(np.minimum(theta, 1 - 1e-16))
        elif self.name == "uniform":
            value = second - theta * (second - first)
        else:
            value = special.gammainccinv(first, theta) * second - GAMMA_SHIFT
        return np.where(theta < 1, value, -np.inf)

    def pdf(self, similarities: Any) -> Array:
        from scipy import stats

        first, second = self.parameters.values()
        if self.variance == 0:
            return np.zeros(np.shape(similarities))
        if self.name == "gaussian":
            return stats.norm.pdf(similarities, first, second)
        if self.name == "uniform":
            return stats.uniform.pdf(similarities, first, second - first)
        return stats.gamma.pdf(similarities, first, -GAMMA_SHIFT, second)


def _gamma_shape(gap: float) -> float:
    """The root of log k − ψ(k) = gap, which lies between 1 / (2 gap) and 1 / gap."""
    from scipy import optimize, special

    gap = max(gap, 1e-12)  # equal values have no finite fit
    if gap < 1e-6:  # where the subtraction would lose its digits, two terms of its series suffice
        return (3 + math.sqrt(9 + 12 * gap)) / (12 * gap)
    return optimize.brentq(lambda k: math.log(k) - special.digamma(k) - gap, 0.25 / gap, 1 / gap)


def _rated_items(index: SimilarityIndex) -> int:
    return int(np.count_nonzero(index.items.array["raters"]))


def fit(index: SimilarityIndex, name: str) -> Fit:
    """From the running sums, with no pass over the matrix."""
    items = _rated_items(index)
    count = items * (items - 1)
    if count == 0:
        return Fit(name)
    moments = {half: index.moments[half].sum(axis=0) for half in ("high", "low")}
    mean, square, log_mean = (matrix.sums_of(moments) / count).tolist()
    least, greatest = matrix.range_of(index.upkeep.lists.rows, index.extremes.array)
    if 2 * index.pairs() < count:
        least, greatest = min(least, 0.0), max(greatest, 0.0)
    variance = max(square - mean**2, 0.0) if least < greatest else 0.0
    return Fit(name, count, mean, variance, least + 0.0, greatest + 0.0, log_mean)


def fit_normalized(index: SimilarityIndex, name: str) -> Fit:
    """The fit after §7.1 has mapped each row onto 0 to 1. Subtracting its mean cancels out."""
    others, extremes = _rated_items(index) - 1, index.extremes.array
    varied = (index.upkeep.lists.rows["size"] > 0) & (extremes["greatest"] > extremes["least"])
    if not varied.any():
        return Fit(name)
    low = extremes["least"][varied].astype(float)
    width = extremes["greatest"][varied] - low
    row_mean, row_square, _ = matrix.sums_of(index.row_moments.array[varied]).T / others
    mean = float(np.mean((row_mean - low) / width))
    square = float(np.mean((row_square - 2 * low * row_mean + low**2) / width**2))
    mean, variance = max(mean, 0.0), max(square - mean**2, 0.0)
    # Logarithms cannot be rescaled row by row, so theirs is the second-order estimate.
    log_mean = math.log1p(mean / GAMMA_SHIFT) - variance / (2 * (mean + GAMMA_SHIFT) ** 2)
    return Fit(name, len(low) * others, mean, variance, 0.0, 1.0, log_mean)


def histogram(index: SimilarityIndex, fitted: Fit, bins: int, most: int) -> tuple[Array, Array]:
    """Counts and bin edges. Past `most` slots, evenly spaced rows stand for the others."""
    edges = np.histogram_bin_edges([], bins, (fitted.least, fitted.greatest))
    rows, counts = index.upkeep.lists.rows, np.zeros(bins, np.int64)
    sample = rows[:: 1 + int(rows["capacity"].sum()) // most].copy()
    matrix.histogram(sample, edges[0], edges[-1], counts)
    stored = 2 * index.pairs()
    counts = np.rint(counts * (stored / max(counts.sum(), 1))).astype(np.int64)
    return counts + np.histogram([0.0], edges)[0] * (fitted.count - stored), edges
