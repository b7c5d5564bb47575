"""A PLINK 1 fileset as a table: a row for each person, a column for each SNP, and then the phenotypes."""

import csv
import os
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay._arrays import Integers
from interplay._errors import InputError
from interplay._io.columns import Column, Labels
from interplay._io.header import fold
from interplay._io.plink.phenotypes import PHENOTYPE, match_phenotypes, type_covariate, type_phenotype
from interplay._io.tables import RawTable

_SNP_MAJOR, _PERSON_MAJOR = b"\x6c\x1b\x01", b"\x6c\x1b\x00"
_FAM = {"FID": object, "IID": object, "father": object, "mother": object, "sex": object, PHENOTYPE: object}
_BIM = {
    "chromosome": object,
    "name": object,
    "centimorgans": object,
    "position": np.int64,
    "allele_1": object,
    "allele_2": object,
}


@dataclass(frozen=True)
class Fileset:
    """A PLINK fileset and the way to read it. Nothing is read until it is used."""

    path: str
    phenotype: str | None = None
    min_maf: float = 0.0
    min_call_rate: float = 0.0


def read_plink(
    path: str | os.PathLike[str],
    *,
    phenotype: str | os.PathLike[str] | None = None,
    min_maf: float = 0.0,
    min_call_rate: float = 0.0,
) -> Fileset:
    """Describe how to read a PLINK 1 fileset, for use as the `data` of an analysis.

    The path of the ``.bed`` serves as well where the defaults do. It needs the extra ``genetics``.

    Parameters
    ----------
    path : str or path
        The ``.bed`` file, or its name without the suffix. The ``.bim`` and ``.fam`` lie beside it.
    phenotype : str or path, optional
        A file of ``FID``, ``IID`` and phenotypes, any of which can be the target. By default the target
        ``"phenotype"`` comes from the ``.fam``.
    min_maf : float, default 0
        Set aside SNPs whose minor allele is rarer than this among the people analyzed.
    min_call_rate : float, default 0
        Set aside SNPs that are called in a smaller share of the people analyzed.

    Returns
    -------
    Fileset
        The paths and the options.

    Examples
    --------
    >>> import interplay
    >>> interplay.read_plink("study", min_maf=0.05)
    Fileset(path='study.bed', phenotype=None, min_maf=0.05, min_call_rate=0.0)
    """
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"read_plink takes a path, not a {type(path).__name__}. Give that of the .bed file.")
    if not isinstance(phenotype, str | os.PathLike | None):
        raise InputError(
            f"phenotype cannot be a {type(phenotype).__name__}. Give a file's path, or pass the values as "
            "the target, in the order of the .fam."
        )
    bed = os.fspath(path)
    return Fileset(
        bed if bed.lower().endswith(".bed") else bed + ".bed",
        None if phenotype is None else os.fspath(phenotype),
        _share("min_maf", min_maf, 0.5, 0.05),
        _share("min_call_rate", min_call_rate, 1, 0.95),
    )


def _share(name: str, value: Any, most: float, usual: float) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 <= float(value) <= most:
        raise InputError(f"{name} cannot be {value!r}. Give a number from 0 to {most}, such as {usual}.")
    return float(value)


def as_fileset(data: Any) -> Fileset | None:
    if isinstance(data, str | os.PathLike) and os.fspath(data).lower().endswith(".bed"):
        return read_plink(data)
    return data if isinstance(data, Fileset) else None


class GenotypeTable(RawTable):
    """The calls stay on disk until they are asked for."""

    def __init__(self, fileset: Fileset, expect: Collection[str]) -> None:
        self.fileset = fileset
        bed = Path(fileset.path).expanduser()
        size = _checked_size(bed)
        people, self.snps = (
            _read_listing(bed.with_suffix(".fam"), _FAM),
            _read_listing(bed.with_suffix(".bim"), _BIM),
        )
        self.ids = people[["FID", "IID"]]
        self._bed = _open_bed(bed, size, len(people), len(self.snps))
        self._fam, self._in_fam = repr(str(bed.with_suffix(".fam"))), []
        if fileset.phenotype is not None:
            self._phenotypes, notes = match_phenotypes(fileset.phenotype, people)
            listed = {fold(str(name)) for name in self._phenotypes}
            if PHENOTYPE in expect and PHENOTYPE not in listed and listed <= set(map(fold, expect)):
                self._phenotypes = self._phenotypes.reset_index(drop=True)  # It holds only predictions.
                self._phenotypes[PHENOTYPE] = people[PHENOTYPE]
                self._in_fam = [PHENOTYPE]
        else:  # A target that is given as an array replaces the .fam's, however that is coded.
            self._phenotypes, notes = people[[PHENOTYPE] if expect else []], []
        self._where = repr(fileset.phenotype) if fileset.phenotype else self._fam
        traits = list(self._phenotypes.columns)
        names, renamed = _unique_names(self.snps, traits)
        super().__init__([*names, *traits], len(people))
        self.notes += notes + renamed

    def calls(self, snps: Integers, people: Integers | slice, threads: int) -> NDArray[np.int8]:
        """Give the copies of allele 1 as (SNPs, people). A missing call is negative."""
        calls: NDArray[np.int8] = self._bed.read((people, snps), "int8", order="F", num_threads=threads)
        return calls.T

    def column(self, position: int, *, keep_spelling: bool = False) -> Column:
        name = self.names[position]
        if position < len(self.snps):
            copies = self.calls(np.array([position]), slice(None), 1)[0]
            spellings = genotype_names(*self.snps.loc[position, ["allele_1", "allele_2"]])
            return Labels(name, np.array(spellings, object), copies.clip(-1).astype(np.int32)).respelled(
                spellings
            )
        where = self._fam if name in self._in_fam else self._where
        column, notes = type_phenotype(name, self._phenotypes[name].tolist(), where)
        self.notes[:0] = [note for note in notes if note not in self.notes]
        return column

    def covariate(self, position: int) -> Column:
        """Read a column that is not the target, in which 0, 1 and 2 are plain numbers."""
        name = self.names[position]
        if position < len(self.snps):
            return self.column(position)
        return type_covariate(name, self._phenotypes[name].tolist())

    def find(self, name: object, role: str) -> int:
        if role not in ("target", "prediction") or str(name) in self.positions:
            return super().find(name, role)
        traits = self.names[len(self.snps) :]
        if role == "prediction" and fold(str(name)) not in map(fold, traits):
            raise InputError(
                f"There is no column {str(name)!r} in {self._where}, given for prediction. Put the "
                "predictions in the phenotype file, under a header such as: FID IID risk."
            )
        alike = [trait for trait in traits if fold(str(name)) in (fold(trait), PHENOTYPE)]
        if len(alike) != 1:
            choices = " or ".join(map(repr, traits[:8] or [PHENOTYPE]))
            raise InputError(f"There is no phenotype {str(name)!r} in {self._where}. Give {choices}.")
        return self.positions[alike[0]]


