import numpy as np

from toprecs_daemon import playback
from toprecs_daemon.files import RatingsFile
from toprecs_daemon.playback import Playback
from toprecs_daemon.stream import SetItem, Unrate


def test_a_backlog_comes_at_once_and_the_rest_at_its_rate_in_time_order(monkeypatch):
    clock = type("Clock", (), {"now": 100.0, "time": lambda self: self.now})()
    monkeypatch.setattr(playback, "time", clock)
    items, times = np.array(list("dbea"), object), np.array([4, 2, 5, 1], "M8[s]").astype("M8[us]")
    unrate, titled = Unrate("u", "a", np.datetime64(3, "s")), SetItem("a", "A")
    file = RatingsFile(np.full(4, "u", object), items, np.ones(4), times, edits=[unrate])
    source = Playback(file, [titled], rate=2, backlog=2)

    assert source.poll(0).edits == [titled] and source.behind
    assert list(source.poll(0).ratings.items) == ["a", "b"] and not source.behind
    assert not source.poll(0)
    clock.now += 1
    assert source.lag == 2
    batch = source.poll(0)
    assert (list(batch.ratings.items), batch.edits, batch.sent_at) == (["d"], [unrate], 100.5)
    assert not source.finished
    clock.now += 60
    assert list(source.poll(0).ratings.items) == ["e"] and source.finished
