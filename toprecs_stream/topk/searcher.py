"""The owner of the top-k layer's arrays."""

import math
from typing import NamedTuple

import numpy as np

from ..compiled import Array, Direct, Record
from ..ratings.catalogue import Catalogue, Shelves
from ..settings import ModelSettings
from ..similarity import distribution
from ..similarity.index import SimilarityIndex
from ..storage.ranking import RANK
from ..storage.rows import Queue, aligned_zeros, new_record
from ..threads import side_by_side
from ..vectors import LANES
from . import bound, network, search, sweep, two_phase
from .lists import OneList
from .memory import NO_RECALL, Recall
from .profile import BANDS
from .search import SCORED, SUMMARY, Answers, Job
from .state import ALGORITHMS, CANDIDATE, RATED, SCORINGS, SEARCH, SHALLOW, Model, Work
from .together import AT_ONCE

NO_FILTER = np.zeros(0, bool)
_NO_THRESHOLDS = np.zeros(0)
_NO_ITEMS = np.zeros(0, np.int64)
_WISHES = 1024  # heads to deepen at once
_LISTS_PER_THREAD = 32  # fewer are not worth a thread
# With so few items that the user lacks, or that pass a filter, a bound costs more than it saves.
# `rating` scores them one by one, which pays for half as many.
_FEW_LEFT, _FEW_PASSING = 48, 128
_SINGLES = 8  # shapes of question for which `answer_one` keeps its arrays
_ANSWER = Direct(search.answer)


class Question(NamedTuple):
    k: int  # at most the number of items, as is `explain`
    scoring: str
    fill: bool = True
    explain: int = 0
    allowed: Array = NO_FILTER


def switch_over(neighbors: int, items: int) -> float:
    """The profile size above which Naive-2 is expected to beat Naive-1 (§3.2)."""
    return math.sqrt(neighbors * items / math.log2(neighbors)) if neighbors > 1 else math.inf


def _new_answers(count: int, question: Question) -> Answers:
    shape = count, question.k
    return Answers(
        np.zeros(count, SUMMARY),
        np.empty(shape, SCORED),
        np.empty((*shape, question.explain), SCORED),
    )


def _few_passing(allowed: Array) -> Array:
    is_few = len(allowed) and np.count_nonzero(allowed) <= _FEW_PASSING
    return np.flatnonzero(allowed) if is_few else _NO_ITEMS


