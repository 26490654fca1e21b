"""The ledger as plain arrays, and back. Statistics are left out, since they follow from it.

`about` is UTF-8 JSON. Entries are grouped by user: `sizes` says how many each has, `items` and
`kinds` index the lists in `about`, `values` are hundredths and `times` are epoch microseconds.
"""

from collections.abc import Mapping

import msgspec
import numpy as np

from ..compiled import Array
from ..inputs import EARLIEST, LATEST, NO_TIME, to_hundredths_many, to_id
from .entries import STATED
from .ledger import Ledger
from .markers import DIGEST_BYTES, Markers

_SCOPES = ("user", "item", "pair")


class _Listing(msgspec.Struct, omit_defaults=True):
    """Each field is the time at which it was set, and its value."""

    named: tuple[int, bool]
    title: tuple[int, str] | None = None
    categories: tuple[int, tuple[str, ...]] | None = None
    unavailable: tuple[int, bool] | None = None


class _About(msgspec.Struct):
    now: int
    marker_key: bytes
    kinds: list[str | None]
    users: list[str]
    items: list[str]
    catalogue: dict[str, _Listing]


def take(ledger: Ledger) -> dict[str, Array]:
    """The ledger must be resolved, so that nothing deleted is left in it."""
    store = ledger.store
    users, items = store.user_ids.number, store.item_ids.number
    sizes, entries = store.export()
    catalogue = {item: _Listing(**fields) for item, fields in ledger.catalogue.fields.items()}
    about = _About(
        ledger.now, ledger.markers.key, ledger.kinds, list(users), list(items), catalogue
    )
    arrays = {
        "about": np.frombuffer(msgspec.json.encode(about), np.uint8),
        "sizes": sizes,
        "items": entries.items,
        "kinds": entries.kinds,
        "values": entries.values,
        "times": entries.times,
    }
    for scope, times in zip(_SCOPES, ledger.markers.times, strict=True):
        arrays[f"{scope}_markers"] = np.frombuffer(b"".join(times), np.uint8)
        arrays[f"{scope}_marker_times"] = np.fromiter(times.values(), np.int64, len(times))
    return arrays


def _column(arrays: Mapping[str, Array], name: str, dtype: type, size: int | None = None) -> Array:
    array = arrays.get(name)
    if array is None or array.dtype != dtype or array.ndim != 1 or size not in (None, len(array)):
        raise ValueError(f"the snapshot's {name!r} is missing, or of the wrong type or length")
    return array


def _positions(arrays: Mapping[str, Array], name: str, dtype: type, size: int, limit: int) -> Array:
    array = _column(arrays, name, dtype, size)
    if size and not 0 <= array.min() <= array.max() < limit:
        raise ValueError(f"the snapshot's {name!r} points outside its list")
    return array


def restore(ledger: Ledger, arrays: Mapping[str, Array]) -> None:
    """Fill an empty ledger. Everything is checked, because kernels check no bounds."""
    try:
        about = msgspec.json.decode(_column(arrays, "about", np.uint8).tobytes(), type=_About)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(f"the snapshot's 'about' is unreadable: {error}") from None
    for ids in (about.users, about.items, about.catalogue):
        if len(set(map(to_id, ids))) != len(ids):
            raise ValueError("the snapshot lists an id twice")
    times = _column(arrays, "times", np.int64)
    sizes = _positions(arrays, "sizes", np.int32, len(about.users), len(times) + 1)
    if sizes.sum(dtype=np.int64) != len(times):
        raise ValueError("the snapshot's entries do not match its users")
    first, last = (int(times.min()), int(times.max())) if len(times) else (about.now, about.now)
    if (len(times) or about.now != NO_TIME) and not EARLIEST <= first <= last <= about.now < LATEST:
        raise ValueError("the snapshot's times are out of range")
    items = _positions(arrays, "items", np.int32, len(times), len(about.items))
    values = _column(arrays, "values", np.int32, len(times))
    kinds = _positions(arrays, "kinds", np.uint8, len(times), len(about.kinds))
    renumbered = np.full(len(about.kinds), STATED, np.uint8)
    for kind in np.flatnonzero(np.bincount(kinds)).tolist():
        if about.kinds[kind] is not None:
            renumbered[kind] = ledger.kind_number(about.kinds[kind])
    kinds = renumbered[kinds]
    stated = values[kinds == STATED]
    if len(stated):
        ends = [stated.min() / 100, stated.max() / 100]
        to_hundredths_many(ends, (round(ledger.scale[0], 2), round(ledger.scale[1], 2)))

    ledger.now = about.now
    ledger.markers = Markers(ledger.markers.expiring, about.marker_key[:64])
    for number, scope in enumerate(_SCOPES):
        deleted = _column(arrays, f"{scope}_marker_times", np.int64).tolist()
        digests = _column(
            arrays, f"{scope}_markers", np.uint8, DIGEST_BYTES * len(deleted)
        ).tobytes()
        for n, time in enumerate(deleted):
            ledger.markers.add(number, digests[n * DIGEST_BYTES : (n + 1) * DIGEST_BYTES], time)
    users = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    entries = ledger.entries(times, items, kinds, values)
    ledger.store.append_coded(about.users, users, about.items, entries)
    for item, listing in about.catalogue.items():
        fields = msgspec.structs.asdict(listing)
        ledger.describe(item, {name: field for name, field in fields.items() if field})
