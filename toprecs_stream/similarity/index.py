"""The owner of the intermediate layer's arrays."""

from dataclasses import replace

import numpy as np

from ..compiled import Array, kernel
from ..ratings.resolve import CHANGE, ROLES
from ..ratings.store import RatingStore
from ..settings import ModelSettings
from ..storage.rows import Queue, Records, aligned_zeros, new_record
from ..storage.table import TABLE, table_bytes
from ..threads import side_by_side, usable_cores
from ..vectors import LANES
from . import pairs, popularity, steps
from .heads import HEAD, LEVELS, Lists, Room
from .matrix import AHEAD, EXTREMES, MOMENTS, Fresh
from .measures import MEASURE, SIDE, SIMILARITIES
from .pairs import ITEM, Statistics
from .repair import BLOCK, MOVE, TURNS, Desk
from .steps import Workshop
from .update import INCREMENTS, RATED, Batch, Bench
from .upkeep import CLOCK, TOUCHED, Upkeep

# Below these sizes, threads cost more than they save.
_CHANGES_TO_SHARE, _PAIRS_TO_SHARE = 50_000, 200_000
_USUAL_CHANGES, _USUAL_USERS = 16_384, 1024  # room for so many is kept from batch to batch
_FEW_USERS = 8


@kernel
def _pair_sums(rows: Array, i: int, j: int) -> tuple[int, ...]:
    return pairs.pair_sums(rows, i, j)


def _new_batch(changes: int, users: int) -> Batch:
    groups = ROLES * users + 1
    return Batch(
        np.empty(changes, CHANGE), np.empty(groups, np.int32), np.empty(changes + groups, RATED)
    )


def _share(step: int, shops: list[Workshop], changes: Array) -> None:
    parts = len(shops)
    side_by_side(lambda part: steps.take(shops[part], changes, 0, step, part, parts), parts)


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
        self._batch = _new_batch(_USUAL_CHANGES, _USUAL_USERS)
        self._fresh = [Queue() for _ in range(self.cores)]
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
        bench = Bench(
            increments=aligned_zeros(INCREMENTS * size, np.float64),
            partners=np.zeros(size + 2, np.int32),
            fresh=Fresh(self._fresh[part].row, *np.zeros((2, size + 1), np.int32)),
        )
        longest = 9 * size // 8 + AHEAD + 2 * LANES
        partners, slots = np.zeros((2, longest), np.int32)
        desk = Desk(
            partners=partners,
            slots=slots,
            turns=np.zeros(TURNS, np.int32),
            sums=aligned_zeros(6 * BLOCK, np.int64),
            sides=aligned_zeros(4 * BLOCK, np.float64),
            values=aligned_zeros(4 * BLOCK, np.float32),
            flagged=np.zeros(BLOCK + LANES, np.int32),
            moves=np.zeros(2 * BLOCK, MOVE),
            moments=self.moments[4 * part],  # far enough apart not to share a line of the cache
            room=Room(partners, slots, np.zeros(longest, np.float32), np.zeros(LEVELS, np.int32)),
        )
        recent, recounted = self._store.recent.array, self._store.trending.row
        return Workshop(self.upkeep, recent, recounted, self._batch, bench, desk)

    def update(self, changes: Array, users: int, last: bool) -> None:
        """Apply changed ratings, which this reorders, to the statistics.

        After the `last` of a batch, bring all else up to date, and list the items in `changed`.
        """
        self.version += last
        shop, size = self._shop, len(changes)
        if size <= _USUAL_CHANGES and users <= _FEW_USERS and last:
            steps.take(shop, changes, users, steps.UPDATE | steps.REPAIR, 0, 1)
            return
        if size > _USUAL_CHANGES or users > _USUAL_USERS:
            shop = replace(shop, batch=_new_batch(size, users))
        arranging = steps.ARRANGE if last else steps.ARRANGE | steps.UNFINISHED
        if size < _CHANGES_TO_SHARE:
            steps.take(shop, changes, users, arranging | steps.UPDATE, 0, 1)
        else:
            steps.take(shop, changes, users, arranging, 0, 1)
            self._update_side_by_side(shop, changes)
        if last and self._is_wholesale():
            shops = [shop, *map(self._new_shop, range(1, self.cores))]
            steps.take(shop, changes, users, steps.BEGIN, 0, 1)
            _share(steps.RECOMPUTE, shops, changes)
            _share(steps.REBUILD, shops, changes)
            steps.take(shop, changes, users, steps.FINISH, 0, 1)
        elif last:
            steps.take(shop, changes, users, steps.REPAIR, 0, 1)

    def _update_side_by_side(self, first: Workshop, changes: Array) -> None:
        others = [replace(self._new_shop(n), batch=first.batch) for n in range(1, self.cores)]
        _share(steps.ACCUMULATE, [first, *others], changes)
        shops, arrivals = [first, *others], first.bench.fresh.arrivals
        arrivals += sum(shop.bench.fresh.arrivals for shop in others)  # so a row is sized once
        for found in shops:  # every thread reads the pairs that each has found
            runs = found.bench.fresh.pairs
            fresh = (Fresh(runs, arrivals, shop.bench.fresh.due) for shop in shops)
            _share(
                steps.LINK,
                [replace(first, bench=replace(first.bench, fresh=f)) for f in fresh],
                changes,
            )
            steps.take(found, changes, 0, steps.UNLOAD, 0, 1)

    def _is_wholesale(self) -> bool:
        """Whether so much has changed that threads gain more than building every head costs."""
        if len(self._marked) < 16 or self.cores == 1 or self._by_row:
            return False
        sizes, marked = self._rows.array["size"], self._marked.read()
        work = sizes[marked[self._states.array[marked] >= TOUCHED]].sum(dtype=np.int64)
        return work > _PAIRS_TO_SHARE and 4 * work > sizes.sum(dtype=np.int64)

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
