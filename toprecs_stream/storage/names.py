"""Item ids as the kernels see them: for breaking ties, and for fingerprints of lists."""

import hashlib

import numpy as np

from ..compiled import Array, Record, inline, kernel, routine, u64
from .rows import ROW, record, resize, view

# The row holds the id in UTF-8, whose bytes sort as the text does. `prefix` is the first eight.
NAME = record(*ROW, ("prefix", "u8"), ("digest", "u8"))


def write_names(names: Array, items: Array, ids: list[str]) -> None:
    encoded = list(map(str.encode, ids))
    digests = b"".join([hashlib.blake2b(name, digest_size=8).digest() for name in encoded])
    names["digest"][items] = np.frombuffer(digests, ">u8")
    sizes = np.fromiter(map(len, encoded), np.int64, len(ids))
    _write(names, items, np.frombuffer(b"".join(encoded), np.uint8), sizes)


@kernel
def _write(names: Array, items: Array, text: Array, sizes: Array) -> None:
    start = 0
    for n in range(len(items)):
        name = names[items[n]]
        resize(name, sizes[n], 1)
        name.size, name.prefix = sizes[n], 0
        letters = view(name.address, name.size, np.uint8)
        for at in range(name.size):
            letters[at] = text[start + at]
            if at < 8:
                name.prefix |= u64(letters[at]) << u64(56 - 8 * at)
        start += name.size


@routine
def _spelled_before(a: Record, b: Record) -> bool:
    left, right = view(a.address, a.size, np.uint8), view(b.address, b.size, np.uint8)
    for at in range(min(a.size, b.size)):
        if left[at] != right[at]:
            return left[at] < right[at]
    return a.size < b.size


@inline
def precedes(names: Array, key: float, item: int, other_key: float, other: int) -> bool:
    """The one order of the engine: the greater key first, then the smaller id as text."""
    if key != other_key:
        return key > other_key
    a, b = names[item], names[other]
    return a.prefix < b.prefix if a.prefix != b.prefix else _spelled_before(a, b)
