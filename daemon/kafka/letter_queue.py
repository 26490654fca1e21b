"""Dead letters on their way to Kafka.

Every replica meets every bad message. The one that holds its partition writes the letter and
commits a mark, the offset up to which letters are kept. The others hold theirs until they see the
mark pass, so that whichever replica dies, one of the rest can still write it.
"""

import time
import zlib
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from threading import Event, Lock

from kafka import TopicPartition

from ..settings import Settings
from ..stream import DeadLetter
from ..threads import in_background
from .clients import KafkaFault
from .dead_letters import write_letter
from .membership import Membership
from .watcher import Watcher
from .writer import Writer

_AT_ONCE = 5000
_MAX_BYTES, _OVERHEAD_BYTES = 32 << 20, 500
#: Seconds for a partition's last owner to finish writing.
_HANDOVER = 1.0
#: Seconds with no sign of another writer, after which we write letters that are not ours to.
_PATIENCE, _PATIENCE_IF_PRESSED = 60.0, 3.0
_LOOK_AGAIN = 0.2


def _size(letter: DeadLetter) -> int:
    return len(letter.value or b"") + len(letter.key or b"") + _OVERHEAD_BYTES


class DeadLetterQueue:
    """Writes letters from a thread and a producer of its own, until each is known to be kept."""

    def __init__(self, watcher: Watcher, membership: Membership, settings: Settings) -> None:
        self._watcher, self._membership, self._kafka = watcher, membership, settings.kafka
        # Under other rules other messages are bad, and a mark says nothing of those.
        model, inputs = settings.model, self._kafka.inputs
        rules = model.scale, model.event_ratings, settings.ratings, settings.limits.message_size
        self._rules = f"{zlib.crc32(repr([rules, inputs, self._kafka.topics]).encode()):08x}"
        self._waiting: dict[TopicPartition, deque[DeadLetter]] = {}
        self._quiet_since: dict[TopicPartition, float] = {}
        self._bytes = 0
        self._hurried = False
        self._lock, self._arrived, self._closed = Lock(), Event(), Event()
        self._thread = in_background(self._deliver)

    @property
    def earliest(self) -> Sequence[DeadLetter]:
        """The first that is waiting from each input partition."""
        if self._thread.done():
            self._thread.result()
        with self._lock:
            return [letters[0] for letters in self._waiting.values()]

    @property
    def full(self) -> bool:
        return self._bytes > _MAX_BYTES

    def put(self, letters: Sequence[DeadLetter]) -> None:
        with self._lock:
            for letter in letters:
                partition = TopicPartition(*letter.origin[:2])
                if partition not in self._waiting:
                    self._waiting[partition] = deque()
                    self._quiet_since[partition] = time.monotonic()
                self._waiting[partition].append(letter)
                self._bytes += _size(letter)
        self._arrived.set()

    def hurry(self) -> None:
        self._hurried = True

    def close(self) -> None:
        self._closed.set()
        self._arrived.set()

    def _deliver(self) -> None:
        while self._await_letters():
            try:
                self._write_until_closed()
            except KafkaFault as error:
                self._watcher.faults.failed("dead letters", error)
                self._closed.wait(1)

    def _write_until_closed(self) -> None:
        cluster, topic = self._watcher.cluster, self._kafka.topics.dead_letters
        with ExitStack() as stack:
            writer = None
            while self._await_letters():
                self._drop_those_of_others()
                if letters := self._due():
                    writer = writer or stack.enter_context(Writer(cluster, [topic]))
                    for letter in letters:
                        write_letter(writer, topic, letter)
                    writer.flush()
                    self._mark(letters)
                if letters or not self._waiting:
                    self._watcher.faults.worked("dead letters")
                if not letters:
                    self._closed.wait(_LOOK_AGAIN)

    def _await_letters(self) -> bool:
        """Returns False once closed."""
        while not (self._waiting or self._closed.is_set()):
            self._arrived.wait()
            self._arrived.clear()
        return not self._closed.is_set()

    def _drop_those_of_others(self) -> None:
        # With no marks nothing is lost: each replica comes to write every letter.
        with suppress(KafkaFault):
            marks = self._watcher.cluster.committed(self._kafka.letters_group, self._rules)
            self._quiet_since.update(dict.fromkeys(self._drop(marks), time.monotonic()))

    def _due(self) -> list[DeadLetter]:
        now, assignment = time.monotonic(), self._membership.assignment
        patience = _PATIENCE_IF_PRESSED if self.full or self._hurried else _PATIENCE
        due: list[DeadLetter] = []
        with self._lock:
            for partition, letters in self._waiting.items():
                since = assignment.held_since(partition.partition) if assignment else None
                ours = since is not None and now - since > _HANDOVER
                if ours or now - self._quiet_since[partition] > patience:
                    due += islice(letters, _AT_ONCE)
        return due

    def _mark(self, written: Sequence[DeadLetter]) -> None:
        marks = {TopicPartition(*each.origin[:2]): each.origin.offset + 1 for each in written}
        with suppress(KafkaFault):
            self._watcher.cluster.commit(self._kafka.letters_group, marks, self._rules)
        self._drop(marks)

    def _drop(self, marks: Mapping[TopicPartition, int]) -> list[TopicPartition]:
        """Forget the letters before these offsets. Returns the partitions that had some."""
        moved = []
        with self._lock:
            for partition, letters in list(self._waiting.items()):
                count = len(letters)
                while letters and letters[0].origin.offset < marks.get(partition, 0):
                    self._bytes -= _size(letters.popleft())
                if len(letters) < count:
                    moved.append(partition)
                if not letters:
                    del self._waiting[partition]
        return moved
