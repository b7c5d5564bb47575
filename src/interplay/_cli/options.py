"""Groups of flags. A command takes a group by naming its class as the type of a parameter.

Each group's ``keywords`` are the library's arguments of the same names.
"""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cyclopts import Group, Parameter

from interplay._cli import spellings
from interplay._errors import InputError

MAIN = Group("Main", sort_key=0)
REPORT = Parameter(group=MAIN, metavar="OUT.html", help="Write an HTML report here.")


def _refuse_flag(_type: object, file: str) -> None:
    """FILE must take a hyphen for standard input, and so would take a misspelt flag too."""
    if file.startswith("-") and file != "-":
        raise ValueError("There is no such option. For a file of that name, put ./ in front.")


def _refuse_fileset(_type: object, file: str) -> None:
    if file.lower().endswith(".bed"):
        raise ValueError(
            "Only analyze and suggest read a PLINK fileset. Export the SNPs that you need as a table."
        )


File = Annotated[
    str,
    Parameter(
        group=MAIN,
        allow_leading_hyphen=True,
        validator=_refuse_flag,
        help="The table: CSV or other text, Excel, Parquet, ARFF, Orange or .bed. '-' is standard input.",
    ),
]
TableFile = Annotated[
    str,
    Parameter(
        group=MAIN,
        allow_leading_hyphen=True,
        validator=(_refuse_flag, _refuse_fileset),
        help="The table: CSV or other text, Excel, Parquet, ARFF or Orange. '-' is standard input.",
    ),
]
ModelFile = Annotated[str, Parameter(group=MAIN, help="A model's file, from 'interplay fit' or from save.")]
Target = Annotated[str, Parameter(group=MAIN, metavar="COL", help="The column to explain.")]
Format = Annotated[
    Literal["table", "csv", "json"],
    Parameter(group=MAIN, metavar="FORMAT", help="What to print."),
]

_Columns = Annotated[tuple[str, ...], Parameter(metavar="COLS", show_default=False)]
_Column = Annotated[str | None, Parameter(metavar="COL")]
_Count = Annotated[int | None, Parameter(metavar="N")]
_Share = Annotated[float | None, Parameter(metavar="SHARE")]
_Switch = Annotated[bool, Parameter(show_default=False)]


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


@Parameter(name="*", group=Group("PLINK filesets", sort_key=5))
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


_COLUMNS = Group(
    "Columns", sort_key=2, help='COLS and VALUES are lists, as in id,"size, cm". Flags can repeat.'
)
_ROWS = Group("Rows", sort_key=3)
_Bins = Annotated[tuple[str, ...], Parameter(metavar="RULE", show_default=False)]


@Parameter(name="*", group=_COLUMNS)
@dataclass(frozen=True, kw_only=True)
class Columns:
    ignore: _Columns = ()
    """Leave these columns out."""
    nominal: _Columns = ()
    """Read these columns as categories."""
    all_nominal: _Switch = False
    """Read every column as categories, except those in --numeric."""
    numeric: _Columns = ()
    """Read these columns as numbers."""
    special: Annotated[tuple[str, ...], Parameter(metavar="COL=VALUES", show_default=False)] = ()
    """Codes that keep levels of their own, as in late=-1,-2."""
    bins: _Bins = ()
    """How to cut numbers: auto, a number of bins, mdl, or cut points as in age=30,45,60."""
    max_levels: Annotated[int, Parameter(metavar="N")] = 64
    """Past this many levels, pool the rarest."""

    def keywords(self) -> dict[str, Any]:
        return {
            "ignore": spellings.items("--ignore", self.ignore),
            "nominal": self.all_nominal or spellings.items("--nominal", self.nominal),
            "numeric": spellings.items("--numeric", self.numeric),
            "special": spellings.items_by_column("--special", self.special, "late=-1,-2") or None,
            "bins": spellings.bins(self.bins) if self.bins else None,
            "max_levels": self.max_levels,
        }


