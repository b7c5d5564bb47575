"""Put the report of `analyze` together."""

from collections.abc import Callable
from functools import partial

from interplay._findings.crosstabs import THIN
from interplay._findings.findings import Findings
from interplay._plots import diagram
from interplay._plots.dendrogram import draw_dendrogram
from interplay._plots.graph import draw_graph
from interplay._plots.matrix import draw_matrix
from interplay._plots.sheet import Sheet
from interplay._report import opening
from interplay._report.catalogue import Catalogue
from interplay._report.frame import fill, framed
from interplay._report.payload import Texts, as_json
from interplay._report.summary import summarize
from interplay._report.svg import inline_figure

_MOST_BYTES = 2_800_000
_MOST_COLUMNS_DRAWN = 40
_MOST_PAIRS_DRAWN = 30


def render(findings: Findings) -> str:
    """Give the report as one HTML page that loads nothing else."""
    summary, found, texts = summarize(findings), opening.supported(findings), Texts()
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
    catalogue = Catalogue(findings, found, opening.FEATURED, drawn)
    page = partial(
        fill,
        "analysis.html",
        **summary,
        cards=opening.cards(findings, found, catalogue),
        figures=figures,
        key=texts.name,
        diagram=diagram,
        thin=THIN,
    )
    # All else on the page is bounded, so the tables of pairs take what room is left.
    room = _MOST_BYTES - len(page(data="").encode())
    return page(data=as_json(findings, catalogue, texts, room))


def notebook_view(findings: Findings) -> str:
    return framed(render(findings))
