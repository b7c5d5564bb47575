"""The roles of a fileset's people: covariates from files and frames, and the sex of the .fam."""

import os
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from interplay._data.roles import Role, Roles, read_roles
from interplay._errors import InputError
from interplay._io.columns import Column, Labels, Numbers, spell
from interplay._io.header import fold
from interplay._io.plink.fileset import GenotypeTable
from interplay._io.plink.phenotypes import IDS, PHENOTYPE, as_id, match_file, match_people, type_covariate
from interplay._io.tables import numbered

SEX = "sex"
_ID_NAME = re.compile(r"id$|^id|sample|subject|person|participant", re.IGNORECASE)
_NO_COVARIATES = {"pat", "mat", "sid", PHENOTYPE}  # PLINK can write these into a file of covariates.


def read_fileset_roles(raw: GenotypeTable, target: Any, covariates: Any = None, **others: Any) -> Roles:
    """As `read_roles`. The role "covariate" is missing for those who lack one, whom PLINK drops too."""
    sources, rest = _split(raw, covariates)
    roles = dict(read_roles(raw, target, covariates=rest, **others))
    taken = _NO_COVARIATES | {
        fold(role.name) for columns in roles.values() for role in columns if role.position
    }
    found = [*roles.get("covariates", ())]
    for source in sources:
        found += [Role(column.name, None, column) for column in _columns(raw, source, taken)]
    if found:
        roles["covariate"] = [Role("covariate", None, _completeness(found))]
    if np.ptp(raw.sexes):
        _refuse_sex_as_target(raw, *roles["target"])
        sexes = Labels(SEX, np.array(["female", "male", "unknown"], object), 2 - raw.sexes.astype(np.int32))
        found.append(Role(SEX, None, sexes.without_unused()))
    return roles | {"covariates": found} if found else roles


def _refuse_sex_as_target(raw: GenotypeTable, target: Role) -> None:
    values = numbered(raw.column(raw.positions[target.name]) if target.given is None else target.given)
    is_known = (values >= 0) & (raw.sexes > 0)
    if len(np.unique(values[is_known])) == 2 == len(np.unique((3 * values + raw.sexes)[is_known])) and np.ptp(
        raw.sexes[is_known]
    ):
        raise InputError(
            f"The target {target.name!r} is the .fam's sex, which is allowed for by default. To scan it "
            "even so, leave sex unused.",
            option="sex",
        )


def _split(raw: GenotypeTable, given: Any) -> tuple[list[Any], Any]:
    """The files and frames that list people by ID, and what is left, which any table would take."""
    frame = given.to_pandas() if hasattr(given, "to_pandas") else given
    if isinstance(frame, pd.DataFrame) and (names := _with_ids_named(raw, frame)):
        return [frame.set_axis(names, axis=1)], None
    items = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(items, list | tuple | set) or not all(
        isinstance(one, str | os.PathLike) for one in items
    ):
        return [], given
    traits, files, names = set(map(fold, raw.names[len(raw.snps) :])), [], []
    for item in sorted(items, key=str) if isinstance(items, set) else items:
        if isinstance(item, str) and (item in raw.positions or fold(item) in traits):
            names.append(item)
        elif not isinstance(item, str) or os.path.exists(os.path.expanduser(item)):
            files.append(os.fspath(item))
        elif fold(item) != SEX or not raw.sexes.any():  # The .fam's is allowed for in any case.
            raise InputError(
                f"There is no column or file {item!r}, given for covariates. Give a file of FID, IID and "
                "covariates, or name columns of the phenotype file.",
                option="covariates",
            )
    return files, names or None


def _with_ids_named(raw: GenotypeTable, frame: pd.DataFrame) -> list[Any] | None:
    """Its columns' names, if it holds IDs under any name. Its rows must then not go by position."""
    names = list(frame.columns)
    if "IID" in map(as_id, names):
        return names

    def matches(own: pd.DataFrame) -> int:
        ids = raw.ids.iloc[:, -own.shape[1] :].to_numpy()
        found = len(set(map(tuple, own.astype(object).map(spell).to_numpy())) & set(map(tuple, ids)))
        return found * (2 * found > min(len(frame), raw.rows))

    if len(names) > 1 and matches(frame.iloc[:, :2]):  # as a file without a header is loaded
        return [*IDS, *names[2:]]
    if frame.index.dtype.kind not in "iu" or as_id(frame.index.name) == "IID":
        return None
    # Numbers can equal the IDs by chance, as ranks do, so they need a name that says so.
    counts = [
        matches(frame.iloc[:, [at]]) if kind.kind not in "iuf" or _ID_NAME.search(str(name)) else 0
        for at, (name, kind) in enumerate(frame.dtypes.items())
    ]
    if not any(counts):
        return None
    names[int(np.argmax(counts))] = "IID"
    return names


def _columns(raw: GenotypeTable, source: Any, taken: set[str]) -> Iterator[Column]:
    if isinstance(source, pd.DataFrame):
        if source.empty:
            raise InputError("covariates is empty. Give a row for each person.", option="covariates")
        names = list(map(as_id, source.columns))
        listed = source.astype(object).map(spell).where(source.notna(), "").set_axis(names, axis=1)
        cells, notes = match_people(listed.astype(object), raw.ids, "the frame of covariates")
    else:
        cells, notes = match_file(source, raw.ids, "covariate")
    raw.notes += notes
    for name, own in cells.items():
        if fold(str(name)) not in taken:
            yield type_covariate(str(name), own.tolist())


def _completeness(covariates: list[Role]) -> Numbers:
    gaps = {role.name: role.given.is_missing() for role in covariates if role.given is not None}
    lacking = np.logical_or.reduce(list(gaps.values()))
    if lacking.all():
        worst = max(gaps, key=lambda name: gaps[name].sum())
        raise InputError(
            f"No person has every covariate: {worst!r} is missing for {gaps[worst].sum():,} of "
            f"{len(lacking):,}. Leave it out.",
            option="covariates",
        )
    return Numbers("covariate", np.where(lacking, np.nan, 0))
