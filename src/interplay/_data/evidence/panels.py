"""Find the people of a panel, whose target varies from row to row.

The target alone cannot tell them from the levels of any category that matters. So other columns must bear
them out: some that stay the same in each person's rows, or one that never repeats there, as a visit does.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from scipy.special import fdtrc

from interplay._arrays import Flags, Floats, Integers
from interplay._data.evidence.cells import Cells
from interplay._data.evidence.clusters import (
    People,
    candidates,
    clustered,
    in_order,
    is_followed,
    repeat,
    repeat_in_most_rows,
)
from interplay._data.summary import is_whole
from interplay._io.columns import Labels
from interplay._stats.information import ratio

_MOST_COLUMNS, _MOST_PAIRS = 200, 1000  # of rows of one person, which are compared in those columns
_LEAST_EXPECTED, _MOST_SEEN = 10, 0.05  # pairs that would differ or agree by chance, and the share that do
_MOST_ROWS = 50  # of the average row's person, unless the rows are visits
_LEAST_LIKENESS = 0.05  # the target's correlation within people
_CHANCE, _CHANCE_IF_PLAIN = 1e-3, 0.05  # its p-value; and that where there are visits and a column stays
_MOST_CLASSES, _VISITS_TRIED = 4, 3
_JUMPS = 3  # that a number's own effect may have


class _Found(NamedTuple):
    is_value: bool  # or else a mere label
    rank: float  # lower where clusters add more to the variance
    name: str
    people: Integers


def find_panel(cells: Cells) -> People | None:
    found = [one for suspect in _suspects(cells) if (one := _judged(cells, *suspect))]
    if not found:
        return None
    best = min(found, key=lambda one: one[:3])
    # A category that keeps all its levels stays, and takes up each person's own effect.
    labels = [
        one.name
        for one in found
        if not one.is_value and one.name in cells.fine_names and one.people.max() == best.people.max()
    ]
    labels = [name for name in labels if cells.raw.positions[name] not in cells.rules.named]
    why = f"the rows of each are alike in {cells.response.name!r} and in other columns"
    return People(clustered(cells.response, best.name, best.people, why), labels or None)


def _suspects(cells: Cells) -> Iterator[tuple[str, str | None, bool]]:
    """Each with the column that counts its visits, and whether others stay the same. A sample tells."""
    sample = cells.sample
    repeating = [name for name in candidates(cells) if repeat(sample, cells.sampled(name))]
    if not repeating:
        return
    names = sorted(cells.table.schema.names)[:_MOST_COLUMNS]
    columns = [*map(cells.sampled, names), *islice(sample.known(), min(len(cells.covariates), _MOST_COLUMNS))]
    by_chance = np.array([_agreement(own) for own in columns])
    kind = np.min_scalar_type(-1 - max(int(own.max()) for own in columns))
    rows, order = (
        np.stack(columns, axis=1, dtype=kind, casting="unsafe"),
        np.random.default_rng(0).permutation(len(sample)),
    )
    for name in repeating:
        one, other = _pairs(people := cells.sampled(name), order)
        agreed, expected = (rows[one] == rows[other]).sum(axis=0, dtype=np.int16), len(one) * by_chance
        stays = _are_far_fewer(len(one) - agreed, len(one) - expected)
        stays[: len(names)] &= np.array(names) != name
        # Where visits are many, these pairs are too few to tell, but all pairs are not.
        rare = (agreed <= _MOST_SEEN * expected) & ((expected >= _LEAST_EXPECTED) | stays.any())
        likeliest = sorted(np.flatnonzero(rare[: len(names)]).tolist(), key=lambda at: -by_chance[at])
        visit = next(
            (names[at] for at in likeliest[:_VISITS_TRIED] if _never_repeats(columns[at], people)), None
        )
        if visit is not None:
            yield name, visit, bool(stays.any())
        # A single column that stays may be a square, a band or a region of it.
        elif stays.sum() > 1 and name in cells.fine_names and _may_be_an_id(cells, name):
            yield name, None, True


def _may_be_an_id(cells: Cells, name: str) -> bool:
    """A measurement with decimals is none, though its logarithm and a flag of it stay the same too."""
    column = cells.typed(name)
    is_code = isinstance(column, Labels) or is_whole(column.values[~column.is_missing()].astype(np.float64))
    return is_code and _rows_each(cells, name) <= _MOST_ROWS


def _agreement(codes: Integers) -> float:
    """The chance that two rows have the same cell."""
    sizes = np.bincount(codes + 1).astype(np.float64)
    return float(sizes @ (sizes - 1) / (len(codes) * (len(codes) - 1)))


def _never_repeats(codes: Integers, people: Integers) -> bool:
    codes, people = codes[people >= 0], people[people >= 0]
    both = np.unique(people * (codes.max() + 2) + codes, return_inverse=True)[1]
    seen, expected = (
        np.array([_agreement(both), _agreement(people) * _agreement(codes)]) * len(codes) ** 2 / 2
    )
    return bool(_are_far_fewer(seen, expected))


def _pairs(people: Integers, order: Integers) -> tuple[Integers, Integers]:
    """Pairs of rows that share a person, drawn by the random `order` of the rows."""
    people = people.astype(np.min_scalar_type(-1 - int(people.max())))  # Narrow numbers sort faster.
    rows = order[np.argsort(people[order], kind="stable")]
    people = people[rows]
    firsts = np.flatnonzero((people[1:] == people[:-1]) & (people[1:] >= 0))
    firsts = firsts[:: 1 + len(firsts) // _MOST_PAIRS]
    return rows[firsts], rows[firsts + 1]


def _are_far_fewer(seen: Integers | Floats, expected: Floats) -> Flags:
    return np.asarray((expected >= _LEAST_EXPECTED) & (seen <= _MOST_SEEN * expected))


def _rows_each(cells: Cells, name: str) -> float:
    people = cells.sampled(name)
    known = people[people >= 0]
    return 1 + _agreement(known) * (float(cells.counts.sum()) * len(known) / len(people) - 1)


def _judged(cells: Cells, name: str, visit: str | None, is_borne_out: bool) -> _Found | None:
    people = in_order(cells, name)
    if not repeat_in_most_rows(cells, people) or cells.labels_the_counts(name, people):
        return None
    known = people >= 0
    own, counts, scores = people[known], cells.counts[known], _scores(cells)[known]
    # A course over the visits that all people share would hide how they differ.
    visits = np.zeros_like(own) if visit is None else cells.column(visit)[known] + 1
    scores = scores - _means(visits, scores, counts)[visits]
    sizes, means = np.bincount(own, counts), _means(own, scores, counts)
    freedom, total = sizes.sum() - len(sizes), np.average((scores**2).sum(axis=1), weights=counts)
    noise = counts @ ((scores - means[own]) ** 2).sum(axis=1) / freedom
    # The mean square between people is the noise, and their variance times their rows.
    between = sizes @ (means**2).sum(axis=1) / (len(sizes) - 1)
    spread = overall = (between - noise) / sizes.mean()
    if not isinstance(cells.typed(name), Labels):
        # Compare neighbouring numbers, so that the number's own effect counts for nothing.
        pulls = 1 / (1 / sizes[1:] + 1 / sizes[:-1])
        between = np.sort(pulls * (np.diff(means, axis=0) ** 2).sum(axis=1))[:-_JUMPS].mean()
        spread = (between - noise) / (2 * pulls.mean())
    # Differences of neighbours overlap, which costs a third of their degrees of freedom.
    p = fdtrc(len(sizes) * 2 / 3, freedom, between / max(noise, 1e-12))
    if spread <= _LEAST_LIKENESS * total or p > (_CHANCE_IF_PLAIN if visit and is_borne_out else _CHANCE):
        return None
    if not is_borne_out and not is_followed(cells, clustered(cells.response, name, people, ""), [name]):
        return None
    is_label = visit is not None and 2 * spread >= overall and cells.is_label(name)
    return _Found(not is_label, -round(overall / total * (sizes @ sizes / sizes.sum() - 1), 6), name, people)


def _scores(cells: Cells) -> Floats:
    """(rows, outputs): the target's ranks, or a flag for each of its commonest classes."""
    _, index = np.unique(cells.values, return_inverse=True)
    sizes = np.bincount(index, cells.counts)
    if cells.response.values is None:
        return np.asarray(index[:, None] == np.argsort(-sizes, kind="stable")[:_MOST_CLASSES], np.float64)
    return np.asarray(((np.cumsum(sizes) - sizes / 2) / sizes.sum())[index, None])


def _means(groups: Integers, scores: Floats, counts: Floats) -> Floats:
    sums = np.column_stack([np.bincount(groups, counts * own) for own in scores.T])
    return ratio(sums.astype(np.float64), np.bincount(groups, counts).astype(np.float64)[:, None])
