"""The additive estimators' methods for drawing a term and for taking the model elsewhere."""

import os
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import pandas as pd
from sklearn.utils.validation import check_is_fitted

from interplay._errors import InputError
from interplay._models.base import TableEstimator
from interplay._models.export.baselines import beside_baselines, read_cases
from interplay._models.export.formula import formula
from interplay._models.export.sql import to_sql
from interplay._models.export.sql_query import Query
from interplay._models.export.views import Parts, long_table, model_view, rating_table, term_view
from interplay._render.views import TermView
from interplay._validate.folds import Cases

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class Exportable(TableEstimator):
    _target_name: str

    def plot_term(self, *columns: Any, ax: "Axes | None" = None) -> "Figure":
        """Draw the look-up table of the term over `columns`, with its standard errors, on `ax` or anew."""
        from interplay._render.figures.term import draw_term

        return draw_term(self._term_view(*columns), ax=ax).captioned()

    def to_html(
        self,
        path: str | os.PathLike[str],
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        offset: Any = None,
        exposure: Any = None,
        cluster_by: Any = None,
        folds: int = 5,
    ) -> None:
        """Write the model's report, one file that needs no network: its terms, their plots and its scores.

        The scores need the rows, given as they were to `fit`. Copies of the model and of its baselines are
        then fitted in each of the `folds`.
        """
        check_is_fitted(self)
        if (X is None) != (y is None):
            raise InputError("The scores need both X and y. Give both, or neither.")
        known = {"offset": offset, "exposure": exposure}
        cases = None if X is None else read_cases(self, X, y, sample_weight, cluster_by, known)
        self._write_report(path, cases, folds)

    def to_sql(
        self,
        table: str | Sequence[str] = "data",
        *,
        keep: str | Sequence[str] = (),
        offset: str | float | None = None,
        exposure: str | float | None = None,
        dialect: str = "sqlite",
        typed: bool = False,
    ) -> str:
        """One ``SELECT`` that gives each row's ``prediction``, and a ``p_`` column for each class.

        Parameters
        ----------
        table : str or tuple of str
            The table's name, or its parts, as in ``("schema", "table")``.
        keep : str or list of str
            Columns to pass through, such as the rows' key.
        offset, exposure : str or float, optional
            A column's name, or one number for all rows. By default, the column that the fit had.
        dialect : "sqlite", "duckdb" or "postgresql"
            The database. The first two take the same query.
        typed : bool, default False
            Whether the table stores as numbers, dates or times the columns that were fitted on text which SQL
            cannot read, such as ``(5)`` or ``31 Jan 2024``. If not, a model that uses one is refused.

        Examples
        --------
        >>> import interplay, pandas as pd, sqlite3
        >>> X = pd.DataFrame({"roof": ["tile", "slate"] * 20})
        >>> model = interplay.InteractionClassifier().fit(X, ["dry", "wet"] * 20)
        >>> database = sqlite3.connect(":memory:")
        >>> X.to_sql("data", database)
        40
        >>> database.execute(model.to_sql(keep="roof")).fetchone()[:2]
        ('tile', 'dry')
        >>> database.close()
        """
        query = Query(table, keep, dialect, typed=typed)
        known = self._known(offset, exposure)
        for role, own in known.items():
            if not isinstance(own, str | Real):
                raise InputError(f"{role} is {own!r:.60}. Give a column's name, or a number.", option=role)
        if "exposure" in known and not self._family.takes_exposure:
            raise InputError(f"The {self._family.name} family takes no exposure.", option="exposure")
        return to_sql(self._parts(), query, known)

    def to_table(self) -> pd.DataFrame:
        """The intercept and every `term_table` as one frame, with a row for each cell.

        Its columns are ``term``; ``column_1``, ``level_1``, a bin's bounds ``from_1`` and ``below_1``, a
        smooth column's ``knot_1``, and so on; ``class`` if there are over two; ``value``, ``standard_error``,
        ``rows``; and ``pooled``, which lists the levels behind a main effect's ``(other)``.
        """
        return long_table(self._parts())

    def rating_table(self) -> pd.DataFrame:
        """The base row's rate or odds, then each cell's ``relativity`` to it, with a 95% interval.

        A row's prediction is the product of these, and of its exposure. The columns that name a cell are
        those of `to_table`, and ``low``, ``high``, ``exposure`` and ``rows`` follow. A Gaussian model has a
        ``difference`` instead, and they add up.

        Examples
        --------
        >>> import interplay, pandas as pd
        >>> book = pd.DataFrame({"area": ["town", "country"] * 100, "years": [1, 2] * 100})
        >>> model = interplay.InteractionRegressor("poisson").fit(book, [6, 4] * 100, exposure="years")
        >>> model.rating_table()[["term", "level_1", "relativity", "exposure"]].round(2)
             term  level_1  relativity  exposure
        0  (base)      NaN         2.0     300.0
        1    area  country         1.0     200.0
        2    area     town         3.0     100.0
        """
        return rating_table(self._parts())

    def to_formula(self, target: str | None = None, *, engine: str = "patsy") -> str:
        """The terms as a formula for statsmodels to fit anew, in which a smooth column is a broken line.

        `target` names the response: by default the name that ``y`` had at fit time, or else ``y``.
        `engine` is the one that statsmodels is set to use, ``"patsy"`` or ``"formulaic"``.
        """
        return formula(self._parts(), self._target_name if target is None else str(target), engine)

    def to_ebm_interactions(self) -> list[tuple[int, ...]]:
        """The joint terms, by the positions of their columns, for an EBM's ``interactions``."""
        return [tuple(map(int, term.columns)) for term in self._parts().terms if len(term.columns) > 1]

    def to_lightgbm_constraints(self) -> list[list[int]]:
        """The columns that may share a branch, by position, for LightGBM's ``interaction_constraints``."""
        terms = [set(map(int, term.columns)) for term in self._parts().terms]
        # LightGBM drops a column that is in no list, which is right only for one that was left out.
        left_out = {columns[0] for columns in self._constraints().forbidden if len(columns) == 1}
        terms += [{at} for at in self._schema.usable.tolist() if at not in left_out and {at} not in terms]
        return [sorted(term) for term in terms if not any(term < other for other in terms)]

    def _write_report(self, path: str | os.PathLike[str], cases: Cases | None, folds: int) -> None:
        from interplay._render.pages.model import write_model_report

        view = model_view(self._parts(), self._target_name, self.get_params())
        write_model_report(path, view, None if cases is None else beside_baselines(self, cases, folds), folds)

    def _term_view(self, *columns: Any) -> TermView:
        return term_view(self._parts(), self._term(columns), self._target_name)

    def _parts(self) -> Parts:
        check_is_fitted(self)
        classes = self.classes_.tolist() if hasattr(self, "classes_") else []
        return Parts(
            self._schema,
            self._family,
            self._intercept,
            self._terms,
            self._offset,
            classes,
            self._base_row,
            self.warnings_,
        )

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"target": self._target_name}

    def _restore(self, state: Mapping[str, Any]) -> Self:
        self._target_name = state["target"]
        return super()._restore(state)
