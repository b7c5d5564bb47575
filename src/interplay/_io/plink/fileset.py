"""A PLINK 1 fileset as a table: a row for each person, a column for each SNP, and then the phenotypes."""

import csv
import io
import os
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from interplay._arrays import Integers
from interplay._errors import InputError
from interplay._io.columns import Column, Labels
from interplay._io.header import fold
from interplay._io.plink.phenotypes import PHENOTYPE, match_file, read_text, type_covariate, type_phenotype
from interplay._io.tables import RawTable

MALE, FEMALE = 1, 2
_MOST_COMPONENTS = 100
_SNPS_CHECKED = 1000  # for padding
_SEXES = {"1": MALE, "M": MALE, "m": MALE, "2": FEMALE, "F": FEMALE, "f": FEMALE}
_NUMBERED = {"23": "X", "24": "Y", "25": "XY", "26": "MT"}
_SPELLED = {"0X": "X", "0Y": "Y", "M": "MT", "0M": "MT", "PAR1": "XY", "PAR2": "XY"}
_SNP_MAJOR, _PERSON_MAJOR = b"\x6c\x1b\x01", b"\x6c\x1b\x00"
_FAM = ["FID", "IID", "father", "mother", "sex", PHENOTYPE]
_BIM = ["chromosome", "name", "centimorgans", "position", "allele_1", "allele_2"]


@dataclass(frozen=True)
class Fileset:
    """A PLINK fileset and the way to read it. Nothing is read until it is used."""

    path: str
    phenotype: str | None = None
    min_maf: float = 0.0
    min_call_rate: float = 0.0
    sex: bool = field(default=True, repr=False)
    components: int | None = field(default=None, repr=False)
    kinship: Any = field(default=None, repr=False, compare=False)


