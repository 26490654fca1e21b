"""Small reusable numbers for text ids."""

from itertools import repeat

import numpy as np

from ..compiled import Array
from ..inputs import Column, to_id


def factorize(values: Column) -> tuple[list[str], Array]:
    """The distinct ids of a column, checked and as text, and each row's position among them."""
    if not isinstance(values, list | tuple):
        array = np.asarray(values) if hasattr(values, "__array__") else np.array(list(values), "O")
        if array.dtype.kind in "iu" and array.ndim == 1 and len(array):
            distinct, codes = _factorize_integers(array)
            return list(map(str, distinct.tolist())), codes
        values = array.tolist()
    positions: dict[str, int] = {}
    try:
        code_of = {v: positions.setdefault(to_id(v), len(positions)) for v in dict.fromkeys(values)}
    except TypeError as error:
        raise ValueError(f"an id is text or an integer ({error})") from None
    return list(positions), np.fromiter(map(code_of.__getitem__, values), np.int32, len(values))


def _factorize_integers(array: Array) -> tuple[Array, Array]:
    if array.min() < 0 or array.max() > 8 * len(array):
        return np.unique(array, return_inverse=True)
    present = np.zeros(int(array.max()) + 1, bool)  # small numbers need no sort
    present[array] = True
    return np.flatnonzero(present), (np.cumsum(present, dtype=np.int32) - 1)[array]


class Ids:
    """A two-way map. The number of a released id goes to the next new one."""

    def __init__(self) -> None:
        self.number: dict[str, int] = {}
        self.text: Array = np.empty(1, object)  # by number; the last is always None
        self.span = 0  # every number is below this
        self._free: list[int] = []

    def add(self, ids: list[str]) -> Array:
        """Number these ids, which must be distinct and new."""
        numbers = [self._free.pop() for _ in range(min(len(ids), len(self._free)))]
        start, self.span = self.span, self.span + len(ids) - len(numbers)
        numbers.extend(range(start, self.span))
        self._fit()
        self.text[numbers] = np.array(ids, object)
        self.number.update(zip(ids, numbers, strict=True))
        return np.array(numbers, np.int32)

    def add_one(self, name: str) -> int:
        number = self._free.pop() if self._free else self.span
        self.span = max(self.span, number + 1)
        self._fit()
        self.text[number], self.number[name] = name, number
        return number

    def _fit(self) -> None:
        if self.span >= len(self.text):
            more = 3 * self.span // 2 + 1 - len(self.text)
            self.text = np.concatenate([self.text, np.empty(more, object)])

    def find(self, ids: list[str]) -> Array:
        """The numbers of these ids, with -1 for an unknown one."""
        return np.fromiter(map(self.number.get, ids, repeat(-1)), np.int32, len(ids))

    def release(self, number: int) -> None:
        del self.number[self.text[number]]
        self.text[number] = None
        self._free.append(number)
