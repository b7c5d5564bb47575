"""Fill the templates. Everything that comes from the user's data is escaped on the way."""

from functools import cache

import jinja2

from interplay._findings import wording
from interplay._findings.findings import Findings
from interplay._plots import text
from interplay._plots.dendrogram import draw_dendrogram
from interplay._plots.graph import draw_graph
from interplay._plots.palette import THEME
from interplay._report.summary import summarize
from interplay._report.svg import inline_figure
from interplay._version import __version__


def render(findings: Findings) -> str:
    """Give the report as one HTML page that loads nothing else."""
    page = _templates().get_template("page.html")
    return page.render(
        summarize(findings),
        graph=inline_figure(draw_graph, findings),
        dendrogram=inline_figure(draw_dendrogram, findings),
        theme=THEME,
        version=__version__,
    )


def notebook_view(findings: Findings) -> str:
    """Give the report in a frame of its own, so that its styles and the notebook's stay apart."""
    return _templates().get_template("notebook.html").render(page=render(findings))


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("interplay._report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(bits=text.bits, counted=text.counted, amount=text.amount, q=wording.q_value)
    return environment
