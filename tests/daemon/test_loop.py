"""The loop between a scripted source and a sink in memory."""

import json
from collections import Counter
from itertools import count, pairwise
from threading import Event
from unittest.mock import Mock

import pytest
from hypothesis import given
from hypothesis import strategies as st
from structlog.testing import capture_logs

from tests.daemon.pipeline import START, entries, lists_of, model_of, random_events, table
from toprecs_daemon import loop, monitor
from toprecs_daemon.loop import Loop
from toprecs_daemon.messages import Decoder, Message
from toprecs_daemon.publisher import MAX_IN_FLIGHT
from toprecs_daemon.refresh import Allowance
from toprecs_daemon.settings import load_settings
from toprecs_daemon.stream import Batch, Sink
from toprecs_stream import Recommender

LATER = START + 10_000
NO_REFRESH = ("refresh.cpu_share=0.000001", "refresh.max_rate=1")


class Rig(Sink):
    """Both ends of a loop, which runs only while `turn` or `finish` is called."""

    lag, behind, finished, in_flight = 0, False, False, 0

    def __init__(self, *overrides):
        settings = load_settings(None, overrides, {})
        self.decoder, self.records = Decoder(settings), []
        self.loop = Loop(Recommender(**settings.model_arguments), self, self, settings)

    def poll(self, timeout):
        batch, self.batch, self.timeout = self.batch, Batch(), timeout
        if not self.finished:
            self.stop.set()
        return batch

    def send(self, feed, updates):
        self.records += [Message(u.value, 0, feed, key=u.key.encode()) for u in updates]

    def turn(self, *events):
        """One turn with these events. Returns the keys that it sent."""
        self.batch = self.decoder.decode(
            Message(json.dumps(e).encode(), 2 * 10**12) for e in events
        )
        self.stop, before = Event(), len(self.records)
        self.loop.run(self.stop)
        return [record.key.decode() for record in self.records[before:]]

    def finish(self, *events):
        self.finished = True
        sent = self.turn(*events)
        self.finished = False
        return sent

    def table(self, feed="recommendations"):
        return table(record for record in self.records if record.topic == feed)


def test_time_spent_on_events_is_charged_to_the_refresh_and_waiting_is_not(monkeypatch):
    rig, charged, clock = Rig(), [], count()
    monkeypatch.setattr(loop, "time", Mock(wraps=loop.time, monotonic=lambda: next(clock)))
    monkeypatch.setattr(Allowance, "earn", lambda _, now, serving: charged.append(serving))
    for events in ([], random_events(5), [], random_events(5, seed=1)):
        rig.turn(*events)
    assert 0 == charged[0] < charged[1] == charged[2] < charged[3]


@given(st.integers(0, 999), st.sets(st.integers(0, 150), max_size=12), st.sampled_from([None, 60]))
def test_any_batching_ends_in_the_lists_from_scratch(seed, cuts, window):
    events = random_events(150, seed, users=12, items=15)
    rig = Rig(f"ratings.window={window}", "kafka.topics.similar_items=similar")
    for start, end in pairwise([0, *sorted(cuts), 150]):
        rig.behind = start % 3 == 0
        rig.turn(*events[start:end])
    rig.behind = False
    rig.finish()

    model = model_of(events, window=window)
    assert entries(rig.table()) == lists_of(model)
    nearest = {i: [(n.item, None) for n in model.similar_items(i)] for i in model.items()}
    assert entries(rig.table("similar_items")) == nearest


def test_the_raters_list_goes_out_first_and_in_the_same_turn():
    rig = Rig()
    rig.finish(*random_events(500))
    top = rig.table()["u1"]["items"][0]["item"]

    assert rig.turn({"user": "u1", "item": top, "rating": 5, "timestamp": LATER})[0] == "u1"


def test_duplicates_publish_nothing_and_an_idle_loop_sleeps():
    rig, events = Rig(), random_events(500)
    rig.finish(*events)

    assert rig.finish(*events) == []
    assert rig.turn() == [] and rig.timeout >= 0.1 and rig.loop.status().idle


def test_a_backlog_is_read_before_anything_is_published():
    rig = Rig()
    rig.behind = True
    assert rig.turn(*random_events(500)) == [] and not rig.loop.status().ready

    rig.behind = False
    assert rig.turn() and rig.loop.status().ready


def test_a_withdrawn_item_leaves_every_list_ahead_of_the_ordinary_refresh():
    rig = Rig(*NO_REFRESH)
    rig.finish(*random_events(1500, users=200, items=100))
    listed = Counter(item for found in entries(rig.table()).values() for item, _ in found)
    item = min(listed, key=lambda item: abs(listed[item] - 40))  # on some lists, and off most

    rig.turn({"type": "item", "item": item, "available": False, "timestamp": LATER})
    for _ in range(200):  # a turn does one hurried list at the least
        rig.turn()

    assert all(entry != item for found in entries(rig.table()).values() for entry, _ in found)
    assert rig.loop.status().refresh_backlog > 0 and rig.loop.status().staleness > 0


def test_a_slow_sink_holds_back_the_background_first_and_then_everything():
    rig = Rig()
    rig.finish(*random_events(500))

    rig.in_flight = MAX_IN_FLIGHT - 1
    assert rig.turn({"user": "new", "items": ["i1", "i2", "i3"], "timestamp": LATER}) == ["new"]
    rig.in_flight = MAX_IN_FLIGHT
    assert rig.turn({"user": "newer", "item": "i1", "timestamp": LATER}) == []
    rig.in_flight = 0
    assert rig.turn()[0] == "newer"


def test_a_list_is_published_only_while_its_user_has_enough_history():
    rig = Rig("lists.min_history=2")
    first, second = ({"user": "u", "item": item, "timestamp": START} for item in "ab")

    assert rig.finish(first) == []
    assert rig.finish(second) == ["u"]
    assert rig.finish(first | {"type": "unrate"}) == ["u"] and rig.table() == {}


def test_explanations_are_published_and_kept_up_to_date():
    rig, events = Rig("lists.explain=2"), random_events(600)
    for event in events[::50]:
        rig.finish(event)
    rig.finish(*events[:590])
    rig.finish(*events[590:])

    model = model_of(events)
    for user, record in rig.table().items():
        cited = [[part["item"] for part in entry["because"]] for entry in record["items"]]
        assert cited == [[p.item for p in e.because] for e in model.recommend(user, explain=2)]
    assert any(entry["because"] for entry in rig.table()["u1"]["items"])


def test_a_user_over_the_cap_is_logged_and_counted():
    rig = Rig("ratings.max_ratings_per_user=3")
    with capture_logs() as lines:
        rig.finish({"user": "crawler", "items": list("abcde"), "timestamp": START})

    assert rig.loop.status().size.capped_users == 1
    assert [line["users"] for line in lines if line["log_level"] == "warning"] == [1]


@pytest.mark.parametrize(("rebuilding", "healthy"), [(0, False), (10**6, True)])
def test_a_turn_that_hangs_is_unhealthy_unless_it_is_a_rebuild(monkeypatch, rebuilding, healthy):
    rig = Rig()
    rig.turn()
    assert rig.loop.monitor.healthy
    rig.loop.monitor.expect_rebuild(rebuilding)

    later = monitor.time.monotonic() + 120
    monkeypatch.setattr(monitor.time, "monotonic", lambda: later)
    assert rig.loop.monitor.healthy == healthy
