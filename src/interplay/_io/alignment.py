"""Values from outside a table go with its rows by position, unless their index says otherwise."""

from typing import Any

import pandas as pd

from interplay._errors import InputError
from interplay._io.plink.fileset import GenotypeTable
from interplay._io.plink.phenotypes import find_people
from interplay._io.tables import PandasTable, RawTable


def lined_up(table: RawTable, given: Any, role: str) -> Any:
    if isinstance(table, GenotypeTable) and isinstance(given, pd.Series):
        return _by_person(table, given, role)
    if isinstance(table, PandasTable):
        require_same_order(table, given, role)
    return given


def require_same_order(rows: Any, given: Any, role: str, beside: str = "table") -> None:
    """Refuse values whose pandas index is that of the `rows` that they go with, in another order."""
    own, other = (getattr(one, "index", None) for one in (rows, given))
    if isinstance(own, pd.Index) and isinstance(other, pd.Index) and _is_reordered(other, own):
        raise InputError(
            f"The {role} has the index of the {beside}, in another order. To match rows by label, give "
            f"values.loc[{beside}.index]. To match them by position, give values.to_numpy()."
        )


def _is_reordered(given: "pd.Index[Any]", own: "pd.Index[Any]") -> bool:
    alike = len(given) == len(own) and given.nlevels == own.nlevels
    return alike and not given.equals(own) and bool(given.isin(own).all() & own.isin(given).all())


def _by_person(table: GenotypeTable, given: "pd.Series[Any]", role: str) -> "pd.Series[Any]":
    """Put a series indexed by IID, or by FID and IID, in the .fam's order."""
    index = given.index
    if not len(index):
        raise InputError(f"The {role} is empty. Give a value for each person.")
    if index.nlevels == 1 and index.dtype.kind in "iu" and str(index.name).lstrip("#").upper() != "IID":
        if not index.is_monotonic_increasing:
            raise InputError(
                f"The {role} has a shuffled index of numbers. If they are IDs, name the index 'IID'. If the "
                "values are in the order of the .fam, give them as an array."
            )
        return given
    listed = index.to_frame(index=False).astype(object).map(str)
    remedy = "Index it by IID, or by FID and IID, read as text."
    rows = find_people(table.ids.iloc[:, -index.nlevels :], listed, f"the {role}'s index", remedy)
    return given.reset_index(drop=True).reindex(rows)
