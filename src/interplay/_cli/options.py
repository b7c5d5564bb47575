"""Groups of flags that several commands take, by naming the class as the type of a parameter.

Each group's ``keywords`` are the library's arguments of the same names.
"""

import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

import interplay
from interplay._cli import spellings
from interplay._cli.arguments import Bins, Count, Name, Names, is_fileset
from interplay._errors import InputError

_WAYS = {"up": 1, "1": 1, "+1": 1, "down": -1, "-1": -1}
_NUMBER = re.compile(r"-?[0-9]*\.?[0-9]+")
_Share = Annotated[float | None, Parameter(metavar="SHARE")]
_Switch = Annotated[bool, Parameter(show_default=False)]
_FILESETS = Group("PLINK filesets", sort_key=5)
_COHORT_SWITCHES = ("kinship_file", "no_kinship", "no_sex")


@Parameter(name="*", group=Group("Reading the file", sort_key=1))
@dataclass(frozen=True, kw_only=True)
class Reading:
    no_header: _Switch = False
    """The first row is data. The columns are x0, x1, ..."""
    separator: Annotated[str | None, Parameter(metavar="CHAR")] = None
    """The character between cells, or 'tab'. Found from the file if not given."""
    encoding: Annotated[str | None, Parameter(metavar="NAME")] = None
    """The text's encoding, such as cp1250. Found from the file if not given."""
    sheet: Annotated[str | None, Parameter(metavar="NAME")] = None
    """A workbook's sheet. The first that has the columns needed if not given."""
    decimal: Annotated[str | None, Parameter(metavar="CHAR")] = None
    """The decimal mark, a point or a comma. Found for each column if not given."""
    day_first: _Switch = False
    """01/02/2024 is in February."""
    month_first: _Switch = False
    """01/02/2024 is in January."""

    def keywords(self) -> dict[str, Any]:
        if self.day_first and self.month_first:
            raise InputError("--day-first and --month-first contradict each other. Give one of them.")
        separator = "\t" if self.separator == "tab" else self.separator
        return {
            "separator": separator,
            "encoding": self.encoding,
            "header": not self.no_header,
            "sheet": self.sheet,
            "decimal": self.decimal,
            "day_first": self.day_first if self.day_first or self.month_first else None,
        }


@Parameter(name="*", group=_FILESETS)
@dataclass(frozen=True, kw_only=True)
class Genetics:
    phenotype: Annotated[str | None, Parameter(metavar="FILE")] = None
    """Phenotypes by FID and IID, in place of the .fam's, whose name is 'phenotype'."""
    min_maf: _Share = None
    """Set aside SNPs whose minor allele is rarer than this, as in 0.05."""
    min_call_rate: _Share = None
    """Set aside SNPs that are called in a smaller share of people, as in 0.95."""

    def keywords(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if value is not None}


@Parameter(name="*", group=_FILESETS)
@dataclass(frozen=True, kw_only=True)
class Cohort(Genetics):
    components: Count = None
    """Allow for this many principal components of the genotypes. If not given, 10 where they are needed."""
    kinship: _Switch = False
    """Allow for relatives, by a mixed model on the kinship of the genotypes."""
    kinship_file: Annotated[str | None, Parameter(metavar="FILE")] = None
    """The same with this kinship: PLINK's .rel or GCTA's .grm.bin."""
    no_kinship: _Switch = False
    """Use no mixed model, even where the trait follows relatedness."""
    no_sex: _Switch = False
    """Do not allow for the .fam's sex, and set chromosome X aside."""

    def keywords(self) -> dict[str, Any]:
        if self.no_kinship and (self.kinship or self.kinship_file):
            raise InputError("--no-kinship contradicts --kinship and --kinship-file. Give one of them.")
        given = {name: value for name, value in super().keywords().items() if name not in _COHORT_SWITCHES}
        kinship = self.kinship_file or self.kinship or (False if self.no_kinship else None)
        return given | {"kinship": kinship, "sex": not self.no_sex}


COLUMNS = Group(
    "Columns", sort_key=2, help='COLS and VALUES are lists, as in id,"size, cm". Flags can repeat.'
)
_ROWS = Group("Rows", sort_key=3)


@Parameter(name="*", group=COLUMNS)
@dataclass(frozen=True, kw_only=True)
class Columns:
    ignore: Names = ()
    """Leave these columns out."""
    nominal: Names = ()
    """Read these columns as categories."""
    all_nominal: _Switch = False
    """Read every column as categories, except those in --numeric."""
    numeric: Names = ()
    """Read these columns as numbers."""
    special: Annotated[tuple[str, ...], Parameter(metavar="COL=VALUES", show_default=False)] = ()
    """Codes that keep levels of their own, as in late=-1,-2."""
    bins: Bins = ()
    """How to cut numbers: auto, a number of bins, mdl, or cut points as in age=30,45,60."""
    max_levels: Count = None
    """Past this many levels, pool the rarest. If not given, 64, or more where the rows support them."""

    def keywords(self) -> dict[str, Any]:
        return {
            "ignore": spellings.items("--ignore", self.ignore),
            "nominal": self.all_nominal or spellings.items("--nominal", self.nominal),
            "numeric": spellings.items("--numeric", self.numeric),
            "special": spellings.items_by_column("--special", self.special, "late=-1,-2") or None,
            "bins": spellings.bins(self.bins) if self.bins else None,
            "max_levels": self.max_levels,
        }


