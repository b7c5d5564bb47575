"""Put the report of a fileset's scan together."""

from functools import partial

from interplay._render import genetics, wording
from interplay._render.figures.genome import draw_genome, draw_qq
from interplay._render.pages.frame import fill
from interplay._render.pages.summary import described_settings, grouped
from interplay._render.pages.svg import inline_figure
from interplay._scan import selection
from interplay._scan.epistasis.genome import Genome
from interplay._scan.findings import Findings
from interplay._stats.families import FAMILIES

_PAIRS_LISTED = 30


def render_fileset(findings: Findings, genome: Genome) -> str:
    frame, leads = findings.interactions, selection.interactions(findings)
    first = frame[frame["echo_of"].isna()].head(_PAIRS_LISTED)
    drawings = {"qq": draw_qq, "genome": draw_genome} if findings.tuples_scanned else {}
    has_classes = FAMILIES[findings.family].has_classes
    return fill(
        "fileset.html",
        findings=findings,
        genome=genome,
        genetics=genetics,
        leads=list(zip(leads, frame.head(len(genome.tables)).to_dict("records"), strict=False)),
        total=len(leads),
        cell=wording.percent if has_classes else wording.number,
        measure=_share(genome.event) if has_classes else "Mean",
        figures={name: inline_figure(partial(draw, findings), name) for name, draw in drawings.items()},
        listed=first.to_dict("records"),
        figures_listed=genetics.pair_table(first)[1],
        warnings=selection.warnings_by_kind(genetics.cautions(findings)),
        skipped=grouped(findings.skipped, "reason"),
        settings=described_settings(findings),
    )


def _share(event: str) -> str:
    return "Share of cases" if event == "case" else f"Share that is {event}"
