"""The papers' own examples and claims."""

import csv
import ctypes
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from toprecs_stream import Recommender, UserBasedRecommender
from toprecs_stream.topk.searcher import Question, switch_over
from toprecs_stream.topk.state import SHALLOW

from .reference import Reference
from .streams import ITEMS, USERS, build, large_stream

# Figure 3 of TopRecs. The rated items' lists have a similarity and a probability for each entry.
RATED_LISTS = {
    1: [(3, 0.9, 0.05), (7, 0.85, 0.08), (4, 0.82, 0.11), (6, 0.73, 0.18), (5, 0.3, 0.49),
        (2, 0.1, 0.6)],
    2: [(4, 0.95, 0.03), (6, 0.79, 0.12), (7, 0.75, 0.15), (1, 0.71, 0.2), (5, 0.19, 0.54),
        (3, 0.05, 0.91)],
    3: [(2, 0.98, 0.02), (5, 0.91, 0.04), (6, 0.88, 0.07), (1, 0.77, 0.14), (7, 0.32, 0.48),
        (4, 0.1, 0.88)],
}  # fmt: skip
CANDIDATE_LISTS = {
    4: [(5, 0.99), (2, 0.95), (1, 0.82), (6, 0.80), (7, 0.78), (3, 0.1)],
    5: [(4, 0.99), (3, 0.91), (6, 0.77), (7, 0.65), (1, 0.3), (2, 0.19)],
    6: [(7, 0.95), (3, 0.88), (4, 0.80), (2, 0.79), (5, 0.77), (1, 0.73)],
    7: [(6, 0.95), (1, 0.85), (4, 0.78), (2, 0.75), (5, 0.65), (3, 0.32)],
}
# The figure gives no ratings. With v1, v2 and v3 rated 5, 3 and 1, this is Eq. 1 for N = 2.
SCORES = {
    "v7": (0.85 * 5 + 0.75 * 3) / (0.85 + 0.75),
    "v4": (0.95 * 3 + 0.82 * 5) / (0.95 + 0.82),
    "v5": (0.91 * 1 + 0.3 * 5) / (0.91 + 0.3),
    "v6": (0.88 * 1 + 0.79 * 3) / (0.88 + 0.79),
}


def values_of(row):
    """A row of the similarity matrix. In so small a model, an item's slot is its number."""
    return (ctypes.c_float * row["capacity"]).from_address(int(row["address"]))


def figure_3(algorithm, theta=0.19):
    """The scores, the entries read in order from lists, and the similarities looked up."""
    model = Recommender("pearson", "rating", neighbors=2, algorithm=algorithm)
    model.rate_many(["u"] * 3, ["v1", "v2", "v3"], [5, 3, 1])
    model.rate_many(["links every pair"] * 7, [f"v{n}" for n in range(1, 8)])
    model.settle()
    engine, index = model._engine, model._engine.index
    number = {n: engine.store.item_ids.number[f"v{n}"] for n in range(1, 8)}
    # No ratings could give these lists, since they are not symmetric.
    for owner, entries in (RATED_LISTS | CANDIDATE_LISTS).items():
        values = values_of(index.upkeep.lists.rows[number[owner]])
        for item, similarity, *_ in entries:
            values[number[item]] = similarity
    index.deepen(np.array([(item, 64) for item in range(7)], SHALLOW))
    entries = [entry for listed in RATED_LISTS.values() for entry in listed]
    threshold = min(similarity for _, similarity, chance in entries if chance < theta)
    answers = engine.searcher.answer(
        engine.user_records(["u"]),
        np.zeros(1, np.int32),
        Question(4, "rating"),
        thresholds=np.array([threshold]),
    )
    found = answers.entries[0][: answers.summaries[0]["similar"]]
    scores = dict(zip(engine.store.item_ids.text[found["item"]], found["score"], strict=True))
    return scores, *engine.searcher.entries_read()


@pytest.mark.parametrize(
    ("algorithm", "listed", "looked_up"),
    [("two_phase", 11, 3), ("naive1", 0, 12), ("naive2", 16, 0)],
)
def test_figure_3_reads_as_many_entries_as_the_paper_counts(algorithm, listed, looked_up):
    """The second phase has only v5 to complete, from the three rated items."""
    scores, *read = figure_3(algorithm)
    assert read == [listed, looked_up]
    assert scores == pytest.approx(SCORES)
    assert list(scores) == list(SCORES)


@pytest.mark.parametrize("theta", [0.025, 0.06, 0.13, 0.5, 1])
def test_figure_3_has_the_same_scores_at_any_threshold(theta):
    assert figure_3("two_phase", theta)[0] == pytest.approx(SCORES)


def test_the_approximate_variant_scores_only_what_the_first_phase_found():
    scores, *read = figure_3("approximate")
    assert read == [11, 0]
    assert scores == pytest.approx(SCORES | {"v5": 1})


