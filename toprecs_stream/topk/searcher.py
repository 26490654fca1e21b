"""The owner of the top-k layer's arrays."""

import math
from collections import deque
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from ..compiled import Array, Record
from ..ratings.catalogue import Catalogue
from ..settings import ModelSettings
from ..similarity import distribution
from ..similarity.index import SimilarityIndex
from ..storage.ranking import RANK
from ..storage.rows import new_record
from . import bound, search, sweep, two_phase
from .memory import NO_RECALL, Recall
from .profile import BANDS
from .search import SCORED, SUMMARY, Answers, Asked
from .state import ALGORITHMS, CANDIDATE, RATED, SCORINGS, SEARCH, SHALLOW, Model, Work

_ALL = np.zeros(0, bool)
_NO_THRESHOLDS = np.zeros(0)
_WISHES = 1024  # heads to deepen at once
_LISTS_PER_THREAD = 32  # fewer are not worth a thread


class Question(NamedTuple):
    k: int  # at most the number of items, as is `explain`
    scoring: str
    fill: bool = True
    explain: int = 0
    allowed: Array = _ALL


def switch_over(neighbors: int, items: int) -> float:
    """The profile size above which Naive-2 is expected to beat Naive-1 (§3.2)."""
    return math.sqrt(neighbors * items / math.log2(neighbors)) if neighbors > 1 else math.inf


