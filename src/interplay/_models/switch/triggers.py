"""Choose the trigger, and the groups of its levels that get a branch each."""

from collections.abc import Sequence
from heapq import nsmallest
from typing import NamedTuple

import numpy as np
from scipy.special import softmax, xlogy

from interplay._arrays import Codes, Floats, Integers
from interplay._data.response import Response
from interplay._data.table import Table
from interplay._models.naive_bayes import evidence
from interplay._models.resolver.folds import FOLDS, WHOLE, Folds
from interplay._models.resolver.joins import columns_of, follow
from interplay._models.resolver.search import interacting_pairs
from interplay._models.switch.branches import Branch, Fit, fit_branch
from interplay._stats.information import kl_losses

_SCREENED = 12  # columns that are tried as the trigger of plain naive Bayes models
_SEARCHED = 2  # of those, the best, whose branches choose their joins and columns
_LEAST_ROWS = 30  # that a branch learns from, in every fold
# The folds that judge a branch also chose its voters, which flatters each by about this many nats.
_OPTIMISM = 2.0
_ERRORS = 2.0  # standard errors, by which a split must gain beyond that


class Group(NamedTuple):
    """Some levels of a trigger, and the two groups that they may be split into."""

    levels: tuple[int, ...]
    parts: "tuple[Group, ...]" = ()

    def finest(self) -> "list[Group]":
        return [group for part in self.parts for group in part.finest()] or [self]


def find_switch(
    table: Table, response: Response, folds: Folds, given: int | None, most: int, m: float
) -> tuple[int | None, list[Branch]]:
    """The trigger and its branches. Where no split pays, None and one branch."""

    def fit(trigger: int, group: Group) -> Fit:
        rows = np.isin(folds.codes[trigger], group.levels)
        return fit_branch(table, response, folds, rows, group.levels, m)

    def pruned(trigger: int, group: Group, whole: Fit) -> Fit:
        if not group.parts:
            return whole
        first, second = (pruned(trigger, part, fit(trigger, part)) for part in group.parts)
        split = Fit(first.branches + second.branches, first.losses + second.losses)
        return split if _pays(whole, split, folds) else whole

    single = fit_branch(table, response, folds, np.ones(len(folds.labels), np.bool_), (), m)
    candidates = _candidates(table, response, folds) if given is None else [given]
    promising = []
    for column in candidates:
        others = _voters_beside(column, folds, single.branches[0])
        if (tree := _grouped(folds, column, others, most)).parts:
            promising.append((_plain_loss(folds, column, others, tree.finest(), m), column, tree))
    trigger, best = None, single
    for _, column, tree in nsmallest(_SEARCHED, promising, key=lambda entry: entry[0]):
        found = pruned(column, tree, single)
        # Joins can stand in for a trigger, so a less promising one must do clearly better.
        if found is not single and (best is single or _saved(best, found, folds, errors=1) > 0):
            trigger, best = column, found
    return trigger, sorted(best.branches, key=lambda branch: branch.levels)


def _pays(whole: Fit, split: Fit, folds: Folds) -> bool:
    """A split must do clearly better, unless it spares a large join and so has fewer parameters."""
    if _parameters(split) < _parameters(whole):
        return _saved(whole, split, folds, errors=0) > 0
    return _saved(whole, split, folds, _ERRORS) > _OPTIMISM * max(_choices(split) - _choices(whole), 0)


def _saved(before: Fit, after: Fit, folds: Folds, errors: float) -> float:
    """The nats saved on the held rows, less so many standard errors."""
    savings = before.losses - after.losses
    return round(float(savings @ folds.held_weight - errors * np.sqrt(savings**2 @ folds.held_weight)), 6)


def _choices(fit: Fit) -> int:
    return sum(1 + len(branch.voters) for branch in fit.branches)


def _parameters(fit: Fit) -> int:
    tables = (counts for branch in fit.branches for _, counts in branch.voters)
    return len(fit.branches) + sum(int(counts.any(axis=1).sum()) - 1 for counts in tables)


def _candidates(table: Table, response: Response, folds: Folds) -> list[int]:
    """A trigger changes what other columns tell, so it has large gains, of either sign, with them."""
    gains = dict.fromkeys(folds.codes, 0.0)
    for pair in interacting_pairs(table, response) if len(gains) > _SCREENED else ():
        for column in (pair.a, pair.b):
            gains[column] += abs(pair.gain)
    return sorted(gains, key=lambda column: -round(gains[column], 9))[:_SCREENED]


