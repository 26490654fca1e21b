import json
import resource
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toprecs_daemon.loop import apply
from toprecs_daemon.messages import FIELDS, Decoder, Message
from toprecs_daemon.settings import load_settings
from toprecs_daemon.stream import ForgetUser, RemoveItem, SetItem, Unrate
from toprecs_stream import Recommender

NOW = 1_700_000_000
AT_NOW = np.datetime64(NOW, "s")


def decode(*values, overrides=(), topic="ratings", time_ms=NOW * 1000):
    raw = [json.dumps(v).encode() if isinstance(v, dict) else v for v in values]
    decoder = Decoder(load_settings(None, overrides, {}))
    return decoder.decode(Message(value, time_ms, topic, 2, n) for n, value in enumerate(raw))


def rows(batch):
    users, items, ratings, times, events = batch.ratings
    stated = [None if rating != rating else rating for rating in ratings]
    return list(zip(users, items, stated, times, events or [None] * len(users), strict=True))


def rating(**fields):
    return {"user": "u", "item": "i"} | fields


def test_each_form_of_rating_becomes_rows():
    batch = decode(
        {"user": 7, "item": "007", "rating": 0, "title": 5, "unknown": {"a": [1]}},
        {"type": "rating", "user": "u", "items": ["a", 2], "event": "cart"},
        rating(rating=None, timestamp=None),
    )
    assert rows(batch) == [
        ("7", "007", 0, AT_NOW, None),
        ("u", "a", None, AT_NOW, "cart"),
        ("u", "2", None, AT_NOW, "cart"),
        ("u", "i", None, AT_NOW, None),
    ]


@pytest.mark.parametrize(
    "stamp",
    [
        1365029107,
        1365029107.0,
        1365029107000,
        "1365029107",
        "2013-04-03T22:45:07",
        "2013-04-03T22:45:07Z",
        "2013-04-04 00:45:07+02:00",
    ],
)
def test_every_spelling_of_a_time_means_the_same(stamp):
    assert rows(decode(rating(timestamp=stamp)))[0][3] == np.datetime64(1365029107, "s")


def test_deletions_and_item_events_become_edits():
    batch = decode(
        {"type": "unrate", "user": "u", "item": 1},
        {"type": "forget_user", "user": "u"},
        {"type": "remove_item", "item": "i"},
        {"type": "item", "item": "i", "categories": ["Crime"], "available": False},
    )
    assert [(type(edit), *edit) for edit in batch.edits] == [
        (Unrate, "u", "1", AT_NOW),
        (ForgetUser, "u", AT_NOW),
        (RemoveItem, "i", AT_NOW),
        (SetItem, "i", None, ["Crime"], False, AT_NOW),
    ]


BAD = [
    (None, "null_value"),
    (b"", "bad_json"),
    (b'{"user": "u", "item"', "bad_json"),
    (b'{"user": "u", "item": "i"} {}', "bad_json"),
    (b'{"user": "\xff", "item": "i"}', "bad_json"),
    (b'{"user": "\\ud800", "item": "i"}', "bad_json"),
    (rating(rating=float("nan")), "bad_json"),
    (b"[]", "bad_field"),
    (b'{"user": "u", "item": "i", "rating": 1e999}', "bad_field"),
    (rating(rating="4"), "bad_field"),
    (rating(rating=True), "bad_field"),
    (rating(user=1.5), "bad_field"),
    (rating(user=""), "bad_field"),
    (rating(item="x" * 1025), "bad_field"),
    (rating(item=10**1025), "bad_field"),
    (rating(type="like"), "bad_field"),
    (rating(items=["a", None]), "bad_field"),
    (rating(items=["a"] * 10_001), "bad_field"),
    ({"type": "item", "item": "i", "categories": "Crime"}, "bad_field"),
    ({"item": "i"}, "missing_field"),
    ({"user": "u", "items": []}, "missing_field"),
    ({"type": "unrate", "user": "u"}, "missing_field"),
    (rating(rating=5.01), "off_scale"),
    (rating(rating=-1), "off_scale"),
    (rating(event="like"), "unknown_event"),
    (rating(timestamp="yesterday"), "bad_timestamp"),
    (rating(timestamp="nan"), "bad_timestamp"),
    (rating(timestamp=NOW * 10**6), "bad_timestamp"),
    (rating(timestamp=NOW + 86_401), "future_timestamp"),
    ({"type": "forget_user", "user": "u", "timestamp": "2999-01-01"}, "future_timestamp"),
    (b'{"user": "u", "item": "i", "a": ' + b"[" * 100 + b"]" * 100 + b"}", "too_deep"),
    (rating(padding="x" * 512 * 1024), "too_large"),
]


