"""Keep the best few of very many tuples."""

import threading
from typing import Any

import numpy as np

from interplay._arrays import Floats, Integers


class Shortlist:
    """The `size` tuples with the highest keys. Ties go to the lower places, so threads change nothing."""

    def __init__(self, size: int, order: int) -> None:
        self.size = size
        self.bar = -np.inf  # A key below this cannot get in.
        self._keys: list[Floats] = [np.empty(0)]
        self._places: list[Integers] = [np.empty((0, order), np.int64)]
        self._unsorted = 0
        self._lock = threading.Lock()

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_lock"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def emptied(self) -> "Shortlist":
        """It keeps the bar reached so far, which spares a task the tuples that could no longer get in."""
        empty = Shortlist(self.size, self._places[0].shape[1])
        empty.bar = self.bar
        return empty

    def offer(self, keys: Floats, places: Integers) -> None:
        with self._lock:
            self._keys.append(keys)
            self._places.append(places)
            self._unsorted += len(keys)
            if self._unsorted > self.size:
                self._prune()

    def best(self) -> tuple[Floats, Integers]:
        """Keys and places, best first."""
        with self._lock:
            self._prune()
            keys, places = self._keys[0], self._places[0]
        order = np.lexsort((*places.T[::-1], -keys))
        return keys[order], places[order]

    def _prune(self) -> None:
        keys, places = np.concatenate(self._keys), np.concatenate(self._places)
        if len(keys) >= self.size:
            self.bar = float(np.partition(keys, -self.size)[-self.size])
            above, tied = np.flatnonzero(keys > self.bar), np.flatnonzero(keys == self.bar)
            kept = np.concatenate([above, tied[np.lexsort(places[tied].T[::-1])]])[: self.size]
            keys, places = keys[kept], places[kept]
        self._keys, self._places, self._unsorted = [keys], [places], 0
