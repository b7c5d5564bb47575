"""The resolver as a scikit-learn transformer."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import OneToOneFeatureMixin, TransformerMixin, is_classifier
from sklearn.utils.validation import check_is_fitted

from interplay._checks import whole_number
from interplay._data.response import Response
from interplay._data.table import Table
from interplay._errors import InputError
from interplay._models.base import TableEstimator
from interplay._models.naive_bayes import NaiveBayesClassifier, checked_m
from interplay._models.resolver.folds import Folds, inner_folds
from interplay._models.resolver.joins import (
    Recipe,
    column_names,
    columns_of,
    distinct,
    follow,
    level_names,
    recipe_from_state,
    recipe_to_state,
)
from interplay._models.resolver.scorers import NaiveBayesScorer, RefittingScorer, Scorer
from interplay._models.resolver.search import HISTORY, Search, Settings
from interplay._models.resolver.strategies import STRATEGIES

_KINDS = {"both": ("redundancy", "synergy"), "redundancy": ("redundancy",), "synergy": ("synergy",)}
_CHOICES = {
    "resolve": tuple(_KINDS),
    "reduction": ("min-error", "min-complexity", "tree", None),
    "encode": ("category", "onehot"),
    "strategy": tuple(STRATEGIES),
    "accept": ("better", "significant"),
    "context": (True, False),
}


class InteractionResolver(OneToOneFeatureMixin, TransformerMixin, TableEstimator):  # type: ignore[misc]
    """Join interacting columns wherever that makes a classifier better (Fig. 8.2 of the thesis).

    A join replaces its two parts, and may be joined again. It is judged by the KL score over five inner
    folds, in each of which it is made afresh. Unlike the figure, and as its prose says, a candidate is kept
    if it beats the best so far, and only consecutive failures count.

    Parameters
    ----------
    estimator : classifier, optional
        The one that the output is meant for. `NaiveBayesClassifier`, the default, is scored from counts.
        Any other is refitted five times for each candidate, on one-hot columns unless it is one of ours.
    resolve : "both", "redundancy" or "synergy"
        Which pairs are candidates, by the sign of their gain corrected for chance.
    reduction : "min-error", "min-complexity", "tree" or None
        How a join's combinations are merged. The tree has up to eight leaves. None keeps each as a level.
    encode : "category" or "onehot"
        The output: categories, for our estimators, or a column of 0 and 1 for each level.
    strategy : "interaction-gain", "quality-gain", "all-significant", "fssj" or "bsej"
        The first two try pairs in that order. The third joins every pair whose own quality gain exceeds its
        standard error; where such pairs share a column, the larger join must do so too. The last two are
        Pazzani's forward and backward searches, which also drop columns.
    accept : "better" or "significant"
        Keep a change that gains anything, or only one that gains more than its standard error.
    patience : int, default 10
        The first two strategies give up a kind of pair after this many of its failures in a row.
    context : bool, default True
        Whether a reduction keeps apart the combinations that its columns' significant synergies need.
        It has no effect on the tree, or with ``resolve="redundancy"``.
    m : float, default 3.0
        The m-estimate of the minimal-error reduction.
    random_state : int, default 0
        Seeds the inner folds, and an `estimator` without a seed of its own.
    nominal, numeric, special, bins, max_levels
        How to encode the columns, as in `analyze`, but with MDL bins by default.

    Attributes
    ----------
    joins_ : list of tuples of names
        The input columns in each joined output column.
    history_ : DataFrame
        A row for each change tried: ``action``, its parts ``a`` and ``b``, the ``kind`` and
        ``adjusted_gain`` (bits) of the pair that suggested it, ``levels``, ``quality_gain`` and its
        ``standard_error`` (nats), ``accepted``, and the inner ``kl`` score after that decision.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"a": list("nnyy") * 20, "b": list("nyny") * 20, "c": ["u"] * 40 + ["v"] * 40})
    >>> InteractionResolver().fit(X, X["a"] != X["b"]).get_feature_names_out().tolist()
    ['a & b', 'c']
    """

    _bytes_a_class = 40

    def __init__(
        self,
        estimator: Any = None,
        resolve: str = "both",
        reduction: str | None = "min-error",
        encode: str = "category",
        *,
        strategy: str = "interaction-gain",
        accept: str = "better",
        patience: int = 10,
        context: bool = True,
        m: float = 3.0,
        random_state: int = 0,
        nominal: Any = (),
        numeric: Any = (),
        special: Any = None,
        bins: Any = "mdl",
        max_levels: int = 64,
    ) -> None:
        self.estimator = estimator
        self.resolve = resolve
        self.reduction = reduction
        self.encode = encode
        self.strategy = strategy
        self.accept = accept
        self.patience = patience
        self.context = context
        self.m = m
        self.random_state = random_state
        self.nominal = nominal
        self.numeric = numeric
        self.special = special
        self.bins = bins
        self.max_levels = max_levels

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = []
        tags.target_tags.required = True
        return tags

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Search for the joins. `y` holds class labels."""
        settings = self._checked_settings()
        self._recipes, self._history = self._search(*self._read(X, y, sample_weight), settings)
        return self

    @property
    def joins_(self) -> list[tuple[str, ...]]:
        check_is_fitted(self)
        names, joins = self._schema.names, [own for own in self._recipes if not isinstance(own, int)]
        return sorted(tuple(sorted(names[column] for column in columns_of(own))) for own in joins)

    @property
    def history_(self) -> pd.DataFrame:
        check_is_fitted(self)
        history = pd.DataFrame(self._history, columns=list(HISTORY)).astype(HISTORY)
        for column in ("b", "kind", "adjusted_gain"):
            history[column] = history[column].where(history["action"] == "join")
        return history

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """A join is named ``a & b``, and a one-hot column ``name=level``."""
        check_is_fitted(self)
        names = column_names(self._recipes, super().get_feature_names_out(input_features).tolist())
        if self.encode == "onehot":
            outputs = zip(names, self._recipes, strict=True)
            names = distinct(
                f"{name}={level}" for name, recipe in outputs for level in level_names(recipe, self._schema)
            )
        return np.array(names, object)

    def transform(self, X: Any) -> pd.DataFrame:
        """A frame of the joins and the other columns, binned, without those that `analyze` sets aside.

        Categories have names. If the fit had no column names, they are numbered on from column to column.
        An unseen level is NaN, or all zeros. An unseen combination takes the level most like its two parts'
        separate votes.
        """
        inputs = list(self._encode(X) + np.uint16(1))  # UNSEEN wraps to 0.
        index = X.index if isinstance(X, pd.DataFrame) else None
        names, named = self.get_feature_names_out().tolist(), hasattr(self, "feature_names_in_")
        outputs = [(follow(recipe, inputs), level_names(recipe, self._schema)) for recipe in self._recipes]
        if self.encode == "onehot":
            flags = np.hstack([codes[:, None] == np.arange(1, len(levels) + 1) for codes, levels in outputs])
            return pd.DataFrame(flags.astype(np.float64), index, names)
        columns, start = [], 0
        for codes, levels in outputs:
            # NumPy reads categories as numbers only if the columns' sets of them differ.
            categories = pd.Index(levels if named else np.arange(start, start + len(levels), dtype=float))
            columns.append(pd.Categorical.from_codes(codes.astype(np.int32) - 1, categories))
            start += len(levels)
        return pd.DataFrame(dict(zip(names, columns, strict=True)), index)

    def _columns_in_use(self) -> Iterable[int]:
        return [column for recipe in self._recipes for column in columns_of(recipe)]

    def _checked_settings(self) -> Settings:
        for name, choices in _CHOICES.items():
            value = getattr(self, name)
            if not any(np.ndim(value) == 0 and value == choice for choice in choices):
                raise InputError(f"{name} cannot be {value!r}. Give one of {', '.join(map(repr, choices))}.")
        whole_number("patience", self.patience, 1)
        whole_number("random_state", self.random_state, 0)
        given = self.estimator
        if given is not None and (
            isinstance(given, type) or not hasattr(given, "__sklearn_tags__") or not is_classifier(given)
        ):
            raise InputError(
                f"estimator cannot be {given!r:.80}. Give a classifier, such as LogisticRegression()."
            )
        return Settings(
            _KINDS[self.resolve],
            self.reduction,
            checked_m(self.m),
            self.context,
            self.patience,
            self.accept == "significant",
        )

    def _search(
        self, table: Table, response: Response, settings: Settings
    ) -> tuple[list[Recipe], list[list[Any]]]:
        # In the order of their names, the columns give the same joins however the table lists them.
        usable = sorted(table.schema.usable.tolist(), key=table.schema.names.__getitem__)
        if not usable:
            return [0], []
        folds = inner_folds(table, response, usable, self.random_state)
        search = Search(table, response, folds, self._scorer(folds), settings)
        STRATEGIES[self.strategy](search)
        ordered = sorted(search.attributes, key=lambda own: min(own.columns))
        return [own.recipe for own in ordered], search.history

    def _scorer(self, folds: Folds) -> Scorer:
        model = NaiveBayesClassifier() if self.estimator is None else self.estimator
        if type(model) is not NaiveBayesClassifier:
            return RefittingScorer(folds, model, self.random_state)
        if model.groups:
            raise InputError(
                "The estimator has groups, but the resolver chooses the joins. Leave groups out."
            )
        return NaiveBayesScorer(folds, checked_m(model.m), model.max_levels)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "outputs": [recipe_to_state(recipe) for recipe in self._recipes],
            "history": [dict(zip(HISTORY, row, strict=True)) for row in self._history],
        }

    def _restore(self, state: Mapping[str, Any]) -> Self:
        super()._restore(state)
        self._recipes = [recipe_from_state(saved) for saved in state["outputs"]]
        self._history = [[row[name] for name in HISTORY] for row in state["history"]]
        for recipe in self._recipes:
            level_names(recipe, self._schema)  # It fails on a column or a level that does not exist.
        return self
