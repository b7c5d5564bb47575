"""Compare a probe's scores with an expert's hierarchy of concepts (section 6.1)."""

from collections.abc import Collection, Iterator, Mapping
from itertools import combinations
from typing import Any

import numpy as np

from interplay._errors import InputError


def neighbours(hierarchy: Any, pairs: Collection[frozenset[str]]) -> set[frozenset[str]]:
    """The pairs of columns that hang directly from one concept. The root is the target, not a concept."""
    if not _is_concept(hierarchy):
        raise InputError(f"hierarchy is {hierarchy!r:.80}. Give nested tuples, such as (('a', 'b'), 'c').")
    families = list(_families(hierarchy))
    if unknown := sorted(set().union(*families) - set().union(*pairs)):
        raise InputError(
            f"The hierarchy names {unknown[0]!r}, which is in no scored pair. Remove or correct it."
        )
    return {frozenset(pair) for family in families[1:] for pair in combinations(family, 2)}


def agreement(scores: Mapping[frozenset[str], float], hierarchy: Any) -> float:
    near = neighbours(hierarchy, scores)
    inside = np.round([score for pair, score in scores.items() if pair in near], 12)
    outside = np.sort(np.round([score for pair, score in scores.items() if pair not in near], 12))
    if not len(inside) or not len(outside):
        raise InputError(
            f"{'Every' if len(inside) else 'No'} scored pair shares a concept. Give a hierarchy that groups "
            "some of the columns, such as (('a', 'b'), 'c')."
        )
    beaten = np.searchsorted(outside, inside, "left") + np.searchsorted(outside, inside, "right")
    return float(beaten.mean() / (2 * len(outside)))


def _families(concept: Any) -> Iterator[set[str]]:
    """The columns directly under each concept, the root's first."""
    yield {str(part) for part in concept if not _is_concept(part)}
    for part in filter(_is_concept, concept):
        yield from _families(part)


def _is_concept(part: Any) -> bool:
    return isinstance(part, tuple | list | set | frozenset)
