"""The model's settings, checked once."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Literal, get_args

from .inputs import to_hundredths

Similarity = Literal["pearson", "cosine", "jaccard", "blend"]
Scoring = Literal["rating", "sum", "affinity"]
Algorithm = Literal["auto", "naive1", "naive2", "hybrid", "two_phase", "approximate"]
Distribution = Literal["gaussian", "uniform", "gamma"]

MAX_RATING = 1000  # 100M squares of this, in hundredths, fit in 64 bits
MAX_NEIGHBORS = 10_000
MAX_EVENT_KINDS = 60
PLAIN_EVENT = "plain"  # an event with no rating and no kind
_DEFAULT_EVENTS = {"view": 0.5, "cart": 0.75, "purchase": 1.0}  # as shares of the scale


@dataclass(frozen=True)
class ModelSettings:
    """The arguments of `Recommender`. docs/model.md gives the formulas."""

    similarity: Similarity = "blend"
    scoring: Scoring = "affinity"
    neighbors: int = 20
    scale: tuple[float, float] = (0, 5)
    shrinkage: float = 10.0  # how many raters' worth of doubt `blend` and the trend begin with
    popularity_discount: float = 0.1
    recency: float = 5.0  # a rating with so many later ones counts half
    trend: float = 8.0
    trend_window: float = 7 * 86_400.0  # seconds
    algorithm: Algorithm = "auto"
    distribution: Distribution = "gaussian"
    switch_over: int | None = None  # the largest profile that `hybrid` gives to Naive-1
    normalize_rows: bool = False
    category_weight: float = 0.0
    events: Mapping[str, float] | None = None  # the rating that each kind of event is worth
    repeatable: tuple[str, ...] = ()  # kinds of event that leave their item recommendable
    window: float | None = None  # seconds
    max_ratings_per_user: int = 10_000
    catalogue_only: bool = False

    def __post_init__(self) -> None:
        self._one_of("similarity", Similarity)
        self._one_of("scoring", Scoring)
        self._one_of("algorithm", Algorithm)
        self._one_of("distribution", Distribution)
        self._between("neighbors", 1, MAX_NEIGHBORS, Integral)
        self._between("shrinkage", 0, 1e6)
        self._between("popularity_discount", 0, 1)
        self._between("recency", 0.01, 1e9)
        self._between("trend", 0, 1000)
        self._between("trend_window", 1e-6, 1e11)
        self._between("category_weight", 0, 1)
        self._between("max_ratings_per_user", 1, 2**31 - 1, Integral)
        if self.switch_over is not None:
            self._between("switch_over", 0, math.inf, Integral)
        if self.window is not None:
            self._between("window", 1e-6, 1e11)
        self._check_scale()
        self._check_events()

    def _one_of(self, name: str, choices: Any) -> None:
        if getattr(self, name) not in get_args(choices):
            known = ", ".join(get_args(choices))
            raise ValueError(f"{name} is {getattr(self, name)!r}; it must be one of {known}")

    def _between(self, name: str, low: float, high: float, kind: Any = Real) -> None:
        value = getattr(self, name)
        if isinstance(value, bool) or not isinstance(value, kind) or not low <= value <= high:
            what = "a whole number" if kind is Integral else "a number"
            raise ValueError(f"{name} is {value!r}; it must be {what} from {low:g} to {high:g}")

    def _check_scale(self) -> None:
        try:
            low, high = map(float, self.scale)
        except (TypeError, ValueError):
            low = high = math.nan
        if not (-MAX_RATING <= low < high <= MAX_RATING and round(low * 100) < round(high * 100)):
            raise ValueError(
                f"scale is {self.scale!r}; it must be the lowest rating and then a higher one, "
                f"both within ±{MAX_RATING}"
            )
        object.__setattr__(self, "scale", (low, high))

    def _check_events(self) -> None:
        if len(self.event_ratings) > MAX_EVENT_KINDS or PLAIN_EVENT in self.event_ratings:
            raise ValueError(
                f"events may name up to {MAX_EVENT_KINDS} kinds, but not {PLAIN_EVENT!r}"
            )
        for kind, rating in self.event_ratings.items():
            try:
                to_hundredths(rating, self.scale)
            except ValueError as error:
                raise ValueError(f"events gives {kind!r} a wrong worth: {error}") from None
        object.__setattr__(self, "repeatable", tuple(self.repeatable))
        known = [*self.event_ratings, PLAIN_EVENT]
        for kind in self.repeatable:
            if kind not in known:
                raise ValueError(f"repeatable names {kind!r}; the kinds are {', '.join(known)}")

    @cached_property
    def event_ratings(self) -> dict[str, float]:
        if self.events is not None:
            return dict(self.events)
        low, high = self.scale
        return {
            kind: min(low + part * (high - low), high) for kind, part in _DEFAULT_EVENTS.items()
        }
