"""What a deletion leaves behind: a keyed hash and a time, so that no late event undoes it."""

import hashlib
import heapq
import secrets

from ..inputs import NO_TIME

DIGEST_BYTES = 16
USER, ITEM, PAIR = 0, 1, 2


class Markers:
    """The latest deletion of each user, item, and user's rating of an item."""

    def __init__(self, expiring: bool, key: bytes | None = None) -> None:
        self.key = key or secrets.token_bytes(32)
        self.times: tuple[dict[bytes, int], ...] = ({}, {}, {})  # by USER, ITEM and PAIR
        self.latest = NO_TIME  # an event after this needs no look-up
        self._hash = hashlib.blake2b(key=self.key, digest_size=DIGEST_BYTES)
        self.expiring = expiring
        self._by_age: list[tuple[int, int, bytes]] = []

    def __len__(self) -> int:
        return sum(map(len, self.times))

    def digest(self, user: str, item: str) -> bytes:
        """Ids are never empty, so a user alone, an item alone and a pair cannot be confused."""
        state = self._hash.copy()
        state.update(f"{len(user)}:{user}{item}".encode())
        return state.digest()

    def add(self, scope: int, digest: bytes, time: int) -> None:
        if time > self.times[scope].get(digest, NO_TIME):
            self.times[scope][digest] = time
            self.latest = max(self.latest, time)
            # An item's marker also covers its catalogue fields, which never expire.
            if self.expiring and scope != ITEM:
                heapq.heappush(self._by_age, (time, scope, digest))

    def _covers(self, scope: int, user: str, item: str, time: int) -> bool:
        times = self.times[scope]
        return bool(times) and time <= times.get(self.digest(user, item), NO_TIME)

    def cover_item(self, item: str, time: int) -> bool:
        return self._covers(ITEM, "", item, time)

    def cover_rating(self, user: str, item: str, time: int) -> bool:
        return time <= self.latest and (
            self._covers(PAIR, user, item, time)
            or self._covers(USER, user, "", time)
            or self.cover_item(item, time)
        )

    def expire(self, horizon: int) -> None:
        """Drop the markers before a time. Whatever they covered has expired too."""
        while self._by_age and self._by_age[0][0] < horizon:
            time, scope, digest = heapq.heappop(self._by_age)
            if self.times[scope].get(digest) == time:
                del self.times[scope][digest]
