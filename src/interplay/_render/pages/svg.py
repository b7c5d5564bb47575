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

from interplay._render.figures.palette import THEME
from interplay._render.figures.sheet import Mark, Sheet, missing_glyphs_allowed
from interplay._render.figures.text import clipped

_VARIABLES = {light: f"var(--{name})" for name, (light, _) in THEME.items()}
_PIXELS_PER_POINT = 1.4
_SMALLEST_ZOOM = 0.72  # a narrower screen scrolls, since the labels would be too small to read
_TOOLTIP_ROOM = 240  # letters
_settings_lock = threading.Lock()  # Matplotlib's settings belong to the whole process.


class InlineFigure(NamedTuple):
    svg: Markup
    title: str
    caption: str
    width: int  # pixels, at its natural size
    marked: list[tuple[str, ...]]  # the columns of each marked part


def inline_figure(
    draw: Callable[[], Sheet], name: str, *, key: Callable[[str], object] = str
) -> InlineFigure:
    """Draw a figure, to the same bytes each time, whatever matplotlib style the user has set.

    `name` must be unique in the page. Each marked part gets ``data-columns``: the `key` of its columns.
    """
    drawing = io.BytesIO()
    # Matplotlib makes its ids from the salt: a fixed one for each figure keeps them stable and apart.
    settings = {"svg.fonttype": "none", "svg.hashsalt": name}
    with _settings_lock, style.context(["default", settings]), missing_glyphs_allowed():
        sheet = draw()
        sheet.figure.savefig(drawing, format="svg", transparent=True)
    root = ElementTree.fromstring(drawing.getvalue())
    for element in list(root.iter()):
        _adapt(element)
    marked = []
    for group in list(root.iter("g")):
        for element, mark in _marked_parts(group, sheet):
            marked.append(mark.columns)
            element.set("data-columns", json.dumps([*map(key, mark.columns)], separators=(",", ":")))
            if mark.description:
                tooltip = ElementTree.Element("title")
                tooltip.text = clipped(mark.description, _TOOLTIP_ROOM)
                element.insert(0, tooltip)
    width = round(float(root.attrib["viewBox"].split()[2]) * _PIXELS_PER_POINT)
    root.attrib = {
        "viewBox": root.attrib["viewBox"],
        "role": "group" if marked else "img",
        "aria-label": sheet.title,
        "style": f"max-width: {width}px; min-width: {width * _SMALLEST_ZOOM:.0f}px",
    }
    svg = Markup(ElementTree.tostring(root, encoding="unicode"))
    return InlineFigure(svg, sheet.title, sheet.caption, width, marked)


def _marked_parts(group: ElementTree.Element, sheet: Sheet) -> list[tuple[ElementTree.Element, Mark]]:
    # Groups are numbered alike in every figure, and a page may use an id once.
    name = group.attrib.pop("id", "")
    if name in sheet.shape_marks:
        shapes = [child for child in group if child.tag != "defs"]
        return list(zip(shapes, sheet.shape_marks[name], strict=True))
    return [(group, sheet.marks[name])] if name in sheet.marks else []


def _adapt(element: ElementTree.Element) -> None:
    element.tag = _local(element.tag)
    element.attrib = {_local(name): value for name, value in element.attrib.items()}
    # The metadata holds the date, and the style sheet would apply to the whole page.
    element[:] = [child for child in element if _local(child.tag) not in ("metadata", "style")]
    element.tail = None
    if element.tag != "text":
        element.text = None
    if "style" in element.attrib:
        element.set("style", _themed(element.attrib["style"]))
    if "d" in element.attrib:
        element.set("d", " ".join(re.sub(r"(\.\d\d)\d+", r"\1", element.attrib["d"]).split()))


def _themed(css: str) -> str:
    """Swap colours for the page's variables, and leave the choice of typeface to the page."""
    css = re.sub(r"font-family:[^;]*;?\s*", "", css)
    return re.sub(r"#[0-9a-f]{6}\b", lambda colour: _VARIABLES.get(colour[0], colour[0]), css)


def _local(name: str) -> str:
    """Drop the XML namespace, which HTML does without."""
    return name.rpartition("}")[2]
