"""``interplay suggest``."""

# ruff: noqa: B008  (the groups of flags are frozen, so they are safe as defaults)

from dataclasses import dataclass
from typing import Annotated

from cyclopts import Group, Parameter

from interplay._cli import formats, spellings, terminal
from interplay._cli.arguments import (
    MAIN,
    Bins,
    Count,
    Family,
    File,
    Format,
    Name,
    Names,
    Pairs,
    Target,
    is_fileset,
)
from interplay._cli.options import COLUMNS, Encoding, Genetics, Reading, Sampling, open_source, refuse_given
from interplay._cli.progress import showing_progress
from interplay._errors import InputError

_PREDICTION = Parameter(
    group=MAIN,
    metavar="COLS",
    help="The column of your model's means, exposure included, or one of probabilities for each class.",
)
_FAMILY = Parameter(group=MAIN, metavar="NAME", help="Your model's family. Guessed if not given.")
_POWER = Parameter(group=MAIN, metavar="POWER", help="Its power, if it is tweedie. 1.5 if not given.")


@Parameter(name="*", group=COLUMNS)
@dataclass(frozen=True, kw_only=True)
class BlindEncoding(Encoding):
    bins: Bins = ()
    """How to cut numbers: auto (the default), a number of bins, or cut points as in age=30,45,60."""


@Parameter(name="*", group=Group("Search", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class Search:
    involving: Names = ()
    """Judge only the pairs that hold one of these columns."""
    pairs: Pairs = ()
    """Judge just this pair. Repeat the flag for more."""
    top: Count = None
    """Print the first N terms."""
    alpha: Annotated[float, Parameter(metavar="RATE")] = 0.05
    """The false discovery rate: a finding needs a q-value no larger than this."""
    threads: Count = None
    """Threads to count on. One per core if not given."""


@Parameter(name="*", group=Group("Actual against expected", sort_key=0.5))
@dataclass(frozen=True, kw_only=True)
class Cells:
    column: Name = None
    """Show this column's levels in place of the ranking."""
    pair: Annotated[str | None, Parameter(metavar="COL,COL")] = None
    """Show this pair's cells in place of the ranking."""
    groups: Count = None
    """Merge the cells into at most N groups that miss alike."""

    def names(self) -> list[str]:
        if self.column is not None:
            if self.pair is not None:
                raise InputError("--column and --pair each say what to show. Give one of them.")
            return [self.column]
        if self.pair is None:
            if self.groups is not None:
                raise InputError("--groups merges the cells of one pair. Name it, as in --pair a,b.")
            return []
        names = spellings.items("--pair", [self.pair])
        if len(names) != 2:
            raise InputError(f"Cannot read --pair {self.pair!r}. Give two columns, as in --pair a,b.")
        return names


def suggest(
    file: File,
    /,
    *,
    target: Target,
    prediction: Annotated[tuple[str, ...], _PREDICTION],
    family: Annotated[Family | None, _FAMILY] = None,
    power: Annotated[float | None, _POWER] = None,
    format: Format = "table",
    cells: Cells = Cells(),
    reading: Reading = Reading(),
    encoding: BlindEncoding = BlindEncoding(),
    sampling: Sampling = Sampling(),
    search: Search = Search(),
    genetics: Genetics = Genetics(),
) -> None:
    """Find the terms that your own model lacks, from its predictions."""
    from interplay._api.suggest import read_predictions, terms_request
    from interplay._checks import positive_or_none
    from interplay._cli import suggestions
    from interplay._scan.actual_expected import cell_table
    from interplay._scan.request import thread_count
    from interplay._scan.suggestions import ranked_terms

    predictions = spellings.names("--prediction", prediction)
    if is_fileset(file) and genetics.phenotype is None:
        raise InputError(
            "A PLINK fileset holds no predictions. Give them with --phenotype FILE, under a header such as: "
            "FID IID risk."
        )
    if pair := cells.names():
        flag = "--pair" if cells.column is None else "--column"
        refuse_given(search, Search(threads=search.threads), f"is for the ranking, which {flag} replaces")
    groups = positive_or_none("--groups", cells.groups)
    request = terms_request(
        involving=spellings.items("--involving", search.involving) if search.involving else None,
        pairs=spellings.pairs(search.pairs) or None,
        top=search.top,
        alpha=search.alpha,
    )
    keywords = encoding.keywords() | sampling.keywords() | {"power": power}
    threads = thread_count(search.threads)
    with showing_progress() as progress:
        progress.advance("Reading", 0, 0)
        source = open_source(file, reading, genetics)
        table, response = read_predictions(source, target, predictions, family, threads, **keywords)
        if pair:
            key, frame = "cells", cell_table(table, response, pair, groups)
            blocks = suggestions.cell_blocks(table, response, frame, pair)
        else:
            ranking = ranked_terms(table, response, request, threads)
            key, frame, response = "terms", ranking.terms[: request.top], ranking.response
            blocks = suggestions.term_blocks(table, ranking, request)
    for line in suggestions.notes(table, response, guessed=family is None):
        terminal.note(line)
    if format == "csv":
        formats.write_csv(frame)
    elif format == "json":
        formats.write_json(suggestions.as_json(table, response, key, frame))
    else:
        terminal.show(blocks)
