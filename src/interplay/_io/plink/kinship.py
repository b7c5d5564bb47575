"""A kinship matrix that the user gives, put in the order of the people analyzed."""

import os
from math import isqrt
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from interplay._arrays import Floats, Integers
from interplay._errors import InputError
from interplay._io.plink.phenotypes import find_people, read_text

MOST_RELATED = 10_000  # people. The mixed model costs their cube in time, and their square in memory.
_ASYMMETRY = 1e-3  # of the mean diagonal; a file's rounding leaves less


def refuse_too_many(people: int) -> None:
    if people > MOST_RELATED:
        raise InputError(
            f"kinship is for at most {MOST_RELATED:,} people, and there are {people:,}. Keep one of each set "
            "of close relatives, and allow for ancestry by components.",
            option="kinship",
        )


def read_kinship(given: Any, ids: pd.DataFrame, people: Integers) -> Floats:
    """`ids` has the .fam's FID and IID, and `people` are the places there of those who are analyzed."""
    listed = None
    if isinstance(given, str | os.PathLike):
        where = repr(os.fspath(given))
        matrix, listed = _read_file(Path(given).expanduser(), where)
    else:
        where = "kinship"
        if isinstance(given, pd.DataFrame) and not isinstance(given.index, pd.RangeIndex):
            listed = given.index.to_frame(index=False).astype(object).map(str)
            given = given[given.index] if set(given.columns) == set(given.index) else given
        try:
            matrix = np.asarray(given, np.float64)
        except (TypeError, ValueError):
            raise _refusal("kinship does not hold numbers. Give True, a square matrix, or a path.") from None
    expected = len(ids if listed is None else listed)
    if matrix.shape != (expected, expected):
        raise _refusal(
            f"{where} has the shape {matrix.shape}, for {expected:,} people. Give a row and a column for "
            "each person, in the order of the .fam or with their IDs."
        )
    if listed is not None:
        own = ids.iloc[people, -listed.shape[1] :]
        people = find_people(own, listed, where, "Label its rows by IID, or by FID and IID.")
        if (absent := people < 0).any():
            raise _refusal(
                f"{where} lacks {absent.sum():,} of the people analyzed, such as "
                f"{' '.join(own[absent].iloc[0])!r}. Add them, or make their phenotypes missing."
            )
    return _checked(matrix[np.ix_(people, people)], where)


def _refusal(message: str) -> InputError:
    return InputError(message, option="kinship")


def _read_file(path: Path, where: str) -> tuple[Floats, pd.DataFrame | None]:
    """PLINK's .rel, square or triangular, GCTA's .grm.bin, or any square table of numbers."""
    is_binary = path.name.endswith(".grm.bin")
    beside = path.with_suffix(".id") if is_binary else path.with_name(f"{path.name}.id")
    try:
        numbers = np.fromfile(path, "<f4") if is_binary else np.fromfile(path, sep=" ")
        lines = read_text(beside).splitlines() if beside.exists() else []
    except OSError as error:
        raise _refusal(f"Cannot read the kinship file {where}: {error.strerror}. Check the path.") from None
    except ValueError:
        raise _refusal(f"{where} holds more than numbers. Make one with plink --make-rel square.") from None
    named = [line.split()[:2] for line in lines if line.strip() and not line.startswith("#")]
    size = len(named) or isqrt(len(numbers))
    if len(numbers) == size * (size + 1) // 2:
        matrix = np.zeros((size, size))
        matrix[np.tril_indices(size)] = numbers
        numbers = matrix + np.tril(matrix, -1).T
    elif len(numbers) == size**2:
        numbers = numbers.reshape(size, size)
    return numbers, pd.DataFrame(named, dtype=object) if named else None


def _checked(matrix: Floats, where: str) -> Floats:
    if not np.isfinite(matrix).all():
        raise _refusal(f"{where} has a missing or infinite entry. Give a number for every two people.")
    own = matrix.diagonal().mean()
    if own <= 0 or own < matrix.mean() or abs(matrix - matrix.T).max() > _ASYMMETRY * own:
        raise _refusal(
            f"{where} is no kinship matrix: it must be symmetric, and largest on its diagonal. Make one with "
            "plink --make-rel square."
        )
    return matrix
