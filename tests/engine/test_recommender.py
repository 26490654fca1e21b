"""The library as a program sees it."""

import copy
import multiprocessing
import subprocess
import sys
import threading
from datetime import UTC, datetime

import numpy as np
import pytest

from toprecs_stream import ListMemory, ModelSettings, Recommender
from toprecs_stream.ratings import store

from .reference import Reference
from .streams import apply, build, large_stream

EVENTS = large_stream(6, 60, 120, 1500)


@pytest.fixture
def shop():
    model = Recommender()
    model.rate_basket("ann", ["tea", "cup", "pot"], timestamp=10)
    model.rate_basket("bob", ["tea", "cup"], timestamp=10)
    model.rate_basket("cy", ["tea", "hat"], timestamp=10)
    return model


def items(entries):
    return [entry.item for entry in entries]


def test_an_empty_model_answers_with_nothing():
    model = Recommender()
    assert model.recommend("u") == model.similar_items("i") == model.popular() == []
    assert model.ratings("u") == model.raters("i") == model.search("x") == []
    assert (model.predict("u", "i"), model.item("i"), model.now) == (None, None, None)
    assert model.similarity("i", "j") == model.distribution().count == 0
    assert Recommender.restore(model.snapshot()).size()[:5] == (0, 0, 0, 0, 0)


def test_an_unknown_user_gets_the_most_rated_items(shop):
    assert shop.recommend("nobody", 3) == [(i, 0, "popular", ()) for i in ("tea", "cup", "hat")]


def test_k_may_be_zero_or_beyond_the_catalogue(shop):
    assert shop.recommend("bob", 0) == []
    assert items(shop.recommend("bob", 10**9)) == ["pot", "hat"]


def test_an_integer_id_is_its_decimal_text():
    model = Recommender()
    model.rate(7, 12, 4)
    model.rate_many(np.array([7, 8]), np.array([10**15, -3]))
    model.rate_many(["7", 8], ["012", np.int32(12)])
    assert sorted(items(model.ratings("7"))) == ["012", "1000000000000000", "12"]
    assert sorted(items(model.ratings(8))) == ["-3", "12"]


def test_every_spelling_of_a_time_is_the_same_time():
    moment = datetime(2013, 4, 3, 22, 45, 7, tzinfo=UTC)
    spellings = [1365029107, 1365029107000, 1365029107.0, "1365029107", moment]
    spellings += [
        "2013-04-03T22:45:07",
        "2013-04-04T00:45:07+02:00",
        np.datetime64(1365029107, "s"),
    ]
    model = Recommender()
    for n, spelling in enumerate(spellings):
        model.rate("one", n, timestamp=spelling)
        model.rate_many(["array"], [n], None, np.array([spelling]))
    model.rate_many(["list"] * len(spellings), range(len(spellings)), None, spellings)
    for user in model.users():
        assert [rating.timestamp for rating in model.ratings(user)] == [1365029107] * 8


def test_a_call_with_no_timestamp_comes_just_after_the_latest():
    model = Recommender()
    model.rate("u", "a", 5, timestamp=100)
    model.rate_many(["u"] * 4, ["a", "a", "b", "c"], [2, 1, 3, 3], [None, None, 200, None])
    assert [rating[:3] for rating in model.ratings("u")] == [
        ("c", 3, 200.000001),
        ("b", 3, 200),
        ("a", 1, 100.000002),
    ]
    model.unrate("u", "c")
    assert items(model.ratings("u")) == ["b", "a"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (("u", "i", 5.01, 1), "off the scale"),
        (("u", "i", float("inf"), 1), "off the scale"),
        (("u", "i", "4", 1), "a rating is a number"),
        (("", "i", 1, 1), "1 to 1024 characters"),
        (("u", "i" * 1025, 1, 1), "1 to 1024 characters"),
        ((None, "i", 1, 1), "an id is text or an integer"),
        (("u", 1.5, 1, 1), "an id is text or an integer"),
        (("u", ["i"], 1, 1), "an id is text or an integer"),
        (("u", "\ud800", 1, 1), "surrogates"),
        (("u", "i", 1, "yesterday"), "neither a number nor ISO 8601"),
        (("u", "i", 1, 1365029107000000), "not in epoch seconds or milliseconds"),
        (("u", "i", 1, np.datetime64("12000-01-01")), "years 1 to 9999"),
        (("u", "i", None, 1, "click"), "not a known kind"),
    ],
)
def test_a_wrong_value_is_refused_by_cause_and_changes_nothing(shop, row, cause):
    before = {name: array.tobytes() for name, array in shop.snapshot().items()}
    with pytest.raises(ValueError, match=cause):
        shop.rate(*row)
    with pytest.raises(ValueError, match=cause):
        shop.rate_many(*zip(("new", "new", 1, 99, None), row, strict=False))
    assert {name: array.tobytes() for name, array in shop.snapshot().items()} == before


def test_columns_of_different_lengths_are_refused():
    with pytest.raises(ValueError, match="2 users but 1 ratings"):
        Recommender().rate_many("ab", "xy", [1])


