"""A finding as a transformer."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, TransformerMixin

from interplay._arrays import Integers
from interplay._data.coders import UNSEEN, Coder, NumericCoder, coder_from_dict, later_numbers
from interplay._errors import InputError
from interplay._io import open_table
from interplay._io.columns import Column
from interplay._models.base import as_data
from interplay._models.export.sql import term_sql
from interplay._models.export.sql_query import Query

_STRANGE_ROWS = 100


class InteractionTerm(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The interaction of two columns, as a few columns of numbers to add to a model. `Result.term` makes one.

    It has a column for each of its groups but the first, which is 1 in that group's rows. For a product, the
    column holds the product of the centred numbers instead. A level that is new or was rare, and a gap that
    is in no group, give zeros.

    Its `definition` is its one parameter, so a clone is the same term, and `fit` learns nothing.

    Attributes
    ----------
    groups_ : DataFrame
        Each ``group``, its ``name``, its ``column`` in the output and its ``rows``; and its adjusted effect
        against the first, as in `Result.effect`: ``estimate``, ``low`` and ``high``. The groups were chosen
        on these rows, so the effects tend to overstate. Those of a holdout, which follow, do not.

    Examples
    --------
    >>> import interplay, pandas as pd
    >>> book = pd.DataFrame({"driver": ["old", "old", "young", "young"], "car": ["fast", "slow"] * 2})
    >>> book = book.assign(claims=[100, 100, 300, 100], years=1000)
    >>> term = interplay.analyze(book, "claims", exposure="years").term("driver", "car")
    >>> term.groups_[["name", "estimate"]].round(2)
                                  name  estimate
    0                       all others       1.0
    1  driver is young and car is fast       3.0
    >>> term.transform(book)["driver_car_2"].tolist()
    [0.0, 0.0, 1.0, 0.0]
    """

    def __init__(self, definition: Mapping[str, Any] | None = None) -> None:
        self.definition = definition

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return self.definition is not None

    def __repr__(self, N_CHAR_MAX: int = 700) -> str:
        names = [] if self.definition is None else self.definition["names"][1:]
        return f"InteractionTerm({', '.join(map(repr, names))})"

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Check that `X` has the two columns. The groups stay as they are."""
        self._columns_of(X)
        return self

    def transform(self, X: Any) -> Any:
        """A pandas frame, or for an array an array. Columns are found by name, and others are ignored."""
        columns, coders = self._columns_of(X), self._coders
        codes = [coder.encode(column) for coder, column in zip(coders, columns, strict=True)]
        for column, own in zip(columns, codes, strict=True):
            if (own == UNSEEN).all() and (~column.is_missing()).sum() >= _STRANGE_ROWS:
                message = f"The term knows none of the values of {column.name!r}. Is it coded as it was?"
                warnings.warn(message, stacklevel=2)
        table = np.pad(self._groups, (0, 1))  # The last place is that of unseen levels.
        groups = table[tuple(own.clip(max=size - 1) for own, size in zip(codes, table.shape, strict=True))]
        values = np.ones(len(groups))
        for column, coder, centre in zip(columns, coders, self._own["centres"], strict=True):
            if centre is not None:
                numbers = later_numbers(column, coder)
                values *= np.where(np.isfinite(numbers), numbers - centre, 0)
        outputs = np.where(groups[:, None] == np.arange(1, table.max() + 1), values[:, None], 0.0)
        if isinstance(X, np.ndarray | list | tuple):
            return outputs
        index = X.index if isinstance(X, pd.DataFrame) else None
        return pd.DataFrame(outputs, index, self.get_feature_names_out())

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[np.object_]:
        """The two names and the group's number, as in ``driver_power_2``."""
        a, b = self._own["columns"]
        return np.array([f"{a}_{b}_{group}" for group in range(2, len(self._own["names"]) + 1)], object)

    @property
    def groups_(self) -> pd.DataFrame:
        names = self._own["names"]
        described = {"group": range(1, len(names) + 1), "name": names}
        frame = pd.DataFrame(
            described | {"column": [None, *self.get_feature_names_out()]} | self._own["figures"]
        )
        frame.attrs = {key: self._own[key] for key in ("measure", "quantity")}
        return frame

    def to_table(self) -> pd.DataFrame:
        """A row for each cell: the levels ``a`` and ``b``, and its group's row of `groups_`.

        A number's bin runs from ``a_from`` to just below ``a_below``. Any other cell is in group 1.
        """
        groups, cells = self._groups, {}
        for side, coder, levels in zip(
            "ab", self._coders, np.indices(groups.shape).reshape(2, -1), strict=True
        ):
            cells[side] = np.array(coder.labels(), object)[levels]
            if isinstance(coder, NumericCoder) and coder.binned and coder.notation.kind == "number":
                apart = [np.nan] * (coder.levels - len(coder.bins))
                cells[f"{side}_from"] = np.array([-np.inf, *coder.cuts, *apart])[levels]
                cells[f"{side}_below"] = np.array([*coder.cuts, np.inf, *apart])[levels]
        return pd.DataFrame(cells).join(self.groups_.take(groups.ravel()).reset_index(drop=True))

    def to_sql(
        self,
        table: str | Sequence[str] = "data",
        *,
        keep: str | Sequence[str] = (),
        dialect: str = "sqlite",
        typed: bool = False,
    ) -> str:
        """One ``SELECT`` that gives the columns of `transform`, after those in `keep`.

        `table` is a name, or its parts, as in ``("schema", "table")``. `dialect` is ``"sqlite"`` or
        ``"duckdb"``, which take the same query, or ``"postgresql"``. `typed` says that the table stores as
        numbers or dates what the fit had as text that SQL cannot read, such as ``31 Jan 2024``.
        """
        sides = list(zip(self._own["columns"], self._coders, self._own["centres"], strict=True))
        query = Query(table, keep, dialect, typed=typed)
        return term_sql(sides, self._groups, list(self.get_feature_names_out()), query)

    @property
    def _own(self) -> Mapping[str, Any]:
        if self.definition is None:
            raise InputError("This InteractionTerm has no definition. Get one from result.term(a, b).")
        return self.definition

    @property
    def _coders(self) -> list[Coder]:
        return [coder_from_dict(fields) for fields in self._own["coders"]]

    @property
    def _groups(self) -> Integers:
        return np.array(self._own["groups"], np.int64)

    def _columns_of(self, X: Any) -> list[Column]:
        names, data = self._own["columns"], as_data(X, least_rows=0)
        raw = open_table(data)
        is_just_those = isinstance(data, np.ndarray) and len(raw.names) == 2 and set(names) != set(raw.names)
        positions = range(2) if is_just_those else [raw.find(name, "the term") for name in names]
        return [raw.column(position, keep_spelling=True) for position in positions]

    def _state(self) -> dict[str, Any]:
        return {}

    def _restore(self, state: Mapping[str, Any]) -> Self:
        return self
