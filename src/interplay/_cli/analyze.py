"""``interplay analyze``."""

# ruff: noqa: B008  (the groups of flags are frozen, so they are safe as defaults)

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

import interplay
from interplay._cli import formats, spellings, terminal
from interplay._cli.arguments import (
    REPORT,
    Count,
    File,
    Format,
    Names,
    Pairs,
    Target,
    check_destination,
    is_fileset,
)
from interplay._cli.options import Encoding, Genetics, Reading, Weighting, open_source
from interplay._cli.progress import showing_progress
from interplay._errors import InputError

if TYPE_CHECKING:
    from interplay._api.result import Result

_PATIENCE = 5  # seconds to wait for a scheduler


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
        with _connected(scan.scheduler) as client:
            result = interplay.analyze(source, target, **keywords, client=client)
    present(result, report=report, format=format, top=scan.top)


def present(result: "Result", *, report: str | None, format: str = "table", top: int | None = None) -> None:
    """Print a result and write its report."""
    from interplay._cli import summary

    for line in summary.data_notes(result.skipped.to_numpy(), result.warnings.to_numpy()):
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


@contextmanager
def _connected(address: str | None) -> Iterator[Any]:
    """Give a client of the scheduler at `address`, or None where there is no address."""
    if address is None:
        yield None
        return
    remedy = "Give the address that 'dask scheduler' printed, such as tcp://127.0.0.1:8786."
    if not address.strip():  # An unset shell variable must not mean Dask's default.
        raise InputError(f"--scheduler is empty. {remedy}")
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask. Run: pip install 'interplay[dask]'") from None
    try:
        client = Client(address, timeout=_PATIENCE, set_as_default=False)
    except OSError:
        raise InputError(
            f"No Dask scheduler answered at {address!r} within {_PATIENCE} s. {remedy}"
        ) from None
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"Cannot use --scheduler {address!r}: {error}. {remedy}") from None
    try:
        yield client
    finally:
        client.close()
