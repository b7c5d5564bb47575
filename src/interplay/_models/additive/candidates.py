"""Shortlist the candidate terms, and give each the prior odds that allow for the search."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, islice

import numpy as np

from interplay._arrays import Codes, Floats
from interplay._engine.cost import expected_seconds
from interplay._engine.counter import Counter as CellCounter
from interplay._engine.plan import Plan
from interplay._models.additive.axes import Axis
from interplay._models.additive.posterior import Posterior
from interplay._models.additive.priors import Columns, effect_on
from interplay._models.additive.screens import cell_scores, product_scores
from interplay._scan.scan import strongest_synergies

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
        self.found = [columns for columns in constraints.forced if len(columns) > 1]  # the joint terms
        self._tried: Counter[int] = Counter()
        self._effects: Floats | None = None
        self._extended: set[Columns] = set()
        self._scanned: list[Columns] | None = None
        self._scanned_twice = False
        self._codes = null.groups
        self._levels = self._codes.max(axis=1).astype(np.int64) + 1
        self.by_strength = list(axes)
        if axes:
            scores = cell_scores(
                self._codes, self._levels, np.array(list(axes))[:, None], null.derivatives(), absorbed=0
            )
            self.by_strength = [self.by_strength[at] for at in np.argsort(-scores, kind="stable")]

    def odds_against(self, columns: Columns) -> float:
        """The prior odds against a term: the rivals of its order, per term of that order found so far."""
        order = len(columns)
        rivals = self._tried[order] if columns in self._extended else math.comb(len(self._axes), order)
        return max(1.0, rivals / (1 + sum(len(other) == order for other in self.found)))

    def has_room(self) -> bool:
        return self._constraints.terms is None or len(self.found) < self._constraints.terms

    def scan_again(self, posterior: Posterior) -> bool:
        """A number's scan sees its residuals, in which a strong term may have drowned a weaker one."""
        has_new_term = not set(self.found) <= set(self._constraints.forced)
        if self._scanned_twice or not has_new_term or posterior.family.has_classes:
            return False
        self._scanned, self._scanned_twice = None, True
        return True

    def shortlists(self, posterior: Posterior) -> tuple[list[Columns], list[Columns]]:
        """The likeliest terms, best first: for a whole surface, and for a product of main effects."""
        derivatives, by_order, scored = posterior.derivatives(), self._joint(posterior), []
        for order, tuples in by_order.items():
            scores = cell_scores(self._codes, self._levels, np.array(tuples), derivatives)
            best = np.argsort(-scores, kind="stable")[:_SHORTLISTED]
            # The orders take turns, the lower ones more often.
            scored += [(rank * order, -scores[at], tuples[at]) for rank, at in enumerate(best)]
        surfaces = [columns for *_, columns in sorted(scored)[:_SHORTLISTED]]
        return surfaces, self._products(derivatives, {own for tuples in by_order.values() for own in tuples})

    def _products(self, derivatives: Floats, allowed: set[Columns]) -> list[Columns]:
        """Each strong column, and each present term, times each strong column."""
        strongest = self.by_strength[: math.isqrt(2 * _SCREENED)]
        if self._effects is None:
            self._effects = np.array([_effect_in_rows(self._axes[column]) for column in strongest])
        of_column = dict(zip(strongest, self._effects, strict=True))
        bases: list[Columns] = [(column,) for column in strongest]
        bases += [own for own in self.found if len(own) < self._constraints.order and {*own} <= {*strongest}]
        left = np.array([np.prod([of_column[column] for column in own], axis=0) for own in bases])
        scores = product_scores(left, self._effects, derivatives)
        ranked = zip(
            *np.unravel_index(np.argsort(-scores, axis=None, kind="stable"), scores.shape), strict=True
        )
        terms = (tuple(sorted((*bases[base], strongest[other]))) for base, other in ranked)
        return list(dict.fromkeys(islice((own for own in terms if own in allowed), 2 * _SHORTLISTED)))

    def _joint(self, posterior: Posterior) -> dict[int, list[Columns]]:
        if not self.has_room() or self._constraints.order < 2:
            return {}
        strongest = sorted(self.by_strength[: math.isqrt(2 * _SCREENED)])
        partners = self.by_strength[: max(20, _SCREENED // max(len(self.found), 1))]
        self._extended = {
            tuple(sorted((*one, other))) for one in self.found for other in partners if other not in one
        }
        if self._scanned is None:
            self._scanned = self._scan(posterior, range(2 + (len(strongest) == len(self._axes)), 4))
        by_order: dict[int, list[Columns]] = {}
        for columns in sorted(
            {*combinations(strongest, 2), *self._extended, *self._scanned} - set(self.found)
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


def _effect_in_rows(axis: Axis) -> Floats:
    grid = axis.grid(2)
    effect, (places, shares) = effect_on(axis, grid), axis.located(grid)
    return effect[places] + (0 if shares is None else shares * np.append(np.diff(effect), 0)[places])
