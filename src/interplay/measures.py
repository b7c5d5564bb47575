"""Information measures on plain sequences, in bits, as counted.

Every distinct value is a level, and so is a missing one: nothing is binned, pooled or corrected for chance.
Each function takes ``frequency`` (repeated rows) or ``weight`` (sampling weights), a number for each row.
"""

from collections.abc import Callable, Iterable
from itertools import combinations
from math import comb
from typing import Any, Literal

import numpy as np
import pandas as pd

from interplay._arrays import Floats
from interplay._checks import row_weights
from interplay._errors import InputError
from interplay._io.alignment import require_same_order
from interplay._stats import information

__all__ = [
    "conditional_mutual_information",
    "entropy",
    "interaction_gain",
    "interaction_index",
    "mutual_information",
    "total_correlation",
]

_Values = Iterable[Any]

_MOST_OTHERS = 12
# What one subset of the other players weighs, from the sizes of the coalition, the subset and the others.
_SUBSET_WEIGHTS: dict[str, Callable[[int, int, int], float]] = {
    "shapley": lambda own, subset, others: 1 / ((others + 1) * comb(others, subset)),
    "banzhaf": lambda own, subset, others: 0.5**others,
    "chaining": lambda own, subset, others: own / ((own + subset) * comb(own + others, own + subset)),
}


class _Sample:
    """Columns of equal length, and the joint entropy of any of them."""

    def __init__(self, columns: Iterable[_Values], frequency: _Values | None, weight: _Values | None) -> None:
        named = {f"column at place {place}": column for place, column in enumerate(columns, 1)}
        first = next((column for column in named.values() if isinstance(column, pd.Series)), None)
        for name, given in (named | {"frequency": frequency, "weight": weight}).items():
            require_same_order(first, given, name, "first")
        self.codes = [_levels_of(column) for column in named.values()]
        lengths = sorted({len(codes) for codes in self.codes})
        if len(lengths) > 1:
            raise InputError(
                f"The columns have different lengths, {lengths}. Give each a value for every row."
            )
        if lengths in ([], [0]):
            raise InputError("There is nothing to measure. Give at least one column with at least one row.")
        self.weights = _row_weights(frequency, weight, lengths[0])

    def entropy(self, *members: int) -> float:
        joint = np.zeros(len(self.weights), np.int64)
        for member in members:
            joint = pd.factorize(joint * len(joint) + self.codes[member])[0]
        return information.entropy(np.bincount(joint, self.weights).astype(np.float64))

    def alternating_sum(self, members: range, given: tuple[int, ...] = ()) -> float:
        """What the members add to negative entropy beyond all their proper subsets."""
        total = sum(
            (-1) ** (len(members) - size + 1) * self.entropy(*subset, *given)
            for size in range(len(members) + 1)
            for subset in combinations(members, size)
        )
        return _tidy(total)


def _levels_of(column: _Values) -> Any:
    if getattr(column, "ndim", 1) != 1 or not isinstance(column, Iterable):
        raise InputError("A column must be a one-dimensional sequence. Pass several as separate arguments.")
    if hasattr(column, "to_pylist"):  # Iterating an Arrow array gives wrappers, not values.
        column = column.to_pylist()
    values = column if isinstance(column, np.ndarray | pd.Series) else np.fromiter(column, object)
    try:
        return pd.factorize(values, use_na_sentinel=False)[0]
    except TypeError as error:
        raise InputError(f"A column must hold single values ({error}). Pass several separately.") from error


def _row_weights(frequency: _Values | None, weight: _Values | None, rows: int) -> Floats:
    if frequency is not None and weight is not None:
        raise InputError("Both frequency and weight were given. Choose one.")
    name, given = ("weight", weight) if frequency is None else ("frequency", frequency)
    weights = row_weights(name, given, rows)
    return weights / float(weights.max())


def _tidy(bits: float) -> float:
    return float(information.tidy(np.array(bits)))


def entropy(*columns: _Values, frequency: _Values | None = None, weight: _Values | None = None) -> float:
    """The entropy H of one column, or the joint entropy of several.

    Examples
    --------
    >>> entropy(["a", "b", "c", None])
    2.0
    """
    return _Sample(columns, frequency, weight).entropy(*range(len(columns)))


