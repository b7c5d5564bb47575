"""``interplay analyze``."""

# ruff: noqa: B008  (the groups of flags are frozen, so they are safe as defaults)

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

import interplay
from interplay._cli import formats, spellings, terminal
from interplay._cli.arguments import (
    REPORT,
    WHOLE,
    Count,
    Family,
    File,
    Format,
    Name,
    Names,
    Pairs,
    Power,
    Target,
    check_destination,
    is_fileset,
)
from interplay._cli.options import Cohort, Encoding, Reading, Sampling, open_source, refuse_given
from interplay._cli.progress import showing_progress
from interplay._errors import InputError

if TYPE_CHECKING:
    from interplay._api.result import Result

_PATIENCE = 5  # seconds to wait for a scheduler


@Parameter(name="*", group=Group("What interactions are tested on top of", sort_key=3.5))
@dataclass(frozen=True, kw_only=True)
class Regression:
    family: Annotated[Literal["auto", Family, "cox"], Parameter(metavar="NAME")] = "auto"
    """The regression's family. auto is gaussian for numbers, poisson with --exposure, and cox with --time."""
    power: Power = None
    """For tweedie: the power of the mean in the variance, between 1 and 2. 1.5 if not given."""
    exposure: Name = None
    """The column that multiplies each row's mean, such as years insured."""
    offset: Names = ()
    """The column of a known part of each row's score, on the link's scale, or one for each class."""
    prediction: Names = ()
    """The column of your own model's means, or one of probabilities for each class."""
    time: Name = None
    """The column of times until the event or until censoring. The target says which: 1 for the event."""
    covariates: Names = ()
    """Always allow for these columns, and never scan them. For a .bed, also files of covariates by ID."""

    def keywords(self) -> dict[str, Any]:
        lists = ("offset", "prediction", "covariates")
        return vars(self) | {name: spellings.names(f"--{name}", getattr(self, name)) for name in lists}


@Parameter(name="*", group=Group("Scan", sort_key=4))
@dataclass(frozen=True, kw_only=True)
class Scan:
    order: Annotated[int, WHOLE, Parameter(metavar="N")] = 2
    """2 scans every pair, and 3 every triple as well."""
    involving: Names = ()
    """Scan only the pairs and triples that hold one of these columns."""
    pairs: Pairs = ()
    """Score just this pair. Repeat the flag for more."""
    pairs_from: Annotated[str | None, Parameter(metavar="FILE")] = None
    """Score just the findings in this output of --format csv. For a .bed, their alleles are matched."""
    top: Count = None
    """Keep the first N interactions, and the N strongest synergies and redundancies."""
    by: Annotated[Literal["gain", "nonadditive"], Parameter(metavar="SCORE")] = "gain"
    """What orders the pairs in CSV and JSON: the gain, or the test of interaction."""
    alpha: Annotated[float, Parameter(metavar="RATE")] = 0.05
    """The false discovery rate: a finding needs a q-value no larger than this."""
    threads: Count = None
    """Threads to count on. One per core if not given."""
    scheduler: Annotated[str | None, Parameter(metavar="ADDRESS")] = None
    """Count on the Dask cluster whose scheduler listens here."""

    def keywords(self) -> dict[str, Any]:
        pairs: Any = spellings.pairs(self.pairs) or None
        if self.pairs_from is not None:
            from interplay._cli.fileset import earlier_findings

            if pairs:
                raise InputError("--pairs and --pairs-from both list what to score. Give one of them.")
            pairs = earlier_findings(self.pairs_from, self.alpha)
        return {
            "order": self.order,
            "involving": spellings.items("--involving", self.involving) if self.involving else None,
            "pairs": pairs,
            "top": self.top,
            "by": self.by,
            "alpha": self.alpha,
            "threads": self.threads,
        }


