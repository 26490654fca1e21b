"""When to write a checkpoint, and when the model may grow no further."""

import time
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress

import structlog

from toprecs_stream import Recommender

from ..errors import ToprecsError
from ..logs import Throttle
from ..monitor import Monitor
from ..settings import Settings
from ..stream import Batch, ForgetUser
from ..threads import in_background
from . import memory
from .checkpoint import Position
from .folder import StateFolder, capture

log = structlog.get_logger()

#: The folder keeps two checkpoints, so it takes two more to be rid of a forgotten user.
_WRITES_TO_ERASE = 2
_RESUME_BELOW = 0.95
_OVERSHOOT = 1.05


class StateKeeper:
    """The loop's `Keeper`. The loop pauses to copy the ratings; a thread writes them."""

    def __init__(
        self,
        folder: StateFolder,
        model: Recommender,
        settings: Settings,
        monitor: Monitor,
        position: Callable[[], Position],
    ) -> None:
        self._folder, self._model, self._settings = folder, model, settings
        self._monitor, self._position = monitor, position
        self.budget = settings.limits.memory or memory.default_budget()
        self.full = False
        self._saved_at = time.monotonic()  # the last moment at which the folder was up to date
        self.failures = 0
        # The checkpoint before the one that was loaded may hold a user who has been forgotten.
        self._owed = 1
        self._due_at = self._saved_at + settings.state.checkpoint_interval
        self._writing: Future[None] | None = None
        self._taken_at = self._saved_at
        self._events = 0  # since the last checkpoint; in a backlog, taking one settles them
        self._memory_check = Throttle(0.1)

    @property
    def age(self) -> float:
        """Seconds since the folder was up to date. A quiet stream needs no checkpoints."""
        return time.monotonic() - self._saved_at if self._owed else 0.0

    def room(self) -> int:
        """The bytes that the next batch may take. A little past the budget, so that it is met."""
        return int(self.budget * _OVERSHOOT) - memory.resident()

    def tend(self, batch: Batch) -> None:
        if not self._owed:
            self._saved_at = time.monotonic()
        if batch:
            erases = any(isinstance(edit, ForgetUser) for edit in batch.edits)
            # A write that is under way was taken before this batch, and does not count.
            needed = (_WRITES_TO_ERASE if erases else 1) + (self._writing is not None)
            self._owed = max(self._owed, needed)
            self._events += len(batch)
        if self._writing is None and self._memory_check.due():
            self._check_memory()
        if self._writing and self._writing.done():
            try:
                self._finish()
            except ToprecsError as error:
                log.error("checkpoint failed; going on, and will try again", cause=str(error))
        if self._owed and self._writing is None and time.monotonic() >= self._due_at:
            self._begin()

    def save_now(self) -> None:
        """Write every checkpoint that is owed, and at least one. Raises if it cannot."""
        if self._writing:
            with suppress(ToprecsError):
                self._finish()
        for _ in range(max(self._owed, 1)):
            self._begin()
            self._finish()

    def _begin(self) -> None:
        size = self._monitor.status.size
        self._monitor.expect_rebuild(self._events + (size.ratings if size else 0))
        saved = capture(self._model, self._settings, self._position())
        self._taken_at, self._events = time.monotonic(), 0
        self._due_at = self._taken_at + self._settings.state.checkpoint_interval
        self._writing = in_background(lambda: self._folder.save(saved))

    def _finish(self) -> None:
        assert self._writing
        writing, self._writing = self._writing, None
        try:
            writing.result()
        except OSError as error:
            self.failures += 1
            raise ToprecsError(
                f"cannot write a checkpoint in {self._folder.path}: {error.strerror}; "
                "free some space or move state.dir (the last checkpoint is intact)"
            ) from None
        self._owed, self._saved_at = max(self._owed - 1, 0), self._taken_at

    def _check_memory(self) -> None:
        used, was_full = memory.resident(), self.full
        self.full = used >= self.budget * (_RESUME_BELOW if was_full else 1)
        if self.full and not was_full:
            log.error(
                "memory budget reached; no longer reading events. Raise the limit or "
                "limits.memory, or restart with a shorter ratings.window "
                "or a lower ratings.max_ratings_per_user",
                used=used,
                budget=self.budget,
            )
            self._due_at = 0
        elif was_full and not self.full:
            log.info("back under the memory budget; reading events again", used=used)
