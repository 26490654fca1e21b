"""Members and sinks in this process, whose loops the test stands in for."""

import time
from contextlib import ExitStack

import pytest

from tests.daemon.pipeline import until
from toprecs_daemon.kafka import letter_queue
from toprecs_daemon.kafka.membership import Membership
from toprecs_daemon.kafka.sink import KafkaSink
from toprecs_daemon.kafka.watcher import Faults, Watcher
from toprecs_daemon.settings import load_settings
from toprecs_daemon.state.checkpoint import Position, TopicPosition
from toprecs_daemon.stream import DeadLetter, Origin


class Member:
    def __init__(self, pipeline, stack, name, overrides):
        settings = load_settings(pipeline.config(), [f"kafka.replica={name}", *overrides], {})
        self.working, self.offsets = True, [0, 0, 0]
        self.faults = Faults()
        watcher = Watcher(pipeline.cluster, settings, self.faults)
        stack.callback(watcher.close, 5)
        self.membership = Membership(
            watcher,
            settings,
            lambda: self.working,
            lambda: Position("", {pipeline.input: TopicPosition("", self.offsets)}),
        )
        stack.callback(self.membership.close)
        self.sink = KafkaSink(watcher, self.membership, settings)
        stack.callback(self.sink.close)

    def assigned(self):
        assignment = self.membership.assignment
        return set(assignment.since) if assignment else set()

    def publishing(self):
        self.sink.sync()
        return self.sink.partitions[0]


@pytest.fixture
def member(pipeline):
    with ExitStack() as stack:
        yield lambda name, *overrides: Member(pipeline, stack, name, overrides)


def never(condition, seconds=1.0):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        assert not condition()
        time.sleep(0.05)


def test_a_replica_that_is_behind_neither_joins_nor_publishes_to_partitions_that_it_gains(
    pipeline, member
):
    first = member("first")
    until(lambda: first.publishing() == 3)
    pipeline.send([{"user": "u", "item": "i"}])
    second = member("second")
    never(second.assigned)

    second.offsets = [1, 1, 1]
    until(lambda: second.publishing() and first.publishing() + second.publishing() == 3)
    kept = first.publishing()
    assert kept, "partitions that stay are published to throughout"
    second.working = False  # its loop has hung
    until(lambda: len(first.assigned()) == 3)
    never(lambda: first.publishing() != kept)

    first.offsets = [1, 1, 1]
    until(lambda: first.publishing() == 3)


def test_dead_letters_are_written_once_for_each_set_of_rules_even_with_no_owner(
    pipeline, member, monkeypatch
):
    monkeypatch.setattr(letter_queue, "_MAX_BYTES", 1000)
    monkeypatch.setattr(letter_queue, "_PATIENCE_IF_PRESSED", 0.5)
    pipeline.send([{"user": "u", "item": "i"}])  # so that nobody catches up and joins
    letters = [DeadLetter(Origin(pipeline.input, 0, n), 0, None, b"", "x", "") for n in range(3)]

    for overrides, total in [([], 3), ([], 3), (["ratings.scale=[0, 1]"], 6)]:
        sink = member("any", *overrides).sink
        sink.reject(letters)
        until(lambda sink=sink: not sink.unconfirmed, 30)
        assert len(pipeline.read(pipeline.letters)) == total and not sink.congested
