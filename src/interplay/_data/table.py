"""A table after encoding: all that the later layers know of the user's columns."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property, partial
from typing import Any, NamedTuple, Protocol, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Codes, Flags, Floats, Integers
from interplay._data.coders import Coder, code_type, coder_from_dict, coder_to_dict, encode_later
from interplay._errors import InputError
from interplay._io.tables import RawTable

Item = TypeVar("Item")

ALL_ROWS = slice(None)
NO_CALL = 3  # in place of a number of copies


class ByRows(Protocol):
    """Something for each row, read by slices: an array, or one that waits in a temporary file."""

    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> NDArray[Any]: ...


def spans_of(rows: int, size: int = 1 << 18) -> list[slice]:
    return [slice(start, min(start + size, rows)) for start in range(0, rows, size)]


def extremes(values: ByRows) -> tuple[float, float]:
    ends = [(part.min(), part.max()) for part in map(values.__getitem__, spans_of(len(values)))]
    return float(np.min(ends)), float(np.max(ends))


class Lazy(Sequence[Item]):
    """Makes each item when it is first asked for, so that a wide table never pays for all."""

    def __init__(self, make: Callable[[int], Item], count: int) -> None:
        self._make, self._places = make, range(count)
        self._made: dict[int, Item] = {}

    def __len__(self) -> int:
        return len(self._places)

    def __iter__(self) -> Iterator[Item]:
        return map(self.__getitem__, self._places)

    def __getitem__(self, index: Any) -> Any:
        place = self._places[index]
        if place not in self._made:
            self._made[place] = self._make(place)
        return self._made[place]


class Notice(NamedTuple):
    """A row of ``result.warnings``."""

    kind: str
    columns: tuple[str, ...]
    message: str


class Loci(NamedTuple):
    """What a fileset says of its SNPs and people, beside the calls."""

    chromosomes: NDArray[np.object_]  # as the .bim spells them
    contigs: NDArray[np.object_]  # in one spelling, such as "7", "X" and "XY"
    positions: Integers  # base pairs
    alleles: NDArray[np.object_]  # (SNPs, 2): the minor one, and the other
    frequencies: Floats  # of the minor allele
    copies: NDArray[np.uint8]  # (SNPs, 4): of the minor allele for each code, or `NO_CALL`
    is_male: Flags
    components: int | None  # how many to allow for; None: as needed
    kinship: Floats | bool | None  # a matrix, or whether to compute one; None: as needed


class FineBins(NamedTuple):
    """A numeric column in up to about a thousand bins, which nest in its levels. None is empty."""

    codes: ByRows  # the bins, then the special levels and the missing one, in the coder's order
    values: Floats  # each bin's weighted mean: finite, and strictly ascending
    weights: Floats  # of the rows of each code
    parents: Integers  # each code's level in the column's own codes


@dataclass(frozen=True, eq=False)
class Schema:
    """Columns and their fitted coders. One that was set aside has no coder, and one level."""

    names: Sequence[str]
    coders: Sequence[Coder | None]
    levels: Integers
    has_missing: Flags  # the missing level is then the last
    types: Sequence[str]  # "nominal" or "numeric"

    @classmethod
    def of(cls, names: Sequence[str], coders: Sequence[Coder | None]) -> Self:
        """Makes every lazy coder, so the schema holds nothing of the rows."""
        return cls(
            tuple(names),
            tuple(coders),
            np.array([coder.levels if coder else 1 for coder in coders], np.int64),
            np.array([bool(coder and coder.has_missing) for coder in coders], np.bool_),
            tuple(coder.type if coder else "nominal" for coder in coders),
        )

    @property
    def usable(self) -> Integers:
        return np.flatnonzero(self.levels > 1)

    @cached_property
    def positions(self) -> dict[str, int]:
        return {name: position for position, name in enumerate(self.names)}

    @cached_property
    def name_rank(self) -> Integers:
        """Ties go by name, so that the order of columns decides nothing."""
        return np.argsort(np.argsort(np.array(self.names, object)))

    def labels(self, column: int) -> list[str]:
        coder = self.coders[column]
        return coder.labels() if coder else ["any"]

    def position(self, name: object, option: str = "an option") -> int:
        """A column is given by its name, or by its position."""
        if str(name) in self.positions:
            return self.positions[str(name)]
        if isinstance(name, int | np.integer) and 0 <= name < len(self.names):
            return int(name)
        shown = ", ".join(map(repr, self.names[:8])) + (", ..." if len(self.names) > 8 else "")
        raise InputError(f"There is no column {name!r}, given for {option}. Choose among {shown}.")

    def encode(self, raw: RawTable, positions: Sequence[int]) -> Codes:
        """Codes (columns, rows) of later rows, which are `UNSEEN` where the fit never met the value."""
        codes = np.zeros((len(self.names), raw.rows), np.uint16)
        for line, coder, position in zip(codes, self.coders, positions, strict=True):
            if coder:
                line[:] = encode_later(coder, raw, position)
        return codes

    def to_state(self) -> dict[str, Any]:
        return {
            "names": list(self.names),
            "coders": [coder and coder_to_dict(coder) for coder in self.coders],
        }

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        return cls.of(state["names"], [coder and coder_from_dict(coder) for coder in state["coders"]])


@dataclass(frozen=True, eq=False)
class Table:
    """The codes of the rows that count, with the columns in the input's order. Every level occurs."""

    schema: Schema
    stored: Codes | Sequence[ByRows]  # (columns, rows) in memory, or each column in a temporary file
    spans: list[slice]  # the batches of rows; in memory there is one
    fine_bins: Sequence[FineBins | None]
    binned: Flags  # whether some level holds several numbers
    readings: Sequence[str]
    drop_missing: bool = False
    skipped: Sequence[tuple[str, str]] = ()  # name, reason
    notices: Sequence[Notice] = ()
    loci: Loci | None = None

    @property
    def rows(self) -> int:
        return int(self.spans[-1].stop)

    @cached_property
    def dropped(self) -> Flags:
        """The columns whose last level is the missing one, and leaves a row out of their terms."""
        return self.schema.has_missing & self.drop_missing

    def codes(self, span: slice = ALL_ROWS) -> Codes:
        """(columns, rows), C-contiguous."""
        rows = len(range(self.rows)[span])
        if isinstance(self.stored, np.ndarray):
            return self.stored if rows == self.rows else np.ascontiguousarray(self.stored[:, span])
        codes = np.empty((len(self.stored), rows), code_type(self.schema.levels.max()))
        for line, column in zip(codes, self.stored, strict=True):
            line[:] = column[span]
        return codes

    def column(self, at: int, span: slice = ALL_ROWS) -> Codes:
        return self.stored[at][span]

    def fine(self, at: int) -> FineBins | None:
        """None for a nominal column."""
        return self.fine_bins[at]

    def reading(self, at: int) -> str:
        """How a column was read, and why."""
        return self.readings[at]

    def position(self, name: object) -> int:
        """Find a column that the user names, or say what became of it."""
        name = str(name)
        if name in self.schema.positions:
            return self.schema.positions[name]
        if reason := dict(self.skipped).get(name):
            raise InputError(f"Column {name!r} was set aside ({reason}). Choose one that was analyzed.")
        close = get_close_matches(name, self.schema.names, n=1)
        hint = f"Did you mean {close[0]!r}?" if close else "Choose one from the result's columns."
        raise InputError(f"No analyzed column is named {name!r}. {hint}")

    def select(self, columns: Sequence[int] | Integers) -> "Table":
        """Some columns, in memory and with their coders made."""
        return self.in_place([self.schema.names[at] for at in columns])

    def in_place(self, names: Sequence[str]) -> "Table":
        """A column for each of `names`, in memory and with its coder made. Those not here have one level."""
        places = [self.schema.positions.get(name) for name in names]
        schema = Schema.of(names, [_item(self.schema.coders, places, at) for at in range(len(names))])
        codes = np.zeros((len(names), self.rows), code_type(schema.levels.max(initial=0)))
        for line, place in zip(codes, places, strict=True):
            if place is not None:
                line[:] = self.column(place)
        return replace(
            self,
            schema=schema,
            stored=codes,
            spans=[slice(0, self.rows)],
            fine_bins=Lazy(partial(_item, self.fine_bins, places), len(names)),
            binned=np.array([place is not None and self.binned[place] for place in places], np.bool_),
            readings=["" if place is None else self.readings[place] for place in places],
            loci=None,
        )


def _item(items: Sequence[Item], places: Sequence[int | None], at: int) -> Item | None:
    return None if (place := places[at]) is None else items[place]
