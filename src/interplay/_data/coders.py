"""Fitted coders: plain data that turns a column into level numbers, by the decisions made at fit time."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any, ClassVar, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay._arrays import Codes, Flags, Floats
from interplay._data.cuts import thresholds
from interplay._data.lookalikes import matched_spellings
from interplay._data.naming import spell_value, unused_name
from interplay._data.summary import steps_of
from interplay._errors import InputError
from interplay._io.cells.later import check_percentages, check_zone, later_notation
from interplay._io.cells.text import read_numbers
from interplay._io.columns import EXACT_INTEGERS, PLAIN, Column, Labels, Notation
from interplay._io.tables import RawTable

# The code of a level that the fit never saw, a missing cell included. Coders give uint16.
UNSEEN = 2**16 - 1
# Up to here, comparing with each cut is faster than a binary search.
_FEW_CUTS = 32
_TRUTHS = {"true": True, "1": True, "false": False, "0": False}


@dataclass(frozen=True)
class NominalCoder:
    """Its levels are `values`, then one for all that are `pooled` or `unnamed`, then the missing one."""

    type: ClassVar[str] = "nominal"

    values: tuple[str, ...]
    pooled: tuple[str, ...]
    has_missing: bool
    from_numbers: bool  # if so, "1.0" is the same level as "1"
    notation: Notation = PLAIN
    variants: tuple[tuple[str, str], ...] = ()  # each other spelling that the fit met, with its value
    unnamed: int = 0  # how many values had so few rows that a name would point at a person

    @property
    def levels(self) -> int:
        return len(self.values) + bool(self.others) + self.has_missing

    @property
    def others(self) -> int:
        return len(self.pooled) + self.unnamed

    def labels(self) -> list[str]:
        other = [unused_name("other", self.values)] if self.others else []
        return _with_missing([*self.values, *other], self.has_missing)

    def spellings(self) -> dict[str, int]:
        """The level of each spelling that the fit met."""
        known = dict.fromkeys(self.pooled, len(self.values)) | {text: i for i, text in enumerate(self.values)}
        return known | {variant: known[value] for variant, value in self.variants}

    def unpadded(self) -> dict[str, int]:
        """Codes of digits, less their leading zeros: ``1`` is ``01``, unless the fit told any such apart."""
        padded = {text: code for text, code in self.spellings().items() if text.isascii() and text.isdigit()}
        bare = {text.lstrip("0"): code for text, code in padded.items()}
        return bare if len(bare) == len(padded) and not self.from_numbers else {}

    def encode(self, column: Column) -> Codes:
        """A new value cannot be told from an unnamed one, and so goes with those."""
        codes = self.recognize(column)
        if self.unnamed:
            codes[(codes == UNSEEN) & ~column.is_missing()] = len(self.values)
        return codes

    def recognize(self, column: Column) -> Codes:
        if self.from_numbers:
            check_zone(column, self.notation)
        index: NDArray[Any]
        if isinstance(column, Labels):
            spellings, index = column.levels.tolist(), column.index
        else:
            steps = steps_of(column.values)
            index, distinct = (
                pd.factorize(column.values) if steps is None else (column.values - steps[0], steps)
            )
            spellings = [
                spell_value(value, column.reading.notation) for value in distinct.astype(column.values.dtype)
            ]
        known = self.spellings()
        if new := [text for text in spellings if text not in known]:
            known |= matched_spellings(new, known)
            bare = self.unpadded() if isinstance(column, Labels) else {}
            known |= {text: bare[key] for text in new if (key := text.removesuffix(".0").lstrip("0")) in bare}
        codes = np.array([*(known.get(text, UNSEEN) for text in spellings), _missing_code(self)], np.uint16)
        if (codes[:-1] == UNSEEN).any():
            self._match_as_booleans(spellings, known, codes)
            if isinstance(column, Labels):
                if self.from_numbers:
                    notation = later_notation(column, self.notation)
                    self._match_as_numbers(*read_numbers(spellings, notation), known, codes)
            elif column.reading.notation.kind == self.notation.kind:
                numbers = distinct if self.notation.kind != "number" else read_numbers(spellings)[0]
                self._match_as_numbers(numbers, np.zeros(len(numbers), bool), known, codes)
        if (
            index.dtype.itemsize == 1
            and index.min(initial=0) >= 0
            and (codes[:-1] == range(len(spellings))).all()
        ):
            return index.astype(np.uint16)  # A look-up would first widen each to eight bytes.
        return codes.take(index)

    def _match_as_booleans(self, spellings: list[str], known: dict[str, int], codes: Codes) -> None:
        """``True``, ``TRUE`` and 1 are one level, unless the fit told them apart."""
        by_truth: dict[bool | None, int] = {}
        for text, code in known.items():
            truth = _TRUTHS.get(text.lower())
            by_truth[truth] = code if by_truth.get(truth, code) == code else UNSEEN
        for place in np.flatnonzero(codes[:-1] == UNSEEN):
            if (truth := _TRUTHS.get(spellings[place].lower())) is not None:
                codes[place] = by_truth.get(truth, UNSEEN)

    def _match_as_numbers(self, numbers: Floats, is_word: Flags, known: dict[str, int], codes: Codes) -> None:
        """Where one side has lost its spelling, 7 is ``"007"`` or ``"7.0"``, unless it could be either."""
        notation = Notation(self.notation.kind) if self.from_numbers else self.notation
        by_number: dict[float, int] = {}
        for number, code in zip(read_numbers(list(known), notation)[0].tolist(), known.values(), strict=True):
            by_number[number] = code if by_number.get(number, code) == code else UNSEEN
        for place in np.flatnonzero((codes[:-1] == UNSEEN) & ~is_word):
            if np.isnan(numbers[place]):
                codes[place] = _missing_code(self)
            elif abs(numbers[place]) < EXACT_INTEGERS:
                codes[place] = by_number.get(numbers[place], UNSEEN)


@dataclass(frozen=True)
class NumericCoder:
    """Its levels are the bins, then `special`, then the missing one.

    A value equal to a cut belongs to the bin above it. The end bins have no bounds.
    """

    type: ClassVar[str] = "numeric"

    cuts: tuple[float, ...]
    bins: tuple[str, ...]  # their names; none if every value was special
    special: tuple[str, ...]
    has_missing: bool
    binned: bool  # whether some bin holds several values
    notation: Notation = PLAIN
    gaps: tuple[str, ...] = ()  # words that are known, but have no level: they count as missing
    any_word_is_gap: bool = False  # The fit met too many words to name: they may be people's own.

    @property
    def levels(self) -> int:
        return len(self.bins) + len(self.special) + self.has_missing

    def labels(self) -> list[str]:
        special = [unused_name(value, self.bins) if value in self.bins else value for value in self.special]
        return _with_missing([*self.bins, *special], self.has_missing)

    def encode(self, column: Column) -> Codes:
        check_zone(column, self.notation, self.special)
        if not isinstance(column, Labels):
            kind = column.reading.notation.kind
            if kind != self.notation.kind and not column.is_missing().all():
                raise InputError(
                    f"Column {column.name!r} was fitted as {self.notation.kind}s, but now holds {kind}s. "
                    f"Convert it to {self.notation.kind}s."
                )
            check_percentages(column, self.notation, self.cuts)
            return self._encode_values(column.values, column.values, self.notation)
        notation = later_notation(column, self.notation, self.cuts)
        check_percentages(column, notation, self.cuts)
        numbers, is_word = _read_levels(column, notation)
        codes = self._encode_values(numbers, column.levels, notation)
        is_stray = is_word & ~np.isin(column.levels, np.array(self.special + self.gaps, object))
        unreadable = np.append(is_stray, False)[column.index]
        if unreadable.any() and not self.any_word_is_gap:
            raise InputError(
                f"Column {column.name!r} was fitted as numeric, but now holds "
                f"{column.levels[column.index[unreadable.argmax()]]!r:.60}, which is not a "
                f"{self.notation.kind} as the fitted rows spelled them. Correct that cell, leave it empty, "
                "or fit with it as a special value."
            )
        return np.append(codes, np.uint16(_missing_code(self)))[column.index]

    def _encode_values(self, numbers: NDArray[Any], as_given: NDArray[Any], notation: Notation) -> Codes:
        floats = numbers.astype(np.float64, copy=False)
        cuts = thresholds(self.cuts, numbers.dtype)
        codes = _find_bins(floats, cuts) if self.bins else np.full(len(floats), UNSEEN, np.uint16)
        codes[np.isnan(floats)] = _missing_code(self)
        for code, value in enumerate(self.special, len(self.bins)):
            codes[is_among(as_given, [value], notation)] = code
        return codes


Coder: TypeAlias = NominalCoder | NumericCoder


def code_type(levels: int) -> type[np.uint8 | np.uint16]:
    return np.uint8 if levels <= 256 else np.uint16


def narrow_codes(coder: Coder, column: Column) -> Codes:
    return coder.encode(column).astype(code_type(coder.levels), copy=False)


def encode_later(coder: Coder, table: RawTable, position: int) -> Codes:
    """Encode new rows. Their text is not typed afresh, since a few rows may suggest another notation."""
    return coder.encode(table.column(position, keep_spelling=True))


def later_numbers(column: Column, coder: Coder) -> Floats:
    """The values of a column that the coder has accepted: NaN for a word or a gap."""
    if not isinstance(column, Labels):
        return column.values.astype(np.float64)
    notation = later_notation(column, coder.notation, coder.cuts if isinstance(coder, NumericCoder) else ())
    return np.asarray(np.append(_read_levels(column, notation)[0], np.nan)[column.index])


def coder_to_dict(coder: Coder) -> dict[str, Any]:
    fields = {"type": coder.type, **asdict(coder)}
    if isinstance(coder, NumericCoder):  # Only infinity lies above the largest float, and JSON lacks it.
        fields["cuts"] = [cut if np.isfinite(cut) else str(cut) for cut in coder.cuts]
    return fields


def coder_from_dict(fields: Mapping[str, Any]) -> Coder:
    kind = NominalCoder if fields["type"] == NominalCoder.type else NumericCoder
    values: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) else value
        for name, value in fields.items()
        if name != "type"
    }
    values["notation"] = Notation(**fields["notation"])
    if kind is NumericCoder:
        values["cuts"] = tuple(map(float, values["cuts"]))
    else:
        values["variants"] = tuple(map(tuple, values.get("variants", ())))
    return kind(**values)


def is_among(values: NDArray[Any], special: Sequence[str], notation: Notation = PLAIN) -> Flags:
    """Flag the numbers or spellings that stand for one of the `special` values."""
    found = np.zeros(len(values), bool)
    if not special:
        return found
    # A special number is given as Python writes it, or else as the column does.
    as_written = read_numbers(special, notation)[0]
    plain = read_numbers(special)[0] if notation.kind == "number" else as_written
    wanted = np.where(np.isnan(plain), as_written, plain)
    numbers = values
    if values.dtype == object:
        found |= np.isin(values, np.array(special, object))
        if np.isnan(wanted).all():
            return found
        numbers = read_numbers(values, notation)[0]
    with np.errstate(over="ignore"):
        for number in wanted.tolist():
            found |= numbers == number  # A Python float is compared in the column's own precision.
    return found


def _read_levels(column: Labels, notation: Notation) -> tuple[Floats, Flags]:
    if notation.kind == "number" and set(column.levels[:3]) <= {"False", "True"}:
        return (column.levels == "True").astype(float), np.zeros(len(column.levels), bool)
    return read_numbers(column.levels, notation)


def _find_bins(values: Floats, cuts: Floats) -> Codes:
    if len(cuts) > _FEW_CUTS:
        return np.searchsorted(cuts, values, side="right").astype(np.uint16)
    codes = np.zeros(len(values), np.uint8)
    for cut in cuts:
        codes += (values >= cut).view(np.uint8)
    return codes.astype(np.uint16)


def _missing_code(coder: Coder) -> int:
    return coder.levels - 1 if coder.has_missing else UNSEEN


def _with_missing(labels: list[str], has_missing: bool) -> list[str]:
    return [*labels, unused_name("missing", labels)] if has_missing else labels
