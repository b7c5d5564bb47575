"""The two kinds of typed column that every format is read into."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Flags
from interplay._errors import InputError

# Past this size a float no longer holds every whole number.
EXACT_INTEGERS = 2**53
FIRST_YEAR = 1930  # Excel reads 30 to 99 as in the last century.

Kind: TypeAlias = Literal["number", "date", "time"]


class UnsupportedColumnError(InputError):
    """A column whose cells are not single values, such as lists."""

    def __init__(self, name: str, cells: str) -> None:
        super().__init__(f"Column {name!r} holds {cells}. Convert it to numbers or text.")
        self.reason = f"unsupported type: it holds {cells}"


@dataclass(frozen=True)
class Notation:
    """How text stands for ordered values. A fitted coder keeps it, to read later rows by."""

    kind: Kind = "number"  # dates and times are held as seconds
    decimal: str = "."
    unit: str = ""
    day_first: bool = True
    zone: str | None = None  # of dates: "" if they have none; None if only some do, or it was not recorded
    first_year: int | None = None  # of the hundred that two digits can stand for; None if no year had two
    proven: bool | None = False  # whether the fit knew how to read 1,234 or 01/02/2024; None: not recorded
    unusual: bool = False  # whether some cell was spelled as databases never do: 31 Jan 2024, (5), 1'234
    objects: bool = field(default=False, compare=False)  # whether pandas holds the numbers as Python objects

    def year(self, two_digits: int) -> int:
        first = self.first_year or FIRST_YEAR
        return first + (two_digits - first) % 100


PLAIN = Notation()


@dataclass(frozen=True)
class Dialect:
    """What is known of how a file writes its cells. A frame has none of it."""

    separator: str | None = None
    # As the user stated them:
    decimal: str | None = None
    day_first: bool | None = None
    # As the file's first cells show them:
    usual_decimal: str | None = None
    usual_day_first: bool | None = None


NO_DIALECT = Dialect()


class Doubt(NamedTuple):
    """Why a column cannot be read without a guess."""

    message: str  # to follow the column's name
    option: str | None = None  # which would settle it

    def error(self, name: str) -> InputError:
        return InputError(f"Column {name!r} {self.message}", option=self.option)


@dataclass(frozen=True)
class Reading:
    """How a column was read, and why."""

    notation: Notation = PLAIN
    notes: tuple[str, ...] = ()
    doubt: Doubt | None = None  # The column is refused if it is used.
    ordered: bool = False  # whether text was found to be values in this notation
    strays: tuple[str, ...] = ()  # the words among those values


@dataclass(frozen=True)
class Numbers:
    """Integers or floats, perhaps a view of the user's data. NaN is a missing cell."""

    name: str
    values: NDArray[Any]
    reading: Reading = Reading()

    def __len__(self) -> int:
        return len(self.values)

    def is_missing(self) -> Flags:
        return np.asarray(np.isnan(self.values))

    def take(self, rows: NDArray[Any] | slice) -> Self:
        return replace(self, values=self.values[rows])


@dataclass(frozen=True)
class Labels:
    """Text, as its distinct spellings and each row's place among them."""

    name: str
    levels: NDArray[np.object_]  # sorted; some may occur in no row
    index: NDArray[np.int32]  # -1 is a missing cell
    reading: Reading = Reading()
    # "text" is a frame's string type, which may hold dates; "guessed" has been through `guess_type`.
    origin: Literal["categories", "text", "guessed"] = "categories"
    dialect: Dialect = NO_DIALECT  # of the file that it came from
    declared: bool = False  # whether its type lists the levels

    def __len__(self) -> int:
        return len(self.index)

    def is_missing(self) -> Flags:
        return self.index < 0

    def take(self, rows: NDArray[Any] | slice) -> Self:
        return replace(self, index=self.index[rows])

    def without_unused(self) -> Self:
        used = np.zeros(len(self.levels) + 1, bool)
        used[self.index] = True
        if used[:-1].all():
            return self
        places = np.append(np.cumsum(used[:-1]) - 1, -1).astype(np.int32)
        return replace(self, levels=self.levels[used[:-1]], index=places[self.index])

    def without(self, gaps: Collection[str]) -> Self:
        """Make the cells that have these spellings missing."""
        if not gaps:
            return self
        is_gap = np.append(np.isin(self.levels, list(gaps)), True)
        return replace(self, index=np.where(is_gap[self.index], -1, self.index)).without_unused()

    def respelled(self, spellings: Sequence[str]) -> Self:
        """Give each level a new spelling. Those that become equal are joined."""
        levels, places = np.unique(np.array(spellings, object), return_inverse=True)
        return replace(self, levels=levels, index=np.append(places, -1).astype(np.int32)[self.index])


Column: TypeAlias = Numbers | Labels


def spell(value: Any) -> str:
    """Write a value as text that does not depend on its type: 3 and 3.0 are both ``"3"``."""
    if isinstance(value, float | np.floating) and value.is_integer() and abs(float(value)) < EXACT_INTEGERS:
        return str(int(value))
    return str(value)