def _voters_beside(trigger: int, folds: Folds, single: Branch) -> list[Codes]:
    """The other columns, joined as without a switch, since a trigger may change only how a join votes."""
    joins = [recipe for recipe, _ in single.voters if trigger not in columns_of(recipe)]
    taken = {trigger, *(column for recipe in joins for column in columns_of(recipe))}
    return [
        follow(recipe, folds.codes) for recipe in (*joins, *(own for own in folds.codes if own not in taken))
    ]


def _grouped(folds: Folds, trigger: int, others: Sequence[Codes], most: int) -> Group:
    """Merge the two groups in which the other columns vote most alike, until one is left.

    Groups that are too small go first. Neither they, nor any past the `most`, are split again.
    """
    codes = folds.codes[trigger]
    tables = [folds.count([codes, own], WHOLE)[1:] for own in others]
    counts = np.hstack([own.reshape(len(own), -1) for own in (folds.count([codes], WHOLE)[1:], *tables)])
    # The log-likelihood of the others given the class sums n log n over their cells, less the classes'.
    signs = np.where(np.arange(counts.shape[1]) < folds.class_count, -len(others), 1)
    rows = np.array([np.bincount(codes, learned)[1:] for learned in folds.learning]).T  # (levels, fits)
    groups = {at: Group((at + 1,)) for at in range(len(counts))}
    losses = np.full((len(counts), len(counts)), np.inf)

    def compare(at: int, partners: Sequence[int]) -> None:
        cells = np.flatnonzero(counts[at])  # A merger loses nothing in the rest.
        a, b = counts[at, cells], counts[np.ix_(np.array(partners, np.int64), cells)]
        lost = (xlogy(a, a) + xlogy(b, b) - xlogy(a + b, a + b)) @ signs[cells]
        losses[at, partners] = losses[partners, at] = lost.round(6)

    for at in groups:
        compare(at, list(range(at)))
    while len(groups) > 1:
        small = [at for at in groups if rows[at].min().round(6) < _LEAST_ROWS]
        first = min(small or groups, key=lambda at: losses[at].min())
        kept, gone = sorted((first, int(losses[first].argmin())))
        may_split = not small and len(groups) <= most
        parts = groups[kept], groups.pop(gone)
        groups[kept] = Group(tuple(sorted(parts[0].levels + parts[1].levels)), parts if may_split else ())
        counts[kept] += counts[gone]
        rows[kept] += rows[gone]
        losses[gone] = losses[:, gone] = np.inf
        compare(kept, [at for at in groups if at != kept])
    return groups[0]


def _plain_loss(
    folds: Folds, trigger: int, others: Sequence[Codes], groups: Sequence[Group], m: float
) -> float:
    """The held-out loss if each group has a naive Bayes model of all columns."""
    group_of = np.zeros(int(folds.codes[trigger].max()) + 1, np.int64)
    for place, group in enumerate(groups):
        group_of[list(group.levels)] = place
    model = folds.held_fold * len(groups) + group_of[folds.codes[trigger][folds.held_row]]
    labels = folds.labels[folds.held_row]

    def learned(cells: Integers, levels: int) -> Floats:
        """(models, levels, classes): what each model counts in the folds that it is not scored on."""
        size = FOLDS * len(groups) * levels * folds.class_count
        held = np.bincount(cells * folds.class_count + labels, folds.held_weight, size).reshape(FOLDS, -1)
        return np.asarray(held.sum(axis=0) - held).reshape(-1, levels, folds.class_count)

    totals = learned(model, 1) + 1e-9
    priors = totals / totals.sum(axis=-1, keepdims=True)
    scores = np.log(priors)[model, 0]
    for codes in (folds.codes[trigger], *others):
        levels = int(codes.max()) + 1
        cells = model * levels + codes[folds.held_row]
        votes = evidence(learned(cells, levels), priors, m)
        scores += votes.reshape(-1, folds.class_count).take(cells, axis=0)
    losses = kl_losses(softmax(scores, axis=1)[np.arange(len(labels)), labels])
    return round(float(losses @ folds.held_weight), 6)
