"""What the additive classifier and regressor share: fitting, scoring, and reading the terms."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from interplay._arrays import Floats
from interplay._data.coders import NumericCoder
from interplay._data.prepare import encode_table
from interplay._data.read_response import read_offset
from interplay._data.response import KeptRows, Response
from interplay._data.roles import read_amounts, read_role
from interplay._data.rules import TableRules
from interplay._data.table import ALL_ROWS, Table
from interplay._errors import InputError
from interplay._io.cells.text import as_numbers
from interplay._io.columns import Numbers
from interplay._io.tables import RawTable
from interplay._models.additive import options
from interplay._models.additive.candidates import Constraints
from interplay._models.additive.fitting import Fit, Rows
from interplay._models.additive.grids import Reading
from interplay._models.additive.terms import Estimate, Offset, Term
from interplay._models.base import settled_columns, with_bins
from interplay._models.counting import leaking_columns
from interplay._models.export.methods import Exportable
from interplay._models.responses import checked_weights, for_each_row, target_name
from interplay._progress import printing
from interplay._stats.families import Family, family_named

_Addends = Callable[[slice], Iterator[tuple[str, Floats]]]


class AdditiveModel(Exportable):
    _family: Family
    _intercept: Floats  # (outputs,)
    _terms: list[Term]
    _base_row: Estimate | None  # its score
    _offset: Offset
    _arrays: list[str]  # "offset" and "exposure", where the fit had them as arrays
    _cluster_by: str | Literal[True] | None  # True for an array
    _least_levels = 256
    _bytes_a_class = 88

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_terms")

    @property
    def terms_(self) -> pd.DataFrame:
        """Each ``term``, its ``columns``, ``order``, ``importance``, ``p`` and ``holdout_gain``.

        The most important come first. Importance is a term's mean absolute value over the training rows, on
        the link's scale. The gain is the share of the target's deviance that the term removes in rows that
        are left out, one case or cluster at a time. A main effect is judged beside the other main effects,
        and a joint term beside all terms.
        """
        check_is_fitted(self)
        names = self._schema.names
        rows = [
            (
                term.name(self._schema),
                tuple(names[at] for at in term.columns),
                len(term.columns),
                term.importance,
                term.p,
                term.gain,
            )
            for term in self._terms
        ]
        frame = pd.DataFrame(rows, columns=["term", "columns", "order", "importance", "p", "holdout_gain"])
        return frame.sort_values("importance", ascending=False, kind="stable", ignore_index=True)

    @property
    def intercept_(self) -> float | Floats:
        """The score of an average row, on the link's scale: one for each class if there are over two."""
        check_is_fitted(self)
        return float(self._intercept[0]) if len(self._intercept) == 1 else self._intercept.copy()

    def term_table(self, *columns: Any) -> pd.DataFrame:
        """The look-up table of the term over `columns`, indexed by their levels.

        It has ``value`` on the link's scale, its ``standard_error`` and the training ``rows``. With over two
        classes the index ends with the class. An unseen combination is zero, with no standard error. A
        smooth column's levels are its knots, between which the term is a straight line.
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
        parts = list(self._addends(X, offset, exposure)[1](ALL_ROWS))
        names = pd.Index([name for name, _ in parts])
        if len(self._intercept) > 1:
            names = pd.MultiIndex.from_product([self.classes_, names], names=["class", "term"])
        values = np.stack([scores for _, scores in parts], axis=2).reshape(-1, len(names))
        return pd.DataFrame(values, index=X.index if isinstance(X, pd.DataFrame) else None, columns=names)

    def _fit(self, X: Any, y: Any, sample_weight: Any, cluster_by: Any, **offsets: Any) -> Self:
        threads, most_bands = options.threads(self.n_jobs), options.most_bands(self.bands)
        raw, rules = self._open_first(X)
        roles = offsets | {"cluster_by": cluster_by}
        response = self._read_response(raw, y, sample_weight, **roles)
        named = {role: raw.find(own, role) for role, own in roles.items() if isinstance(own, str)}
        self._family, self._target_name = response.family, target_name(y)
        self._offset = Offset(**{role: raw.names[named[role]] for role in offsets.keys() & named})
        self._cluster_by = cluster_by if isinstance(cluster_by, str | None) else True
        self._arrays = [role for role, own in offsets.items() if not isinstance(own, str | None)]

        def fit(rules: TableRules) -> Fit:
            table, rows = self._fit_schema(raw, rules, response, sample_weight, named.values())
            numbers = _numbers(raw, table, rules, rows)
            smooth = [at for at in numbers if rules.of(at).bins == "auto"]
            return Fit(
                Rows(
                    table,
                    rows,
                    numbers,
                    smooth,
                    _exposure(raw, response, rows, sample_weight, offsets.get("exposure")),
                ),
                self._constraints(),
                options.directions(table.schema, self.monotone, rows.outputs),
                options.base_row(table.schema, self.base),
                threads,
            )

        with printing() if self.verbose else nullcontext():
            found = fit(rules)
            if most_bands:
                banded = {at: replace(rules.of(at), bins=own) for at, own in found.bands(most_bands).items()}
                found = fit(TableRules(rules.default, {**rules.named, **banded}))
            shift = self._class_shift
            self._intercept, self._terms, self._base_row = found.fitted(
                np.diff(shift) if len(shift) == 2 else shift - shift.mean()
            )
        self.warnings_ = []
        if suspects := found.suspects():  # They are cut as `analyze` cuts them.
            rows = replace(found.rows.response, name=self._target_name)
            self.warnings_ = leaking_columns(encode_table(raw, np.array(suspects), rules, rows), rows)
        for message in self.warnings_:
            warnings.warn(message, stacklevel=3)
        return self

    def _rules_for(self, raw: RawTable, rules: TableRules, rows: KeptRows) -> TableRules:
        """The prior smooths a main effect, so its bins can be as fine as time allows."""
        numeric = sum(isinstance(own, Numbers) for own in settled_columns(raw, raw.names, rules, rows))
        return with_bins(rules, int(np.clip(min(rows.count / 2, 3000 / max(numeric, 1)), 16, 255)))

    def _term(self, columns: Sequence[Any]) -> Term:
        check_is_fitted(self)
        if len(columns) == 1 and isinstance(columns[0], tuple | list):  # as `terms_` has them
            columns = columns[0]
        wanted = options.positions(self._schema, columns, "a term")
        for term in self._terms:
            if term.columns == wanted:
                return term
        raise InputError(f"The model has no term over {tuple(columns)!r}. Choose one from its terms_.")

    def _addends(self, X: Any, offset: Any, exposure: Any) -> tuple[int, _Addends]:
        """The number of rows, and how to get the named parts of some rows' scores."""
        raw, positions = self._open_later(X)
        known = for_each_row(raw, self._known(offset, exposure))
        offsets = read_offset(raw, known, self._family, len(self._intercept))[:] if known else None
        codes, coders = self._encode_opened(raw, positions), self._schema.coders
        readings = {at: Reading(own) for at, own in enumerate(codes)}
        for term in self._terms:
            for at, grid in zip(term.columns, term.grids, strict=True):
                if len(grid.knots) and readings[at].numbers is None:
                    readings[at] = Reading.of(
                        coders[at], raw.column(positions[at], keep_spelling=True), codes[at]
                    )

        def addends(rows: slice) -> Iterator[tuple[str, Floats]]:
            yield "(intercept)", np.tile(self._intercept, (len(range(raw.rows)[rows]), 1))
            if offsets is not None:
                yield "(offset)", offsets[rows]
            part = {
                at: Reading(own.codes[rows], None if own.numbers is None else own.numbers[rows])
                for at, own in readings.items()
            }
            yield from ((term.name(self._schema), term.scores(part)) for term in self._terms)

        return raw.rows, addends

    def _columns_in_use(self) -> Iterable[int]:
        return sorted({column for term in self._terms for column in term.columns})

    def _link_scores(self, X: Any, offset: Any, exposure: Any) -> tuple[int, Callable[[slice], Floats]]:
        count, addends = self._addends(X, offset, exposure)
        return count, lambda rows: np.asarray(sum(scores for _, scores in addends(rows)))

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
        return options.constraints(self._schema, self.force, self.forbid, self.max_order, self.max_terms)

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "family": self._family.name,
            "power": self._family.power if self._family.name == "tweedie" else None,
            "base_row": self._base_row and [own.tolist() for own in self._base_row],
            "intercept": self._intercept.tolist(),
            "terms": [term.to_state() for term in self._terms],
            "offset": self._offset._asdict(),
            "arrays": self._arrays,
            "cluster_by": self._cluster_by,
            "warnings": self.warnings_,
        }

    def _restore(self, state: Mapping[str, Any]) -> Self:
        self._family, self._offset = family_named(state["family"], state["power"]), Offset(**state["offset"])
        self._base_row = Estimate.from_state(state["base_row"])
        self._arrays, self._cluster_by = list(state["arrays"]), state["cluster_by"]
        self.warnings_ = list(state["warnings"])
        self._intercept = np.array(state["intercept"], np.float64)
        self._terms = [Term.from_state(term) for term in state["terms"]]
        return super()._restore(state)


