"""The similarities, as pure functions of the exact statistics."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiled import Record, f32, f64, i64, inline, u64
from ..storage.rows import record

SIMILARITIES = ("pearson", "cosine", "jaccard", "blend")
PEARSON, COSINE, JACCARD, BLEND = range(4)
LEAST_OVERLAP = 0.05  # keeps a rare item from saying nothing about a popular one
MEASURE = record(
    ("kind", "i8"),
    ("low", "f8"),  # the scale, in hundredths
    ("high", "f8"),
    ("shrinkage", "f8"),
    ("discount", "f8"),
    ("trend", "f8"),
    ("lifted", "?"),  # lists are ordered with the trend; see trend.py
    ("incoming", "?"),  # the list of j is ordered by s(x → j), as Naive-2 reads it
    ("logs", "?"),  # keep the sums that the gamma distribution needs
    ("by_row", "?"),  # keep the sums of each row too, for §7.1's normalisation
)


class Side(NamedTuple):
    """An ITEM in floats. Its raters and their total are whole, and well within 53 bits."""

    raters: float
    total: float
    squares: float
    as_rated: float
    as_candidate: float


class Blending(NamedTuple):
    shrinkage: float
    low: float


Sums = tuple[Any, ...]  # E, A, Bᵢⱼ, Bⱼᵢ, Dᵢⱼ, Dⱼᵢ


@inline
def side_of(item: Record) -> Side:
    return Side(
        f64(item.raters), f64(item.total), f64(item.squares), item.as_rated, item.as_candidate
    )


@inline
def _whole(value: float) -> int:
    return u64(i64(value))


@inline
def _centred(
    product: Any, co_raters: Any, sum_i: Any, sum_j: Any, i: Side, j: Side, exact: bool
) -> float:
    """nᵢnⱼ Σ (rᵢ − Cᵢ)(rⱼ − Cⱼ) over the co-raters: an integer, and 0 exactly when it should be."""
    terms = (  # grouped so that exchanging i and j changes no bit
        product * (i.raters * j.raters),
        co_raters * (i.total * j.total),
        sum_i * j.total * i.raters,
        sum_j * i.total * j.raters,
    )
    rounded = (terms[0] + terms[1]) - (terms[2] + terms[3])
    size = (abs(terms[0]) + abs(terms[1])) + (abs(terms[2]) + abs(terms[3]))
    sure = (size < 2.0**53) | (abs(rounded) > size * 1e-6) | (abs(rounded) > 2.0**62)
    if sure or not exact:
        return rounded if sure else np.nan
    # The terms nearly cancel, and may need 128 bits. Their sum fits in 64, so it comes out right
    # from arithmetic that wraps around.
    added = _whole(product) * _whole(i.raters) * _whole(j.raters)
    added += _whole(co_raters) * _whole(i.total) * _whole(j.total)
    taken = _whole(sum_i) * _whole(j.total) * _whole(i.raters)
    taken += _whole(sum_j) * _whole(i.total) * _whole(j.raters)
    return f64(i64(added - taken))


@inline
def pearson(sums: Sums, i: Side, j: Side, exact: bool) -> float:
    """Eq. 11, multiplied through by the numbers of raters so that it stays in integers."""
    co_raters, product, sum_i, sum_j, squares_i, squares_j = sums  # E, A, B, B, D, D
    covariance = _centred(product, co_raters, sum_i, sum_j, i, j, exact)
    spread = _centred(squares_i, co_raters, sum_i, sum_i, i, i, exact)
    spread *= _centred(squares_j, co_raters, sum_j, sum_j, j, j, exact)
    return 0.0 if covariance == 0 else covariance / math.sqrt(spread)


@inline
def prepare(measure: Record, item: Record) -> None:
    """Work out the factors of `blend` that depend on one item alone."""
    if measure.kind == BLEND and item.raters:
        item.as_rated = 1 / (item.raters + measure.shrinkage)
        item.as_candidate = float(item.raters) ** -measure.discount / (measure.high - measure.low)


@inline
def _blend(blending: Blending, sums: Sums, i: Side, j: Side, exact: bool) -> tuple[float, float]:
    """The share of one item's raters who liked the other, weighted by agreement and overlap."""
    co_raters = sums[0]
    doubted, either = co_raters + blending.shrinkage, i.raters + j.raters - co_raters
    # Each over its denominator, `2 × doubted` or `(1 + LEAST_OVERLAP) × either`, for one division.
    agreement = doubted + f32(pearson(sums, i, j, exact)) * co_raters
    overlap = co_raters + LEAST_OVERLAP * either
    both = agreement * overlap / (doubted * either * (2 * (1 + LEAST_OVERLAP)))
    liked_i, liked_j = sums[2] - co_raters * blending.low, sums[3] - co_raters * blending.low
    return (
        both * liked_j * (i.as_rated * j.as_candidate),
        both * liked_i * (j.as_rated * i.as_candidate),
    )


@inline
def similarity(
    kind: int, blending: Blending, sums: Sums, i: Side, j: Side, exact: bool
) -> tuple[float, float]:
    """s(i → j) and s(j → i) of a co-rated pair.

    They are rounded to 32 bits, so that values which are equal on paper, such as the many Pearson
    values of ±1, are equal here. Without `exact`, the sums may be floats, and the answer is NaN in
    the rare case that needs them as integers.
    """
    if kind == BLEND:
        out, back = _blend(blending, sums, i, j, exact)
    elif kind == PEARSON:
        out = back = pearson(sums, i, j, exact)
    elif kind == COSINE:
        out = back = 0.0 if sums[1] == 0 else sums[1] / math.sqrt(i.squares * j.squares)
    else:
        out = back = sums[0] / (i.raters + j.raters - sums[0])
    return f32(out), f32(back)


@inline
def self_similarity(measure: Record, item: Record) -> float:
    """The diagonal, which the matrix does not store."""
    sums = item.raters, item.squares, item.total, item.total, item.squares, item.squares
    blending, side = Blending(measure.shrinkage, measure.low), side_of(item)
    return similarity(measure.kind, blending, sums, side, side, True)[0] if item.raters else f32(0)
