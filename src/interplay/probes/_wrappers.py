"""Probes that ask what naive Bayes gains or loses (sections 4.3.2, 4.5 and 5.1)."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, combinations
from numbers import Real
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy.special import betainc

from interplay._arrays import Floats
from interplay._errors import InputError
from interplay._stats.information import tidy
from interplay._stats.tails import SMALLEST_P
from interplay.probes._arguments import chosen_groups, pair_frame, read_pairs, tabulated
from interplay.probes._induction import merged_by_complexity, merged_by_error
from interplay.probes._votes import Reduce, Votes

_REDUCTIONS = {"min-error": merged_by_error, "min-complexity": merged_by_complexity}
_LARGEST_GROUP = 6
_MOST_TERMS_TRIED_IN_FULL = 6  # those of a triple; four columns have 14, and so 16,384 rivals
_MOST_HELD_VOTES = 1 << 28
_MCNEMAR_LEVEL = 0.05

_Terms = frozenset[tuple[int, ...]]


def quality_gain(
    data: Any,
    target: Any,
    *,
    pairs: Any = None,
    myopic: bool = False,
    add: bool = False,
    folds: int | None = 10,
    m: float = 2.0,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Score pairs by how much naive Bayes's KL score falls when they are joined, in nats (section 5.1).

    Parameters
    ----------
    myopic : bool
        Use only the pair's two columns. By default all columns vote.
    add : bool
        Let the joined column vote beside the two. By default it replaces them.
    folds : int or None
        Stratified folds. None scores the rows that were learned from. Levels and bins are chosen once, on
        all rows, so ``bins="mdl"`` has seen the held-out classes.
    m : float
        As in `NaiveBayesClassifier`.
    seed : int
        Decides the folds.

    Returns
    -------
    DataFrame
        ``a``, ``b``, ``score``, and its ``standard_error`` over the rows.

    Examples
    --------
    >>> lamp = pd.DataFrame({"up": [0, 0, 1, 1], "down": [0, 1, 0, 1], "lit": [0, 1, 1, 0], "n": 50})
    >>> quality_gain(lamp, "lit", frequency="n")["score"].round(2).tolist()
    [0.68]
    """
    tabulator, pairs = read_pairs(data, target, pairs, options)
    votes = Votes(tabulator.table, tabulator.response, m, folds, seed)
    naive_losses = None if myopic else votes.losses(votes.naive)
    gains = []
    for a, b in pairs.tolist():
        apart = votes.single(a) + votes.single(b)
        before = votes.prior + apart if myopic else votes.naive
        change = votes.joint((a, b))[0] if add else votes.replacing((a, b)) - apart
        losses = votes.losses(before) if naive_losses is None else naive_losses
        gains.append(votes.mean_and_error(losses - votes.losses(before + change)))
    score, error = tidy(np.array(gains)).T
    return pair_frame(tabulator, pairs, score=score, standard_error=error)