@Parameter(name="*", group=COLUMNS)
@dataclass(frozen=True, kw_only=True)
class Encoding(Columns):
    bins: Bins = ()
    """How to cut numbers: auto (the default), a number of bins, mdl, or cut points as in age=30,45,60."""
    missing: Annotated[Literal["level", "drop"] | None, Parameter(metavar="RULE")] = None
    """An empty cell is a level (the default), or drops its row from that column's pairs (as in a .bed)."""

    def keywords(self) -> dict[str, Any]:
        missing = {"missing": self.missing} if self.missing else {}
        return super().keywords() | {"bins": spellings.bins(self.bins)} | missing


@Parameter(name="*", group=COLUMNS)
@dataclass(frozen=True, kw_only=True)
class ModelColumns(Columns):
    max_levels: Count = None
    """Past this many levels, pool the rarest. If not given, at least 256 for the additive model, else 64."""


@Parameter(name="*", group=Group("The additive model", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class Additive:
    max_order: Count = None
    """The most columns in a term, from 1 to 4. 4 if not given."""
    max_terms: Count = None
    """The most terms of two or more columns."""
    force: Names = ()
    """Add the term over these columns whatever the evidence. Repeat the flag for more."""
    forbid: Names = ()
    """Let no term hold all of these columns. Repeat the flag for more."""
    offset: Name = None
    """The column of a known part of each row's score, on the link's scale."""
    exposure: Name = None
    """The column that multiplies each row's mean, such as years insured. For poisson, gamma and tweedie."""
    power: Annotated[float | None, Parameter(metavar="P")] = None
    """Of the mean in tweedie's variance, between 1 and 2. 1.5 if not given."""
    monotone: Annotated[tuple[str, ...], Parameter(metavar="COL=WAY", show_default=False)] = ()
    """Let the prediction only rise, or only fall, with a column: age=up or age=down. Repeat it for more."""
    bands: Count = None
    """Cut each number into at most so many bands, in place of a smooth curve."""
    base: Annotated[tuple[str, ...], Parameter(metavar="COL=LEVEL", show_default=False)] = ()
    """A column's base level in the rating table. If not given, the one with the most exposure."""
    threads: Count = None
    """The threads of a fit. 1 if not given."""

    def keywords(self) -> dict[str, Any]:
        ways = _one_by_column("--monotone", self.monotone, "age=up")
        if unknown := [way for way in ways.values() if way.lower() not in _WAYS]:
            raise InputError(f"--monotone cannot be {unknown[0]!r}. Write it as in age=up or age=down.")
        return vars(self) | {
            "n_jobs": self.threads,
            "monotone": {name: _WAYS[way.lower()] for name, way in ways.items()} or None,
            "base": _one_by_column("--base", self.base, "area=C") or None,
            "force": [spellings.items("--force", [term]) for term in self.force] or None,
            "forbid": [spellings.items("--forbid", [term]) for term in self.forbid] or None,
        }


@Parameter(name="*", group=Group("The additive model", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class LaterOffsets:
    offset: Name = None
    """A column, or one number for all rows, in place of the fit's offset."""
    exposure: Name = None
    """A column, or one number for all rows, in place of the fit's exposure. 1 gives rates."""

    def keywords(self) -> dict[str, str | float]:
        given = {role: text for role, text in vars(self).items() if text is not None}
        return {role: float(text) if _NUMBER.fullmatch(text) else text for role, text in given.items()}


@Parameter(name="*", group=_ROWS)
@dataclass(frozen=True, kw_only=True)
class Sampling:
    frequency: Name = None
    """The column that says how many times each row occurs."""
    weight: Name = None
    """The column of sampling weights."""
    cluster_by: Name = None
    """The column that marks rows which belong together, such as one person's."""

    def keywords(self) -> dict[str, Any]:
        return dict(vars(self))


def _one_by_column(flag: str, arguments: tuple[str, ...], example: str) -> dict[str, str]:
    found = spellings.items_by_column(flag, arguments, example)
    if several := [name for name, values in found.items() if len(set(values)) > 1]:
        raise InputError(f"{flag} has several values for {several[0]!r}. Give one, as in {flag} {example}.")
    return {name: values[0] for name, values in found.items()}


def refuse_given(flags: object, defaults: object, why: str) -> None:
    for name, value in vars(flags).items():
        if value != getattr(defaults, name):
            raise InputError(f"--{name.replace('_', '-')} {why}. Leave the flag out.")


def open_source(file: str, reading: Reading, genetics: Genetics) -> object:
    if is_fileset(file):
        refuse_given(reading, Reading(), f"does not apply to the PLINK fileset {file!r}")
        return interplay.read_plink(file, **genetics.keywords())
    refuse_given(genetics, type(genetics)(), f"is for a PLINK fileset, and {file!r} is no .bed file")
    return interplay.read_table(file, **reading.keywords())
