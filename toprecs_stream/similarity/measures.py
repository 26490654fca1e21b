"""The similarities, as pure functions of the exact statistics."""

import math
from typing import Any, NamedTuple

import numpy as np

from ..compiled import Record, f32, f64, i64, inline, routine, u64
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


# All that a similarity takes from one item alone. The mean is `total / parts`, two whole numbers.
# `size` is the number of raters, or for `cosine` their squares. The rest are factors of `blend`.
SIDE = record(
    ("parts", "f8"), ("total", "f8"), ("size", "f8"), ("as_rated", "f8"), ("as_candidate", "f8")
)
# Above so many raters, `blend` rounds their mean to so many steps of the scale, and their number n
# up to the next ⌊m² / 4⌋, a step of √n. Most ratings then leave the side as it was.
EXACT_RATERS, MEAN_STEPS = 8, 12


class Side(NamedTuple):
    """A SIDE, by value."""

    parts: float
    total: float
    size: float
    as_rated: float
    as_candidate: float


class Blending(NamedTuple):
    shrinkage: float
    low: float


Sums = tuple[Any, ...]  # E, A, Bᵢⱼ, Bⱼᵢ, Dᵢⱼ, Dⱼᵢ


@inline
def side_of(side: Record) -> Side:
    return Side(side.parts, side.total, side.size, side.as_rated, side.as_candidate)


@inline
def _whole(value: float) -> int:
    return u64(i64(value))


@inline
def _centred(
    product: Any, co_raters: Any, sum_i: Any, sum_j: Any, i: Side, j: Side, exact: bool
) -> float:
    """nᵢnⱼ Σ (rᵢ − Cᵢ)(rⱼ − Cⱼ) over the co-raters: an integer, and 0 exactly when it should be."""
    terms = (  # grouped so that exchanging i and j changes no bit
        product * (i.parts * j.parts),
        co_raters * (i.total * j.total),
        sum_i * j.total * i.parts,
        sum_j * i.total * j.parts,
    )
    rounded = (terms[0] + terms[1]) - (terms[2] + terms[3])
    size = (abs(terms[0]) + abs(terms[1])) + (abs(terms[2]) + abs(terms[3]))
    sure = (size < 2.0**53) | (abs(rounded) > size * 1e-6) | (abs(rounded) > 2.0**62)
    if sure or not exact:
        return rounded if sure else np.nan
    # The terms nearly cancel, and may need 128 bits. Their sum fits in 64, so it comes out right
    # from arithmetic that wraps around.
    added = _whole(product) * _whole(i.parts) * _whole(j.parts)
    added += _whole(co_raters) * _whole(i.total) * _whole(j.total)
    taken = _whole(sum_i) * _whole(j.total) * _whole(i.parts)
    taken += _whole(sum_j) * _whole(i.total) * _whole(j.parts)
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
def _rounded(measure: Record, item: Record) -> tuple[int, int, int]:
    """The mean's denominator and numerator, and the number of raters, as `blend` takes them."""
    raters, low, width = item.raters, i64(measure.low), i64(measure.high - measure.low)
    if raters <= EXACT_RATERS:
        return raters, item.total, raters
    steps = (2 * MEAN_STEPS * (item.total - raters * low) + raters * width) // (2 * raters * width)
    root = math.ceil(math.sqrt(4 * raters))
    return MEAN_STEPS, MEAN_STEPS * low + steps * width, root * root // 4


@routine
def prepare(measure: Record, item: Record, side: Record) -> bool:
    """Work out an item's side, and return whether it has changed."""
    if measure.kind == BLEND:
        parts, total, size = _rounded(measure, item)
    elif measure.kind == PEARSON:
        parts, total, size = item.raters, item.total, 0
    else:
        parts, total, size = 0, 0, item.squares if measure.kind == COSINE else item.raters
    if side.parts == parts and side.total == total and side.size == size:
        return False
    side.parts, side.total, side.size = parts, total, size
    if measure.kind == BLEND and size:
        side.as_rated = 1 / (size + measure.shrinkage)
        side.as_candidate = float(size) ** -measure.discount / (measure.high - measure.low)
    return True


@inline
def _blend(blending: Blending, sums: Sums, i: Side, j: Side, exact: bool) -> tuple[float, float]:
    """The share of one item's raters who liked the other, weighted by agreement and overlap."""
    co_raters = sums[0]
    doubted, either = co_raters + blending.shrinkage, i.size + j.size - co_raters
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
        out = back = 0.0 if sums[1] == 0 else sums[1] / math.sqrt(i.size * j.size)
    else:
        out = back = sums[0] / (i.size + j.size - sums[0])
    return f32(out), f32(back)


@inline
def self_similarity(measure: Record, item: Record, own: Record) -> float:
    """The diagonal, which the matrix does not store."""
    sums = item.raters, item.squares, item.total, item.total, item.squares, item.squares
    blending, side = Blending(measure.shrinkage, measure.low), side_of(own)
    return similarity(measure.kind, blending, sums, side, side, True)[0] if item.raters else f32(0)
