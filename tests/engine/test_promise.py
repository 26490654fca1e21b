"""Whatever the order and the batching, the model is the one computed from scratch."""

import itertools
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toprecs_stream import ListMemory, Recommender
from toprecs_stream.ratings import store
from toprecs_stream.similarity import index
from toprecs_stream.similarity.matrix import sums_of
from toprecs_stream.storage.rows import read
from toprecs_stream.topk import searcher

from .reference import Reference
from .streams import CATEGORIES, ITEMS, USERS, apply, build, large_stream, small_streams

EXACT = ["auto", "naive1", "naive2", "hybrid", "two_phase"]
SIMILARITIES = ["pearson", "cosine", "jaccard", "blend"]
SCORINGS = ["rating", "sum", "affinity"]
SHAPES = {"dense": (120, 300, 6000), "sparse": (700, 900, 4000, 0.6)}
THOROUGH = settings(max_examples=4 * settings().max_examples)

any_settings = st.fixed_dictionaries(
    {
        "similarity": st.sampled_from(SIMILARITIES),
        "scoring": st.sampled_from(SCORINGS),
        "neighbors": st.sampled_from([1, 2, 3, 20]),
        "algorithm": st.sampled_from(EXACT),
        "distribution": st.sampled_from(["gaussian", "uniform", "gamma"]),
    },
    optional={
        "normalize_rows": st.just(True),
        "category_weight": st.sampled_from([0.3, 1]),
        "trend_window": st.sampled_from([3.5, 7]),
        "window": st.integers(3, 10),
        "max_ratings_per_user": st.integers(2, 5),
        "repeatable": st.sampled_from([("view",), ("plain", "view", "purchase")]),
        "catalogue_only": st.booleans(),
    },
)


