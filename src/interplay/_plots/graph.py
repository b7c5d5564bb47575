"""The synergy graph (section 7.2 of the thesis)."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from interplay._findings import selection, wording
from interplay._findings.findings import Findings
from interplay._plots import palette
from interplay._plots.graph_layout import LabelPlacer, place_nodes
from interplay._plots.sheet import FONT_SIZE, Sheet, dot_diameters
from interplay._plots.text import bits, counted, shortened

_MOST_EDGES = 60
_MOST_LABELLED_EDGES = 20
_EDGE_FONT_SIZE = FONT_SIZE - 1.5
_BACKING = {"boxstyle": "round,pad=0.15", "facecolor": palette.PAPER, "linewidth": 0}


def plot_graph(findings: Findings, *, ax: Axes | None = None, cutoff: float | str | None = None) -> Figure:
    """Draw the pairs that tell more together than apart, as a graph of columns."""
    return draw_graph(findings, ax=ax, cutoff=cutoff).captioned()


def draw_graph(findings: Findings, *, ax: Axes | None = None, cutoff: float | str | None = None) -> Sheet:
    chosen = selection.synergies(findings, cutoff)
    pairs = chosen.pairs.head(_MOST_EDGES)
    ends = [sorted(pair) for pair in zip(pairs["a"], pairs["b"], strict=True)]
    names = list(dict.fromkeys(name for pair in ends for name in pair))
    sheet = Sheet(ax, [*names, findings.target])
    sheet.title = f"Columns that tell more together about {shortened([findings.target])[0]}"
    sheet.caption = wording.only_kept(findings, "gain")
    if pairs.empty:
        sheet.say_only(f"Nothing found: no pairs {chosen.rule}.")
        return sheet
    shown = counted(len(pairs), "pair")
    if len(pairs) < len(chosen.pairs):
        shown = f"{len(pairs)} strongest of {len(chosen.pairs):,} pairs"
    measure = "adjusted gain" if cutoff is None else "counted gain"
    sheet.caption = (
        f"The {shown} {chosen.rule}. A thicker line is a larger {measure}, in bits; "
        f"a larger dot tells more on its own. {sheet.caption}"
    )

    edges = [(names.index(a), names.index(b)) for a, b in ends]
    information = selection.information(findings, cutoff)
    nodes = information.index.get_indexer(pd.Index(names))
    diameters = dot_diameters(np.asarray(information, dtype=np.float64), 7, 24)[nodes]
    # A short name must differ from those of the columns that are not drawn, too.
    every_label = shortened(list(information.index), 30)
    labels = [every_label[node] for node in nodes]
    gains = [bits(score) for score in pairs["score"]] if len(pairs) <= _MOST_LABELLED_EDGES else []

    widths = np.array([sheet.width_of(label) for label in labels])
    positions = place_nodes(edges, widths)
    placer = LabelPlacer(positions, diameters, edges)
    label_spots = [placer.beside_node(node, width) for node, width in enumerate(widths)]
    gain_spots = [placer.on_edge(i, sheet.width_of(g, size=_EDGE_FONT_SIZE)) for i, g in enumerate(gains)]
    low, high = placer.bounds()
    sheet.reserve(*(high - low + 16))
    sheet.ax.set(xlim=(low[0] - 8, high[0] + 8), ylim=(high[1] + 8, low[1] - 8), aspect="equal")
    sheet.ax.set_axis_off()

    for index, (a, b, score) in enumerate(pairs[["a", "b", "score"]].to_numpy()):
        strength = score / pairs["score"].max() if score > 0 else 0
        (line,) = sheet.ax.plot(
            *positions[list(edges[index])].T,
            color=palette.SYNERGY,
            linewidth=(0.8 + 3.7 * strength) * sheet.scale,
            alpha=0.4 + 0.55 * strength,
            solid_capstyle="butt",
        )
        description = f"{a} with {b}: {measure} {bits(score, signed=True)} bits"
        sheet.mark(line, [a, b], description)
        if gains:
            x, y = gain_spots[index]
            text = sheet.write(x, y, gains[index], _EDGE_FONT_SIZE, color=palette.SYNERGY, bbox=_BACKING)
            sheet.mark(text, [a, b], description)
    for node, name in enumerate(names):
        size = diameters[node] * sheet.scale
        (dot,) = sheet.ax.plot(*positions[node], "o", ms=size, color=palette.MUTED, mec=palette.PAPER)
        x, y = label_spots[node]
        for artist in (dot, sheet.write(x, y, labels[node], bbox={**_BACKING, "alpha": 0.8})):
            sheet.mark(artist, [name], f"{name}: {bits(information[name])} bits on its own")
    return sheet
