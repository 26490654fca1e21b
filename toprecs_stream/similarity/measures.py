"""The similarities, as pure functions of the exact statistics."""

import math

from ..compiled import Record, f32, i64, inline, u64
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
)


@inline
def _centred(product: int, co_raters: int, sum_i: int, sum_j: int, i: Record, j: Record) -> float:
    """nᵢnⱼ Σ (rᵢ − Cᵢ)(rⱼ − Cⱼ) over the co-raters: an integer, and 0 exactly when it should be."""
    terms = (  # grouped so that exchanging i and j changes no bit
        float(product) * (i.raters * j.raters),
        float(sum_i) * j.total * i.raters,
        float(sum_j) * i.total * j.raters,
        co_raters * (float(i.total) * j.total),
    )
    rounded = (terms[0] + terms[3]) - (terms[1] + terms[2])
    size = (abs(terms[0]) + abs(terms[3])) + (abs(terms[1]) + abs(terms[2]))
    if size < 2.0**53 or abs(rounded) > min(size * 1e-6, 2.0**62):
        return rounded
    # The terms nearly cancel, and may need 128 bits. Their sum fits in 64, so it comes out right
    # from arithmetic that wraps around.
    return float(
        i64(
            u64(product) * u64(i.raters) * u64(j.raters)
            - u64(sum_i) * u64(j.total) * u64(i.raters)
            - u64(sum_j) * u64(i.total) * u64(j.raters)
            + u64(co_raters) * u64(i.total) * u64(j.total)
        )
    )


@inline
def pearson(sums: tuple[int, ...], i: Record, j: Record) -> float:
    """Eq. 11, multiplied through by the numbers of raters so that it stays in integers."""
    co_raters, product, sum_i, sum_j, squares_i, squares_j = sums  # E, A, B, B, D, D
    covariance = _centred(product, co_raters, sum_i, sum_j, i, j)
    if covariance == 0:
        return 0.0
    spread = _centred(squares_i, co_raters, sum_i, sum_i, i, i)
    spread *= _centred(squares_j, co_raters, sum_j, sum_j, j, j)
    return min(max(covariance / math.sqrt(spread), -1.0), 1.0)


@inline
def prepare(measure: Record, item: Record) -> None:
    """Work out the factors of `blend` that depend on one item alone."""
    if measure.kind == BLEND and item.raters:
        item.as_rated = 1 / (item.raters + measure.shrinkage)
        item.as_candidate = float(item.raters) ** -measure.discount / (measure.high - measure.low)


@inline
def _jaccard(co_raters: int, i: Record, j: Record) -> float:
    return co_raters / (i.raters + j.raters - co_raters)


@inline
def _blend(measure: Record, sums: tuple[int, ...], i: Record, j: Record) -> tuple[float, float]:
    """The share of one item's raters who liked the other, weighted by agreement and overlap."""
    co_raters = sums[0]
    agreement = (1 + pearson(sums, i, j) * (co_raters / (co_raters + measure.shrinkage))) / 2
    both = agreement * (_jaccard(co_raters, i, j) + LEAST_OVERLAP) * (1 / (1 + LEAST_OVERLAP))
    liked_i, liked_j = sums[2] - co_raters * measure.low, sums[3] - co_raters * measure.low
    return (
        both * liked_j * (i.as_rated * j.as_candidate),
        both * liked_i * (j.as_rated * i.as_candidate),
    )


@inline
def similarity(measure: Record, sums: tuple[int, ...], i: Record, j: Record) -> tuple[float, float]:
    """s(i → j) and s(j → i) of a co-rated pair.

    They are rounded to 32 bits, so that values which are equal on paper, such as the many Pearson
    values of ±1, are equal here.
    """
    if measure.kind == BLEND:
        out, back = _blend(measure, sums, i, j)
    elif measure.kind == PEARSON:
        out = back = pearson(sums, i, j)
    elif measure.kind == COSINE:
        out = back = sums[1] / math.sqrt(float(i.squares) * float(j.squares)) if sums[1] else 0.0
    else:
        out = back = _jaccard(sums[0], i, j)
    return f32(out), f32(back)
