import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toprecs_daemon.simulate import DEMO_SHAPE, SHAPES, Shape, generate, made_up_catalogue


@st.composite
def shapes(draw):
    users, items = draw(st.integers(2, 40)), draw(st.integers(2, 40))
    ratings = draw(st.integers(max(users, items), users * items // 2))
    return Shape(ratings, users, items, tastes=draw(st.integers(1, items)))


@given(shapes(), st.integers(0, 9))
def test_counts_are_exact_and_no_pair_repeats(shape, seed):
    users, items, ratings, timestamps = generate(shape, seed)
    assert len(set(zip(users, items, strict=True))) == len(users) == shape.ratings
    assert set(users) == set(range(shape.users))
    assert set(items) == set(range(shape.items))
    assert set(ratings) <= {1, 2, 3, 4, 5}
    assert (np.diff(timestamps) > np.timedelta64(0)).all()


def test_the_seed_decides_everything():
    shape = Shape(2000, 100, 100)
    assert all(map(np.array_equal, generate(shape, 1), generate(shape, 1)))
    assert not np.array_equal(generate(shape, 1).items, generate(shape, 2).items)


def test_the_1m_shape_has_the_figures_of_movielens_1m():
    users, items, *_ = generate("1m")
    rated = np.zeros((6040, 3706), np.float32)
    rated[users, items] = 1
    per_user, per_item = rated.sum(1), rated.sum(0)
    assert (np.median(per_user), per_user.max()) == pytest.approx((96, 2314), rel=0.01)
    assert (np.median(per_item), per_item.max()) == pytest.approx((124, 3428), rel=0.03)
    assert (rated.T @ rated > 0).mean() == pytest.approx(0.82, abs=0.01)


def test_nine_in_ten_users_of_the_netflix_shape_have_under_500_ratings():
    per_user = np.bincount(generate(SHAPES["netflix"].scaled(ratings=0.01, users=0.01)).users)
    assert (per_user < 500).mean() == pytest.approx(0.9, abs=0.02)


def test_most_items_of_the_long_tail_have_under_five_ratings():
    shape = SHAPES["long-tail"].scaled(ratings=0.1, users=0.1, items=0.1)
    assert (np.bincount(generate(shape).items) < 5).mean() > 0.5


def test_a_shape_that_cannot_be_filled_is_refused():
    with pytest.raises(ValueError, match="10 to 50 ratings, not 99"):
        Shape(99, 10, 10, tastes=2)


def test_demo_users_favour_a_genre_and_rate_it_higher():
    titles, genres = zip(*made_up_catalogue(), strict=True)
    assert len(set(titles)) == DEMO_SHAPE.items
    users, items, ratings, _ = generate(DEMO_SHAPE)
    genre = np.unique(genres, return_inverse=True)[1][items]
    counts = np.zeros((DEMO_SHAPE.users, genre.max() + 1))
    np.add.at(counts, (users, genre), 1)
    favourite = genre == counts.argmax(1)[users]
    assert favourite.mean() > 0.4
    assert ratings[favourite].mean() > ratings[~favourite].mean() + 0.4
