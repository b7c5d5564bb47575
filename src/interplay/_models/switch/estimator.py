"""The switch function as a scikit-learn classifier."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from interplay._arrays import Codes, Floats
from interplay._checks import whole_number
from interplay._errors import InputError
from interplay._models.base import TableClassifier
from interplay._models.naive_bayes import NEVER, checked_m
from interplay._models.resolver.folds import inner_folds
from interplay._models.resolver.joins import columns_of
from interplay._models.switch.branches import Branch
from interplay._models.switch.triggers import find_switch
from interplay._render.wording import counted
from interplay._text import printable


class SwitchClassifier(TableClassifier):
    """A trigger column chooses among naive Bayes models: the switch function of section 4.4.3 of the thesis.

    It suits a table in which one column changes how several others vote. The trigger's levels are split into
    groups where that pays on five inner folds. Each group has a branch: a naive Bayes model with its own
    joins and its own choice of columns, as in Kohavi's NBTree. Where no split pays, there is one branch.

    A level of the trigger that the fit never saw gets the mean of the branches, weighted by their rows.

    Parameters
    ----------
    trigger : column, optional
        The only column to try, by name or by position. By default it is searched for.
    max_branches : int, default 6
        The most groups of the trigger's levels.
    m : float, default 2.0
        The m-estimate of `NaiveBayesClassifier`. Each branch's answer is also drawn towards the classes'
        shares by so many rows, so that a class which it never saw stays possible.
    random_state : int, default 0
        Seeds the inner folds.
    nominal, numeric, special, bins, max_levels
        How to encode the columns, as in `analyze`, but with MDL bins by default.

    Attributes
    ----------
    classes_ : ndarray
        The labels, sorted.
    trigger_ : str or None
        The trigger's name, or None if no split pays.
    branches_ : DataFrame
        For each branch, the trigger's ``levels``, its ``rows``, the ``columns`` that vote alone, and the
        ``joins``, each a tuple of columns that vote as one. Weighted rows count for what they are worth.

    Examples
    --------
    >>> import interplay
    >>> example = interplay.datasets.worked_example("trigger")
    >>> rows = example.data.loc[example.data.index.repeat(10)]
    >>> print(SwitchClassifier().fit(rows[["A1", "A2", "A3"]], rows["C"]).describe())
    switch on A1
      0 (600 rows)
        A2 & A3
      1 (600 rows)
        A2 & A3
      2, 3 (1,200 rows)
        A1
        A2
        A3
    """

    def __init__(
        self,
        trigger: Any = None,
        *,
        max_branches: int = 6,
        m: float = 2.0,
        random_state: int = 0,
        nominal: Any = (),
        numeric: Any = (),
        special: Any = None,
        bins: Any = "mdl",
        max_levels: int = 64,
    ) -> None:
        self.trigger = trigger
        self.max_branches = max_branches
        self.m = m
        self.random_state = random_state
        self.nominal = nominal
        self.numeric = numeric
        self.special = special
        self.bins = bins
        self.max_levels = max_levels

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Find the trigger, and fit its branches."""
        self._m, most = checked_m(self.m), whole_number("max_branches", self.max_branches, 1)
        seed = whole_number("random_state", self.random_state, 0)
        table, response = self._read(X, y, sample_weight)
        schema = table.schema
        given = None if self.trigger is None else schema.position(self.trigger, "trigger")
        if given is not None and given not in schema.usable:
            name = schema.names[given]
            reason = dict(table.skipped).get(name, "it has one level")
            raise InputError(
                f"The trigger {name!r} was set aside ({reason}). Choose another column.", option="trigger"
            )
        # In the order of their names, the columns give the same model however the table lists them.
        folds = inner_folds(
            table, response, sorted(schema.usable.tolist(), key=schema.names.__getitem__), seed
        )
        self._trigger, self._branches = find_switch(table, response, folds, given, most, self._m)
        return self

    @property
    def trigger_(self) -> str | None:
        check_is_fitted(self)
        return None if self._trigger is None else self._schema.names[self._trigger]

    @property
    def branches_(self) -> pd.DataFrame:
        check_is_fitted(self)
        return pd.DataFrame(
            map(self._outline, self._branches), columns=["levels", "rows", "columns", "joins"]
        )

    def describe(self) -> str:
        """The trigger, each group of its levels, and what votes there, as indented text."""
        lines = ["no switch" if self.trigger_ is None else f"switch on {self.trigger_}"]
        for levels, rows, columns, joins in map(self._outline, self._branches):
            lines.append(f"  {', '.join(levels) or 'all'} ({counted(rows, 'row')})")
            voters = [*map(" & ".join, joins), *columns] or ["(the classes' shares)"]
            lines += [f"    {voter}" for voter in voters]
        return "\n".join(map(printable, lines))

    def _outline(self, branch: Branch) -> tuple[tuple[str, ...], float, tuple[str, ...], tuple[Any, ...]]:
        names, labels = (
            self._schema.names,
            [] if self._trigger is None else self._schema.labels(self._trigger),
        )
        voters = sorted(tuple(sorted(names[at] for at in columns_of(recipe))) for recipe, _ in branch.voters)
        return (
            tuple(labels[level - 1] for level in branch.levels),
            float(branch.totals.sum()),
            tuple(voter[0] for voter in voters if len(voter) == 1),
            tuple(voter for voter in voters if len(voter) > 1),
        )

    def _columns_in_use(self) -> Iterable[int]:
        voting = {at for branch in self._branches for recipe, _ in branch.voters for at in columns_of(recipe)}
        return sorted(voting if self._trigger is None else voting | {self._trigger})

    def _scores(self, codes: Codes) -> Floats:
        codes = codes + np.uint16(1)  # UNSEEN wraps to 0.
        level = np.zeros(codes.shape[1], np.uint16) if self._trigger is None else codes[self._trigger]
        is_known = np.isin(level, [own for branch in self._branches for own in branch.levels])
        totals = np.sum([branch.totals for branch in self._branches], axis=0)
        mixed = np.zeros((len(level), len(totals)))
        for branch in self._branches:
            rows = branch.totals.sum()
            share = np.where(is_known, np.isin(level, branch.levels), rows / totals.sum())
            own = branch.probabilities(codes[:, share > 0], self._m)
            drawn = (rows * own + self._m * totals / totals.sum()) / (rows + self._m)
            mixed[share > 0] += share[share > 0, None] * drawn
        return np.log(np.maximum(mixed, NEVER))

    def _state(self) -> dict[str, Any]:
        state = super()._state() | {"m": self._m, "trigger": self._trigger}
        return state | {"branches": [branch.to_state() for branch in self._branches]}

    def _restore(self, state: Mapping[str, Any]) -> Self:
        super()._restore(state)
        self._m, self._trigger = checked_m(state["m"]), state["trigger"]
        self._branches = [Branch.from_state(own, len(self.classes_)) for own in state["branches"]]
        self.describe()  # It fails on a column or a level that does not exist.
        return self
