"""``interplay analyze``."""

# ruff: noqa: B008  (the groups of flags are frozen, so they are safe as defaults)

from typing import TYPE_CHECKING, Annotated

import interplay
from interplay._cli import formats, terminal
from interplay._cli.destination import check_destination
from interplay._cli.options import REPORT, Encoding, File, Format, Genetics, Reading, Scan, Target, Weighting
from interplay._cli.progress import showing_progress
from interplay._cli.scheduler import connected
from interplay._errors import InputError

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
    if is_fileset := file.lower().endswith(".bed"):
        _refuse_given(reading, Reading(), f"does not apply to the PLINK fileset {file!r}")
        inputs = [file, file[:-3] + "bim", file[:-3] + "fam", genetics.phenotype or file]
    else:
        _refuse_given(genetics, Genetics(), f"is for a PLINK fileset, and {file!r} is no .bed file")
        inputs = [file]
    if report is not None:
        check_destination("--report", report, inputs)
    with showing_progress() as progress:
        progress.advance("Reading", 0, 0)
        source = (
            interplay.read_plink(file, **genetics.keywords())
            if is_fileset
            else interplay.read_table(file, **reading.keywords())
        )
        with connected(scan.scheduler) as client:
            result = interplay.analyze(source, target, **keywords, client=client)
    present(result, report=report, format=format, top=scan.top)


def _refuse_given(flags: object, defaults: object, why: str) -> None:
    for name, value in vars(flags).items():
        if value != getattr(defaults, name):
            raise InputError(f"--{name.replace('_', '-')} {why}. Leave the flag out.")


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