@Parameter(name="*", group=_COLUMNS)
@dataclass(frozen=True, kw_only=True)
class Encoding(Columns):
    bins: _Bins = ()
    """How to cut numbers: auto (the default), a number of bins, mdl, or cut points as in age=30,45,60."""
    missing: Annotated[Literal["level", "drop"] | None, Parameter(metavar="RULE")] = None
    """An empty cell is a level (the default), or drops its row from that column's pairs (as in a .bed)."""

    def keywords(self) -> dict[str, Any]:
        missing = {"missing": self.missing} if self.missing else {}
        return super().keywords() | {"bins": spellings.bins(self.bins)} | missing


@Parameter(name="*", group=_COLUMNS)
@dataclass(frozen=True, kw_only=True)
class ModelColumns(Columns):
    max_levels: _Count = None  # type: ignore[assignment]
    """Past this many levels, pool the rarest. If not given, 256 for the additive model and 64 for others."""


@Parameter(name="*", group=Group("The additive model", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class Additive:
    max_order: _Count = None
    """The most columns in a term, from 1 to 4. 4 if not given."""
    max_terms: _Count = None
    """The most terms of two or more columns."""
    force: _Columns = ()
    """Add the term over these columns whatever the evidence. Repeat the flag for more."""
    forbid: _Columns = ()
    """Let no term hold all of these columns. Repeat the flag for more."""
    offset: _Column = None
    """The column of a known part of each row's score, on the link's scale."""
    exposure: _Column = None
    """The column that multiplies each row's mean, such as years insured. For poisson and gamma."""

    def keywords(self) -> dict[str, Any]:
        return vars(self) | {
            "force": [spellings.items("--force", [term]) for term in self.force] or None,
            "forbid": [spellings.items("--forbid", [term]) for term in self.forbid] or None,
        }


@Parameter(name="*", group=_ROWS)
@dataclass(frozen=True, kw_only=True)
class Frequency:
    frequency: _Column = None
    """The column that says how many times each row occurs."""


@Parameter(name="*", group=_ROWS)
@dataclass(frozen=True, kw_only=True)
class Weighting(Frequency):
    weight: _Column = None
    """The column of sampling weights."""

    def keywords(self) -> dict[str, Any]:
        return {"frequency": self.frequency, "weight": self.weight}


@Parameter(name="*", group=Group("Scan", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class Scan:
    order: Annotated[int, Parameter(metavar="N")] = 2
    """2 scans every pair, and 3 every triple as well."""
    involving: _Columns = ()
    """Scan only the pairs and triples that hold one of these columns."""
    pairs: Annotated[tuple[str, ...], Parameter(metavar="COL,COL", show_default=False)] = ()
    """Score just this pair. Repeat the flag for more."""
    top: _Count = None
    """Keep the N strongest synergies and N strongest redundancies, or the N surest non-additive pairs."""
    by: Annotated[Literal["gain", "nonadditive"], Parameter(metavar="SCORE")] = "gain"
    """What ranks and keeps pairs. nonadditive seeks effects that depend on the other column."""
    alpha: Annotated[float, Parameter(metavar="RATE")] = 0.05
    """The false discovery rate: a finding needs a q-value no larger than this."""
    threads: _Count = None
    """Threads to count on. One per core if not given."""
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None
    """Count on the Dask cluster whose scheduler listens here."""

    def keywords(self) -> dict[str, Any]:
        return {
            "order": self.order,
            "involving": spellings.items("--involving", self.involving) if self.involving else None,
            "pairs": spellings.pairs(self.pairs) or None,
            "top": self.top,
            "by": self.by,
            "alpha": self.alpha,
            "threads": self.threads,
        }


def refuse_given(flags: object, defaults: object, why: str) -> None:
    for name, value in vars(flags).items():
        if value != getattr(defaults, name):
            raise InputError(f"--{name.replace('_', '-')} {why}. Leave the flag out.")
