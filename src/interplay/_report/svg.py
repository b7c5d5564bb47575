"""Turn a drawn sheet into SVG that belongs to the page: its font, its colours, and tooltips."""

import io
import json
import re
import threading
from collections.abc import Callable
from typing import NamedTuple
from xml.etree import ElementTree

from markupsafe import Markup
from matplotlib import style

from interplay._findings.findings import Findings
from interplay._plots.palette import THEME
from interplay._plots.sheet import Mark, Sheet, missing_glyphs_allowed
from interplay._plots.text import one_line

_VARIABLES = {light: f"var(--{name})" for name, (light, _) in THEME.items()}
_PIXELS_PER_POINT = 1.45
_SMALLEST_ZOOM = 0.7  # a narrower screen scrolls, since the labels would be too small to read
_settings_lock = threading.Lock()  # Matplotlib's settings belong to the whole process.


class InlineFigure(NamedTuple):
    svg: Markup
    caption: str


def inline_figure(draw: Callable[[Findings], Sheet], findings: Findings) -> InlineFigure:
    """Draw a figure, to the same bytes each time, whatever matplotlib style the user has set."""
    drawing = io.BytesIO()
    # Matplotlib makes its ids from the salt: a fixed one for each figure keeps them stable and apart.
    settings = {"svg.fonttype": "none", "svg.hashsalt": draw.__name__}
    with _settings_lock, style.context(["default", settings]), missing_glyphs_allowed():
        sheet = draw(findings)
        sheet.figure.savefig(drawing, format="svg", transparent=True)
    root = ElementTree.fromstring(drawing.getvalue())
    for element in list(root.iter()):
        _adapt(element, sheet.marks)
    width = float(root.attrib["viewBox"].split()[2]) * _PIXELS_PER_POINT
    root.attrib = {
        "viewBox": root.attrib["viewBox"],
        "role": "img",
        "aria-label": sheet.title,
        "style": f"max-width: {width:.0f}px; min-width: {width * _SMALLEST_ZOOM:.0f}px",
    }
    return InlineFigure(Markup(ElementTree.tostring(root, encoding="unicode")), sheet.caption)


def _adapt(element: ElementTree.Element, marks: dict[str, Mark]) -> None:
    element.tag = _local(element.tag)
    element.attrib = {_local(name): value for name, value in element.attrib.items()}
    # The metadata holds the date, and the style sheet would apply to the whole page.
    element[:] = [child for child in element if _local(child.tag) not in ("metadata", "style")]
    element.tail = None
    if element.tag != "text":
        element.text = None
    if "style" in element.attrib:
        element.set("style", _themed(element.attrib["style"]))
    # Groups are numbered alike in every figure, and a page may use an id once.
    if element.tag == "g" and (mark := marks.get(element.attrib.pop("id", ""))):
        element.set("data-columns", json.dumps(mark.columns))
        tooltip = ElementTree.Element("title")
        tooltip.text = one_line(mark.description)
        element.insert(0, tooltip)


def _themed(css: str) -> str:
    """Swap colours for the page's variables, and leave the choice of typeface to the page."""
    css = re.sub(r"font-family:[^;]*;?\s*", "", css)
    return re.sub(r"#[0-9a-f]{6}\b", lambda colour: _VARIABLES.get(colour[0], colour[0]), css)


def _local(name: str) -> str:
    """Drop the XML namespace, which HTML does without."""
    return name.rpartition("}")[2]
