"""Give text cells a type. Every format that holds text goes through here."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from interplay._arrays import Flags, Floats
from interplay._io.columns import EXACT_INTEGERS, Column, Labels, Numbers

# Among numbers these mean a missing cell, in any letter case. Among words they are words.
_NO_NUMBER = ["", "na", "n/a", "#n/a", "<na>", "nan", "null", "none", "?", ".", "-"]
_NUMBER = r"(?i)^[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf|infinity)$"
_PROBED_CELLS = 32


def guess_type(name: str, text: pa.Array) -> Column:
    """Read cells of no declared type: as numbers if all are numbers, and none is spelled like a code."""
    # A failed cast of a whole column is slow, so a few cells get the first say. They can only say no.
    if _cast(_tidy(text[:_PROBED_CELLS])) is not None:
        cells = text
        values = None if _cast(text[:_PROBED_CELLS]) is None else _cast(text)
        if values is None:
            cells = _tidy(text)
            values = _cast(cells)
        if values is not None and not _has_codes(cells, values):
            return Numbers(name, values)
    return read_labels(name, text)


def read_labels(name: str, text: pa.Array) -> Labels:
    """Read cells as text. Spaces around a cell do not count, and an empty cell is missing."""
    coded = text.dictionary_encode()
    trimmed = pc.utf8_trim_whitespace(coded.dictionary)
    levels = trimmed.filter(pc.not_equal(trimmed, "")).unique().sort()
    places = pc.index_in(trimmed, value_set=levels).take(coded.indices).fill_null(-1)
    return Labels(name, levels.to_numpy(zero_copy_only=False), places.to_numpy())


def read_numbers(spellings: Sequence[str] | NDArray[np.object_]) -> tuple[Floats, Flags]:
    """Give the number that each spelling stands for, or NaN, and flag those that are words."""
    cells = _tidy(pa.array(spellings, pa.large_string()))
    is_number = pc.match_substring_regex(cells, _NUMBER)
    values = pc.if_else(is_number, cells, None).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return values, pc.invert(is_number).fill_null(False).to_numpy(zero_copy_only=False)


def _tidy(text: pa.Array) -> pa.Array:
    trimmed = pc.utf8_trim_whitespace(text)
    absent = pc.is_in(pc.ascii_lower(trimmed), value_set=pa.array(_NO_NUMBER, text.type))
    return pc.if_else(absent, None, trimmed)


def _cast(text: pa.Array) -> NDArray[Any] | None:
    try:
        return np.asarray(text.cast(pa.float64()).to_numpy(zero_copy_only=False))
    except pa.ArrowInvalid:
        return None


def _has_codes(cells: pa.Array, values: Floats) -> bool:
    """Tell whether a float would lose some cell's spelling: a leading zero, or too many digits."""
    padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 1))
    suspects = cells.filter(pc.or_(padded, pa.array(np.abs(values) >= EXACT_INTEGERS)))
    return bool(pc.any(pc.ascii_is_decimal(suspects)).as_py())
