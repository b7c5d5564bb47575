"""The synergy graph (section 7.2 of the thesis), with triples as junction nodes (section 5.4.2)."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from interplay._arrays import Floats
from interplay._render.figures import palette
from interplay._render.figures.graph_layout import Edge, LabelPlacer, place_nodes
from interplay._render.figures.sheet import FONT_SIZE, Sheet, dot_diameters
from interplay._render.figures.text import bits, shortened
from interplay._scan import selection
from interplay._scan.findings import Findings
from interplay._scan.selection import Cutoff

_MOST_PAIRS = 60
_MOST_TRIPLES = 8
_MOST_LABELLED_EDGES = 20
_JUNCTION = 9.0
_EDGE_FONT_SIZE = FONT_SIZE - 1.5
_BACKING = {"boxstyle": "round,pad=0.15", "facecolor": palette.PAPER, "linewidth": 0}


class Link(NamedTuple):
    """A pair or a triple to draw."""

    names: list[str]
    score: float
    strength: float  # as a share of the strongest of its kind
    interacts: bool


def draw_graph(
    findings: Findings, *, ax: Axes | None = None, cutoff: Cutoff = None, most: int = _MOST_PAIRS
) -> Sheet:
    """Draw the pairs that tell more together than apart, and the supported triples, as a graph of columns."""
    chosen = selection.synergies(findings, cutoff)
    supported = selection.supported_triples(findings).iloc[: None if cutoff is None else 0]
    pairs = _links(findings, chosen.pairs.head(most), "ab")
    triples = _links(findings, supported.head(_MOST_TRIPLES), "abc")
    names = list(dict.fromkeys(name for link in pairs + triples for name in link.names))
    sheet = Sheet(ax, [*names, findings.target])
    sheet.title = f"Columns that tell more together about {shortened([findings.target])[0]}"
    if not names:
        sheet.say_only(f"Nothing found: no pairs {chosen.rule}.")
        return sheet
    measure = "adjusted gain" if cutoff is None else "counted gain"
    sentences = []
    if pairs:
        sentences.append(f"Lines join pairs {chosen.rule}: the thicker, the larger the {measure}, in bits.")
        sentences.append(_share(len(pairs), len(chosen.pairs), "strongest"))
    if not all(link.interacts for link in pairs):
        sentences.append(
            "A dotted line is no interaction: the two effects add up, as far as the test can tell."
        )
    if triples:
        level = selection.level(findings)
        sentences.append(f"A diamond joins three columns with an effect that no two show ({level}).")
        sentences.append(_share(len(triples), len(supported), "surest"))
    sheet.caption = " ".join(filter(None, [*sentences, "A larger dot tells more on its own."]))

    # The nodes are the columns, then a junction for each triple.
    edges: list[Edge] = [(names.index(link.names[0]), names.index(link.names[1])) for link in pairs]
    edges += [(names.index(name), at) for at, link in enumerate(triples, len(names)) for name in link.names]
    information = selection.information(findings, cutoff)
    nodes = information.index.get_indexer(pd.Index(names))
    diameters = dot_diameters(np.asarray(information, dtype=np.float64), 7, 24)[nodes]
    # A short name must differ from those of the columns that are not drawn, too.
    every_label = shortened(list(information.index), 30)
    labels = [every_label[node] for node in nodes]
    gains = [bits(link.score) for link in pairs] if len(edges) <= _MOST_LABELLED_EDGES else []

    widths = np.array([sheet.width_of(label) for label in labels])
    positions = place_nodes(edges, np.append(widths, [0] * len(triples)))
    placer = LabelPlacer(positions, np.append(diameters, [1.5 * _JUNCTION] * len(triples)), edges)
    label_spots = [placer.beside_node(node, width) for node, width in enumerate(widths)]
    gain_spots = [placer.on_edge(i, sheet.width_of(g, size=_EDGE_FONT_SIZE)) for i, g in enumerate(gains)]
    low, high = placer.bounds()
    sheet.reserve(*(high - low + 16))
    sheet.ax.set(xlim=(low[0] - 8, high[0] + 8), ylim=(high[1] + 8, low[1] - 8), aspect="equal")
    sheet.ax.set_axis_off()

    for index, link in enumerate(pairs):
        description = f"{' with '.join(link.names)}: {measure} {bits(link.score, signed=True)} bits"
        _draw_lines(sheet, positions[list(edges[index])], link, palette.SYNERGY, description)
        if gains:
            x, y = gain_spots[index]
            text = sheet.write(x, y, gains[index], _EDGE_FONT_SIZE, color=palette.SYNERGY, bbox=_BACKING)
            sheet.mark(text, link.names, description)
    for junction, link in enumerate(triples, len(names)):
        description = f"{', '.join(link.names)}: {bits(link.score)} bits beyond their pairs, as counted"
        spokes = [node for name in link.names for node in (junction, names.index(name))]
        _draw_lines(sheet, positions[spokes], link, palette.EFFECT, description)
        size = _JUNCTION * sheet.scale
        (diamond,) = sheet.ax.plot(*positions[junction], "D", ms=size, color=palette.EFFECT, zorder=2.5)
        sheet.mark(diamond, link.names, description)
    for node, name in enumerate(names):
        size = diameters[node] * sheet.scale
        (dot,) = sheet.ax.plot(*positions[node], "o", ms=size, color=palette.MUTED, mec=palette.PAPER)
        x, y = label_spots[node]
        for artist in (dot, sheet.write(x, y, labels[node], bbox={**_BACKING, "alpha": 0.8})):
            sheet.mark(artist, [name], f"{name}: {bits(information[name])} bits on its own")
    return sheet


def _links(findings: Findings, frame: pd.DataFrame, sides: str) -> list[Link]:
    strongest = frame["score"].max()
    rows = zip(frame[["score", *sides]].to_numpy(), selection.is_nonadditive(findings, frame), strict=True)
    return [
        Link(sorted(names), score, score / strongest if score > 0 else 0, interacts)
        for (score, *names), interacts in rows
    ]


def _share(shown: int, total: int, best: str) -> str:
    return f"These are the {shown} {best} of {total:,}." if shown < total else ""


def _draw_lines(sheet: Sheet, points: Floats, link: Link, colour: str, description: str) -> None:
    """Draw a line for each two points, as one artist. A triple's are thin and dashed."""
    gaps = np.insert(points, list(range(2, len(points), 2)), np.nan, axis=0)
    is_pair = len(link.names) == 2
    (line,) = sheet.ax.plot(
        *gaps.T,
        color=colour,
        linewidth=(0.8 + (3.7 if is_pair else 1.0) * link.strength) * sheet.scale,
        linestyle=("solid" if link.interacts else (0, (1, 1))) if is_pair else (0, (3, 1.5)),
        alpha=0.4 + 0.55 * link.strength,
        solid_capstyle="butt",
    )
    sheet.mark(line, link.names, description)
