"""Put the report of `analyze` together."""

from collections.abc import Callable
from functools import partial

from interplay._render.figures import diagram
from interplay._render.figures.dendrogram import draw_dendrogram
from interplay._render.figures.forest import draw_effects
from interplay._render.figures.graph import draw_graph
from interplay._render.figures.interaction import draw_interaction, remarks
from interplay._render.figures.matrix import draw_matrix
from interplay._render.figures.sheet import Sheet
from interplay._render.pages.catalogue import Catalogue
from interplay._render.pages.fileset import render_fileset
from interplay._render.pages.frame import fill, framed
from interplay._render.pages.opening import Opening, opening_of, supported
from interplay._render.pages.payload import Texts, as_json
from interplay._render.pages.summary import summarize
from interplay._render.pages.svg import InlineFigure, inline_figure
from interplay._scan.crosstabs import THIN
from interplay._scan.effects import subgroups
from interplay._scan.findings import Findings
from interplay._stats.families import FAMILIES

_MOST_BYTES = 2_800_000
_MOST_COLUMNS_DRAWN = 40
_MOST_PAIRS_DRAWN = 30
_MOST_PICTURES = 10


def render(findings: Findings) -> str:
    """Give the report as one HTML page that loads nothing else."""
    if findings.genome is not None:
        return render_fileset(findings, findings.genome)
    summary, found, texts = summarize(findings), supported(findings), Texts()
    drawings: dict[str, tuple[object, Callable[..., Sheet], int]] = {
        "graph": (len(found["synergy"]) or len(found["triple"]), draw_graph, _MOST_PAIRS_DRAWN),
        "dendrogram": (summary["tree_has_redundancy"], draw_dendrogram, _MOST_COLUMNS_DRAWN),
        "matrix": (summary["tree_has_findings"], draw_matrix, _MOST_COLUMNS_DRAWN),
    }
    figures = {
        name: inline_figure(partial(draw, findings, most=most), name, key=texts.name)
        for name, (has_something, draw, most) in drawings.items()
        if has_something
    }
    drawn = [names for figure in figures.values() for names in figure.marked if len(names) > 1]
    opening = opening_of(findings, found)
    catalogue = Catalogue(findings, found, opening.named, drawn)
    pictures, treatment = _pictures(findings, opening), subgroups.treatment(findings)
    forest = None if treatment is None else subgroups.forest(findings, treatment)
    page = partial(
        fill,
        "analysis.html",
        **summary,
        findings=findings,
        opening=opening,
        kinds=[kind for kind, frame in found.items() if len(frame)],
        figures=figures,
        pictures=pictures,
        forest=forest,
        effects=forest and inline_figure(partial(draw_effects, forest), "effects"),
        link_scale=FAMILIES[findings.family].scale,
        key=texts.name,
        diagram=diagram,
        thin=THIN,
    )
    # All else on the page is bounded, so the tables of pairs take what room is left.
    room = _MOST_BYTES - len(page(data="").encode())
    return page(data=as_json(findings, catalogue, texts, room))


def _pictures(findings: Findings, opening: Opening) -> dict[tuple[str, ...], InlineFigure]:
    """The first pairs' adjusted means, each captioned only with what the others do not share."""
    pairs = [term.names for term in opening.interactions if len(term.names) == 2][:_MOST_PICTURES]
    return {
        names: inline_figure(partial(draw_interaction, profile), f"means-{at}")._replace(
            caption=remarks(profile)
        )
        for at, (names, profile) in enumerate(zip(pairs, findings.profiles.of_findings(pairs), strict=True))
    }


def notebook_view(findings: Findings) -> str:
    return framed(render(findings))
