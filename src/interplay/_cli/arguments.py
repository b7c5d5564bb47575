"""Single arguments and flags that several commands take, and the checks of the paths among them."""

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter, Token

from interplay._errors import InputError
from interplay._files import draft_beside, is_stream, why_not_writable

MAIN = Group("Main", sort_key=0)
REPORT = Parameter(group=MAIN, metavar="OUT.html", help="Write an HTML report here.")


def is_fileset(file: str) -> bool:
    return file.lower().endswith(".bed")


def _refuse_flag(_type: object, file: str) -> None:
    """FILE must take a hyphen for standard input, and so would take a misspelt flag too."""
    if file.startswith("-") and file != "-":
        raise ValueError("There is no such option. For a file of that name, put ./ in front.")


def _refuse_fileset(_type: object, file: str) -> None:
    if is_fileset(file):
        raise ValueError(
            "Only analyze and suggest read a PLINK fileset. Export the SNPs that you need as a table."
        )


def _whole(_type: object, tokens: Sequence[Token]) -> int:
    """cyclopts would round 2.7 to 3."""
    with suppress(ValueError):
        if (number := float(tokens[0].value)).is_integer():
            return int(number)
    raise ValueError(f"{tokens[0].value!r} is no whole number.")


WHOLE = Parameter(converter=_whole)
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
Family = Literal["binomial", "multinomial", "gaussian", "poisson", "gamma", "tweedie"]
Format = Annotated[
    Literal["table", "csv", "json"],
    Parameter(group=MAIN, metavar="FORMAT", help="What to print."),
]

# The kinds of value in the groups of flags.
Names = Annotated[tuple[str, ...], Parameter(metavar="COLS", show_default=False)]
Name = Annotated[str | None, Parameter(metavar="COL")]
Pairs = Annotated[tuple[str, ...], Parameter(metavar="COL,COL", show_default=False)]
Power = Annotated[float | None, Parameter(metavar="POWER")]
Count = Annotated[int | None, WHOLE, Parameter(metavar="N")]
Bins = Annotated[tuple[str, ...], Parameter(metavar="RULE", show_default=False)]


def check_destination(flag: str, path: str, sources: Sequence[str] = ()) -> None:
    """Refuse, before the long work, a path that cannot be written, or is an input under any of its names."""
    final = Path(os.path.realpath(os.path.expanduser(path)))

    def refusal(cause: str) -> InputError:
        return InputError(f"Cannot write {flag} {path!r}: {cause}. Choose another path.")

    try:
        with suppress(FileNotFoundError, NotADirectoryError):
            final.stat()  # From Python 3.14, `exists` hides that a name is too long.
        if final.is_dir() or path.endswith(("/", os.sep)):
            raise refusal("it names a folder, not a file")
        if final.exists():
            if any(_same_file(final, source) for source in sources):
                raise refusal("it is the input file")
            if not os.access(final, os.W_OK):
                raise refusal("it is read-only")
        if is_stream(Path(path).expanduser()):
            return
        if cause := why_not_writable(final):
            raise refusal(cause)
        if not final.parent.is_dir():
            raise refusal("its folder does not exist")
        with draft_beside(final):
            pass
    except OSError as error:
        raise refusal(str(error.strerror)) from error


def _same_file(path: Path, source: str) -> bool:
    source = os.path.expanduser(source)
    return os.path.exists(source) and path.samefile(source)
