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


# All that a similarity takes from one item alone. `size` is the number of raters, or for `cosine`
# their squares. `total` is for `pearson`, and the other two are factors of `blend`.
SIDE = record(("size", "f8"), ("total", "f8"), ("as_rated", "f8"), ("as_candidate", "f8"))


class Side(NamedTuple):
    """A SIDE, by value."""

    size: float
    total: float
    as_rated: float
    as_candidate: float


class Blending(NamedTuple):
    shrinkage: float
    low: float


Sums = tuple[Any, ...]  # E, A, Bᵢⱼ, Bⱼᵢ, Dᵢⱼ, Dⱼᵢ
Mean = tuple[float, float]  # the paper's C, as two whole numbers: a total and a count


@inline
def side_of(side: Record) -> Side:
    return Side(side.size, side.total, side.as_rated, side.as_candidate)


@inline
def _whole(value: float) -> int:
    return u64(i64(value))


@inline
def _centred(
    product: Any, co_raters: Any, sum_i: Any, sum_j: Any, i: Mean, j: Mean, exact: bool
) -> float:
    """nᵢnⱼ Σ (rᵢ − Cᵢ)(rⱼ − Cⱼ) over the co-raters: an integer, and 0 exactly when it should be."""
    (total_i, count_i), (total_j, count_j) = i, j
    terms = (  # grouped so that exchanging i and j changes no bit
        product * (count_i * count_j),
        co_raters * (total_i * total_j),
        sum_i * total_j * count_i,
        sum_j * total_i * count_j,
    )
    rounded = (terms[0] + terms[1]) - (terms[2] + terms[3])
    size = (abs(terms[0]) + abs(terms[1])) + (abs(terms[2]) + abs(terms[3]))
    sure = (size < 2.0**53) | (abs(rounded) > size * 1e-6) | (abs(rounded) > 2.0**62)
    if sure or not exact:
        return rounded if sure else np.nan
    # The terms nearly cancel, and may need 128 bits. Their sum fits in 64, so it comes out right
    # from arithmetic that wraps around.
    added = _whole(product) * _whole(count_i) * _whole(count_j)
    added += _whole(co_raters) * _whole(total_i) * _whole(total_j)
    taken = _whole(sum_i) * _whole(total_j) * _whole(count_i)
    taken += _whole(sum_j) * _whole(total_i) * _whole(count_j)
    return f64(i64(added - taken))


@inline
def pearson(sums: Sums, i: Mean, j: Mean, exact: bool) -> float:
    """Eq. 11, multiplied through by the numbers of raters so that it stays in integers."""
    co_raters, product, sum_i, sum_j, squares_i, squares_j = sums  # E, A, B, B, D, D
    covariance = _centred(product, co_raters, sum_i, sum_j, i, j, exact)
    spread = _centred(squares_i, co_raters, sum_i, sum_i, i, i, exact)
    spread *= _centred(squares_j, co_raters, sum_j, sum_j, j, j, exact)
    return 0.0 if covariance == 0 else covariance / math.sqrt(spread)


@inline
def _pearson_among_co_raters(sums: Sums, exact: bool) -> float:
    """Around their own means, Eq. 11 keeps two of its terms, which floats mostly hold exactly."""
    co_raters, product, sum_i, sum_j, squares_i, squares_j = sums
    if exact:
        return pearson(sums, (f64(sum_i), f64(co_raters)), (f64(sum_j), f64(co_raters)), exact)
    covariance = f64(co_raters) * product - f64(sum_i) * sum_j
    spread = f64(co_raters) * squares_i - f64(sum_i) * sum_i
    spread *= f64(co_raters) * squares_j - f64(sum_j) * sum_j
    if f64(co_raters) * max(squares_i, squares_j) >= 2.0**53:
        return np.nan
    return 0.0 if covariance == 0 else covariance / math.sqrt(spread)


@routine
def prepare(measure: Record, item: Record, side: Record) -> bool:
    """Work out an item's side, and return whether it has changed."""
    size = item.squares if measure.kind == COSINE else item.raters
    total = item.total if measure.kind == PEARSON else 0
    if measure.kind == BLEND:  # to the nearest square, so that most ratings leave it as it was
        size = math.floor(math.sqrt(size) + 0.5) ** 2
    if side.size == size and side.total == total:
        return False
    side.size, side.total = size, total
    if measure.kind == BLEND and size:
        side.as_rated = 1 / (size + measure.shrinkage)
        side.as_candidate = float(size) ** -measure.discount / (measure.high - measure.low)
    return True


@inline
def _blend(blending: Blending, sums: Sums, i: Side, j: Side, exact: bool) -> tuple[float, float]:
    """The share of one item's raters who liked the other, weighted by agreement and overlap.

    A size that was rounded down can be less than the co-raters, which is why shares are capped.
    """
    co_raters = f64(sums[0])
    doubted, either = co_raters + blending.shrinkage, max(i.size + j.size - co_raters, co_raters)
    alike = _pearson_among_co_raters(sums, exact)
    # Each over its denominator, `2 × doubted` or `(1 + LEAST_OVERLAP) × either`, for one division.
    agreement = doubted + f32(alike) * co_raters
    overlap = co_raters + LEAST_OVERLAP * either
    both = agreement * overlap / (doubted * either * (2 * (1 + LEAST_OVERLAP)))
    liked_i, liked_j = sums[2] - co_raters * blending.low, sums[3] - co_raters * blending.low
    out = both * liked_j * (i.as_rated * j.as_candidate)
    back = both * liked_i * (j.as_rated * i.as_candidate)
    return 1.0 if out > 1 else out, 1.0 if back > 1 else back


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
        out = back = pearson(sums, (i.total, i.size), (j.total, j.size), exact)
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