def genotype_names(one: object, two: object) -> list[str]:
    """Spell the genotypes with none, one and two copies of allele `one`."""
    if one == two:  # Both are unknown.
        one, two = "A1", "A2"
    return [f"{two}/{two}", f"{one}/{two}", f"{one}/{one}"]


def _checked_size(bed: Path) -> int:
    try:
        with bed.open("rb") as file:
            mark, size = file.read(3), os.fstat(file.fileno()).st_size
    except OSError as error:
        raise InputError(f"Cannot read {str(bed)!r}: {error.strerror}. Check the path.") from None
    if mark == _PERSON_MAJOR:
        raise InputError(
            f"{str(bed)!r} is in PLINK's old individual-major layout. Rewrite it with plink --make-bed."
        )
    if mark != _SNP_MAJOR:
        raise InputError(f"{str(bed)!r} is not a PLINK 1 genotype file. Make one with plink --make-bed.")
    return size


def _open_bed(bed: Path, size: int, people: int, snps: int) -> Any:
    if size != (expected := len(_SNP_MAJOR) + (people + 3) // 4 * snps):
        raise InputError(
            f"{str(bed)!r} has {size:,} bytes, but the {people:,} people of its .fam and the {snps:,} SNPs "
            f"of its .bim need {expected:,}. Copy all three files again, from one fileset."
        )
    try:
        from bed_reader import open_bed
    except ImportError:
        raise InputError(
            "Reading a PLINK fileset needs the package bed-reader. Run: pip install 'interplay[genetics]'"
        ) from None
    return open_bed(bed, iid_count=people, sid_count=snps)


def _read_listing(path: Path, fields: dict[str, Any]) -> pd.DataFrame:
    """Read a .fam or a .bim. bed-reader's own parser takes one delimiter, where PLINK takes any blanks."""
    remedy = f"Each line needs these, separated by blanks: {', '.join(fields)}."
    try:
        listing = pd.read_csv(
            path,
            sep=r"\s+",
            header=None,
            dtype=dict(enumerate(fields.values())),
            na_filter=False,
            quoting=csv.QUOTE_NONE,
            encoding_errors="backslashreplace",
        )
    except OSError as error:
        raise InputError(
            f"Cannot read {str(path)!r}: {error.strerror}. Keep the .bed, .bim and .fam in one folder, "
            "under one name."
        ) from None
    except (ValueError, OverflowError) as error:
        raise InputError(f"Cannot read {str(path)!r}: {str(error).strip()}. {remedy}") from None
    if listing.shape[1] < len(fields) or (listing[len(fields) - 1] == "").any():
        raise InputError(f"{str(path)!r} has a line with too few fields. {remedy}")
    return listing.iloc[:, : len(fields)].set_axis(list(fields), axis=1)


def _unique_names(snps: pd.DataFrame, taken: Sequence[str]) -> tuple[list[str], list[str]]:
    """Name a nameless SNP by its place, and number the repeats of a name. Also give a note of that."""
    names = snps["name"].copy()
    if (nameless := names == ".").any():
        places = snps[nameless]
        names[nameless] = places["chromosome"].astype(str) + ":" + places["position"].astype(str)
    names = pd.concat([pd.Series(taken, dtype=object), names], ignore_index=True)
    while (repeated := names.duplicated()).any():
        repeats = names[repeated]
        names[repeated] = repeats + "#" + (repeats.groupby(repeats, sort=False).cumcount() + 2).astype(str)
    unique = names.to_numpy()[len(taken) :]
    changed = np.flatnonzero(unique != snps["name"].to_numpy())
    if not len(changed):
        return unique.tolist(), []
    return unique.tolist(), [
        f"SNPs with no name or a repeated one were renamed, {len(changed):,} in all: the first, "
        f"{snps.at[changed[0], 'name']!r}, is now {unique[changed[0]]!r}."
    ]