def read_plink(
    path: str | os.PathLike[str],
    *,
    phenotype: str | os.PathLike[str] | None = None,
    min_maf: float = 0.0,
    min_call_rate: float = 0.0,
    sex: bool = True,
    components: int | None = None,
    kinship: Any = None,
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
    sex : bool, default True
        Allow for the sex in the ``.fam``. Without it, chromosome X is set aside.
    components : int, optional
        Allow for this many principal components of the genotypes. By default ten are used if the trait
        follows population structure that the covariates miss.
    kinship : bool, matrix or path, optional
        Test in a mixed model, for at most 10,000 people. True computes the kinship from the autosomes. A
        matrix is in the order of the ``.fam``, or a frame indexed by ID, and a file is PLINK's ``.rel`` or
        GCTA's ``.grm.bin``. By default it is computed for up to 5,000 people if components do not suffice.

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
    if not isinstance(sex, bool):
        raise InputError(f"sex cannot be {sex!r}. Give True, or False to leave the .fam's sex unused.")
    is_count = isinstance(components, Integral) and not isinstance(components, bool)
    if components is not None and not (is_count and 0 <= components <= _MOST_COMPONENTS):
        raise InputError(
            f"components cannot be {components!r}. Give a whole number from 0 to {_MOST_COMPONENTS}, such "
            "as 10."
        )
    bed = os.fspath(path)
    return Fileset(
        bed if bed.lower().endswith(".bed") else bed + ".bed",
        None if phenotype is None else os.fspath(phenotype),
        _share("min_maf", min_maf, 0.5, 0.05),
        _share("min_call_rate", min_call_rate, 1, 0.95),
        sex,
        None if components is None else int(components),
        bool(kinship) if isinstance(kinship, np.bool_) else kinship,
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
        people, self.snps = _read_listing(bed.with_suffix(".fam"), _FAM), _read_snps(bed.with_suffix(".bim"))
        self.ids = people[["FID", "IID"]]
        self.sexes = np.array(people["sex"].map(_SEXES if fileset.sex else {}).fillna(0), np.int8)
        self._bed = _open_bed(bed, size, len(people), len(self.snps))
        self._fam, self._in_fam = repr(str(bed.with_suffix(".fam"))), []
        if fileset.phenotype is not None:
            self._phenotypes, notes = match_file(fileset.phenotype, people, PHENOTYPE)
            listed = {fold(str(name)) for name in self._phenotypes}
            if PHENOTYPE in expect and PHENOTYPE not in listed and listed <= set(map(fold, expect)):
                self._phenotypes[PHENOTYPE] = people[PHENOTYPE]  # The file holds no target.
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
    _refuse_padding(bed, people, snps)
    try:
        from bed_reader import open_bed
    except ImportError:
        raise InputError(
            "Reading a PLINK fileset needs the package bed-reader. Run: pip install 'interplay[genetics]'"
        ) from None
    return open_bed(bed, iid_count=people, sid_count=snps)


def _refuse_padding(bed: Path, people: int, snps: int) -> None:
    """Four people share a byte, so the size of a .bed does not show that its .fam lacks a line or two."""
    if people % 4:
        calls = np.memmap(bed, np.uint8, "r", len(_SNP_MAJOR), (snps, (people + 3) // 4))
        padding = calls[:: 1 + snps // _SNPS_CHECKED, -1] >> 2 * (people % 4)
        # Some programs pad every SNP with the same other bits, which no person's calls would be.
        if padding.any() and (np.ptp(padding) or snps < 30):
            raise InputError(
                f"{str(bed)!r} holds calls for more than the {people:,} people of its .fam, so they cannot "
                "be matched. Copy all three files again, from one fileset."
            )


def _read_snps(path: Path) -> pd.DataFrame:
    """Beside the .bim's fields, `contig` spells each chromosome in one way: 23 and chrX are X."""
    snps = _read_listing(path, _BIM, optional="centimorgans")
    positions = pd.to_numeric(snps["position"], errors="coerce")
    if (unreadable := ~(positions.abs() < 2**53)).any():
        raise InputError(
            f"{str(path)!r} has the position {snps['position'][unreadable].iloc[0]!r}. {_remedy(_BIM)}"
        )
    codes = {code: code.upper().removeprefix("CHR") for code in snps["chromosome"].unique()}
    codes = {code: str(int(own)) if own.isdecimal() else own for code, own in codes.items()}
    # Cattle and dogs have autosomes 23 to 26, and more after them.
    is_human = not any(own.isdecimal() and int(own) > 26 for own in codes.values())
    aliases = _SPELLED | (_NUMBERED if is_human else {})
    contigs = snps["chromosome"].map({code: aliases.get(own, own) for code, own in codes.items()})
    return snps.assign(position=positions.astype(np.int64), contig=contigs)


def _remedy(fields: Sequence[str]) -> str:
    return f"Each line needs these, separated by blanks: {', '.join(fields)}."


def _read_listing(path: Path, fields: Sequence[str], optional: str | None = None) -> pd.DataFrame:
    """Read a .fam or a .bim. bed-reader's own parser takes one delimiter, where PLINK takes any blanks."""
    try:
        lines = io.StringIO(re.sub(r"\n[ \t]*#.*", "", "\n" + read_text(path)))
        listing = pd.read_csv(
            lines, sep=r"\s+", header=None, dtype=object, na_filter=False, quoting=csv.QUOTE_NONE
        )
    except OSError as error:
        raise InputError(
            f"Cannot read {str(path)!r}: {error.strerror}. Keep the .bed, .bim and .fam in one folder, "
            "under one name."
        ) from None
    except ValueError as error:
        raise InputError(f"Cannot read {str(path)!r}: {str(error).strip()}. {_remedy(fields)}") from None
    present = [name for name in fields if name != optional or listing.shape[1] >= len(fields)]
    if listing.shape[1] < len(present) or (listing[len(present) - 1] == "").any():
        raise InputError(f"{str(path)!r} has a line with too few fields. {_remedy(fields)}")
    return listing.iloc[:, : len(present)].set_axis(present, axis=1)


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
