"""The state of a search: the present attributes, and the changes tried on them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from interplay._arrays import Floats
from interplay._data.response import Response
from interplay._data.table import Table
from interplay._models.counting import tested_pairs
from interplay._models.resolver.folds import Folds
from interplay._models.resolver.joining import Attribute, joined, plain
from interplay._models.resolver.scorers import NaiveBayesScorer, Scorer

HISTORY = {
    "action": str,
    "a": str,
    "b": str,
    "kind": str,
    "adjusted_gain": float,
    "levels": int,
    "quality_gain": float,
    "standard_error": float,
    "accepted": bool,
    "kl": float,
}
_ALPHA = 0.05
_DIGITS = 9  # Rounding error must neither count as a gain nor break a tie.
_CACHED_CODES = 1 << 27


class Pair(NamedTuple):
    a: int
    b: int
    gain: float  # bits, corrected for chance
    supported: bool

    @property
    def kind(self) -> str:
        return "synergy" if self.gain > 0 else "redundancy"


class Trial(NamedTuple):
    """A change to the attributes, and how it did on the held rows."""

    action: str
    parts: tuple[Attribute, ...]
    made: Attribute | None
    pair: Pair | None
    losses: Floats
    gain: float
    standard_error: float

    @property
    def significant(self) -> bool:
        return self.gain > self.standard_error


@dataclass(frozen=True)
class Settings:
    kinds: tuple[str, ...]
    reduction: str | None
    m: float
    context: bool
    patience: int
    above_error: bool


def interacting_pairs(table: Table, response: Response) -> list[Pair]:
    """The strongest first, ties by name."""
    rank, pairs = table.schema.name_rank, []
    for a, b, gain, kind in tested_pairs(table, response, _ALPHA).itertuples(index=False):
        first, second = (a, b) if rank[a] < rank[b] else (b, a)
        if rounded := round(gain, _DIGITS):
            pairs.append(Pair(first, second, rounded, kind != "none"))
    return sorted(pairs, key=lambda pair: (-abs(pair.gain), rank[pair.a], rank[pair.b]))


class Search:
    def __init__(
        self, table: Table, response: Response, folds: Folds, scorer: Scorer, settings: Settings
    ) -> None:
        self.settings, self._folds, self._scorer = settings, folds, scorer
        self._names, types = table.schema.names, table.schema.types
        self.columns = {
            column: plain(folds, column, ordered=types[column] == "numeric") for column in folds.codes
        }
        self.pairs = [pair for pair in interacting_pairs(table, response) if pair.kind in settings.kinds]
        self.history: list[list[Any]] = []
        self._joined = lru_cache(max(1, _CACHED_CODES // folds.learning.size))(self._join)
        self.start_from(list(self.columns.values()))

    def start_from(self, attributes: list[Attribute]) -> None:
        self.attributes = attributes
        self._losses = self._scorer.losses(attributes)

    def descendant(self, column: int) -> Attribute | None:
        return next((own for own in self.attributes if column in own.columns), None)

    def try_pair(self, pair: Pair) -> Trial | None:
        """Join what the two columns are now part of. None if they are joined already, or cannot be."""
        left, right = (self.descendant(column) or self.columns[column] for column in (pair.a, pair.b))
        made = None if left is right else self._joined(left, right)
        return self.try_change("join", (left, right), made, pair) if made else None

    def try_change(
        self, action: str, parts: tuple[Attribute, ...], made: Attribute | None, pair: Pair | None = None
    ) -> Trial:
        losses = self._scorer.losses(_replaced(self.attributes, parts, made))
        return Trial(action, parts, made, pair, losses, *self._gain(self._losses - losses))

    def passes(self, trial: Trial) -> bool:
        return trial.significant if self.settings.above_error else trial.gain > 0

    def record(self, trial: Trial, *, accept: bool) -> None:
        """Record a trial, and make its change if it is accepted."""
        if accept:
            self.attributes, self._losses = _replaced(self.attributes, trial.parts, trial.made), trial.losses
        names = [" & ".join(sorted(self._names[column] for column in part.columns)) for part in trial.parts]
        pair, levels = trial.pair, (trial.made or trial.parts[0]).levels
        kl = round(float(np.average(self._losses, weights=self._folds.held_weight)), _DIGITS)
        about = [pair.kind, pair.gain] if pair else ["", 0.0]
        self.history.append(
            [trial.action, *[*names, ""][:2], *about, levels, trial.gain, trial.standard_error, accept, kl]
        )

    def _gain(self, savings: Floats) -> tuple[float, float]:
        weights = self._folds.held_weight
        rows = weights.sum()
        mean = float((savings * weights).sum() / rows)
        error = math.sqrt(((savings - mean) ** 2 * weights).sum()) / rows
        return round(mean, _DIGITS) + 0.0, round(float(error), _DIGITS)

    def _join(self, left: Attribute, right: Attribute) -> Attribute | None:
        """A redundant pair needs its context too, or its reduction erases a synergy yet to be resolved."""
        settings, inside = self.settings, left.columns | right.columns
        context = []
        if settings.context and settings.reduction in ("min-error", "min-complexity"):
            context = [b if a in inside else a for a, b in self._partners if (a in inside) != (b in inside)]
        return joined(self._folds, left, right, settings.reduction, settings.m, context)

    @cached_property
    def _partners(self) -> list[tuple[int, int]]:
        """The synergies that pass the pragmatic test, with naive Bayes and the Cartesian product (8.6)."""
        scorer, everything = NaiveBayesScorer(self._folds, 2.0, 1 << 16), list(self.columns.values())
        before, partners = scorer.losses(everything), []
        for pair in self.pairs:
            parts = self.columns[pair.a], self.columns[pair.b]
            if pair.gain > 0 and pair.supported and (made := joined(self._folds, *parts, None, 0)):
                gain, error = self._gain(before - scorer.losses(_replaced(everything, parts, made)))
                if gain > error:
                    partners.append((pair.a, pair.b))
        return partners


def _replaced(
    attributes: Sequence[Attribute], parts: Sequence[Attribute], made: Attribute | None
) -> list[Attribute]:
    return [own for own in attributes if own not in parts] + ([made] if made else [])
