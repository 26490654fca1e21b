"""The owner of the intermediate layer's arrays."""

import numpy as np

from ..compiled import Array, kernel
from ..ratings.resolve import CHANGE, ROLES
from ..settings import ModelSettings
from ..storage.names import NAME
from ..storage.ranking import RANK
from ..storage.rows import Queue, Records, new_record
from ..storage.table import TABLE, table_bytes
from . import heads, pairs, popularity
from .heads import HEAD, Lists, Room
from .matrix import MOMENTS, link
from .measures import MEASURE, SIMILARITIES
from .pairs import GROUP, ITEM, NARROW, RATED, Batch, Bench, Statistics
from .repair import BLOCK, FIELDS, Upkeep, repair
from .trend import TREND, follow


@kernel
def _pair_sums(rows: Array, i: int, j: int) -> tuple[int, ...]:
    return pairs.pair_sums(rows, i, j)


class SimilarityIndex:
    """Pair statistics, similarities, neighbour lists and popularity, for items by number."""

    def __init__(self, settings: ModelSettings) -> None:
        self.items, self.moments, self.trends = Records(ITEM), Records(MOMENTS), Records(TREND, 1)
        self._lifts, self._arrivals = Records(np.float32, 1), Records(np.int32)
        self._pairs, self._rows, self._heads = Records(TABLE), Records(TABLE), Records(HEAD)
        self._touched, self._stale, self._fresh = Queue(), Queue(), Queue()
        self._whole_lists = settings.algorithm in ("naive2", "hybrid")
        trend = settings.trend if settings.scoring == "affinity" else 0
        self.measure = new_record(
            MEASURE,
            kind=SIMILARITIES.index(settings.similarity),
            low=round(settings.scale[0] * 100),
            high=round(settings.scale[1] * 100),
            shrinkage=settings.shrinkage,
            discount=settings.popularity_discount,
            trend=trend,
            lifted=settings.algorithm == "auto",
            incoming=self._whole_lists,
            logs=settings.distribution == "gamma",
        )
        self._block = np.zeros(FIELDS * BLOCK), np.zeros(2 * BLOCK, np.int64)
        self.version = 0  # counts the repairs
        self.span = self._room_for = -1
        self.fit(0, np.zeros(0, NAME))

    def fit(self, span: int, names: Array) -> None:
        """Make room for item numbers below `span`."""
        if span == self.span:
            return
        self.span, self.names = span, names
        items, rows = self.items.fit(span), self._rows.fit(span)
        self.statistics = Statistics(
            items,
            self._pairs.fit(span),
            self._fresh.row,
            self._arrivals.fit(span),
            self._touched.row,
        )
        self.lists = Lists(rows, self._heads.fit(span), self._lifts.fit(span))
        self.trends.fit(span)
        self.moments.fit(span)
        if span > self._room_for:
            size = self._room_for = max(16, 1 << span.bit_length())
            self._bench = Bench(
                np.zeros(NARROW * size, np.int64),
                np.zeros(size, bool),
                np.zeros(size, np.int32),
                np.zeros(size + 1, np.int32),
                np.zeros(2 * size + 1, RANK),
            )
            self.popular = np.full(2 * size, popularity.NOBODY, np.int32)
            rated = np.flatnonzero(items["raters"]).astype(np.int32)
            if len(rated):
                popularity.replay(self.popular, items, names, rated)
        # The kernels take the number of items from the length of `pending`.
        self._bench_now = self._bench._replace(pending=self._bench.pending[:span])
        self._room = Room(names, self._bench.ranks, np.zeros(heads.LEVELS, np.int32))

    def update(self, changes: Array, users: int) -> None:
        """Apply changed ratings to the statistics. Similarities lag until `repair`."""
        size = len(changes)
        groups = np.zeros(ROLES * users, GROUP)
        batch = Batch(changes, np.empty(size, CHANGE), groups, np.empty(size, RATED))
        pairs.update(self.statistics, self.names, self._bench_now, batch)
        if self._fresh:
            link(self.lists.rows, self._fresh.take(), self._arrivals.array, self.span)

    def follow_trends(self, recent: Array, recounted: Queue) -> Array:
        """Call between `update` and `repair`. Returns the items whose trend factor changed."""
        items, trends = recounted.take(), self.trends.array
        moved = follow(self.statistics, trends, self.lists.lifts, recent, self.measure, items)
        return items[:moved]

    def upkeep(self) -> Upkeep:
        self.version += 1
        epoch = self.version & 0xFFFF
        return Upkeep(
            self.moments.array,
            self.trends.array,
            self._stale.row,
            self.measure,
            *self._block,
            epoch,
        )

    def repair(self) -> Array:
        """Bring everything up to date with the statistics. Returns the items that had changed."""
        touched = self._touched.take()
        if len(touched):
            repair(self.statistics, self.lists, self.upkeep(), touched, self.span)
            popularity.replay(self.popular, self.items.array, self.names, touched)
            self.rebuild_stale_heads()
        return touched

    def rebuild_stale_heads(self) -> None:
        if self._stale:
            stale = self._stale.take()
            depth = heads.WHOLE if self._whole_lists else heads.FIRST_DEPTH
            self.deepen(stale, np.full(len(stale), depth, np.int32))

    def deepen(self, owners: Array, depths: Array) -> None:
        heads.rebuild(self.lists, self._room, owners, depths, self._whole_lists)

    def pair_sums(self, i: int, j: int) -> tuple[int, ...]:
        """E, A, Bᵢⱼ, Bⱼᵢ, Dᵢⱼ and Dⱼᵢ of Eq. 10, with ratings in hundredths."""
        return _pair_sums(self._pairs.array, i, j)

    def pairs(self) -> int:
        return int(self._pairs.array["size"].sum())

    def bytes(self) -> int:
        tables = table_bytes(self._pairs) + table_bytes(self._rows)
        return tables + self._heads.bytes(8) + self.items.array.nbytes + self.moments.array.nbytes