@pytest.fixture(autouse=True, scope="module")
def bounds_on_small_catalogues():
    """Otherwise `auto` would score every candidate of the small streams, with no bound."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(searcher, "_FEW_LEFT", 2)
        patch.setattr(searcher, "_FEW_PASSING", 2)
        yield


def stream_in(events, chosen, batches):
    """Feed the events in batches of the given sizes, with lists read in between."""
    model, sizes, done = Recommender(**chosen), itertools.cycle(batches), 0
    while done < len(events):
        batch = events[done : (done := done + next(sizes))]
        apply(model, batch).recommend_many([event[1] for event in batch[:20]], 5)
    return model


def check_statistics(model, reference, pairs):
    number = model._engine.store.item_ids.number
    for a, b in pairs:
        assert model._engine.index.pair_sums(number[a], number[b]) == reference.sums(a, b)
        expected = reference.similarities[reference.column[a], reference.column[b]]
        assert model.similarity(a, b) == pytest.approx(expected, rel=1e-6, abs=1e-7)
    for item, itself in zip(reference.items[:10], reference.diagonal, strict=False):
        if not reference.more.get("category_weight"):
            assert model.similarity(item, item) == pytest.approx(itself, rel=1e-6)
    rated = reference.raters > 0
    values = reference.by_ratings[rated][:, rated][~np.eye(rated.sum(), dtype=bool)]
    fit = model.distribution()
    assert fit.count == len(values)
    if len(values):
        expected = [values.mean(), values.var(), values.min(), values.max()]
        assert [fit.mean, fit.variance, fit.least, fit.greatest] == pytest.approx(
            expected, abs=1e-6
        )


@THOROUGH
@given(small_streams(), any_settings, st.lists(st.integers(1, 9), min_size=1), st.integers(1, 9))
def test_any_mix_of_events_gives_the_model_from_scratch(events, chosen, batches, k):
    model, reference = stream_in(events, chosen, batches), Reference(events, **chosen)
    assert sorted(model.users()) == reference.users
    assert sorted(model.items()) == reference.items
    check_statistics(model, reference, itertools.permutations(reference.items, 2))
    for user in USERS:
        held = {rating.item: rating[1:3] for rating in model.ratings(user)}
        assert held == reference.held.get(user, {})
        reference.check_user(model.recommend(user, k), user, k)
        predicted = reference.scores(reference.counted.get(user, {}), "rating")
        for item in ITEMS:
            assert model.predict(user, item) == pytest.approx(predicted.get(item), abs=1e-5)
    for item in reference.items:
        reference.check(model.similar_items(item, k), {item: (5, 0)}, {item}, k, scoring="sum")
        categories = tuple(reference.field(item, "categories", ()))
        raters = reference.raters[reference.column[item]]
        available = not reference.field(item, "unavailable")
        assert model.item(item) == (
            item,
            reference.field(item, "title"),
            categories,
            available,
            raters,
        )


@THOROUGH
@given(small_streams(), any_settings, st.sampled_from(EXACT), st.integers(0, 45))
def test_order_batching_algorithm_and_restarts_change_no_bit(events, chosen, other, cut):
    expected = list(stream_in(events, chosen, [1]).recommend_many(USERS, 6, explain=2))
    random.Random(cut).shuffle(events)
    chosen["algorithm"] = other
    assert list(build(events, **chosen).recommend_many(USERS, 6, explain=2)) == expected
    restarted = Recommender.restore(build(events[:cut], **chosen).snapshot(), **chosen)
    replayed = apply(restarted, events[cut // 2 :])
    assert list(replayed.recommend_many(USERS, 6, explain=2)) == expected


@THOROUGH
@given(small_streams(), any_settings, st.lists(st.integers(1, 9), min_size=1), st.integers(0, 40))
def test_writing_the_matrix_wholesale_changes_no_bit(events, chosen, batches, wholesale_from):
    """Both ways take turns on one model, in batches of several rounds."""
    repaired = stream_in(events, chosen, batches)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(index, "_WHOLESALE_FROM", wholesale_from)
        patch.setattr(store, "_ENTRIES_AT_ONCE", 12)
        model = stream_in(events, chosen, batches)
    assert list(model.recommend_many(USERS, 6)) == list(repaired.recommend_many(USERS, 6))
    assert model.distribution() == repaired.distribution()
    by_row = [
        {item: sums[number].tolist() for item, number in each.store.item_ids.number.items()}
        for each in (model._engine, repaired._engine)
        if len(sums := sums_of(each.index.row_moments.array))
    ]
    assert by_row[:1] == by_row[1:]


def test_the_changes_of_a_batch_are_those_of_all_its_rounds(monkeypatch):
    monkeypatch.setattr(store, "_ENTRIES_AT_ONCE", 1)
    model = Recommender()
    model.track_changes()
    for items in (["x", "y", "z"], ["p", "q", "r"]):
        model.rate_many([f"rater of {item}" for item in items], items)
        assert model.take_changes().items == items


@THOROUGH
@given(small_streams(), any_settings, st.integers(1, 4), st.none() | st.sampled_from(CATEGORIES))
def test_a_list_revised_from_memory_is_the_list_searched_for(events, chosen, k, category):
    model, memory = Recommender(**chosen), ListMemory()
    for event in events:
        revised = apply(model, [event]).recommend_many(USERS, k, memory=memory, category=category)
        assert list(revised) == list(model.recommend_many(USERS, k, category=category))


@pytest.mark.parametrize(("cores", "at_once"), [(2, 10**6), (2, 300), (8, 300)])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("algorithm", ["auto", "naive2"])
def test_batches_that_threads_share_give_the_model_from_scratch(
    monkeypatch, algorithm, shape, cores, at_once
):
    events, chosen = large_stream(6, *SHAPES[shape]), {"algorithm": algorithm, "trend_window": 280}
    events += [("forget_user", f"u{n}", 10**6) for n in range(60)]  # rows shrink side by side
    written, write = [], index.write_matrix
    monkeypatch.setattr(index, "write_matrix", lambda *given: written.append(write(*given)))
    monkeypatch.setattr(store, "_ENTRIES_AT_ONCE", at_once)  # a backlog in several rounds
    monkeypatch.setattr(index, "usable_cores", lambda: cores)
    monkeypatch.setattr(index, "_WHOLESALE_FROM", 100)
    model, reference = stream_in(events, chosen, [700, 1, 1, 30]), Reference(events, **chosen)

    assert len(written) > 1
    picker = random.Random(3)
    check_statistics(model, reference, [picker.sample(reference.items, 2) for _ in range(300)])
    for user in picker.sample(reference.users, 30):
        reference.check_user(model.recommend(user), user, 10)
    upkeep = model._engine.index.upkeep
    assert upkeep.lists.rows["size"].sum() == 2 * model.size().pairs


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("similarity", ["blend", "pearson"])
def test_heads_stay_in_order_and_bound_every_similarity(similarity, shape):
    """Entries move lazily, and a level that is too low would only rarely change a top ten."""
    events, chosen = (
        large_stream(7, *SHAPES[shape]),
        {"similarity": similarity, "trend_window": 280},
    )
    model = build(events[:-1500], **chosen)
    for event in events[-1500:]:
        apply(model, [event]).settle()
    reference, lists = Reference(events, **chosen), model._engine.index.upkeep.lists
    numbers = model._engine.store.item_ids.find(reference.items)

    assert (lists.lifts >= model._engine.index.upkeep.factors).all()
    for number, similarities in zip(numbers, reference.by_ratings, strict=True):
        head = lists.heads[number]
        entries = read(head, np.dtype([("item", "i4"), ("level", "f4")]))
        bounds = np.full(len(lists.lifts), head["floor"].view(np.float32))
        assert (np.diff(entries["level"]) <= 0).all() and (entries["level"] > bounds[0]).all()
        assert len(set(entries["item"])) == len(entries)
        bounds[entries["item"]] = entries["level"]
        over = similarities * lists.lifts[numbers] > bounds[numbers] * (1 + 1e-6) + 1e-9
        assert not over[numbers != number].any()


def test_a_trickle_of_events_spares_most_users_a_search():
    events = large_stream(3, 700, 900, 4000, 0.6)
    model, memory, users = build(events[:-60]), ListMemory(), [f"u{n}" for n in range(700)]
    for event in events[-60:]:
        revised = apply(model, [event]).recommend_many(users, memory=memory, threads=2, explain=1)
        assert (revised.fingerprints == model.recommend_many(users, explain=1).fingerprints).all()
    assert list(revised) == list(model.recommend_many(users, explain=1))
    assert model.lists_revised > 0.8 * 60 * len(model.users())


def test_a_memory_follows_a_filter_that_is_an_array_and_is_changed_in_place():
    model, memory, allow = Recommender(), ListMemory(), np.array(["y"])
    model.rate_many(["a", "b", "b", "b"], ["x", "x", "y", "z"])
    for item in "yyz":
        allow[0] = item
        assert model.recommend_many(["a"], memory=memory, allow=allow)[0][0].item == item


some_items = st.none() | st.lists(st.sampled_from([*ITEMS, "unknown"]))


@THOROUGH
@given(
    small_streams(), any_settings, st.none() | st.sampled_from(CATEGORIES), some_items, some_items
)
def test_a_filtered_list_is_the_top_k_of_what_passes(events, chosen, category, allow, exclude):
    model, reference = build(events, **chosen), Reference(events, **chosen)
    filters = {"category": category, "allow": allow, "exclude": exclude}

    def passes(item):
        in_category = category is None or category in reference.field(item, "categories", ())
        return in_category and (allow is None or item in allow) and item not in (exclude or ())

    for user in USERS:
        reference.check_user(model.recommend(user, 3, **filters), user, 3, passes)
    basket = {item: (5, 0) for item in ITEMS[:3] if item in reference.column}
    reference.check(model.recommend_basket(ITEMS[:3], 3, **filters), basket, basket, 3, passes)


@pytest.mark.parametrize("scoring", SCORINGS)
@pytest.mark.parametrize("passing", [1, 16, 17, 100])
def test_scoring_all_of_a_few_candidates_gives_their_top_k(monkeypatch, scoring, passing):
    monkeypatch.setattr(searcher, "_FEW_PASSING", 128)
    events = large_stream(8, 60, 200, 1500)
    model, reference = build(events, scoring=scoring), Reference(events, scoring=scoring)
    allow = set(reference.items[-passing:])
    for user in reference.users:
        reference.check_user(model.recommend(user, allow=allow), user, 10, allow.__contains__)


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("scoring", SCORINGS)
@pytest.mark.parametrize("similarity", SIMILARITIES)
def test_a_long_stream_gives_the_model_from_scratch_by_every_algorithm(similarity, scoring, shape):
    """Large enough for hashed and direct rows, for heads that overflow, and for pruning."""
    events = large_stream(1, *SHAPES[shape])
    chosen = {"similarity": similarity, "scoring": scoring, "neighbors": 7, "trend_window": 280}
    reference, picker = Reference(events, **chosen), random.Random(2)
    busiest = sorted(reference.users, key=lambda user: -len(reference.held[user]))
    users = busiest[:5] + picker.sample(busiest, 35)
    model = stream_in(events, chosen, [1, 1, 2, 1, 1, 40, 1, 1, 3, 400])
    check_statistics(model, reference, [picker.sample(reference.items, 2) for _ in range(300)])
    expected = list(model.recommend_many(users))
    for user, got in zip(users, expected, strict=True):
        reference.check_user(got, user, 10)
    for algorithm in EXACT:
        other = build(events[:-100], algorithm=algorithm, **chosen)
        for event in events[-100:]:
            apply(other, [event]).settle()
        assert list(other.recommend_many(users)) == expected, algorithm