def test_the_approximate_variant_is_exact_for_a_profile_of_at_most_n_items():
    events = large_stream(3, 200, 80, 1500)
    reference, model = Reference(events), build(events, algorithm="approximate")
    small = [user for user, held in reference.held.items() if len(held) <= 20]
    assert len(small) > 100
    for user in small:
        reference.check_user(model.recommend(user), user, 10)


def test_the_switch_over_is_where_the_two_naive_costs_meet():
    size = switch_over(10, 17_000)
    assert size * np.log2(10) == pytest.approx(10 * 17_000 / size)
    assert switch_over(1, 17_000) == np.inf


@pytest.mark.parametrize(("setting", "largest"), [(None, 14), (5, 5), (30, 30)])
def test_hybrid_is_naive1_up_to_the_switch_over_and_naive2_above_it(setting, largest):
    """With N = 4 and 100 items, §3.2 gives √(4 × 100 / 2) = 14.1."""

    def read(algorithm, size):
        model = Recommender("jaccard", "sum", 4, algorithm=algorithm, switch_over=setting)
        model.rate_basket("everything", range(100))
        model.rate_basket("u", range(size))
        model.recommend("u")
        return model._engine.searcher.entries_read()

    assert read("hybrid", largest) == read("naive1", largest) != read("naive2", largest)
    above = largest + 1
    assert read("hybrid", above) == read("naive2", above) != read("naive1", above)


def test_the_restaurants_nearest_to_132572_are_the_second_papers_six(data):
    model = Recommender("jaccard", "sum")
    with (data / "restaurants/rating_final.csv").open() as file:
        for row in csv.DictReader(file):
            model.rate(row["userID"], row["placeID"])
    items, scores = zip(*model.similar_items("132572", 6), strict=True)
    assert items == ("135075", "135046", "132954", "135086", "135026", "135048")
    assert scores[0] == pytest.approx(0.4)
    printed = np.array([1.9955, 1.833, 1.3114, 1.2425, 1.184, 1.1835])
    assert scores == pytest.approx(printed / 5, rel=0.01)


@pytest.mark.parametrize("algorithm", ["auto", "naive1", "naive2", "hybrid", "two_phase"])
def test_shared_categories_recommend_an_item_that_nobody_has_rated(algorithm):
    def recommended(weight):
        model = Recommender("jaccard", "sum", algorithm=algorithm, category_weight=weight)
        model.set_item("visited", categories=["bar", "cafe"])
        model.set_item("new", categories=["bar", "cafe", "sushi"])
        model.set_item("unrelated", categories=["pizza"])
        model.rate_many(["u", "v", "v"], ["visited", "visited", "old"])
        return {entry.item: entry.score for entry in model.recommend("u")}

    assert recommended(0) == {"old": 1 / 2}
    assert recommended(0.25) == pytest.approx({"old": 0.75 * 1 / 2, "new": 0.25 * 2 / 3})


def activation_weights(seen, user, similarity, neighbors):
    """The second paper's W(i), from sets."""
    own = seen.get(user, set())

    def squared(other):  # a fraction, so that ties are exact
        both = len(own & seen[other])
        if similarity == "jaccard":
            return Fraction(both, len(own | seen[other])) ** 2
        return Fraction(both**2, len(own) * len(seen[other]))

    others = [other for other in seen if other != user and own & seen[other]]
    near = sorted(others, key=lambda other: (-squared(other), other))[:neighbors]
    weights = Counter()
    for other in near:
        for item in seen[other] - own:
            weights[item] += squared(other) ** 0.5 / sum(squared(n) ** 0.5 for n in near)
    return weights


_user, _item = st.sampled_from(USERS), st.sampled_from(ITEMS)
_visit = st.tuples(st.just("rate"), _user, _item)
_deletion = st.one_of(
    st.tuples(st.just("unrate"), _user, _item),
    st.tuples(st.just("forget_user"), _user),
    st.tuples(st.just("remove_item"), _item),
)
_sessions = st.lists(st.tuples(st.lists(_visit, min_size=5), _deletion), min_size=1, max_size=4)


@given(_sessions, st.sampled_from(["cosine", "jaccard"]), st.integers(1, 4), st.integers(1, 5))
def test_the_user_based_model_ranks_by_activation_weight(sessions, similarity, neighbors, k):
    model, pairs = UserBasedRecommender(similarity, neighbors), set()
    for visits, (deletion, *ids) in sessions:
        model.rate(*visits[0][1:])
        model.rate_many(*list(zip(*visits[1:], strict=True))[1:])
        getattr(model, deletion)(*ids)
        pairs |= {visit[1:] for visit in visits}
        pairs = {pair for pair in pairs if not set(ids) <= set(pair)}
        seen = {user: {item for rater, item in pairs if rater == user} for user, _ in pairs}
        for user in USERS:
            weights = activation_weights(seen, user, similarity, neighbors)
            got, best = model.recommend(user, k), sorted(weights.values(), reverse=True)[:k]
            assert [entry.score for entry in got] == pytest.approx(best)
            assert [weights[entry.item] for entry in got] == pytest.approx(best)
