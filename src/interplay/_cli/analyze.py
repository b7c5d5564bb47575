"""``interplay analyze``."""

# ruff: noqa: B008  (the groups of flags are frozen, so they are safe as defaults)

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

import interplay
from interplay._cli import formats, spellings, terminal
from interplay._cli.arguments import REPORT, Count, File, Format, Names, Pairs, Target, is_fileset
from interplay._cli.destination import check_destination
from interplay._cli.options import Encoding, Genetics, Reading, Weighting
from interplay._cli.progress import showing_progress
from interplay._cli.scheduler import connected
from interplay._cli.sources import open_source

if TYPE_CHECKING:
    from interplay._api.result import Result


@Parameter(name="*", group=Group("Scan", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class Scan:
    order: Annotated[int, Parameter(metavar="N")] = 2
    """2 scans every pair, and 3 every triple as well."""
    involving: Names = ()
    """Scan only the pairs and triples that hold one of these columns."""
    pairs: Pairs = ()
    """Score just this pair. Repeat the flag for more."""
    top: Count = None
    """Keep the N strongest synergies and N strongest redundancies, or the N surest non-additive pairs."""
    by: Annotated[Literal["gain", "nonadditive"], Parameter(metavar="SCORE")] = "gain"
    """What ranks and keeps pairs. nonadditive seeks effects that depend on the other column."""
    alpha: Annotated[float, Parameter(metavar="RATE")] = 0.05
    """The false discovery rate: a finding needs a q-value no larger than this."""
    threads: Count = None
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


def analyze(
    file: File,
    /,
    *,
    target: Target,
    report: Annotated[str | None, REPORT] = None,
    format: Format = "table",
    reading: Reading = Reading(),
    encoding: Encoding = Encoding(),
    weighting: Weighting = Weighting(),
    scan: Scan = Scan(),
    genetics: Genetics = Genetics(),
) -> None:
    """Find the synergies and redundancies among a table's columns."""
    keywords = encoding.keywords() | weighting.keywords() | scan.keywords()
    if report is not None:
        others = (
            [file[:-3] + "bim", file[:-3] + "fam", genetics.phenotype or file] if is_fileset(file) else []
        )
        check_destination("--report", report, [file, *others])
    with showing_progress() as progress:
        progress.advance("Reading", 0, 0)
        source = open_source(file, reading, genetics)
        with connected(scan.scheduler) as client:
            result = interplay.analyze(source, target, **keywords, client=client)
    present(result, report=report, format=format, top=scan.top)


def present(result: "Result", *, report: str | None, format: str = "table", top: int | None = None) -> None:
    """Print a result and write its report."""
    from interplay._cli import summary
    from interplay._cli.notes import data_notes

    for line in data_notes(result.skipped.to_numpy(), result.warnings.to_numpy()):
        terminal.note(line)
    # The report comes first, so that a reader who closes the pipe early still gets it.
    if report is not None:
        with showing_progress() as progress:
            progress.advance("Drawing the report", 0, 0)
            result.to_html(report)
    if format == "csv":
        with_triples = result._findings.settings["order"] == 3
        formats.write_csv(formats.stacked(result.pairs, result.triples) if with_triples else result.pairs)
    elif format == "json":
        formats.write_json(result.to_json())
    else:
        terminal.show(summary.blocks(result._findings, top))
    if report is not None:
        terminal.note(f"Wrote the report to {report}")
