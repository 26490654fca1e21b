"""A search over the few settings that matter."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from toprecs_stream import ModelSettings

from .trial import Outcome

CANDIDATES: dict[str, tuple[float, ...]] = {
    "popularity_discount": (0, 0.1, 0.25, 0.5),
    "trend": (0, 4, 8, 16),
    "recency": (1, 5, 20, 1000),
    "neighbors": (5, 10, 20, 50),
}


def tunable(settings: ModelSettings) -> list[str]:
    """The candidates' names, less those that this similarity and scoring do not read."""
    blend, affinity = settings.similarity == "blend", settings.scoring == "affinity"
    read = {"popularity_discount": blend, "trend": affinity, "recency": affinity}
    return [name for name in CANDIDATES if read.get(name, True)]


def tune(start: ModelSettings, trial: Callable[[ModelSettings], Outcome]) -> dict[str, Any]:
    """The best value of each tunable setting, found one setting after another.

    A value replaces the present one only if the gain's confidence interval is above 0. Of a dozen
    tries some always win by luck, and on a small file luck is all that a search would find.
    """
    best, outcome = start, trial(start)
    for name in tunable(start):
        others = [value for value in CANDIDATES[name] if value != getattr(best, name)]
        changes: list[dict[str, Any]] = [{name: value} for value in others]
        tried = [(settings, trial(settings)) for settings in (replace(best, **c) for c in changes)]
        better = [pair for pair in tried if (pair[1].gain_over(outcome).low or 0) > 0]
        if better:
            best, outcome = max(better, key=lambda pair: pair[1].estimate().value)
    return {name: getattr(best, name) for name in tunable(start)}
