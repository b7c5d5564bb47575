"""``interplay analyze``."""

# ruff: noqa: B008  (the groups of flags are frozen, so they are safe as defaults)

from typing import TYPE_CHECKING, Annotated

import interplay
from interplay._cli import formats, terminal
from interplay._cli.destination import check_destination
from interplay._cli.options import REPORT, Encoding, File, Format, Genetics, Reading, Scan, Target, Weighting
from interplay._cli.progress import showing_progress
from interplay._cli.scheduler import connected
from interplay._cli.sources import is_fileset, open_source

if TYPE_CHECKING:
    from interplay._analysis.result import Result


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

    for line in summary.notes(result._findings):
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
