"""The cases in which rounding, or 32 or 64 bits, would give a wrong answer."""

from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest

from toprecs_stream import Recommender

from .reference import Reference
from .streams import apply, build, large_stream


def of_two_items(left, right, scale=(0, 5)):
    """A Pearson model of items a and b, from each one's {rater: rating}."""
    model = Recommender("pearson", scale=scale)
    for item, ratings in (("a", left), ("b", right)):
        model.rate_many(list(ratings), [item] * len(ratings), list(ratings.values()))
    return model


def pearson_in_fractions(left, right):
    left, right = ({u: round(r * 100) for u, r in side.items()} for side in (left, right))
    means = [Fraction(sum(side.values()), len(side)) for side in (left, right)]
    pairs = [(left[u] - means[0], right[u] - means[1]) for u in left.keys() & right.keys()]
    covariance = sum(a * b for a, b in pairs)
    spread = sum(a * a for a, _ in pairs) * sum(b * b for _, b in pairs)
    return float(covariance) / float(spread) ** 0.5 if covariance else 0


def test_a_co_rater_at_the_mean_gives_no_variance_although_floats_would_leave_some():
    model = of_two_items({1: 0.1, 2: 0.2, 3: 0.3}, {2: 5, 4: 1})
    assert model.similarity("a", "b") == 0
    assert model.predict(1, "b") is None


def test_a_single_co_rater_gives_exactly_one():
    assert of_two_items({1: 3.33, 2: 0.07, 3: 1.1}, {1: 4.01, 4: 1.13}).similarity("a", "b") == 1
    assert of_two_items({1: 3.33, 2: 0.07, 3: 1.1}, {1: 0.01, 4: 1.13}).similarity("a", "b") == -1


@pytest.mark.parametrize("nudge", [0, 0.01])
def test_sums_that_cancel_beyond_64_bits_are_decided_exactly(nudge):
    """40,000 raters near 1,000: the terms of Eq. 11 are about 1e24, and their sum is 0 or tiny."""
    left = {u: 999.97 + (0.02 if u % 2 else 0) for u in range(40_000)}
    right = {u: 999.93 + (0.04 if u % 4 < 2 else 0) for u in range(40_000)}
    right[0] += nudge
    expected = pearson_in_fractions(left, right)
    assert (expected == 0) == (nudge == 0)
    got = of_two_items(left, right, (0, 1000)).similarity("a", "b")
    assert got == pytest.approx(expected, rel=1e-6, abs=0)


@pytest.mark.parametrize("similarity", ["pearson", "cosine", "blend"])
def test_rows_widen_when_a_sum_outgrows_32_bits(similarity):
    """On this scale one square overflows 32 bits or not, by the rating. Some are negative."""
    events = [
        (*event[:3], event[3] * 400 - 1000, *event[4:]) if event[0] == "rate" else event
        for event in large_stream(4, 60, 200, 900)
    ]
    chosen = {"similarity": similarity, "scoring": "rating", "scale": (-1000, 1000)}
    model, reference = Recommender(**chosen), Reference(events, **chosen)
    for event in events:
        apply(model, [event]).settle()
    number = model._engine.store.item_ids.number
    for a in reference.items[:40]:
        for b in reference.items[40:]:
            assert model._engine.index.pair_sums(number[a], number[b]) == reference.sums(a, b)
    for user in reference.users:
        reference.check_user(model.recommend(user), user, 10)


@pytest.mark.parametrize("at_once", [1, 300, 3000])
@pytest.mark.parametrize("low", [0, -5])
@pytest.mark.parametrize("odd_one", [5, 4.99])
def test_rows_widen_when_a_sum_is_too_great_or_too_fine_for_16_bits(odd_one, low, at_once):
    """The squares of 328 fives are the first not to fit. Item c's sums all fit, in the same row."""
    events = []
    for n in range(500):
        given = {"a": 5, "b": odd_one if n == 200 else 5 - (5 - low) * (n % 50 == 0), "c": n % 3}
        events += [("rate", f"u{n}", item, rating, n, None) for item, rating in given.items()]
    events += [("rate", "busy", f"i{n}", 1, 0, None) for n in range(300)]  # worth going wholesale
    model, reference = Recommender(scale=(low, 5)), Reference(events, scale=(low, 5))
    for start in range(0, len(events), at_once):
        apply(model, events[start : start + at_once]).settle()
    number = model._engine.store.item_ids.number
    for a, b in permutations("abc", 2):
        assert model._engine.index.pair_sums(number[a], number[b]) == reference.sums(a, b)


def test_a_count_that_is_rounded_down_cannot_take_blend_above_one():
    model = Recommender(shrinkage=0, popularity_discount=0)
    model.rate_many([1, 1, 2, 2], ["a", "b"] * 2, [4, 4, 5, 5])  # two raters, taken as one
    assert model.similarity("a", "b") == 1


@pytest.mark.parametrize("scoring", ["rating", "sum", "affinity"])
@pytest.mark.parametrize("algorithm", ["auto", "naive1", "naive2", "two_phase"])
def test_ties_go_to_the_smaller_id_as_text(scoring, algorithm):
    tied = [f"a long shared prefix {n}" for n in np.random.default_rng(0).permutation(400)]
    model = Recommender("jaccard", scoring, algorithm=algorithm)
    model.rate_basket("other", ["mine", *tied], timestamp=1)
    model.rate("me", "mine", 4.3, timestamp=1)
    assert [entry.item for entry in model.recommend("me", 12)] == sorted(tied)[:12]


def test_equally_near_neighbours_are_taken_by_id():
    model = Recommender("jaccard", "rating", neighbors=2)
    model.rate_basket("other", ["9", "10", "100", "wanted"])
    model.rate_many(["me"] * 3, ["9", "100", "10"], [5, 2, 1])
    assert model.predict("me", "wanted") == 1.5


def test_undoing_every_event_leaves_nothing_behind():
    events = large_stream(5, 80, 300, 3000)
    model = build(events, distribution="gamma")
    assert model.size().pairs > 10_000
    for user in model.users():
        model.forget_user(user)
        model.settle()
    assert model.size()[:4] == (0, 0, 0, 0)
    index = model._engine.index
    assert not ((index.moments["high"] << 32) + index.moments["low"]).sum(axis=0).any()
    assert not index.upkeep.lists.rows["capacity"].any()


def test_a_basket_so_large_that_rounding_outweighs_the_margin_gets_its_list():
    model = Recommender("jaccard", trend=0, neighbors=1)
    model.rate_many(np.arange(450_000), np.arange(450_000))
    model.rate_basket("a", ["x", *(f"z{n}" for n in range(30))])
    assert [entry.item for entry in model.recommend_basket([*range(450_000), "x"], 1)] == ["z0"]


def test_blend_moves_only_the_raters_pairs_until_the_count_passes_a_step():
    model = Recommender()
    for user in range(17):
        model.rate_many([user] * 2, ["item", "other"], [4, 3])
    values = []
    for user in range(17, 22):
        values.append(model.similarity("item", "other"))
        model.rate(user, "item", 4)
    assert values[0] == values[3] > values[4]  # 17 to 20 raters count as 20
