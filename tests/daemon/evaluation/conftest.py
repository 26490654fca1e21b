import numpy as np
import pytest

from toprecs_daemon.evaluation.events import in_time_order
from toprecs_daemon.files import RatingsFile
from toprecs_stream import ModelSettings


@pytest.fixture
def events_of():
    """Events from rows of (user, item, rating or None, seconds), and optionally a kind."""

    def make(rows, settings=None, **options):
        users, items, ratings, seconds, *kinds = zip(*rows, strict=True)
        file = RatingsFile(
            np.array([str(user) for user in users], object),
            np.array([str(item) for item in items], object),
            np.array(ratings, float),
            np.array(seconds, "datetime64[s]").astype("datetime64[us]"),
            np.array(kinds[0], object) if kinds else None,
        )
        return in_time_order(file, settings or ModelSettings(), **options)

    return make


@pytest.fixture
def noise():
    """Rows with no pattern to learn, and with repeated pairs and many equal times."""
    users, items, ratings, seconds = (
        np.random.default_rng(0).integers(0, [60, 150, 6, 400], (1500, 4)).T
    )
    return list(zip(users, items, ratings, seconds, strict=True))