class Searcher:
    def __init__(
        self, settings: ModelSettings, index: SimilarityIndex, catalogue: Catalogue
    ) -> None:
        self._settings, self._index, self._catalogue = settings, index, catalogue
        self._uses_thresholds = settings.algorithm in ("two_phase", "approximate")
        self._works: list[Work] = []  # one for each thread
        self._retired = dict.fromkeys(("listed", "looked_up", "revised"), 0)
        self._shape: tuple[int, ...] = ()
        self._scratch: list[Queue] = []
        self._model: Model | None = None
        self._asked: Question | None = None  # held, since work areas have only its filter's address
        self._span, self._passing = 0, _NO_ITEMS
        self._singles: dict[object, tuple[Job, OneList]] = {}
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

    def _new_work(self, part: int) -> Work:
        room, signatures = self._shape
        neighbors = min(self._settings.neighbors, room)
        spare = bound.spare_words(signatures)
        if self._settings.scoring == "rating" or self._uses_thresholds:
            spare += max(algorithm.spare_words(room, neighbors) for algorithm in (sweep, two_phase))
        if part == len(self._scratch):
            self._scratch.append(Queue())
        return Work(
            search=self._new_search(),
            profile=np.zeros(2 * room, RATED),
            candidates=np.zeros(room, CANDIDATE),
            seen=np.zeros(room + 1, np.int32),
            excess=aligned_zeros(room + sweep.TILE, np.float32),
            reached=np.zeros(room + 1, np.int32),
            best=np.zeros(2 * room, RANK),
            ranks=np.zeros(2 * room, RANK),
            nearest=np.zeros(neighbors, np.int64),
            entries=np.zeros(room + BANDS, np.int64),
            shallow=np.zeros(_WISHES, SHALLOW),
            lanes=aligned_zeros(LANES, np.int32),
            terms=aligned_zeros(AT_ONCE * LANES, np.float32),
            greatest=aligned_zeros(network.words(neighbors), np.int32),
            spare=aligned_zeros(spare, np.int64),
            scratch=self._scratch[part].row,
        )

    def _prepare(self, question: Question, threads: int = 1) -> Model:
        """Fit the work areas to the model, and write the question into them."""
        index, model = self._index, self._model
        shelves = self._catalogue.shelves(index.span)
        if (
            model is None
            or model.names is not index.upkeep.names
            or model.shelves is not shelves
            or threads > len(self._works)
        ):
            model = self._refit(shelves, threads)
        if question is not self._asked or index.span != self._span:
            self._asked, self._span = question, index.span
            self._passing = _few_passing(question.allowed)
            for work in self._works:
                self._write(work.search, question, index.span)
        return model

    def _refit(self, shelves: Shelves, threads: int) -> Model:
        upkeep = self._index.upkeep
        shape = (len(upkeep.names) + 1, 1 << len(shelves.starts).bit_length())
        if shape != self._shape:
            self._retired = {name: self._tally(name) for name in self._retired}
            self._works, self._shape = [], shape
        self._works += map(self._new_work, range(len(self._works), threads))
        self._asked, self._singles = None, {}
        self._model = Model(
            upkeep.names,
            upkeep.statistics.items,
            upkeep.sides,
            upkeep.lists.rows,
            upkeep.lists.heads,
            upkeep.lists.lifts,
            upkeep.factors,
            upkeep.extremes,
            upkeep.popular,
            shelves,
        )
        return self._model

    def _write(self, record: Record, question: Question, span: int) -> None:
        settings = self._settings
        own_switch = switch_over(settings.neighbors, span)
        record["scoring"], record["k"] = SCORINGS.index(question.scoring), question.k
        record["fill"], record["span"] = question.fill, span
        record["neighbors"] = min(settings.neighbors, max(span, 1))
        record["switch_over"] = own_switch if settings.switch_over is None else settings.switch_over
        record["few"] = _FEW_LEFT // 2 if question.scoring == "rating" else _FEW_LEFT
        record["allowed"] = question.allowed.ctypes.data if len(question.allowed) else 0
        record["passing"] = self._passing.ctypes.data if len(self._passing) else 0
        record["passing_count"] = len(self._passing)

    def _new_search(self) -> Record:
        settings, measure = self._settings, self._index.measure
        return new_record(
            SEARCH,
            algorithm=ALGORITHMS.index(settings.algorithm),
            low=measure["low"],
            high=measure["high"],
            recency=settings.recency,
            category_weight=settings.category_weight,
            normalize_rows=settings.normalize_rows,
            catalogue_only=settings.catalogue_only,
            incoming=measure["incoming"],
            symmetric=settings.similarity != "blend",
            steep=settings.similarity != "pearson" and not settings.category_weight,
            cap=np.inf,
        )

    def answer(
        self,
        users: Array,
        numbers: Array,
        question: Question,
        threads: int = 1,
        thresholds: Array | None = None,
        recall: Recall = NO_RECALL,
    ) -> Answers:
        """The lists of the USER records with these numbers. `thresholds` overrides Eq. 4."""
        count, answers = len(numbers), _new_answers(len(numbers), question)
        if count == 0 or question.k == 0:
            return answers
        if thresholds is None:
            thresholds = (
                self.thresholds(users["ratings"][numbers])
                if self._uses_thresholds
                else _NO_THRESHOLDS
            )
        threads = max(1, min(threads, count // _LISTS_PER_THREAD))
        model, flat = self._prepare(question, threads), [array.ravel() for array in answers]
        taken = np.zeros(1, np.int64)
        jobs = [
            Job(model, work, recall, users, numbers, thresholds, taken, *flat)
            for work in self._works[:threads]
        ]
        while taken[0] < count:
            side_by_side(lambda part: search.answer(jobs[part], 0), threads)
            self._deepen()  # only now, when no search is reading the heads
        return answers

    def answer_one(self, users: Array, number: int, question: Question) -> OneList:
        """As `answer`, in arrays that the next call writes over."""
        if self._uses_thresholds or question.k == 0:
            return OneList(self.answer(users, np.array([number], np.int32), question))
        model, key = self._prepare(question), (id(users), question.k, question.explain)
        job, one_list = self._singles.get(key) or self._new_single(model, users, question, key)
        if _ANSWER.call(job, number):
            self._deepen()
        return one_list

    def _new_single(
        self, model: Model, users: Array, question: Question, key: object
    ) -> tuple[Job, OneList]:
        outgrown = any(1 < len(job.users) < len(users) for job, _ in self._singles.values())
        if outgrown or len(self._singles) == _SINGLES:
            self._singles.clear()
        answers, no_numbers = _new_answers(1, question), np.zeros(0, np.int32)
        asked = users, no_numbers, _NO_THRESHOLDS, np.zeros(0, np.int64)
        job = Job(model, self._works[0], NO_RECALL, *asked, *(array.ravel() for array in answers))
        self._singles[key] = job, OneList(answers)
        return self._singles[key]

    def _deepen(self) -> None:
        for work in self._works:
            if count := work.search["shallow"]:
                work.search["shallow"] = 0
                self._index.deepen(work.shallow[:count])

    def predict(self, user: Record, item: int) -> float | None:
        model = self._prepare(Question(1, "rating"))
        rating = search.predict(model, self._works[0], user, item)
        return None if math.isnan(rating) else rating

    def similarity(self, x: int, j: int) -> float:
        model, weight = self._prepare(Question(1, "sum")), float(self._settings.category_weight)
        return search.similarity(model, self._index.measure, weight, x, j) + 0.0  # never −0.0
