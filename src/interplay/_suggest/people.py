"""Line up values that carry people's IDs with a PLINK fileset."""

from typing import Any

import pandas as pd

from interplay._errors import InputError
from interplay._io.plink import GenotypeTable
from interplay._io.tables import Table


def lined_up(table: Table, given: Any, role: str) -> Any:
    """Put a series or frame indexed by IID, or by FID and IID, in the .fam's order. Leave all else alone."""
    if not isinstance(table, GenotypeTable) or not isinstance(given, pd.Series | pd.DataFrame):
        return given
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
    ids = index.to_frame(index=False).astype(str)
    listed, people = (pd.MultiIndex.from_frame(one) for one in (ids, table.ids.iloc[:, -index.nlevels :]))
    for keys, place in ((listed, f"the {role}'s index"), (people, "the .fam")):
        if keys.has_duplicates:
            raise InputError(
                f"The ID {_first(keys[keys.duplicated()])!r} occurs more than once in {place}. Give "
                "each person one value, indexed by FID and IID."
            )
    if index.nlevels > 2 or (rows := listed.get_indexer(people)).max() < 0:
        raise InputError(
            f"No ID in the {role}'s index is in the .fam: one starts with {_first(listed)!r}, the other "
            f"with {_first(people)!r}. Index it by IID, or by FID and IID, read as text."
        )
    return given.reset_index(drop=True).reindex(rows)


def _first(ids: pd.MultiIndex) -> str:
    return " ".join(map(str, ids[0]))
