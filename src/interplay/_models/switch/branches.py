"""One branch of a switch: a naive Bayes model, with its own joins and columns, of some of the rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy.special import softmax

from interplay._arrays import Codes, Flags, Floats
from interplay._data.response import Response
from interplay._data.table import Table
from interplay._models.naive_bayes import evidence, table_from_state, table_to_state
from interplay._models.resolver.folds import WHOLE, Folds
from interplay._models.resolver.joins import Recipe, follow, recipe_from_state, recipe_to_state
from interplay._models.resolver.scorers import NaiveBayesScorer
from interplay._models.resolver.search import Search, Settings
from interplay._models.resolver.strategies import by_interaction_gain

_JOINING = Settings(("redundancy", "synergy"), None, m=0.0, context=False, patience=3, above_error=True)
_NO_POOLING = 1 << 16


@dataclass(frozen=True)
class Branch:
    """As in the resolver, codes count from 1, and 0 stands for a level that the fit never saw."""

    levels: tuple[int, ...]  # of the trigger
    totals: Floats  # the rows of each class
    voters: list[tuple[Recipe, Floats]]  # a column or a join, and its counts (codes, classes)

    def probabilities(self, codes: Codes, m: float) -> Floats:
        """An array (rows, classes). A class that the branch never saw gets none."""
        seen = self.totals > 0
        prior = self.totals[seen] / self.totals.sum()
        scores = np.tile(np.log(prior), (codes.shape[1], 1))
        for recipe, counts in self.voters:
            votes = np.vstack([evidence(counts[:, seen], prior, m), np.zeros(len(prior))])
            scores += votes.take(follow(recipe, list(codes)), axis=0, mode="clip")
        probabilities = np.zeros((len(scores), len(seen)))
        probabilities[:, seen] = softmax(scores, axis=1)
        return probabilities

    def to_state(self) -> dict[str, Any]:
        voters = [
            {"recipe": recipe_to_state(recipe), "codes": len(counts)} | table_to_state(counts)
            for recipe, counts in self.voters
        ]
        return {"levels": list(self.levels), "totals": table_to_state(self.totals), "voters": voters}

    @classmethod
    def from_state(cls, state: Mapping[str, Any], classes: int) -> Self:
        voters = [
            (recipe_from_state(own["recipe"]), table_from_state(own, [own["codes"], classes]))
            for own in state["voters"]
        ]
        return cls(tuple(state["levels"]), table_from_state(state["totals"], [classes]), voters)


class Fit(NamedTuple):
    branches: list[Branch]
    losses: Floats  # of each held row of the folds, in nats; zero outside the branches


def fit_branch(
    table: Table, response: Response, folds: Folds, rows: Flags, levels: Sequence[int], m: float
) -> Fit:
    """Join the supported pairs where that pays, and then drop what does not help. `rows` are the folds'."""
    totals = np.bincount(folds.labels[rows], folds.learning[WHOLE, rows], folds.class_count)
    own, losses, voters = _restricted(folds, rows), np.zeros(len(folds.held_row)), []
    if own.class_count > 1:
        scorer = NaiveBayesScorer(own, m, _NO_POOLING)
        search = Search(*_as_table(table, response, own), own, scorer, _JOINING)
        search.pairs = [pair for pair in search.pairs if pair.supported]
        by_interaction_gain(search)
        _drop_idle(search)
        losses[rows[folds.held_row]] = scorer.losses(search.attributes)
        every_class = replace(own, labels=folds.labels[rows], class_count=folds.class_count)
        voters = [(one.recipe, every_class.count([one.codes[WHOLE]], WHOLE)) for one in search.attributes]
    return Fit([Branch(tuple(levels), totals.astype(np.float64), voters)], losses)


def _drop_idle(search: Search) -> None:
    """Go through the attributes, the most harmful first, until none is dropped."""
    while True:
        trials = [search.try_change("drop", (own,), None) for own in search.attributes]
        idle = sorted((trial for trial in trials if trial.gain >= 0), key=lambda trial: -trial.gain)
        if not idle:
            return
        for earlier in idle:
            trial = earlier if earlier is idle[0] else search.try_change("drop", earlier.parts, None)
            search.record(trial, accept=trial.gain >= 0)


def _restricted(folds: Folds, rows: Flags) -> Folds:
    """Some rows, in the folds that they had, with only the classes and the columns that vary among them."""
    classes, labels = np.unique(folds.labels[rows], return_inverse=True)
    codes, held = {column: own[rows] for column, own in folds.codes.items()}, rows[folds.held_row]
    return Folds(
        codes={column: own for column, own in codes.items() if own.min() < own.max()},
        labels=labels.astype(np.uint16),
        class_count=len(classes),
        learning=folds.learning.compress(rows, axis=1),
        held_fold=folds.held_fold[held],
        held_row=(rows.cumsum() - 1)[folds.held_row[held]],
        held_weight=folds.held_weight[held],
    )


def _as_table(table: Table, response: Response, folds: Folds) -> tuple[Table, Response]:
    """The rows of some folds, for the scan that finds their pairs."""
    rows, names = len(folds.labels), table.schema.names
    varying = table.select(list(folds.codes))
    codes = np.array([own - 1 for own in folds.codes.values()], table.codes().dtype).reshape(-1, rows)
    return replace(varying, stored=codes, spans=[slice(0, rows)]).in_place(names), Response(
        name=response.name,
        family=response.family,
        rows=rows,
        weights=folds.learning[WHOLE],
        weighting="frequency",
        classes=folds.labels,
        labels=response.labels[: folds.class_count],
    )
