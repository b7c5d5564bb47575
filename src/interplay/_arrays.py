"""The array types that the layers pass to each other, and the cutting of work into runs that fit."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Shares: TypeAlias = NDArray[np.floating[Any]]  # float32 will do, where there are many
Integers: TypeAlias = NDArray[np.int64]
Flags: TypeAlias = NDArray[np.bool_]
# Level numbers from zero: uint8 where every column has at most 256 levels, else uint16.
Codes: TypeAlias = NDArray[np.unsignedinteger[Any]]
# Whole numbers for plain rows, floats for weighted ones.
Counts: TypeAlias = NDArray[Any]

Item = TypeVar("Item")


def in_runs(items: Iterable[Item], size: Callable[[Item], int], most: int) -> Iterator[list[Item]]:
    """Runs of items whose sizes add up to at most `most`, or of one item."""
    run: list[Item] = []
    held = 0
    for item in items:
        own = size(item)
        if run and held + own > most:
            yield run
            run, held = [], 0
        run.append(item)
        held += own
    if run:
        yield run