@pytest.mark.parametrize(
    "wrong",
    [
        {"similarity": "euclid"},
        {"neighbors": 0},
        {"neighbors": 2.5},
        {"scale": (5, 5)},
        {"scale": (0, 1e6)},
        {"scale": 5},
        {"window": -1},
        {"trend": float("nan")},
        {"events": {"view": 9}},
        {"repeatable": ["click"]},
    ],
)
def test_a_wrong_setting_is_refused_by_name(wrong):
    with pytest.raises(ValueError, match=f"^{next(iter(wrong))} "):
        ModelSettings(**wrong)


def test_a_stated_rating_outranks_every_kind_and_else_the_strongest_counts():
    model = Recommender(events={"peek": 1, "buy": 4})
    model.rate("u", "i", None, 1, "buy")
    model.rate("u", "i", None, 5, "peek")
    assert model.ratings("u") == [("i", 4, 1, "buy")]
    model.rate("u", "i", 0.5, 2)
    model.rate("u", "i", None, 3)
    assert model.ratings("u") == [("i", 0.5, 2, None)]
    model.unrate("u", "i", 3)
    assert model.ratings("u") == [("i", 1, 5, "peek")]


def test_a_repeatable_kind_leaves_its_item_on_offer():
    model = Recommender(repeatable=["view"])
    model.rate_basket("other", ["tea", "cup", "pot"])
    model.rate_basket("me", ["tea", "cup"], event="view")
    model.rate("me", "tea", event="purchase")
    assert sorted(items(model.recommend("me"))) == ["cup", "pot"]


def test_an_unavailable_item_leaves_every_list_and_can_come_back(shop):
    shop.track_changes()
    shop.take_changes()
    shop.set_item("pot", available=False)
    assert shop.take_changes() == ([], ["pot"], ["pot"], True)
    assert "pot" not in items(shop.recommend("bob") + shop.popular() + shop.similar_items("cup"))
    shop.set_item("pot", available=True)
    assert items(shop.recommend("bob")) == ["pot", "hat"]


def test_a_duplicate_moves_nobody_elses_list(shop):
    shop.settle()
    shop.track_changes()
    shop.rate("bob", "tea", timestamp=10)
    assert shop.take_changes() == (["bob"], [], [], False)
    shop.remove_item("hat")
    assert shop.take_changes() == (["cy"], ["hat"], ["hat"], True)


def test_search_finds_titles_by_their_words_most_rated_first(shop):
    shop.set_item("pot", "Grüne Tea Pot")
    shop.set_item("tea", "Tea, GRÜNE")
    shop.set_item("cup", "Tea cup")
    assert items(shop.search("grüne tea")) == ["tea", "pot"]


@pytest.mark.parametrize("scoring", ["rating", "sum", "affinity"])
def test_an_explanation_names_the_greatest_contributions(scoring):
    model, reference = build(EVENTS, scoring=scoring), Reference(EVENTS, scoring=scoring)
    for user in reference.users[:15]:
        rated = sorted(reference.counted[user])
        parts, _ = reference.contributions(reference.counted[user])
        for entry, whole in zip(*(model.recommend(user, explain=n) for n in (3, 20)), strict=True):
            expected = dict(zip(rated, parts[:, reference.column[entry.item]], strict=True))
            assert dict(whole.because) == pytest.approx(
                {i: p for i, p in expected.items() if p}, rel=1e-5
            )
            assert entry.because == tuple(
                sorted(whole.because, key=lambda c: (-c.score, c.item))[:3]
            )
            assert sum(part.score for part in whole.because) == pytest.approx(entry.score)


@pytest.mark.parametrize("explain", [0, 1])
def test_two_lists_share_a_fingerprint_just_when_items_order_and_reasons_agree(explain):
    events, model, found = large_stream(8, 6, 8, 200), Recommender(), set()
    for n, event in enumerate(events):
        model = apply(copy.deepcopy(model) if n % 20 == 0 else model, [event])
        lists = model.recommend_many(model.users(), 3, explain=explain)
        shapes = [
            tuple((e.item, e.reason, *items(e.because)) for e in entries) for entries in lists
        ]
        found.update(zip(shapes, lists.fingerprints.tolist(), strict=True))
    assert len(found) == len({shape for shape, _ in found}) == len({mark for _, mark in found}) > 30


def test_lists_already_returned_outlive_their_items(shop):
    lists = shop.recommend_many(["bob"])
    shop.remove_item("pot")
    shop.settle()
    shop.rate("ann", "newcomer")
    assert items(lists[0]) == ["pot", "hat"]


def test_threads_give_the_same_lists():
    events = large_stream(7, 1500, 2500, 12_000, 0.6)
    users = [f"u{n}" for n in range(1500)]
    assert list(build(events).recommend_many(users, threads=3)) == list(
        build(events).recommend_many(users)
    )


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_can_use_threads_after_its_parent_has():
    model, users = build(large_stream(2, 200, 100, 2000)), [f"u{n}" for n in range(200)]
    expected = list(model.recommend_many(users, threads=2))

    def check():
        assert list(model.recommend_many(users, threads=2)) == expected

    child = multiprocessing.get_context("fork").Process(target=check)
    child.start()
    child.join(60)
    child.kill()
    assert child.exitcode == 0


