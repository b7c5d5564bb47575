"""What the additive classifier and regressor share: fitting, scoring, and reading the terms."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from interplay._arrays import Floats
from interplay._checks import is_list, whole_number
from interplay._data.read_response import read_offset
from interplay._data.response import KeptRows, Response
from interplay._data.rules import TableRules
from interplay._data.table import Table
from interplay._errors import InputError
from interplay._io.columns import Numbers
from interplay._io.tables import RawTable
from interplay._models.additive.axes import Axis
from interplay._models.additive.candidates import Columns, Constraints
from interplay._models.additive.centring import centred_terms
from interplay._models.additive.posterior import Posterior
from interplay._models.additive.search import forward_selection
from interplay._models.additive.terms import Offset, Term
from interplay._models.base import settled_columns, with_bins
from interplay._models.export.methods import Exportable
from interplay._models.responses import for_each_row, target_name
from interplay._stats.families import FAMILIES, Family
from interplay._threads import one_blas_thread


class AdditiveModel(Exportable):
    _family: Family
    _intercept: Floats  # (outputs,)
    _terms: list[Term]
    _offset: Offset
    _arrays: list[str]  # "offset" and "exposure", where the fit had them as arrays
    _least_levels = 256

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_terms")

    @property
    def terms_(self) -> pd.DataFrame:
        """The terms, most important first: ``term``, ``columns``, ``order`` and ``importance``.

        Importance is a term's mean absolute value over the training rows, on the link's scale.
        """
        check_is_fitted(self)
        names = self._schema.names
        rows = [
            (
                term.name(self._schema),
                tuple(names[at] for at in term.columns),
                len(term.columns),
                term.importance,
            )
            for term in self._terms
        ]
        frame = pd.DataFrame(rows, columns=["term", "columns", "order", "importance"])
        return frame.sort_values("importance", ascending=False, kind="stable", ignore_index=True)

    @property
    def intercept_(self) -> float | Floats:
        """The score of an average row, on the link's scale: one for each class if there are over two."""
        check_is_fitted(self)
        return float(self._intercept[0]) if len(self._intercept) == 1 else self._intercept.copy()

    def term_table(self, *columns: Any) -> pd.DataFrame:
        """The look-up table of the term over `columns`, indexed by their levels.

        It has ``value`` on the link's scale, its ``standard_error`` and the training ``rows``. With over two
        classes the index ends with the class. An unseen combination is zero, with no standard error.
        """
        term = self._term(columns)
        levels: list[Any] = term.labels(self._schema)
        names = [self._schema.names[column] for column in term.columns]
        outputs = len(self._intercept)
        if outputs > 1:
            levels, names = [*levels, self.classes_], [*names, "class"]
        rows = np.repeat(term.rows.ravel(), outputs)
        index = pd.MultiIndex.from_product(levels, names=names)
        return pd.DataFrame(
            {"value": term.values.ravel(), "standard_error": term.standard_errors.ravel(), "rows": rows},
            index=index if len(names) > 1 else index.get_level_values(0),
        )

    def contributions(self, X: Any, *, offset: Any = None, exposure: Any = None) -> pd.DataFrame:
        """Split each row's score into ``(intercept)``, ``(offset)`` if there is one, and the terms.

        They add up exactly to the prediction on the link's scale. With over two classes the columns have two
        levels, the class and the term.
        """
        parts = list(self._addends(X, offset, exposure))
        names = pd.Index([name for name, _ in parts])
        if len(self._intercept) > 1:
            names = pd.MultiIndex.from_product([self.classes_, names], names=["class", "term"])
        values = np.stack([scores for _, scores in parts], axis=2).reshape(-1, len(names))
        return pd.DataFrame(values, index=X.index if isinstance(X, pd.DataFrame) else None, columns=names)

    def _fit(self, X: Any, y: Any, sample_weight: Any, **offsets: Any) -> Self:
        raw, rules = self._open_first(X)
        response = self._read_response(raw, y, sample_weight, **offsets)
        named = {role: raw.find(own, role) for role, own in offsets.items() if isinstance(own, str)}
        table, response = self._fit_schema(raw, rules, response, sample_weight, named.values())
        self._family, self._target_name = response.family, target_name(y)
        self._offset = Offset(**{role: raw.names[position] for role, position in named.items()})
        self._arrays = [role for role, own in offsets.items() if not isinstance(own, str | None)]
        self._intercept, self._terms = _fitted_terms(table, response, self._constraints())
        shift = self._class_shift
        self._intercept += np.diff(shift) if len(shift) == 2 else shift - shift.mean()
        return self

    def _rules_for(self, raw: RawTable, rules: TableRules, rows: KeptRows) -> TableRules:
        """The prior smooths a main effect, so its bins can be as fine as time allows."""
        numeric = sum(isinstance(own, Numbers) for own in settled_columns(raw, raw.names, rules, rows))
        return with_bins(rules, int(np.clip(min(rows.count / 2, 3000 / max(numeric, 1)), 16, 255)))

    def _term(self, columns: Sequence[Any]) -> Term:
        check_is_fitted(self)
        if len(columns) == 1 and isinstance(columns[0], tuple | list):  # as `terms_` has them
            columns = columns[0]
        wanted = self._positions(columns, "a term")
        for term in self._terms:
            if term.columns == wanted:
                return term
        raise InputError(f"The model has no term over {tuple(columns)!r}. Choose one from its terms_.")

    def _addends(self, X: Any, offset: Any, exposure: Any) -> Iterator[tuple[str, Floats]]:
        """The named parts of the scores."""
        raw, positions = self._open_later(X)
        yield "(intercept)", np.tile(self._intercept, (raw.rows, 1))
        if known := for_each_row(raw, self._known(offset, exposure)):
            yield "(offset)", read_offset(raw, known, self._family, len(self._intercept))[:]
        codes = self._encode_opened(raw, positions)
        for term in self._terms:
            yield term.name(self._schema), term.scores(codes)

    def _columns_in_use(self) -> Iterable[int]:
        return sorted({column for term in self._terms for column in term.columns})

    def _link_scores(self, X: Any, offset: Any, exposure: Any) -> Floats:
        return np.asarray(sum(scores for _, scores in self._addends(X, offset, exposure)))

    def _known(self, offset: Any, exposure: Any) -> dict[str, Any]:
        """The offset and the exposure of later rows: those that are given, or else the fit's columns."""
        check_is_fitted(self)
        roles = *self._offset._asdict().items(), ("offset", offset), ("exposure", exposure)
        known = {role: own for role, own in roles if own is not None}
        if lacking := [role for role in self._arrays if role not in known]:
            neutral = "1 for rates" if lacking[0] == "exposure" else "0 to leave it out"
            raise InputError(
                f"The model was fitted with an array as its {lacking[0]}, so later rows need theirs. Give "
                f"{lacking[0]}, or {neutral}. For scikit-learn's scorers, fit with a column's name.",
                option=lacking[0],
            )
        return known

    def _constraints(self) -> Constraints:
        forced, forbidden = (self._term_list(getattr(self, option), option) for option in ("force", "forbid"))
        most = None if self.max_terms is None else whole_number("max_terms", self.max_terms, 0)
        order = whole_number("max_order", self.max_order, 1, 4)
        constraints = Constraints(order, most, tuple(one for one in forced if len(one) > 1), forbidden)
        for columns in forced:
            names = tuple(self._schema.names[column] for column in columns)
            if not constraints.allows(columns):
                raise InputError(
                    f"The term {names!r} is forced, but forbid or max_order rules it out. Drop one."
                )
            if not all(self._schema.coders[column] for column in columns):
                raise InputError(
                    f"The term {names!r} is forced, but has a constant or an identifier in it. Drop it."
                )
        return constraints

    def _term_list(self, terms: Any, option: str) -> tuple[Columns, ...]:
        if isinstance(terms, tuple) and len(terms) > 1 and not any(map(is_list, terms)):
            raise InputError(f"{option} is {terms!r}. For one term of these columns, give [{terms!r}].")
        listed = [terms] if isinstance(terms, str) else terms or ()
        each = (one if is_list(one) else [one] for one in listed)
        return tuple(sorted({self._positions(one, option) for one in each} - {()}))

    def _positions(self, columns: Iterable[Any], option: str) -> Columns:
        return tuple(sorted({self._schema.position(column, option) for column in columns}))

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "family": self._family.name,
            "intercept": self._intercept.tolist(),
            "terms": [term.to_state() for term in self._terms],
            "offset": self._offset._asdict(),
            "arrays": self._arrays,
        }

    def _restore(self, state: Mapping[str, Any]) -> Self:
        self._family, self._offset = FAMILIES[state["family"]], Offset(**state["offset"])
        self._arrays = list(state["arrays"])
        self._intercept = np.array(state["intercept"], np.float64)
        self._terms = [Term.from_state(term) for term in state["terms"]]
        return super()._restore(state)


def _fitted_terms(table: Table, response: Response, constraints: Constraints) -> tuple[Floats, list[Term]]:
    """The intercept, the main effects in the table's order, and the joint terms as they were found."""
    # The search numbers the columns by name, so that their order in the table breaks no tie.
    ranks, by_name = table.schema.name_rank.tolist(), np.argsort(table.schema.name_rank).tolist()
    posterior = Posterior(response)
    axes = {
        rank: Axis(table, column, posterior.weights)
        for rank, column in enumerate(by_name)
        if table.schema.coders[column] and (column,) not in constraints.forbidden
    }
    # The matrices are small: more threads would spend more time waiting than working.
    with one_blas_thread():
        forward_selection(posterior, axes, constraints.renumbered(ranks))
        intercept, terms = centred_terms(posterior, axes)
    terms = [term.renumbered(by_name) for term in terms]
    mains = sorted((term for term in terms if len(term.columns) == 1), key=lambda term: term.columns)
    return intercept, mains + terms[len(mains) :]