def _numbers(raw: RawTable, table: Table, rules: TableRules, rows: KeptRows) -> dict[int, Floats]:
    """The values of the numeric columns, in the rows that count."""
    numbers = {}
    for at, coder in enumerate(table.schema.coders):
        if isinstance(coder, NumericCoder) and len(coder.bins) > 2:
            (column,) = settled_columns(raw, raw.names[at : at + 1], rules, rows)
            numbers[at] = np.where(table.column(at) < len(coder.bins), as_numbers(column), np.nan)
    return numbers


def _exposure(raw: RawTable, given: KeptRows, rows: Response, sample_weight: Any, exposure: Any) -> Floats:
    """Each of the `rows`' exposure times its weight, on the user's scale. Some `given` rows may be merged."""
    kept = None if given.kept is None else given.kept[:]
    weights = checked_weights(raw, sample_weight)[slice(None) if kept is None else kept]
    if isinstance(sample_weight, KeptRows) and sample_weight.given_total:
        weights = weights * (sample_weight.given_total / weights.sum())
    if exposure is not None:
        role = read_role(raw, for_each_row(raw, {"exposure": exposure})["exposure"], "exposure")
        column = raw.column(raw.positions[role.name]) if role.given is None else role.given
        weights = weights * read_amounts(column, "exposure", kept)
    return (
        weights if rows.merged_into is None else np.bincount(rows.merged_into[:], weights).astype(np.float64)
    )
