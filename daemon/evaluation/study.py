"""One whole evaluation: every contender on one split, after tuning if that is wanted."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from rich.progress import Progress

from toprecs_stream import ModelSettings

from ..errors import ToprecsError, printable
from . import trial
from .contenders import Contender, Model, Popularity
from .events import Events
from .report import POPULARITY, TUNED, Report, Result
from .splits import PARTS, PROTOCOLS, Protocol, Split
from .trial import Outcome
from .tuning import tune

TUNING_LISTS = 5000  # for each of about a dozen trials


@dataclass(frozen=True)
class Study:
    events: Events
    protocol: Protocol
    k: int
    progress: Progress
    repeats: bool = False
    refresh_periods: Sequence[float] = ()
    sample: int | None = None
    seed: int = 0

    def run(self, models: Mapping[str, ModelSettings], *, tuning: bool = False) -> Report:
        """The first of `models` is the one that is tuned, and that the others are measured from."""
        split, first = self._split(self.events, "evaluate"), next(iter(models.values()))
        tuned = None
        if tuning:
            tuned = self._tune(split.past, first)
            if (best := replace(first, **tuned)) != first:
                models = {**models, TUNED: best}

        split = split.sample(self.sample, self.seed)
        makers: dict[str, Callable[[Events], Contender]] = {
            **{name: partial(Model, settings) for name, settings in models.items()},
            POPULARITY: partial(Popularity, first),
        }
        outcomes = [
            (name, timing.refresh, self._trial(name, timing, make(self.events), predict=True))
            for name, make in makers.items()
            for timing in (split, *map(split.refreshed_every, self.refresh_periods))
        ]
        baseline = outcomes[0][2]
        return Report(
            protocol=self.protocol,
            k=self.k,
            seed=self.seed,
            repeats=self.repeats,
            events=len(self.events),
            users=len(self.events.user_ids),
            items=len(self.events.item_ids),
            lists=len(baseline.users),
            results=[Result.of(*row, baseline) for row in outcomes],
            tuned=tuned,
        )

    def _split(self, events: Events, purpose: str) -> Split:
        split = PROTOCOLS[self.protocol](events, self.repeats)
        if split.targets.any():
            return split
        if len(split.hidden):
            cause = "no hidden event is both relevant and new to its user; check ratings.scale"
            cause += "" if self.repeats else ", or try --repeats"
        elif self.protocol == "holdout":
            cause = f"no user has {PARTS} distinct events; try --protocol replay"
        else:
            cause = f"there are fewer than {PARTS} distinct events; use a longer file"
        raise ToprecsError(f"nothing to {purpose}: {cause}")

    def _tune(self, past: Events, start: ModelSettings) -> dict[str, Any]:
        validation = self._split(past, "tune on in the first four fifths")
        validation = validation.sample(self.sample or TUNING_LISTS, self.seed)
        return tune(start, lambda tried: self._trial("tuning", validation, Model(tried, past)))

    def _trial(
        self, name: str, split: Split, contender: Contender, predict: bool = False
    ) -> Outcome:
        task = self.progress.add_task(printable(name), total=len(split.hidden))
        advance = partial(self.progress.advance, task)
        outcome = trial.run(split, contender, self.k, predict=predict, advance=advance)
        self.progress.remove_task(task)
        return outcome