@Parameter(name="*", group=Group("From a finding to a decision", sort_key=4.5))
@dataclass(frozen=True, kw_only=True)
class Decision:
    holdout: Annotated[str | None, Parameter(metavar="FILE|SHARE")] = None
    """Measure the findings on this file of later rows, or on a share of the rows, as in 0.3."""
    effect: Names = ()
    """Print the first column's effect in the groups of those that follow, or else of all others."""
    reference: Annotated[str | None, Parameter(metavar="LEVEL")] = None
    """For --effect: the level to set the others against. The first if not given."""
    term: Annotated[str | None, Parameter(metavar="COL,COL")] = None
    """Print this pair's interaction as a few groups, or as a product."""
    groups: Count = None
    """For --term: at most N groups."""
    min_rows: Count = None
    """For --term: the fewest rows in a group."""
    output: Annotated[str | None, Parameter(metavar="TERM.json")] = None
    """For --term: save it here, for 'interplay export' or for load."""

    def names(self) -> list[str]:
        """Those of --effect or of --term."""
        if self.effect and self.term is not None:
            raise InputError("--effect and --term each replace the findings. Give one of them.")
        if self.term is None:
            refuse_given(self, replace(self, groups=None, min_rows=None, output=None), "is for --term")
        if not self.effect:
            refuse_given(self, replace(self, reference=None), "is for --effect")
        names = spellings.names("--effect", self.effect) or spellings.items("--term", [self.term or ""])
        if self.term is not None and len(names) != 2:
            raise InputError(f"Cannot read --term {self.term!r}. Give two columns, as in --term a,b.")
        return names

    def held_out(self, reading: Reading) -> object:
        """A number is a share. For a file of such a name, put ./ in front."""
        if self.holdout is None:
            return None
        try:
            return float(self.holdout.removesuffix("%")) / (100 if self.holdout.endswith("%") else 1)
        except ValueError:
            return open_source(self.holdout, reading, Cohort())


def analyze(
    file: File,
    /,
    *,
    target: Target,
    report: Annotated[str | None, REPORT] = None,
    format: Format = "table",
    reading: Reading = Reading(),
    encoding: Encoding = Encoding(),
    sampling: Sampling = Sampling(),
    regression: Regression = Regression(),
    scan: Scan = Scan(),
    decision: Decision = Decision(),
    genetics: Cohort = Cohort(),
) -> None:
    """Find the columns that change each other's effect, or say the same thing."""
    keywords = encoding.keywords() | sampling.keywords() | regression.keywords() | scan.keywords()
    names, others = decision.names(), [scan.pairs_from or file, decision.holdout or file]
    if is_fileset(file):
        others += [file[:-3] + "bim", file[:-3] + "fam", *(keywords["covariates"] or ())]
        others += filter(None, (genetics.phenotype, genetics.kinship_file))
    for flag, path in (("--report", report), ("--output", decision.output)):
        if path is not None:
            check_destination(flag, path, [file, *others])
    with showing_progress() as progress:
        progress.advance("Reading", 0, 0)
        source = open_source(file, reading, genetics)
        holdout = decision.held_out(reading)
        with _connected(scan.scheduler) as client:
            result = interplay.analyze(source, target, **keywords, holdout=holdout, client=client)
    if not names:
        present(result, report=report, format=format, top=scan.top)
    else:
        _decide(result, decision, names, report, format)


def _decide(result: "Result", decision: Decision, names: list[str], report: str | None, format: str) -> None:
    """Whatever can be refused comes before any output."""
    from interplay._cli import decisions
    from interplay._scan.effects.subgroups import forest
    from interplay._scan.effects.term import term_definition

    if decision.term is None:
        effects = forest(result._findings, names[0], names[1:] or None, decision.reference)
        show = partial(decisions.show_effects, effects, format)
    else:
        definition = term_definition(result._findings, names[0], names[1], decision.groups, decision.min_rows)
        term = interplay.InteractionTerm(definition)
        show = partial(decisions.show_term, term, names, format)
        if decision.output is not None:
            interplay.save(term, decision.output)
    present(result, report=report, show=show)
    if decision.output is not None:
        terminal.note(f"Wrote the term to {decision.output}")


def present(
    result: "Result",
    *,
    report: str | None,
    format: str = "table",
    top: int | None = None,
    show: Callable[[], None] | None = None,
) -> None:
    """Print a result, or `show` something else, and write its report."""
    from interplay._cli import summary
    from interplay._render import genetics

    warnings = result.warnings.to_numpy().tolist()
    if result._findings.genome is not None and format == "table":
        warnings = genetics.cautions(result._findings)
    for line in summary.data_notes(result.skipped.to_numpy(), warnings):
        terminal.note(line)
    # The report comes first, so that a reader who closes the pipe early still gets it.
    if report is not None:
        with showing_progress() as progress:
            progress.advance("Drawing the report", 0, 0)
            result.to_html(report)
    if show is not None:
        show()
    elif format == "csv":
        formats.write_csv(summary.as_table(result._findings))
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
        # A client keeps its time-out for every later connection, where a busy cluster needs Dask's own.
        Client(address, timeout=_PATIENCE, set_as_default=False).close()
        client = Client(address, set_as_default=False)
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
