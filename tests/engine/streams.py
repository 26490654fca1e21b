"""Streams of events for the engine's tests."""

import numpy as np
from hypothesis import strategies as st

from toprecs_stream import Recommender

# Ids that sort differently as text, as numbers and by their first eight bytes.
ITEMS = ["10", "9", "09", "é", "z", "long-prefix-b", "long-prefix-a", "long-prefix"]
USERS = ["u1", "u2", "u3", "u4", "u5"]
CATEGORIES = ["bar", "cafe", "sushi"]

_user, _item, _time = st.sampled_from(USERS), st.sampled_from(ITEMS), st.integers(1, 12)
_rating = st.sampled_from([None, None, 0, 1, 2.5, 3.33, 4, 5])
_kind = st.sampled_from([None, "view", "cart", "purchase"])
_rate = st.tuples(st.just("rate"), _user, _item, _rating, _time, _kind)
_describe = st.tuples(
    st.just("set_item"),
    _item,
    st.sampled_from([None, "One", "Two"]),
    st.none() | st.lists(st.sampled_from(CATEGORIES), max_size=3),
    st.sampled_from([None, None, True, False]),
    _time,
)
_deletion = st.one_of(
    st.tuples(st.just("unrate"), _user, _item, _time),
    st.tuples(st.just("forget_user"), _user, _time),
    st.tuples(st.just("remove_item"), _item, _time),
)


@st.composite
def small_streams(draw):
    """Any mix of events, in any order, with ties in time and with duplicates."""
    events = draw(st.lists(_rate, min_size=18, max_size=45))
    events += draw(st.lists(_deletion, max_size=6)) + draw(st.lists(_describe, max_size=10))
    events += draw(st.lists(st.sampled_from(events), max_size=5))
    return list(draw(st.permutations(events)))


def large_stream(seed, users, items, ratings, skew=0.8):
    """Skewed ratings, with a few deletions, that arrive somewhat out of order."""
    rng = np.random.default_rng(seed)

    def pick(count):
        weights = 1 / np.arange(1, count + 1) ** skew
        return rng.permutation(count)[rng.choice(count, ratings, p=weights / weights.sum())]

    times = np.arange(ratings) // 3 + rng.integers(0, 50, ratings)
    columns = pick(users), pick(items), rng.integers(1, 11, ratings) / 2, times, rng.random(ratings)
    events = []
    for user, item, rating, time, chance in zip(*(c.tolist() for c in columns), strict=True):
        user, item = f"u{user}", str(item)
        events.append(("rate", user, item, rating, time, None))
        if chance < 0.02:
            events.append(("unrate", user, item, time + int(chance * 1000)))
        elif chance < 0.021:
            events.append(("forget_user", user, time // 2))
        elif chance < 0.022:
            events.append(("remove_item", item, time // 2))
    return events


def apply(model, events):
    for name, *arguments in events:
        getattr(model, name)(*arguments)
    return model


def build(events, **settings):
    """In bulk, and the deletions first, so that the ratings meet their markers."""
    model = apply(Recommender(**settings), [event for event in events if event[0] != "rate"])
    if rows := [event[1:] for event in events if event[0] == "rate"]:
        model.rate_many(*zip(*rows, strict=True))
    return model