def test_a_large_batch_can_be_settled_while_python_exits():
    script = """
import atexit
from toprecs_stream import Recommender
model = Recommender()
model.warm_up()
model.rate_basket("u", range(300))
atexit.register(lambda: print(model.size().pairs))
"""
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert (printed.stdout, printed.stderr) == (f"{300 * 299 // 2}\n", "")


def test_a_snapshot_that_threads_share_is_the_same(monkeypatch):
    model = build(large_stream(2, 200, 100, 2000))
    alone = model.snapshot()
    monkeypatch.setattr(store, "_ENTRIES_TO_SHARE", 0)
    monkeypatch.setattr(store, "usable_cores", lambda: 4)
    np.testing.assert_equal(model.snapshot(), alone)


def test_one_list_follows_a_change_of_question_and_a_growing_catalogue():
    model = Recommender()
    for n in range(40):
        model.rate_basket(f"u{n}", ["shared", f"i{n}"])
        for k, options in (
            (9, {}),
            (9, {"exclude": ["i1"]}),
            (3, {"explain": 1}),
            (3, {}),
            (9, {}),
        ):
            alone = model.recommend("u0", k, **options)
            assert len(alone) == min(k, n - (n > 0 and "exclude" in options))
            assert alone == copy.copy(model).recommend_many(["u0"], k, **options)[0]


@pytest.mark.parametrize("one", [True, np.int8(1)])
def test_any_whole_number_serves_as_k(shop, one):
    user = shop.users()[0]
    assert shop.recommend(user, one) == shop.recommend(user, 1) == shop.recommend(user)[:1]


def test_a_memory_starts_afresh_for_another_question(shop):
    memory = ListMemory()
    for options in ({}, {"exclude": ["pot"]}, {"k": 1}, {}):
        assert shop.recommend_many(["bob"], memory=memory, **options)[0] == shop.recommend(
            "bob", **options
        )


def test_a_reader_never_sees_half_of_what_is_written_under_the_lock():
    model, seen, done = Recommender(), set(), threading.Event()

    def read():
        while not done.is_set():
            seen.add(model.size().ratings % 2)
            model.recommend("u0")

    reader = threading.Thread(target=read)
    reader.start()
    for n in range(300):
        with model.lock:
            model.rate(f"u{n % 7}", f"a{n}")
            model.settle()
            model.rate(f"u{n % 7}", f"b{n}")
    done.set()
    reader.join()
    assert seen == {0}


def test_a_window_keeps_the_model_level_while_visitors_and_stock_come_and_go():
    model, sizes = Recommender(window=200), []
    for time in range(4000):
        model.rate(f"u{time // 5}", f"i{time // 20 + time % 7}", timestamp=time)
        model.unrate(f"u{time // 5}", f"never{time}", timestamp=time)
        if time % 50 == 0:
            sizes.append(model.size())
    assert sizes[-1].users == 41
    assert sizes[-1].markers == 201
    assert sizes[-1].bytes < 1.2 * max(size.bytes for size in sizes[:20])


def test_a_snapshot_holds_no_trace_of_a_forgotten_user(shop):
    shop.rate("secret-person", "secret-item", timestamp=5)
    shop.forget_user("secret-person", timestamp=6)
    arrays = shop.snapshot()
    assert not any(b"secret" in array.tobytes() for array in arrays.values())
    restored = apply(Recommender.restore(arrays), [("rate", "secret-person", "tea", 5, 6)])
    assert restored.ratings("secret-person") == []


def test_a_snapshot_opens_under_other_settings_or_names_the_obstacle():
    arrays, other = build(EVENTS).snapshot(), {"similarity": "cosine", "scoring": "sum"}
    assert Recommender.restore(arrays, **other).recommend("u1") == build(EVENTS, **other).recommend(
        "u1"
    )
    with pytest.raises(ValueError, match="off the scale 0 to 3"):
        Recommender.restore(arrays, scale=(0, 3))


@pytest.mark.parametrize("name", ["sizes", "items", "kinds", "values", "times"])
@pytest.mark.parametrize("damage", ["least", "greatest", "short", "missing"])
def test_a_snapshot_that_makes_no_sense_is_refused(name, damage):
    arrays = build(EVENTS[:50]).snapshot()
    limits = np.iinfo(arrays[name].dtype)
    arrays[name][0] = limits.min if damage == "least" and limits.min else limits.max
    if damage == "short":
        arrays[name] = arrays[name][1:]
    if damage == "missing":
        del arrays[name]
    with pytest.raises(ValueError, match=r"snapshot|off the scale"):
        Recommender.restore(arrays)


def test_a_copy_is_independent(shop):
    twin = copy.deepcopy(shop)
    shop.remove_item("pot")
    assert (items(shop.recommend("bob")), items(twin.recommend("bob"))) == (["hat"], ["pot", "hat"])
