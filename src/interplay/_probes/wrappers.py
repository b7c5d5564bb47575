"""Probes that ask what naive Bayes gains or loses (sections 4.3.2, 4.5 and 5.1)."""

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain, combinations

import numpy as np
import pandas as pd
from scipy.special import betainc

from interplay._arrays import Floats, Integers
from interplay._errors import InputError
from interplay._probes.frames import pair_frame
from interplay._probes.votes import Reduce, Votes
from interplay._scan.sample import Sample
from interplay._stats.information import tidy
from interplay._stats.tails import SMALLEST_P

LARGEST_GROUP = 6
_MOST_TERMS_TRIED_IN_FULL = 6  # those of a triple; four columns have 14, and so 16,384 rivals
_MOST_HELD_VOTES = 1 << 28
_MCNEMAR_LEVEL = 0.05

_Terms = frozenset[tuple[int, ...]]


def quality_gain(sample: Sample, pairs: Integers, votes: Votes, *, myopic: bool, add: bool) -> pd.DataFrame:
    naive_losses = None if myopic else votes.losses(votes.naive)
    gains = []
    for a, b in pairs.tolist():
        apart = votes.single(a) + votes.single(b)
        before = votes.prior + apart if myopic else votes.naive
        change = votes.joint((a, b))[0] if add else votes.replacing((a, b)) - apart
        losses = votes.losses(before) if naive_losses is None else naive_losses
        gains.append(votes.mean_and_error(losses - votes.losses(before + change)))
    score, error = tidy(np.array(gains)).T
    return pair_frame(sample, pairs, score=score, standard_error=error)


def pragmatic_test(
    sample: Sample, groups: Sequence[tuple[int, ...]], votes: Votes, reduce: Reduce | None, *, myopic: bool
) -> pd.DataFrame:
    def named(columns: Sequence[int]) -> tuple[str, ...]:
        return tuple(sample.names[column] for column in columns)

    largest = max(map(len, groups))
    if votes.prior.size << largest > _MOST_HELD_VOTES:
        raise InputError(
            f"There are too many rows to test groups of {largest} columns. Give a sample of them."
        )
    gains, rivals = zip(*(_against_rival(group, votes, reduce, myopic) for group in groups), strict=True)
    score, error = tidy(np.array(gains)).T
    return pair_frame(
        sample,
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


def complementarity(sample: Sample, pairs: Integers, votes: Votes, tolerance: float) -> pd.DataFrame:
    weights, rows = votes.rows.weights, votes.rows.weights.sum()
    right = {
        column: (votes.naive - votes.single(column)).round(9).argmax(axis=0) == votes.rows.labels
        for column in np.unique(pairs).tolist()
    }
    tables = [np.bincount(2 * right[a] + right[b], weights, minlength=4) for a, b in pairs.tolist()]
    both_wrong, needs_a, needs_b, both_right = np.array(tables).T
    fewer, more = np.minimum(needs_a, needs_b), np.maximum(needs_a, needs_b)
    # Twice the binomial tail, in a form that takes fractional frequencies too.
    p = np.where(more > 0, 2 * betainc(more, fewer + 1, 0.5), 1).clip(SMALLEST_P, 1)
    ordered = (more > tolerance * rows) & (p <= _MCNEMAR_LEVEL)
    relation = np.select([fewer > tolerance * rows, ordered], ["complementary", "ordered"], "substitutable")
    better = sample.names[np.where(needs_a > needs_b, pairs[:, 0], pairs[:, 1])]
    return pair_frame(
        sample,
        pairs,
        relation=relation,
        better=[name if is_sure else None for name, is_sure in zip(better, p <= _MCNEMAR_LEVEL, strict=True)],
        both_wrong=both_wrong,
        needs_a=needs_a,
        needs_b=needs_b,
        both_right=both_right,
        p=p,
    )
