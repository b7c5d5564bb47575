"""Readable, distinct names for the output's columns and levels."""

from collections.abc import Iterable, Sequence

import numpy as np

from interplay._models.features import Features
from interplay._models.resolver.joins import Recipe, columns_of


def distinct(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """A name that is in use gets a number."""
    used, given = set(taken), []
    for name in names:
        free, number = name, 1
        while free in used:
            number += 1
            free = f"{name} ({number})"
        used.add(free)
        given.append(free)
    return given


def column_names(recipes: Sequence[Recipe], names: Sequence[str]) -> list[str]:
    """An input column keeps its name, and no join takes one."""
    joins = [sorted(names[c] for c in columns_of(own)) for own in recipes if not isinstance(own, int)]
    joined = iter(distinct(map(" & ".join, joins), names))
    return [names[recipe] if isinstance(recipe, int) else next(joined) for recipe in recipes]


def level_names(recipe: Recipe, features: Features) -> list[str]:
    """A merged level is named after one of its common combinations, and says how many more it holds."""
    if isinstance(recipe, int):
        return features.labels(recipe)
    return distinct(
        " & ".join(example[name] for name in sorted(example)) + (f" (+{size - 1} more)" if size > 1 else "")
        for example, size in _examples(recipe, features)
    )


def _examples(recipe: Recipe, features: Features) -> list[tuple[dict[str, str], int]]:
    if isinstance(recipe, int):
        return [({features.names[recipe]: label}, 1) for label in features.labels(recipe)]
    left, right, join = _examples(recipe[0], features), _examples(recipe[1], features), recipe[2]
    commonest = np.argsort(-join.counts.sum(axis=1).round(6), kind="stable")
    _, first, sizes = np.unique(join.groups[commonest], return_index=True, return_counts=True)
    cells = (join.cells[commonest[first]] - 1).tolist()
    return [
        (left[a][0] | right[b][0], size + left[a][1] + right[b][1] - 2)
        for (a, b), size in zip(cells, sizes.tolist(), strict=True)
    ]