def mutual_information(
    a: _Values, b: _Values, *, frequency: _Values | None = None, weight: _Values | None = None
) -> float:
    """I(A;B) = H(A) + H(B) - H(AB), the thesis's eq. 5.1.

    Examples
    --------
    >>> mutual_information([0, 0, 1, 1], ["no", "no", "yes", "yes"])
    1.0
    """
    return max(0.0, _Sample((a, b), frequency, weight).alternating_sum(range(2)))


def conditional_mutual_information(
    a: _Values, b: _Values, given: _Values, *, frequency: _Values | None = None, weight: _Values | None = None
) -> float:
    """I(A;B|C) = H(AC) + H(BC) - H(C) - H(ABC). This is eq. 5.2, weighted by P(a,b,c) as it must be.

    Examples
    --------
    >>> conditional_mutual_information([0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 1, 0])
    1.0
    """
    return max(0.0, _Sample((a, b, given), frequency, weight).alternating_sum(range(2), (2,)))


def interaction_gain(
    a: _Values, b: _Values, y: _Values, *, frequency: _Values | None = None, weight: _Values | None = None
) -> float:
    """I(AB;Y) - I(A;Y) - I(B;Y), eq. 5.3: above zero for synergy, below it for redundancy.

    Examples
    --------
    >>> interaction_gain([0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 1, 0])
    1.0
    >>> interaction_gain([0, 1], [0, 1], [0, 1])
    -1.0
    """
    return _Sample((a, b, y), frequency, weight).alternating_sum(range(3))


def total_correlation(
    *columns: _Values, frequency: _Values | None = None, weight: _Values | None = None
) -> float:
    """The sum of the columns' entropies less their joint entropy: the last line of eq. 5.6.

    Examples
    --------
    >>> total_correlation([0, 1], [0, 1], [0, 1])
    2.0
    """
    sample, members = _Sample(columns, frequency, weight), range(len(columns))
    return max(0.0, _tidy(sum(map(sample.entropy, members)) - sample.entropy(*members)))


def interaction_index(
    *columns: _Values,
    others: Iterable[_Values] = (),
    index: Literal["shapley", "banzhaf", "chaining"] = "shapley",
    frequency: _Values | None = None,
    weight: _Values | None = None,
) -> float:
    """The interaction index of a set S of columns: minus the sum of (-1)^(|S| - |L|) H(L) over subsets L.

    It is the mutual information of two columns and the interaction gain of three (section 5.4.3). The sum
    takes in S itself, which the thesis's notation leaves in doubt.

    Parameters
    ----------
    *columns : sequences
        The set S.
    others : sequences, or a pandas frame
        The game's other players, at most 12. The index is then the mean of that sum given each subset of
        them, the empty and the full one included.
    index : {"shapley", "banzhaf", "chaining"}
        How the subsets are weighted: each size equally (eq. 5.7), each subset equally (5.8), or by the
        chance that it has come before S is complete, in a random order of all players (5.10, to which we
        add the alternating sum that it lacks). Without `others` the three agree.

    Examples
    --------
    >>> interaction_index([0, 0, 1, 1], [0, 1, 0, 1], [0, 1, 1, 0])
    1.0
    >>> interaction_index([0, 0, 1, 1], [0, 1, 0, 1], others=[[0, 1, 1, 0]], index="banzhaf")
    0.5
    """
    if index not in _SUBSET_WEIGHTS:
        raise InputError(f"There is no index {index!r}. Choose 'shapley', 'banzhaf' or 'chaining'.")
    rest = [column for _, column in others.items()] if isinstance(others, pd.DataFrame) else list(others)
    if len(rest) > _MOST_OTHERS:
        raise InputError(
            f"others has {len(rest)} columns, and each doubles the work. Give at most {_MOST_OTHERS}."
        )
    if not columns:
        raise InputError("There is nothing to measure. Give at least one column besides the others.")
    sample, members = _Sample((*columns, *rest), frequency, weight), range(len(columns))
    return _tidy(
        sum(
            _SUBSET_WEIGHTS[index](len(columns), size, len(rest)) * sample.alternating_sum(members, given)
            for size in range(len(rest) + 1)
            for given in combinations(range(len(columns), len(sample.codes)), size)
        )
    )
