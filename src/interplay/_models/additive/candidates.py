"""Screen the candidate terms, and give each the prior odds that allow for the search."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import TypeAlias

import numpy as np

from interplay._arrays import Codes, Floats
from interplay._engine.cost import expected_seconds
from interplay._engine.counter import Counter as CellCounter
from interplay._engine.plan import Plan
from interplay._models.additive.axes import Axis
from interplay._models.additive.evidence import screen
from interplay._models.additive.posterior import Posterior
from interplay._scan.scan import strongest_synergies

Columns: TypeAlias = tuple[int, ...]

_SHORTLISTED = 36
_SCREENED = 4000  # tuples of one order in a round, at most
_SCAN_SECONDS = 0.5, 5e-6  # An exhaustive scan may take this, and this more for each row.


@dataclass(frozen=True)
class Constraints:
    order: int
    terms: int | None
    forced: tuple[Columns, ...]
    forbidden: tuple[Columns, ...]

    def allows(self, columns: Columns) -> bool:
        return len(columns) <= self.order and not any(set(one) <= set(columns) for one in self.forbidden)

    def renumbered(self, numbers: Sequence[int]) -> "Constraints":
        forced, forbidden = (
            tuple(sorted(tuple(sorted(numbers[column] for column in term)) for term in terms))
            for terms in (self.forced, self.forbidden)
        )
        return Constraints(self.order, self.terms, forced, forbidden)


class Candidates:
    """Pairs, the present terms with one more column, and the best of an exhaustive scan."""

    def __init__(self, null: Posterior, axes: Mapping[int, Axis], constraints: Constraints) -> None:
        self._axes, self._constraints = axes, constraints
        self._found: list[Columns] = list(constraints.forced)
        self._tried: Counter[int] = Counter({1: len(axes)})
        self._extended: set[Columns] = set()
        self._scanned: list[Columns] | None = None
        self._scanned_twice = False
        self._codes = np.zeros((max(axes, default=0) + 1, len(null.weights)), np.uint16)
        for column, axis in axes.items():
            self._codes[column] = axis.groups(3).astype(np.uint16)[axis.codes]
        self._levels = self._codes.max(axis=1).astype(np.int64) + 1
        self.by_strength = list(axes)
        if axes:
            scores = screen(
                self._codes, self._levels, np.array(list(axes))[:, None], null.derivatives(), absorbed=0
            )
            self.by_strength = [self.by_strength[at] for at in np.argsort(-scores.round(9), kind="stable")]

    def odds_against(self, columns: Columns) -> float:
        """The prior odds against a term: the rivals of its order, per term of that order found so far."""
        order = len(columns)
        rivals = self._tried[order] if columns in self._extended else math.comb(len(self._axes), order)
        return max(1.0, rivals / (1 + sum(len(other) == order for other in self._found)))

    def accept(self, columns: Columns) -> bool:
        allowed = len(columns) == 1 or self._has_room()
        if allowed:
            self._found.append(columns)
        return allowed

    def scan_again(self, posterior: Posterior) -> bool:
        """A number's scan sees its residuals, in which a strong term may have drowned a weaker one."""
        has_new_term = any(len(columns) > 1 for columns in self._found[len(self._constraints.forced) :])
        if self._scanned_twice or not has_new_term or posterior.family.has_classes:
            return False
        self._scanned, self._scanned_twice = None, True
        return True

    def shortlist(self, posterior: Posterior, main_cosines: int) -> list[Columns]:
        derivatives = posterior.derivatives()
        details = [
            (column,)
            for column, axis in self._axes.items()
            if axis.ordered > main_cosines and (column,) not in self._found and _is_rough(axis, derivatives)
        ]
        scored = []
        for order, tuples in self._joint(posterior).items():
            scores = screen(self._codes, self._levels, np.array(tuples), derivatives).round(9)
            best = np.argsort(-scores, kind="stable")[:_SHORTLISTED]
            # The orders take turns, the lower ones more often.
            scored += [(rank * order, -scores[at], tuples[at]) for rank, at in enumerate(best)]
        return details + [columns for *_, columns in sorted(scored)[:_SHORTLISTED]]

    def _has_room(self) -> bool:
        most = self._constraints.terms
        return most is None or sum(len(columns) > 1 for columns in self._found) < most

    def _joint(self, posterior: Posterior) -> dict[int, list[Columns]]:
        if not self._has_room() or self._constraints.order < 2:
            return {}
        strongest = sorted(self.by_strength[: math.isqrt(2 * _SCREENED)])
        joint = [columns for columns in self._found if len(columns) > 1]
        partners = self.by_strength[: max(20, _SCREENED // max(len(joint), 1))]
        self._extended = {
            tuple(sorted((*one, other))) for one in joint for other in partners if other not in one
        }
        if self._scanned is None:
            self._scanned = self._scan(posterior, range(2 + (len(strongest) == len(self._axes)), 4))
        by_order: dict[int, list[Columns]] = {}
        for columns in sorted(
            {*combinations(strongest, 2), *self._extended, *self._scanned} - set(self._found)
        ):
            if self._constraints.allows(columns):
                by_order.setdefault(len(columns), []).append(columns)
        for order, tuples in by_order.items():
            self._tried[order] = len(tuples)
        return by_order

    def _scan(self, posterior: Posterior, orders: range) -> list[Columns]:
        """Columns that show nothing alone or in pairs can be found in no other way."""
        columns, weights = np.array(list(self._axes), np.int64), posterior.weights
        labels, plain = _scan_labels(posterior), bool((weights == 1).all())
        classes = max(int(labels.max()) + 1, 2)
        rows = [(self._codes[columns], labels, None if plain else weights)]
        found: list[Columns] = []
        for order in orders:
            plan = Plan(self._levels[columns], classes, order=order)
            if order > self._constraints.order or not plan.tuples or plan.levels.min() < 2:
                break
            seconds = expected_seconds(plan, len(labels), weighted=not plain, threads=1)
            if seconds <= (_SCAN_SECONDS[0] + _SCAN_SECONDS[1] * len(labels)) * (20 if order == 2 else 1):
                best = strongest_synergies(CellCounter(rows, self._levels[columns], classes, 1), plan, 8)
                found += [tuple(sorted(one)) for one in columns[best].tolist()]
        return found


def _scan_labels(posterior: Posterior) -> Codes:
    """The classes, or for a number whether it lies above the fit so far."""
    if posterior.outputs > 1:
        return np.asarray(posterior.target.argmax(axis=1), np.uint16)
    values = posterior.target if posterior.family.has_classes else posterior.local.gradient
    return (values[:, 0] > 0).astype(np.uint16)


def _is_rough(axis: Axis, derivatives: Floats) -> bool:
    """Whether single bins stand out from the curve, as round amounts and thresholds make them."""
    alone = np.zeros((1, 1), np.int64)
    return bool(screen(axis.codes[None], np.array([len(axis.counts)]), alone, derivatives, absorbed=0)[0] > 3)