@pytest.mark.parametrize(("value", "cause"), BAD, ids=lambda value: f"{value!s:.30}")
def test_a_bad_message_becomes_a_dead_letter_and_spares_its_neighbours(value, cause):
    batch = decode(rating(item="before"), value, rating(item="after"))

    assert [(str(letter.origin), letter.cause) for letter in batch.rejected] == [
        ("ratings:2:1", cause)
    ]
    assert list(batch.ratings.items) == ["before", "after"] and not batch.edits


def test_a_message_at_each_limit_is_accepted():
    nested = b'{"user": "u", "item": "i", "b": [], "a": ' + b"[" * 99 + b"]" * 99 + b"}"
    batch = decode(
        nested,
        rating(note='\\"' + "[" * 500),
        rating(user="é" * 1024, timestamp=NOW + 86_400),
        {"user": "u", "items": list(range(10_000))},
    )
    assert not batch.rejected and len(batch) == 10_003


def test_a_record_with_no_time_of_its_own_needs_one_in_the_message():
    batch = decode(rating(), rating(timestamp=NOW), time_ms=-1)
    assert [letter.origin.offset for letter in batch.rejected] == [0]


def test_each_topic_has_its_own_field_names():
    overrides = [
        "ratings.fields={user: userId, rating: payload.stars, type: null}",
        "kafka.inputs={views: {fields: {item: page.sku}, event: view}, plain: {}}",
    ]
    theirs = {"userId": 1, "user": "no", "item": "i", "payload": {"stars": 4}, "type": "review"}

    def row(message, topic):
        return rows(decode(message, overrides=overrides, topic=topic))[0]

    assert row(theirs, "ratings") == ("1", "i", 4, AT_NOW, None)
    assert row({"user": "u", "page": {"sku": "i"}}, "views") == ("u", "i", None, AT_NOW, "view")
    assert row(rating(), "plain") == ("u", "i", None, AT_NOW, None)
    assert decode(rating(), overrides=overrides).rejected[0].cause == "missing_field"


scalars = st.one_of(
    st.sampled_from(
        ["unrate", "forget_user", "item", "remove_item", "view", "0001-01-01T00:00+23"]
    ),
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
)
anything = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3), max_leaves=4)
objects = st.dictionaries(st.sampled_from(FIELDS), anything, max_size=3).map(
    lambda fields: json.dumps(rating(**fields)).encode()
)
spliced = st.builds(
    lambda text, at, junk: text[:at] + junk + text[at + 1 :],
    objects,
    st.integers(0, 60),
    st.binary(max_size=3),
)


@settings(max_examples=settings().max_examples * 6)
@given(st.lists(objects | spliced | st.binary(), max_size=8), st.booleans())
def test_any_bytes_are_either_refused_or_accepted_by_the_engine(values, mapped):
    batch = decode(*values, overrides=["ratings.fields={user: user}"] * mapped)
    model = Recommender()

    apply(batch, model)

    assert len(batch) >= len(values)
    assert set(model.users()) <= set(batch.ratings.users)


def test_the_worst_messages_at_ten_times_the_limits_fit_a_cap_on_memory_and_time():
    program = """if True:
        import resource, psutil
        from toprecs_daemon.messages import Decoder, Message
        from toprecs_daemon.settings import load_settings
        size = 5 << 20
        decoder = Decoder(load_settings(None, [f"limits.message_size={size + 100}"], {}))
        cap = psutil.Process().memory_info().vms + (400 << 20)
        resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
        openers = b"[]" * 101
        for value in [
            b"[" * size,
            openers + b'"' + b'\\\\"' * (size // 2 - 200),
            openers + b'"a",' * (size // 4 - 200),
            b'{"user": "u", "items": [' + b"1," * (size // 2) + b"1]}",
            b'{"user": "' + b"u" * size + b'"}',
            b'{"user": ' + b"9" * size + b"}",
            b" " * (10 * size),
        ]:
            print(decoder.decode([Message(value, 0)]).rejected[0].cause)
    """
    done = subprocess.run(
        [sys.executable, "-c", program],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_CPU, (60, 60)),
        capture_output=True,
        text=True,
    )
    causes = ["too_deep", *["bad_field"] * 5, "too_large"]
    assert done.stdout.split() == causes, done.stderr
