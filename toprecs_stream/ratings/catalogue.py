"""What item events say of each item: its title, its categories and whether it is available."""

from typing import Any

import numpy as np

from ..bundles import Bundle
from ..compiled import Array, inline
from ..storage.rows import Records, record

# Items with the same categories share a signature. Signature 0 has none.
LISTING = record(("signature", "i4"), ("unavailable", "?"), ("named", "?"))
Fields = dict[str, tuple[int, Any]]  # by name: the time at which it was set, and its value


class Shelves(Bundle):
    listings: Array  # LISTING, by item
    starts: Array  # where each signature begins in `categories`, and one more
    categories: Array  # numbers, ascending within a signature


@inline
def category_jaccard(shelves: Shelves, one: int, other: int) -> float:
    """The Jaccard index of two signatures."""
    a, a_end = shelves.starts[one], shelves.starts[one + 1]
    b, b_end = shelves.starts[other], shelves.starts[other + 1]
    sizes, shared = a_end - a + b_end - b, 0
    while a < a_end and b < b_end:
        left, right = shelves.categories[a], shelves.categories[b]
        shared += left == right
        a += left <= right
        b += right <= left
    return shared / (sizes - shared) if shared else 0.0


class Catalogue:
    """Each field holds its latest value. At equal times "unavailable" wins, or the later text."""

    def __init__(self) -> None:
        self.fields: dict[str, Fields] = {}
        self.listings = Records(LISTING)
        self._category_numbers: dict[str, int] = {}
        self._signatures: dict[tuple[str, ...], int] = {(): 0}
        self._starts, self._categories = Records(np.int32), Records(np.int32)
        self._starts.fit(2)
        self._folded_titles: dict[str, str] = {}
        self._shelves: Shelves | None = None
        self._masks: dict[str, Array] = {}

    def get(self, item: str, field: str, default: Any = None) -> Any:
        return self.fields.get(item, {}).get(field, (0, default))[1]

    def titled(self, text: str) -> list[str]:
        """The items whose title holds every word of the text, in any letter case."""
        found = list(self._folded_titles.items())
        for word in set(text.casefold().split()):
            found = [entry for entry in found if word in entry[1]]
        return [item for item, _ in found]

    def update(self, item: str, number: int, carried: Fields) -> bool:
        """Merge in an item event. Returns whether that can change any list."""
        fields = self.fields.setdefault(item, {})
        for name, stamped in carried.items():
            fields[name] = max(stamped, fields.get(name, stamped))
        return self._shelve(item, number)

    def remove(self, item: str, number: int, until: int) -> bool:
        """Delete the fields set up to a time. Returns whether that can change any list."""
        kept = {
            name: field for name, field in self.fields.pop(item, {}).items() if field[0] > until
        }
        if kept:
            self.fields[item] = kept
        return self._shelve(item, number)

    def _shelve(self, item: str, number: int) -> bool:
        self._shelves = None
        self._folded_titles.pop(item, None)
        if title := self.get(item, "title"):
            self._folded_titles[item] = title.casefold()
        signature = self._signature(self.get(item, "categories", ()))
        listing = (signature, self.get(item, "unavailable", False), item in self.fields)
        listings = self.listings.fit(number + 1)
        if listings[number].item() == listing:
            return False
        listings[number] = listing
        self._masks.clear()
        return True

    def _signature(self, categories: tuple[str, ...]) -> int:
        if categories not in self._signatures:
            known = self._category_numbers
            numbers = sorted(known.setdefault(name, len(known)) for name in categories)
            signature = self._signatures[categories] = len(self._signatures)
            starts = self._starts.fit(signature + 2)
            start, end = starts[signature], starts[signature] + len(numbers)
            starts[signature + 1] = end
            self._categories.fit(end)[start:end] = numbers
        return self._signatures[categories]

    def shelves(self, span: int) -> Shelves:
        if self._shelves is None or len(self._shelves.listings) < span:
            starts = self._starts.array[: len(self._signatures) + 1]
            self._shelves = Shelves(self.listings.fit(span), starts, self._categories.array)
        return self._shelves

    def in_category(self, category: str, span: int) -> Array:
        """A mask over item numbers. The caller must not write to it."""
        if category not in self._category_numbers:
            return np.zeros(span, bool)
        if len(self._masks.get(category, ())) != span:
            wanted = np.array([category in signature for signature in self._signatures])
            self._masks[category] = wanted[self.listings.fit(span)["signature"][:span]]
        return self._masks[category]
