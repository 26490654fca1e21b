"""The owner of the intermediate layer's arrays."""

import numpy as np

from ..compiled import Array, Direct, kernel
from ..ratings.store import RatingStore
from ..settings import ModelSettings
from ..storage.rows import Queue, Records, aligned_zeros, new_record
from ..storage.table import TABLE, table_bytes
from ..threads import side_by_side, usable_cores
from ..vectors import LANES
from . import pairs, popularity, steps
from .block import BLOCK, Desk
from .heads import HEAD, LEVELS, Lists, Room
from .matrix import EXTREMES, MOMENTS
from .measures import MEASURE, SIDE, SIMILARITIES
from .pairs import ITEM, Statistics
from .rewrite import MOVE
from .steps import Workshop
from .update import update_sums
from .upkeep import CLOCK, Upkeep
from .wholesale import write_matrix

_WHOLESALE_FROM = 50_000  # similarities due; for fewer, it is not worth setting up
_REPAIR_COST = 6  # of one similarity, as a multiple of its cost when two threads write them all
_TAKE = Direct(steps.take)


@kernel
def _pair_sums(rows: Array, i: int, j: int) -> tuple[int, ...]:
    return pairs.pair_sums(rows, i, j)


class SimilarityIndex:
    """Pair statistics, similarities, neighbour lists and popularity, for items by number."""

    def __init__(self, settings: ModelSettings, store: RatingStore) -> None:
        self._store = store
        self.items, self._sides, self.extremes = Records(ITEM), Records(SIDE), Records(EXTREMES)
        self._pairs, self._rows, self._heads = Records(TABLE), Records(TABLE), Records(HEAD)
        self._factors, self._lifts, self._listed_lifts = (Records(np.float32, 1) for _ in range(3))
        self._states, self._drifts = Records(np.int32), Records(np.int32)
        self._marked, self._stale, self.changed = Queue(), Queue(), Queue()
        self._clock, self.cores = new_record(CLOCK), usable_cores()
        self.row_moments, self.moments = Records(MOMENTS), np.zeros(4 * self.cores, MOMENTS)
        trend = settings.trend if settings.scoring == "affinity" else 0
        self._by_row = settings.normalize_rows
        self._is_open = self._wholesale = False  # of a batch whose last changes are yet to come
        self.measure = new_record(
            MEASURE,
            kind=SIMILARITIES.index(settings.similarity),
            low=round(settings.scale[0] * 100),
            high=round(settings.scale[1] * 100),
            shrinkage=settings.shrinkage,
            discount=settings.popularity_discount,
            trend=trend,
            lifted=settings.algorithm == "auto" and trend > 0,
            incoming=settings.algorithm in ("naive2", "hybrid"),
            logs=settings.distribution == "gamma",
            by_row=self._by_row,
        )
        self.version = self.span = 0  # `version` counts the repairs
        self._grow()

    def fit(self) -> None:
        """Make room for the store's items."""
        store = self._store
        if store.item_ids.span != self.span:
            self.span = self._clock["span"] = store.item_ids.span
            if store.names.array is not self.upkeep.names:
                self._grow()

    def _grow(self) -> None:
        names = self._store.names.array
        size = len(names)
        items = self.items.fit(size)
        popular = np.full(2 << size.bit_length(), popularity.NOBODY, np.int32)
        if items["raters"].any():
            popularity.replay_all(popular, items, names)
        self.upkeep = Upkeep(
            self._clock,
            self.measure,
            Statistics(items, self._pairs.fit(size)),
            Lists(
                self._rows.fit(size), self._heads.fit(size), self._lifts.fit(size), self._stale.row
            ),
            names,
            popular,
            self._marked.row,
            self.changed.row,
            self._sides.fit(size),
            self._states.fit(size),
            self._drifts.fit(size),
            self._factors.fit(size),
            self._listed_lifts.fit(size),
            self.extremes.fit(size),
            self.row_moments.fit(size if self._by_row else 0),
        )
        self._shop = self._new_shop(0)

    def _new_shop(self, part: int) -> Workshop:
        size = len(self.upkeep.names)
        longest = 9 * size // 8 + 4 * LANES
        partners, slots = np.zeros((2, longest), np.int32)
        desk = Desk(
            partners=partners,
            slots=slots,
            sums=aligned_zeros(6 * BLOCK, np.int64),
            sides=aligned_zeros(4 * BLOCK, np.float64),
            values=aligned_zeros(4 * BLOCK, np.float32),
            flagged=np.zeros(BLOCK + LANES, np.int32),
            moves=np.zeros(2 * BLOCK, MOVE),
            moments=self.moments[4 * part],  # far enough apart not to share a line of the cache
            room=Room(partners, slots, np.zeros(longest, np.float32), np.zeros(LEVELS, np.int32)),
        )
        recent, recounted = self._store.recent.array, self._store.trending.row
        return Workshop(self.upkeep, recent, recounted, desk)

    def update(self, changes: Array, users: int, last: bool) -> None:
        """Apply these users' changed ratings, which this may reorder.

        After the `last` of a batch, all is up to date, and `changed` lists the batch's items.
        """
        opening, self._is_open = 0 if self._is_open else steps.OPEN, not last
        self.version += last
        most = -1 if self._wholesale else _WHOLESALE_FROM
        if _TAKE.call(self._shop, changes, opening | steps.MARK | steps.REPAIR, most):
            return
        cost = _REPAIR_COST * int(self._clock["due"])
        if not self._wholesale and cost < self._rows.array["size"].sum():
            _TAKE.call(self._shop, changes, steps.REPAIR, 0)
            return
        update_sums(self._pairs.array, self.span, changes, users, self.cores)
        self._wholesale = not last
        if last:
            self._write_wholesale()
            _TAKE.call(self._shop, changes, steps.FINISH, 0)

    def _write_wholesale(self) -> None:
        shops = [self._shop, *map(self._new_shop, range(1, self.cores))]
        for running in (self.moments, self.row_moments.array, self._drifts.array):
            running[:] = 0
        self.extremes.array[:] = (-1, 1)
        write_matrix(self.upkeep, [shop.desk for shop in shops])
        side_by_side(lambda part: steps.build_heads(shops[part], part, self.cores), self.cores)

    def deepen(self, wishes: Array) -> None:
        """Each wish has an `item` and the `depth` that its head should have."""
        steps.deepen(self._shop, wishes)

    def pair_sums(self, i: int, j: int) -> tuple[int, ...]:
        """E, A, Bᵢⱼ, Bⱼᵢ, Dᵢⱼ and Dⱼᵢ of Eq. 10, with ratings in hundredths."""
        return _pair_sums(self._pairs.array, i, j)

    def pairs(self) -> int:
        return int(self._pairs.array["size"].sum())

    def bytes(self) -> int:
        tables = table_bytes(self._pairs) + table_bytes(self._rows)
        return tables + self._heads.bytes(8) + self.items.array.nbytes