class Searcher:
    def __init__(
        self, settings: ModelSettings, index: SimilarityIndex, catalogue: Catalogue
    ) -> None:
        self._settings, self._index, self._catalogue = settings, index, catalogue
        self._uses_thresholds = settings.algorithm in ("two_phase", "approximate")
        self._works: list[Work] = []  # one for each thread
        self._retired = dict.fromkeys(("listed", "looked_up", "revised"), 0)
        self._shape: tuple[int, ...] = ()
        self._asked: tuple[object, ...] = ()
        self._fitted = (-1, distribution.Fit(settings.distribution))

    def _tally(self, name: str) -> int:
        return self._retired[name] + sum(int(work.search[name]) for work in self._works)

    def entries_read(self) -> tuple[int, int]:
        """Since the start: entries read in order from lists, and similarities read one by one."""
        return self._tally("listed"), self._tally("looked_up")

    def lists_revised(self) -> int:
        return self._tally("revised")

    def thresholds(self, profile_sizes: Array) -> Array:
        """The two-phase algorithm's similarity threshold for each size of profile."""
        from .cost import best_theta  # SciPy is slow to import, and `auto` does without it

        settings, index = self._settings, self._index
        if self._fitted[0] != index.version:
            fit = distribution.fit_normalized if settings.normalize_rows else distribution.fit
            self._fitted = (index.version, fit(index, settings.distribution))
        sizes = np.minimum(profile_sizes, settings.max_ratings_per_user).tolist()
        return self._fitted[1].threshold([best_theta(size, settings.neighbors) for size in sizes])

    def _new_work(self, room: int, signatures: int) -> Work:
        neighbors = min(self._settings.neighbors, room)
        spare = bound.spare_words(signatures)
        if self._settings.scoring == "rating" or self._uses_thresholds:
            spare += max(algorithm.spare_words(room, neighbors) for algorithm in (sweep, two_phase))
        return Work(
            search=new_record(SEARCH, cap=np.inf),
            profile=np.zeros(2 * room, RATED),
            candidates=np.zeros(room, CANDIDATE),
            seen=np.zeros(room + 1, np.int32),
            excess=np.zeros(room, np.float32),
            reached=np.zeros(room + 1, np.int32),
            best=np.zeros(2 * room, RANK),
            ranks=np.zeros(2 * room, RANK),
            nearest=np.zeros(neighbors, np.int64),
            entries=np.zeros(room + BANDS, np.int64),
            shallow=np.zeros(_WISHES, SHALLOW),
            spare=np.empty(spare, np.int64),
        )

    def _prepare(self, question: Question, threads: int = 1) -> Model:
        """Fit the work areas to the model, and write the question into them."""
        index, span = self._index, self._index.span
        shelves = self._catalogue.shelves(span)
        shape = (len(index.items.array) + 1, 1 << len(shelves.starts).bit_length())
        if shape != self._shape:
            self._retired = {name: self._tally(name) for name in self._retired}
            self._works, self._shape = [], shape
        asked = (span, question.k, question.scoring, question.fill)
        if asked != self._asked or len(self._works) < threads:
            self._asked = asked
            self._works += [self._new_work(*shape) for _ in range(threads - len(self._works))]
            for work in self._works:
                self._write(work.search, question, span)
        return Model(
            index.names,
            index.items.array,
            *index.lists,
            index.trends.array,
            index.moments.array,
            index.popular,
            shelves,
            question.allowed,
        )

    def _write(self, record: Record, question: Question, span: int) -> None:
        settings = self._settings
        own_switch = switch_over(settings.neighbors, span)
        fields = {
            "scoring": SCORINGS.index(question.scoring),
            "algorithm": ALGORITHMS.index(settings.algorithm),
            "neighbors": min(settings.neighbors, max(span, 1)),
            "k": question.k,
            "span": span,
            "low": self._index.measure["low"],
            "high": self._index.measure["high"],
            "recency": settings.recency,
            "switch_over": own_switch if settings.switch_over is None else settings.switch_over,
            "category_weight": settings.category_weight,
            "normalize_rows": settings.normalize_rows,
            "catalogue_only": settings.catalogue_only,
            "incoming": self._index.measure["incoming"],
            "fill": question.fill,
        }
        for name, value in fields.items():
            record[name] = value

    def answer(
        self,
        users: Array,
        question: Question,
        threads: int = 1,
        thresholds: Array | None = None,
        recall: Recall = NO_RECALL,
    ) -> Answers:
        """The lists of these USER records. `thresholds` overrides the cost model's choice."""
        count, k = len(users), question.k
        answers = Answers(
            np.zeros(count, SUMMARY),
            np.empty((count, k), SCORED),
            np.empty((count, k, question.explain), SCORED),
        )
        if k == 0:
            return answers
        if thresholds is None:
            thresholds = (
                self.thresholds(users["ratings"]) if self._uses_thresholds else _NO_THRESHOLDS
            )
        threads = max(1, min(threads, count // _LISTS_PER_THREAD))
        model, asked = self._prepare(question, threads), Asked(users, thresholds, recall)
        if threads == 1:
            done = 0
            while done < count:
                done = search.answer(model, self._works[0], asked, answers, done, count)
                self._deepen()
            return answers
        # Short stretches, taken as threads come free, because lists differ widely in cost.
        size = max(_LISTS_PER_THREAD, count // (16 * threads))
        stretches = deque((start, min(start + size, count)) for start in range(0, count, size))

        def proceed(work: Work) -> None:
            with suppress(IndexError):
                while 2 * work.search["shallow"] <= _WISHES:
                    start, end = stretches.popleft()
                    if (done := search.answer(model, work, asked, answers, start, end)) < end:
                        stretches.append((done, end))

        with ThreadPoolExecutor(threads) as pool:
            while stretches:
                list(pool.map(proceed, self._works[:threads]))
                self._deepen()  # only now, when no search is reading the heads
        return answers

    def _deepen(self) -> None:
        for work in self._works:
            if count := work.search["shallow"]:
                work.search["shallow"] = 0
                wishes = work.shallow[:count]
                self._index.deepen(wishes["item"].copy(), wishes["depth"].copy())

    def predict(self, user: Record, item: int) -> float | None:
        model = self._prepare(Question(1, "rating"))
        rating = search.predict(model, self._works[0], user, item)
        return None if math.isnan(rating) else rating

    def similarity(self, x: int, j: int) -> float:
        model, weight = self._prepare(Question(1, "sum")), float(self._settings.category_weight)
        return search.similarity(model, self._index.measure, weight, x, j) + 0.0  # never −0.0