def pragmatic_test(
    data: Any,
    target: Any,
    *,
    groups: Any = None,
    reduction: Literal["min-error", "min-complexity"] | None = None,
    myopic: bool = False,
    folds: int | None = 10,
    m: float = 2.0,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Ask whether joining a group beats every naive Bayes made of smaller parts of it (eq. 4.5).

    The rivals include those that drop columns. For two or three columns all are tried. For more, the best
    is sought by adding or removing one part at a time. The other arguments are those of `quality_gain`.

    Parameters
    ----------
    groups : list of tuples of 2 to 6 names, or a frame of pairs or triples
        By default, every pair.
    reduction : "min-error", "min-complexity" or None
        Merge the combinations of every joined column, inside each fold and without context.

    Returns
    -------
    DataFrame
        ``a``, ``b`` and the ``others`` of each group; ``score``, the fall in KL score from the best
        ``rival``, in nats; its ``standard_error``; and ``significant``, which is the thesis's word for a
        score above zero. `Result.plot_graph` takes the frame as its `cutoff`.

    Examples
    --------
    >>> from interplay.datasets import parity
    >>> bits = parity(400, 3)
    >>> pragmatic_test(bits.data, bits.target, groups=[bits.X.columns])["significant"].tolist()
    [True]
    """
    if reduction not in (None, *_REDUCTIONS):
        raise InputError(f"reduction is {reduction!r}. Give 'min-error', 'min-complexity' or None.")
    tabulator = tabulated(data, target, options)
    groups = chosen_groups(tabulator, groups, "groups", _LARGEST_GROUP)
    votes = Votes(tabulator.table, tabulator.response, m, folds, seed)
    reduce = None if reduction is None else _REDUCTIONS[reduction]

    def named(columns: Sequence[int]) -> tuple[str, ...]:
        return tuple(tabulator.names[column] for column in columns)

    largest = max(map(len, groups))
    if votes.prior.size << largest > _MOST_HELD_VOTES:
        raise InputError(
            f"There are too many rows to test groups of {largest} columns. Give a sample of them."
        )
    gains, rivals = zip(*(_against_rival(group, votes, reduce, myopic) for group in groups), strict=True)
    score, error = tidy(np.array(gains)).T
    return pair_frame(
        tabulator,
        np.array([group[:2] for group in groups]),
        others=[named(group[2:]) for group in groups],
        score=score,
        standard_error=error,
        significant=score > 0,
        rival=[tuple(map(named, sorted(rival))) for rival in rivals],
    )


def _against_rival(
    group: tuple[int, ...], votes: Votes, reduce: Reduce | None, myopic: bool
) -> tuple[tuple[float, float], _Terms]:
    terms: dict[tuple[int, ...], Floats] = {(column,): votes.single(column) for column in group}
    rest = votes.prior if myopic else votes.naive - sum(terms.values())
    for size in range(2, len(group)):
        terms |= {part: votes.replacing(part, reduce) for part in combinations(group, size)}

    def losses(chosen: _Terms) -> Floats:
        return votes.losses(sum((terms[term] for term in sorted(chosen)), rest))

    rival = _best_terms(list(terms), cache(lambda chosen: round(votes.mean(losses(chosen)), 12)))
    return votes.mean_and_error(losses(rival) - votes.losses(rest + votes.replacing(group, reduce))), rival


def _best_terms(terms: list[tuple[int, ...]], loss: Callable[[_Terms], float]) -> _Terms:
    if len(terms) <= _MOST_TERMS_TRIED_IN_FULL:
        families = chain.from_iterable(combinations(terms, size) for size in range(len(terms) + 1))
        return min(map(frozenset, families), key=loss)

    def improved(chosen: _Terms) -> _Terms:
        best = min((chosen ^ {term} for term in terms), key=loss)
        return improved(best) if loss(best) < loss(chosen) else chosen

    singles = frozenset(term for term in terms if len(term) == 1)
    return min(improved(frozenset()), improved(singles), key=loss)


def complementarity(
    data: Any,
    target: Any,
    *,
    pairs: Any = None,
    tolerance: float = 0.01,
    folds: int | None = 10,
    m: float = 2.0,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Compare, row by row, naive Bayes without one column and without the other (section 4.5).

    A count of at most `tolerance` of the rows is negligible. The other arguments are those of
    `quality_gain`.

    Returns
    -------
    DataFrame
        - ``both_wrong``, ``needs_a``, ``needs_b``, ``both_right``: the table. ``needs_a`` counts the rows
          that go wrong without ``a`` but not without ``b``.
        - ``p``: McNemar's exact test. ``better`` names the more needed column where p is at most 0.05.
        - ``relation``: "complementary" if neither need is negligible; "ordered" if just one is, and p is at
          most 0.05; otherwise "substitutable", as two useless columns also are.

    Examples
    --------
    >>> frame = pd.DataFrame({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "y": [0, 0, 1, 1], "n": 50})
    >>> complementarity(frame, "y", frequency="n")[["relation", "better"]].to_numpy().tolist()
    [['ordered', 'a']]
    """
    if not isinstance(tolerance, Real) or not 0 <= float(tolerance) < 1:
        raise InputError(f"tolerance is {tolerance!r}. Give a share of the rows, such as 0.01.")
    tabulator, pairs = read_pairs(data, target, pairs, options)
    votes = Votes(tabulator.table, tabulator.response, m, folds, seed)
    weights, rows = votes.weights, votes.weights.sum()
    right = {
        column: (votes.naive - votes.single(column)).round(9).argmax(axis=0) == votes.labels
        for column in np.unique(pairs).tolist()
    }
    tables = [np.bincount(2 * right[a] + right[b], weights, minlength=4) for a, b in pairs.tolist()]
    both_wrong, needs_a, needs_b, both_right = np.array(tables).T
    fewer, more = np.minimum(needs_a, needs_b), np.maximum(needs_a, needs_b)
    # Twice the binomial tail, in a form that takes fractional frequencies too.
    p = np.where(more > 0, 2 * betainc(more, fewer + 1, 0.5), 1).clip(SMALLEST_P, 1)
    ordered = (more > tolerance * rows) & (p <= _MCNEMAR_LEVEL)
    relation = np.select([fewer > tolerance * rows, ordered], ["complementary", "ordered"], "substitutable")
    better = tabulator.names[np.where(needs_a > needs_b, pairs[:, 0], pairs[:, 1])]
    return pair_frame(
        tabulator,
        pairs,
        relation=relation,
        better=[name if is_sure else None for name, is_sure in zip(better, p <= _MCNEMAR_LEVEL, strict=True)],
        both_wrong=both_wrong,
        needs_a=needs_a,
        needs_b=needs_b,
        both_right=both_right,
        p=p,
    )
