"""The state folder: one daemon at a time, the last two checkpoints, private to their owner."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Self

import structlog

from toprecs_stream import Recommender

from ..errors import ToprecsError
from ..settings import Settings
from . import checkpoint
from .checkpoint import Checkpoint, Corrupt, Header, Position

log = structlog.get_logger()

_PATTERN = "checkpoint-" + "[0-9]" * 10
_PARTIAL = ".partial"


def capture(model: Recommender, settings: Settings, position: Position | None) -> Checkpoint:
    with model.lock:
        arrays, size = model.snapshot(), model.size()
    return Checkpoint(
        Header(time.time(), position, settings.model_arguments, size._asdict()), arrays
    )


def rebuild(saved: Checkpoint | None, settings: Settings) -> Recommender:
    """The model of a checkpoint's ratings under today's settings, or an empty one."""
    if saved is None:
        return Recommender(**settings.model_arguments)
    try:
        return Recommender.restore(dict(saved.arrays), **settings.model_arguments)
    except ValueError as error:
        raise ToprecsError(
            f"the checkpoint in {settings.state.dir} does not fit these settings: {error}; go back "
            "to those that `toprecs state inspect` shows, or empty the folder to start afresh"
        ) from None


def write_atomically(path: Path, saved: Checkpoint) -> None:
    """After a crash at any point, `path` is either as it was or complete."""
    partial = path.with_name(path.name + _PARTIAL)
    partial.unlink(missing_ok=True)
    try:
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            checkpoint.write(file, saved)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    with _descriptor(path.parent, os.O_RDONLY) as folder:
        os.fsync(folder)


@contextmanager
def _descriptor(path: Path, flags: int) -> Iterator[int]:
    descriptor = os.open(path, flags, 0o600)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


class StateFolder:
    """Anyone may read it. To write, hold it as a context manager."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._sound: Path | None = None  # the newest checkpoint known to be whole

    def __enter__(self) -> Self:
        self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
        # The kernel drops this lock when its holder dies, however it dies.
        self._lock = os.open(self.path / "lock", os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(self._lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            os.close(self._lock)
            raise ToprecsError(
                f"another toprecs process is using the state folder {self.path}; "
                "stop it, or give this one its own state.dir"
            ) from None
        for partial in self.path.glob(_PATTERN + _PARTIAL):
            partial.unlink()
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self._lock)

    def files(self) -> list[Path]:
        """The checkpoints, newest first."""
        return sorted(filter(Path.exists, self.path.glob(_PATTERN)), reverse=True)

    def load(self) -> Checkpoint | None:
        """The newest checkpoint that is whole, or None if there is none at all."""
        damage = None
        for path in self.files():
            try:
                saved = checkpoint.read(path)
            except FileNotFoundError:  # we hold no lock, and the daemon has just replaced it
                return self.load()
            except Corrupt as error:
                log.warning("passing over a damaged checkpoint", cause=str(error))
                damage = damage or error
            else:
                self._sound = path
                return saved
        if damage:
            raise ToprecsError(
                f"{damage}, and no older one is whole; use `toprecs state restore`, "
                "or empty the folder to rebuild from the topic"
            )
        return None

    def save(self, saved: Checkpoint) -> None:
        """Add a checkpoint, and keep beside it only the last one that was loaded or saved."""
        old = self.files()
        number = int(old[0].name.rpartition("-")[2]) + 1 if old else 1
        path = self.path / f"checkpoint-{number:010}"
        # Removed first, so that a full disk has their room and an erasure does not wait for it.
        self._remove(old if self._sound else [])
        write_atomically(path, saved)
        self._remove(old)
        self._sound = path

    def _remove(self, paths: list[Path]) -> None:
        for path in paths:
            if path != self._sound:
                path.unlink(missing_ok=True)
