"""Fitted joins: the level that each combination of two parts' levels becomes, and the output's names."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeAlias

import numpy as np
from scipy.special import softmax

from interplay._arrays import Codes, Floats, Integers
from interplay._data.table import Schema
from interplay._errors import InputError
from interplay._models.naive_bayes import evidence

MOST_CELLS = 1 << 20  # in the table of two parts and the class
_M = 2.0


@dataclass(frozen=True)
class Join:
    """Levels count from 1, and 0 stands for one that the fit never saw."""

    cells: Integers  # (combinations that occur, 2)
    counts: Floats  # (combinations, classes)
    groups: Integers  # (combinations,): the level of each

    @property
    def levels(self) -> int:
        return int(self.groups.max())

    def apply(self, left: Codes, right: Codes) -> Codes:
        height, width = (
            max(int(self.cells[:, i].max()), int(side.max(initial=0))) + 1
            for i, side in enumerate((left, right))
        )
        lookup = np.zeros(height * width, np.uint16)
        lookup[self.cells[:, 0] * width + self.cells[:, 1]] = self.groups
        cell = left.astype(np.int64) * width + right
        codes: Codes = lookup[cell]
        if not codes.all():
            unseen = np.unique(cell[codes == 0])
            lookup[unseen] = self._backed_off(unseen // width, unseen % width)
            codes = lookup[cell]
        return codes

    def _backed_off(self, left: Integers, right: Integers) -> Integers:
        """The level whose classes are most like the two parts' separate votes. It may be 0, for none."""
        prior = self.counts.sum(axis=0) + 1e-9
        prior /= prior.sum()

        def votes(level_of_cell: Integers, levels: Integers) -> Floats:
            table = np.zeros((max(level_of_cell.max(), levels.max()) + 1, len(prior)))
            np.add.at(table, level_of_cell, self.counts)
            return evidence(table, prior, _M)[levels]

        wanted = softmax(
            np.log(prior) + votes(self.cells[:, 0], left) + votes(self.cells[:, 1], right), axis=1
        )
        offered = votes(self.groups, np.arange(self.levels + 1))
        return np.asarray((wanted @ offered.T).round(10).argmax(axis=1))

    def to_state(self) -> dict[str, Any]:
        return {"cells": self.cells.tolist(), "counts": self.counts.tolist(), "groups": self.groups.tolist()}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        cells, groups = np.array(state["cells"], np.int64), np.array(state["groups"], np.int64)
        counts = np.array(state["counts"], np.float64)
        if not (
            cells.shape == (len(groups), 2)
            and counts.shape[:-1] == groups.shape
            and min(cells.min(), groups.min()) > 0
            and groups.max() <= len(groups)
            and cells.max(axis=0).astype(float).prod() <= MOST_CELLS
            and (np.isfinite(counts) & (counts >= 0)).all()
        ):
            raise InputError("The model's joins are damaged. Fit and save it again.")
        return cls(cells, counts, groups)


# How to make an output column: an input column's position, or two recipes and their join.
Recipe: TypeAlias = "int | tuple[Recipe, Recipe, Join]"


def columns_of(recipe: Recipe) -> Iterator[int]:
    if isinstance(recipe, int):
        yield recipe
    else:
        yield from columns_of(recipe[0])
        yield from columns_of(recipe[1])


def follow(recipe: Recipe, codes: Mapping[int, Codes] | Sequence[Codes]) -> Codes:
    if isinstance(recipe, int):
        return codes[recipe]
    left, right, join = recipe
    return join.apply(follow(left, codes), follow(right, codes))


def recipe_to_state(recipe: Recipe) -> Any:
    if isinstance(recipe, int):
        return recipe
    return {"left": recipe_to_state(recipe[0]), "right": recipe_to_state(recipe[1])} | recipe[2].to_state()


def recipe_from_state(state: Any) -> Recipe:
    if isinstance(state, int):
        return state
    return recipe_from_state(state["left"]), recipe_from_state(state["right"]), Join.from_state(state)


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


def level_names(recipe: Recipe, schema: Schema) -> list[str]:
    """A merged level is named after one of its common combinations, and says how many more it holds."""
    if isinstance(recipe, int):
        return schema.labels(recipe)
    return distinct(
        " & ".join(example[name] for name in sorted(example)) + (f" (+{size - 1} more)" if size > 1 else "")
        for example, size in _examples(recipe, schema)
    )


def _examples(recipe: Recipe, schema: Schema) -> list[tuple[dict[str, str], int]]:
    if isinstance(recipe, int):
        return [({schema.names[recipe]: label}, 1) for label in schema.labels(recipe)]
    left, right, join = _examples(recipe[0], schema), _examples(recipe[1], schema), recipe[2]
    commonest = np.argsort(-join.counts.sum(axis=1).round(6), kind="stable")
    _, first, sizes = np.unique(join.groups[commonest], return_index=True, return_counts=True)
    cells = (join.cells[commonest[first]] - 1).tolist()
    return [
        (left[a][0] | right[b][0], size + left[a][1] + right[b][1] - 2)
        for (a, b), size in zip(cells, sizes.tolist(), strict=True)
    ]
