"""Phenotypes as PLINK codes them, and a file of them matched to the people of a fileset."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from interplay._arrays import Integers
from interplay._errors import InputError
from interplay._io.columns import Column, Dialect, Labels
from interplay._io.header import Hints
from interplay._io.plaintext.decoding import to_utf8
from interplay._io.plaintext.layout import find_layout
from interplay._io.plaintext.splitting import split_rows
from interplay._io.tables import TextTable

PHENOTYPE = "phenotype"
_MISSING = re.compile(r"-9([.,]0*)?|na|nan|\.|", re.IGNORECASE)
_IDS = ["FID", "IID"]


def type_covariate(name: str, cells: Sequence[str]) -> Column:
    text = pa.array(["" if _MISSING.fullmatch(cell) else cell for cell in cells], pa.string())
    return TextTable(pa.table({name: text})).column(0)


def type_phenotype(name: str, cells: Sequence[str], where: str) -> tuple[Column, list[str]]:
    """Read cases and controls if every value is 0, 1 or 2, and otherwise a column like any other."""
    column = type_covariate(name, cells)
    if isinstance(column, Labels) or not np.isin(column.values[~column.is_missing()], (0, 1, 2)).all():
        return column, []
    controls, cases = column.values == 1, column.values == 2
    if controls.any() and (column.values == 0).any() and not cases.any():
        raise InputError(
            f"The phenotype {name!r} in {where} holds only 0 and 1, and to PLINK 0 means missing. If this is "
            "0/1 coding, recode controls as 1 and cases as 2, as plink --1 --make-bed does."
        )
    index = np.select([cases, controls], [0, 1], -1).astype(np.int32)
    note = (
        f"{name!r} in {where} has {controls.sum():,} controls (1), {cases.sum():,} cases (2) "
        f"and {(index < 0).sum():,} missing."
    )
    return Labels(name, np.array(["case", "control"], object), index), [note]


def match_phenotypes(path: str, people: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Give a file's phenotypes, as text, in the order of `people`, and notes about the matching."""
    where = repr(path)
    listed = _with_names(_read_cells(path, where), where)
    keys = [key for key in _IDS if key in listed]
    remedy = "Start each line with the .fam's FID and IID, or head a single column of IDs with IID."
    rows = find_people(people[keys], listed[keys], where, remedy)
    found = int((rows >= 0).sum())
    note = (
        f"{where} lists {found:,} of the fileset's {len(people):,} people, "
        f"and {len(listed) - found:,} who are not in it."
    )
    matched = listed.drop(columns=keys).reindex(rows, fill_value="")
    return matched, [] if found == len(people) == len(listed) else [note]


def find_people(people: pd.DataFrame, listed: pd.DataFrame, where: str, remedy: str) -> Integers:
    """Give the row of `listed` that has each person's IDs, or -1."""
    for ids, place in ((listed, where), (people, "the .fam")):
        if (repeated := ids.duplicated()).any():
            raise InputError(
                f"The ID {' '.join(ids[repeated].iloc[0])!r} occurs more than once in {place}, so people "
                "cannot be matched. Give each person one row, with an FID and IID of their own."
            )
    if listed.shape[1] == people.shape[1]:
        rows = pd.MultiIndex.from_frame(listed).get_indexer(pd.MultiIndex.from_frame(people))
        if rows.max() >= 0:
            return np.asarray(rows)
    raise InputError(
        f"No ID in {where} is in the .fam: one starts with {' '.join(listed.iloc[0])!r}, the other with "
        f"{' '.join(people.iloc[0])!r}. {remedy}"
    )


def _read_cells(path: str, where: str) -> pd.DataFrame:
    try:
        with Path(path).expanduser().open("rb") as file:
            content = b"".join(to_utf8(file, where, None))
    except OSError as error:
        raise InputError(
            f"Cannot read the phenotype file {where}: {error.strerror}. Check the path."
        ) from None
    # PLINK takes any run of blanks for one separator, which no other table does.
    if by_blanks := re.match(rb"\s*[^\s,;]+ ", content):
        content = b"\n".join(b" ".join(line.split()) for line in content.splitlines())
    layout = find_layout(content, where, Hints(Dialect(" " if by_blanks else None), header=False))
    cells: pd.DataFrame = split_rows(content, where, layout, layout.data_start(content)).to_pandas()
    return cells.fillna("").map(str.strip).astype(object)


def _with_names(rows: pd.DataFrame, where: str) -> pd.DataFrame:
    first = rows.iloc[0].tolist()
    heads = [cell.lstrip("#").upper() for cell in first[:2]]
    if heads == _IDS or heads[:1] == ["IID"]:
        keys = _IDS if heads == _IDS else ["IID"]
        traits, rows = first[len(keys) :], rows.iloc[1:]
    else:
        keys = _IDS
        traits = [PHENOTYPE] if len(first) == 3 else [f"PHENO{at}" for at in range(1, len(first) - 1)]
    if rows.empty or not traits:
        raise InputError(
            f"{where} holds no phenotypes. Give each person a line of FID, IID and phenotype, or head a "
            "single column of IDs with IID."
        )
    names = [*keys, *traits]
    if len(set(names)) < len(names):
        twice = next(name for name in names if names.count(name) > 1)
        raise InputError(f"{where} has several columns named {twice!r}. Give each its own name.")
    return rows.set_axis(names, axis=1).reset_index(drop=True)
