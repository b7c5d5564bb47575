"""The two kinds of typed column that every format is read into."""

from dataclasses import dataclass, replace
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Flags
from interplay._errors import InputError

# Past this size a float no longer holds every whole number.
EXACT_INTEGERS = 2**53


class UnsupportedColumnError(InputError):
    """A column whose cells are not single values, such as lists."""

    def __init__(self, name: str, cells: str) -> None:
        super().__init__(f"Column {name!r} holds {cells}. Convert it to numbers or text.")
        self.reason = f"unsupported type: it holds {cells}"


@dataclass(frozen=True)
class Numbers:
    """Integers or floats, perhaps a view of the user's data. NaN is a missing cell."""

    name: str
    values: NDArray[Any]

    def __len__(self) -> int:
        return len(self.values)

    def is_missing(self) -> Flags:
        return np.asarray(np.isnan(self.values))

    def take(self, rows: Flags) -> Self:
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Labels:
    """Text, as its distinct spellings and each row's place among them."""

    name: str
    levels: NDArray[np.object_]  # sorted; some may occur in no row
    index: NDArray[np.int32]  # -1 is a missing cell

    def __len__(self) -> int:
        return len(self.index)

    def is_missing(self) -> Flags:
        return self.index < 0

    def take(self, rows: Flags) -> Self:
        return replace(self, index=self.index[rows])


Column: TypeAlias = Numbers | Labels


def spell(value: Any) -> str:
    """Write a value as text that does not depend on its type: 3 and 3.0 are both ``"3"``."""
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < EXACT_INTEGERS:
        return str(int(value))
    return str(value)
