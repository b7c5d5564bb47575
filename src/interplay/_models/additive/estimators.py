"""The additive classifier and regressor."""

from collections.abc import Callable, Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import log_softmax
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from interplay._arrays import Floats
from interplay._data.lookalikes import as_classes
from interplay._data.response import Response
from interplay._errors import InputError
from interplay._io.tables import RawTable
from interplay._models.additive.model import AdditiveModel
from interplay._models.base import in_blocks, most_probable
from interplay._models.responses import check_row_order, numeric_response
from interplay._stats.families import family_named


class InteractionClassifier(ClassifierMixin, AdditiveModel):  # type: ignore[misc]
    """A logistic model of main effects and found terms, each a look-up table. It needs no tuning.

    Parameters
    ----------
    max_order : int, default 4
        The most columns in a term.
    max_terms : int, optional
        The most terms of two or more columns, forced ones included.
    force : list of tuples of names
        Terms that the model gets whatever the evidence. Their contrasts and straight lines are not shrunk.
    forbid : list of tuples of names
        No term holds all the columns of one of these. A single name leaves that column out.
    nominal, numeric, special, bins, max_levels
        As in `analyze`, but with ``bins="auto"`` a number's terms are smooth. Any other `bins` gives steps.
    monotone : dict, optional
        For a numeric column, 1 if the whole prediction may only rise with it, or -1 if it may only fall.
    bands : bool or int, default False
        Cut each smooth column into bands, at most 8 or this many, where its effect changes.
    base : dict, optional
        A column's base level in `rating_table`. By default it is the one with the most exposure.
    n_jobs : int, optional
        Threads; -1 is all. They do not change the model.
    verbose : bool, default False
        Print each round of the search to standard error.

    Attributes
    ----------
    classes_ : array
    terms_ : DataFrame
    intercept_ : float or array
        With two classes, scores are the log-odds of the second.

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"up": ["on", "on", "off", "off"] * 50, "down": ["on", "off"] * 100})
    >>> model = InteractionClassifier().fit(X, X.up != X.down)
    >>> model.terms_["columns"][0], model.predict(X[:4]).tolist()
    (('up', 'down'), [False, True, True, False])
    """

    def __init__(
        self,
        *,
        max_order: int = 4,
        max_terms: int | None = None,
        force: Any = (),
        forbid: Any = (),
        nominal: Any = (),
        numeric: Any = (),
        special: Any = None,
        bins: Any = "auto",
        max_levels: int | None = None,
        monotone: Mapping[Any, int] | None = None,
        bands: bool | int = False,
        base: Mapping[Any, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.max_order, self.max_terms, self.force, self.forbid = max_order, max_terms, force, forbid
        self.nominal, self.numeric, self.special = nominal, numeric, special
        self.bins, self.max_levels = bins, max_levels
        self.monotone, self.bands, self.base, self.n_jobs, self.verbose = (
            monotone,
            bands,
            base,
            n_jobs,
            verbose,
        )

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, cluster_by: Any = None
    ) -> Self:
        """Fit to a raw frame or array.

        `offset` is a known part of each row's log-odds: an array (with a
        column for each class if there are over two), or the name of a column of `X`. Later rows need
        theirs too. `cluster_by`, likewise an array or a name, says which rows are of one person or thing.
        """
        return self._fit(X, y, sample_weight, cluster_by, offset=offset)

    def _log_probabilities(self, X: Any, offset: Any) -> tuple[int, Callable[[slice], Floats]]:
        count, scores = self._link_scores(X, offset, None)
        first_class = (0, 0), (int(len(self._intercept) == 1), 0)  # Of two, it scores zero.
        return count, lambda rows: log_softmax(np.pad(scores(rows), first_class), axis=1)

    def predict_log_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """The logarithm of `predict_proba`."""
        return in_blocks(*self._log_probabilities(X, offset), len(self.classes_))

    def predict_proba(self, X: Any, *, offset: Any = None) -> Floats:
        """Each class's probability, an array (rows, classes) in the order of ``classes_``."""
        logarithms = self.predict_log_proba(X, offset=offset)
        return np.asarray(np.exp(logarithms, out=logarithms))

    def predict(self, X: Any, *, offset: Any = None) -> NDArray[Any]:
        """The most probable class of each row."""
        return most_probable(*self._log_probabilities(X, offset), self.classes_)

    def score(self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None) -> float:
        """The share of rows whose class is predicted."""
        check_row_order(X, y, sample_weight=sample_weight, offset=offset)
        predicted = self.predict(X, offset=offset)
        return float(accuracy_score(as_classes(y, self.classes_), predicted, sample_weight=sample_weight))


class InteractionRegressor(RegressorMixin, AdditiveModel):  # type: ignore[misc]
    """A generalised additive model of main effects and found terms, each a look-up table.

    Parameters
    ----------
    family : "gaussian", "poisson", "gamma" or "tweedie"
        All but the first have a log link. The dispersion is estimated, for counts too.
    power : float, optional
        Of the mean in tweedie's variance, between 1 and 2. By default 1.5.
    max_order, max_terms, force, forbid, nominal, numeric, special, bins, max_levels
        As in `InteractionClassifier`.
    monotone, bands, base, n_jobs, verbose
        Likewise.

    Attributes
    ----------
    terms_ : DataFrame
    intercept_ : float

    Examples
    --------
    >>> import pandas as pd
    >>> X = pd.DataFrame({"area": ["town", "country"] * 100, "years": [1, 1, 2, 2] * 50})
    >>> claims = X.years * (1 + 2 * (X.area == "town"))
    >>> model = InteractionRegressor("poisson").fit(X, claims, exposure="years")
    >>> model.predict(X[:4]).round(2).tolist()
    [3.0, 1.0, 6.0, 2.0]
    """

    def __init__(
        self,
        family: str = "gaussian",
        *,
        power: float | None = None,
        max_order: int = 4,
        max_terms: int | None = None,
        force: Any = (),
        forbid: Any = (),
        nominal: Any = (),
        numeric: Any = (),
        special: Any = None,
        bins: Any = "auto",
        max_levels: int | None = None,
        monotone: Mapping[Any, int] | None = None,
        bands: bool | int = False,
        base: Mapping[Any, Any] | None = None,
        n_jobs: int | None = None,
        verbose: bool = False,
    ) -> None:
        self.family, self.power = family, power
        self.max_order, self.max_terms, self.force, self.forbid = max_order, max_terms, force, forbid
        self.nominal, self.numeric, self.special = nominal, numeric, special
        self.bins, self.max_levels = bins, max_levels
        self.monotone, self.bands, self.base, self.n_jobs, self.verbose = (
            monotone,
            bands,
            base,
            n_jobs,
            verbose,
        )

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.family != "gaussian"
        return tags

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
        cluster_by: Any = None,
    ) -> Self:
        """Fit to a raw frame or array.

        `offset` is added on the link's scale, and `exposure` multiplies
        the mean. Each is an array, or the name of a column of `X`. Later rows need theirs too.
        `cluster_by`, likewise an array or a name, says which rows are of one person or policy.
        """
        return self._fit(X, y, sample_weight, cluster_by, offset=offset, exposure=exposure)

    def predict(self, X: Any, *, offset: Any = None, exposure: Any = None) -> Floats:
        """Each row's mean. What the fit had as an array is needed again, and ``exposure=1`` gives rates."""
        scores = in_blocks(*self._link_scores(X, offset, exposure), 1)
        return self._family.mean(scores)[:, 0]

    def score(
        self, X: Any, y: Any, sample_weight: Any = None, *, offset: Any = None, exposure: Any = None
    ) -> float:
        """The coefficient of determination, R squared."""
        check_row_order(X, y, sample_weight=sample_weight, offset=offset, exposure=exposure)
        predicted = self.predict(X, offset=offset, exposure=exposure)
        return float(r2_score(y, predicted, sample_weight=sample_weight))

    def _read_response(self, raw: RawTable, y: Any, sample_weight: Any, **offsets: Any) -> Response:
        if self.family not in ("gaussian", "poisson", "gamma", "tweedie"):
            raise InputError(f"family is {self.family!r}. Give 'gaussian', 'poisson', 'gamma' or 'tweedie'.")
        return numeric_response(raw, y, sample_weight, offsets, family_named(self.family, self.power))
