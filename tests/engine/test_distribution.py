"""The fits of §5.3, from running sums, against SciPy's fits to the whole matrix."""

from functools import cache

import numpy as np
import pytest
from scipy import stats

from toprecs_stream import Recommender
from toprecs_stream.topk.cost import best_theta

from .reference import Reference
from .streams import apply, large_stream

# It has changed ratings and each kind of deletion, and many pairs that nobody has co-rated.
EVENTS = large_stream(5, 150, 120, 2500)
FITS = {
    "gaussian": lambda values: stats.norm(*stats.norm.fit(values)),
    "uniform": lambda values: stats.uniform(*stats.uniform.fit(values)),
    "gamma": lambda values: stats.gamma(*stats.gamma.fit(values, floc=-2)),
}


def streamed(events, **settings):
    model = Recommender(**settings)
    for start in range(0, len(events), 50):
        apply(model, events[start : start + 50]).settle()
    return model


@cache
def rows(similarity):
    """Each rated item's similarities to the other rated items."""
    reference = Reference(EVENTS, similarity)
    rated = reference.raters > 0
    square = reference.by_ratings[rated][:, rated]
    return square[~np.eye(len(square), dtype=bool)].reshape(len(square), -1)


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("similarity", ["pearson", "cosine", "jaccard", "blend"])
def test_the_fit_after_updates_and_deletions_is_scipys(similarity, name):
    model = streamed(EVENTS, similarity=similarity, distribution=name, neighbors=10)
    values = rows(similarity).ravel()
    assert 2 * model.size().pairs < len(values) == model.distribution().count
    expected = FITS[name](values)
    parameters = {
        "gaussian": [expected.mean(), expected.std()],
        "uniform": list(expected.support()),
        "gamma": list(expected.args[::2]),
    }
    fit = model.distribution()
    assert list(fit.parameters.values()) == pytest.approx(parameters[name], rel=1e-4)
    inside = expected.ppf([0.1, 0.5, 0.9])
    assert fit.pdf(inside) == pytest.approx(expected.pdf(inside), rel=1e-3)
    for size in (11, 50, 1000):
        assert model.threshold(size) == pytest.approx(expected.isf(best_theta(size, 10)), abs=1e-5)
    assert model.threshold(10) == -np.inf


@pytest.mark.parametrize("name", FITS)
def test_the_fit_forgets_extremes_that_were_deleted(name):
    ratings = [(u, i, 1 + (u * i + u) % 5) for u in range(9) for i in range(4)]
    kept = [("rate", f"u{user}", str(item), rating, 1, None) for user, item, rating in ratings]
    extreme = [("rate", "x", item, rating, 2, None) for item, rating in {"0": 5, "a": 5}.items()]
    extreme += [("rate", "y", item, rating, 2, None) for item, rating in {"a": 1, "b": 1}.items()]
    model = streamed(kept, similarity="jaccard", distribution=name)
    before = model.distribution()
    assert apply(model, extreme).distribution().least < before.least
    apply(model, [("forget_user", "x", 3), ("remove_item", "a", 3), ("unrate", "y", "b", 3)])
    assert model.distribution() == before


@pytest.mark.parametrize("name", FITS)
def test_with_normalized_rows_the_threshold_follows_the_fit_to_them(name):
    """§7.1. Each row is scaled by bounds on its extremes, and the gamma fit is an estimate."""
    varied = rows("pearson")[np.ptp(rows("pearson"), axis=1) > 0]
    centred = varied - varied.mean(axis=1, keepdims=True)
    scaled = (centred - centred.min(axis=1, keepdims=True)) / np.ptp(centred, axis=1, keepdims=True)
    model = streamed(EVENTS, similarity="pearson", distribution=name, normalize_rows=True)
    expected = FITS[name](scaled.ravel()).isf(best_theta(200, 20))
    assert model.threshold(200) == pytest.approx(expected, abs=0.01 if name == "gamma" else 1e-3)
