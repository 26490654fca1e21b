"""The similarities, as pure functions of the exact statistics."""

import math

import numpy as np

from ..compiled import Record, inline
from ..storage.rows import record

SIMILARITIES = ("pearson", "cosine", "jaccard", "blend")
PEARSON, COSINE, JACCARD, BLEND = range(4)
MEASURE = record(("kind", "i8"), ("incoming", "?"), ("logs", "?"))


@inline
def _centred(product: int, co_raters: int, sum_i: int, sum_j: int, i: Record, j: Record) -> float:
    """nᵢnⱼ Σ (rᵢ − Cᵢ)(rⱼ − Cⱼ) over the co-raters: an integer, and 0 exactly when it should be."""
    terms = (
        float(product) * i.raters * j.raters,
        float(sum_i) * j.total * i.raters,
        float(sum_j) * i.total * j.raters,
        float(co_raters) * i.total * j.total,
    )
    rounded = (terms[0] + terms[3]) - (terms[1] + terms[2])
    size = abs(terms[0]) + abs(terms[1]) + abs(terms[2]) + abs(terms[3])
    if size < 2.0**53 or abs(rounded) > min(size * 1e-6, 2.0**62):
        return rounded
    # The terms nearly cancel, and may need 128 bits. Their sum fits in 64, so it comes out right
    # from arithmetic that wraps around.
    u = np.uint64
    return float(
        np.int64(
            u(product) * u(i.raters) * u(j.raters)
            - u(sum_i) * u(j.total) * u(i.raters)
            - u(sum_j) * u(i.total) * u(j.raters)
            + u(co_raters) * u(i.total) * u(j.total)
        )
    )


@inline
def pearson(sums: tuple[int, ...], i: Record, j: Record) -> float:
    """Eq. 11, multiplied through by the numbers of raters so that it stays in integers."""
    co_raters, product, sum_i, sum_j, squares_i, squares_j = sums  # E, A, B, B, D, D
    covariance = _centred(product, co_raters, sum_i, sum_j, i, j)
    spread = _centred(squares_i, co_raters, sum_i, sum_i, i, i)
    spread *= _centred(squares_j, co_raters, sum_j, sum_j, j, j)
    return covariance / math.sqrt(spread) if spread > 0 else 0.0


@inline
def prepare(measure: Record, item: Record) -> None:
    """Work out the factors that depend on one item alone."""
    item.as_rated = item.as_candidate = 0.0


@inline
def similarity(measure: Record, sums: tuple[int, ...], i: Record, j: Record) -> tuple[float, float]:
    """s(i → j) and s(j → i) of a co-rated pair.

    They are rounded to 32 bits, so that values which are equal on paper, such as the many Pearson
    values of ±1, are equal here.
    """
    co_raters, product = sums[0], sums[1]
    if measure.kind == COSINE:
        value = product / math.sqrt(float(i.squares) * float(j.squares)) if product else 0.0
    elif measure.kind == JACCARD:
        value = co_raters / (i.raters + j.raters - co_raters)
    else:
        value = np.float64(np.float32(pearson(sums, i, j)))
        if measure.kind == BLEND:
            value = (1 + value) / 2 * (co_raters / (i.raters + j.raters - co_raters))
    return np.float32(value), np.float32(value)
