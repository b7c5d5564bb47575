"""Deal rows into folds for cross-validation."""

from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from interplay._arrays import Floats, Integers
from interplay._errors import InputError

Split: TypeAlias = tuple[Integers, Integers]  # what to learn from, and what to score

_MOST_CASES = 1e8  # NumPy draws from under 1e9. Past this many, a case stands for several.


class Deal(NamedTuple):
    """The part of each row that falls in each fold, in the order of the rows. A whole row is one part."""

    row: Integers
    fold: Integers
    frequency: Floats

    def splits(self) -> list[Split]:
        """One for each fold, as positions among the parts."""
        held = (self.fold == fold for fold in np.unique(self.fold))
        return [(np.flatnonzero(~own), np.flatnonzero(own)) for own in held]


def deal(
    frequencies: Floats,
    folds: int,
    seed: int,
    classes: NDArray[Any] | None = None,
    groups: Integers | None = None,
) -> Deal:
    """Shuffle the cases of each class, and give every fold an equal number of them, to within one.

    A row's cases fall at random, as they would if each were a row. Shared out evenly, they would make every
    fold a copy of the table, and a model would be scored on just what it had learned from. A class may have
    fewer cases than there are folds. With `groups`, each of them is one case, and its rows stay whole.
    """
    if groups is not None:
        distinct, groups = np.unique(groups, return_inverse=True)
        of_group = np.zeros(len(distinct), np.int64)
        if classes is not None:
            np.maximum.at(of_group, groups, np.unique(classes, return_inverse=True)[1])
        fold = deal(np.ones(len(distinct)), folds, seed, of_group).fold
        return Deal(np.arange(len(groups)), fold[groups], frequencies)
    rng, cases = np.random.default_rng(seed), _cases(frequencies)
    classes = np.zeros(len(cases)) if classes is None else classes
    parts, first_fold = [], 0
    for label in np.unique(classes):
        rows = np.flatnonzero(classes == label)
        left = cases[rows]
        each, spare = divmod(int(left.sum()), folds)
        for turn in range(folds if each else spare):
            drawn = rng.multivariate_hypergeometric(left, each + (turn < spare))
            left -= drawn
            hit = np.flatnonzero(drawn)
            parts.append([rows[hit], np.full(len(hit), (first_fold + turn) % folds), drawn[hit]])
        first_fold += spare  # The next class's spare cases go to the folds that got none of these.
    dealt = np.hstack(parts)
    row, fold, count = dealt[:, np.argsort(dealt[0], kind="stable")]
    return Deal(row, fold, count * (frequencies / cases)[row])


def set_aside(frequencies: Floats, share: float, classes: NDArray[Any] | None = None) -> Floats:
    """Draw a share of the cases of each class, but never its last one. Gives the part of each row drawn."""
    rng, cases = np.random.default_rng(0), _cases(frequencies)
    classes, drawn = np.zeros(len(cases)) if classes is None else classes, np.zeros(len(cases))
    for label in np.unique(classes):
        own = cases[classes == label]
        wanted = min(round(share * own.sum()), own.sum() - 1)
        drawn[classes == label] = rng.multivariate_hypergeometric(own, wanted)
    return drawn / cases


def require_cases(option: str, folds: int, frequencies: Floats, groups: Integers | None = None) -> None:
    """Refuse a number of folds that would leave one of them empty."""
    cases = int(_cases(frequencies).sum()) if groups is None else len(np.unique(groups))
    what = "row" if groups is None or cases == len(groups) else "cluster"
    if not 2 <= folds <= cases:
        raise InputError(
            f"{option} is {folds:,} for {cases:,} {what}s. Give from 2 folds to one for each {what}.",
            option=option,
        )


def _cases(frequencies: Floats) -> Integers:
    """How many cases each row is dealt as."""
    scaled = frequencies * min(1, _MOST_CASES / frequencies.sum())
    # The first rounding keeps a sum's last bits from deciding which way a half goes.
    return np.maximum(scaled.round(6).round(), 1).astype(np.int64)
